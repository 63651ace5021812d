//! Calls to a delegate: to claim nodes, and to copy and free its buffers.

use std::ffi::c_int;

use super::TfLiteOpaqueContext;
use crate::abi::*;
use crate::boundary::{Kept, Result};

impl TfLiteDelegate {
    /// `None` for a classic delegate, which may come from a header that lacks the field.
    pub fn builder(&self) -> Option<&TfLiteOpaqueDelegateBuilder> {
        if self.Prepare.is_none() { self.opaque_delegate_builder.as_deref() } else { None }
    }

    pub(super) fn has(&self, flag: TfLiteDelegateFlags) -> bool {
        self.builder().map_or(self.flags, |builder| builder.flags) & i64::from(flag.0) != 0
    }

    pub fn is_static(&self) -> bool {
        !self.has(kTfLiteDelegateFlagsAllowDynamicTensors)
    }

    /// Whether it must see the shapes of all tensors, and so be applied again when they change.
    pub fn follows_shapes(&self) -> bool {
        self.is_static() || self.has(kTfLiteDelegateFlagsRequirePropagatedShapes)
    }

    /// Whether the CPU's operators must work those out. They need not know what a delegate for the whole model takes.
    pub fn needs_shapes(&self) -> bool {
        self.follows_shapes() && !self.has(kTfLiteDelegateFlagsHintFullyDelegatedToSingleDelegate)
    }

    pub(super) fn prepare(&self, context: &TfLiteOpaqueContext) -> Result {
        let status = match (self.Prepare, self.builder()) {
            (Some(prepare), _) => prepare(Some(context.expose()?), Some(self)),
            (_, Some(&TfLiteOpaqueDelegateBuilder { Prepare: Some(prepare), data, .. })) => {
                prepare(Some(context), Some(self), data)
            }
            _ => return Err("the delegate has no `Prepare`".into()),
        };
        status.check().map_err(|_| format!("the delegate's `Prepare` failed on subgraph {}", context.index).into())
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
    pub fn set_buffer_handle(
        &self,
        tensor: &TfLiteTensor,
        handle: TfLiteBufferHandle,
        delegate: Kept<TfLiteDelegate>,
    ) -> Result {
        tensor.adopt(delegate)?;
        self.free_buffer_handle(tensor);
        tensor.buffer_handle.set(handle);
        Ok(())
    }

    pub(super) fn free_buffer_handle(&self, tensor: &TfLiteTensor) {
        let (Some(delegate), handle) = (tensor.buffer_owner(), Some(&tensor.buffer_handle)) else { return };
        match delegate.builder() {
            Some(builder) => {
                builder.FreeBufferHandle.map(|free| free(Some(self), Some(delegate), builder.data, handle))
            }
            None => delegate.FreeBufferHandle.map(|free| free(self.expose().ok(), Some(delegate), handle)),
        };
    }

    /// Copies a stale tensor from its delegate's buffer.
    pub fn refresh(&self, tensor: &TfLiteTensor) -> Result {
        if !tensor.data_is_stale.get() {
            return Ok(());
        }
        let handle = tensor.buffer_handle.get();
        let delegate = tensor.buffer_owner().ok_or("a tensor is marked as stale, but has no buffer handle")?;
        tensor.check_memory()?;
        let (owner, tensor_in_c) = (Some(delegate), Some(tensor));
        let status = match delegate.builder() {
            Some(it) => it.CopyFromBufferHandle.map(|copy| copy(Some(self), owner, it.data, handle, tensor_in_c)),
            None => delegate.CopyFromBufferHandle.map(|copy| copy(self.expose().ok(), owner, handle, tensor_in_c)),
        };
        let status = status.ok_or("the delegate has no `CopyFromBufferHandle`")?;
        status.check().map_err(|_| format!("the delegate could not copy from buffer {handle}"))?;
        tensor.data_is_stale.set(false);
        Ok(())
    }

    /// [`refresh`](Self::refresh), if anything in the model but the tensor's delegate reads it.
    pub fn refresh_for_readers(&self, tensor: c_int) -> Result {
        let mirror = self.tensor(tensor)?;
        let is_read_by_others = || {
            let mut nodes = self.order().into_iter().map(|node| self.node(node));
            nodes.any(|node| {
                node.is_ok_and(|node| node.inputs.contains(&tensor) && node.delegate != mirror.delegate.get())
            })
        };
        if mirror.data_is_stale.get() && ((self.is_called && self.outputs.contains(&tensor)) || is_read_by_others()) {
            self.refresh(mirror)?;
        }
        Ok(())
    }
}
