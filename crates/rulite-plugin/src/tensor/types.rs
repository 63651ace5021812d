//! Element types, in C's terms and in rulite's.

use std::ffi::CStr;

use rulite::DType;

use crate::abi::*;
use crate::boundary::Result;

const TYPES: [(TfLiteType, DType, &CStr); 23] = [
    (kTfLiteFloat32, DType::F32, c"FLOAT32"),
    (kTfLiteInt32, DType::I32, c"INT32"),
    (kTfLiteUInt8, DType::U8, c"UINT8"),
    (kTfLiteInt64, DType::I64, c"INT64"),
    (kTfLiteString, DType::String, c"STRING"),
    (kTfLiteBool, DType::Bool, c"BOOL"),
    (kTfLiteInt16, DType::I16, c"INT16"),
    (kTfLiteComplex64, DType::Complex64, c"COMPLEX64"),
    (kTfLiteInt8, DType::I8, c"INT8"),
    (kTfLiteFloat16, DType::F16, c"FLOAT16"),
    (kTfLiteFloat64, DType::F64, c"FLOAT64"),
    (kTfLiteComplex128, DType::Complex128, c"COMPLEX128"),
    (kTfLiteUInt64, DType::U64, c"UINT64"),
    (kTfLiteResource, DType::Resource, c"RESOURCE"),
    (kTfLiteVariant, DType::Variant, c"VARIANT"),
    (kTfLiteUInt32, DType::U32, c"UINT32"),
    (kTfLiteUInt16, DType::U16, c"UINT16"),
    (kTfLiteInt4, DType::I4, c"INT4"),
    (kTfLiteBFloat16, DType::BF16, c"BFLOAT16"),
    (kTfLiteInt2, DType::I2, c"INT2"),
    (kTfLiteUInt4, DType::U4, c"UINT4"),
    (kTfLiteFloat8E4M3FN, DType::F8E4M3, c"FLOAT8_E4M3FN"),
    (kTfLiteFloat8E5M2, DType::F8E5M2, c"FLOAT8_E5M2"),
];

impl From<DType> for TfLiteType {
    fn from(dtype: DType) -> Self {
        TYPES.iter().find(|row| row.1 == dtype).map_or(kTfLiteNoType, |row| row.0)
    }
}

impl TfLiteType {
    pub fn dtype(self) -> Result<DType> {
        let row = TYPES.iter().find(|row| row.0 == self);
        Ok(row.ok_or_else(|| format!("{} is not a type of elements", self.0))?.1)
    }

    pub fn name(self) -> &'static CStr {
        let unknown = if self == kTfLiteNoType { c"NOTYPE" } else { c"Unknown type" };
        TYPES.iter().find(|row| row.0 == self).map_or(unknown, |row| row.2)
    }
}
