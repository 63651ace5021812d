//! Kernels that compute each element from the elements at the same place.
//!
//! They work on one run of elements, on the calling thread, and cost little to start: a convolution applies them to each
//! piece of its output while that is in the cache.

mod activation;
mod binary;
mod convert;
mod elementary;
mod lookup;
mod quantized;
mod run;
#[cfg(test)]
mod tests;

pub use activation::Activation;
pub use binary::{FloatBinary, IntegerBinary};
pub use convert::{convert_floats, dequantize, quantize, requantize, rescale_sums, truncate};
pub use elementary::Elementary;
pub use lookup::lookup;
pub use quantized::{Quantized, QuantizedBinary, QuantizedTypes};
pub use run::{Lines, Operands};
