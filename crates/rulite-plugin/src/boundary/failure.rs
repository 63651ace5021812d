//! Turns errors and panics into a message for the reporter and a status for the caller.

use std::any::Any;
use std::ffi::{c_char, c_void};
use std::fmt;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rulite::Cure;

use super::{VaList, required};
use crate::abi::{TfLiteStatus, kTfLiteCancelled, kTfLiteError, kTfLiteOk, kTfLiteUnresolvedOps};

/// The cures that C has means of its own for.
fn in_c(cure: Cure) -> Option<&'static str> {
    Some(match cure {
        Cure::RaiseMemoryLimit => "raise it with `RuliteInterpreterOptionsSetMemoryLimit`",
        Cure::RaiseGrowthLimit => "unless the model is damaged, raise it with `RuliteInterpreterOptionsSetGrowthLimit`",
        Cure::RaiseRankLimit => "raise it with `RuliteInterpreterOptionsSetRankLimit`",
        Cure::RaiseNestingLimit => "raise it with `RuliteInterpreterOptionsSetNestingLimit`",
        Cure::GiveInputShapes => "call `TfLiteInterpreterResizeInputTensor` first",
        Cure::SupplyKernel => {
            "supply a kernel with `TfLiteInterpreterOptionsAddOperator`, or export the model without the operator"
        }
        _ => return None,
    })
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub status: TfLiteStatus,
    /// Empty if a callback failed, which gives its own reasons.
    pub message: String,
}

impl Failure {
    pub fn with_status(self, status: TfLiteStatus) -> Self {
        Self { status, ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { status: kTfLiteError, message }
    }
}

impl From<&str> for Failure {
    #[cold]
    #[inline(never)]
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<rulite::TensorError> for Failure {
    fn from(error: rulite::TensorError) -> Self {
        error.to_string().into()
    }
}

impl From<rulite::Error> for Failure {
    fn from(error: rulite::Error) -> Self {
        let message = error.worded(in_c).to_string();
        match error {
            rulite::Error::Cancelled => Self { status: kTfLiteCancelled, message },
            rulite::Error::Unclaimed(_) => Self { status: kTfLiteUnresolvedOps, message },
            _ => message.into(),
        }
    }
}

impl From<Failure> for rulite::operator::Error {
    fn from(failure: Failure) -> Self {
        Self::Other(failure.message.into())
    }
}

impl TfLiteStatus {
    /// What a callback returned, as a result.
    pub fn check(self) -> Result {
        if self == kTfLiteOk { Ok(()) } else { Err(Failure { status: self, message: String::new() }) }
    }
}

pub type Report = unsafe extern "C" fn(user_data: *mut c_void, format: *const c_char, args: VaList);

/// Where messages go. The default is standard error. The variadic functions know the first two fields.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Reporter {
    pub callback: Option<Report>,
    pub user_data: *mut c_void,
    /// Passes one of our own messages on.
    pub say: Option<fn(&Self, &str)>,
}

impl Reporter {
    /// Runs `work`, and reports it if that fails or panics.
    pub fn guard<T>(self, work: impl FnOnce() -> Result<T>) -> std::result::Result<T, TfLiteStatus> {
        let result = catch_unwind(AssertUnwindSafe(work));
        result.unwrap_or_else(|payload| Err(panicked(payload))).map_err(|failure| self.report(failure))
    }

    #[cold]
    #[inline(never)]
    pub fn report(self, failure: Failure) -> TfLiteStatus {
        match self.say {
            _ if failure.message.is_empty() => {}
            Some(say) => say(&self, &failure.message),
            // If standard error is closed, there is nobody to tell.
            None => drop(writeln!(io::stderr(), "ERROR: {failure}")),
        }
        failure.status
    }
}

#[cold]
#[inline(never)]
fn panicked(_payload: Box<dyn Any + Send>) -> Failure {
    "rulite panicked, which is a bug".into()
}

/// Nothing here is left half changed by a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a function is called on.
pub trait Reports {
    fn reporter(&self) -> Reporter {
        Reporter::default()
    }
}

fn guard<'a, S: Reports, T>(
    subject: Option<&'a S>,
    work: impl FnOnce(&'a S) -> Result<T>,
) -> std::result::Result<T, TfLiteStatus> {
    subject.map(S::reporter).unwrap_or_default().guard(|| work(required(subject)?))
}

/// The body of a function that returns a status.
pub fn status<'a, S: Reports>(subject: Option<&'a S>, work: impl FnOnce(&'a S) -> Result) -> TfLiteStatus {
    guard(subject, work).err().unwrap_or(kTfLiteOk)
}

/// The body of a function that returns a value.
pub fn attempt<'a, S: Reports, T>(subject: Option<&'a S>, work: impl FnOnce(&'a S) -> Result<T>) -> Option<T> {
    guard(subject, work).ok()
}
