//! An array's bytes, as the memory of a tensor.

#![expect(unsafe_code, reason = "runs work in arrays that Python owns")]

use std::slice;

use numpy::prelude::*;
use pyo3::prelude::*;
use rulite::Interpreter;

use crate::array::{self, Array};
use crate::runtime_error;

/// Keeps an array alive. NumPy resizes none that something else refers to.
struct Lent {
    address: *mut u8,
    len: usize,
    _array: Py<PyAny>,
}

// SAFETY: the bytes belong to no thread.
unsafe impl Send for Lent {}
// SAFETY: as above.
unsafe impl Sync for Lent {}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the array has these bytes, and the caller of `lend` answers for who else uses them.
        unsafe { slice::from_raw_parts(self.address, self.len) }
    }
}

impl AsMut<[u8]> for Lent {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.address, self.len) }
    }
}

/// Has runs use a contiguous array for a tensor, from now on.
///
/// # Safety
///
/// If runs write the tensor, the array must be writable and overlap that of no other. As for any NumPy function that
/// releases the GIL, other threads must leave the array alone during a run.
pub(crate) unsafe fn lend(interpreter: &mut Interpreter, tensor: usize, array: &Array<'_>) -> PyResult<()> {
    // SAFETY: only the length is used.
    let (len, address) = (unsafe { array::bytes(array) }?.len(), array::data(array));
    let in_use = interpreter.tensor_memory(tensor).map(|view| view.bytes());
    if in_use.is_ok_and(|bytes| bytes.is_empty() || bytes.as_ptr() == address) {
        return Ok(());
    }
    if array.dtype().has_object() || len == 0 {
        return Err(runtime_error("a buffer is empty, or holds objects; make it with the model"));
    }
    let lent = Lent { address, len, _array: array.clone().into_any().unbind() };
    interpreter.supply_memory(tensor, lent).map_err(runtime_error)
}
