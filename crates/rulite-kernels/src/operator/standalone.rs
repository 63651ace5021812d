use std::fmt;

use rulite_cpu::{Arithmetic, Cpu};
use rulite_graph::internal::Subgraph;
use rulite_graph::{Node, OpCode, Options, TensorDef};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Constant, Tensor, TensorInfo, TensorView};

use super::subgraphs::Inert;
use super::{EvalInput, EvalNode, EvalOutput, Known, NodePlan, Operator, PrepareInput, PrepareNode, Subgraphs};
use crate::error::invalid;
use crate::{Registry, Result};

/// One operator, run on tensors of your own with no model and no interpreter. List its inputs and outputs in order.
///
/// ```
/// # use rulite_kernels::options::ReducerOptions;
/// # use rulite_kernels::tensor::{DType, Tensor};
/// # use rulite_kernels::{Builtin, Standalone};
/// let input = Tensor::from_slice([2, 2], &[1.0f32, 2.0, 3.0, 6.0])?;
/// let axes = Tensor::from_slice([1], &[1i32])?;
/// let mut mean = Standalone::new(Builtin::Mean, ReducerOptions::default())?.input(input).constant(axes).output(DType::F32);
/// assert_eq!(mean.run()?[0].data::<f32>()?, [1.5, 4.5]);
///
/// mean.input_mut(0)?.data_mut()?.fill(7.0f32);
/// assert_eq!(mean.run()?[0].data::<f32>()?, [7.0, 7.0]);
/// # Ok::<(), rulite_kernels::Error>(())
/// ```
#[must_use]
pub struct Standalone {
    operator: Box<dyn Operator>,
    inputs: Vec<Input>,
    outputs: Vec<TensorDef>,
    intermediates: Vec<TensorInfo>,
    cpu: Cpu,
    arithmetic: Arithmetic,
    subgraphs: Inert,
}

enum Input {
    Omitted,
    Plain(Tensor),
    Constant(TensorInfo, Constant),
    Variable(Tensor),
}

impl Standalone {
    /// One of rulite's own operators, by its builtin code or custom name.
    pub fn new(op: impl Into<OpCode>, options: impl Into<Options>) -> Result<Self> {
        let mut node = Node::new(op, options);
        let registry = Registry::builtin();
        node.version = registry.versions(&node.op).map_or(1, |versions| *versions.end());
        Ok(Self::boxed(registry.instantiate(&node)?))
    }

    /// Any operator.
    pub fn of(operator: impl Operator + 'static) -> Self {
        Self::boxed(Box::new(operator))
    }

    pub(super) fn boxed(operator: Box<dyn Operator>) -> Self {
        let (inputs, outputs, intermediates, cpu, arithmetic, subgraphs) = Default::default();
        Self { operator, inputs, outputs, intermediates, cpu, arithmetic, subgraphs }
    }

    /// Adds an input.
    pub fn input(self, tensor: Tensor) -> Self {
        self.with_input(Input::Plain(tensor))
    }

    /// Adds an input that never changes, so that the operator may pack it once.
    pub fn constant(self, tensor: Tensor) -> Self {
        let (info, constant) = tensor.into_constant();
        self.shared_constant(info, constant)
    }

    pub(super) fn shared_constant(self, info: TensorInfo, constant: Constant) -> Self {
        self.with_input(Input::Constant(info, constant))
    }

    /// Adds an input that the operator updates, and that keeps its value between runs.
    pub fn variable(self, tensor: Tensor) -> Self {
        self.with_input(Input::Variable(tensor))
    }

    /// Leaves an optional input out.
    pub fn omitted(self) -> Self {
        self.with_input(Input::Omitted)
    }

    /// Adds an output of this type and quantization. The operator decides its shape.
    pub fn output(mut self, info: impl Into<TensorInfo>) -> Self {
        let mut output = TensorDef::new("", info.into());
        output.shape_signature = None;
        self.outputs.push(output);
        self
    }

    /// Adds the quantization of a value inside the operator.
    pub fn intermediate(mut self, info: TensorInfo) -> Self {
        self.intermediates.push(info);
        self
    }

    /// Adds a subgraph for the operator to look at. The first has index 0.
    #[doc(hidden)]
    pub fn subgraph(mut self, subgraph: Subgraph) -> Self {
        self.subgraphs.definitions.push(subgraph);
        self
    }

    /// Chooses the instruction set and threads. The default is the best set, and one thread.
    pub fn cpu(self, cpu: Cpu) -> Self {
        Self { cpu, ..self }
    }

    /// Chooses how quantized results are rounded.
    pub fn arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic, ..self }
    }

    /// An input that is not constant, to change it between runs or to read a variable.
    pub fn input_mut(&mut self, index: usize) -> Result<&mut Tensor> {
        match self.inputs.get_mut(index) {
            Some(Input::Plain(tensor) | Input::Variable(tensor)) => Ok(tensor),
            _ => Err(invalid!("input {index} is constant or missing; add it with `input` to change it")),
        }
    }

    /// Prepares and runs the operator, and returns its outputs.
    pub fn run(&mut self) -> Result<Vec<Tensor>> {
        let mut subgraphs = std::mem::take(&mut self.subgraphs);
        let outputs = self.run_with(&mut subgraphs);
        self.subgraphs = subgraphs;
        outputs
    }

    /// [`run`](Self::run), with subgraphs to call and resources to share.
    #[doc(hidden)]
    pub fn run_with(&mut self, subgraphs: &mut dyn Subgraphs) -> Result<Vec<Tensor>> {
        let plan = self.prepare(subgraphs)?;
        self.eval(&plan, subgraphs)
    }

    /// What the operator declares when it is prepared.
    #[cfg(test)]
    pub(crate) fn plan(&mut self) -> Result<NodePlan> {
        self.prepare(&mut Inert::default())
    }

    pub(super) fn prepare(&mut self, subgraphs: &mut dyn Subgraphs) -> Result<NodePlan> {
        let inputs: Vec<_> = self.inputs.iter().map(Input::to_prepare).collect();
        let (outputs, intermediates) = (Vec::from_iter(&self.outputs), Vec::from_iter(&self.intermediates));
        let (cpu, mut plan) = (&self.cpu, NodePlan::default());
        let mut node = PrepareNode::new(&inputs, &outputs, &intermediates, cpu, self.arithmetic, subgraphs, &mut plan);
        node.prepare(&mut *self.operator)?;
        node.commit(&mut *self.operator)?;
        Ok(plan)
    }

    pub(super) fn eval(&mut self, plan: &NodePlan, subgraphs: &mut dyn Subgraphs) -> Result<Vec<Tensor>> {
        let mut results = Vec::new();
        for (TensorDef { info, .. }, output) in self.outputs.iter().zip(&plan.outputs) {
            let mut tensor = Tensor::zeroed(info.with_shape(output.shape.clone().unwrap_or([0].into())))?;
            if info.dtype.bits().is_some() {
                // As in an arena, an element that the operator forgets is not zero.
                tensor.view_mut().into_bytes().fill(0xA5);
            }
            results.push(tensor);
        }
        if !plan.is_idle() {
            let mut scratch = Buffer::zeroed(plan.scratch_bytes)?;
            scratch.fill(0xA5);
            let inputs = self.inputs.iter_mut().map(Input::lend_to_eval).collect::<Result<_>>()?;
            let outputs = results.iter_mut().map(EvalOutput::Dynamic).collect();
            self.operator.eval(&mut EvalNode::new(inputs, outputs, &mut scratch, &self.cpu, subgraphs))?;
        }
        Ok(results)
    }

    fn with_input(mut self, input: Input) -> Self {
        self.inputs.push(input);
        self
    }
}

impl fmt::Debug for Standalone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Standalone")
            .field("inputs", &self.inputs.len())
            .field("outputs", &self.outputs.len())
            .finish_non_exhaustive()
    }
}

impl Input {
    fn to_prepare(&self) -> Option<PrepareInput<'_>> {
        let (info, known) = match self {
            Self::Omitted => return None,
            Self::Plain(tensor) => (tensor.info(), Known::Value(tensor.view().bytes())),
            Self::Constant(info, constant) => (info, Known::Constant(constant)),
            Self::Variable(tensor) => (tensor.info(), Known::Variable),
        };
        Some(PrepareInput { info, known })
    }

    fn lend_to_eval(&mut self) -> Result<EvalInput<'_>> {
        Ok(match self {
            Self::Omitted => EvalInput::Omitted,
            Self::Plain(tensor) => EvalInput::Shared(tensor.view()),
            Self::Constant(info, constant) => EvalInput::Shared(TensorView::from_bytes(info, constant.bytes())?),
            Self::Variable(tensor) => EvalInput::Variable(tensor.view_mut()),
        })
    }
}
