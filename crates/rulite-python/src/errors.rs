//! rulite's errors as Python's exceptions, with cures that Python offers.

use pyo3::PyErr;
use pyo3::exceptions::{PyRuntimeError, PyTimeoutError, PyValueError};
use rulite::{Cure, Error, LoadError};

pyo3::create_exception!(rulite._native, NotKept, PyValueError, "A run has not kept the tensor that was asked for.");

type Cause = Box<dyn std::error::Error + Send + Sync>;

fn in_python(cure: Cure) -> Option<&'static str> {
    Some(match cure {
        Cure::RaiseMemoryLimit => "raise it with `limits=rulite.Limits(memory=...)`",
        Cure::RaiseGrowthLimit => "unless the model is damaged, raise it with `limits=rulite.Limits(growth=...)`",
        Cure::RaiseRankLimit => "raise it with `limits=rulite.Limits(rank=...)`",
        Cure::RaiseNestingLimit => "raise it with `limits=rulite.Limits(nesting=...)`",
        Cure::GiveInputShapes => "call `resize_tensor_input` first",
        Cure::KeepTensor => "pass `experimental_preserve_all_tensors=True` to the interpreter, if any node computes it",
        Cure::ChooseMember => "pass one of them as `member`",
        Cure::SupplyKernel => "supply a kernel from Rust or C, or export the model without the operator",
        Cure::UseEdgeTpu => {
            "this file holds code only for a Coral Edge TPU: pass `experimental_delegates=[load_delegate('libedgetpu.so.1')]` \
             to an `Interpreter`, or use the model that `edgetpu_compiler` was given"
        }
        _ => return None,
    })
}

/// What LiteRT raises when it cannot load a model, or set or get a tensor.
pub(crate) fn value_error(cause: impl Into<Cause>) -> PyErr {
    PyValueError::new_err(explain(cause))
}

/// A failure to load a model. Programs look for LiteRT's first words.
pub(crate) fn load_error(error: Error) -> PyErr {
    match error {
        Error::Load(LoadError::Io { path, reason }) => {
            value_error(format!("Could not open '{}': {reason}", path.to_string_lossy().escape_debug()))
        }
        Error::Load(LoadError::NotAModel(_) | LoadError::Truncated { .. } | LoadError::Damaged { .. }) => {
            value_error(format!("The model is not a valid Flatbuffer buffer: {}", explain(error)))
        }
        other => value_error(other),
    }
}

/// What LiteRT raises when it cannot prepare or run.
pub(crate) fn runtime_error(cause: impl Into<Cause>) -> PyErr {
    match cause.into() {
        late if matches!(late.downcast_ref(), Some(Error::DeadlineExceeded)) => {
            PyTimeoutError::new_err("the run did not finish in time; raise `timeout`")
        }
        cause => PyRuntimeError::new_err(explain(cause)),
    }
}

pub(crate) fn explain(cause: impl Into<Cause>) -> String {
    let cause = cause.into();
    match (cause.downcast_ref(), cause.downcast_ref()) {
        (Some(own), _) | (_, Some(rulite_lm::Error::Runtime(own))) => Error::worded(own, in_python).to_string(),
        _ => cause.to_string(),
    }
}
