//! A WebAssembly module that holds one model. `src/instance.ts` is its other side.
//!
//! JavaScript writes what it has to say into the bytes that `reserve` gives it. Each export returns a stretch of the
//! module's memory, which JavaScript reads or writes in place.

#![cfg(target_arch = "wasm32")]
#![expect(unsafe_code, reason = "exported names are not mangled")]

mod session;

use std::cell::RefCell;
use std::mem;

use rulite::{Cure, Error};

use self::session::Session;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// An address in the low half, and a length in the high half.
type Span = u64;

#[derive(Default)]
struct State {
    message: Vec<u8>,
    session: Option<Session>,
}

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
    static ERROR: RefCell<String> = RefCell::default();
}

fn span(bytes: *const [u8]) -> Span {
    bytes.expose_provenance() as u64 | (bytes.len() as u64) << 32
}

fn in_javascript(cure: Cure) -> Option<&'static str> {
    Some(match cure {
        Cure::RaiseMemoryLimit => "raise it with the option `memoryLimit`",
        Cure::RaiseGrowthLimit | Cure::RaiseRankLimit | Cure::RaiseNestingLimit => "the model is probably damaged",
        Cure::GiveInputShapes => "pass each input as `{ data, shape }`",
        Cure::SupplyKernel => "export the model without the operator",
        _ => return None,
    })
}

/// Does the work of an export, and notes its failure for [`error`].
fn call(work: impl FnOnce(&mut State) -> Result<Span>) -> Span {
    let result = STATE.with_borrow_mut(work);
    let failure = result.as_ref().err().map(|error| match error.downcast_ref::<Error>() {
        Some(own) => own.worded(in_javascript).to_string(),
        None => error.to_string(),
    });
    ERROR.set(failure.unwrap_or_default());
    result.unwrap_or_default()
}

fn with_session(work: impl FnOnce(&mut Session, &mut Vec<u8>) -> Result<Span>) -> Span {
    call(|State { message, session }| work(session.as_mut().ok_or("no model is loaded")?, message))
}

/// Why the last call failed. It is empty after a success.
#[unsafe(no_mangle)]
extern "C" fn error() -> Span {
    ERROR.with_borrow(|text| span(text.as_bytes()))
}

/// Room for the next message.
#[unsafe(no_mangle)]
extern "C" fn reserve(len: usize) -> Span {
    call(|State { message, .. }| {
        message.clear();
        message.try_reserve_exact(len)?;
        message.resize(len, 0);
        Ok(span(&raw mut message[..]))
    })
}

/// The message is a model's file. Returns its entry points as JSON: the main subgraph, and then each signature.
#[unsafe(no_mangle)]
extern "C" fn load(is_exact: u32, memory_limit: usize) -> Span {
    call(|State { message, session }| {
        let loaded = session.insert(Session::new(mem::take(message), is_exact != 0, memory_limit)?);
        *message = loaded.describe().to_string().into_bytes();
        Ok(span(&message[..]))
    })
}

/// The message is each input's rank and dimensions, in 32 bits.
#[unsafe(no_mangle)]
extern "C" fn resize(entry: usize) -> Span {
    with_session(|session, message| session.resize(entry, &bytemuck::pod_collect_to_vec(message)).map(|()| 0))
}

#[unsafe(no_mangle)]
extern "C" fn input(entry: usize, position: usize) -> Span {
    with_session(|session, _| Ok(span(&raw mut *session.enter(entry)?.input_tensor_mut(position)?.into_bytes())))
}

/// The message is a JSON list of the input's strings.
#[unsafe(no_mangle)]
extern "C" fn set_strings(entry: usize, position: usize) -> Span {
    with_session(|session, message| {
        let (mut runner, strings) = (session.enter(entry)?, serde_json::from_slice::<Vec<String>>(message)?);
        let value = rulite::Tensor::from_strings(runner.input_tensor(position)?.shape(), &strings)?;
        Ok(runner.set_input(position, &value).map(|()| 0)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn invoke(entry: usize) -> Span {
    with_session(|session, _| Ok(session.enter(entry)?.invoke().map(|()| 0)?))
}

/// Its elements; strings as a JSON list.
#[unsafe(no_mangle)]
extern "C" fn output(entry: usize, position: usize) -> Span {
    with_session(|session, message| {
        let runner = session.enter(entry)?;
        let output = runner.output_tensor(position)?;
        if output.dtype() != rulite::DType::String {
            return Ok(span(output.bytes()));
        }
        *message = serde_json::to_vec(&Vec::from_iter(output.strings()?.iter().map(String::from_utf8_lossy)))?;
        Ok(span(&message[..]))
    })
}

/// Its dimensions, in 32 bits.
#[unsafe(no_mangle)]
extern "C" fn output_shape(entry: usize, position: usize) -> Span {
    with_session(|session, _| {
        Ok(span(bytemuck::cast_slice::<usize, u8>(session.enter(entry)?.output_tensor(position)?.shape())))
    })
}

#[unsafe(no_mangle)]
extern "C" fn reset() -> Span {
    with_session(|session, _| {
        session.reset();
        Ok(0)
    })
}
