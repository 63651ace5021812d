//! Depthwise convolution: each channel has a filter of its own.
//!
//! Vectors run across channels. A float lane holds one pixel. A byte lane holds two or four, so that one dot-product
//! instruction takes that many of the window's taps.

mod repeat;
mod source;
mod table;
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
    /// The window. For `table`, its taps count as one column.
    taps: [usize; 2],
    /// Whether `walk` computes it, rather than `table`.
    walks: bool,
    /// The vectors in a panel of channels.
    vectors: usize,
    panels: usize,
    /// The packed lanes of one panel.
    panel_lanes: usize,
    /// What the product takes from each unsigned byte of input.
    input_offset: u8,
}

/// The packed weights, and room for the table of taps.
type Weights<'a> = (&'a [i32], &'a mut [*const u8]);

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
        let (lanes, channels) = (lanes(isa), geometry.output_channels);
        const fn choices<S: Simd>(_: S) -> (bool, bool, usize) {
            (walk::is_compiled::<S>(), S::KEEPS_PORTABLE_ORDER, float_vectors::<S>())
        }
        let (can_walk, keeps_order, float_vectors) = dispatch!(isa, |simd| choices(simd));
        let walks = can_walk
            && !(keeps_order && product == ProductKind::Single)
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
        let (down, across) = (geometry.rows.taps, geometry.columns.taps);
        let (taps, vectors) = (if walks { [down, across] } else { [down * across, 1] }, if is_wide { most } else { 1 });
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

    /// With a depth multiplier, the rows under a band of this many are copied too.
    pub(super) fn scratch_bytes(&self, geometry: &Geometry, rows: usize) -> usize {
        let copied = if self.channels > geometry.input_channels { geometry.rows.padded_span(0..rows).len() } else { 0 };
        copied
            .saturating_mul(geometry.columns.input * self.pixel_bytes())
            .saturating_add(self.own_scratch_bytes(geometry))
    }

    /// The table of taps, and a row of zeros that stands in for padding.
    fn own_scratch_bytes(&self, geometry: &Geometry) -> usize {
        size_of::<usize>() * self.table_len() + geometry.columns.input.max(1) * self.pixel_bytes()
    }

    fn table_len(&self) -> usize {
        match self.product {
            _ if self.walks => 0,
            ProductKind::Quads => self.taps[0].next_multiple_of(4),
            _ => self.taps[0],
        }
    }

    fn pixel_bytes(&self) -> usize {
        self.channels * if self.filter.is_float() { 4 } else { 1 }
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
        let (own, repeated) = scratch.split_at_mut(self.own_scratch_bytes(geometry));
        let (table, zeros) = own.split_at_mut(size_of::<usize>() * self.table_len());
        // SAFETY: the scratch is aligned, and any bytes will do for a raw pointer.
        let table = unsafe { std::slice::from_raw_parts_mut(table.as_mut_ptr().cast(), self.table_len()) };
        let is_cut = geometry.rows.padded_span(band.rows.clone()).len() > geometry.rows.span(band.rows.clone()).len();
        if is_cut || (!self.walks && geometry.columns.is_padded()) {
            zeros.fill(zero ^ flip);
        }
        let band = &match geometry.output_channels / geometry.input_channels {
            1 => Band { rows: band.rows.clone(), parts: band.parts.clone(), ..*band },
            _ => repeat::channels(self.isa, geometry, band, operands.stage.input_bytes(), repeated),
        };
        let source = Source::new(geometry, band, (zeros, geometry.columns.input * self.pixel_bytes()), zero, flip);
        let weights = (weights, table);
        match sink {
            AnySink::Float(sink) => {
                // SAFETY: a float sink comes with float weights, and the source and the sink are the band's.
                dispatch!(self.isa, |simd| unsafe { self.run_floats(simd, &source, weights, sink) });
            }
            AnySink::Integer(sink) => {
                let sink = sink.with_weight_sums(sums, [offset; 2]);
                // SAFETY: the weights were packed for this product, and the source and the sink are the band's.
                unsafe {
                    match self.product {
                        ProductKind::Quads => {
                            dispatch_bytes!(self.isa, |simd| self.run_quads(simd, &source, weights, &sink))
                        }
                        _ => {
                            dispatch_bytes!(self.isa, |simd| self.run::<_, Pairs, _, 2>(simd, &source, weights, &sink))
                        }
                    }
                }
            }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run), with weights that were packed for floats.
    #[inline(always)]
    unsafe fn run_floats<S: Simd, K: Sink>(&self, simd: S, source: &Source, weights: Weights<'_>, sink: &K) {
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
    unsafe fn run_quads<S: Simd, K: Sink>(&self, simd: S, source: &Source, weights: Weights<'_>, sink: &K) {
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
        weights: Weights<'_>,
        sink: &K,
    ) {
        // SAFETY: `new` sets `walks` only where that kernel's conditions hold, and otherwise packs one vector to a panel.
        unsafe {
            if const { !walk::is_compiled::<S>() } || !self.walks {
                table::convolve::<S, P, K>(simd, self, source, weights, sink);
            } else if self.vectors == 1 {
                walk::convolve::<S, P, K, 1>(simd, self, source, weights.0, sink);
            } else {
                walk::convolve::<S, P, K, WIDE>(simd, self, source, weights.0, sink);
            }
        }
    }
}
