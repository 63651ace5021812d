//! `TfLiteTensor`s, and the memory behind them.
//!
//! C may change a tensor's fields, so they are the truth about it. All code here keeps one rule: `data` is null, or
//! points to `bytes` bytes, which the tensor owns exactly if it is dynamic or
//! `kTfLitePersistentRo`.

mod array;
mod mirror;
pub mod quantization;
pub mod sparsity;
mod types;

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;

use rulite::{DType, Shape, TensorInfo, TensorView};
use smallvec::SmallVec;

pub(crate) use self::array::Tensors;
pub use self::mirror::Mirror;
use crate::abi::*;
use crate::boundary::{IntArray, Reports, Result, slice};

impl Reports for TfLiteTensor {}

impl TfLiteTensor {
    /// A tensor without a name, a type, a shape or memory.
    pub fn blank() -> Self {
        Self {
            r#type: Cell::default(),
            data: Cell::new(TfLitePtrUnion { data: ptr::null_mut() }),
            dims: Cell::default(),
            params: Cell::default(),
            allocation_type: Cell::default(),
            bytes: Cell::default(),
            allocation: Cell::default(),
            name: Cell::default(),
            delegate: Cell::default(),
            buffer_handle: Cell::new(kTfLiteNullBufferHandle),
            data_is_stale: Cell::default(),
            is_variable: Cell::default(),
            quantization: Cell::default(),
            sparsity: Cell::default(),
            dims_signature: Cell::default(),
        }
    }

    pub fn data(&self) -> *mut c_void {
        // SAFETY: every field of the union is a thin pointer.
        unsafe { self.data.get().data }
    }

    /// # Safety
    /// `data` is null, or keeps this module's rule for as long as the tensor points to it.
    pub unsafe fn set_data(&self, data: *mut c_void) {
        self.data.set(TfLitePtrUnion { data });
    }

    fn forget_data(&self) {
        self.data.set(TfLitePtrUnion { data: ptr::null_mut() });
    }

    pub fn is_dynamic(&self) -> bool {
        self.allocation_type.get() == kTfLiteDynamic
    }

    /// Whether its data is its own, from `malloc`.
    pub fn owns_data(&self) -> bool {
        self.is_dynamic() || self.allocation_type.get() == kTfLitePersistentRo
    }

    /// For an input, whose data is the caller's if it is marked `kTfLitePersistentRo`: only kernels mark their own so.
    pub fn disown(&self) {
        if self.allocation_type.get() == kTfLitePersistentRo {
            self.allocation_type.set(kTfLiteArenaRw);
        }
    }

    pub fn is_constant(&self) -> bool {
        self.allocation_type.get() == kTfLiteMmapRo
    }

    /// A copy of the dimensions. They are `None` until a new tensor gets some.
    pub fn dims(&self) -> Option<SmallVec<[c_int; 8]>> {
        copy_of(&self.dims)
    }

    pub fn shape(&self) -> Result<Shape> {
        shape(&self.dims().ok_or("a tensor has not been given a shape")?)
    }

    /// The dimensions, with -1 for each that the model leaves free.
    pub fn signature(&self) -> Vec<c_int> {
        let signature = copy_of(&self.dims_signature).filter(|signature| !signature.is_empty());
        signature.or_else(|| self.dims()).unwrap_or_default().to_vec()
    }

    /// The shape of what the data holds. As in LiteRT, strings are as many as the data says: go-tflite writes any number
    /// and leaves the old dimension.
    pub fn held_shape(&self) -> Result<Shape> {
        let shape = self.shape()?;
        if self.r#type.get() != kTfLiteString {
            return Ok(shape);
        }
        // SAFETY: the bytes are not used past this statement, which changes no tensor.
        let count = unsafe { self.elements() }?.first_chunk().map_or(0, |&count| u32::from_le_bytes(count) as usize);
        Ok(if count == shape.elements() { shape } else { [count].into() })
    }

    /// Takes new dimensions. If the size changes, a dynamic tensor gets new memory and any other loses what it had.
    pub fn resize(&self, dims: IntArray) -> Result {
        // C may hand over the array that the tensor has already, which must then not be freed.
        // SAFETY: nothing writes the cell while its address is compared.
        if unsafe { &*self.dims.as_ptr() }.as_ref().is_some_and(|old| old.as_ptr::<c_void>() == dims.as_ptr()) {
            let copy = dims.iter().copied().collect();
            std::mem::forget(dims);
            return self.resize(copy);
        }
        if self.is_constant() {
            return Err("a constant cannot be resized".into());
        }
        match TensorInfo::new(self.r#type.get().dtype()?, shape(&dims)?).byte_len()? {
            Some(bytes) if self.owns_data() => self.reallocate(bytes, false)?,
            Some(bytes) if self.bytes.replace(bytes) != bytes => self.forget_data(),
            _ => {}
        }
        self.dims.set(Some(dims));
        Ok(())
    }

    /// [`resize`](Self::resize), which costs nothing if there is nothing to do.
    pub fn set_shape(&self, shape: &Shape) -> Result {
        let is_same = |dims: &[c_int]| dims.iter().map(|&dim| dim as usize).eq(shape.iter().copied());
        if self.dims().as_deref().is_some_and(is_same) && !(self.is_dynamic() && self.data().is_null()) {
            return Ok(());
        }
        let dims = shape.iter().map(|&dim| c_int::try_from(dim).ok()).collect::<Option<_>>();
        self.resize(dims.ok_or_else(|| format!("the shape {shape} does not fit in C's `int`s"))?)
    }

    /// Lets go of memory that is not its own, and will have its own from the next resize on.
    pub fn make_dynamic(&self) {
        if !self.is_dynamic() && !self.is_constant() && !self.is_variable.get() {
            self.allocation_type.set(kTfLiteDynamic);
            self.forget_data();
        }
    }

    /// Gives a dynamic tensor this many bytes. Others are left alone.
    pub fn reallocate(&self, bytes: usize, keeps_contents: bool) -> Result {
        let old = self.data();
        if !self.owns_data() || (bytes == self.bytes.get() && !old.is_null()) {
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
        // SAFETY: the tensor is dynamic, and the block is new and has the size that the next line gives it.
        unsafe { self.set_data(new) };
        self.bytes.set(bytes);
        Ok(())
    }

    /// Leaves the tensor without memory.
    pub fn release(&self) {
        if self.owns_data() {
            // SAFETY: such a tensor's data is null or its own block from `malloc`, and is replaced just below.
            unsafe { libc::free(self.data()) };
        }
        self.forget_data();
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

    pub fn check_memory(&self) -> Result {
        self.memory(self.bytes.get()).map(drop)
    }

    /// # Safety
    /// While the result is in use, nothing writes, resizes or releases the tensor.
    unsafe fn elements(&self) -> Result<&[u8]> {
        let len = self.bytes.get();
        // SAFETY: by this module's rule `data` has `bytes` bytes, and by this function's contract they stay as they are.
        unsafe { slice(self.memory(len)?, len) }
    }

    /// Shows `read` the elements, in their [`held_shape`](Self::held_shape).
    ///
    /// # Safety
    /// `read` does not write, resize or release the tensor, nor call C, which could.
    pub unsafe fn with_view<T>(&self, read: impl FnOnce(TensorView<'_>) -> Result<T>) -> Result<T> {
        let info = TensorInfo::new(self.r#type.get().dtype()?, self.held_shape()?);
        // SAFETY: only `read` uses the bytes, and it leaves the tensor alone.
        read(TensorView::from_bytes(&info, unsafe { self.elements() }?)?)
    }

    /// Copies all the bytes in.
    ///
    /// # Safety
    /// `source` is null or has `len` readable bytes. They may be the tensor's own.
    pub unsafe fn copy_from(&self, source: *const u8, len: usize) -> Result {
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
    pub unsafe fn copy_to(&self, target: *mut u8, len: usize) -> Result {
        // SAFETY: `memory` checks the tensor's side, and the caller vouches for the other.
        unsafe { copy(self.memory(len)?, target, len) }
    }

    /// Takes the shape and the elements of `value`.
    pub fn assign(&self, value: TensorView<'_>) -> Result {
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
        // SAFETY: a tensor owns its quantization and its sparsity, and this one has just let go of them.
        unsafe {
            quantization::free(self.quantization.take());
            sparsity::free(self.sparsity.take());
        }
    }
}

/// The numbers in a field that C may replace.
pub fn copy_of(field: &Cell<Option<IntArray>>) -> Option<SmallVec<[c_int; 8]>> {
    // SAFETY: nothing that could write the cell runs during the copy. It is not taken, as other threads may read it.
    unsafe { &*field.as_ptr() }.as_deref().map(SmallVec::from_slice)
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
