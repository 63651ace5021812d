//! Python's values as tensors, and back.

use numpy::prelude::*;
use numpy::{PyArray1, PyUntypedArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyString};
use rulite::delegate::TensorDef;
use rulite::{DType, Tensor, TensorInfo, TensorView};

use crate::array::{self, Array};
use crate::value_error;

/// What a caller gave for a tensor, in that tensor's type.
pub(crate) enum Value<'py> {
    InPlace(TensorInfo, Array<'py>),
    Converted(Tensor),
}

#[expect(unsafe_code, reason = "an array's elements are read in place")]
impl<'py> Value<'py> {
    /// Takes whatever NumPy makes an array of. Like LiteRT, it changes no element's type.
    pub(crate) fn new(given: &Bound<'py, PyAny>, tensor: &TensorDef) -> PyResult<Self> {
        let (py, dtype, name) = (given.py(), tensor.info.dtype, &tensor.name);
        if dtype == DType::String {
            return strings(given, name).map(Self::Converted);
        }
        let array = match given.cast::<PyUntypedArray>() {
            Ok(array) if array.is_c_contiguous() && array.is_aligned() => array.clone(),
            _ => numpy_array(given, "order", "C")?,
        };
        let (actual, expected) = (array.dtype(), array::descriptor(py, dtype)?);
        let is_raw_float = || matches!(dtype, DType::F8E4M3 | DType::F8E5M2) && actual.char() == b'B';
        if expected.has_object() {
            return Err(value_error(format!("tensor {name:?} is a {dtype}, which only the model can set")));
        }
        if !actual.is_equiv_to(&expected) && !is_raw_float() {
            return Err(value_error(format!(
                "tensor {name:?} takes {expected}, but the value is {actual}; convert it with `astype`"
            )));
        }
        let info = TensorInfo::new(dtype, array.shape());
        if array::is_plain(dtype) {
            return Ok(Self::InPlace(info, array));
        }
        // SAFETY: `pack` writes only a new tensor, and its errors make no Python object until they are raised.
        pack(info, unsafe { array::bytes(&array) }?).map(Self::Converted)
    }

    pub(crate) fn info(&self) -> &TensorInfo {
        match self {
            Self::InPlace(info, _) => info,
            Self::Converted(tensor) => tensor.info(),
        }
    }

    /// The elements.
    ///
    /// # Safety
    ///
    /// While they are in use, nothing may write them, run Python code or release the GIL.
    pub(crate) unsafe fn view(&self) -> PyResult<TensorView<'_>> {
        match self {
            Self::InPlace(info, array) => {
                // SAFETY: the two functions ask the same.
                TensorView::from_bytes(info, unsafe { array::bytes(array) }?).map_err(value_error)
            }
            Self::Converted(tensor) => Ok(tensor.view()),
        }
    }

    /// The same elements, in memory that they share with nothing.
    pub(crate) fn detached(&self) -> PyResult<Self> {
        // SAFETY: they are only copied.
        unsafe { self.view() }?.to_tensor().map(Self::Converted).map_err(value_error)
    }
}

/// `numpy.array(given, keyword=argument)`.
fn numpy_array<'py>(given: &Bound<'py, PyAny>, keyword: &str, argument: &str) -> PyResult<Array<'py>> {
    let py = given.py();
    let keywords = [(keyword, argument)].into_py_dict(py)?;
    Ok(py.import(intern!(py, "numpy"))?.call_method(intern!(py, "array"), (given,), Some(&keywords))?.cast_into()?)
}

fn strings(given: &Bound<'_, PyAny>, name: &str) -> PyResult<Tensor> {
    if let Ok(array) = given.cast::<PyUntypedArray>()
        && (array.ndim(), array.dtype().kind()) == (0, b'S')
    {
        // Its width is its length, so the NULs at its end are no padding.
        let bytes = given.call_method0("tobytes")?.cast_into::<PyBytes>()?;
        return Tensor::from_strings(array.shape(), &[bytes.as_bytes()]).map_err(value_error);
    }
    let objects = numpy_array(given, "dtype", "O")?;
    let objects_in_order: Vec<Bound<'_, PyAny>> = objects.call_method0("ravel")?.call_method0("tolist")?.extract()?;
    let strings = objects_in_order.iter().map(|object| match (object.cast::<PyBytes>(), object.cast::<PyString>()) {
        (Ok(bytes), _) => Ok(bytes.as_bytes()),
        (_, Ok(text)) => Ok(text.to_str()?.as_bytes()),
        _ => Err(value_error(format!("tensor {name:?} takes bytes or str, not {}", object.get_type().name()?))),
    });
    let strings = strings.collect::<PyResult<Vec<_>>>()?;
    Tensor::from_strings(objects.shape(), &strings).map_err(value_error)
}

/// A new array with a tensor's elements.
pub(crate) fn to_array<'py>(py: Python<'py>, tensor: TensorView<'_>) -> PyResult<Array<'py>> {
    match tensor.dtype() {
        DType::String => {
            let strings = tensor.strings().map_err(value_error)?;
            let objects = strings.iter().map(|string| PyBytes::new(py, string).into_any().unbind());
            let shaped = PyArray1::from_iter(py, objects).call_method1("reshape", (&tensor.shape()[..],))?;
            Ok(shaped.call_method0("copy")?.cast_into()?)
        }
        DType::I2 | DType::I4 | DType::U4 => array::copy(py, unpack(tensor).map_err(value_error)?.view()),
        _ => array::copy(py, tensor),
    }
}

/// How integers of less than a byte are stored: the first in the lowest bits.
struct Packing {
    bits: usize,
    is_signed: bool,
}

impl Packing {
    fn of(dtype: DType) -> Self {
        Self { bits: if dtype == DType::I2 { 2 } else { 4 }, is_signed: dtype != DType::U4 }
    }

    /// The lowest bits of `field`, as a whole byte.
    fn extend(&self, field: u8) -> u8 {
        let spare = 8 - self.bits;
        if self.is_signed { ((field << spare).cast_signed() >> spare).cast_unsigned() } else { field << spare >> spare }
    }
}

fn pack(info: TensorInfo, elements: &[u8]) -> PyResult<Tensor> {
    let packing = Packing::of(info.dtype);
    if let Some(position) = elements.iter().position(|&element| packing.extend(element) != element) {
        return Err(value_error(format!("element {position} of the value is out of the range of {}", info.dtype)));
    }
    let mut packed = Tensor::zeroed(info).map_err(value_error)?;
    let mask = (1 << packing.bits) - 1;
    for (byte, group) in packed.view_mut().into_bytes().iter_mut().zip(elements.chunks(8 / packing.bits)) {
        *byte = group.iter().rfold(0, |later, element| (later << packing.bits) | (element & mask));
    }
    Ok(packed)
}

fn unpack(packed: TensorView<'_>) -> Result<Tensor, rulite::TensorError> {
    let packing = Packing::of(packed.dtype());
    let dtype = if packing.is_signed { DType::I8 } else { DType::U8 };
    let mut wide = Tensor::zeroed(TensorInfo::new(dtype, packed.shape()))?;
    for (group, byte) in wide.view_mut().into_bytes().chunks_mut(8 / packing.bits).zip(packed.bytes()) {
        for (position, element) in group.iter_mut().enumerate() {
            *element = packing.extend(byte >> (position * packing.bits));
        }
    }
    Ok(wide)
}
