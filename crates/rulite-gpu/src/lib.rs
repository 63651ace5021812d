//! A [rulite] delegate that runs float32 models on a GPU, through [wgpu]: Vulkan, Metal or DirectX 12.
//!
//! ```no_run
//! let model = rulite::Model::from_file("mobilenet.tflite")?;
//! let mut interpreter = rulite::Interpreter::builder(&model).delegate(rulite_gpu::Gpu::new()).build()?;
//! for failure in interpreter.delegate_failures() {
//!     eprintln!("{failure}"); // what stays on the CPU, and why
//! }
//! interpreter.invoke()?;
//! # Ok::<(), rulite::Error>(())
//! ```
//!
//! The interpreter works whether or not there is a GPU. Inputs and outputs can stay on the device, in
//! [buffers](Gpu::buffer).

#![forbid(unsafe_code)]

// A subset goes through `lower` to a `program` of `shaders`. A `plan` gives that pipelines and, through `memory`,
// buffers; `kernel` and `queue` run plans.
mod buffer;
mod device;
mod error;
mod gpu;
mod kernel;
mod lower;
mod memory;
mod plan;
mod program;
mod queue;
mod shaders;
mod view;

pub use device::{Adapter, Traffic};
pub use error::{Error, Result};
pub use gpu::Gpu;
/// The release of wgpu whose types this crate takes and gives.
pub use wgpu;
