use std::{fmt, mem};

use rulite_cpu::{Cpu, InOut, Scratch};
use rulite_tensor::internal::capacity;
use rulite_tensor::{Element, Shape, Tensor, TensorInfo, TensorView, TensorViewMut};

use super::subgraphs::copy_into;
use super::{Argument, Resources, Subgraphs, Update, missing};
use crate::error::invalid;
use crate::{Error, Result};

/// The tensors of one run of an operator.
///
/// Views outlive the call that gave them, so any number can be held at once. In return, what can be written (an output,
/// a variable, the scratch) is given out only once.
pub struct EvalNode<'a> {
    inputs: List<'a, EvalInput<'a>>,
    outputs: List<'a, EvalOutput<'a>>,
    scratch: &'a mut [u8],
    cpu: &'a Cpu,
    subgraphs: &'a mut dyn Subgraphs,
    memory_used: usize,
    memory_limit: usize,
}

/// One of the two is empty. A lent list costs least, but only an owned one can hand its memory on.
struct List<'a, T> {
    lent: &'a mut [T],
    owned: Option<Vec<T>>,
}

impl<T> List<'_, T> {
    #[inline]
    fn len(&self) -> usize {
        self.owned.as_ref().map_or(self.lent.len(), Vec::len)
    }

    #[inline]
    fn get(&self, index: usize) -> Option<&T> {
        self.lent.get(index).or_else(|| self.owned.as_ref()?.get(index))
    }

    #[inline]
    fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.lent.get_mut(index).or_else(|| self.owned.as_mut()?.get_mut(index))
    }
}

/// An input at run time.
#[derive(Debug)]
pub enum EvalInput<'a> {
    /// An optional input that is left out.
    Omitted,
    /// An ordinary input.
    Shared(TensorView<'a>),
    /// State that the node may update.
    Variable(TensorViewMut<'a>),
    /// An input whose elements are in the memory of this output.
    InPlace(&'a TensorInfo, usize),
    /// An input whose elements are out of reach.
    InfoOnly(&'a TensorInfo),
}

/// An output at run time.
#[derive(Debug)]
pub enum EvalOutput<'a> {
    /// One whose shape was fixed in `prepare`.
    Planned(TensorViewMut<'a>),
    /// One in memory of its own, which `eval` may resize.
    Dynamic(&'a mut Tensor),
    /// One that was given out.
    Taken,
}

impl<'a> EvalNode<'a> {
    #[doc(hidden)]
    #[inline]
    pub fn new(
        inputs: Vec<EvalInput<'a>>,
        outputs: Vec<EvalOutput<'a>>,
        scratch: &'a mut [u8],
        cpu: &'a Cpu,
        subgraphs: &'a mut dyn Subgraphs,
    ) -> Self {
        let (inputs, outputs) =
            (List { lent: &mut [], owned: Some(inputs) }, List { lent: &mut [], owned: Some(outputs) });
        Self { inputs, outputs, scratch, cpu, subgraphs, memory_used: 0, memory_limit: usize::MAX }
    }

    /// [`new`](Self::new), for lists on the stack.
    #[doc(hidden)]
    #[inline]
    pub fn of_slices(
        inputs: &'a mut [EvalInput<'a>],
        outputs: &'a mut [EvalOutput<'a>],
        scratch: &'a mut [u8],
        cpu: &'a Cpu,
        subgraphs: &'a mut dyn Subgraphs,
    ) -> Self {
        let (inputs, outputs) = (List { lent: inputs, owned: None }, List { lent: outputs, owned: None });
        Self { inputs, outputs, scratch, cpu, subgraphs, memory_used: 0, memory_limit: usize::MAX }
    }

    /// Makes `resize_output` refuse to take the total, which is `used` bytes so far, past `limit`.
    #[doc(hidden)]
    #[inline]
    pub fn limit_memory(&mut self, used: usize, limit: usize) {
        (self.memory_used, self.memory_limit) = (used, limit);
    }

    /// Gives the lists back, so that their memory can serve the next node.
    #[doc(hidden)]
    #[inline]
    pub fn into_lists(self) -> (Vec<EvalInput<'a>>, Vec<EvalOutput<'a>>) {
        (self.inputs.owned.unwrap_or_default(), self.outputs.owned.unwrap_or_default())
    }

    /// The instruction set and threads to run with.
    #[inline]
    pub fn cpu(&self) -> &'a Cpu {
        self.cpu
    }

    /// How many inputs the node lists, counting optional ones that are left out.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// How many outputs the node has.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// An input. A variable that is read this way can no longer be updated in this run.
    #[inline]
    pub fn input(&mut self, index: usize) -> Result<TensorView<'a>> {
        match self.inputs.lent.get(index) {
            Some(EvalInput::Shared(view)) => Ok(*view),
            _ => self.any_input(index),
        }
    }

    #[inline(never)]
    fn any_input(&mut self, index: usize) -> Result<TensorView<'a>> {
        self.optional_input(index)?.ok_or_else(|| missing("input", index))
    }

    /// An input that the node may leave out.
    #[inline]
    pub fn optional_input(&mut self, index: usize) -> Result<Option<TensorView<'a>>> {
        match self.inputs.get(index) {
            None | Some(EvalInput::Omitted) => Ok(None),
            Some(EvalInput::Shared(view)) => Ok(Some(*view)),
            Some(_) => self.unusual_input(index),
        }
    }

    #[inline(never)]
    fn unusual_input(&mut self, index: usize) -> Result<Option<TensorView<'a>>> {
        match self.inputs.get(index) {
            Some(EvalInput::Variable(_)) => {
                let view = self.variable(index)?.into_view();
                *self.input_slot(index)? = EvalInput::Shared(view);
                Ok(Some(view))
            }
            Some(EvalInput::InPlace(_, output)) => {
                Err(invalid!("input {index} is in place; read it in output {output}"))
            }
            _ => Err(invalid!("the elements of input {index} cannot be read here")),
        }
    }

    /// The bytes of an input that `prepare` took as [weights](super::PrepareNode::weights): none, if they were packed.
    #[inline(always)]
    pub(crate) fn weights(&mut self, index: usize) -> Result<&'a [u8]> {
        if matches!(self.inputs.get(index), Some(EvalInput::InfoOnly(_))) {
            Ok(&[])
        } else {
            Ok(self.input(index)?.bytes())
        }
    }

    /// An input's type, shape and quantization, wherever its elements are.
    pub fn input_info(&self, index: usize) -> Result<&'a TensorInfo> {
        match self.inputs.get(index) {
            None | Some(EvalInput::Omitted) => Err(missing("input", index)),
            Some(EvalInput::Shared(view)) => Ok(view.info()),
            Some(EvalInput::Variable(view)) => Ok(view.info()),
            Some(EvalInput::InPlace(info, _) | EvalInput::InfoOnly(info)) => Ok(info),
        }
    }

    /// Whether this input's elements are already in the output that was allowed to overwrite it, and only there.
    #[inline]
    pub fn in_place(&self, input: usize) -> bool {
        matches!(self.inputs.get(input), Some(EvalInput::InPlace(..)))
    }

    /// An input that is state, for reading and updating.
    pub fn variable(&mut self, index: usize) -> Result<TensorViewMut<'a>> {
        let info = self.input_info(index)?;
        match mem::replace(self.input_slot(index)?, EvalInput::InfoOnly(info)) {
            EvalInput::Variable(view) => Ok(view),
            other => {
                *self.input_slot(index)? = other;
                Err(invalid!("input {index} must be a variable tensor, listed once and not read before"))
            }
        }
    }

    /// An output whose shape `prepare` fixed. Its elements are unspecified, unless it is in place.
    #[inline(always)]
    pub fn output(&mut self, index: usize) -> Result<TensorViewMut<'a>> {
        if let Some(slot @ EvalOutput::Planned(_)) = self.outputs.lent.get_mut(index)
            && let EvalOutput::Planned(view) = mem::replace(slot, EvalOutput::Taken)
        {
            return Ok(view);
        }
        self.any_output(index)
    }

    #[inline(never)]
    fn any_output(&mut self, index: usize) -> Result<TensorViewMut<'a>> {
        match self.take_output(index)? {
            EvalOutput::Planned(view) => Ok(view),
            EvalOutput::Dynamic(tensor) => Ok(tensor.view_mut()),
            EvalOutput::Taken => Err(asked_twice(index)),
        }
    }

    /// An output that `prepare` gave no shape, in this one. Its elements are unspecified.
    pub fn resize_output(&mut self, index: usize, shape: impl Into<Shape>) -> Result<TensorViewMut<'a>> {
        let tensor = self.dynamic_output(index)?;
        let info = tensor.info().with_shape(shape);
        self.claim_memory(tensor, info.byte_len()?.unwrap_or(0))?;
        tensor.resize(info.shape)?;
        Ok(tensor.view_mut())
    }

    /// The output of an update, holding the value of its input: where that lies, or else as a copy.
    pub(crate) fn updated(&mut self, Update { argument, result }: Update) -> Result<Argument<'a>> {
        let old = if self.in_place(argument) { None } else { Some(self.input(argument)?) };
        let mut output = match self.take_output(result)? {
            EvalOutput::Planned(view) => Argument::Fixed(view),
            EvalOutput::Dynamic(tensor) => {
                old.map_or(Ok(()), |old| self.claim_memory(tensor, old.bytes().len()))?;
                Argument::Growing(tensor)
            }
            EvalOutput::Taken => return Err(asked_twice(result)),
        };
        old.map_or(Ok(()), |old| output.assign(old))?;
        Ok(output)
    }

    /// An output that `prepare` gave no shape, or one of strings, to be assigned as a whole.
    pub fn dynamic_output(&mut self, index: usize) -> Result<&'a mut Tensor> {
        match self.take_output(index)? {
            EvalOutput::Dynamic(tensor) => Ok(tensor),
            _ => {
                Err(invalid!("output {index} cannot be resized: `prepare` fixed its shape, or it was asked for twice"))
            }
        }
    }

    /// Input 0 and output 0, in place or not.
    #[inline]
    pub fn unary<T: Element>(&mut self) -> Result<InOut<'a, T>> {
        let input = if self.in_place(0) { None } else { Some(self.input(0)?.data()?) };
        Ok(InOut::join(input, self.output(0)?.into_data()?))
    }

    /// The working memory that `prepare` reserved.
    #[inline]
    pub fn scratch(&mut self) -> Scratch<'a> {
        Scratch::new(mem::take(&mut self.scratch))
    }

    /// The model's subgraphs, for calling them.
    #[doc(hidden)]
    pub fn subgraphs(&mut self) -> &mut dyn Subgraphs {
        self.subgraphs
    }

    /// The model's resource variables and tables.
    #[doc(hidden)]
    pub fn resources(&mut self) -> &mut dyn Resources {
        self.subgraphs.resources()
    }

    /// Calls a subgraph, and makes the results that update no argument the outputs of this node.
    #[inline]
    pub(crate) fn forward_to(
        &mut self,
        subgraph: usize,
        arguments: &mut [Argument<'_>],
        updates: &[Update],
    ) -> Result<()> {
        let outputs = &mut self.outputs;
        self.subgraphs.call(subgraph, arguments, updates, &mut |index, value| assign(outputs, index, value))
    }

    /// Copies `value` to an output, which takes on its shape unless `prepare` fixed one.
    pub fn assign_output(&mut self, index: usize, value: TensorView<'_>) -> Result<()> {
        assign(&mut self.outputs, index, value)
    }

    /// Copies a resource variable to an output.
    pub(crate) fn read_resource(&mut self, handle: i32, output: usize) -> Result<()> {
        let value = self.subgraphs.resources().variable(handle);
        let value = value.ok_or_else(|| invalid!("the variable is read before it has been assigned a value"))?;
        assign(&mut self.outputs, output, value)
    }

    /// Counts `len` bytes, less those that `tensor` holds already, against the memory limit.
    pub(crate) fn claim_memory(&mut self, tensor: &Tensor, len: usize) -> Result<()> {
        let needed = self.memory_used.saturating_add(len.saturating_sub(capacity(tensor)));
        if needed > self.memory_limit {
            return Err(Error::MemoryLimit { needed, limit: self.memory_limit });
        }
        self.memory_used = needed;
        Ok(())
    }

    fn input_slot(&mut self, index: usize) -> Result<&mut EvalInput<'a>> {
        self.inputs.get_mut(index).ok_or_else(|| missing("input", index))
    }

    #[inline]
    fn take_output(&mut self, index: usize) -> Result<EvalOutput<'a>> {
        let slot = self.outputs.get_mut(index).ok_or_else(|| missing("output", index))?;
        Ok(mem::replace(slot, EvalOutput::Taken))
    }
}

impl fmt::Debug for EvalNode<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EvalNode")
            .field("inputs", &self.input_count())
            .field("outputs", &self.output_count())
            .finish_non_exhaustive()
    }
}

#[inline]
fn assign(outputs: &mut List<'_, EvalOutput<'_>>, index: usize, value: TensorView<'_>) -> Result<()> {
    match outputs.get_mut(index).ok_or_else(|| missing("output", index))? {
        EvalOutput::Dynamic(tensor) => Ok(tensor.assign(value)?),
        EvalOutput::Planned(view) => copy_into(view, value),
        EvalOutput::Taken => Err(asked_twice(index)),
    }
}

#[cold]
#[inline(never)]
fn asked_twice(output: usize) -> Error {
    invalid!("output {output} was asked for twice")
}
