//! Runs LiteRT's delegate plug-ins, such as the Edge TPU's, Arm NN's and Mesa's Teflon, as rulite delegates.
//!
//! ```no_run
//! // SAFETY: we trust the library.
//! let tpu = unsafe { rulite_plugin::Plugin::load("libedgetpu.so.1", [("device", "usb")]) }?;
//! let model = rulite::Model::from_file("model_edgetpu.tflite")?;
//! let interpreter = rulite::Interpreter::builder(&model).delegate(tpu).build()?;
//! interpreter.delegate_failures().iter().for_each(|failure| eprintln!("{failure}"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The hidden modules are what rulite's C library is built on too.
//
// All `unsafe` here rests on what LiteRT's headers demand of C. A pointer is null or valid for its type and stated length.
// A model's buffer, an operator, a delegate and a custom allocation outlive what they were given to. A callback does what
// its type says, and does not unwind. One thread at a time changes an interpreter.
//
// Callbacks call back in, and C writes to tensors' fields, so whatever C can reach is shared and keeps its state in
// cells. That lets most arguments be plain `Option<&T>`.
#![allow(unsafe_code, reason = "this crate is the boundary to C")]
#![allow(non_snake_case, non_upper_case_globals, reason = "the names are LiteRT's")]

#[doc(hidden)]
pub mod abi;
#[doc(hidden)]
pub mod boundary;
#[doc(hidden)]
pub mod graph;
mod messages;
mod plugin;
#[doc(hidden)]
pub mod tensor;

pub use plugin::{LoadError, Plugin};
