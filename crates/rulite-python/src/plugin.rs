//! A delegate from a shared library.

use std::ffi::OsString;

use pyo3::prelude::*;

use crate::value_error;

#[pyclass(frozen, module = "rulite._native")]
pub(crate) struct Plugin(pub(crate) rulite_plugin::Plugin);

#[pymethods]
impl Plugin {
    #[new]
    #[expect(unsafe_code, reason = "the user asks for it")]
    fn new(py: Python<'_>, library: OsString, options: Vec<(String, String)>) -> PyResult<Self> {
        // SAFETY: whoever calls `load_delegate` vouches for the library.
        let plugin = py.detach(|| unsafe { rulite_plugin::Plugin::load(library, options) });
        Ok(Self(plugin.map_err(value_error)?.with_fallback(false)))
    }
}
