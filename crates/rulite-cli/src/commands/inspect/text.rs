//! The findings, for people.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use rulite::metadata::{Content, TensorMetadata};
use rulite::{Interpreter, Port, Quantization};

use super::{Findings, file_kind_name, short_text};
use crate::nodes;
use crate::terminal::{BOLD, Table, counted, escaped, listed, size};

pub(super) fn write(out: &mut dyn Write, findings: &Findings<'_>, why: bool) -> io::Result<()> {
    overview(findings).iter().chain([&operators(findings)]).try_for_each(|table| writeln!(out, "{table}"))?;
    let steps = if why { reasons(findings) } else { steps(findings) };
    if !steps.rows().is_empty() {
        writeln!(out, "{steps}")?;
    }
    match &findings.interpreter {
        Some(ready) if findings.obstacles.is_empty() => writeln!(out, "{BOLD}Ready to run.{BOLD:#} {}", arena(ready)),
        _ => {
            writeln!(out, "{BOLD}Obstacles to running it:{BOLD:#}")?;
            findings.obstacles.iter().try_for_each(|obstacle| writeln!(out, "- {}", escaped(obstacle)))
        }
    }
}

pub(super) fn arena(interpreter: &Interpreter) -> String {
    let (arena, bound) = (size(interpreter.arena_bytes()), size(interpreter.arena_lower_bound_bytes()));
    format!("The arena takes {arena}; the most alive at one step is {bound}.")
}

pub(super) fn overview(findings: &Findings<'_>) -> Vec<Table> {
    let mut signatures = Table::new(&["signature", "", "name", "is tensor", "type", "shape"]);
    for signature in findings.model.signatures() {
        let tensors = &rulite::internal::lowered(findings.model).subgraphs[signature.subgraph()].tensors;
        let sides = [("input", signature.inputs()), ("output", signature.outputs())];
        let ports = sides.into_iter().flat_map(|(side, ports)| ports.iter().map(move |port| (side, port)));
        for (row, (side, port)) in ports.enumerate() {
            let key = signature.key().filter(|_| row == 0).unwrap_or_default();
            let tensor = format!("{} {:?}", port.tensor(), tensors[port.tensor()].name);
            signatures.row(&[&key, &side, &port.name(), &tensor, &port.info().dtype, &shape(port)]);
        }
    }
    [about(findings), ports(findings), signatures].into_iter().filter(|table| !table.rows().is_empty()).collect()
}

pub(super) fn operators(findings: &Findings<'_>) -> Table {
    let mut table = Table::new(&["operator", ">nodes", "versions"]);
    for (name, uses) in &findings.operators {
        table.row(&[name, &uses.nodes, &listed(&uses.versions)]);
    }
    table
}

/// The most used first.
fn steps(findings: &Findings<'_>) -> Table {
    let mut by_name = BTreeMap::<_, (usize, BTreeSet<usize>)>::new();
    for step in findings.steps() {
        let (steps, nodes) = by_name.entry(step.operator).or_default();
        *steps += 1;
        nodes.extend(step.sources);
    }
    let (mut kinds, mut table) = (Vec::from_iter(by_name), Table::new(&["runs as", ">steps", ">nodes"]));
    kinds.sort_by_key(|&(_, (steps, _))| Reverse(steps));
    for (name, (steps, nodes)) in &kinds {
        table.row(&[name, steps, &nodes.len()]);
    }
    table
}

fn reasons(findings: &Findings<'_>) -> Table {
    let mut table = Table::new(&[">step", "runs as", "nodes", "why it stands apart"]);
    for (position, step) in findings.steps().iter().enumerate() {
        table.row(&[&position, &step.operator, &nodes::ranges(&step.sources), &step.reason]);
    }
    table
}

fn about(findings @ Findings { model, published, attached_files, .. }: &Findings<'_>) -> Table {
    let mut table = Table::new(&["", ""]);
    let mut row = |heading: &str, text: &str| {
        if !text.is_empty() {
            table.row(&[&heading, &text]);
        }
    };
    if let Some(metadata) = &published.metadata {
        row("name", &metadata.name);
        row("description", &metadata.description);
        row("version", &metadata.version);
        row("author", &metadata.author);
        row("license", &metadata.license);
    }
    row("size", &size(rulite::internal::file(model).file_len()));
    if !model.variables().is_empty() {
        row(
            "state",
            &format!("runs change {}: {}", counted(model.variables().len(), "variable"), listed(model.variables())),
        );
    }
    let features = Some(listed(findings.features())).filter(|features| !features.is_empty());
    row("features", &features.map_or("none needed from Cargo".to_owned(), |it| format!("{it} needed from Cargo")));
    row("converter", model.description());
    let entry = |(name, data)| format!("{name} ({})", short_text(data).map_or_else(|| size(data.len()), str::to_owned));
    row("metadata", &listed(model.metadata_entries().map(entry)));
    row("attached", &listed(attached_files.iter().map(|(name, bytes)| format!("{name} ({})", size(*bytes as usize)))));
    table
}

fn ports(Findings { entry_point, published, .. }: &Findings<'_>) -> Table {
    let inputs = entry_point.inputs().iter().map(|port| ("input", port, published.input(entry_point, port)));
    let outputs = entry_point.outputs().iter().map(|port| ("output", port, published.output(entry_point, port)));
    let mut table = Table::new(&["tensor", "name", "type", "shape", "meaning"]);
    for (position, (side, port, metadata)) in inputs.enumerate().chain(outputs.enumerate()) {
        let facts = quantization(&port.info().quantization).into_iter().chain(metadata.into_iter().flat_map(facts));
        let meaning = Vec::from_iter(facts).join("; ");
        table.row(&[&format!("{side} {position}"), &port.name(), &port.info().dtype, &shape(port), &meaning]);
    }
    table
}

fn facts(metadata: &TensorMetadata) -> impl Iterator<Item = String> {
    let name = (!metadata.name.is_empty()).then(|| format!("{:?}", metadata.name));
    let content = metadata.content.filter(|&content| content != Content::Features).map(content_name);
    let scaling = metadata.normalization.iter().map(|it| format!("mean {}, std {}", listed(&it.mean), listed(&it.std)));
    let files = metadata.files.iter().map(|file| format!("{} in {}", file_kind_name(file.kind), file.name));
    name.into_iter().chain(content).chain(scaling).chain(files)
}

fn content_name(content: Content) -> String {
    match content {
        Content::Image => "image".into(),
        Content::BoundingBoxes => "bounding boxes".into(),
        Content::Audio { sample_rate, channels } => {
            format!("audio, {sample_rate} Hz, {}", counted(channels as usize, "channel"))
        }
        _ => "features".into(),
    }
}

/// With `?` for each dimension that may vary.
fn shape(port: &Port) -> String {
    let dim = |dim: &Option<usize>| dim.map_or("?".to_owned(), |size| size.to_string());
    port.shape_signature().map_or("any".to_owned(), |dims| format!("[{}]", listed(dims.iter().map(dim))))
}

fn quantization(quantization: &Quantization) -> Option<String> {
    match quantization {
        Quantization::PerTensor(affine) => Some(format!("scale {}, zero point {}", affine.scale, affine.zero_point)),
        Quantization::PerChannel(each) => Some(format!("quantized per channel, along axis {}", each.axis)),
        Quantization::Blockwise(blocks) => Some(format!("quantized in blocks of {}", blocks.block)),
        _ => None,
    }
}
