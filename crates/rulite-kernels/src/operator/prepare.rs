use std::fmt;
use std::ops::RangeInclusive;

use rulite_cpu::{Arithmetic, Cpu, Scratch};
use rulite_graph::TensorDef;
use rulite_graph::internal::Subgraph;
use rulite_tensor::internal::Sharing;
use rulite_tensor::{Constant, Shape, TensorInfo, TensorView};

use super::{Operator, Subgraphs, missing};
use crate::error::{ensure, invalid};
use crate::{Error, Result};

/// What an operator sees, and what it declares, while it is prepared.
pub struct PrepareNode<'a> {
    inputs: &'a [Option<PrepareInput<'a>>],
    outputs: &'a [&'a TensorDef],
    intermediates: &'a [&'a TensorInfo],
    cpu: &'a Cpu,
    arithmetic: Arithmetic,
    subgraphs: &'a mut dyn Subgraphs,
    plan: &'a mut NodePlan,
}

/// An input at the time of preparation.
#[derive(Clone, Copy, Debug)]
pub struct PrepareInput<'a> {
    /// Its type, shape and quantization.
    pub info: &'a TensorInfo,
    /// What is known of its elements.
    pub known: Known<'a>,
}

/// What is known of an input's elements.
#[derive(Clone, Copy, Debug)]
pub enum Known<'a> {
    /// Nothing.
    Nothing,
    /// They are state that the node may update.
    Variable,
    /// These bytes, until the node is prepared again.
    Value(&'a [u8]),
    /// These bytes, for good.
    Constant(&'a Constant),
}

/// What an operator declared.
#[derive(Clone, Debug, Default)]
pub struct NodePlan {
    /// One for each output.
    pub outputs: Vec<OutputPlan>,
    /// Outputs, each with a way to share an input's memory. Of one output's, the best comes first.
    pub sharing: Vec<(usize, Sharing)>,
    /// The working memory that `eval` needs.
    pub scratch_bytes: usize,
    /// The inputs whose values `prepare` read: it must run again when they change.
    pub values_read: Vec<usize>,
    /// The constant inputs that the operator looks after.
    pub weights: Vec<usize>,
    /// Whether `eval` looks only at its inputs' shapes, so that its result is known once they are.
    pub reads_only_shapes: bool,
    /// The arithmetic of one `eval`, for profiles.
    pub multiply_adds: usize,
}

impl NodePlan {
    /// Whether there are outputs and all of them are empty, so that `eval` is skipped.
    pub fn is_idle(&self) -> bool {
        let is_empty = |output: &OutputPlan| output.shape.as_ref().is_some_and(|shape| shape.elements() == 0);
        !self.outputs.is_empty() && self.outputs.iter().all(is_empty)
    }
}

/// What an operator declared of one output.
#[derive(Clone, Debug, Default)]
pub struct OutputPlan {
    /// `None` if `eval` decides it.
    pub shape: Option<Shape>,
}

impl fmt::Debug for PrepareNode<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrepareNode")
            .field("inputs", &self.input_count())
            .field("outputs", &self.output_count())
            .finish_non_exhaustive()
    }
}

// What nearly every operator calls is never inlined: preparing gains nothing by it, and each copy has its own errors.
impl<'a> PrepareNode<'a> {
    /// `outputs` are as the model declares them. `plan` is what the operator has declared so far.
    #[doc(hidden)]
    pub fn new(
        inputs: &'a [Option<PrepareInput<'a>>],
        outputs: &'a [&'a TensorDef],
        intermediates: &'a [&'a TensorInfo],
        cpu: &'a Cpu,
        arithmetic: Arithmetic,
        subgraphs: &'a mut dyn Subgraphs,
        plan: &'a mut NodePlan,
    ) -> Self {
        Self { inputs, outputs, intermediates, cpu, arithmetic, subgraphs, plan }
    }

    /// The instruction set, threads and weight cache that the node will run with.
    pub fn cpu(&self) -> &'a Cpu {
        self.cpu
    }

    /// How quantized results are to be rounded.
    pub fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    /// How many inputs the node lists, counting optional ones that are left out.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// How many outputs the node has.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// Checks how many inputs and outputs the node lists.
    #[inline(never)]
    pub fn expect(&self, inputs: RangeInclusive<usize>, outputs: usize) -> Result<()> {
        let (given_inputs, given_outputs) = (self.input_count(), self.output_count());
        ensure!(given_inputs >= *inputs.start(), "it has {given_inputs} inputs, but needs {}", inputs.start());
        ensure!(given_inputs <= *inputs.end(), "it has {given_inputs} inputs, but takes at most {}", inputs.end());
        ensure!(given_outputs == outputs, "it has {given_outputs} outputs, but must have {outputs}");
        Ok(())
    }

    /// An input's type, shape and quantization. The shape has passed [`Shape::check`].
    #[inline(never)]
    pub fn input(&self, index: usize) -> Result<&'a TensorInfo> {
        self.optional_input(index).ok_or_else(|| missing("input", index))
    }

    /// An input that the node may leave out.
    pub fn optional_input(&self, index: usize) -> Option<&'a TensorInfo> {
        self.slot(index).map(|input| input.info)
    }

    /// An input's elements, if they never change. Derive weights from these.
    pub fn constant(&self, index: usize) -> Option<&'a Constant> {
        match self.slot(index)?.known {
            Known::Constant(constant) => constant.keep().is_ok().then_some(constant),
            _ => None,
        }
    }

    /// A constant input that the operator fetches, packs or keeps by itself. Unless it is kept, `eval` finds its
    /// [`weights`](super::EvalNode::weights) empty.
    pub(crate) fn weights(&mut self, index: usize) -> Option<&'a Constant> {
        let Known::Constant(constant) = self.slot(index)?.known else { return None };
        self.plan.weights.push(index);
        Some(constant)
    }

    /// Has `operator` fill in the plan anew.
    #[doc(hidden)]
    pub fn prepare(&mut self, operator: &mut dyn Operator) -> Result<()> {
        let plan = &mut *self.plan;
        plan.outputs.clear();
        plan.outputs.resize(self.outputs.len(), OutputPlan::default());
        plan.sharing.clear();
        plan.values_read.clear();
        plan.weights.clear();
        (plan.scratch_bytes, plan.multiply_adds, plan.reads_only_shapes) = (0, 0, false);
        operator.prepare(self)
    }

    /// Commits a prepared `operator`, and brings the constants that its `eval` reads into memory.
    #[doc(hidden)]
    pub fn commit(&mut self, operator: &mut dyn Operator) -> Result<()> {
        operator.commit(self)?;
        for (index, input) in self.inputs.iter().enumerate() {
            if let Some(PrepareInput { known: Known::Constant(constant), .. }) = input
                && !self.plan.weights.contains(&index)
            {
                constant.keep()?;
            }
        }
        Ok(())
    }

    /// Whether an input is state that the node may update through [`EvalNode::variable`](super::EvalNode::variable).
    pub fn is_variable(&self, index: usize) -> bool {
        self.slot(index).is_some_and(|input| matches!(input.known, Known::Variable))
    }

    /// The values of an input that decides shapes, such as a list of axes.
    ///
    /// If they depend on the model's inputs, this fails with [`Error::NeedsValue`]. Pass that on: the node is then
    /// prepared in the course of each run, when they are known.
    #[inline(never)]
    pub fn value(&mut self, index: usize) -> Result<TensorView<'a>> {
        let input = self.slot(index).ok_or_else(|| missing("input", index))?;
        self.plan.values_read.push(index);
        let bytes = match input.known {
            Known::Value(bytes) => bytes,
            Known::Constant(constant) => constant.keep()?,
            Known::Nothing | Known::Variable => return Err(Error::NeedsValue(index)),
        };
        Ok(TensorView::from_bytes(input.info, bytes)?)
    }

    /// An output's type and quantization. Its shape is merely the one stored in the model.
    #[inline(never)]
    pub fn output(&self, index: usize) -> Result<&'a TensorInfo> {
        self.outputs.get(index).map(|output| &output.info).ok_or_else(|| missing("output", index))
    }

    /// The shape that `prepare` has given an output.
    pub fn output_shape(&self, index: usize) -> Result<&Shape> {
        let shape = self.plan.outputs.get(index).and_then(|output| output.shape.as_ref());
        shape.ok_or_else(|| invalid!("output {index} has been given no shape"))
    }

    /// The shape that the model promises for an output, if it leaves no dimension free.
    pub fn promised_shape(&self, output: usize) -> Option<Shape> {
        self.outputs.get(output)?.shape_signature.as_ref()?.iter().copied().collect()
    }

    /// The tensors and nodes of the subgraph that an option names.
    #[doc(hidden)]
    pub fn subgraph(&self, index: i32) -> Result<&Subgraph> {
        self.subgraphs.definition(index.try_into().map_err(|_| invalid!("there is no subgraph {index}"))?)
    }

    /// The model's subgraphs, for preparing those that `eval` will call.
    #[doc(hidden)]
    pub fn subgraphs(&mut self) -> &mut dyn Subgraphs {
        self.subgraphs
    }

    /// The quantization of values inside the operator, for the few that have such.
    pub fn intermediates(&self) -> &'a [&'a TensorInfo] {
        self.intermediates
    }

    /// Fixes an output's shape. An output that gets none, like any of strings, is sized in `eval`.
    pub fn set_output_shape(&mut self, index: usize, shape: impl Into<Shape>) -> Result<()> {
        self.settle_shape(index, shape.into())
    }

    #[inline(never)]
    fn settle_shape(&mut self, index: usize, shape: Shape) -> Result<()> {
        let info = self.output(index)?.with_shape(shape);
        info.byte_len()?;
        self.plan.outputs[index].shape = Some(info.shape);
        Ok(())
    }

    /// Lets an output overwrite an input of the same size. See [`EvalNode::in_place`](super::EvalNode::in_place).
    pub fn allow_in_place(&mut self, output: usize, input: usize) -> Result<()> {
        self.allow(output, input, Sharing::InPlace(input))
    }

    /// Declares that an output is a run of an input's bytes from `offset` on. `eval` must still copy them: it is skipped
    /// only if every output of the node can stay where it is.
    pub fn allow_view(&mut self, output: usize, input: usize, offset: usize) -> Result<()> {
        self.allow(output, input, Sharing::View { input, offset })
    }

    /// Declares that the one output is the bytes of all the inputs, end to end. As with a view, `eval` must still copy them.
    pub(crate) fn allow_parts(&mut self) {
        self.plan.sharing.push((0, Sharing::Joined));
    }

    /// Reserves working memory for one [`Scratch::take`] of `count` elements.
    pub fn reserve_scratch<T>(&mut self, count: usize) {
        self.plan.scratch_bytes = self.plan.scratch_bytes.saturating_add(Scratch::bytes_for::<T>(count));
    }

    /// Declares that `eval` reads only [`EvalNode::input_info`](super::EvalNode::input_info), never elements.
    pub fn reads_only_shapes(&mut self) {
        self.plan.reads_only_shapes = true;
    }

    /// Declares how many multiply-adds one `eval` does, for profiles.
    pub fn declare_multiply_adds(&mut self, count: usize) {
        self.plan.multiply_adds = count;
    }

    fn allow(&mut self, output: usize, input: usize, sharing: Sharing) -> Result<()> {
        self.input(input)?;
        self.output(output)?;
        self.plan.sharing.push((output, sharing));
        Ok(())
    }

    fn slot(&self, index: usize) -> Option<PrepareInput<'a>> {
        self.inputs.get(index).copied().flatten()
    }
}
