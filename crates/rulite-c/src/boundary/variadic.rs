//! Reporting errors from kernels
//!
//! Rust cannot define variadic functions, so `variadic.c` does. A Rust library exports only what Rust defines, so each
//! is exported as a jump, which leaves the arguments where they are.

use std::arch::naked_asm;
use std::ffi::{c_char, c_void};

use super::{Mut, Reporter, Text, c_string};
use crate::graph::TfLiteOpaqueContext;

/// Stands for C's `va_list`, in signatures that Rust never calls.
#[repr(transparent)]
pub(crate) struct VaList(*mut c_void);

/// Stands for C's `...`.
#[repr(transparent)]
struct Ellipsis(*mut c_void);

pub(crate) type Report = unsafe extern "C" fn(user_data: *mut c_void, format: *const c_char, args: VaList);

unsafe extern "C" {
    fn rulite_report(reporter: &Reporter, format: *const c_char, ...);
    fn rulite_report_list(reporter: &Reporter, format: *const c_char, args: VaList);
}

/// The message is the format, for the sake of bindings that cannot read a `va_list`.
pub(super) fn report(reporter: &Reporter, message: &str) {
    let format = c_string(&message.replace('%', "%%"));
    // SAFETY: every `%` is doubled, so nothing reads an argument.
    unsafe { rulite_report(reporter, format.as_ptr()) }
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
// SAFETY: the target has this signature in C, since a context starts with its reporter, and returns to our caller.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextReportError(context: Mut<TfLiteOpaqueContext>, format: Text, rest: Ellipsis) {
    naked_asm!(jump!(), sym rulite_report)
}

/// The same, in `vprintf`'s manner.
// SAFETY: as above.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn TfLiteOpaqueContextReportErrorVa(context: Mut<TfLiteOpaqueContext>, format: Text, args: VaList) {
    naked_asm!(jump!(), sym rulite_report_list)
}
