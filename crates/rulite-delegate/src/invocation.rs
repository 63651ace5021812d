use std::cell::OnceCell;
use std::time::Duration;

use rulite_kernels::EvalNode;
use rulite_tensor::{Shape, Tensor, TensorInfo, TensorView, TensorViewMut};

use crate::{BufferHandle, DelegateResult};

/// The tensors of one run of a [`DelegateKernel`](crate::DelegateKernel), by their positions in the subset's inputs and
/// outputs.
///
/// A kernel that knows nothing of buffer handles just reads [`input`](Self::input) and writes [`output`](Self::output):
/// the interpreter makes any copies that takes. Views outlive the call that gave them, so each output is given out
/// once.
pub struct Invocation<'a, 'tensors> {
    node: &'a mut EvalNode<'tensors>,
    inputs: &'a [InputPlace],
    outputs: &'a mut [OutputPlace],
    times: Option<&'a mut [Duration]>,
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
    /// The buffer that the kernel left them in, if it did not write them to the host.
    pub left_in: Option<BufferHandle>,
}

impl<'a, 'tensors> Invocation<'a, 'tensors> {
    #[doc(hidden)]
    pub fn new(
        node: &'a mut EvalNode<'tensors>,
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
        Ok(self.node.resize_output(position, shape)?)
    }

    /// Copies a whole value to an output in host memory, which takes its shape if it got none in `prepare`. Strings are
    /// written this way.
    pub fn assign_output(&mut self, position: usize, value: TensorView<'_>) -> DelegateResult {
        Ok(self.node.assign_output(position, value)?)
    }

    /// The buffer that the user wants an output in. Writing it there, and [saying so](Self::leave_output), spares two
    /// copies.
    pub fn output_handle(&self, position: usize) -> Option<&BufferHandle> {
        self.outputs.get(position)?.wanted.as_ref()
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
