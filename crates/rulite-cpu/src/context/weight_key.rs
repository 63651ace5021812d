//! What identifies packed weights.

use std::any;
use std::hash::{Hash, Hasher};

use bytemuck::NoUninit;
use rulite_tensor::Constant;

/// Names one packed form of a constant: the constant's id, which is never reused, and everything else that went into
/// the packed bytes. Keys are compared in full, so there are no collisions.
#[derive(Clone, Debug)]
pub struct WeightKey {
    pub(super) constant: Constant,
    pub(super) layout_type: &'static str,
    pub(super) baked: Vec<u8>,
}

impl WeightKey {
    /// The key for `constant` packed as `layout` says. The type of `layout` is part of the key, and so is every byte
    /// that its `Hash` implementation writes.
    pub fn new<L: Hash>(constant: &Constant, layout: L) -> Self {
        let mut recorder = Recorder(Vec::new());
        layout.hash(&mut recorder);
        Self { constant: constant.clone(), layout_type: any::type_name::<L>(), baked: recorder.0 }
    }

    /// Adds values that are baked into the packed bytes, such as a bias or scales.
    #[must_use]
    pub fn with<T: NoUninit>(mut self, values: &[T]) -> Self {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.baked.extend(bytes.len().to_ne_bytes());
        self.baked.extend(bytes);
        self
    }
}

/// Keeps what a value would be hashed from.
struct Recorder(Vec<u8>);

impl Hasher for Recorder {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}
