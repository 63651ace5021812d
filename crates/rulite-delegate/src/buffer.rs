use std::any::Any;
use std::fmt;
use std::sync::Arc;

use rulite_tensor::{Tensor, TensorInfo};

use crate::DelegateResult;

/// Memory on a delegate's side that holds the elements of one tensor. Free it in `Drop`.
pub trait DeviceBuffer: Any + Send + Sync {
    /// The size of the tensor that it holds, as the host stores it.
    fn byte_len(&self) -> usize;

    /// Copies the elements out, in the host's layout. `host` has [`byte_len`](Self::byte_len) bytes.
    fn read(&self, host: &mut [u8]) -> DelegateResult;

    /// Replaces the elements. `host` has [`byte_len`](Self::byte_len) bytes.
    fn write(&self, host: &[u8]) -> DelegateResult;
}

/// A shared reference to a [`DeviceBuffer`], which is dropped with its last handle: exactly once, and never while a
/// tensor or a task still uses it. Handles are equal if they refer to the same buffer.
#[derive(Clone)]
pub struct BufferHandle(Arc<dyn DeviceBuffer>);

impl BufferHandle {
    /// The first handle to `buffer`.
    pub fn new(buffer: impl DeviceBuffer) -> Self {
        Self(Arc::new(buffer))
    }

    /// The buffer, if it is a `B`. This is how a kernel recognizes its own.
    pub fn downcast_ref<B: DeviceBuffer>(&self) -> Option<&B> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// The size of the tensor that the buffer holds.
    pub fn byte_len(&self) -> usize {
        self.0.byte_len()
    }

    /// Copies the buffer's contents to `host`.
    ///
    /// # Errors
    /// If the sizes differ, or the copy fails.
    pub fn read(&self, host: &mut [u8]) -> DelegateResult {
        self.check_len(host.len())?;
        self.0.read(host)
    }

    /// Copies `host` into the buffer.
    ///
    /// # Errors
    /// If the sizes differ, or the copy fails.
    pub fn write(&self, host: &[u8]) -> DelegateResult {
        self.check_len(host.len())?;
        self.0.write(host)
    }

    /// Copies the buffer's contents into a new tensor, which `info` describes.
    ///
    /// # Errors
    /// If the sizes differ, or the copy fails.
    pub fn to_tensor(&self, info: &TensorInfo) -> DelegateResult<Tensor> {
        self.check_fits(info)?;
        let mut tensor = Tensor::zeroed(info.clone())?;
        self.read(tensor.view_mut().into_bytes())?;
        Ok(tensor)
    }

    /// Checks that the buffer has the size of such a tensor.
    ///
    /// # Errors
    /// If it has not, or such tensors have no fixed size.
    pub fn check_fits(&self, info: &TensorInfo) -> DelegateResult {
        self.check_len(info.byte_len()?.ok_or_else(|| format!("a buffer handle cannot hold {} elements", info.dtype))?)
    }

    fn check_len(&self, len: usize) -> DelegateResult {
        match self.byte_len() {
            held if held == len => Ok(()),
            held => {
                Err(format!("the buffer holds {held} bytes, but the tensor takes {len}; use one of that size").into())
            }
        }
    }
}

impl PartialEq for BufferHandle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for BufferHandle {}

impl fmt::Debug for BufferHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BufferHandle({} bytes)", self.byte_len())
    }
}
