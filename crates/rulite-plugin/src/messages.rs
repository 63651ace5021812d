//! Collects what a plug-in says through its context's `ReportError`.
//!
//! That function is variadic, which Rust cannot define. So it is a jump to `fprintf`, with a stream in place of the context.

use std::cell::Cell;
use std::ffi::c_void;

use crate::abi::{ReportError, TfLiteContext};
use crate::boundary::{Ellipsis, Mut, Reporter, Result, Text, c_string};

/// The most that is kept of what one call says.
#[cfg(unix)]
const ROOM: usize = 4096;

/// A stream that writes to a buffer.
pub(crate) struct Messages {
    stream: *mut libc::FILE,
    buffer: Box<[Cell<u8>]>,
}

impl Messages {
    #[cfg(unix)]
    pub(crate) fn new() -> Result<Self> {
        let buffer: Box<[Cell<u8>]> = vec![Cell::new(0); ROOM].into();
        // SAFETY: the buffer has that size, may be written through its cells, and outlives the stream.
        let stream = unsafe { libc::fmemopen(buffer.as_ptr().cast_mut().cast(), ROOM, c"w".as_ptr()) };
        if stream.is_null() {
            Err("there is no memory for the plug-in's messages".into())
        } else {
            Ok(Self { stream, buffer })
        }
    }

    #[cfg(not(unix))]
    pub(crate) fn new() -> Result<Self> {
        Err("rulite loads no plug-ins on this system".into())
    }

    /// What a context needs to say things here. It must not outlive this.
    pub(crate) fn reporter(&self) -> (Reporter, ReportError) {
        (Reporter { callback: None, user_data: self.stream.cast(), say: Some(say) }, report_error)
    }

    /// All that has been said since the last call.
    pub(crate) fn take(&self) -> String {
        // SAFETY: the stream is open.
        let len = unsafe { libc::ftell(self.stream) };
        if len <= 0 {
            return String::new();
        }
        // SAFETY: as above. Rewinding also writes out what is waiting.
        unsafe { libc::rewind(self.stream) };
        let bytes = Vec::from_iter(self.buffer.iter().take(len as usize).map(Cell::get));
        String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ', '\n']).to_owned()
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        // SAFETY: the stream is open, and is not used again.
        unsafe { libc::fclose(self.stream) };
    }
}

fn say(reporter: &Reporter, message: &str) {
    let stream: *mut c_void = reporter.user_data;
    // SAFETY: only `Messages::reporter` pairs this function with a reporter, and its stream is open while that is used.
    unsafe { libc::fputs(c_string(&format!("{message}. ")).as_ptr(), stream.cast()) };
}

// SAFETY: a context's `impl_`, its fourth word, points to a reporter, whose second word is the stream. The jump leaves the
// format and its arguments where `fprintf` expects them.
#[cfg(all(unix, target_arch = "x86_64"))]
#[unsafe(naked)]
extern "C" fn report_error(context: Mut<TfLiteContext>, format: Text, rest: Ellipsis) {
    std::arch::naked_asm!("mov rdi, [rdi + 24]", "mov rdi, [rdi + 8]", "jmp {}", sym libc::fprintf)
}

// SAFETY: as above.
#[cfg(all(unix, target_arch = "aarch64"))]
#[unsafe(naked)]
extern "C" fn report_error(context: Mut<TfLiteContext>, format: Text, rest: Ellipsis) {
    std::arch::naked_asm!("ldr x0, [x0, #24]", "ldr x0, [x0, #8]", "b {}", sym libc::fprintf)
}

/// Elsewhere a message keeps its `%d`s.
#[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))))]
extern "C" fn report_error(context: Mut<TfLiteContext>, format: Text, _: Ellipsis) {
    if let (Some(context), Some(format)) = (context, format.get()) {
        // SAFETY: a context's `impl_` points to its reporter.
        say(unsafe { &*context.impl_.cast::<Reporter>() }, &format.to_string_lossy());
    }
}
