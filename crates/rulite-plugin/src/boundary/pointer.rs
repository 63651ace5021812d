//! C's pointers, as Rust types with the same representation.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use super::Result;

/// A `T *` to something that changes through cells. The header shows a plain `Option<&T>` as `const T *`.
pub type Mut<'a, T> = Option<&'a T>;

/// A `T *` that a result is written to.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// A `const char *` from C, which cannot be kept past the call.
#[repr(transparent)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl Text<'_> {
    pub fn get(&self) -> Option<&CStr> {
        // SAFETY: only C makes a `Text`, and by the caller's contract it is null or a string that lasts for the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }
}

/// Stands for C's `va_list`, in signatures that Rust never calls.
#[repr(transparent)]
pub struct VaList(*mut c_void);

/// Stands for C's `...`.
#[repr(transparent)]
pub struct Ellipsis(*mut c_void);

/// A `T *` that is kept past the call. Only C makes one, and its target outlives whatever it was given to.
#[repr(transparent)]
pub struct Kept<T>(NonNull<T>);

/// The same, where the header says `const T *`.
pub type KeptConst<T> = Kept<T>;

impl<T> Kept<T> {
    pub fn as_ptr(self) -> *mut T {
        self.0.as_ptr()
    }

    /// # Safety
    /// What C gave the pointer to is alive throughout `'a`.
    pub unsafe fn get<'a>(self) -> &'a T {
        // SAFETY: by the contract with C, the target outlives what it was given to.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Kept<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Kept<T> {}

impl<T> PartialEq for Kept<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

pub fn required<T>(argument: Option<T>) -> Result<T> {
    Ok(argument.ok_or("an argument is null")?)
}

pub fn put<T>(out: Out<T>, value: T) -> Result<()> {
    required(out)?.write(value);
    Ok(())
}

/// Shows C a list in place.
pub fn lend_list(list: &[c_int], start: Out<*const c_int>, len: Out<c_int>) -> Result<()> {
    put(start, list.as_ptr())?;
    put(len, int(list.len()))
}

/// A pointer for C, which may write to the target's cells.
pub fn address<T>(target: &T) -> *mut T {
    ptr::from_ref(target).cast_mut()
}

/// The `len` values at `start`, which may be null if there are none.
///
/// # Safety
/// Unless `start` is null, that many values are there and do not change during `'a`.
pub unsafe fn slice<'a, T>(start: *const T, len: impl TryInto<isize>) -> Result<&'a [T]> {
    match len.try_into() {
        Ok(0) => Ok(&[]),
        // SAFETY: the pointer is not null, and the caller vouches for the rest.
        Ok(len @ 1..) if !start.is_null() => Ok(unsafe { std::slice::from_raw_parts(start, len as usize) }),
        Ok(1..) => Err("a list or buffer is null".into()),
        _ => Err("a length is negative".into()),
    }
}

/// A count or an index for C. Those of a model always fit, because the format stores them in 32 bits.
pub fn int(value: usize) -> c_int {
    value.try_into().unwrap_or(c_int::MAX)
}

/// An index from C. A negative one is past the end of any list.
pub fn index(value: c_int) -> usize {
    value.try_into().unwrap_or(usize::MAX)
}

/// The text as C reads it: up to its first NUL.
pub fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}
