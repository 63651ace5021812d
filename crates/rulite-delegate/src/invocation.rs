use std::cell::OnceCell;
use std::fmt;
use std::time::Duration;

use rulite_kernels::{EvalNode, Result};
use rulite_tensor::{Shape, Tensor, TensorInfo, TensorView, TensorViewMut};

use crate::{BufferHandle, DelegateResult};

/// The tensors of one run of a [`DelegateKernel`](crate::DelegateKernel), by their positions in the subset's inputs and
/// outputs.
///
/// A kernel that knows nothing of buffer handles just reads [`input`](Self::input) and writes [`output`](Self::output):
/// the interpreter makes any copies that takes. Views outlive the call that gave them, so each output is given out
/// once.
pub struct Invocation<'a> {
    node: &'a mut dyn HostTensors<'a>,
    inputs: &'a [InputPlace],
    outputs: &'a mut [OutputPlace],
    times: Option<&'a mut [Duration]>,
}

/// What an invocation needs of an [`EvalNode`], whose own lifetime this hides.
trait HostTensors<'a> {
    fn input_info(&self, position: usize) -> Result<&'a TensorInfo>;
    fn input(&mut self, position: usize) -> Result<TensorView<'a>>;
    fn variable(&mut self, position: usize) -> Result<TensorViewMut<'a>>;
    fn output(&mut self, position: usize) -> Result<TensorViewMut<'a>>;
    fn resize_output(&mut self, position: usize, shape: Shape) -> Result<TensorViewMut<'a>>;
    fn assign_output(&mut self, position: usize, value: TensorView<'_>) -> Result<()>;
}

impl<'a, 'tensors: 'a> HostTensors<'a> for EvalNode<'tensors> {
    fn input_info(&self, position: usize) -> Result<&'a TensorInfo> {
        self.input_info(position)
    }

    fn input(&mut self, position: usize) -> Result<TensorView<'a>> {
        self.input(position)
    }

    fn variable(&mut self, position: usize) -> Result<TensorViewMut<'a>> {
        self.variable(position)
    }

    fn output(&mut self, position: usize) -> Result<TensorViewMut<'a>> {
        self.output(position)
    }

    fn resize_output(&mut self, position: usize, shape: Shape) -> Result<TensorViewMut<'a>> {
        self.resize_output(position, shape)
    }

    fn assign_output(&mut self, position: usize, value: TensorView<'_>) -> Result<()> {
        self.assign_output(position, value)
    }
}

/// Where an input's elements are.
#[derive(Default)]
pub struct InputPlace {
    /// A buffer that holds them.
    pub handle: Option<BufferHandle>,
    /// Whether the host's tensor does not.
    pub is_stale: bool,
    /// A copy from the buffer, made on demand.
    pub fetched: OnceCell<Tensor>,
}

/// Where an output's elements should go, and where they went.
#[derive(Default)]
pub struct OutputPlace {
    /// The buffer that the user bound.
    pub wanted: Option<BufferHandle>,
    /// Whether they are needed in host memory, even if the kernel leaves them in a buffer.
    pub is_needed_on_host: bool,
    /// The buffer that the kernel left them in, if it did not write them to the host.
    pub left_in: Option<BufferHandle>,
}

impl<'a> Invocation<'a> {
    #[doc(hidden)]
    pub fn new(
        node: &'a mut EvalNode<'_>,
        inputs: &'a [InputPlace],
        outputs: &'a mut [OutputPlace],
        times: Option<&'a mut [Duration]>,
    ) -> Self {
        Self { node, inputs, outputs, times }
    }

    /// An input's type, shape and quantization, wherever its elements are.
    pub fn input_info(&self, position: usize) -> DelegateResult<&'a TensorInfo> {
        Ok(self.node.input_info(position)?)
    }

    /// The buffer that holds an input, if the user bound one or an earlier kernel left it in one. It may be another
    /// delegate's: [downcast](BufferHandle::downcast_ref) it, and fall back on [`input`](Self::input).
    pub fn input_handle(&self, position: usize) -> Option<&'a BufferHandle> {
        self.inputs.get(position)?.handle.as_ref()
    }

    /// An input, in host memory. If it is only in a buffer, it is copied back first.
    pub fn input(&mut self, position: usize) -> DelegateResult<TensorView<'a>> {
        let Some(InputPlace { handle: Some(handle), is_stale: true, fetched }) = self.inputs.get(position) else {
            return Ok(self.node.input(position)?);
        };
        if let Some(tensor) = fetched.get() {
            return Ok(tensor.view());
        }
        let tensor = handle.to_tensor(self.input_info(position)?)?;
        Ok(fetched.get_or_init(|| tensor).view())
    }

    /// An input that is a variable, to read and update. The interpreter keeps it between runs, and may reset it.
    pub fn variable(&mut self, position: usize) -> DelegateResult<TensorViewMut<'a>> {
        Ok(self.node.variable(position)?)
    }

    /// An output whose shape was fixed in `prepare`, in host memory. Its elements are unspecified.
    pub fn output(&mut self, position: usize) -> DelegateResult<TensorViewMut<'a>> {
        Ok(self.node.output(position)?)
    }

    /// An output that got no shape in `prepare`, in this one, in host memory. Its elements are unspecified.
    pub fn resize_output(&mut self, position: usize, shape: impl Into<Shape>) -> DelegateResult<TensorViewMut<'a>> {
        Ok(self.node.resize_output(position, shape.into())?)
    }

    /// Copies a whole value to an output in host memory, which takes its shape if it got none in `prepare`. Strings are
    /// written this way.
    pub fn assign_output(&mut self, position: usize, value: TensorView<'_>) -> DelegateResult {
        Ok(self.node.assign_output(position, value)?)
    }

    /// The buffer that the user wants an output in. Writing it there, and [saying so](Self::leave_output), spares two
    /// copies. It may be the buffer of one of this kernel's inputs, so read those first.
    pub fn output_handle(&self, position: usize) -> Option<&BufferHandle> {
        self.outputs.get(position)?.wanted.as_ref()
    }

    /// Whether an output is sure to be read in host memory, by a CPU step or by the user. A kernel can then fetch it as
    /// part of its own work, which spares a round trip to the device.
    pub fn is_needed_on_host(&self, position: usize) -> bool {
        self.outputs.get(position).is_some_and(|place| place.is_needed_on_host)
    }

    /// Says that an output whose shape was fixed in `prepare` is in this buffer instead of host memory, and will be
    /// until this kernel runs again. It is copied back only if something on the host reads it.
    pub fn leave_output(&mut self, position: usize, handle: BufferHandle) -> DelegateResult {
        let place = self.outputs.get_mut(position).ok_or_else(|| format!("the subset has no output {position}"))?;
        place.left_in = Some(handle);
        Ok(())
    }

    /// Whether the kernel should [time](Self::record_time) its nodes in this run.
    pub fn is_profiled(&self) -> bool {
        self.times.is_some()
    }

    /// Adds to the time that the node at this position of the subset took in this run.
    pub fn record_time(&mut self, node: usize, time: Duration) {
        if let Some(total) = self.times.as_mut().and_then(|times| times.get_mut(node)) {
            *total = total.saturating_add(time);
        }
    }
}

impl fmt::Debug for Invocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Invocation");
        fields.field("inputs", &self.inputs.len()).field("outputs", &self.outputs.len()).finish_non_exhaustive()
    }
}
