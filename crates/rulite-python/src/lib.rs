//! `rulite._native`, on which the Python modules in `python/rulite` are built.
//!
//! This half owns memory, conversion and the GIL. LiteRT's call order and the naming of inputs are the other half's.

mod array;
mod details;
mod model;
mod session;
mod signals;
mod value;

use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{model::Model, session::Session};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// What LiteRT raises when it cannot load a model, or set or get a tensor.
fn value_error(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

/// What LiteRT raises when it cannot prepare or run.
fn runtime_error(cause: impl ToString) -> PyErr {
    PyRuntimeError::new_err(cause.to_string())
}
