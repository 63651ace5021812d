//! An exact product of bytes on an instruction that saturates. 64 products take five operations, where widening takes eight.
//!
//! The instruction adds two neighbouring products into an `i16`, and a tile adds two such sums before it widens them.
//! With the weights as the unsigned operand, nothing overflows if the four activations, taken from a *center*, add up to
//! less than 128 in either direction. In real layers nearly all do. A *group* of steps with any that do not is split: the
//! row keeps its lowest three bits, and an eighth of the rest goes on a list of *excess*, which a tile adds eight times over.
//!
//! Where the lists would be long, a band tries groups of one step, which are widened at once, and then the plain GEMM.
//! The packed weights are the GEMM's: a panel is rearranged while the layer runs, once for each block of rows.

mod rows;
#[cfg(test)]
mod tests;

use bytemuck::cast_slice_mut;

use self::rows::{Excess, ROWS, Staged, centers};
use super::band::Band;
use super::gemm::{Gemm, MANY_ROWS};
use super::geometry::Geometry;
use super::operands::Operands;
use super::pack::Panel;
use super::product::ProductKind;
use super::sink::{AnySink, Columns, IntegerSink, Rows, Sink};
use super::staging::stage;
use crate::Scratch;
use crate::isa::dispatch_bytes;
use crate::simd::{Ints, Simd, opaque};

/// The vectors in the widest panel.
const VECTORS: usize = 2;

/// With fewer rows, rearranging the weights would cost what the method saves.
const FEWEST_ROWS: usize = 16;

/// The fewest rows in a block, for which a panel is rearranged once.
const BLOCK_ROWS: usize = 96;

/// Sorting a row's steps out costs as much as this many channels save, and each of its segments this many products more.
const STAGING_CHANNELS: usize = 16;
const SEGMENT_PRODUCTS: usize = 1000;

/// The percentage of groups that may have excess, for groups of one and two steps.
const AFFORDABLE_PERCENT: [u64; 2] = [50, 20];

#[derive(Clone, Debug)]
pub(super) struct Clipped {
    pub(super) direct: Gemm,
    /// The steps of four bytes in a segment, and in all.
    segment_steps: usize,
    steps: usize,
    block_rows: usize,
    /// The groups of excess that a tile can have and still be faster than the next method, for groups of one and two steps.
    affordable: [usize; 2],
}

impl Clipped {
    /// `None` unless the instruction set and the layer are of the right kind, and the method could be faster.
    pub(super) fn new(geometry: &Geometry, direct: &Gemm) -> Option<Self> {
        const fn is_compiled<S: Simd>(_: S) -> bool {
            S::HAS_SHORT_BYTE_DOT && S::REGISTERS / 8 == VECTORS
        }
        let (packing, depth, channels) = (direct.packing, geometry.depth(), geometry.output_channels);
        let segment_len = depth / packing.segments;
        let is_fit = packing.product == ProductKind::Pairs
            && geometry.groups == 1
            && segment_len.is_multiple_of(4)
            && geometry.rows.output.saturating_mul(geometry.columns.output) >= FEWEST_ROWS
            && dispatch_bytes!(packing.isa, |simd| is_compiled(simd));
        let saved = depth
            .saturating_mul(channels.saturating_sub(STAGING_CHANNELS))
            .saturating_sub(SEGMENT_PRODUCTS * packing.segments);
        (is_fit && saved > 0).then(|| Self {
            direct: direct.clone(),
            segment_steps: segment_len / 4,
            steps: depth / 4,
            block_rows: direct.block_rows.max(BLOCK_ROWS).next_multiple_of(ROWS),
            affordable: AFFORDABLE_PERCENT
                .map(|percent| (saved as u64 * percent).div_ceil(400 * channels as u64) as usize),
        })
    }

    /// The steps from one staged row to the next, with room for what a segment's last vector spills.
    fn pitch(&self) -> usize {
        let lanes = self.direct.packing.lanes();
        self.steps - self.segment_steps + self.segment_steps.next_multiple_of(lanes)
    }

    /// The lanes of a block's rows, of its lists, and of a panel.
    fn lens(&self) -> [usize; 3] {
        let lanes = self.direct.packing.lanes();
        let excess = ROWS * self.steps + self.block_rows * self.affordable[1];
        [self.block_rows * self.pitch(), excess * size_of::<Excess>() / 4, self.steps * VECTORS * lanes]
    }

    pub(super) fn scratch_bytes(&self, geometry: &Geometry, rows: usize) -> usize {
        let direct = self.direct.window_bytes(geometry, rows);
        let padded = if geometry.is_padded() { Scratch::bytes_for::<u8>(direct / 2) } else { 0 };
        self.lens().map(Scratch::bytes_for::<i32>).into_iter().fold(padded, usize::saturating_add).max(direct)
    }

    /// # Safety
    /// As for [`Layer::compute`](super::Layer::compute), and `sink` was made for the band.
    pub(super) unsafe fn compute(
        &self,
        geometry: &Geometry,
        band: &Band<'_>,
        operands: &Operands<'_>,
        sink: AnySink<'_>,
        scratch: &mut [u8],
    ) {
        let (isa, integers) = (self.direct.packing.isa, sink.into_integer());
        // SAFETY: the conditions are the same, and the direct kernel's scratch is part of this one's.
        unsafe {
            let is_done = dispatch_bytes!(isa, |simd| {
                (self.segment_steps.is_multiple_of(2)
                    && self.try_band::<_, 2>(simd, geometry, band, operands, integers, scratch))
                    || self.try_band::<_, 1>(simd, geometry, band, operands, integers, scratch)
            });
            if !is_done {
                self.direct.compute(geometry, band, operands, sink, scratch);
            }
        }
    }

    /// Computes the band in groups of `G` steps, unless its first rows have too much excess.
    ///
    /// # Safety
    /// As for [`compute`](Self::compute), and a segment is whole groups.
    #[inline(always)]
    unsafe fn try_band<'a, S: Simd, const G: usize>(
        &self,
        simd: S,
        geometry: &Geometry,
        band: &Band<'_>,
        operands: &Operands<'a>,
        sink: IntegerSink<'a>,
        mut scratch: &mut [u8],
    ) -> bool {
        if const { !S::HAS_SHORT_BYTE_DOT } {
            return false;
        }
        let (packing, packed) = (&self.direct.packing, operands.weights);
        let [activations, excess, weights] = self.lens().map(|len| {
            cast_slice_mut::<_, i32>(scratch.split_off_mut(..Scratch::bytes_for::<i32>(len)).unwrap_or_default())
        });
        let (input, flip) = if geometry.is_padded() {
            stage(packing.isa, ProductKind::Quads, geometry, band, &operands.stage, scratch);
            (&*scratch, 0)
        } else {
            let first_row = band.rows.start * geometry.rows.stride - band.first_input_row;
            (&band.input[first_row * geometry.columns.input * geometry.input_channels..], sink.flip())
        };
        let sink = sink.with_weight_sums(packing.sums(packed), centers(G));
        let mut staged = Staged::new(activations, bytemuck::pod_align_to_mut(excess).1, self.pitch());
        let (pixels, mut first) = (band.rows.len() * geometry.columns.output, 0);
        let most = pixels.div_ceil(pixels.div_ceil(self.block_rows)).next_multiple_of(ROWS).min(self.block_rows);
        let mut offsets = [0; MANY_ROWS];
        while first < pixels {
            let offsets = &mut offsets[..most.min(pixels - first)];
            self.direct.window_starts(geometry, first).fill(offsets);
            let is_sparse = simd.enter(
                #[inline(always)]
                || staged.fill::<S, G>(simd, self, (input, flip), offsets, (&sink, first)),
            );
            if !is_sparse {
                return false;
            }
            let mut sink = sink;
            (sink.row_terms, sink.first_term) = (&staged.terms, first);
            for panel in band.parts.clone().map(|index| packing.panel(index)) {
                // SAFETY: the staged rows and the panel are the band's, and `weights` has room for the widest panel.
                unsafe {
                    match panel.vectors {
                        VECTORS => {
                            self.multiply::<S, G, VECTORS>(simd, &panel, (packed, weights), &staged, first, &sink)
                        }
                        _ => self.multiply::<S, G, 1>(simd, &panel, (packed, weights), &staged, first, &sink),
                    }
                }
            }
            first += staged.rows;
        }
        true
    }

    /// Multiplies the staged rows, which are the sink's from `first` on, by a panel of `V` vectors.
    ///
    /// # Safety
    /// Those rows and the panel's columns lie within the sink's. `weights` has room for `V` vectors at each step.
    #[inline(always)]
    unsafe fn multiply<S: Simd, const G: usize, const V: usize>(
        &self,
        simd: S,
        panel: &Panel,
        (packed, weights): (&[u8], &mut [i32]),
        staged: &Staged<'_>,
        first: usize,
        sink: &IntegerSink<'_>,
    ) {
        let (steps, pitch, weights) = (self.steps, self.pitch(), weights.as_mut_ptr());
        let pairs = packed[panel.offset..][..4 * steps * V * S::LANES].as_ptr_range();
        let columns = Columns { first: panel.channels.start, last: panel.channels.len() - (V - 1) * S::LANES };
        // The next panel is fetched meanwhile, a few lines for each tile.
        let lines = if self.direct.is_resident && first > 0 {
            0
        } else {
            (steps * V * S::LANES / 16).div_ceil(staged.rows.div_ceil(ROWS))
        };
        simd.enter(
            #[inline(always)]
            // SAFETY: the panel has two of the GEMM's steps for each of these, and the tiles have just the staged rows.
            move || unsafe {
                unsigned_quads::<S, V>(simd, pairs.start.cast(), steps, weights);
                let (sink, mut ahead) = (*sink, pairs.end);
                let start = sink.start::<S, V>(simd, columns);
                for index in 0..staged.rows.div_ceil(ROWS) {
                    for _ in 0..lines {
                        simd.prefetch(ahead);
                        ahead = ahead.wrapping_add(64);
                    }
                    let (top, (activations, excess)) = (opaque(index * ROWS), staged.tile(index));
                    if top + ROWS <= staged.rows {
                        let mut sums = [start; ROWS];
                        sink.adjust(simd, &mut sums, first + top, columns);
                        accumulate::<S, G, ROWS, V>(
                            simd,
                            (activations, [steps, pitch]),
                            (excess, 0),
                            weights,
                            &mut sums,
                        );
                        sink.finish(simd, sums, Rows { first: first + top, pitch: 1 }, columns);
                        continue;
                    }
                    for row in 0..staged.rows - top {
                        let mut sums = [start];
                        sink.adjust(simd, &mut sums, first + top + row, columns);
                        accumulate::<S, G, 1, V>(
                            simd,
                            (activations.add(row * pitch), [steps, pitch]),
                            (excess, row),
                            weights,
                            &mut sums,
                        );
                        sink.finish(simd, sums, Rows { first: first + top + row, pitch: 1 }, columns);
                    }
                }
            },
        );
    }
}

/// Gives each lane the weights of two of the GEMM's steps, raised by 128.
///
/// # Safety
/// `V` vectors of pairs are readable for twice `steps` steps, and `V` vectors of quads are writable for `steps`.
#[inline(always)]
unsafe fn unsigned_quads<S: Simd, const V: usize>(simd: S, pairs: *const u16, steps: usize, quads: *mut i32) {
    for step in 0..steps {
        for vector in 0..V {
            // SAFETY: `step` is below `steps`, and `vector` below `V`.
            unsafe {
                let from = pairs.add((2 * step * V + vector) * S::LANES);
                let (first, second) = (simd.read(from, S::LANES), simd.read(from.add(V * S::LANES), S::LANES));
                let raised = (first | second.shift_left(simd.splat_int(16))) ^ simd.splat_int(0x8080_8080_u32 as i32);
                simd.write(raised, quads.add((step * V + vector) * S::LANES), S::LANES);
            }
        }
    }
}

/// Adds the products of `R` rows, and those of their excess, which has them from some row of its tile on. The rows come
/// with their steps and their pitch.
///
/// # Safety
/// Those steps are readable, and are whole groups of `G`. The weights have `V` vectors for each, and the excess names only
/// those groups.
#[inline(always)]
unsafe fn accumulate<S: Simd, const G: usize, const R: usize, const V: usize>(
    simd: S,
    (activations, [steps, pitch]): (*const i32, [usize; 2]),
    (excess, first): (&[[Excess; ROWS]], usize),
    weights: *const i32,
    sums: &mut [[S::I32; V]; R],
) {
    let (once, eight_times) = (simd.splat_int(0x0001_0001), simd.splat_int(0x0008_0008));
    // SAFETY: every step is below `steps`, `row` below `R` and `vector` below `V`.
    unsafe {
        let weights_at = {
            #[inline(always)]
            |first: usize| {
                let mut lanes = [[once; V]; G];
                for (index, lanes) in lanes.as_flattened_mut().iter_mut().enumerate() {
                    *lanes = simd.read(weights.add((first * V + index) * S::LANES), S::LANES);
                }
                lanes
            }
        };
        let add = {
            #[inline(always)]
            |sums: &mut [S::I32; V], weights: [[S::I32; V]; G], activations: *const i32, times: S::I32| {
                for vector in 0..V {
                    let mut short = simd.dot_byte_pairs(weights[0][vector], simd.splat_int(*activations));
                    for step in 1..G {
                        short = simd.add_i16(
                            short,
                            simd.dot_byte_pairs(weights[step][vector], simd.splat_int(*activations.add(step))),
                        );
                    }
                    sums[vector] = sums[vector].add_dot_i16(short, times);
                }
            }
        };
        for step in (0..steps / G).map(|group| group * G) {
            let weights = weights_at(step);
            for row in 0..R {
                add(&mut sums[row], weights, activations.add(row * pitch + step), once);
            }
        }
        for entries in excess {
            for row in 0..R {
                let [step, eighths @ ..] = &entries[(first + row) % ROWS];
                add(&mut sums[row], weights_at(step.cast_unsigned() as usize), eighths.as_ptr(), eight_times);
            }
        }
    }
}
