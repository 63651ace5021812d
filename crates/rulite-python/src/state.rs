//! A saved state.

use pyo3::prelude::*;

use crate::array::Array;
use crate::value::to_array;

/// It never changes, so copies can share it.
#[pyclass(frozen, module = "rulite._native")]
#[derive(Default)]
pub(crate) struct State(pub(crate) rulite::State);

#[pymethods]
impl State {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn without_links(&self) -> Self {
        Self(self.0.clone().without_links())
    }

    /// Each variable's name, and a copy of its value.
    fn items<'py>(&self, py: Python<'py>) -> PyResult<Vec<(&str, Array<'py>)>> {
        self.0.iter().map(|(name, value)| Ok((name, to_array(py, value)?))).collect()
    }
}
