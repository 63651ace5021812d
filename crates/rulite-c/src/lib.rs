//! rulite behind LiteRT's C API. `include/rulite.h` is generated from this source.
//!
//! | Module | Its job |
//! |---|---|
//! | `abi` | The enums and structs whose values and layouts are LiteRT's |
//! | `boundary` | Pointers that come from C, and failures that go back |
//! | `tensor` | `TfLiteTensor`s, and the memory behind them |
//! | `graph` | Subgraphs and nodes as kernels in C see them, and those kernels as rulite's operators |
//! | `session` | LiteRT's life cycle of create, delegate, resize, allocate and invoke, over a [`rulite::Interpreter`] |
//! | `api` | The exported functions |
//!
//! # The caller's contract
//!
//! All `unsafe` here rests on what LiteRT's headers demand of a caller. A pointer is null or valid for its type and
//! stated length. A model's buffer, an operator, a delegate and a custom allocation outlive what they were given to.
//! A callback does what its type says, and does not unwind. One thread at a time changes an interpreter.
//!
//! Callbacks call back in, and C writes to tensors' fields, so whatever C can reach is shared and keeps its state in
//! cells. That lets most arguments be plain `Option<&T>`.

#![allow(unsafe_code, reason = "this crate is the boundary to C")]
#![allow(non_snake_case, non_upper_case_globals, reason = "the names are LiteRT's")]

mod abi;
mod api;
mod boundary;
mod graph;
mod session;
mod tensor;
