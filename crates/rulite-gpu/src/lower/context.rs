//! What lowering knows of a graph, and the checked ways in which an operator reads its node and adds steps.

use std::collections::HashMap;

use rulite::delegate::options::OptionTable;
use rulite::delegate::{DelegateResult, Node, TensorDef};
use rulite::{DType, Shape};

use crate::device::Limits;
use crate::program::{Arrangement, Program, Value};
use crate::shaders::{self, MOST_ROUNDS, Operand, Shader, Stage};
use crate::view::{View, count};

/// Shaders unroll over axes, and a node is not to cost more than a few.
const MOST_AXES: usize = 8;

/// Tables are made on the host, where a small file must not be able to ask for much.
const MOST_TABLE_ENTRIES: usize = 1 << 16;

/// The reason for any node that contradicts itself. Either the CPU refuses it too, or its true shapes show only in a
/// run.
pub(super) const INCONSISTENT: &str = "the shapes that the file gives do not suit the operator";

/// Checks that a shader can be given a table with an entry for each of so many places.
pub(super) fn check_table(entries: usize) -> DelegateResult {
    let refusal = || format!("it resizes to, or gathers, at most {MOST_TABLE_ENTRIES} places along an axis").into();
    if entries <= MOST_TABLE_ENTRIES { Ok(()) } else { Err(refusal()) }
}

pub(super) fn ensure(is_consistent: bool) -> DelegateResult {
    if is_consistent { Ok(()) } else { Err(INCONSISTENT.into()) }
}

/// An axis among `rank`, counted from the end if it is negative.
pub(super) fn resolve_axis(axis: impl Into<i64>, rank: usize) -> DelegateResult<usize> {
    let axis = axis.into();
    let resolved = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
    Ok(resolved.ok().filter(|&axis| axis < rank).ok_or(INCONSISTENT)?)
}

pub(super) fn dims<const RANK: usize>(shape: &[usize]) -> DelegateResult<[usize; RANK]> {
    Ok(shape.try_into().map_err(|_| INCONSISTENT)?)
}

/// A value in a shape, which has no zeros and whose elements fit in a buffer.
#[derive(Clone, Copy)]
pub(super) struct Tensor<'a> {
    pub(super) value: Value,
    pub(super) shape: &'a [usize],
}

pub(super) struct Lowering<'a> {
    tensors: &'a [TensorDef],
    shape_of: &'a dyn Fn(usize) -> Option<&'a Shape>,
    limits: Limits,
    program: Program,
    /// For each tensor that has been read or written.
    values: HashMap<usize, Value>,
    /// The one other order in which each constant tensor is uploaded, if any.
    reorderings: HashMap<usize, View>,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(
        tensors: &'a [TensorDef],
        shape_of: &'a dyn Fn(usize) -> Option<&'a Shape>,
        limits: Limits,
    ) -> Self {
        Self {
            tensors,
            shape_of,
            limits,
            program: Program::default(),
            values: HashMap::new(),
            reorderings: HashMap::new(),
        }
    }

    pub(super) fn add(&mut self, node: &Node) -> DelegateResult {
        super::operator(&mut Context { node, lowering: self })?;
        ensure(node.outputs.iter().all(|output| self.values.contains_key(output)))
    }

    pub(super) fn finish(mut self, inputs: &[usize], outputs: &[usize]) -> DelegateResult<Program> {
        let value = |tensor: &usize| self.values.get(tensor).copied();
        self.program.inputs = inputs.iter().map(value).collect();
        self.program.outputs = outputs.iter().map(value).collect::<Option<_>>().ok_or(INCONSISTENT)?;
        self.program.fuse(self.limits.bindings);
        Ok(self.program)
    }

    /// The shape of a tensor that shaders can work on.
    fn shape(&self, tensor: usize) -> DelegateResult<&'a [usize]> {
        let TensorDef { info, is_variable, .. } = &self.tensors[tensor];
        let shape = (self.shape_of)(tensor).ok_or("a shape depends on data")?;
        if info.dtype != DType::F32 {
            return Err(format!("it computes in float32 only, not {}", info.dtype).into());
        } else if *is_variable || shape.contains(&0) || shape.rank() > MOST_AXES {
            return Err(format!("it takes no variables, no empty tensors and at most {MOST_AXES} axes").into());
        }
        self.check_len(count(shape))?;
        Ok(shape)
    }

    fn check_len(&self, len: usize) -> DelegateResult {
        Ok(self.limits.check((len as u64).saturating_mul(size_of::<f32>() as u64))?)
    }
}

/// One node, while it is lowered.
pub(super) struct Context<'node, 'a> {
    pub(super) node: &'node Node,
    lowering: &'node mut Lowering<'a>,
}

impl<'a> Context<'_, 'a> {
    pub(super) fn options<T: OptionTable>(&self) -> T {
        self.node.options.get()
    }

    pub(super) fn input(&mut self, position: usize) -> DelegateResult<Tensor<'a>> {
        let tensor = self.node.input(position).ok_or(INCONSISTENT)?;
        let shape = self.lowering.shape(tensor)?;
        let Lowering { tensors, program, values, .. } = self.lowering;
        let value = *values.entry(tensor).or_insert_with(|| match tensors[tensor].constant {
            Some(_) => program.weight(Arrangement { tensor, view: View::dense(&[count(shape)]) }),
            None => program.value(count(shape)),
        });
        Ok(Tensor { value, shape })
    }

    pub(super) fn optional_input(&mut self, position: usize) -> DelegateResult<Option<Tensor<'a>>> {
        self.node.input(position).map(|_| self.input(position)).transpose()
    }

    /// An input that says how to run, such as a list of axes.
    pub(super) fn integers(&self, position: usize) -> DelegateResult<Vec<i64>> {
        let tensor = &self.lowering.tensors[self.node.input(position).ok_or(INCONSISTENT)?];
        let view = tensor.view().ok_or_else(|| format!("input {position} of {} must be constant", self.node.op))?;
        match view.dtype() {
            DType::I32 => Ok(view.data::<i32>()?.iter().map(|&integer| integer.into()).collect()),
            DType::I64 => Ok(view.data::<i64>()?.to_vec()),
            other => Err(format!("it takes int32 and int64 arguments, not {other}").into()),
        }
    }

    pub(super) fn integer(&self, position: usize) -> DelegateResult<i64> {
        let [integer] = self.integers(position)?[..] else { return Err(INCONSISTENT.into()) };
        Ok(integer)
    }

    pub(super) fn is_weight(&self, value: Value) -> bool {
        self.lowering.program.arrangement(value).is_some()
    }

    /// The one element of a value, if it is a weight with no more.
    pub(super) fn number(&self, value: Value) -> Option<f32> {
        let Arrangement { tensor, view } = self.lowering.program.arrangement(value).filter(|it| it.view.len() == 1)?;
        self.lowering.tensors[*tensor].view()?.data().ok()?.get(view.offset).copied()
    }

    pub(super) fn output_shape(&self, position: usize) -> DelegateResult<&'a [usize]> {
        self.lowering.shape(*self.node.outputs.get(position).ok_or(INCONSISTENT)?)
    }

    pub(super) fn define_output(&mut self, position: usize, value: Value) -> DelegateResult {
        ensure(count(self.output_shape(position)?) == self.lowering.program.len(value))?;
        self.lowering.values.insert(self.node.outputs[position], value);
        Ok(())
    }

    /// Says that `value` is the node's first output.
    pub(super) fn result(&mut self, value: Value) -> DelegateResult {
        self.define_output(0, value)
    }

    /// The `len` results of a shader.
    pub(super) fn compute(&mut self, shader: Shader, len: usize) -> DelegateResult<Value> {
        self.lowering.check_len(len)?;
        if shader.rounds() > MOST_ROUNDS {
            return Err("a sum or a window is too long for one thread of a shader".into());
        }
        Ok(self.lowering.program.compute(shader, Vec::new(), len))
    }

    /// Elementwise functions of what `view` takes from `input`.
    pub(super) fn map(&mut self, input: Value, view: &View, stages: Vec<Stage>) -> Value {
        self.lowering.program.compute(shaders::copy(input, view), stages, view.len())
    }

    pub(super) fn apply(&mut self, input: Value, stage: Stage) -> Value {
        self.map(input, &View::dense(&[self.lowering.program.len(input)]), vec![stage])
    }

    /// A tensor as the other side of an elementwise function whose result has this shape.
    pub(super) fn operand(&self, tensor: Tensor<'_>, shape: &[usize]) -> DelegateResult<Operand> {
        let view = View::broadcast(tensor.shape, shape).ok_or(INCONSISTENT)?;
        Ok(self.number(tensor.value).map_or(Operand::Value(tensor.value, view), Operand::Number))
    }

    /// What `view` takes from `input`. A weight is reordered as it is uploaded, but only in one way, as each costs a
    /// copy.
    pub(super) fn rearrange(&mut self, input: Value, view: View) -> DelegateResult<Value> {
        self.lowering.check_len(view.len())?;
        let Lowering { program, reorderings, .. } = self.lowering;
        if view.len() == program.len(input) {
            if view.is_in_order() {
                return Ok(input);
            }
            if let Some(&Arrangement { tensor, .. }) = program.arrangement(input).filter(|it| it.view.is_in_order())
                && *reorderings.entry(tensor).or_insert_with(|| view.clone()) == view
            {
                return Ok(program.weight(Arrangement { tensor, view }));
            }
        }
        Ok(self.map(input, &view, Vec::new()))
    }

    /// A value of `len` elements, put together from parts that each go where their view walks.
    pub(super) fn join(&mut self, parts: Vec<(Value, View)>, len: usize) -> DelegateResult<Value> {
        let program = &mut self.lowering.program;
        ensure(parts.iter().all(|(part, destination)| program.len(*part) == destination.len()))?;
        let whole = program.value(len);
        parts.iter().for_each(|(part, destination)| program.compute_part(shaders::place(*part, destination), whole));
        Ok(whole)
    }
}
