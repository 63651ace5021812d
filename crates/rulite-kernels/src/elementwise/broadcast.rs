//! Broadcasting, reduced to runs of equal length.
//!
//! The output is walked in blocks that fit the first-level cache. An input that repeats within a block is written out into
//! a tile, which is kept for as long as the following blocks repeat it alike. So a kernel sees long, plain runs even where
//! three channels, or one scalar, are spread over an image. Where it can, a kernel takes an input that stands still
//! along the last dimension as it is, a line at a time.

use rulite_cpu::Isa;
use rulite_cpu::internal::Lines;
use rulite_tensor::Shape;

use super::kernel::{Run, Work, elements, elements_mut};
use crate::Result;
use crate::shapes::broadcast_shapes;

const TILE_BYTES: usize = 4096;

/// Clearing a whole tile would take longer than the arithmetic on a few elements.
const SMALL_TILE_BYTES: usize = 1024;

/// Shorter lines, and fewer elements in all the lines of a call, would not repay the call.
const SHORTEST_LINE: usize = 32;
const FEWEST_IN_LINES: usize = 256;

/// How the elements of `N` inputs line up with those of the output.
pub(crate) struct Broadcast<const N: usize> {
    shape: Shape,
    /// The output's dimensions without ones, and with neighbours merged where every input allows it.
    dims: Shape,
    /// For each input, the elements between neighbours along each of `dims`: zero where it repeats.
    strides: [Shape; N],
}

impl<const N: usize> Broadcast<N> {
    pub(crate) fn new(inputs: [&Shape; N]) -> Result<Self> {
        let shape = inputs.iter().try_fold(Shape::scalar(), |shape, input| broadcast_shapes(&shape, input))?;
        shape.check()?;
        let (mut dims, mut strides) = (Shape::scalar(), [(); N].map(|()| Shape::scalar()));
        let (mut inner_repeats, mut inner_elements) = (None, [1; N]);
        for (from_end, &dim) in shape.iter().rev().enumerate().filter(|&(_, &dim)| dim != 1) {
            let repeats = inputs.map(|input| input.iter().rev().nth(from_end).is_none_or(|&dim| dim == 1));
            match dims.last_mut() {
                Some(inner) if inner_repeats == Some(repeats) => *inner *= dim,
                _ => {
                    dims.push(dim);
                    (0..N)
                        .for_each(|input| strides[input].push(if repeats[input] { 0 } else { inner_elements[input] }));
                }
            }
            (0..N).filter(|&input| !repeats[input]).for_each(|input| inner_elements[input] *= dim);
            inner_repeats = Some(repeats);
        }
        dims.reverse();
        strides.iter_mut().for_each(|strides| strides.reverse());
        Ok(Self { shape, dims, strides })
    }

    /// The output's shape.
    pub(crate) fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Whether an input has fewer elements than the output.
    pub(crate) fn repeats(&self, input: usize) -> bool {
        self.strides[input].contains(&0)
    }

    /// Which element of each input belongs to this element of the output.
    pub(crate) fn offsets(&self, mut position: usize) -> [usize; N] {
        let mut offsets = [0; N];
        for (axis, &dim) in self.dims.iter().enumerate().rev() {
            (0..N).for_each(|input| offsets[input] += position % dim * self.strides[input][axis]);
            position /= dim;
        }
        offsets
    }

    /// The length of the last dimension, and each input's stride along it.
    pub(crate) fn innermost(&self) -> (usize, [usize; N]) {
        (
            self.dims.last().copied().unwrap_or(1),
            self.strides.each_ref().map(|strides| strides.last().copied().unwrap_or(0)),
        )
    }

    /// The lines of the last two dimensions, if one of two inputs stands still along them and they are worth a call.
    pub(super) fn lines(&self) -> Option<Lines> {
        let ((len, steps), outer) = (self.innermost(), self.dims.len().checked_sub(2));
        let repeated = steps.iter().position(|&step| step == 0).filter(|_| N == 2)?;
        let pitches = [0, 1].map(|input| outer.map_or(0, |axis| self.strides[input][axis]));
        let is_long = outer.is_none_or(|axis| len >= SHORTEST_LINE && self.dims[axis] * len >= FEWEST_IN_LINES);
        is_long.then_some(Lines { len, repeated, pitches })
    }

    /// Calls `kernel` on the [`lines`](Self::lines) of `whole`, whose inputs are entire. Elements take `size` bytes.
    pub(super) fn walk_lines(&self, lines: Lines, whole: Run<'_, N>, size: usize, kernel: &dyn Work<N>) {
        let Run { isa, mut start, inputs: sources, mut output, .. } = whole;
        let plane = self.dims.iter().rev().take(2).product::<usize>();
        while !output.is_empty() {
            // A thread's share may start and end within a line.
            let left = (output.len() / size).min(plane - start % plane);
            let len = left.min(lines.len - start % lines.len);
            let count = if len == lines.len { left / len * len } else { len };
            let (offsets, (block, rest)) = (self.offsets(start), output.split_at_mut(count * size));
            let inputs = std::array::from_fn(|input| Some(&sources[input]?[offsets[input] * size..]));
            kernel.run(Run { isa, start, inputs, output: block, lines: Some(Lines { len, ..lines }) });
            (start, output) = (start + count, rest);
        }
    }

    /// The blocks for inputs whose elements take `sizes` bytes. There must be elements, and an input that repeats.
    pub(super) fn blocks(&self, sizes: [usize; N]) -> Blocks<'_, N> {
        let capacity = TILE_BYTES / sizes.into_iter().fold(1, usize::max);
        let (mut axis, mut slice_len) = (self.dims.len() - 1, 1);
        while axis > 0 && slice_len * self.dims[axis] <= capacity {
            slice_len *= self.dims[axis];
            axis -= 1;
        }
        // A multiple of sixteen slices keeps vectors whole and aligned.
        let fitting = capacity / slice_len;
        Blocks {
            broadcast: self,
            sizes,
            axis,
            slice_len,
            slices: if fitting > 16 { fitting / 16 * 16 } else { fitting },
        }
    }
}

/// A division of the output into blocks, each of some neighbouring slices along one axis.
pub(super) struct Blocks<'a, const N: usize> {
    broadcast: &'a Broadcast<N>,
    sizes: [usize; N],
    axis: usize,
    /// The elements in a slice.
    pub(super) slice_len: usize,
    /// The most slices in a block.
    slices: usize,
}

impl<const N: usize> Blocks<'_, N> {
    /// Calls `kernel` on the blocks of `whole`, whose output is any whole number of slices and whose inputs are entire.
    pub(super) fn walk(&self, whole: Run<'_, N>, output_size: usize, kernel: &dyn Work<N>) {
        if self.sizes.iter().all(|size| whole.output.len() / output_size * size <= SMALL_TILE_BYTES) {
            self.walk_with::<SMALL_TILE_BYTES>(whole, output_size, kernel);
        } else {
            self.walk_with::<TILE_BYTES>(whole, output_size, kernel);
        }
    }

    #[inline(never)]
    fn walk_with<const BYTES: usize>(&self, whole: Run<'_, N>, output_size: usize, kernel: &dyn Work<N>) {
        let Run { isa, mut start, inputs: sources, mut output, .. } = whole;
        let (dims, mut tiles) = (&self.broadcast.dims[self.axis..], [const { None::<Tile<BYTES>> }; N]);
        while !output.is_empty() {
            let slices = self.slices.min(dims[0] - start / self.slice_len % dims[0]);
            let len = (slices * self.slice_len).min(output.len() / output_size);
            let (offsets, mut inputs) = (self.broadcast.offsets(start), [None; N]);
            for (index, tile) in tiles.iter_mut().enumerate() {
                let Some(source) = sources[index] else { continue };
                let (size, strides) = (self.sizes[index], &self.broadcast.strides[index][self.axis..]);
                let (offset, bytes) = (offsets[index] * size, len * size);
                let repeats = strides[usize::from(len == self.slice_len)..].contains(&0);
                inputs[index] = Some(if repeats {
                    let tile = tile.get_or_insert_with(|| Tile { bytes: [0; BYTES], offset, filled: 0 });
                    if tile.offset != offset || tile.filled < bytes {
                        (tile.offset, tile.filled) = (offset, bytes);
                        expand(isa, size, &dims[1..], strides, &source[offset..], &mut tile.bytes[..bytes]);
                    }
                    &tile.bytes[..bytes]
                } else {
                    &source[offset..offset + bytes]
                });
            }
            let (block, rest) = output.split_at_mut(len * output_size);
            kernel.run(Run::new(isa, start, inputs, block));
            (start, output) = (start + len, rest);
        }
    }
}

/// One input's elements for a block.
#[repr(C, align(64))]
struct Tile<const BYTES: usize> {
    bytes: [u8; BYTES],
    /// Where in the input they start.
    offset: usize,
    filled: usize,
}

/// Fills `to` with slices of shape `inner`. `strides` has one entry for the step between slices, then those of `inner`.
fn expand(isa: Isa, size: usize, inner: &[usize], strides: &[usize], from: &[u8], to: &mut [u8]) {
    let slice_bytes = inner.iter().product::<usize>() * size;
    match strides {
        [0] => spread(isa, size, to.len() / size, from, to),
        [_] => to.copy_from_slice(&from[..to.len()]),
        [1, 0] => spread(isa, size, inner[0], from, to),
        [0, ..] => {
            expand(isa, size, &inner[1..], &strides[1..], from, &mut to[..slice_bytes]);
            let mut filled = slice_bytes;
            while filled < to.len() {
                to.copy_within(..filled.min(to.len() - filled), filled);
                filled *= 2;
            }
        }
        _ => {
            for (index, slice) in to.chunks_exact_mut(slice_bytes).enumerate() {
                expand(isa, size, &inner[1..], &strides[1..], &from[index * strides[0] * size..], slice);
            }
        }
    }
}

/// Writes each element of `from` `times` times, until `to` is full.
fn spread(isa: Isa, size: usize, times: usize, from: &[u8], to: &mut [u8]) {
    fn of<T: bytemuck::Pod>(isa: Isa, times: usize, from: &[u8], to: &mut [u8]) {
        isa.vectorize(
            #[inline(always)]
            || {
                for (run, &element) in elements_mut::<T>(to).chunks_exact_mut(times).zip(elements(from)) {
                    // `fill` may be compiled apart, for the baseline instruction set.
                    for slot in run {
                        *slot = element;
                    }
                }
            },
        );
    }
    match size {
        1 => of::<u8>(isa, times, from, to),
        2 => of::<u16>(isa, times, from, to),
        4 => of::<u32>(isa, times, from, to),
        // A complex number is aligned only as its parts are.
        8 => of::<[u32; 2]>(isa, times, from, to),
        _ => of::<[u32; 4]>(isa, times, from, to),
    }
}
