//! Reductions over any set of axes.

mod combine;
mod extreme;
pub(crate) mod fold;
#[cfg(test)]
pub(crate) mod tests;

pub use combine::{Combine, Max, Min, Number, Product, Sum};
pub use extreme::{Along, Extreme};
use fold::{fold_columns, fold_rows};
use rulite_tensor::Result;
use smallvec::SmallVec;

use crate::{Cpu, Scratch};

/// About how many elements a cycle takes in.
const ELEMENTS_PER_CYCLE: usize = 8;

/// The way through a tensor that combines some axes and keeps the others.
///
/// Neighbouring axes of one kind are merged. The tensor is then a stack of matrices whose rows are combined; the
/// matrices of one group, usually just one, yield the same totals.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// The outer axes that are kept, innermost first. They number the groups.
    kept: Axes,
    /// The outer axes that are combined, innermost first. They number the matrices of a group.
    combined: Axes,
    rows: usize,
    width: usize,
}

/// Lengths and strides.
#[derive(Clone, Debug, Default)]
struct Axes(SmallVec<[(usize, usize); 2]>);

impl Axes {
    fn count(&self) -> usize {
        self.0.iter().map(|&(len, _)| len).product()
    }

    /// Where the element that is `index` in row-major order lies.
    fn offset(&self, mut index: usize) -> usize {
        let Some((&(_, outermost), inner)) = self.0.split_last() else { return 0 };
        let mut offset = 0;
        for &(len, stride) in inner {
            offset += index % len * stride;
            index /= len;
        }
        offset + index * outermost
    }
}

impl Reduction {
    /// Takes each axis's length, which must not be zero, and whether it is combined, outermost first.
    pub fn new(axes: impl IntoIterator<Item = (usize, bool)>) -> Self {
        let mut merged = SmallVec::<[(usize, bool); 4]>::new();
        for (len, combined) in axes.into_iter().filter(|&(len, _)| len != 1) {
            match merged.last_mut() {
                Some(last) if last.1 == combined => last.0 *= len,
                _ => merged.push((len, combined)),
            }
        }
        let mut inward = merged.into_iter().rev().peekable();
        let width = inward.next_if(|&(_, combined)| !combined).map_or(1, |(len, _)| len);
        let rows = inward.next().map_or(1, |(len, _)| len);
        let mut reduction = Self { kept: Axes::default(), combined: Axes::default(), rows, width };
        let mut stride = rows * width;
        for (len, combined) in inward {
            (if combined { &mut reduction.combined } else { &mut reduction.kept }).0.push((len, stride));
            stride *= len;
        }
        reduction
    }

    /// How many totals there are.
    pub fn totals(&self) -> usize {
        self.kept.count() * self.width
    }

    /// How many elements go into each total.
    pub fn terms(&self) -> usize {
        self.combined.count() * self.rows
    }

    /// Where the elements of one total lie, in row-major order.
    pub fn offsets_of(&self, total: usize) -> impl Iterator<Item = usize> {
        let matrices = self.matrices_of(total / self.width);
        matrices.flat_map(move |start| (0..self.rows).map(move |row| start + row * self.width + total % self.width))
    }

    /// The scratch that [`run`](Self::run) takes for totals of type `U`.
    pub fn scratch_len<U>(&self, cpu: &Cpu) -> usize {
        Scratch::bytes_for::<U>(self.totals().saturating_mul(self.bands(cpu)))
    }

    /// Combines the elements of `input` into totals, which it leaves in `scratch`.
    pub fn run<'a, C: Combine, T: Number, U: Number + From<T>>(
        &self,
        cpu: &Cpu,
        input: &[T],
        scratch: &mut Scratch<'a>,
    ) -> Result<&'a mut [U]> {
        let (&Self { rows, width, .. }, count, bands) = (self, self.totals(), self.bands(cpu));
        let totals = scratch.take::<U>(count.saturating_mul(bands))?;
        let chunk_len = if bands > 1 { count } else { cpu.chunk_len(count, width, self.terms() / ELEMENTS_PER_CYCLE) };
        cpu.for_each_chunk(totals, chunk_len, |start, totals| {
            totals.fill(C::identity());
            let (band, first_group) = (start / count, start % count / width);
            if width == 1 && bands == 1 && self.combined.0.is_empty() {
                return fold_rows::<C, T, U>(cpu.isa(), &input[start * rows..][..totals.len() * rows], totals);
            }
            let [top, bottom] = [band, band + 1].map(|band| (rows.div_ceil(bands) * band).min(rows) * width);
            let fold = if width == 1 { fold_rows::<C, T, U> } else { fold_columns::<C, T, U> };
            for (group, totals) in (first_group..).zip(totals.chunks_exact_mut(width)) {
                self.matrices_of(group).for_each(|start| fold(cpu.isa(), &input[start + top..start + bottom], totals));
            }
        });
        let (totals, other_bands) = totals.split_at_mut(count);
        for band in other_bands.chunks_exact(count) {
            totals.iter_mut().zip(band).for_each(|(total, &value)| *total = C::apply::<U>(*total, value));
        }
        Ok(totals)
    }

    fn matrices_of(&self, group: usize) -> impl Iterator<Item = usize> {
        let start = self.kept.offset(group);
        (0..self.combined.count()).map(move |matrix| start + self.combined.offset(matrix))
    }

    /// Where there are too few groups to go round, each thread takes a band of rows and has totals of its own.
    fn bands(&self, cpu: &Cpu) -> usize {
        let cycles = self.totals() * self.terms() / ELEMENTS_PER_CYCLE;
        let worth_sharing = cycles.div_ceil(cpu.chunk_len(cycles, 1, 1)).min(cpu.threads());
        if self.kept.count() < cpu.threads() { worth_sharing.min(self.rows.isqrt()).max(1) } else { 1 }
    }
}
