//! Options of an interpreter

use std::ffi::c_void;

use rulite::{Arithmetic, Limits};

use super::resolver::Operators;
use crate::abi::*;
use crate::boundary::{Kept, Report, Reporter, Reports, required, status};

enum TfLiteTelemetryProfilerStruct {}

#[derive(Clone, Default)]
pub(crate) struct TfLiteInterpreterOptions {
    pub(crate) threads: i32,
    pub(crate) reporter: Reporter,
    /// A null one fails the interpreter, since adding it cannot.
    pub(crate) delegates: Vec<Option<Kept<TfLiteDelegate>>>,
    pub(crate) operators: Operators,
    pub(crate) is_cancellable: bool,
    pub(crate) falls_back: bool,
    pub(crate) arithmetic: Arithmetic,
    pub(crate) limits: Limits,
}

impl Reports for TfLiteInterpreterOptions {
    fn reporter(&self) -> Reporter {
        self.reporter
    }
}

/// Changes the options, or reports that they are null.
pub(super) fn edit(
    options: Option<&mut TfLiteInterpreterOptions>,
    change: impl FnOnce(&mut TfLiteInterpreterOptions),
) -> TfLiteStatus {
    Reporter::default().guard(|| required(options).map(change)).err().unwrap_or(kTfLiteOk)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsCreate() -> Box<TfLiteInterpreterOptions> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsCopy(
    from: Option<&TfLiteInterpreterOptions>,
) -> Option<Box<TfLiteInterpreterOptions>> {
    from.cloned().map(Box::new)
}

/// Interpreters that were made with them go on working.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsDelete(_options: Option<Box<TfLiteInterpreterOptions>>) {}

/// The default, like any number below 1, means one thread.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetNumThreads(options: Option<&mut TfLiteInterpreterOptions>, num_threads: i32) {
    edit(options, |options| options.threads = num_threads);
}

/// The delegate stays the caller's, and must outlive the interpreters.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsAddDelegate(
    options: Option<&mut TfLiteInterpreterOptions>,
    delegate: Option<Kept<TfLiteOpaqueDelegate>>,
) {
    edit(options, |options| options.delegates.push(delegate));
}

/// Without a reporter, messages go to standard error.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetErrorReporter(
    options: Option<&mut TfLiteInterpreterOptions>,
    reporter: Option<Report>,
    user_data: *mut c_void,
) {
    edit(options, |options| options.reporter = crate::variadic::reporter(reporter, user_data));
}

/// Allows `TfLiteInterpreterCancel` and `TfLiteSignatureRunnerCancel`.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsEnableCancellation(
    options: Option<&mut TfLiteInterpreterOptions>,
    enable: bool,
) -> TfLiteStatus {
    edit(options, |options| options.is_cancellable = enable)
}

/// If `TfLiteInterpreterInvoke` fails, it removes all delegates, runs again, and returns `kTfLiteDelegateError` with
/// valid outputs.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetEnableDelegateFallback(
    options: Option<&mut TfLiteInterpreterOptions>,
    enable: bool,
) {
    edit(options, |options| options.falls_back = enable);
}

/// Has no effect, as in LiteRT where there is no NNAPI.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetUseNNAPI(_options: Option<&mut TfLiteInterpreterOptions>, _enable: bool) {}

/// Reports that rulite has no telemetry. The profiler is never called.
#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetTelemetryProfiler(
    options: Option<&mut TfLiteInterpreterOptions>,
    profiler: *mut TfLiteTelemetryProfilerStruct,
) {
    let warning = "rulite has no telemetry, so the profiler will get no events";
    status(options.as_deref(), |_| if profiler.is_null() { Ok(()) } else { Err(warning.into()) });
}
