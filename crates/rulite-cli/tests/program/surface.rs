//! What scripts rely on, compared with `snapshots/`. A line there may be added, but never changed or removed.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rulite::internal::schema::{ABSENT, ModelWriter, Quantization, Subgraph, Tensor, TensorType};
use serde_json::Value;

use crate::sandbox::{Sandbox, affine, echo, float, published, running_sum, zipped};

#[track_caller]
fn compare(name: &str, lines: &BTreeSet<String>) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(name);
    let promised = BTreeSet::from_iter(fs::read_to_string(&path).unwrap().lines().map(str::to_owned));
    let gone = promised.difference(lines).map(|line| format!("-{line}\n"));
    let changes = String::from_iter(gone.chain(lines.difference(&promised).map(|line| format!("+{line}\n"))));
    assert!(changes.is_empty(), "{} differs; add what is new, and restore what is gone:\n{changes}", path.display());
}

/// The indented lines of a help text, each as its syntax and its description.
fn entries(help: &str) -> impl Iterator<Item = (&str, &str)> {
    help.lines().filter_map(|line| line.strip_prefix("  ")?.trim_start().split_once("  "))
}

#[test]
fn commands_and_flags_are_those_promised() {
    let sandbox = Sandbox::with_model("");
    let overview = sandbox.succeed("-h").out;
    let commands = entries(&overview).map(|(name, _)| name).filter(|&name| name != "help" && !name.starts_with('-'));

    let mut lines = BTreeSet::from_iter(entries(&overview).map(|(syntax, _)| syntax.to_owned()));
    for command in commands {
        let help = sandbox.succeed(&format!("{command} -h")).out;
        let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
        lines.insert(format!("{command} usage:{}", usage.split_once(command).unwrap().1));
        for (syntax, description) in entries(&help) {
            lines.insert(format!("{command} {syntax}"));
            let fact = |heading| Some(description.split_once(heading)?.1.split_once(']')?.0);
            // A default in words describes behaviour, and may be reworded.
            let default = fact("[default: ").filter(|default| !default.contains(' '));
            lines.extend(default.map(|default| format!("{command} {syntax} default: {default}")));
            let values = fact("[possible values: ").into_iter().flat_map(|all| all.split(", "));
            lines.extend(values.map(|value| format!("{command} {syntax} value: {value}")));
        }
    }
    compare("commands.txt", &lines);
}

/// The way to each plain value, as `jq` writes it, and that value's type.
fn add_paths(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(fields) => {
            return fields.iter().for_each(|(key, field)| add_paths(&format!("{path}.{key}"), field, lines));
        }
        Value::Array(items) => return items.iter().for_each(|item| add_paths(&format!("{path}[]"), item, lines)),
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    lines.insert(format!("{path}: {kind}"));
}

/// A model whose first input has every kind of description, and whose inputs have every kind of quantization.
fn described() -> Vec<u8> {
    let (mut graph, bytes) = (Subgraph::default(), || Tensor::new(TensorType::Int8, &[1, 2]));
    let scales = graph.tensor(Tensor::constant(&[1, 1], &[1f32]));
    let blocks = Quantization::Blockwise { scales, zero_points: ABSENT, block_size: 2, block_shape: Vec::new() };
    let inputs = [
        bytes().quantized(1.0, 0),
        bytes().quantized_per_channel(1, &[1.0, 2.0]),
        Tensor { quantization: Some(blocks), ..bytes() },
    ];
    graph.outputs = inputs.map(|input| graph.input(input)).to_vec();
    let model = ModelWriter::from(graph).metadata("TFLITE_METADATA", include_bytes!("described.bin"));
    let model = model.metadata("min_runtime_version", b"2.0");
    [model.finish(), zipped(&[("labels.txt", b"ant")])].concat()
}

#[test]
fn json_keys_are_those_promised() {
    let sandbox = Sandbox::with_model(affine(1.0).signature("main", 0, &[("in", 0)], &[("out", 3)]).finish());
    sandbox.write("other", affine(2.0).finish()).write("published", published(float(&[1, 2]), "ant\nbee"));
    sandbox.write("described", described()).write("recurrent", running_sum(1).finish());
    let detector = echo([float(&[1, 2, 4]), float(&[1, 2]), float(&[1, 2])]);
    let detector = detector.metadata("TFLITE_METADATA", include_bytes!("detector.bin")).finish();
    sandbox.write("detector", [detector, zipped(&[("labels.txt", b"ant")])].concat());

    let mut lines = BTreeSet::new();
    for words in [
        "run published",
        "run detector",
        "bench model --seconds 0 --profile",
        "inspect model",
        "inspect model --rank-limit 1",
        "inspect detector",
        "inspect recurrent",
        "inspect described",
        "diff model other",
        "partition model --claim ADD",
        "operators",
    ] {
        let command = words.split(' ').next().unwrap();
        add_paths(&format!("{command} "), &sandbox.json(&format!("{words} --json")), &mut lines);
    }
    sandbox.write("rows.csv", "1,2").write("bundle", zipped(&[("a.tflite", &described()), ("b.tflite", b"")]));
    add_paths("inspect ", &sandbox.json("inspect bundle --json"), &mut lines);
    add_paths("run ", &sandbox.json("run published rows.csv --json"), &mut lines);
    // Elsewhere it is null.
    lines.extend((!cfg!(target_os = "linux")).then(|| "bench .memory_bytes: number".to_owned()));
    compare("json.txt", &lines);
}
