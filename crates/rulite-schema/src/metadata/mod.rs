//! What a model's publisher says about it in the `TFLITE_METADATA` entry, and the files that come with it.
//!
//! `Model::metadata` describes the inputs and outputs, and names their labels and vocabularies.
//! `Model::attached_files` gives the [`Archive`] that holds those. The interpreter uses neither.

mod archive;
#[rustfmt::skip]
#[allow(warnings, unsafe_code, unsafe_op_in_unsafe_fn, unreachable_pub, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated;
mod labels;
mod read;
#[cfg(test)]
mod tests;

pub use archive::Archive;
pub use labels::parse_labels;

/// Why a model's metadata, or a file in an archive, could not be read. The model itself may still run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MetadataError {
    /// The `TFLITE_METADATA` entry is not well formed.
    #[error("the model's TFLITE_METADATA entry is damaged; download or export the model again")]
    Damaged,
    /// The zip archive cannot be opened, or a file in it cannot be unpacked.
    #[error("the zip archive cannot be read ({reason}); download it again")]
    Archive {
        /// What is wrong with it.
        reason: String,
    },
    /// The archive lacks a file.
    #[error("there is no file {name:?} in the archive")]
    NoSuchFile {
        /// The name that was asked for.
        name: String,
    },
    /// A file that should be text is not.
    #[error("the attached file {name:?} is not UTF-8 text; read its bytes instead")]
    NotText {
        /// Its name.
        name: String,
    },
    /// A compressed file is too large to unpack. See [`Archive::with_unpacked_limit`].
    #[error("{name:?} unpacks to {bytes} bytes, over the limit of {limit} or the free memory; unpack it yourself")]
    TooLarge {
        /// Its name.
        name: String,
        /// Its size, unpacked.
        bytes: u64,
        /// The limit.
        limit: u64,
    },
}

/// A publisher's account of a model. A text that it leaves out is empty.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelMetadata {
    /// The model's name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The publisher's version of it.
    pub version: String,
    /// Who made it.
    pub author: String,
    /// The terms of its use.
    pub license: String,
    /// The inputs of the main subgraph, in order.
    pub inputs: Vec<TensorMetadata>,
    /// The outputs of the main subgraph, in order.
    pub outputs: Vec<TensorMetadata>,
    /// The files that belong to no one tensor, such as the vocabulary of a tokenizer that feeds several.
    pub files: Vec<AssociatedFile>,
}

/// A publisher's account of an input or an output.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TensorMetadata {
    /// A name for people, which need not be the tensor's.
    pub name: String,
    /// What it holds.
    pub description: String,
    /// What kind of data that is.
    pub content: Option<Content>,
    /// How raw values, such as pixels from 0 to 255, become the real values that the model expects.
    pub normalization: Option<Normalization>,
    /// How it spells a box, if it holds boxes and says so.
    pub boxes: Option<BoxFormat>,
    /// Its labels, vocabularies and other files.
    pub files: Vec<AssociatedFile>,
}

/// How four numbers describe a box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoxFormat {
    /// Where the two numbers of the first point are, x first, and then those of the second point or of the size.
    order: [usize; 4],
    anchor: Anchor,
    is_in_pixels: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Anchor {
    TwoCorners,
    Corner,
    Centre,
}

impl BoxFormat {
    /// Top, left, bottom and right as shares of the picture's size, as `TFLite_Detection_PostProcess` gives them.
    pub const DETECTION: Self = Self { order: [1, 0, 3, 2], anchor: Anchor::TwoCorners, is_in_pixels: false };

    /// A box's left, top, right and bottom as shares of the picture's size. The model's input has this width and height.
    pub fn sides(&self, numbers: [f32; 4], [width, height]: [f32; 2]) -> [f32; 4] {
        let [x, y, a, b] = self.order.map(|position| numbers[position]);
        let [left, top, right, bottom] = match self.anchor {
            Anchor::TwoCorners => [x, y, a, b],
            Anchor::Corner => [x, y, x + a, y + b],
            Anchor::Centre => [x - a / 2.0, y - b / 2.0, x + a / 2.0, y + b / 2.0],
        };
        let [width, height] = if self.is_in_pixels { [width, height] } else { [1.0; 2] };
        [left / width, top / height, right / width, bottom / height]
    }
}

/// The kind of data in a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Plain numbers, such as scores.
    Features,
    /// Pixels.
    Image,
    /// The corners or extents of boxes.
    BoundingBoxes,
    /// Sound.
    Audio {
        /// Samples per second.
        sample_rate: u32,
        /// One for mono, two for stereo.
        channels: u32,
    },
}

/// The map `real = (raw - mean) / std`. Each list has one value for all channels, or one for each.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Normalization {
    /// What is subtracted.
    pub mean: Vec<f32>,
    /// What the difference is divided by.
    pub std: Vec<f32>,
}

/// The mention of a file, whose contents are among the model's attached files.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AssociatedFile {
    /// Its name in the [`Archive`].
    pub name: String,
    /// What it holds.
    pub description: String,
    /// What it is for.
    pub kind: FileKind,
    /// Its language, such as `en-US`, if there is a choice.
    pub locale: String,
}

/// What an [`AssociatedFile`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// Prose about the model.
    Description,
    /// A label for each index along an axis of the tensor, one a line.
    AxisLabels,
    /// A label for each value that the tensor may hold, one a line.
    ValueLabels,
    /// The parameters that make scores comparable.
    ScoreCalibration,
    /// A tokenizer's words.
    Vocabulary,
    /// Anything else.
    Other,
}
