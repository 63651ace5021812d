//! The enums and structs whose values and layouts are LiteRT's. In the header, all others are opaque.

#![allow(dead_code, reason = "C reads what Rust does not")]

/// Declares a C enum as an integer with constants, because C may pass any value.
macro_rules! c_enums {
    ($($(#[$doc:meta])* enum $name:ident { $($constant:ident = $value:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub std::ffi::c_int);

        $(pub const $constant: $name = $name($value);)*
    )*};
}

mod classic;
mod enums;
mod params;
mod params_with_lists;
mod structs;

pub use classic::*;
pub use enums::*;
pub use params_with_lists::BuiltinData;
pub use structs::*;
