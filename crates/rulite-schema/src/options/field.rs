//! How each type of option field is read from a file and written to one.

use flatbuffers::{FlatBufferBuilder, Vector, WIPOffset};

/// A number in a file that stands for none of an enum's values.
#[derive(Debug)]
pub(crate) struct UnknownValue {
    pub(crate) of: &'static str,
    pub(crate) value: i64,
}

pub(crate) trait Field<'a>: Sized {
    /// What the generated accessor returns.
    type Read;
    /// What the generated builder takes.
    type Written;

    fn read(stored: Self::Read) -> Result<Self, UnknownValue>;
    fn write(&self, builder: &mut FlatBufferBuilder<'a>) -> Self::Written;
}

macro_rules! scalar_and_vector_fields {
    ($($scalar:ty),*) => {$(
        impl<'a> Field<'a> for $scalar {
            type Read = Self;
            type Written = Self;

            fn read(stored: Self) -> Result<Self, UnknownValue> {
                Ok(stored)
            }

            fn write(&self, _: &mut FlatBufferBuilder<'a>) -> Self {
                *self
            }
        }

        impl<'a> Field<'a> for Vec<$scalar> {
            type Read = Option<Vector<'a, $scalar>>;
            type Written = Option<WIPOffset<Vector<'a, $scalar>>>;

            fn read(stored: Self::Read) -> Result<Self, UnknownValue> {
                Ok(stored.into_iter().flatten().collect())
            }

            fn write(&self, builder: &mut FlatBufferBuilder<'a>) -> Self::Written {
                Some(builder.create_vector(self))
            }
        }
    )*};
}

scalar_and_vector_fields!(bool, u8, i32, i64, f32);

impl<'a> Field<'a> for String {
    type Read = Option<&'a str>;
    type Written = Option<WIPOffset<&'a str>>;

    fn read(stored: Self::Read) -> Result<Self, UnknownValue> {
        Ok(stored.unwrap_or_default().to_owned())
    }

    fn write(&self, builder: &mut FlatBufferBuilder<'a>) -> Self::Written {
        Some(builder.create_string(self))
    }
}
