//! Planned Fourier transforms that work in a node's scratch.

use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};
use rulite_tensor::Complex32;

use crate::error::ensure;
use crate::{Error, PrepareNode, Result, Scratch};

/// A plan's tables grow with the length, and cannot be allocated fallibly.
const LONGEST_POWER_OF_TWO: usize = 1 << 22;
/// Other lengths, which LiteRT refuses, can be many times as slow.
const LONGEST_OTHER: usize = 1 << 16;

pub(super) fn check_length(len: usize) -> Result<()> {
    ensure!(
        (1..=if len.is_power_of_two() { LONGEST_POWER_OF_TWO } else { LONGEST_OTHER }).contains(&len),
        "the transform's length is {len}, but must be from 1 to {LONGEST_OTHER}, or a power of two up to \
         {LONGEST_POWER_OF_TWO}"
    );
    Ok(())
}

/// From `len` real samples to the `len / 2 + 1` bins of their spectrum that are not mirror images.
pub(super) struct RealFft(Arc<dyn RealToComplex<f32>>);

impl RealFft {
    /// Plans for a checked length, unless `last` was made for it, and reserves the scratch for one [`start`](Self::start).
    pub(super) fn prepare(node: &mut PrepareNode<'_>, len: usize, last: Option<Self>) -> Self {
        let plan = last
            .filter(|last| last.0.len() == len)
            .map_or_else(|| RealFftPlanner::new().plan_fft_forward(len), |last| last.0);
        node.reserve_scratch::<f32>(len);
        node.reserve_scratch::<Complex32>(plan.get_scratch_len());
        Self(plan)
    }

    pub(super) fn start<'a>(&'a self, scratch: &mut Scratch<'a>) -> Result<RealTransform<'a>> {
        Ok(RealTransform {
            plan: &*self.0,
            frame: scratch.take(self.0.len())?,
            work: scratch.take(self.0.get_scratch_len())?,
        })
    }
}

/// A [`RealFft`] with its working memory.
pub(super) struct RealTransform<'a> {
    plan: &'a dyn RealToComplex<f32>,
    frame: &'a mut [f32],
    work: &'a mut [Complex32],
}

impl RealTransform<'_> {
    /// Transforms `samples`, cut or padded with zeros to the planned length.
    pub(super) fn apply(
        &mut self,
        samples: impl ExactSizeIterator<Item = f32>,
        spectrum: &mut [Complex32],
    ) -> Result<()> {
        let (filled, padding) = self.frame.split_at_mut(samples.len().min(self.plan.len()));
        filled.iter_mut().zip(samples).for_each(|(slot, sample)| *slot = sample);
        padding.fill(0.0);
        self.plan.process_with_scratch(self.frame, spectrum, self.work).map_err(|error| Error::Other(error.into()))
    }
}

/// The transform of each column of a complex matrix.
pub(super) struct ColumnFft(Arc<dyn rustfft::Fft<f32>>);

impl ColumnFft {
    /// As [`RealFft::prepare`].
    pub(super) fn prepare(node: &mut PrepareNode<'_>, rows: usize, last: Option<Self>) -> Self {
        let plan = last
            .filter(|last| last.0.len() == rows)
            .map_or_else(|| rustfft::FftPlanner::new().plan_fft_forward(rows), |last| last.0);
        node.reserve_scratch::<Complex32>(rows + plan.get_inplace_scratch_len());
        Self(plan)
    }

    /// Transforms, in place, consecutive matrices of the planned height and this width.
    pub(super) fn apply(&self, matrices: &mut [Complex32], width: usize, scratch: &mut Scratch<'_>) -> Result<()> {
        let rows = self.0.len();
        let (column, work) = scratch.take(rows + self.0.get_inplace_scratch_len())?.split_at_mut(rows);
        for matrix in matrices.chunks_exact_mut(rows * width) {
            for first in 0..width {
                column.iter_mut().zip(matrix[first..].iter().step_by(width)).for_each(|(to, from)| *to = *from);
                self.0.process_with_scratch(column, work);
                matrix[first..].iter_mut().step_by(width).zip(&*column).for_each(|(to, from)| *to = *from);
            }
        }
        Ok(())
    }
}
