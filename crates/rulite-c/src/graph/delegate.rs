//! Calls to a delegate: to claim nodes, and to copy and free its buffers.

use std::ffi::c_int;

use super::TfLiteOpaqueContext;
use crate::abi::*;
use crate::boundary::{Failure, Kept, Result, index};

impl TfLiteDelegate {
    pub(crate) fn builder(&self) -> Result<&TfLiteOpaqueDelegateBuilder> {
        let legacy = "rulite has no `TfLiteContext` for a legacy delegate; make one with `TfLiteOpaqueDelegateCreate`";
        // A legacy delegate may come from a header that lacks the last field.
        let builder = if self.Prepare.is_none() { self.opaque_delegate_builder.as_deref() } else { None };
        builder.ok_or_else(|| Failure::from(legacy).with_status(kTfLiteDelegateError))
    }
}

impl TfLiteOpaqueDelegateBuilder {
    pub(crate) fn has(&self, flag: TfLiteDelegateFlags) -> bool {
        self.flags & i64::from(flag.0) != 0
    }
}

impl TfLiteTensor {
    /// The delegate, if the tensor has a buffer there.
    fn buffer_owner(&self) -> Option<&TfLiteDelegate> {
        let delegate = self.delegate.get().filter(|_| self.buffer_handle.get() != kTfLiteNullBufferHandle)?;
        // SAFETY: C gave the delegate to this tensor or to its interpreter, which the tensor does not outlive.
        Some(unsafe { delegate.get() })
    }

    /// Makes `delegate` the one that may give this a buffer.
    pub(super) fn adopt(&self, delegate: Kept<TfLiteDelegate>) -> Result {
        if self.delegate.get().is_some_and(|owner| owner != delegate) {
            return Err("the tensor belongs to another delegate".into());
        }
        self.delegate.set(Some(delegate));
        Ok(())
    }
}

impl TfLiteOpaqueContext {
    /// Lets a delegate claim nodes.
    pub(crate) fn offer(&self, delegate: &TfLiteDelegate) -> Result {
        let builder = delegate.builder()?;
        let prepare = builder.Prepare.ok_or("the delegate has no `Prepare`")?;
        self.is_on_offer.set(true);
        let status = prepare(Some(self), Some(delegate), builder.data);
        self.is_on_offer.set(false);
        status.check().map_err(|_| format!("the delegate's `Prepare` failed on subgraph {}", self.index).into())
    }

    pub(crate) fn set_buffer_handle(
        &self,
        tensor: &TfLiteTensor,
        handle: TfLiteBufferHandle,
        delegate: Kept<TfLiteDelegate>,
    ) -> Result {
        // SAFETY: C is giving the delegate to this context's interpreter.
        unsafe { delegate.get() }.builder()?;
        tensor.adopt(delegate)?;
        self.free_buffer_handle(tensor);
        tensor.buffer_handle.set(handle);
        Ok(())
    }

    pub(super) fn free_buffer_handle(&self, tensor: &TfLiteTensor) {
        if let Some(delegate) = tensor.buffer_owner()
            && let Ok(&TfLiteOpaqueDelegateBuilder { FreeBufferHandle: Some(free), data, .. }) = delegate.builder()
        {
            free(Some(self), Some(delegate), data, Some(&tensor.buffer_handle));
        }
    }

    /// Copies a stale tensor from its delegate's buffer.
    pub(crate) fn refresh(&self, tensor: &TfLiteTensor) -> Result {
        if !tensor.data_is_stale.get() {
            return Ok(());
        }
        let handle = tensor.buffer_handle.get();
        let delegate = tensor.buffer_owner().ok_or("a tensor is marked as stale, but has no buffer handle")?;
        let builder = delegate.builder()?;
        let copy = builder.CopyFromBufferHandle.ok_or("the delegate has no `CopyFromBufferHandle`")?;
        tensor.check_memory()?;
        let status = copy(Some(self), Some(delegate), builder.data, handle, Some(tensor));
        status.check().map_err(|_| format!("the delegate could not copy from buffer {handle}"))?;
        tensor.data_is_stale.set(false);
        Ok(())
    }

    /// [`refresh`](Self::refresh), if anything in the model but the tensor's delegate reads it.
    pub(crate) fn refresh_for_readers(&self, tensor: c_int) -> Result {
        let mirror = self.tensor(tensor)?;
        let is_read_by_others = || {
            self.with_plan(|subgraph, order| {
                let mut readers =
                    subgraph.nodes.iter().zip(order).filter(|it| it.0.inputs.contains(&Some(index(tensor))));
                readers.any(|(_, &node)| self.delegate_of(node) != mirror.delegate.get())
            })
        };
        if mirror.data_is_stale.get() && ((self.is_called && self.outputs.contains(&tensor)) || is_read_by_others()) {
            self.refresh(mirror)?;
        }
        Ok(())
    }
}
