//! How each type of field is read from a file and written to one.

use flatbuffers::{FlatBufferBuilder, Vector, WIPOffset};

use crate::error::Fault;
use crate::generated::Int64;

/// A value that a table can hold.
pub(crate) trait Field<'a>: Sized {
    /// What the generated accessor returns.
    type Read;
    /// What the generated builder takes.
    type Written;

    fn read(stored: Self::Read) -> Result<Self, Fault>;
    fn write(&self, builder: &mut FlatBufferBuilder<'a>) -> Self::Written;
}

macro_rules! scalar_fields {
    ($($scalar:ty),*) => {$(
        impl Field<'_> for $scalar {
            type Read = Self;
            type Written = Self;

            fn read(stored: Self) -> Result<Self, Fault> {
                Ok(stored)
            }

            fn write(&self, _: &mut FlatBufferBuilder<'_>) -> Self {
                *self
            }
        }
    )*};
}

macro_rules! vector_fields {
    ($($scalar:ty),*) => {$(
        impl<'a> Field<'a> for Vec<$scalar> {
            type Read = Option<Vector<'a, $scalar>>;
            type Written = Option<WIPOffset<Vector<'a, $scalar>>>;

            fn read(stored: Self::Read) -> Result<Self, Fault> {
                Ok(stored.unwrap_or_default().iter().collect())
            }

            fn write(&self, builder: &mut FlatBufferBuilder<'a>) -> Self::Written {
                (!self.is_empty()).then(|| builder.create_vector(self))
            }
        }
    )*};
}

scalar_fields!(bool, i32, i64, f32);
vector_fields!(u8, i32, f32);

impl<'a> Field<'a> for Vec<i64> {
    type Read = Option<Vector<'a, Int64>>;
    type Written = Option<WIPOffset<Vector<'a, Int64>>>;

    fn read(stored: Self::Read) -> Result<Self, Fault> {
        Ok(stored.unwrap_or_default().iter().map(Int64::value).collect())
    }

    fn write(&self, builder: &mut FlatBufferBuilder<'a>) -> Self::Written {
        Some(builder.create_vector_from_iter(self.iter().map(|&value| Int64::new(value))))
    }
}

impl<'a> Field<'a> for String {
    type Read = Option<Vector<'a, u8>>;
    type Written = Option<WIPOffset<Vector<'a, u8>>>;

    fn read(stored: Self::Read) -> Result<Self, Fault> {
        Ok(text(stored))
    }

    fn write(&self, builder: &mut FlatBufferBuilder<'a>) -> Self::Written {
        write_text(builder, self)
    }
}

/// A string of the file, with U+FFFD for what is not UTF-8.
pub(crate) fn text(stored: Option<Vector<'_, u8>>) -> String {
    String::from_utf8_lossy(stored.unwrap_or_default().bytes()).into_owned()
}

/// Writes a string, with the NUL that other readers expect after it.
pub(crate) fn write_text<'a>(builder: &mut FlatBufferBuilder<'a>, text: &str) -> Option<WIPOffset<Vector<'a, u8>>> {
    Some(WIPOffset::new(builder.create_string(text).value()))
}
