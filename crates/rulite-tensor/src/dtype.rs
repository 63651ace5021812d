use std::fmt;

use bytemuck::{Pod, Zeroable};

use crate::{Complex32, Complex64, bf16, f16};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// 32-bit floating point: `f32`.
    F32,
    /// 64-bit floating point: `f64`.
    F64,
    /// IEEE half precision: [`f16`](struct@f16).
    F16,
    /// The upper half of an `f32`: [`bf16`].
    BF16,
    /// 8-bit floating point with 4 bits of exponent and no infinities. Read it as bytes.
    F8E4M3,
    /// 8-bit floating point with 5 bits of exponent. Read it as bytes.
    F8E5M2,
    /// Signed, four to a byte, the first in the lowest bits.
    I2,
    /// Signed, two to a byte, the first in the lowest bits.
    I4,
    /// `i8`.
    I8,
    /// `i16`.
    I16,
    /// `i32`.
    I32,
    /// `i64`.
    I64,
    /// Unsigned, two to a byte, the first in the lowest bits.
    U4,
    /// `u8`.
    U8,
    /// `u16`.
    U16,
    /// `u32`.
    U32,
    /// `u64`.
    U64,
    /// One byte: [`Bool`].
    Bool,
    /// Two `f32`: [`Complex32`].
    Complex64,
    /// Two `f64`: [`Complex64`].
    Complex128,
    /// Byte strings of any length, read through [`Strings`](crate::Strings).
    String,
    /// A 32-bit handle of a variable or a table.
    Resource,
    /// An opaque value of any length, such as a tensor list.
    Variant,
}

impl DType {
    /// The bits in one element, or `None` where elements vary in size.
    pub const fn bits(self) -> Option<usize> {
        match self {
            Self::I2 => Some(2),
            Self::I4 | Self::U4 => Some(4),
            Self::I8 | Self::U8 | Self::Bool | Self::F8E4M3 | Self::F8E5M2 => Some(8),
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => Some(16),
            Self::I32 | Self::U32 | Self::F32 | Self::Resource => Some(32),
            Self::I64 | Self::U64 | Self::F64 | Self::Complex64 => Some(64),
            Self::Complex128 => Some(128),
            Self::String | Self::Variant => None,
        }
    }

    /// The bytes in one element, or `None` where that is not a fixed whole number.
    pub const fn size(self) -> Option<usize> {
        match self.bits() {
            Some(bits) if bits >= 8 => Some(bits / 8),
            _ => None,
        }
    }

    /// The alignment that a tensor's bytes need.
    pub const fn alignment(self) -> usize {
        match (self, self.size()) {
            (Self::Complex64 | Self::Complex128, Some(size)) => size / 2,
            (_, Some(size)) => size,
            (_, None) => 1,
        }
    }

    /// The name that NumPy and LiteRT's documentation use, such as `float32`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::F32 => "float32",
            Self::F64 => "float64",
            Self::F16 => "float16",
            Self::BF16 => "bfloat16",
            Self::F8E4M3 => "float8_e4m3fn",
            Self::F8E5M2 => "float8_e5m2",
            Self::I2 => "int2",
            Self::I4 => "int4",
            Self::I8 => "int8",
            Self::I16 => "int16",
            Self::I32 => "int32",
            Self::I64 => "int64",
            Self::U4 => "uint4",
            Self::U8 => "uint8",
            Self::U16 => "uint16",
            Self::U32 => "uint32",
            Self::U64 => "uint64",
            Self::Bool => "bool",
            Self::Complex64 => "complex64",
            Self::Complex128 => "complex128",
            Self::String => "string",
            Self::Resource => "resource",
            Self::Variant => "variant",
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A boolean element. A model may store any byte in one, which Rust's `bool` may not hold; all but zero are true.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Bool(u8);

#[doc(hidden)]
#[allow(unsafe_code)]
// SAFETY: `Bool` is a transparent `u8`, for which zero is valid.
unsafe impl Zeroable for Bool {}
#[doc(hidden)]
#[allow(unsafe_code)]
// SAFETY: `Bool` is a transparent `u8` and gives every byte a meaning.
unsafe impl Pod for Bool {}

impl Bool {
    /// The value as a `bool`.
    #[inline]
    pub const fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    #[inline]
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    #[inline]
    fn from(value: Bool) -> Self {
        value.get()
    }
}

impl PartialEq for Bool {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Eq for Bool {}

impl fmt::Debug for Bool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// A Rust type that tensors can hold. It is sealed.
pub trait Element: Copy + Default + PartialEq + fmt::Debug + Send + Sync + 'static + sealed::Sealed {
    /// The matching element type.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed: bytemuck::Pod {}
}

macro_rules! elements {
    ($($element:ty => $dtype:ident),* $(,)?) => {$(
        impl sealed::Sealed for $element {}
        impl Element for $element {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements! {
    f32 => F32, f64 => F64, f16 => F16, bf16 => BF16,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    Bool => Bool, Complex32 => Complex64, Complex64 => Complex128,
}
