//! Runs without the GIL, and yet lets Python handle its signals, so that Ctrl-C stops a long run.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use rulite::{Error, Interpreter};

use crate::runtime_error;

/// Taking the GIL from a busy thread costs 5 ms, so it is done seldom.
const INTERVAL: Duration = Duration::from_millis(100);

/// Reading the clock costs as much as a small step.
const STEPS_PER_READING: u32 = 8;

pub(crate) fn invoke(py: Python<'_>, interpreter: &mut Interpreter, timeout: Option<Duration>) -> PyResult<()> {
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let is_in_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
    match watched(py, |goes_on| interpreter.invoke_while(|| is_in_time() && goes_on()))? {
        // A signal would have been raised.
        Err(Error::Cancelled) => Err(runtime_error(Error::DeadlineExceeded)),
        result => result.map_err(runtime_error),
    }
}

/// Does work that keeps asking whether to go on. An exception from a signal's handler says no, and is the result.
pub(crate) fn watched<T: Send>(py: Python<'_>, work: impl FnOnce(&mut dyn FnMut() -> bool) -> T + Send) -> PyResult<T> {
    let (is_main, mut watch) = (is_main_thread(py)?, Watch::default());
    let result = py.detach(|| work(&mut || !is_main || watch.goes_on()));
    watch.raised.map_or(Ok(result), Err)
}

/// Python runs handlers on no other.
fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    thread_local!(static IS_MAIN: OnceCell<bool> = const { OnceCell::new() });
    if let Some(known) = IS_MAIN.with(|cell| cell.get().copied()) {
        return Ok(known);
    }
    let threading = py.import("threading")?;
    let is_main = threading.call_method0("main_thread")?.getattr("ident")?.eq(threading.call_method0("get_ident")?)?;
    Ok(IS_MAIN.with(|cell| *cell.get_or_init(|| is_main)))
}

#[derive(Default)]
struct Watch {
    steps: u32,
    last_look: Option<Instant>,
    raised: Option<PyErr>,
}

impl Watch {
    fn goes_on(&mut self) -> bool {
        self.steps = self.steps.wrapping_add(1);
        if self.steps.is_multiple_of(STEPS_PER_READING) {
            let now = Instant::now();
            if now - *self.last_look.get_or_insert(now) >= INTERVAL {
                self.raised = Python::attach(|py| py.check_signals()).err();
                self.last_look = Some(Instant::now());
            }
        }
        self.raised.is_none()
    }
}
