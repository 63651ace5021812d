//! The findings, for programs.

use rulite::metadata::{AssociatedFile, Content, ModelMetadata, TensorMetadata};
use rulite::{Interpreter, Port, Quantization};
use serde_json::{Value, json};

use super::{Findings, file_kind_name, short_text};

pub(super) fn report(findings: &Findings<'_>) -> Value {
    let Findings { model, entry_point, published, attached_files, operators, interpreter, obstacles } = findings;
    let signatures = model.signatures().iter().map(|signature| {
        json!({
            "key": signature.key(), "subgraph": signature.subgraph(),
            "inputs": ports(signature.inputs()), "outputs": ports(signature.outputs()),
        })
    });
    let operators = operators
        .iter()
        .map(|(name, uses)| json!({ "name": name, "node_count": uses.nodes, "versions": uses.versions }));
    let entries = model
        .metadata_entries()
        .map(|(name, data)| json!({ "name": name, "bytes": data.len(), "text": short_text(data) }));
    json!({
        "description": model.description(),
        "file_bytes": rulite::internal::file(model).file_len(),
        "inputs": ports(entry_point.inputs()),
        "outputs": ports(entry_point.outputs()),
        "signatures": signatures.collect::<Value>(),
        "variables": model.variables(),
        "operators": operators.collect::<Value>(),
        "features": findings.features(),
        "steps": Value::from_iter(findings.steps().iter().map(|step| json!({ "operator": step.operator, "nodes": step.sources, "reason": step.reason }))),
        "metadata": entries.collect::<Value>(),
        "model_metadata": published.metadata.as_ref().map(model_metadata),
        "attached_files": Value::from_iter(attached_files.iter().map(|(name, bytes)| json!({ "name": name, "bytes": bytes }))),
        "arena_bytes": interpreter.as_ref().map(Interpreter::arena_bytes),
        "arena_lower_bound_bytes": interpreter.as_ref().map(Interpreter::arena_lower_bound_bytes),
        "obstacles": obstacles,
    })
}

pub(super) fn ports(ports: &[Port]) -> Value {
    let port = |port: &Port| {
        let info = port.info();
        json!({
            "name": port.name(), "tensor": port.tensor(), "type": info.dtype.name(), "shape": info.shape[..],
            "shape_signature": port.shape_signature(), "quantization": quantization(&info.quantization),
        })
    };
    ports.iter().map(port).collect()
}

fn model_metadata(metadata: &ModelMetadata) -> Value {
    let files = |files: &[AssociatedFile]| {
        let file = |file: &AssociatedFile| json!({ "name": file.name, "kind": file_kind_name(file.kind).replace(' ', "_"), "locale": file.locale });
        Value::from_iter(files.iter().map(file))
    };
    let tensor = |tensor: &TensorMetadata| {
        json!({
            "name": tensor.name, "description": tensor.description, "content": tensor.content.map(content),
            "normalization": tensor.normalization.as_ref().map(|it| json!({ "mean": it.mean, "std": it.std })),
            "files": files(&tensor.files),
        })
    };
    json!({
        "name": metadata.name, "description": metadata.description, "version": metadata.version,
        "author": metadata.author, "license": metadata.license, "files": files(&metadata.files),
        "inputs": Value::from_iter(metadata.inputs.iter().map(tensor)),
        "outputs": Value::from_iter(metadata.outputs.iter().map(tensor)),
    })
}

fn content(content: Content) -> Value {
    match content {
        Content::Image => json!({ "kind": "image" }),
        Content::BoundingBoxes => json!({ "kind": "bounding_boxes" }),
        Content::Audio { sample_rate, channels, .. } => {
            json!({ "kind": "audio", "sample_rate": sample_rate, "channels": channels })
        }
        _ => json!({ "kind": "features" }),
    }
}

fn quantization(quantization: &Quantization) -> Value {
    match quantization {
        Quantization::PerTensor(affine) => json!({ "scale": affine.scale, "zero_point": affine.zero_point }),
        Quantization::PerChannel(each) => json!({
            "axis": each.axis,
            "scales": Value::from_iter(each.channels.iter().map(|affine| affine.scale)),
            "zero_points": Value::from_iter(each.channels.iter().map(|affine| affine.zero_point)),
        }),
        Quantization::Blockwise(blocks) => json!({ "block": blocks.block[..] }),
        _ => Value::Null,
    }
}
