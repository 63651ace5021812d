//! The fields of a SentencePiece model that encoding needs.

#[derive(prost::Message)]
pub(super) struct File {
    #[prost(message, repeated, tag = "1")]
    pub(super) pieces: Vec<Piece>,
    #[prost(message, required, tag = "2")]
    pub(super) training: Training,
    #[prost(message, required, tag = "3")]
    pub(super) normalization: Normalization,
}

#[derive(prost::Message)]
pub(super) struct Piece {
    #[prost(string, tag = "1")]
    pub(super) text: String,
    /// Of two merges, the one with the higher score comes first.
    #[prost(float, tag = "2")]
    pub(super) score: f32,
    #[prost(enumeration = "Kind", tag = "3")]
    pub(super) kind: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, prost::Enumeration)]
pub(super) enum Kind {
    Normal = 1,
    Unknown = 2,
    /// It stands for no text, as the start token does.
    Control = 3,
    /// It is neither normalized nor merged.
    UserDefined = 4,
    /// It is merged like any other, but never given.
    Unused = 5,
    Byte = 6,
}

impl Piece {
    /// What a piece such as `<0xC3>` stands for.
    pub(super) fn byte(&self) -> Option<u8> {
        u8::from_str_radix(self.text.get(3..5).filter(|_| self.kind() == Kind::Byte)?, 16).ok()
    }
}

#[derive(prost::Message)]
pub(super) struct Training {
    #[prost(int32, tag = "3")]
    pub(super) algorithm: i32,
    #[prost(bool, tag = "24")]
    pub(super) spaces_end_words: bool,
}

impl Training {
    pub(super) const BYTE_PAIRS: i32 = 2;
}

#[derive(prost::Message)]
pub(super) struct Normalization {
    #[prost(bytes, tag = "2")]
    pub(super) rules: Vec<u8>,
    #[prost(bool, optional, tag = "3", default = true)]
    pub(super) adds_space: Option<bool>,
    #[prost(bool, optional, tag = "4", default = true)]
    pub(super) trims_spaces: Option<bool>,
    #[prost(bool, optional, tag = "5", default = true)]
    pub(super) marks_spaces: Option<bool>,
}
