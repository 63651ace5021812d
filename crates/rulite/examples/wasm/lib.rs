//! A WebAssembly module that runs one model. `rulite.mjs` is its JavaScript side, and `digits.mjs` uses that.
//!
//! Each export returns a stretch of the module's memory, which JavaScript reads or writes in place.

#![cfg(target_arch = "wasm32")]
#![expect(unsafe_code, reason = "exported names are not mangled")]

use std::cell::RefCell;
use std::error::Error;
use std::mem;

use rulite::{Interpreter, Model};

/// An address in the low half, and a length in the high half.
type Span = u64;

#[derive(Default)]
struct State {
    file: Vec<u8>,
    interpreter: Option<Interpreter>,
}

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
    static ERROR: RefCell<String> = RefCell::default();
}

impl State {
    fn interpreter(&mut self) -> Result<&mut Interpreter, &'static str> {
        self.interpreter.as_mut().ok_or("no model is loaded")
    }
}

fn span(bytes: *const [u8]) -> Span {
    bytes.expose_provenance() as u64 | (bytes.len() as u64) << 32
}

/// Does the work of an export, and notes its failure for [`error`].
fn call(work: impl FnOnce(&mut State) -> Result<Span, Box<dyn Error>>) -> Span {
    let result = STATE.with_borrow_mut(work);
    ERROR.set(result.as_ref().err().map(ToString::to_string).unwrap_or_default());
    result.unwrap_or_default()
}

/// Why the last call failed. It is empty after a success.
#[unsafe(no_mangle)]
extern "C" fn error() -> Span {
    ERROR.with_borrow(|text| span(text.as_bytes()))
}

/// Room for a model's file.
#[unsafe(no_mangle)]
extern "C" fn reserve(len: usize) -> Span {
    call(|State { file, .. }| {
        file.try_reserve_exact(len)?;
        file.resize(len, 0);
        Ok(span(&raw mut file[..]))
    })
}

/// Prepares the model that was written there.
#[unsafe(no_mangle)]
extern "C" fn load() -> Span {
    call(|state| {
        state.interpreter = Some(Interpreter::new(&Model::from_bytes(mem::take(&mut state.file))?)?);
        Ok(0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn input(position: usize) -> Span {
    call(|state| Ok(span(&raw mut *state.interpreter()?.input_tensor_mut(position)?.into_bytes())))
}

#[unsafe(no_mangle)]
extern "C" fn invoke() -> Span {
    call(|state| Ok(state.interpreter()?.invoke().map(|()| 0)?))
}

#[unsafe(no_mangle)]
extern "C" fn output(position: usize) -> Span {
    call(|state| Ok(span(state.interpreter()?.output_tensor(position)?.bytes())))
}
