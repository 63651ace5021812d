//! Element types, shapes, quantization, tensor views and the memory arena of rulite.
//!
//! This crate knows neither operators nor the file format. Every tensor is contiguous and row-major. `rulite` and
//! `rulite-kernels` offer all that is documented here, so there is no need to depend on it.
//!
//! ```
//! use rulite_tensor::{DType, Tensor};
//!
//! let tensor = Tensor::from_slice([2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
//! assert_eq!(tensor.dtype(), DType::F32);
//! assert_eq!(tensor.view().data::<f32>()?[3], 4.0);
//! # Ok::<(), rulite_tensor::Error>(())
//! ```

mod arena;
#[cfg(feature = "ndarray")]
mod arrays;
mod borrowed;
mod buffer;
mod constant;
mod dtype;
mod error;
mod info;
#[doc(hidden)]
pub mod internal;
#[cfg(feature = "faer")]
mod matrices;
mod quantization;
mod reals;
mod shape;
mod strings;
mod tensor;
mod view;

pub use borrowed::{AsTensor, TensorRef};
pub use constant::{Constant, ConstantId};
pub use dtype::{Bool, DType, Element};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use info::TensorInfo;
pub use num_complex::{Complex32, Complex64};
pub use quantization::{Affine, Blockwise, PerChannel, Quantization};
pub use shape::Shape;
pub use strings::Strings;
pub use tensor::Tensor;
pub use view::{TensorView, TensorViewMut};

use crate::buffer::Buffer;
