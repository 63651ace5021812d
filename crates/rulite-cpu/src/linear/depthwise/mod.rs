//! Depthwise convolution: each channel has a filter of its own.
//!
//! Vectors run across channels. A float lane holds one pixel. A byte lane holds two or four pixels that lie one above the
//! other, so that one dot-product instruction takes that many of the window's rows.

mod column;
mod source;
mod tile;
mod walk;

use bytemuck::{cast_slice, cast_slice_mut};

use self::source::Source;
use super::band::Band;
use super::filter::Filter;
use super::geometry::Geometry;
use super::operands::{Operands, Stage};
use super::product::{Pairs, Product, ProductKind, Quads, Single};
use super::sink::{AnySink, Sink};
use crate::Isa;
use crate::isa::{dispatch, dispatch_bytes, lanes};
use crate::simd::{MAX_LANES, Simd};

/// Everything that decides the packed bytes, but for the weights themselves.
///
/// For each panel of channels they hold, for each tier of the window's rows and each of its columns, `vectors` vectors.
/// Each channel's sum follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Depthwise {
    isa: Isa,
    lanes: usize,
    product: ProductKind,
    filter: Filter,
    channels: usize,
    taps: [usize; 2],
    /// Whether `walk` computes it, rather than `column` or `tile`.
    walks: bool,
    /// The vectors in a panel of channels.
    vectors: usize,
    panels: usize,
    /// The packed lanes of one panel.
    panel_lanes: usize,
    /// What the product takes from each unsigned byte of input.
    input_offset: u8,
}

/// The vectors in a panel of floats. Short ones would use too little of each cache line and of each turn of the loop.
const fn float_vectors<S: Simd>() -> usize {
    if S::LANES < 16 { 2 } else { 1 }
}

impl Depthwise {
    pub(super) fn new(isa: Isa, geometry: &Geometry, filter: Filter) -> Self {
        let product = match filter.signed_zero_point() {
            _ if filter.is_float() => ProductKind::Single,
            0 => ProductKind::for_bytes(isa),
            // Less their zero point, the weights need nine bits.
            _ => ProductKind::Pairs,
        };
        let (lanes, channels) = (lanes(isa), geometry.input_channels);
        const fn choices<S: Simd>(_: S) -> (bool, usize) {
            (walk::is_compiled::<S>(), float_vectors::<S>())
        }
        let (can_walk, float_vectors) = dispatch!(isa, |simd| choices(simd));
        let walks = can_walk
            && walk::handles(geometry, product)
            && (channels >= lanes || !walk::needs_whole_vectors(product, lanes));
        let most = match product {
            ProductKind::Single if lanes < 8 && geometry.columns.taps == 3 => float_vectors,
            // Weights then come from memory, which pays where pixels share cache sets and a half-used line would be lost.
            ProductKind::Single if lanes == 8 && geometry.columns.taps <= 5 && channels.is_multiple_of(64) => {
                float_vectors
            }
            _ => product.depth(),
        };
        // Whole vectors of bytes are a third cheaper to gather, if not too many channels are computed twice.
        let wide = most * lanes;
        let is_wide =
            walks && channels >= wide && 3 * channels.next_multiple_of(wide) <= 4 * channels.next_multiple_of(lanes);
        let (taps, vectors) = ([geometry.rows.taps, geometry.columns.taps], if is_wide { most } else { 1 });
        let panels = channels.div_ceil(vectors * lanes);
        let (panel_lanes, input_offset) =
            (taps[0].div_ceil(product.depth()) * taps[1] * vectors * lanes, product.input_offset(isa));
        Self { isa, lanes, product, filter, channels, taps, walks, vectors, panels, panel_lanes, input_offset }
    }

    /// A panel's first channel. The last panel steps back to be whole, where there are enough channels.
    #[inline(always)]
    fn panel_start(&self, panel: usize) -> usize {
        let width = self.vectors * self.lanes;
        (panel * width).min(self.channels.saturating_sub(width))
    }

    #[inline(always)]
    fn panel_starts(&self) -> impl Iterator<Item = usize> {
        let plan = *self;
        (0..self.panels).map(move |panel| plan.panel_start(panel))
    }

    /// The packed lanes before the channels' sums.
    fn weight_lanes(&self) -> usize {
        self.panels * self.panel_lanes
    }

    pub(super) fn packed_bytes(&self) -> usize {
        4 * (self.weight_lanes() + self.channels)
    }

    pub(super) fn pack(&self, filter: &[u8], packed: &mut [u8]) {
        let (weights, sums) =
            cast_slice_mut::<_, i32>(&mut packed[..self.packed_bytes()]).split_at_mut(self.weight_lanes());
        let (width, depth, bits) =
            (self.vectors * self.lanes, self.product.depth(), 8 * self.product.activation_bytes());
        let (zero_point, mut read) = (self.filter.signed_zero_point(), [0; 4 * MAX_LANES]);
        weights.fill(0);
        for (first, weights) in self.panel_starts().zip(weights.chunks_mut(self.panel_lanes)) {
            let sums = &mut sums[first..self.channels.min(first + width)];
            sums.fill(0);
            for (row, column) in (0..self.taps[0]).flat_map(|row| (0..self.taps[1]).map(move |column| (row, column))) {
                let lanes = &mut weights[(row / depth * self.taps[1] + column) * width..];
                let (read, shift) = (&mut read[..sums.len()], row % depth * bits);
                self.filter.read_across(self.isa, filter, first, row * self.taps[1] + column, read);
                for ((lane, sum), weight) in lanes.iter_mut().zip(sums.iter_mut()).zip(read) {
                    let weight = *weight - zero_point;
                    *lane |= (weight & (u32::MAX >> (32 - bits)) as i32) << shift;
                    *sum = sum.wrapping_add(weight);
                }
            }
        }
    }

    /// A row of zeros, which stands in for the padding above and below.
    pub(super) fn scratch_bytes(&self, geometry: &Geometry) -> usize {
        geometry.columns.input * self.channels * if self.filter.is_float() { 4 } else { 1 }
    }

    /// # Safety
    /// As for [`Layer::compute`](super::Layer::compute), and `sink` was made for the band.
    pub(super) unsafe fn compute(
        &self,
        geometry: &Geometry,
        band: &Band<'_>,
        operands: &Operands<'_>,
        sink: &AnySink<'_>,
        scratch: &mut [u8],
    ) {
        let (weights, sums) =
            cast_slice::<_, i32>(&operands.weights[..self.packed_bytes()]).split_at(self.weight_lanes());
        let offset = self.input_offset;
        let (zero, flip) = match &operands.stage {
            Stage::Float(_) => (0, 0),
            Stage::Integer(stage) => (stage.unsigned_zero_point() ^ offset, stage.flip() ^ offset),
        };
        let zeros = &mut scratch[..self.scratch_bytes(geometry)];
        if geometry.rows.padded_span(band.rows.clone()).len() > geometry.rows.span(band.rows.clone()).len() {
            zeros.fill(zero ^ flip);
        }
        let source = Source::new(geometry, band, zeros, zero, flip);
        match sink {
            AnySink::Float(sink) => {
                // SAFETY: a float sink comes with float weights, and the source and the sink are the band's.
                dispatch!(self.isa, |simd| unsafe { self.run_floats(simd, &source, weights, sink) });
            }
            AnySink::Integer(sink) => {
                let sink = sink.with_weight_sums(sums, offset);
                // SAFETY: the weights were packed for this product, and the source and the sink are the band's.
                unsafe {
                    match self.product {
                        ProductKind::Quads => {
                            dispatch_bytes!(self.isa, |simd| self.run_quads(simd, &source, weights, &sink))
                        }
                        _ => dispatch!(self.isa, |simd| self.run::<_, Pairs, _, 2>(simd, &source, weights, &sink)),
                    }
                }
            }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run), with weights that were packed for floats.
    #[inline(always)]
    unsafe fn run_floats<S: Simd, K: Sink>(&self, simd: S, source: &Source, weights: &[i32], sink: &K) {
        // SAFETY: a wide panel of floats has `float_vectors` vectors.
        unsafe {
            if const { float_vectors::<S>() == 2 } {
                self.run::<S, Single, K, 2>(simd, source, weights, sink);
            } else {
                self.run::<S, Single, K, 1>(simd, source, weights, sink);
            }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run), with weights that were packed for quads.
    #[inline(always)]
    unsafe fn run_quads<S: Simd, K: Sink>(&self, simd: S, source: &Source, weights: &[i32], sink: &K) {
        if const { S::HAS_BYTE_DOT } {
            // SAFETY: a wide panel of quads has four vectors.
            unsafe { self.run::<S, Quads, K, 4>(simd, source, weights, sink) };
        }
    }

    /// # Safety
    /// The source has every row that the band's windows cover, and the sink was made for the band. `self` packed the weights,
    /// for `S` and `P`, with one vector to a panel or `WIDE`.
    #[inline(always)]
    unsafe fn run<S: Simd, P: Product, K: Sink, const WIDE: usize>(
        &self,
        simd: S,
        source: &Source,
        weights: &[i32],
        sink: &K,
    ) {
        // SAFETY: `new` sets `walks` only where that kernel's conditions hold, and otherwise packs one vector to a panel.
        // A window of one column never walks.
        unsafe {
            if column::handles(&source.columns) {
                column::convolve::<S, P, K>(simd, self, source, weights, sink);
            } else if const { !walk::is_compiled::<S>() } || !self.walks {
                tile::convolve::<S, P, K>(simd, self, source, weights, sink);
            } else if self.vectors == 1 {
                walk::convolve::<S, P, K, 1>(simd, self, source, weights, sink);
            } else {
                walk::convolve::<S, P, K, WIDE>(simd, self, source, weights, sink);
            }
        }
    }
}
