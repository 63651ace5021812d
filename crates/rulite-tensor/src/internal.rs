//! What the other rulite crates need. It is not offered to users and may change in any release.

use std::cmp::Ordering;

pub use crate::arena::{
    Lender, Placement, Plan, Readable, Role, Sharing, StepLayout, StepRequest, TensorRequest, plan,
};
pub use crate::buffer::{ALIGNMENT, Buffer, SuppliedMemory};
pub use crate::constant::{Backing, ConstantObserver};
#[cfg(feature = "faer")]
pub use crate::matrices::{row_major, row_major_mut};
use crate::{Error, Result, Tensor, TensorInfo, TensorView, TensorViewMut};

/// A view whose size and alignment a plan has settled. If it had them wrong, typed access would see no elements.
#[inline]
pub fn planned_view<'a>(info: &'a TensorInfo, bytes: &'a [u8]) -> TensorView<'a> {
    debug_assert_eq!(info.check_bytes(bytes), Ok(()));
    TensorView { info, bytes }
}

/// [`planned_view`], for writing.
#[inline]
pub fn planned_view_mut<'a>(info: &'a TensorInfo, bytes: &'a mut [u8]) -> TensorViewMut<'a> {
    debug_assert_eq!(info.check_bytes(bytes), Ok(()));
    TensorViewMut { info, bytes }
}

/// The bytes that a tensor holds on to, which may be more than its elements take.
#[inline]
pub fn capacity(tensor: &Tensor) -> usize {
    tensor.buffer.capacity()
}

/// Empties a tensor and gives it other memory to grow in. Returns the memory that it had.
pub fn replace_memory(tensor: &mut Tensor, mut memory: Buffer) -> Buffer {
    memory.clear();
    tensor.info.shape = [0].into();
    std::mem::replace(&mut tensor.buffer, memory)
}

/// A tensor whose elements are at the start of a caller's memory, and stay there for as long as they fit.
pub fn in_supplied_memory(info: TensorInfo, memory: Box<dyn SuppliedMemory>) -> Result<Tensor> {
    let Some(len) = info.byte_len()? else {
        return Err(Error::invalid(format!(
            "a {} tensor has no fixed size, so it needs memory of its own",
            info.dtype
        )));
    };
    let buffer = Buffer::supplied(memory, len);
    info.check_bytes(&buffer)?;
    Ok(Tensor { info, buffer })
}

/// Whether a tensor is still [`in_supplied_memory`].
pub fn is_supplied(tensor: &Tensor) -> bool {
    tensor.buffer.is_supplied()
}

/// Empties a list of borrows and keeps its memory for a list of the same type with another lifetime.
#[inline]
pub fn recycle<T, U>(mut list: Vec<T>) -> Vec<U> {
    list.clear();
    // The standard library collects in place when the layouts agree.
    list.into_iter().filter_map(|_| None).collect()
}

/// Sorts indices by their keys, and those with equal keys by themselves. It allocates nothing.
///
/// All callers share one sort, where the standard library would compile 10 KB or more for each.
pub fn sort_indices<K: Ord>(indices: &mut [usize], key: impl Fn(usize) -> K) {
    #[inline(never)]
    fn sort(indices: &mut [usize], compare: &dyn Fn(usize, usize) -> Ordering) {
        indices.sort_unstable_by(|&a, &b| compare(a, b));
    }
    sort(indices, &|a, b| key(a).cmp(&key(b)).then(a.cmp(&b)));
}
