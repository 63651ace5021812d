//! `TfLiteTensor`s, and the memory behind them.
//!
//! C may change a tensor's fields, so they are the truth about it. All code here keeps one rule: `data` is null, or
//! points to `bytes` bytes, which the tensor owns exactly if it is dynamic.

mod mirror;
mod quantization;
mod types;

use std::ffi::{c_int, c_void};
use std::ptr;

use rulite::{DType, Shape, Strings, TensorInfo, TensorView};

pub(crate) use self::mirror::Mirror;
use crate::abi::*;
use crate::boundary::{IntArray, Reports, Result, slice};

impl Reports for TfLiteTensor {}

impl TfLiteTensor {
    pub(crate) fn data(&self) -> *mut c_void {
        // SAFETY: every field of the union is a thin pointer.
        unsafe { self.data.get().data }
    }

    /// Points a tensor that is not dynamic at `bytes` bytes, or at nothing.
    pub(crate) fn set_data(&self, data: *mut c_void) {
        self.data.set(TfLitePtrUnion { data });
    }

    pub(crate) fn is_dynamic(&self) -> bool {
        self.allocation_type.get() == kTfLiteDynamic
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.allocation_type.get() == kTfLiteMmapRo
    }

    /// Shows the dimensions to `read`, which must not resize the tensor. They are `None` until a new tensor gets some.
    pub(crate) fn with_dims<T>(&self, read: impl FnOnce(Option<&IntArray>) -> T) -> T {
        // SAFETY: only `resize` writes the cell, and no `read` in this crate calls it, or C.
        read(unsafe { &*self.dims.as_ptr() }.as_ref())
    }

    pub(crate) fn shape(&self) -> Result<Shape> {
        self.with_dims(|dims| shape(dims.ok_or("a tensor has not been given a shape")?))
    }

    /// The dimensions, with -1 for each that the model leaves free.
    pub(crate) fn signature(&self) -> Vec<c_int> {
        let signature = self.dims_signature.as_ref().filter(|signature| !signature.is_empty());
        self.with_dims(|dims| signature.or(dims).map(|dims| dims.to_vec())).unwrap_or_default()
    }

    /// The type and shape.
    pub(crate) fn info(&self) -> Result<TensorInfo> {
        Ok(TensorInfo::new(self.r#type.get().dtype()?, self.shape()?))
    }

    /// Takes new dimensions. If the size changes, a dynamic tensor gets new memory and any other loses what it had.
    pub(crate) fn resize(&self, dims: IntArray) -> Result {
        // C may hand over the array that the tensor has already, which must then not be freed.
        if self.with_dims(|old| old.is_some_and(|old| old.as_ptr::<c_void>() == dims.as_ptr())) {
            let copy = dims.iter().copied().collect();
            std::mem::forget(dims);
            return self.resize(copy);
        }
        if self.is_constant() {
            return Err("a constant cannot be resized".into());
        }
        match TensorInfo::new(self.r#type.get().dtype()?, shape(&dims)?).byte_len()? {
            Some(bytes) if self.is_dynamic() => self.reallocate(bytes, false)?,
            Some(bytes) if self.bytes.replace(bytes) != bytes => self.set_data(ptr::null_mut()),
            _ => {}
        }
        self.dims.set(Some(dims));
        Ok(())
    }

    /// [`resize`](Self::resize), which costs nothing if there is nothing to do.
    pub(crate) fn set_shape(&self, shape: &Shape) -> Result {
        let is_same = |dims: &IntArray| dims.iter().map(|&dim| dim as usize).eq(shape.iter().copied());
        if self.with_dims(|dims| dims.is_some_and(is_same)) && !(self.is_dynamic() && self.data().is_null()) {
            return Ok(());
        }
        let dims = shape.iter().map(|&dim| c_int::try_from(dim).ok()).collect::<Option<_>>();
        self.resize(dims.ok_or_else(|| format!("the shape {shape} does not fit in C's `int`s"))?)
    }

    /// Lets go of memory that is not its own, and will have its own from the next resize on.
    pub(crate) fn make_dynamic(&self) {
        if !self.is_dynamic() && !self.is_constant() && !self.is_variable {
            self.allocation_type.set(kTfLiteDynamic);
            self.set_data(ptr::null_mut());
        }
    }

    /// Gives a dynamic tensor this many bytes. Others are left alone.
    pub(crate) fn reallocate(&self, bytes: usize, keeps_contents: bool) -> Result {
        let old = self.data();
        if !self.is_dynamic() || (bytes == self.bytes.get() && !old.is_null()) {
            return Ok(());
        }
        // SAFETY: `calloc` has no preconditions.
        let new = unsafe { libc::calloc(bytes.max(1), 1) };
        if new.is_null() {
            return Err(rulite::TensorError::OutOfMemory { bytes }.into());
        }
        if keeps_contents && !old.is_null() {
            // SAFETY: they are two blocks, and neither is shorter than this.
            unsafe { new.cast::<u8>().copy_from_nonoverlapping(old.cast(), bytes.min(self.bytes.get())) };
        }
        self.release();
        self.set_data(new);
        self.bytes.set(bytes);
        Ok(())
    }

    /// Leaves the tensor without memory.
    pub(crate) fn release(&self) {
        if self.is_dynamic() {
            // SAFETY: a dynamic tensor's data is null or its own block from `malloc`, and is replaced just below.
            unsafe { libc::free(self.data()) };
        }
        self.set_data(ptr::null_mut());
    }

    /// The data, if it is `len` bytes long.
    fn memory(&self, len: usize) -> Result<*mut u8> {
        match (self.data(), self.bytes.get()) {
            (_, bytes) if bytes != len => Err(format!("the tensor has {bytes} bytes, but the buffer has {len}").into()),
            (data, 1..) if data.is_null() => {
                Err("the tensor has no memory; allocate tensors first, and invoke before reading a dynamic one".into())
            }
            (data, _) => Ok(data.cast()),
        }
    }

    /// Shows the bytes to `read`, which must not change the tensor.
    pub(crate) fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let len = self.bytes.get();
        // SAFETY: `data` has `bytes` bytes, and no `read` in this crate writes or frees them, or calls C.
        read(unsafe { slice(self.memory(len)?, len) }?)
    }

    pub(crate) fn with_view<T>(&self, read: impl FnOnce(TensorView<'_>) -> Result<T>) -> Result<T> {
        let info = self.info()?;
        self.with_bytes(|bytes| read(TensorView::from_bytes(&info, bytes)?))
    }

    /// Shows the strings to `read`. As in LiteRT, the data says how many there are, whatever the shape says.
    pub(crate) fn with_strings<T>(&self, read: impl FnOnce(Strings<'_>) -> Result<T>) -> Result<T> {
        self.with_bytes(|bytes| {
            let count = bytes.first_chunk().map_or(0, |&count| u32::from_le_bytes(count));
            let info = TensorInfo::new(self.r#type.get().dtype()?, [count as usize]);
            read(TensorView::from_bytes(&info, bytes)?.strings()?)
        })
    }

    /// Copies all the bytes in.
    ///
    /// # Safety
    /// `source` is null or has `len` readable bytes. They may be the tensor's own.
    pub(crate) unsafe fn copy_from(&self, source: *const u8, len: usize) -> Result {
        if self.is_constant() {
            return Err("a constant cannot be written".into());
        }
        // SAFETY: `memory` checks the tensor's side, and the caller vouches for the other.
        unsafe { copy(source, self.memory(len)?, len) }
    }

    /// Copies all the bytes out.
    ///
    /// # Safety
    /// `target` is null or has `len` writable bytes.
    pub(crate) unsafe fn copy_to(&self, target: *mut u8, len: usize) -> Result {
        // SAFETY: `memory` checks the tensor's side, and the caller vouches for the other.
        unsafe { copy(self.memory(len)?, target, len) }
    }

    /// Takes the shape and the elements of `value`.
    pub(crate) fn assign(&self, value: TensorView<'_>) -> Result {
        let (actual, requested, bytes) = (self.r#type.get().dtype()?, value.dtype(), value.bytes());
        if actual != requested {
            return Err(rulite::TensorError::WrongType { actual, requested }.into());
        }
        self.set_shape(value.shape())?;
        if matches!(actual, DType::String | DType::Variant) {
            self.reallocate(bytes.len(), false)?;
        }
        if bytes.as_ptr() == self.data().cast() {
            return Ok(());
        }
        // SAFETY: the pointer and length are a slice's.
        unsafe { self.copy_from(bytes.as_ptr(), bytes.len()) }
    }
}

impl Drop for TfLiteTensor {
    fn drop(&mut self) {
        self.release();
        quantization::free(self.quantization.take());
    }
}

fn shape(dims: &[c_int]) -> Result<Shape> {
    let shape = dims.iter().map(|&dim| usize::try_from(dim).ok()).collect::<Option<_>>();
    Ok(shape.ok_or_else(|| format!("the shape {dims:?} has a negative dimension"))?)
}

/// # Safety
/// Each pointer is null or valid for `len` bytes.
unsafe fn copy(source: *const u8, target: *mut u8, len: usize) -> Result {
    if len > 0 && (source.is_null() || target.is_null()) {
        return Err("the buffer is null".into());
    }
    // SAFETY: the pointers are valid by the caller's word, any pointer is valid for no bytes, and they may overlap.
    unsafe { ptr::copy(source, target, len) };
    Ok(())
}
