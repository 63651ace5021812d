//! Standard input and output for WebAssembly, which has none: `digests.mjs` supplies them.

#![expect(unsafe_code, reason = "calls the host")]

use std::{io, panic};

#[link(wasm_import_module = "node")]
unsafe extern "C" {
    fn read(descriptor: u32, to: *mut u8, len: usize) -> usize;
    fn write(descriptor: u32, from: *const u8, len: usize) -> usize;
}

pub(crate) struct Stream(u32);

pub(crate) fn stdin() -> Stream {
    Stream(0)
}

pub(crate) fn stdout() -> Stream {
    Stream(1)
}

/// Otherwise a panic is a bare trap.
pub(crate) fn report_panics() {
    panic::set_hook(Box::new(|panic| drop(io::Write::write_all(&mut Stream(2), format!("{panic}\n").as_bytes()))));
}

impl io::Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the host writes only within the slice.
        Ok(unsafe { read(self.0, bytes.as_mut_ptr(), bytes.len()) })
    }
}

impl io::Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the host only reads the slice.
        Ok(unsafe { write(self.0, bytes.as_ptr(), bytes.len()) })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
