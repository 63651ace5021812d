//! Integer 3×3 convolution by Winograd's method: 16 multiplications for a patch of 2×2 outputs, in place of 36.
//!
//! It is for processors that multiply bytes as pairs of `i16`, since the transformed bytes fit those too. With the weights'
//! transform doubled along each axis nothing is rounded, and the results are exactly four times the direct sums. As in
//! `winograd`, the packed weights are those of the direct convolution, and are transformed while the layer runs.

use bytemuck::cast_slice_mut;

use super::band::Band;
use super::geometry::Geometry;
use super::operands::Operands;
use super::pack::{Packing, Panel};
use super::product::ProductKind;
use super::schedule::piece;
use super::sink::{AnySink, Columns, IntegerSink, Rows, Sink};
use super::staging::stage;
use crate::Scratch;
use crate::caches::Caches;
use crate::isa::dispatch;
use crate::simd::{Ints, MAX_LANES, Simd, opaque, unrolled};

/// The outputs along each side of a patch.
pub(super) const SIDE: usize = 2;

/// The inputs along each side of a patch, and its points.
const SPAN: usize = SIDE + 2;
const POINTS: usize = SPAN * SPAN;

/// In units of one product's time: transforming a patch's input channel, its output channel, and a window of weights.
const COSTS: [f64; 3] = [30.0, 80.0, 30.0];

/// Longer vectors come with a product of bytes, and the portable ones have no fast sums of `i16`.
const fn is_compiled<S: Simd>() -> bool {
    S::LANES == 8 || S::MULTIPLIES_BY_LANE
}

/// The lanes in the widest panel of those instruction sets.
const PANEL_LANES: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct ByteWinograd {
    pub(super) packing: Packing,
    /// The steps in a pixel of input.
    steps: usize,
    /// The patches in a row, and the most in a block, which is even.
    across: usize,
    block_patches: usize,
    /// Whether the weights come from beyond L2.
    fetches: bool,
}

/// One matrix for each point.
#[derive(Clone, Copy)]
struct Planes {
    start: *mut i32,
    /// The lanes from one matrix to the next, and from one of its rows to the next.
    pitch: usize,
    row: usize,
}

impl Planes {
    /// The matrices lie an odd number of cache lines apart, so that the points of an element fall into different sets.
    fn new(rows: usize, row: usize) -> Self {
        Self { start: std::ptr::null_mut(), pitch: ((rows * row).div_ceil(MAX_LANES) | 1) * MAX_LANES, row }
    }

    #[inline(always)]
    fn at(self, point: usize, row: usize) -> *mut i32 {
        self.start.wrapping_add(point * self.pitch + row * self.row)
    }
}

impl ByteWinograd {
    /// `None` unless the layer is of the right kind, and would be clearly faster than on the GEMM.
    pub(super) fn new(geometry: &Geometry, packing: Packing) -> Option<Self> {
        let Geometry { rows, columns, input_channels: inputs, output_channels: outputs, groups, .. } = *geometry;
        const fn has_kernel<S: Simd>(_: S) -> bool {
            is_compiled::<S>()
        }
        let is_plain = [rows, columns].iter().all(|sweep| [sweep.taps, sweep.stride, sweep.dilation] == [3, 1, 1]);
        let largest_weight = 128 + packing.zero_point().unsigned_abs() as usize;
        let is_exact = inputs <= i32::MAX as usize / (4 * 9 * 255 * largest_weight);
        if !(is_plain && is_exact && groups == 1 && inputs.is_multiple_of(2) && packing.product == ProductKind::Pairs)
            || geometry.inputs() == 0
            || geometry.outputs() == 0
            || !dispatch!(packing.isa, |simd| has_kernel(simd))
        {
            return None;
        }
        let (across, caches) = (columns.output.div_ceil(SIDE), Caches::detect());
        let patches = across.checked_mul(rows.output.div_ceil(SIDE))?;
        // A shallow layer gains more from products that stay in L1 than from transforming its weights less often.
        let block_patches = if inputs < 64 || 48 * POINTS * 2 * inputs > caches.l2 / 2 { 24 } else { 48 };
        let block_patches = patches.min(block_patches).next_multiple_of(2);

        let each = POINTS as f64 + COSTS[0] / outputs as f64 + COSTS[1] / inputs as f64;
        let cost = patches as f64 * each + patches.div_ceil(block_patches) as f64 * COSTS[2];
        let fetches = packing.bytes() > caches.l2 / 2;
        let is_faster = cost < 0.8 * 9.0 * rows.output as f64 * columns.output as f64;
        is_faster.then_some(Self { packing, steps: inputs / 2, across, block_patches, fetches })
    }

    /// The rows of a band that is a few blocks.
    pub(super) fn band_rows(&self) -> usize {
        SIDE * (5 * self.block_patches).div_ceil(self.across)
    }

    /// The inputs at every point, the weights at one row of points, and one panel's products at every point.
    fn planes(&self) -> [(Planes, usize); 3] {
        let (lanes, patches) = (self.packing.lanes(), self.block_patches);
        [
            (Planes::new(patches, self.steps.next_multiple_of(lanes)), POINTS),
            (Planes::new(self.steps, PANEL_LANES), SPAN),
            (Planes::new(patches, PANEL_LANES), POINTS),
        ]
    }

    /// A band's padded input, and what the last patch reads beyond it: up to a row, a pixel and a vector.
    fn staged_bytes(&self, geometry: &Geometry, rows: usize) -> usize {
        let pixels = (rows.next_multiple_of(SIDE) + 2).saturating_mul(geometry.padded_width()).saturating_add(1);
        Scratch::bytes_for::<i32>(pixels.saturating_mul(self.steps).saturating_add(MAX_LANES))
    }

    pub(super) fn scratch_bytes(&self, geometry: &Geometry, rows: usize) -> usize {
        let planes: usize = self.planes().iter().map(|(planes, count)| 4 * planes.pitch * count).sum();
        self.staged_bytes(geometry, rows).saturating_add(planes)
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
        let (isa, packed) = (self.packing.isa, operands.weights);
        let sink = sink.into_integer().with_weight_sums(self.packing.sums(packed), [0; 2]);
        let (staged, mut rest) = scratch.split_at_mut(self.staged_bytes(geometry, band.rows.len()));
        stage(isa, ProductKind::Pairs, geometry, band, &operands.stage, staged);
        let planes = self.planes().map(|(planes, count)| {
            let (own, others) = std::mem::take(&mut rest).split_at_mut(4 * planes.pitch * count);
            rest = others;
            Planes { start: cast_slice_mut(own).as_mut_ptr(), ..planes }
        });

        let all = band.rows.len().div_ceil(SIDE) * self.across;
        let blocks = all.div_ceil(self.block_patches);
        for block in 0..blocks {
            // Blocks of whole tall tiles, where the band has more than one.
            let patches = piece(all, if blocks > 1 { 6 } else { 1 }, block, blocks);
            let (corner, count) = ([patches.start / self.across, patches.start % self.across], patches.len());
            let patches = Patches { corner, count, across: self.across };
            // SAFETY: `staged_bytes` covers every patch of the band, and these are some of them, at most a block.
            dispatch!(isa, |simd| unsafe {
                self.block(simd, (geometry, band), (staged, packed), patches, planes, &sink)
            });
        }
    }

    /// Computes the band's panels for one block. Each stage is a function of its own, so that it has all the registers.
    ///
    /// # Safety
    /// The patches are the band's, and at most a block. `staged` has the band's [`staged_bytes`](Self::staged_bytes), the
    /// planes are the layer's [`planes`](Self::planes), and the sink was made for the band.
    #[inline(always)]
    unsafe fn block<S: Simd>(
        &self,
        simd: S,
        (geometry, band): (&Geometry, &Band<'_>),
        (staged, packed): (&[u8], &[u8]),
        patches: Patches,
        planes @ [inputs, _, products]: [Planes; 3],
        sink: &IntegerSink<'_>,
    ) {
        if const { is_compiled::<S>() } {
            const { assert!(!is_compiled::<S>() || S::REGISTERS / 8 * S::LANES == PANEL_LANES) };
            let size = [band.rows.len(), geometry.columns.output];
            // SAFETY: the planes have room for a block and the widest panel, and each stage reads what the last one wrote.
            unsafe {
                self.transform_inputs(simd, staged.as_ptr().cast(), geometry.padded_width(), patches, inputs);
                for panel in band.parts.clone().map(|index| self.packing.panel(index)) {
                    macro_rules! of_width {
                        ($vectors:literal) => {{
                            self.multiply::<S, $vectors>(simd, &panel, packed, patches.count, planes);
                            emit::<S, $vectors>(simd, &panel, size, patches, products, sink);
                        }};
                    }
                    match panel.vectors {
                        4 if const { S::LANES == 4 } => of_width!(4),
                        3 if const { S::LANES == 4 } => of_width!(3),
                        2 => of_width!(2),
                        _ => of_width!(1),
                    }
                }
            }
        }
    }

    /// Gives each patch a row of steps at each point. What lies beyond the image reaches only outputs that do too.
    ///
    /// # Safety
    /// `staged` is rows of `width` pixels, and is readable up to a vector past each pixel of these patches. The planes have
    /// a row of whole vectors for each patch.
    #[inline(always)]
    unsafe fn transform_inputs<S: Simd>(
        &self,
        simd: S,
        staged: *const i32,
        width: usize,
        patches: Patches,
        planes: Planes,
    ) {
        let steps = self.steps;
        simd.enter(
            #[inline(always)]
            move || {
                patches.for_each(
                    #[inline(always)]
                    |index, [top, left]| {
                        for vector in 0..steps.div_ceil(S::LANES) {
                            let first = opaque(vector * S::LANES);
                            let (mut from, mut to) = (
                                staged.wrapping_add((top * width + left) * steps + first),
                                planes.at(0, index).wrapping_add(first),
                            );
                            let mut rows = [[simd.splat_int(0); SPAN]; SPAN];
                            // SAFETY: the reads are the patch's pixels, and the writes its row at each point.
                            unsafe {
                                for row in 0..SPAN {
                                    let mut pixels = [simd.splat_int(0); SPAN];
                                    for column in 0..SPAN {
                                        pixels[column] = simd.read(from.add(column * steps), S::LANES);
                                    }
                                    (rows[row], from) =
                                        (of_input(simd, pixels), from.wrapping_add(opaque(width * steps)));
                                }
                                for column in 0..SPAN {
                                    let points = of_input(
                                        simd,
                                        [rows[0][column], rows[1][column], rows[2][column], rows[3][column]],
                                    );
                                    for row in 0..SPAN {
                                        simd.write(points[row], to.add(row * SPAN * planes.pitch), S::LANES);
                                    }
                                    to = to.wrapping_add(opaque(planes.pitch));
                                }
                            }
                        }
                    },
                );
            },
        );
    }

    /// Multiplies the inputs of this many patches by a panel of `V` vectors, at each point.
    ///
    /// # Safety
    /// The planes are the layer's [`planes`](Self::planes), and the patches at most a block.
    #[inline(always)]
    unsafe fn multiply<S: Simd, const V: usize>(
        &self,
        simd: S,
        panel: &Panel,
        packed: &[u8],
        patches: usize,
        [inputs, weights, products]: [Planes; 3],
    ) {
        let (steps, fetches, tap_bytes) = (self.steps, self.fetches, self.steps * V * 2 * S::LANES);
        let (taps, zero_point) = (packed[panel.offset..][..9 * tap_bytes].as_ptr_range(), self.packing.zero_point());
        let mut ahead = taps.end;
        for row in 0..SPAN {
            // SAFETY: each of the nine taps has `steps` steps of `V` vectors, and a plane of weights holds as many.
            simd.enter(
                #[inline(always)]
                || unsafe { transform_filter(simd, (taps.start, tap_bytes), zero_point, row, weights) },
            );
            simd.enter(
                #[inline(always)]
                || {
                    for column in 0..SPAN {
                        for _ in 0..if fetches { (9 * tap_bytes).div_ceil(64 * POINTS) } else { 0 } {
                            simd.prefetch(ahead);
                            ahead = ahead.wrapping_add(64);
                        }
                        let (point, weights, mut done) = (row * SPAN + column, weights.at(column, 0).cast_const(), 0);
                        // SAFETY: tiles end at the first even number of patches, and the planes have an even number of rows.
                        unsafe {
                            while done + 5 <= patches {
                                tile::<S, 6, V>(
                                    simd,
                                    (inputs.at(point, done), inputs.row),
                                    weights,
                                    steps,
                                    products.at(point, done),
                                );
                                done = opaque(done + 6);
                            }
                            while done < patches {
                                tile::<S, 2, V>(
                                    simd,
                                    (inputs.at(point, done), inputs.row),
                                    weights,
                                    steps,
                                    products.at(point, done),
                                );
                                done = opaque(done + 2);
                            }
                        }
                    }
                },
            );
        }
    }
}

/// Some of a band's patches, in order.
#[derive(Clone, Copy)]
struct Patches {
    /// The row and the column of the first, counted in patches.
    corner: [usize; 2],
    count: usize,
    across: usize,
}

impl Patches {
    /// Visits each with its index, and with the row and the column of its first pixel.
    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize, [usize; 2])) {
        let [mut row, mut column] = self.corner;
        for index in 0..self.count {
            visit(opaque(index), [SIDE * row, SIDE * column]);
            (row, column) = if column + 1 < self.across { (row, column + 1) } else { (row + 1, 0) };
        }
    }
}

#[inline(always)]
fn of_input<S: Simd>(simd: S, [a, b, c, d]: [S::I32; SPAN]) -> [S::I32; SPAN] {
    [simd.sub_i16(a, c), simd.add_i16(b, c), simd.sub_i16(c, b), simd.sub_i16(b, d)]
}

/// Twice the textbook's transform, which has halves.
#[inline(always)]
fn of_filter<S: Simd>(simd: S, [a, b, c]: [S::I32; 3]) -> [S::I32; SPAN] {
    let ends = simd.add_i16(a, c);
    [simd.add_i16(a, a), simd.add_i16(ends, b), simd.sub_i16(ends, b), simd.add_i16(c, c)]
}

#[inline(always)]
fn of_products<I: Ints>([a, b, c, d]: [I; SPAN]) -> [I; SIDE] {
    [a + b + c, b - c - d]
}

/// Writes the weights, less their zero point, at one `row` of points. The taps come as their start and each one's bytes.
///
/// # Safety
/// The nine taps are readable and are whole vectors of pairs, for each of which each of four planes has a vector.
#[inline(always)]
unsafe fn transform_filter<S: Simd>(
    simd: S,
    (taps, tap_bytes): (*const u8, usize),
    zero_point: i32,
    row: usize,
    planes: Planes,
) {
    // A row of points weighs the window's rows by this much in all, and so their zero points.
    let excess = zero_point * [2, 3, 1, 2][row];
    let (excess, zero) = (simd.splat_int((excess & 0xFFFF) | excess << 16), simd.splat_int(0));
    for vector in 0..tap_bytes / (2 * S::LANES) {
        let (first, mut columns) = (opaque(vector * S::LANES), [zero; 3]);
        // SAFETY: `vector` lies within each tap and each plane.
        unsafe {
            for column in 0..3 {
                let tap = {
                    #[inline(always)]
                    |row: usize| simd.read_byte_pairs(taps.add((3 * row + column) * tap_bytes + 2 * first).cast())
                };
                let sum = match row {
                    0 => simd.add_i16(tap(0), tap(0)),
                    1 => simd.add_i16(simd.add_i16(tap(0), tap(2)), tap(1)),
                    2 => simd.sub_i16(simd.add_i16(tap(0), tap(2)), tap(1)),
                    _ => simd.add_i16(tap(2), tap(2)),
                };
                columns[column] = simd.sub_i16(sum, excess);
            }
            let points = of_filter(simd, columns);
            for column in 0..SPAN {
                simd.write(points[column], planes.at(column, 0).add(first), S::LANES);
            }
        }
    }
}

/// Multiplies `R` rows of inputs, which come as their start and their pitch, by `V` vectors of weights.
///
/// # Safety
/// Each row has `steps` lanes, and the weights `V` vectors for each step. `R` rows of a panel are writable.
#[inline(always)]
unsafe fn tile<S: Simd, const R: usize, const V: usize>(
    simd: S,
    (inputs, pitch): (*mut i32, usize),
    weights: *const i32,
    steps: usize,
    products: *mut i32,
) {
    let mut sums = [[simd.splat_int(0); V]; R];
    // SAFETY: `step` stays below `steps`, `row` below `R` and `vector` below `V`.
    unsafe {
        let turn = if S::MULTIPLIES_BY_LANE { 4 } else { 2 };
        for first in (0..steps / turn).map(|index| index * turn) {
            if const { S::MULTIPLIES_BY_LANE } {
                add_steps::<S, R, V, 4>(simd, (inputs, pitch), weights, first, &mut sums);
            } else {
                add_steps::<S, R, V, 2>(simd, (inputs, pitch), weights, first, &mut sums);
            }
        }
        for step in steps / turn * turn..steps {
            add_steps::<S, R, V, 1>(simd, (inputs, pitch), weights, step, &mut sums);
        }
        for row in 0..R {
            for vector in 0..V {
                simd.write(sums[row][vector], products.add(row * PANEL_LANES + vector * S::LANES), S::LANES);
            }
        }
    }
}

/// # Safety
/// As for [`tile`], of which these are `STEPS` steps from `first` on. They are at most a vector.
#[inline(always)]
unsafe fn add_steps<S: Simd, const R: usize, const V: usize, const STEPS: usize>(
    simd: S,
    (inputs, pitch): (*mut i32, usize),
    weights: *const i32,
    first: usize,
    sums: &mut [[S::I32; V]; R],
) {
    let mut held = [simd.splat_int(0); R];
    for row in 0..if S::MULTIPLIES_BY_LANE { R } else { 0 } {
        // SAFETY: the steps are the row's.
        held[row] = unsafe { simd.read(inputs.add(row * pitch + first), STEPS) };
    }
    unrolled::<STEPS>(
        #[inline(always)]
        // SAFETY: `step` is below `STEPS`, `row` below `R` and `vector` below `V`.
        |step| unsafe {
            let mut lanes = [simd.splat_int(0); V];
            for vector in 0..V {
                lanes[vector] = simd.read(weights.add(((first + step) * V + vector) * S::LANES), S::LANES);
                for row in 0..if S::MULTIPLIES_BY_LANE { R } else { 0 } {
                    sums[row][vector] = simd.add_dot_pairs_by_lane(sums[row][vector], held[row], step, lanes[vector]);
                }
            }
            for row in 0..if S::MULTIPLIES_BY_LANE { 0 } else { R } {
                let input = simd.splat_int(inputs.add(row * pitch + first + step).read());
                for vector in 0..V {
                    sums[row][vector] = sums[row][vector].add_dot_i16(input, lanes[vector]);
                }
            }
        },
    );
}

/// Turns the products of a panel of `V` vectors into the outputs of a band of this height and width.
///
/// # Safety
/// The planes hold the products of these patches, which are the band's, and the sink was made for the band.
#[inline(always)]
unsafe fn emit<S: Simd, const V: usize>(
    simd: S,
    panel: &Panel,
    [height, width]: [usize; 2],
    patches: Patches,
    products: Planes,
    sink: &IntegerSink<'_>,
) {
    let columns = Columns { first: panel.channels.start, last: panel.channels.len() - (V - 1) * S::LANES };
    // SAFETY: the reads are a patch's row at each point, and pixels beyond the band are left out.
    simd.enter(
        #[inline(always)]
        move || unsafe {
            let sink = *sink;
            let start = sink.start::<S, V>(simd, columns);
            patches.for_each(
                #[inline(always)]
                |index, [top, left]| {
                    let mut outputs = [[start; SIDE]; SIDE];
                    unrolled::<V>(
                        #[inline(always)]
                        |vector| {
                            let (mut from, mut rows) =
                                (products.at(0, index).add(vector * S::LANES), [[start[0]; SIDE]; SPAN]);
                            for row in 0..SPAN {
                                let mut points = [start[0]; SPAN];
                                for column in 0..SPAN {
                                    points[column] = simd.read(from.add(column * products.pitch), S::LANES);
                                }
                                (rows[row], from) =
                                    (of_products(points), from.wrapping_add(opaque(SPAN * products.pitch)));
                            }
                            for column in 0..SIDE {
                                let fourfold =
                                    of_products([rows[0][column], rows[1][column], rows[2][column], rows[3][column]]);
                                for row in 0..SIDE {
                                    outputs[row][column][vector] =
                                        start[vector] + fourfold[row].shift_right(simd.splat_int(2));
                                }
                            }
                        },
                    );
                    for row in 0..SIDE.min(height - top) {
                        let rows = Rows { first: (top + row) * width + left, pitch: 1 };
                        if left + SIDE <= width {
                            sink.finish(simd, outputs[row], rows, columns);
                        } else {
                            sink.finish(simd, [outputs[row][0]], rows, columns);
                        }
                    }
                },
            );
        },
    );
}
