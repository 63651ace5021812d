//! rulite behind LiteRT's C API. `include/rulite.h` is generated from this source.
//!
//! `api` has the exported functions. `session` is LiteRT's life cycle of create, delegate, resize, allocate and invoke, over a
//! [`rulite::Interpreter`]. The types that C sees are those of `rulite-plugin`, which also states the contract with C that
//! all `unsafe` here rests on.

#![allow(unsafe_code, reason = "this crate is the boundary to C")]
#![allow(non_snake_case, non_upper_case_globals, reason = "the names are LiteRT's")]

mod api;
mod session;
mod variadic;

use rulite_plugin::{abi, boundary, graph, tensor};
