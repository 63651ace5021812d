//! A file's worth of values for one input, one for each run.

use anyhow::Result;
use rulite::{Tensor, TensorInfo};

use crate::number;

/// Which part of its file a run was on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    /// A table's, counted from 1 without the heading.
    Row(usize),
    /// A clip's, from one second to another.
    #[cfg_attr(not(feature = "sound"), expect(dead_code))]
    Window([f64; 2]),
}

/// Stretches of one list of real numbers. Zeros follow the list.
pub(super) struct Series<T> {
    pub(super) info: TensorInfo,
    pub(super) reals: Vec<T>,
    /// Each with its first number's position.
    pub(super) parts: Vec<(Part, usize)>,
}

/// A [`Series`] of any type.
pub(super) trait Parts {
    fn len(&self) -> usize;

    fn get(&self, index: usize) -> Result<(Part, Tensor)>;
}

impl<T: Copy + Into<f64>> Parts for Series<T> {
    fn len(&self) -> usize {
        self.parts.len()
    }

    fn get(&self, index: usize) -> Result<(Part, Tensor)> {
        let (part, start) = self.parts[index];
        let reals = self.reals[start..].iter().map(|&real| real.into()).chain(std::iter::repeat(0.0));
        Ok((part, number::from_reals(self.info.clone(), &mut reals.take(self.info.shape.elements()))?))
    }
}
