//! `rulite._native`, on which the Python modules in `python/rulite` are built.
//!
//! This half owns memory, conversion and the GIL. LiteRT's call order and the naming of inputs are the other half's.

mod array;
mod details;
mod errors;
mod language;
mod lent;
mod limits;
mod metadata;
mod model;
mod plugin;
mod pool;
mod session;
mod signals;
mod state;
mod value;

use crate::errors::{runtime_error, value_error};

// NumPy's views of tensors are sound only under the GIL, so a free-threaded Python must turn it on for this module.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::exceptions::PyImportError;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        errors::NotKept, language::Conversation, language::LanguageModel, limits::default_limits, model::Model,
        plugin::Plugin, pool::Pool, session::Session, state::State,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// A user can overrule the declaration above.
    #[pymodule_init]
    fn require_gil(module: &Bound<'_, PyModule>) -> PyResult<()> {
        match module.py().import("sys")?.getattr_opt("_is_gil_enabled")? {
            Some(is_enabled) if !is_enabled.call0()?.is_truthy()? => Err(PyImportError::new_err(
                "rulite needs the GIL, which is forced off; run Python without `PYTHON_GIL=0` or `-X gil=0`",
            )),
            _ => Ok(()),
        }
    }
}
