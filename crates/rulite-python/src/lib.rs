//! `rulite._native`, on which the Python modules in `python/rulite` are built.
//!
//! This half owns memory, conversion and the GIL. LiteRT's call order and the naming of inputs are the other half's.

mod array;
mod details;
mod errors;
mod limits;
mod model;
mod session;
mod signals;
mod value;

use crate::errors::{runtime_error, value_error};

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{limits::default_limits, model::Model, session::Session};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
