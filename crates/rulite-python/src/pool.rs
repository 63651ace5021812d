//! What `rulite.Model` runs on.
//!
//! Interpreters are borrowed and returned with the GIL held, so a fork finds no lock taken.

#![expect(unsafe_code, reason = "arrays are read in place")]

use std::time::Duration;

use pyo3::prelude::*;
use rulite::InterpreterOptions;

use crate::array::Array;
use crate::limits::Limits;
use crate::model::Model;
use crate::state::State;
use crate::value::{Value, to_array};
use crate::{runtime_error, signals, value_error};

#[pyclass(frozen, module = "rulite._native")]
pub(crate) struct Pool {
    model: Py<Model>,
    inner: rulite::Pool,
    /// The tensors that a run returns: the outputs, and then those that are kept.
    results: Vec<usize>,
    timeout: Option<Duration>,
}

#[pymethods]
impl Pool {
    #[new]
    fn new(
        model: Py<Model>,
        signature: Option<&str>,
        settings: (usize, bool, Limits),
        kept: Vec<usize>,
        timeout: Option<f64>,
    ) -> PyResult<Self> {
        let builder =
            model.get().builder(settings).options(InterpreterOptions::default().with_kept_tensors(kept.clone()));
        let inner =
            signature.into_iter().fold(builder, |builder, key| builder.signature(key)).pool().map_err(value_error)?;
        let results = inner.entry_point().outputs().iter().map(|port| port.tensor()).chain(kept).collect();
        Ok(Self { model, inner, results, timeout: timeout.and_then(|it| Duration::try_from_secs_f64(it).ok()) })
    }

    /// Runs on a value for each input. Given a state, it goes on from there, and returns the next too.
    fn run<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Bound<'py, PyAny>>,
        state: Option<&State>,
    ) -> PyResult<(Vec<Array<'py>>, Option<State>)> {
        let entry = self.inner.entry_point();
        let tensors = &self.model.get().subgraphs()[entry.subgraph()].tensors;
        let values = inputs.iter().zip(entry.inputs()).map(|(given, port)| Value::new(given, &tensors[port.tensor()]));
        let values = values.collect::<PyResult<Vec<_>>>()?;
        // SAFETY: the views are gone once `load` has copied them, and that runs no Python code.
        let views = values.iter().map(|value| unsafe { value.view() }).collect::<PyResult<Vec<_>>>()?;
        let mut interpreter = self.inner.load(views.into_iter().enumerate()).map_err(runtime_error)?;
        state.map_or(Ok(()), |state| interpreter.set_state(&state.0)).map_err(value_error)?;
        signals::invoke(py, &mut interpreter, self.timeout)?;
        let copy = |&tensor: &usize| to_array(py, interpreter.tensor(tensor).map_err(runtime_error)?);
        let next = state.map(|_| interpreter.state().map(State)).transpose().map_err(runtime_error)?;
        Ok((self.results.iter().map(copy).collect::<PyResult<_>>()?, next))
    }
}
