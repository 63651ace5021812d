//! Float 3×3 convolution by Winograd's method: 36 multiplications for a patch of 4×4 outputs, in place of 144.
//!
//! Inputs and weights are taken to 36 *points*, at each of which the convolution is a plain matrix product. Transformed
//! weights are four times as large, so they are made a piece at a time while the layer runs, and never leave the cache.
//! The packed weights are thus those of the direct convolution, which also computes the outputs that `trust` rules out.

#[cfg(test)]
mod tests;
mod transforms;
mod trust;

use std::ptr::slice_from_raw_parts;

use bytemuck::cast_slice_mut;

use self::transforms::{OfFilter, OfInput, OfProducts, Transform};
use self::trust::Outputs;
pub(super) use self::trust::Survey;
use super::band::Band;
use super::gemm::Gemm;
use super::gemm_tile::{Block, RUN, multiply_floats};
use super::geometry::Geometry;
use super::operands::{FloatStage, Operands};
use super::pack::Panel;
use super::schedule::piece;
use super::sink::{AnySink, Columns, Destination, FloatSink, Rows, Sink};
use crate::Scratch;
use crate::caches::Caches;
use crate::isa::dispatch;
use crate::simd::{Floats, Ints, MAX_LANES, Simd, opaque};

/// The outputs along each side of a patch.
pub(super) const SIDE: usize = 4;

/// The inputs along each side of a patch, and its points.
const SPAN: usize = SIDE + 2;
const POINTS: usize = SPAN * SPAN;

/// The input channels whose weights are transformed in one go.
const PIECE: usize = 32;

/// How many patches share one transform of the weights: as many as stay in the L2 cache, within these bounds.
const BLOCK_PATCHES: [usize; 2] = [16, 48];

/// Transforming a vector of weights, or of inputs or outputs, takes as long as this many multiply-adds.
const TRANSFORM_COST: usize = 300;

#[derive(Clone, Debug)]
pub(super) struct Winograd {
    pub(super) direct: Gemm,
    survey: Survey,
    inputs: usize,
    /// The patches in a row, and the most in a block.
    across: usize,
    block_patches: usize,
    /// The channels of the widest panel.
    width: usize,
}

/// One matrix for each point.
#[derive(Clone, Copy)]
struct Planes {
    start: *mut f32,
    /// The elements from one to the next.
    pitch: usize,
}

impl Planes {
    /// An odd number of cache lines apart, so that the points of an element fall into different sets.
    fn pitch(len: usize) -> usize {
        (len.div_ceil(MAX_LANES) | 1) * MAX_LANES
    }

    #[inline(always)]
    fn at(self, point: usize, offset: usize) -> *mut f32 {
        self.start.wrapping_add(point * self.pitch + offset)
    }

    /// Finishes the transform of a square, and writes its points at `offset`.
    ///
    /// # Safety
    /// Each plane has a vector at `offset`.
    #[inline(always)]
    unsafe fn write<S: Simd, T: Transform<N, SPAN>, const N: usize>(
        self,
        simd: S,
        rows: [[S::F32; N]; SPAN],
        offset: usize,
    ) {
        let mut to = self.at(0, offset);
        for row in 0..SPAN {
            let values = T::line(simd, rows[row]);
            for column in 0..SPAN {
                // SAFETY: `to` is `offset` in one plane after another, of which there are `POINTS`.
                unsafe { simd.write(values[column].as_ints(), to, S::LANES) };
                to = to.wrapping_add(opaque(self.pitch));
            }
        }
    }
}

impl Winograd {
    /// `None` unless the layer would be clearly faster than as `direct`.
    pub(super) fn new(geometry: &Geometry, direct: &Gemm, survey: Survey) -> Option<Self> {
        let Geometry { rows, columns, input_channels: inputs, output_channels: outputs, .. } = *geometry;
        if geometry.inputs() == 0 || geometry.outputs() == 0 {
            return None;
        }
        let packing = direct.packing;
        let (lanes, across) = (packing.lanes(), columns.output.div_ceil(SIDE));
        let width = packing.panel(0).vectors * lanes;
        let block_patches = Caches::detect().l2_share(11, 704 << 10) / (4 * POINTS * (inputs + width));
        let block_patches = block_patches.clamp(BLOCK_PATCHES[0], BLOCK_PATCHES[1]);

        let patches = across.checked_mul(rows.output.div_ceil(SIDE))?;
        let [input_vectors, output_vectors] = [inputs, outputs].map(|channels| channels.div_ceil(lanes) as f64);
        let (tap_vectors, blocks) = (inputs as f64 * output_vectors, patches.div_ceil(block_patches) as f64);
        let transforms = blocks * tap_vectors + patches as f64 * (input_vectors + output_vectors);
        let cost = patches as f64 * POINTS as f64 * tap_vectors + transforms * TRANSFORM_COST as f64;
        let direct_cost = rows.output as f64 * columns.output as f64 * 9.0 * tap_vectors;
        let block_patches = block_patches.min(patches);
        (cost < 0.75 * direct_cost).then(|| Self {
            direct: direct.clone(),
            survey,
            inputs,
            across,
            block_patches,
            width,
        })
    }

    /// The rows of a band that is about one block, or a few.
    pub(super) fn band_rows(&self) -> usize {
        SIDE * (4 * self.block_patches).div_ceil(self.across)
    }

    /// The pitches of the inputs (which have planes for each piece), the weights and the products.
    fn pitches(&self) -> [usize; 3] {
        [self.block_patches * PIECE, PIECE * self.width, self.block_patches * self.width].map(Planes::pitch)
    }

    /// The planes share their memory with the judging before them, and with the direct outputs after.
    pub(super) fn scratch_bytes(&self, geometry: &Geometry, rows: usize) -> usize {
        let patches = [rows.div_ceil(SIDE), self.across];
        let judging = trust::working_len(patches).saturating_mul(4);
        let working = self.planes_bytes().max(judging).max(self.direct.chosen_pixels_bytes(geometry, rows));
        Scratch::bytes_for::<Outputs>(patches[0] * patches[1]).saturating_add(working)
    }

    fn planes_bytes(&self) -> usize {
        let [inputs, weights, products] = self.pitches();
        inputs.saturating_mul(self.inputs.div_ceil(PIECE)).saturating_add(weights + products).saturating_mul(4 * POINTS)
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
        let Some(findings) = self.survey.read(&operands.weights[self.direct.packing.bytes()..]) else {
            // SAFETY: the band, the operands and the sink are the same, and the direct kernel's scratch is part of this
            // one's.
            return unsafe { self.direct.compute(geometry, band, operands, sink, scratch) };
        };
        let (sink, count) = (sink.into_float(), band.rows.len().div_ceil(SIDE) * self.across);
        let (trusted, scratch) = scratch.split_at_mut(Scratch::bytes_for::<Outputs>(count));
        let trusted = &mut cast_slice_mut(trusted)[..count];
        let working = cast_slice_mut(&mut scratch[..4 * trust::working_len([count / self.across, self.across])]);
        dispatch!(self.direct.packing.isa, |simd| findings.judge(simd, geometry, band, self.across, working, trusted));

        let (width, trusted) = (geometry.columns.output, &*trusted);
        let untrusted = trusted.iter().enumerate().filter(|&(_, &outputs)| outputs != Outputs::MAX);
        let pixels = untrusted.flat_map(|(patch, outputs)| {
            let [top, left] = self.corner(patch);
            let bits = (0..SIDE * SIDE).filter(move |bit| outputs >> bit & 1 == 0);
            bits.map(move |bit| [top + bit / SIDE, left + bit % SIDE])
        });
        let pixels = pixels.filter(|&[row, column]| row < band.rows.len() && column < width);
        // SAFETY: `trusted` marks only outputs within the band, and `pixels` are the band's others.
        unsafe {
            self.compute_trusted(geometry, band, operands.weights, trusted, sink, scratch);
            self.direct.compute_chosen_pixels(geometry, band, operands, pixels, sink, scratch);
        }
    }

    /// # Safety
    /// As for [`compute`](Self::compute). `trusted` has the band's patches, and marks only outputs within the band.
    unsafe fn compute_trusted(
        &self,
        geometry: &Geometry,
        band: &Band<'_>,
        packed: &[u8],
        trusted: &[Outputs],
        sink: FloatSink<'_>,
        scratch: &mut [u8],
    ) {
        let (pitches, packing) = (self.pitches(), &self.direct.packing);
        let scratch = cast_slice_mut::<_, f32>(&mut scratch[..self.planes_bytes()]).as_mut_ptr();
        let weights = Planes { start: scratch, pitch: pitches[1] };
        let products = Planes { start: weights.at(POINTS, 0), pitch: pitches[2] };
        let inputs = Planes { start: products.at(POINTS, 0), pitch: pitches[0] };

        let mut wanted = trusted.iter().copied().enumerate().filter(|&(_, outputs)| outputs != 0);
        let (all, mut patches) = (wanted.clone().count(), [(0, 0); BLOCK_PATCHES[1]]);
        let blocks = all.div_ceil(self.block_patches);
        for block in 0..blocks {
            let patches = &mut patches[..piece(all, 1, block, blocks).len()];
            patches.iter_mut().zip(&mut wanted).for_each(|(place, patch)| *place = patch);
            // SAFETY: the planes have room for a block of patches and the widest panel, and each stage reads what the
            // one before wrote. The patches and the panels are the band's.
            unsafe {
                dispatch!(packing.isa, |simd| self.transform_inputs(simd, geometry, band, patches, inputs));
                for panel in band.parts.clone().map(|index| packing.panel(index)) {
                    self.multiply(&panel, packed, patches.len(), [inputs, weights, products]);
                    dispatch!(packing.isa, |simd| self.emit(
                        simd,
                        &panel,
                        geometry.columns.output,
                        patches,
                        products,
                        sink
                    ));
                }
            }
        }
    }

    /// A patch's first row within the band, and its first column.
    #[inline(always)]
    fn corner(&self, patch: usize) -> [usize; 2] {
        [patch / self.across * SIDE, patch % self.across * SIDE]
    }

    /// Gives each patch a row of [`PIECE`] channels in each plane of each piece.
    ///
    /// # Safety
    /// The band's input covers its windows, and the planes have room for this many patches of every piece.
    #[inline(always)]
    unsafe fn transform_inputs<S: Simd>(
        &self,
        simd: S,
        &Geometry { rows, columns, .. }: &Geometry,
        band: &Band<'_>,
        patches: &[(usize, Outputs)],
        planes: Planes,
    ) {
        let (channels, readable) = (self.inputs, rows.span(band.rows.clone()));
        for (index, &(patch, _)) in patches.iter().enumerate() {
            let [top, left] = self.corner(patch);
            // Pixels before the image wrap around to lie past its end.
            let (top, left) = ((band.rows.start + top).wrapping_sub(rows.before), left.wrapping_sub(columns.before));
            let (mut starts, mut is_inside) = ([std::ptr::null(); SPAN], [[false; SPAN]; 2]);
            for step in 0..SPAN {
                let (row, column) = (top.wrapping_add(step), left.wrapping_add(step));
                let pixel = row.wrapping_sub(band.first_input_row).wrapping_mul(columns.input).wrapping_add(left);
                starts[step] = band.input.as_ptr().cast::<f32>().wrapping_add(pixel.wrapping_mul(channels));
                (is_inside[0][step], is_inside[1][step]) = (readable.contains(&row), column < columns.input);
            }
            let is_whole = is_inside == [[true; SPAN]; 2];
            for first in (0..channels).step_by(S::LANES) {
                let (first, count) = (opaque(first), S::LANES.min(channels - first));
                let from = |row: usize, column: usize| starts[row].wrapping_add(column * channels + first);
                // SAFETY: only pixels of the band's input are read, and the planes have a row for each of these patches.
                unsafe {
                    let half_done = if is_whole && count == S::LANES {
                        OfInput::columns(
                            simd,
                            #[inline(always)]
                            |row, column| simd.read(from(row, column), S::LANES).as_floats(),
                        )
                    } else {
                        OfInput::columns(
                            simd,
                            #[inline(always)]
                            |row, column| match is_inside[0][row] && is_inside[1][column] {
                                true => simd.read(from(row, column), count).as_floats(),
                                false => simd.splat(0.0),
                            },
                        )
                    };
                    let offset = first / PIECE * POINTS * planes.pitch + index * PIECE + first % PIECE;
                    planes.write::<S, OfInput, SPAN>(simd, half_done, offset);
                }
            }
        }
    }

    /// Multiplies the inputs of this many patches by a panel, at each point.
    ///
    /// # Safety
    /// The planes have the layer's [`pitches`](Self::pitches), and the inputs hold these patches, which are at most a
    /// block.
    unsafe fn multiply(&self, panel: &Panel, packed: &[u8], patches: usize, [inputs, weights, products]: [Planes; 3]) {
        const ROWS: [u32; BLOCK_PATCHES[1]] = multiples(4 * PIECE);
        const STEPS: [u32; PIECE] = multiples(4);
        let (isa, lanes) = (self.direct.packing.isa, self.direct.packing.lanes());
        let width = panel.vectors * lanes;
        let tap_len = self.inputs * width;
        let filter = packed[panel.offset..][..4 * 9 * tap_len].as_ptr().cast::<f32>();
        for first in (0..self.inputs).step_by(PIECE) {
            let (depth, taps) = (PIECE.min(self.inputs - first), filter.wrapping_add(first * width));
            // SAFETY: each of the nine taps has `depth` steps from `taps` on, and a plane of weights holds a piece.
            dispatch!(isa, |simd| unsafe { transform_filter(simd, taps, tap_len, depth * width, weights) });
            // Each point fetches its share of the next piece, or of the next panel's first.
            let next = if first + depth < self.inputs { (first + depth) * width } else { 9 * tap_len };
            for point in 0..POINTS {
                let ahead = next + point / 4 * tap_len + point % 4 * PIECE * width / 4;
                let block = Block {
                    input: inputs.at(first / PIECE * POINTS + point, 0).cast(),
                    rows: &ROWS[..patches],
                    steps: &STEPS[..depth],
                    in_runs: depth.is_multiple_of(RUN),
                    weights: weights.at(point, 0).cast(),
                    vectors: panel.vectors,
                    order: self.direct.packing.order,
                    first_row: 0,
                    columns: Columns { first: 0, last: lanes },
                    ahead: slice_from_raw_parts(filter.wrapping_add(ahead).cast(), PIECE * width),
                };
                let sums = Destination { origin: products.at(point, 0).cast(), stride: width };
                let sink = FloatSink::new(&FloatStage::default(), sums, 0).for_block(first == 0, false);
                // SAFETY: the block and the sink lie within the planes.
                unsafe { multiply_floats(isa, &block, &sink) };
            }
        }
    }

    /// Turns a panel's products into the trusted outputs of a band of this width.
    ///
    /// # Safety
    /// The planes hold the panel's products for these patches. Their trusted outputs lie within the sink's band.
    #[inline(always)]
    unsafe fn emit<S: Simd>(
        &self,
        simd: S,
        panel: &Panel,
        width: usize,
        patches: &[(usize, Outputs)],
        products: Planes,
        sink: FloatSink<'_>,
    ) {
        for (index, &(patch, trusted)) in patches.iter().enumerate() {
            let [top, left] = self.corner(patch);
            for vector in 0..panel.vectors {
                let first = opaque(panel.channels.start + vector * S::LANES);
                let columns = Columns { first, last: S::LANES.min(panel.channels.end - first) };
                let offset = opaque((index * panel.vectors + vector) * S::LANES);
                // SAFETY: each plane has the panel's vectors for each patch, and only trusted pixels are written.
                unsafe {
                    let half_done = OfProducts::columns(
                        simd,
                        #[inline(always)]
                        |row, column| simd.read(products.at(row * SPAN + column, offset), S::LANES).as_floats(),
                    );
                    let [bias] = sink.start(simd, columns);
                    for row in 0..SIDE {
                        let trusted = trusted >> (row * SIDE) & 0xF;
                        let (sums, mut tile) = (OfProducts::line(simd, half_done[row]), [[bias]; SIDE]);
                        for column in 0..SIDE {
                            tile[column] = [(sums[column] + bias.as_floats()).as_ints()];
                        }
                        let first = opaque((top + row) * width + left);
                        if trusted == 0xF {
                            sink.finish(simd, tile, Rows { first, pitch: 1 }, columns);
                        } else {
                            for column in (0..SIDE).filter(|column| trusted >> column & 1 == 1) {
                                sink.finish(simd, [tile[column]], Rows { first: first + column, pitch: 1 }, columns);
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Transforms `len` weights of each of the nine taps, which lie `tap_len` apart.
///
/// # Safety
/// `len` is whole vectors. That many elements are readable at each tap, and writable in each plane.
#[inline(always)]
unsafe fn transform_filter<S: Simd>(simd: S, taps: *const f32, tap_len: usize, len: usize, planes: Planes) {
    for vector in 0..len / S::LANES {
        let offset = opaque(vector * S::LANES);
        // SAFETY: the vector at `offset` ends within `len`.
        unsafe {
            let half_done = OfFilter::columns(
                simd,
                #[inline(always)]
                |row, column| simd.read(taps.add((3 * row + column) * tap_len + offset), S::LANES).as_floats(),
            );
            planes.write::<S, OfFilter, 3>(simd, half_done, offset);
        }
    }
}

const fn multiples<const N: usize>(step: usize) -> [u32; N] {
    let (mut multiples, mut index) = ([0; N], 0);
    while index < N {
        multiples[index] = (index * step) as u32;
        index += 1;
    }
    multiples
}
