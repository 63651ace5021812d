//! Copies the metadata out of its flatbuffer.

use flatbuffers::{ForwardsUOffset, Vector};

use super::generated as fb;
use super::{
    Anchor, AssociatedFile, BoxFormat, Content, FileKind, MetadataError, ModelMetadata, Normalization, TensorMetadata,
};
use crate::Model;
use crate::model::verifier_limits;

const ENTRY_NAME: &str = "TFLITE_METADATA";

type Tables<'a, T> = Option<Vector<'a, ForwardsUOffset<T>>>;

impl Model {
    /// The publisher's account of the model, if it has one.
    pub fn metadata(&self) -> Result<Option<ModelMetadata>, MetadataError> {
        self.metadata_entries().find(|(name, _)| *name == ENTRY_NAME).map(|(_, bytes)| model(bytes)).transpose()
    }
}

fn model(bytes: &[u8]) -> Result<ModelMetadata, MetadataError> {
    let root = fb::root_as_model_with_opts(&verifier_limits(bytes.len()), bytes).ok();
    let root =
        root.filter(|_| bytes.get(4..8) == Some(fb::MODEL_IDENTIFIER.as_bytes())).ok_or(MetadataError::Damaged)?;
    let mut model = ModelMetadata {
        name: text(root.name()),
        description: text(root.description()),
        version: text(root.version()),
        author: text(root.author()),
        license: text(root.license()),
        files: files(root.files()).collect(),
        ..ModelMetadata::default()
    };
    if let Some(main) = root.subgraphs().into_iter().flatten().next() {
        model.inputs = main.inputs().into_iter().flatten().map(tensor).collect();
        model.outputs = main.outputs().into_iter().flatten().map(tensor).collect();
        model.files.extend(
            files(main.files()).chain(tokenizer_files(main.input_units())).chain(tokenizer_files(main.output_units())),
        );
    }
    Ok(model)
}

fn tensor(tensor: fb::Tensor<'_>) -> TensorMetadata {
    let floats = |values: Option<Vector<'_, f32>>| values.into_iter().flatten().collect();
    let normalization = tensor.units().into_iter().flatten().find_map(|unit| unit.process_as_normalization());
    TensorMetadata {
        name: text(tensor.name()),
        description: text(tensor.description()),
        content: tensor.content().and_then(content),
        normalization: normalization.map(|it| Normalization { mean: floats(it.mean()), std: floats(it.deviation()) }),
        boxes: tensor.content().and_then(|content| box_format(content.properties_as_bounding_boxes()?)),
        files: files(tensor.files()).chain(tokenizer_files(tensor.units())).collect(),
    }
}

fn content(content: fb::Content<'_>) -> Option<Content> {
    match content.properties_type() {
        fb::Properties::Features => Some(Content::Features),
        fb::Properties::Image => Some(Content::Image),
        fb::Properties::BoundingBoxes => Some(Content::BoundingBoxes),
        _ => content
            .properties_as_audio()
            .map(|audio| Content::Audio { sample_rate: audio.sample_rate(), channels: audio.channels() }),
    }
}

fn box_format(boxes: fb::BoundingBoxes<'_>) -> Option<BoxFormat> {
    let stated = Vec::from_iter(boxes.order().into_iter().flatten().map(|position| position as usize));
    let order = if stated.is_empty() { [0, 1, 2, 3] } else { stated.try_into().ok()? };
    let anchor = match boxes.kind() {
        fb::BoxKind::BOUNDARIES => Anchor::TwoCorners,
        fb::BoxKind::UPPER_LEFT => Anchor::Corner,
        fb::BoxKind::CENTER => Anchor::Centre,
        _ => return None,
    };
    let is_in_pixels = boxes.unit() == fb::BoxUnit::PIXEL;
    (0..4).all(|position| order.contains(&position)).then_some(BoxFormat { order, anchor, is_in_pixels })
}

fn tokenizer_files<'a>(units: Tables<'a, fb::ProcessUnit<'a>>) -> impl Iterator<Item = AssociatedFile> {
    let lists = |unit: fb::ProcessUnit<'a>| {
        let pieces = unit.process_as_sentence_piece_tokenizer();
        [
            unit.process_as_bert_tokenizer().and_then(|tokenizer| tokenizer.vocabularies()),
            unit.process_as_regex_tokenizer().and_then(|tokenizer| tokenizer.vocabularies()),
            pieces.and_then(|tokenizer| tokenizer.models()),
            pieces.and_then(|tokenizer| tokenizer.vocabularies()),
        ]
    };
    units.into_iter().flatten().flat_map(lists).flat_map(files)
}

fn files<'a>(files: Tables<'a, fb::File<'a>>) -> impl Iterator<Item = AssociatedFile> {
    files.into_iter().flatten().map(|file| AssociatedFile {
        name: text(file.name()),
        description: text(file.description()),
        kind: match file.kind() {
            fb::FileKind::DESCRIPTIONS => FileKind::Description,
            fb::FileKind::AXIS_LABELS => FileKind::AxisLabels,
            fb::FileKind::VALUE_LABELS => FileKind::ValueLabels,
            fb::FileKind::SCORE_CALIBRATION => FileKind::ScoreCalibration,
            fb::FileKind::VOCABULARY => FileKind::Vocabulary,
            _ => FileKind::Other,
        },
        locale: text(file.locale()),
    })
}

fn text(text: Option<&str>) -> String {
    text.unwrap_or_default().to_owned()
}
