//! Reductions over any set of axes.

mod combine;
mod extreme;
pub(crate) mod fold;
#[cfg(test)]
pub(crate) mod tests;

pub use combine::{Combine, Max, Min, Number, Product, Sum};
pub use extreme::{Along, Extreme};
use fold::fold;
use rulite_tensor::{Element, Result};
use smallvec::SmallVec;

use crate::{Cpu, Isa, Scratch};

/// About how many elements a cycle takes in.
const ELEMENTS_PER_CYCLE: usize = 8;

/// The way through a tensor that combines some axes and keeps the others.
///
/// Neighbouring axes of one kind are merged. Each that is combined then takes a pass, the longest first, so that later
/// passes have little to do.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// Each one's length and whether it is combined, outermost first.
    axes: Axes,
    /// There is at least one.
    passes: SmallVec<[Pass; 1]>,
}

type Axes = SmallVec<[(usize, bool); 4]>;

/// A stack of matrices, whose rows are combined.
#[derive(Clone, Copy, Debug)]
struct Pass {
    matrices: usize,
    rows: usize,
    width: usize,
}

fn elements<'a>(axes: impl IntoIterator<Item = &'a (usize, bool)>) -> usize {
    axes.into_iter().map(|&(len, _)| len).fold(1, usize::saturating_mul)
}

impl Reduction {
    /// Takes each axis's length and whether it is combined, outermost first.
    pub fn new(given: impl IntoIterator<Item = (usize, bool)>) -> Self {
        let mut axes = Axes::new();
        for (len, combined) in given.into_iter().filter(|&(len, _)| len != 1) {
            match axes.last_mut() {
                Some(last) if last.1 == combined => last.0 *= len,
                _ => axes.push((len, combined)),
            }
        }
        let (mut left, mut passes) = (axes.clone(), SmallVec::new());
        while let Some(axis) = (0..left.len()).filter(|&axis| left[axis].1).max_by_key(|&axis| left[axis].0) {
            let (rows, _) = left.remove(axis);
            passes.push(Pass { matrices: elements(&left[..axis]), rows, width: elements(&left[axis..]) });
        }
        if passes.is_empty() {
            passes.push(Pass { matrices: 1, rows: 1, width: elements(&axes) });
        }
        Self { axes, passes }
    }

    /// How many elements go into each total.
    pub fn terms(&self) -> usize {
        elements(self.axes.iter().filter(|&&(_, combined)| combined))
    }

    /// Where the elements of one total lie, in row-major order.
    pub fn offsets_of(&self, total: usize) -> impl Iterator<Item = usize> {
        (0..self.terms()).map(move |term| {
            let (mut indices, mut offset, mut stride) = ([total, term], 0, 1);
            for &(len, combined) in self.axes.iter().rev() {
                let index = &mut indices[usize::from(combined)];
                (offset, *index, stride) = (offset + *index % len * stride, *index / len, stride * len);
            }
            offset
        })
    }

    /// The scratch that [`run`](Self::run) takes for totals of type `U`.
    pub fn scratch_len<U>(&self, cpu: &Cpu) -> usize {
        let each = |pass: &Pass| Scratch::bytes_for::<U>(pass.totals().saturating_mul(pass.bands(cpu)));
        self.passes.iter().map(each).fold(0, usize::saturating_add)
    }

    /// Combines the elements of `input`, of which there are some, into totals. It leaves them in `scratch`.
    pub fn run<'a, C: Combine, T: Element, U: Number + From<T>>(
        &self,
        cpu: &Cpu,
        input: &[T],
        scratch: &mut Scratch<'a>,
    ) -> Result<&'a mut [U]> {
        let merge = |totals: &mut [U], more: &[U]| {
            totals.iter_mut().zip(more).for_each(|(total, &value)| *total = C::apply::<U>(*total, value));
        };
        let totals = self.passes[0].run(cpu, fold::<C, T, U>, merge, input, scratch)?;
        self.passes[1..].iter().try_fold(totals, |totals, pass| pass.run(cpu, fold::<C, U, U>, merge, totals, scratch))
    }
}

impl Pass {
    fn totals(self) -> usize {
        self.matrices.saturating_mul(self.width)
    }

    /// Where there are too few matrices to go round, each thread takes a band of rows and has totals of its own.
    fn bands(self, cpu: &Cpu) -> usize {
        if self.matrices >= cpu.threads() {
            return 1;
        }
        let cycles = self.totals().saturating_mul(self.rows) / ELEMENTS_PER_CYCLE;
        cycles.div_ceil(cpu.chunk_len(cycles, 1, 1)).min(cpu.threads()).min(self.rows.isqrt()).max(1)
    }

    /// It takes its loops as pointers, so that one copy serves every way to combine these types.
    #[inline(never)]
    fn run<'a, T: Element, U: Element>(
        self,
        cpu: &Cpu,
        fold: fn(Isa, &[T], [usize; 2], &mut [U]),
        merge: fn(&mut [U], &[U]),
        input: &[T],
        scratch: &mut Scratch<'a>,
    ) -> Result<&'a mut [U]> {
        let (Self { rows, width, .. }, count, bands) = (self, self.totals(), self.bands(cpu));
        let totals = scratch.take::<U>(count.saturating_mul(bands))?;
        let chunk_len = if bands > 1 { width } else { cpu.chunk_len(count, width, rows / ELEMENTS_PER_CYCLE) };
        cpu.for_each_chunk(totals, chunk_len, |start, totals| {
            let (band, first) = (start / count, start % count * rows);
            let [top, bottom] = [band, band + 1].map(|band| rows * band / bands);
            let input = &input[first + top * width..][..(bottom - top) * totals.len()];
            fold(cpu.isa(), input, [bottom - top, width], totals);
        });
        let (totals, other_bands) = totals.split_at_mut(count);
        other_bands.chunks_exact(count).for_each(|band| merge(totals, band));
        Ok(totals)
    }
}
