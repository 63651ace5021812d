//! Records the library's `tracing` spans in the Trace Event format, which Perfetto opens.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use anyhow::Result;
use serde_json::{Map, Value, json};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use super::micros;

/// The spans that `work` enters on this thread.
pub(super) fn record(work: impl FnOnce() -> Result<()>) -> Result<Value> {
    let recorder = Arc::new(Recorder { start: Instant::now(), log: Mutex::default() });
    tracing::subscriber::with_default(Arc::clone(&recorder), work)?;

    let log = recorder.log();
    let event = |&(id, phase, time): &(u64, char, f64)| {
        let (name, fields) = &log.spans[id as usize - 1];
        let name = fields.get("op").cloned().unwrap_or(json!(name));
        json!({ "name": name, "ph": phase, "ts": time, "pid": 1, "tid": 1, "args": fields })
    };
    let names = [("process_name", "rulite"), ("thread_name", "main")]
        .map(|(what, name)| json!({ "name": what, "ph": "M", "pid": 1, "tid": 1, "args": { "name": name } }));
    Ok(json!({ "traceEvents": Value::from_iter(names.into_iter().chain(log.events.iter().map(event))) }))
}

struct Recorder {
    start: Instant,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// Names and fields. A span's id is one more than its index.
    spans: Vec<(&'static str, Map<String, Value>)>,
    /// A span's id, `B` for its beginning or `E` for its end, and microseconds since the start.
    events: Vec<(u64, char, f64)>,
}

impl Recorder {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().expect("no holder panics")
    }

    fn mark(&self, span: &Id, phase: char) {
        let time = micros(self.start.elapsed());
        self.log().events.push((span.into_u64(), phase, time));
    }
}

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span()
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut fields = Map::new();
        span.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            fields.insert(field.name().to_owned(), format!("{value:?}").into());
        });
        let mut log = self.log();
        log.spans.push((span.metadata().name(), fields));
        Id::from_u64(log.spans.len() as u64)
    }

    fn enter(&self, span: &Id) {
        self.mark(span, 'B');
    }

    fn exit(&self, span: &Id) {
        self.mark(span, 'E');
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}
}
