//! Apart from the other tests, because a subscriber changes what every thread's spans do.

use std::sync::{Arc, Mutex};

use rulite::internal::schema::{ModelWriter, Options, Subgraph, Tensor, TensorType};
use rulite::{Builtin, Interpreter, Model};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

#[derive(Default)]
struct Names(Mutex<Vec<&'static str>>);

impl Subscriber for Names {
    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.0.lock().unwrap().push(span.metadata().name());
        Id::from_u64(1)
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn each_stage_has_a_span_and_a_model_is_rewritten_once() {
    let names = Arc::new(Names::default());
    let _subscription = tracing::subscriber::set_default(Arc::clone(&names));
    let (mut graph, scalar) = (Subgraph::default(), Tensor::new(TensorType::Float32, &[]));
    let (x, y) = (graph.input(scalar.clone()), graph.output(scalar));
    graph.node(Builtin::Neg, &[x], &[y], Options::None);

    let model = Model::from_bytes(ModelWriter::from(graph).finish()).unwrap();
    drop(Interpreter::new(&model).unwrap());
    Interpreter::new(&model).unwrap().invoke().unwrap();
    let expected = [
        "verify", "lower", "build", "rewrite", "prepare", "schedule", "build", "prepare", "schedule", "invoke", "step",
    ];
    assert_eq!(*names.0.lock().unwrap(), expected);
}
