//! NumPy arrays of a type known only at run time, as bytes.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{ptr, slice};

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE, NpyTypes, get_type_object, npy_intp};
use numpy::prelude::*;
use numpy::{PY_ARRAY_API, PyArrayDescr, PyUntypedArray, dtype};
use pyo3::intern;
use pyo3::prelude::*;
use rulite::{Complex32, Complex64, DType, TensorView, f16};

use crate::value_error;

pub(crate) type Array<'py> = Bound<'py, PyUntypedArray>;

/// The type that stands for `of` in LiteRT's Python API. Packed integers take a byte each, and 8-bit floats are raw.
pub(crate) fn descriptor(py: Python<'_>, of: DType) -> PyResult<Bound<'_, PyArrayDescr>> {
    Ok(match of {
        DType::F16 => dtype::<f16>(py),
        DType::F32 => dtype::<f32>(py),
        DType::F64 => dtype::<f64>(py),
        DType::I2 | DType::I4 | DType::I8 | DType::F8E4M3 | DType::F8E5M2 => dtype::<i8>(py),
        DType::I16 => dtype::<i16>(py),
        DType::I32 => dtype::<i32>(py),
        DType::I64 => dtype::<i64>(py),
        DType::U4 | DType::U8 => dtype::<u8>(py),
        DType::U16 => dtype::<u16>(py),
        DType::U32 => dtype::<u32>(py),
        DType::U64 => dtype::<u64>(py),
        DType::Bool => dtype::<bool>(py),
        DType::Complex64 => dtype::<Complex32>(py),
        DType::Complex128 => dtype::<Complex64>(py),
        DType::BF16 => {
            let missing = |_| value_error("NumPy has no bfloat16 of its own; install the package ml_dtypes");
            let types = py.import(intern!(py, "ml_dtypes")).map_err(missing)?;
            PyArrayDescr::new(py, types.getattr(intern!(py, "bfloat16"))?)?
        }
        DType::String => PyArrayDescr::new(py, intern!(py, "S"))?,
        _ => PyArrayDescr::object(py),
    })
}

/// Whether a tensor's bytes are also those of its array.
pub(crate) fn is_plain(dtype: DType) -> bool {
    dtype.size().is_some() && dtype != DType::Resource
}

/// The elements of a C-contiguous array.
///
/// # Safety
///
/// While they are in use, nothing may write them, run Python code or release the GIL: the array could be resized.
pub(crate) unsafe fn bytes<'a>(array: &'a Array<'_>) -> PyResult<&'a [u8]> {
    if !array.is_c_contiguous() {
        return Err(value_error("the array is not contiguous"));
    }
    match array.len() * array.dtype().itemsize() {
        0 => Ok(&[]),
        // SAFETY: a contiguous array has this many bytes at its address. We hold a reference to it and the GIL, and
        // the caller leaves both alone.
        len => Ok(unsafe { slice::from_raw_parts(data(array), len) }),
    }
}

/// A new array with the elements of a [plain](is_plain) tensor.
pub(crate) fn copy<'py>(py: Python<'py>, tensor: TensorView<'_>) -> PyResult<Array<'py>> {
    // SAFETY: given no address, NumPy allocates.
    let array = unsafe { new(py, tensor, ptr::null_mut(), 0) }?;
    // SAFETY: `new` has checked that the array is as large as the tensor, and nobody else has it yet.
    unsafe { ptr::copy_nonoverlapping(tensor.bytes().as_ptr(), data(&array), tensor.bytes().len()) };
    Ok(array)
}

/// An array over the bytes of a [plain](is_plain) tensor. It can be written if it is given their `writable` address.
///
/// # Safety
///
/// For as long as `owner` lives, the bytes must stay where they are, and be used only by those who hold the GIL.
pub(crate) unsafe fn view<'py>(
    owner: Bound<'py, PyAny>,
    tensor: TensorView<'_>,
    writable: Option<*mut u8>,
) -> PyResult<Array<'py>> {
    let py = owner.py();
    let (address, flags) = writable.map_or((tensor.bytes().as_ptr().cast_mut(), 0), |at| (at, NPY_ARRAY_WRITEABLE));
    // SAFETY: `owner` keeps the bytes, and is about to be kept by the array.
    let array = unsafe { new(py, tensor, address, flags) }?;
    // SAFETY: both objects are valid, and the call takes over the reference to `owner`.
    match unsafe { PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), owner.into_ptr()) } {
        0 => Ok(array),
        _ => Err(PyErr::fetch(py)),
    }
}

/// A C-contiguous array of a tensor's type, shape and size.
///
/// # Safety
///
/// `address` must be null, or hold that many bytes for as long as the array lives.
unsafe fn new<'py>(py: Python<'py>, like: TensorView<'_>, address: *mut u8, flags: c_int) -> PyResult<Array<'py>> {
    let (descriptor, shape) = (descriptor(py, like.dtype())?, like.shape());
    if descriptor.has_object() || shape.elements().checked_mul(descriptor.itemsize()) != Some(like.bytes().len()) {
        return Err(value_error(format!("a {} tensor cannot be read as an array", like.dtype())));
    }
    // SAFETY: the call only reads the dimensions, which have the size of `npy_intp`, and refuses any that are too large.
    // It takes over the reference to the descriptor, and returns a new one to an array, or null with an exception set.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            get_type_object(py, NpyTypes::PyArray_Type),
            descriptor.into_dtype_ptr(),
            shape.rank() as c_int,
            shape.as_ptr().cast::<npy_intp>().cast_mut(),
            ptr::null_mut(),
            address.cast(),
            flags,
            ptr::null_mut(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}

pub(crate) fn data(array: &Array<'_>) -> *mut u8 {
    // SAFETY: the pointer is that of a live array.
    unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast() }
}
