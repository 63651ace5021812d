//! Arrays that start with their length, and that either side may free.

use std::alloc::{Layout, handle_alloc_error};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::slice;

use crate::abi::TfLiteIntArray;

/// An owning `TfLiteIntArray *`.
pub type IntArray = Array<c_int>;

/// An owning `TfLiteFloatArray *`.
pub type FloatArray = Array<f32>;

/// The number types, for which zero bits are a value.
pub trait Number: Copy {}

impl Number for c_int {}
impl Number for f32 {}

#[repr(C)]
struct Head<T> {
    size: c_int,
    data: [T; 0],
}

/// Points to memory from `malloc` that holds a `Head` and then its `size` values.
#[repr(transparent)]
pub struct Array<T: Number>(NonNull<Head<T>>);

impl<T: Number> Array<T> {
    /// `None` if the size is negative, or there is no memory.
    pub fn zeroed(size: c_int) -> Option<Self> {
        let bytes = usize::try_from(size).ok()?.checked_mul(size_of::<T>())?.checked_add(size_of::<Head<T>>())?;
        // SAFETY: `calloc` has no preconditions.
        let head = NonNull::new(unsafe { libc::calloc(1, bytes) })?.cast::<Head<T>>();
        // SAFETY: the new block is aligned for any number, and holds at least a `Head`.
        unsafe { head.write(Head { size, data: [] }) };
        Some(Self(head))
    }

    pub fn as_ptr<C>(&self) -> *mut C {
        self.0.as_ptr().cast()
    }

    fn values(&self) -> (*mut T, usize) {
        let head = self.0.as_ptr();
        // SAFETY: `self` owns a live `Head`. No reference is made, so the pointer may go on to the values.
        let (start, size) = unsafe { (&raw mut (*head).data, (*head).size) };
        (start.cast(), size.try_into().unwrap_or(0))
    }
}

impl IntArray {
    /// The values of an array that stays its owner's.
    ///
    /// # Safety
    /// `array` is null, or has as many values as it says, which do not change during `'a`.
    pub unsafe fn borrow<'a>(array: *const TfLiteIntArray) -> Option<&'a [c_int]> {
        let (start, len) = ManuallyDrop::new(Self(NonNull::new(array.cast_mut())?.cast())).values();
        // SAFETY: the caller vouches for them.
        Some(unsafe { slice::from_raw_parts(start, len) })
    }
}

impl<T: Number> FromIterator<T> for Array<T> {
    /// For short lists: like a `Vec`, it ends the process if there is no memory.
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let values = Vec::from_iter(values);
        let array = values.len().try_into().ok().and_then(Self::zeroed);
        let mut array = array.unwrap_or_else(|| handle_alloc_error(Layout::for_value(&values[..])));
        array.copy_from_slice(&values);
        array
    }
}

impl<T: Number> Clone for Array<T> {
    fn clone(&self) -> Self {
        self.iter().copied().collect()
    }
}

impl<T: Number> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        let (start, len) = self.values();
        // SAFETY: the block that `self` owns holds `size` values after its head.
        unsafe { slice::from_raw_parts(start, len) }
    }
}

impl<T: Number> DerefMut for Array<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let (start, len) = self.values();
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(start, len) }
    }
}

impl<T: Number> Drop for Array<T> {
    fn drop(&mut self) {
        // SAFETY: the block came from `malloc`, and `self` owns it.
        unsafe { libc::free(self.as_ptr()) }
    }
}
