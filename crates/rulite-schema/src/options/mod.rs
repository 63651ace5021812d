//! Operators' options, owned and typed. Tables and fields carry the format's names.
//!
//! Tables gain fields as the format does, so end a literal with `..Default::default()` and a pattern with `..`. The
//! defaults are the format's, except where those are of no use: strides, windows, block sizes and a softmax's `beta` are 1,
//! and indices are integers.
//!
//! ```
//! # use rulite_schema::options::{Conv2DOptions, Options, SoftmaxOptions};
//! let options = Options::from(Conv2DOptions { stride_w: 2, stride_h: 2, ..Default::default() });
//! assert_eq!(options.get::<Conv2DOptions>().dilation_w_factor, 1);
//! assert_eq!(SoftmaxOptions::default().beta, 1.0);
//! ```

mod declare;
mod enums;
mod tables;

pub use enums::*;
pub use tables::*;

/// One of the tables that [`Options`] can hold. It is sealed.
pub trait OptionTable: Clone + Default + Into<Options> + declare::Variant {}

impl Options {
    /// The table `T`, or the format's defaults if the node carries no table or another one.
    pub fn get<T: OptionTable>(&self) -> T {
        T::within(self).cloned().unwrap_or_else(T::blank)
    }

    /// A custom operator's options, usually a FlexBuffer. Empty for any other operator.
    pub fn custom(&self) -> &[u8] {
        match self {
            Self::Custom(bytes) => bytes,
            _ => &[],
        }
    }
}
