//! What a model's publisher says of it, as the fields of Python's classes.

use rulite::metadata::{Content, ModelMetadata, TensorMetadata};

/// The name, description, version, author and licence.
type About = [String; 5];

/// The description, the kind of content, the mean and deviation, and the sample rate.
type Meaning = (String, Option<&'static str>, Option<(Vec<f32>, Vec<f32>)>, Option<u32>);

/// The model's own fields, and those of its inputs and outputs.
pub(crate) type Fields = (About, Vec<Meaning>, Vec<Meaning>);

pub(crate) fn fields(metadata: ModelMetadata) -> Fields {
    let ModelMetadata { name, description, version, author, license, inputs, outputs, .. } = metadata;
    let [inputs, outputs] = [inputs, outputs].map(|ports| ports.into_iter().map(meaning).collect());
    ([name, description, version, author, license], inputs, outputs)
}

fn meaning(tensor: TensorMetadata) -> Meaning {
    let (content, sample_rate) = match tensor.content {
        Some(Content::Image) => (Some("image"), None),
        Some(Content::BoundingBoxes) => (Some("bounding_boxes"), None),
        Some(Content::Audio { sample_rate, .. }) => (Some("audio"), Some(sample_rate)),
        other => (other.map(|_| "features"), None),
    };
    (tensor.description, content, tensor.normalization.map(|it| (it.mean, it.std)), sample_rate)
}
