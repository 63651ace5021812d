//! rulite's errors as Python's exceptions, with cures that Python offers.

use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyValueError};

/// The cures that rulite's errors name in Rust, and their counterparts.
const CURES: [(&str, &str); 6] = [
    ("Limits::with_memory", "limits=rulite.Limits(memory=...)"),
    ("Limits::with_growth", "limits=rulite.Limits(growth=...)"),
    ("Limits::with_rank", "limits=rulite.Limits(rank=...)"),
    ("Limits::with_nesting", "limits=rulite.Limits(nesting=...)"),
    ("with `InterpreterBuilder::operator`", "from Rust or C"),
    ("give the builder real ones", "call `resize_tensor_input` first"),
];

/// What LiteRT raises when it cannot load a model, or set or get a tensor.
pub(crate) fn value_error(cause: impl ToString) -> PyErr {
    PyValueError::new_err(reworded(cause.to_string()))
}

/// What LiteRT raises when it cannot prepare or run.
pub(crate) fn runtime_error(cause: impl ToString) -> PyErr {
    PyRuntimeError::new_err(reworded(cause.to_string()))
}

fn reworded(message: String) -> String {
    CURES.iter().fold(message, |message, (rust, python)| message.replace(rust, python))
}
