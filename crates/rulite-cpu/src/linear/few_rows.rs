//! A matrix product of a few rows, on the GEMM's packed weights.
//!
//! Each weight is used once or twice, so there is nothing to block for. What counts is that nothing is worked out from
//! panel to panel, and that a tile's few sums do not wait for one another.

use bytemuck::cast_slice_mut;

use super::band::Band;
use super::gemm_tile::widest_tile;
use super::geometry::Geometry;
use super::operands::Operands;
use super::pack::Packing;
use super::product::{Pairs, Product, ProductKind, Quads, Single};
use super::sink::{AnySink, Columns, IntegerSink, Rows, Sink};
use crate::gemv::AHEAD_BYTES;
use crate::isa::{dispatch, dispatch_bytes};
use crate::simd::{Floats, Ints, Simd, opaque, unrolled};

/// From here on the GEMM's tiles are full enough.
const MOST_ROWS: usize = 4;

/// The steps in one turn of the loop. The even ones and the odd ones have sums of their own.
const TURN: usize = 4;

/// Weights of this size come from memory, which delivers a few distant stretches of them faster than one.
const LEAST_STREAMED_BYTES: usize = 96 << 10;
const STREAMS: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct FewRows {
    pub(super) packing: Packing,
    depth: usize,
}

/// Rows of activations, with four bytes for each of their `steps`.
#[derive(Clone, Copy)]
struct Activations {
    start: *const u8,
    rows: usize,
    steps: usize,
}

/// A tile's weights, whose vectors come in pairs.
#[derive(Clone, Copy)]
struct Weights {
    start: *const u8,
    /// The bytes from one step to the next, and from one pair to the next.
    step_bytes: usize,
    pair_bytes: usize,
}

impl FewRows {
    /// `None` unless the layer is such a product, and each lane of its weights is one channel's.
    pub(super) fn new(geometry: &Geometry, packing: Packing) -> Option<Self> {
        let is_fit = geometry.is_matrix() && geometry.pixels() <= MOST_ROWS && packing.order.steps() == 1;
        is_fit.then_some(Self { packing, depth: geometry.input_channels })
    }

    /// Bytes are copied into the product's own type.
    pub(super) fn scratch_bytes(&self, pixels: usize) -> usize {
        if self.packing.product == ProductKind::Single { 0 } else { 4 * self.packing.segment_steps() * pixels }
    }

    /// # Safety
    /// As for [`Layer::compute`](super::Layer::compute), and `sink` was made for the band.
    #[inline]
    pub(super) unsafe fn compute(
        &self,
        geometry: &Geometry,
        band: &Band<'_>,
        operands: &Operands<'_>,
        sink: &AnySink<'_>,
        scratch: &mut [u8],
    ) {
        let (width, pixel_bytes) = (geometry.columns.output, self.depth * operands.stage.input_bytes());
        let (rows, packed) = (band.rows.len() * width, operands.weights);
        let input = &band.input[(band.rows.start - band.first_input_row) * width * pixel_bytes..][..rows * pixel_bytes];
        match sink {
            AnySink::Float(sink) => {
                let activations = Activations { start: input.as_ptr(), rows, steps: self.depth };
                // SAFETY: a float is a step, so `input` has them all. A float sink comes with float weights.
                dispatch!(self.packing.isa, |simd| unsafe {
                    self.multiply::<_, Single, _>(simd, band, activations, packed, sink)
                });
            }
            // SAFETY: `input` has the band's rows, and an integer sink comes with integer weights.
            AnySink::Integer(sink) => dispatch_bytes!(self.packing.isa, |simd| unsafe {
                self.multiply_bytes(simd, band, (input, rows), packed, sink, scratch)
            }),
        }
    }

    /// # Safety
    /// As for [`multiply`](Self::multiply), with integer weights that were packed for `S`.
    #[inline(always)]
    unsafe fn multiply_bytes<'a, S: Simd>(
        &self,
        simd: S,
        band: &Band<'_>,
        (input, rows): (&[u8], usize),
        packed: &'a [u8],
        sink: &IntegerSink<'a>,
        scratch: &mut [u8],
    ) {
        let (steps, offset, zero_point) =
            (self.packing.segment_steps(), self.packing.input_offset, self.packing.zero_point());
        let (flip, mut row_terms) = (sink.flip(), [0; MOST_ROWS]);
        for (row, term) in row_terms[..rows].iter_mut().enumerate() {
            // What is left of a row's last step meets weights of zero.
            let (bytes, staged) =
                (&input[row * self.depth..][..self.depth], &mut scratch[4 * steps * row..][..4 * steps]);
            if const { S::HAS_BYTE_DOT } {
                staged.iter_mut().zip(bytes).for_each(|(to, from)| *to = from ^ flip ^ offset);
            } else {
                cast_slice_mut(staged).iter_mut().zip(bytes).for_each(|(to, from)| *to = i16::from(from ^ flip));
            }
            if zero_point != 0 {
                let sum =
                    bytes.iter().fold(0i32, |sum, byte| sum.wrapping_add(i32::from(byte ^ flip) - i32::from(offset)));
                *term = sum.wrapping_mul(zero_point);
            }
        }
        let mut sink = sink.with_weight_sums(self.packing.sums(packed), [offset; 2]);
        sink.row_terms = if zero_point == 0 { &[] } else { &row_terms };
        let activations = Activations { start: scratch.as_ptr(), rows, steps };
        // SAFETY: each row's steps were just staged, for the product that `S` packs its weights for.
        unsafe {
            if const { S::HAS_BYTE_DOT } {
                self.multiply::<S, Quads, _>(simd, band, activations, packed, &sink);
            } else {
                self.multiply::<S, Pairs, _>(simd, band, activations, packed, &sink);
            }
        }
    }

    /// Covers the band's panels with tiles of up to four vectors of sums.
    ///
    /// # Safety
    /// The activations are readable, and are the band's rows. `packed` holds all the layer's weights, packed for `P`. The
    /// sink was made for the band.
    #[inline(always)]
    unsafe fn multiply<S: Simd, P: Product, K: Sink>(
        &self,
        simd: S,
        band: &Band<'_>,
        activations: Activations,
        packed: &[u8],
        sink: &K,
    ) {
        const { assert!(S::REGISTERS == 16 || S::REGISTERS == 32) };
        let vector_bytes = S::LANES * P::KIND.weight_bytes();
        let mut parts = band.parts.clone();
        // Four whole vectors share each activation, and make a whole vector of bytes. They are one panel or two.
        let (widest, column_bytes) = (widest_tile(simd), activations.steps * vector_bytes);
        let (panels, whole) = (4 / widest, self.packing.whole_panels(widest).min(parts.end));
        let is_large = parts.len() * widest * column_bytes >= LEAST_STREAMED_BYTES;
        let stretch = if activations.rows == 1 && is_large { whole.saturating_sub(parts.start) / STREAMS } else { 0 };
        for first in parts.start..parts.start + stretch {
            // SAFETY: these panels and all before them have `widest` whole vectors.
            unsafe {
                match widest {
                    2 => streams::<S, P, K, 2>(simd, activations, packed.as_ptr(), [first, stretch], sink),
                    _ => streams::<S, P, K, 4>(simd, activations, packed.as_ptr(), [first, stretch], sink),
                }
            }
        }
        parts.start += STREAMS * stretch;
        while activations.rows == 1 && parts.start + panels <= whole {
            let weights = Weights {
                start: packed.as_ptr().wrapping_add(parts.start * widest * column_bytes),
                step_bytes: widest * vector_bytes,
                pair_bytes: 2 * if panels == 2 { column_bytes } else { vector_bytes },
            };
            let columns = Columns { first: parts.start * widest * S::LANES, last: S::LANES };
            // SAFETY: these panels and all before them have `widest` whole vectors, so that is where they lie.
            unsafe { tile::<S, P, K, 1, 4>(simd, activations, 0, weights, columns, sink) };
            parts.start = opaque(parts.start + panels);
        }
        for index in parts {
            let panel = self.packing.panel_of_group(0, index);
            let (mut first, end) = (panel.channels.start, panel.channels.end);
            let start = packed.as_ptr().wrapping_add(panel.offset);
            let mut weights = Weights { start, step_bytes: panel.vectors * vector_bytes, pair_bytes: 2 * vector_bytes };
            // SAFETY: the columns are the panel's, and its steps each have a vector for every `LANES` of them.
            unsafe {
                while first + S::LANES < end {
                    let columns = Columns { first, last: S::LANES.min(end - first - S::LANES) };
                    tiles::<S, P, K, 2>(simd, activations, weights, columns, sink);
                    (first, weights.start) = (first + 2 * S::LANES, weights.start.wrapping_add(weights.pair_bytes));
                }
                if first < end {
                    tiles::<S, P, K, 1>(simd, activations, weights, Columns { first, last: end - first }, sink);
                }
            }
        }
    }
}

/// Computes one row for [`STREAMS`] panels, which come as the first and the distance from one to the next.
///
/// # Safety
/// The row is readable. Those panels, and all before them, have `V` whole vectors, and lie within the sink's columns.
#[inline(always)]
unsafe fn streams<S: Simd, P: Product, K: Sink, const V: usize>(
    simd: S,
    Activations { start, steps, .. }: Activations,
    packed: *const u8,
    [first, pitch]: [usize; 2],
    sink: &K,
) {
    let vector_bytes = S::LANES * P::KIND.weight_bytes();
    let columns = |stream: usize| Columns { first: (first + stream * pitch) * V * S::LANES, last: S::LANES };
    // SAFETY: each panel has `V` vectors at each of the row's steps.
    simd.enter(
        #[inline(always)]
        || unsafe {
            let (mut sums, mut weights) = ([[[simd.splat_int(0); V]]; STREAMS], [packed; STREAMS]);
            for stream in 0..STREAMS {
                (sums[stream], weights[stream]) = (
                    [sink.start(simd, columns(stream))],
                    packed.add((first + stream * pitch) * steps * V * vector_bytes),
                );
                sink.adjust(simd, &mut sums[stream], 0, columns(stream));
            }
            for step in 0..steps {
                let activations = P::operand::<S>(simd.splat_int(start.cast::<i32>().add(step).read_unaligned()));
                for stream in 0..STREAMS {
                    for vector in 0..V {
                        let (sum, from) =
                            (&mut sums[stream][0][vector], weights[stream].add((step * V + vector) * vector_bytes));
                        if (vector * vector_bytes).is_multiple_of(64) {
                            simd.prefetch(from.wrapping_add(AHEAD_BYTES));
                        }
                        *sum = P::accumulate(simd, *sum, activations, P::read_weights(simd, from));
                    }
                }
            }
            unrolled::<STREAMS>(
                #[inline(always)]
                |stream| sink.finish(simd, sums[stream], Rows { first: 0, pitch: 1 }, columns(stream)),
            );
        },
    );
}

/// Computes `V` vectors of columns for all the rows.
///
/// # Safety
/// As for [`tile`], of each of the rows.
#[inline(always)]
unsafe fn tiles<S: Simd, P: Product, K: Sink, const V: usize>(
    simd: S,
    activations: Activations,
    weights: Weights,
    columns: Columns,
    sink: &K,
) {
    let mut row = 0;
    // SAFETY: each tile ends within the rows.
    unsafe {
        while row + 2 <= activations.rows {
            tile::<S, P, K, 2, V>(simd, activations, row, weights, columns, sink);
            row = opaque(row + 2);
        }
        if row < activations.rows {
            tile::<S, P, K, 1, V>(simd, activations, row, weights, columns, sink);
        }
    }
}

/// Computes `R` rows from `first` on.
///
/// # Safety
/// Those rows of activations are readable, and so are `V` vectors of weights at each step. The rows and the columns lie
/// within the sink's.
#[inline(always)]
unsafe fn tile<S: Simd, P: Product, K: Sink, const R: usize, const V: usize>(
    simd: S,
    Activations { start, steps, .. }: Activations,
    first: usize,
    mut weights: Weights,
    columns: Columns,
    sink: &K,
) {
    // Negative zero is the one float that changes no sum.
    let nothing = simd.splat_int(if K::IS_INTEGER { 0 } else { i32::MIN });
    let mut from = start.cast::<i32>().wrapping_add(first * steps);
    // SAFETY: the loops take `steps` steps in all, and the sink gets only the tile's rows and columns.
    unsafe {
        let mut sums = [[sink.start(simd, columns); R], [[nothing; V]; R]];
        sink.adjust(simd, &mut sums[0], first, columns);
        for _ in 0..steps / TURN {
            turn::<S, P, R, V, TURN>(simd, (from, steps), weights, &mut sums);
            (from, weights.start) = (from.wrapping_add(TURN), weights.start.wrapping_add(TURN * weights.step_bytes));
        }
        for _ in 0..steps % TURN {
            turn::<S, P, R, V, 1>(simd, (from, steps), weights, &mut sums);
            (from, weights.start) = (from.wrapping_add(opaque(1)), weights.start.wrapping_add(weights.step_bytes));
        }
        let [mut even, odd] = sums;
        for row in 0..R {
            for vector in 0..V {
                let (a, b) = (even[row][vector], odd[row][vector]);
                even[row][vector] = if K::IS_INTEGER { a + b } else { (a.as_floats() + b.as_floats()).as_ints() };
            }
        }
        sink.finish(simd, even, Rows { first, pitch: 1 }, columns);
    }
}

/// Adds `STEPS` steps of `R` rows, which lie `pitch` steps apart, to the two sets of sums in turn.
///
/// # Safety
/// Those steps are readable in each row, and so are `V` vectors of weights for each.
#[inline(always)]
unsafe fn turn<S: Simd, P: Product, const R: usize, const V: usize, const STEPS: usize>(
    simd: S,
    (from, pitch): (*const i32, usize),
    weights: Weights,
    sums: &mut [[[S::I32; V]; R]; 2],
) {
    unrolled::<STEPS>(
        #[inline(always)]
        |step| {
            for vector in 0..V {
                // SAFETY: `step` is below `STEPS`, `vector` below `V` and `row` below `R`.
                unsafe {
                    let pair = weights.start.add(step * weights.step_bytes + vector / 2 * weights.pair_bytes);
                    let weights = P::read_weights(simd, pair.add(vector % 2 * S::LANES * P::KIND.weight_bytes()));
                    for row in 0..R {
                        let (sum, from) = (&mut sums[step % 2][row][vector], from.add(row * pitch));
                        *sum = if const { S::MULTIPLIES_BY_LANE } {
                            P::accumulate_lane(simd, *sum, simd.read(from, STEPS), step, weights)
                        } else {
                            P::accumulate(simd, *sum, simd.splat_int(from.add(step).read_unaligned()), weights)
                        };
                    }
                }
            }
        },
    );
}
