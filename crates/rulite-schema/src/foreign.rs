//! Recognizes files that people mistake for models.

/// What a file that is not a `.tflite` model seems to be. Its text says what to do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ForeignFile {
    /// A file of no bytes.
    #[error("the file is empty; download or export the model again")]
    Empty,
    /// The text that Git LFS leaves in place of a file.
    #[error("this is a Git LFS pointer, not the model; run `git lfs pull`, or download the file itself")]
    GitLfsPointer,
    /// HTML.
    #[error("this is a web page (HTML), not the model; download from the page's raw or download link")]
    WebPage,
    /// Anything compressed with gzip.
    #[error("this file is compressed with gzip; unpack it first, with `gunzip` or `tar xf`")]
    Gzip,
    /// A zip archive, such as a `.task` bundle.
    #[error(
        "this is a zip archive; if it is a .task bundle, load a .tflite file from it; if it is a Keras or PyTorch model, convert it to .tflite"
    )]
    Zip,
    /// A Keras model.
    #[error("this is an HDF5 file, as Keras writes; convert it with `tf.lite.TFLiteConverter.from_keras_model`")]
    Hdf5,
    /// A `.litertlm` bundle.
    #[error("this is a language model (.litertlm); open it with `rulite_lm::LanguageModel`")]
    LiteRtLm,
    /// A model for llama.cpp.
    #[error("this is a GGUF file, made for llama.cpp; export the original model to .tflite")]
    Gguf,
    /// Weights in the safetensors format.
    #[error("this looks like a safetensors file, which holds weights only; export the whole model to .tflite")]
    Safetensors,
    /// An ONNX or TensorFlow model, most likely.
    #[error("this looks like a protocol buffer, such as an ONNX or TensorFlow model; convert it to .tflite")]
    ProtocolBuffer,
    /// A JPEG or PNG picture.
    #[error("this is a picture, which a model may take as its input; name the .tflite file here")]
    Picture,
    /// A `.npy` file.
    #[error("this is a NumPy array, which a model may take as its input; name the .tflite file here")]
    Array,
    /// A WAV, FLAC, MP3 or Ogg file.
    #[error("this is sound, which a model may take as its input; name the .tflite file here")]
    Sound,
    /// Plain text, such as labels or a table.
    #[error("this is not a .tflite model but text, such as labels or a table; name the .tflite file here")]
    Text,
    /// None of the others.
    #[error("this is not a .tflite model: bytes 4 to 7 are not `TFL3`; check the path, or export the model again")]
    Unknown,
}

impl ForeignFile {
    pub(crate) fn recognize(bytes: &[u8]) -> Self {
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
        let opens_with = |tag: &[u8]| text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
        match bytes {
            [] => Self::Empty,
            [0x1f, 0x8b, ..] => Self::Gzip,
            // MediaPipe puts zeros before a bundle, to align the models in it.
            _ if (0..=4).any(|zeros| bytes.starts_with(&b"\0\0\0\0PK\x03\x04"[4 - zeros..])) => Self::Zip,
            [0xff, 0xd8, 0xff, ..] | [0x89, b'P', b'N', b'G', ..] => Self::Picture,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::Picture,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..]
            | [b'f', b'L', b'a', b'C', ..]
            | [b'O', b'g', b'g', b'S', ..]
            | [b'I', b'D', b'3', 2..=4, ..] => Self::Sound,
            _ if bytes.starts_with(b"\x93NUMPY") => Self::Array,
            _ if bytes.starts_with(b"\x89HDF\r\n\x1a\n") => Self::Hdf5,
            _ if bytes.starts_with(b"LITERTLM") => Self::LiteRtLm,
            _ if bytes.starts_with(b"GGUF") => Self::Gguf,
            _ if opens_with(b"version https://git-lfs") => Self::GitLfsPointer,
            _ if opens_with(b"<!doctype html") || opens_with(b"<html") => Self::WebPage,
            // The length of a JSON header, then the header.
            [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] => Self::Safetensors,
            // A small version number in field 1, then a length-delimited field.
            [0x08, 1..=0x1f, tag, ..] if tag & 7 == 2 => Self::ProtocolBuffer,
            _ if bytes.len() > 8
                && bytes.iter().take(64).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) =>
            {
                Self::Text
            }
            _ => Self::Unknown,
        }
    }
}
