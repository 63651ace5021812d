//! Reporting errors from kernels
//!
//! Rust cannot define variadic functions, so `variadic.c` does. A Rust library exports only what Rust defines, so each
//! is exported as a jump, which leaves the arguments where they are.

use std::arch::naked_asm;
use std::ffi::{c_char, c_void};

use crate::abi::{ReportError, TfLiteContext};
use crate::boundary::{Ellipsis, Mut, Report, Reporter, Text, VaList, c_string};
use crate::graph::TfLiteOpaqueContext;

unsafe extern "C" {
    fn rulite_report(reporter: *const c_void, format: *const c_char, ...);
    fn rulite_context_report(context: Mut<TfLiteContext>, format: *const c_char, ...);
    fn rulite_context_report_list(context: Mut<TfLiteContext>, format: *const c_char, args: VaList);
}

/// Messages go to the callback, or without one to standard error.
pub(crate) fn reporter(callback: Option<Report>, user_data: *mut c_void) -> Reporter {
    Reporter { callback, user_data, say: Some(report) }
}

/// The message is the format, for the sake of bindings that cannot read a `va_list`.
fn report(reporter: &Reporter, message: &str) {
    let format = c_string(&message.replace('%', "%%"));
    // SAFETY: every `%` is doubled, so nothing reads an argument.
    unsafe { rulite_report(std::ptr::from_ref(reporter).cast(), format.as_ptr()) }
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
macro_rules! jump {
    () => {
        "jmp {}"
    };
}

#[cfg(any(target_arch = "arm", target_arch = "aarch64"))]
macro_rules! jump {
    () => {
        "b {}"
    };
}

#[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
macro_rules! jump {
    () => {
        "tail {}"
    };
}

/// Gives a message, in `printf`'s manner, to the interpreter's error reporter.
// SAFETY: the target has this signature in C, since a context starts with a classic one, and returns to our caller.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextReportError(context: Mut<TfLiteOpaqueContext>, format: Text, rest: Ellipsis) {
    naked_asm!(jump!(), sym rulite_context_report)
}

/// The same, in `vprintf`'s manner.
// SAFETY: as above.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextReportErrorVa(context: Mut<TfLiteOpaqueContext>, format: Text, args: VaList) {
    naked_asm!(jump!(), sym rulite_context_report_list)
}

/// A classic context's `ReportError`.
pub(crate) const REPORT_ERROR: ReportError = {
    // SAFETY: the target has this signature in C, and returns to our caller.
    #[unsafe(naked)]
    extern "C" fn report_error(context: Mut<TfLiteContext>, format: Text, rest: Ellipsis) {
        naked_asm!(jump!(), sym rulite_context_report)
    }
    report_error
};
