//! Laying weights out in the order in which GEMM tiles read them.
//!
//! Channels are cut into panels as wide as a tile. A panel holds, for each step along the depth, one lane for each of
//! its channels. Integer weights are followed by each channel's sum and, if their zero point is not zero, by one more
//! column that holds it.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_tensor::DType;

use super::filter::Filter;
use super::gemm_tile::{WeightOrder, widest_tile};
use super::product::{Pairs, Product, ProductKind, Quads, Single};
use crate::Isa;
use crate::isa::{dispatch, dispatch_bytes, lanes};
use crate::simd::{Floats, Ints, MAX_LANES, Simd};

/// Everything that decides the packed bytes, but for the weights themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Packing {
    pub(super) isa: Isa,
    pub(super) product: ProductKind,
    pub(super) order: WeightOrder,
    filter: Filter,
    groups: usize,
    group_channels: usize,
    /// The depth is this many runs that are contiguous in the input. Each is padded to whole steps.
    pub(super) segments: usize,
    segment_len: usize,
    segment_steps: usize,
    lanes: usize,
    group_vectors: usize,
    group_panels: usize,
    /// The vectors in a narrow panel, and how many of a group's panels have one more.
    panel_vectors: [usize; 2],
    /// What the product takes from each unsigned byte of input.
    pub(super) input_offset: u8,
    /// The bytes of one vector at all steps.
    column_bytes: usize,
}

/// The channels that one tile spans.
pub(super) struct Panel {
    pub(super) index: usize,
    pub(super) group: usize,
    pub(super) channels: Range<usize>,
    pub(super) vectors: usize,
    /// Where its bytes start.
    pub(super) offset: usize,
}

impl Packing {
    pub(super) fn new(
        isa: Isa,
        filter: Filter,
        [groups, group_channels]: [usize; 2],
        [segments, segment_len]: [usize; 2],
    ) -> Self {
        let product = if filter.is_float() { ProductKind::Single } else { ProductKind::for_bytes(isa) };
        let lanes = lanes(isa);
        let group_panels = group_channels.div_ceil(lanes * dispatch!(isa, |simd| widest_tile(simd)));
        let (group_vectors, steps) = (group_channels.div_ceil(lanes), segment_len.div_ceil(product.depth()));
        let order = WeightOrder::new(isa, product, group_channels, [segments, steps]);
        let segment_steps = steps.next_multiple_of(order.steps());
        Self {
            isa,
            product,
            order,
            filter,
            groups,
            group_channels,
            segments,
            segment_len,
            segment_steps,
            lanes,
            group_vectors,
            group_panels,
            panel_vectors: [group_vectors / group_panels.max(1), group_vectors % group_panels.max(1)],
            input_offset: product.input_offset(isa),
            column_bytes: (segments * segment_steps).saturating_mul(lanes * product.weight_bytes()),
        }
    }

    pub(super) fn lanes(&self) -> usize {
        self.lanes
    }

    pub(super) fn segment_steps(&self) -> usize {
        self.segment_steps
    }

    /// Whether a segment's last steps read past its end.
    pub(super) fn overreads(&self) -> bool {
        self.segment_len < self.segment_steps() * self.product.depth()
    }

    pub(super) fn panels(&self) -> usize {
        self.groups * self.group_panels
    }

    #[inline]
    pub(super) fn panel(&self, index: usize) -> Panel {
        match self.groups {
            1 => self.panel_of_group(0, index),
            _ => self.panel_of_group(index / self.group_panels, index % self.group_panels),
        }
    }

    /// Panels are as even as they can be: five vectors go faster as three and two than as four and one.
    #[inline(always)]
    pub(super) fn panel_of_group(&self, group: usize, within: usize) -> Panel {
        let ([narrow, wider], index) = (self.panel_vectors, group * self.group_panels + within);
        let (first, vectors) = (within * narrow + within.min(wider), narrow + usize::from(within < wider));
        let channel = |vector: usize| group * self.group_channels + (vector * self.lanes).min(self.group_channels);
        let offset = (group * self.group_vectors + first) * self.column_bytes;
        Panel { index, group, channels: channel(first)..channel(first + vectors), vectors, offset }
    }

    /// How many of a group's first panels have `vectors` vectors, each of them whole.
    #[inline(always)]
    pub(super) fn whole_panels(&self, vectors: usize) -> usize {
        let count = match self.panel_vectors {
            [narrow, 0] if narrow == vectors => self.group_panels,
            [narrow, wider] if narrow + 1 == vectors => wider,
            _ => 0,
        };
        count - usize::from(count * vectors * self.lanes > self.group_channels)
    }

    /// The channels of these panels, of which there must be some.
    pub(super) fn channels(&self, panels: &Range<usize>) -> Range<usize> {
        self.panel(panels.start).channels.start..self.panel(panels.end - 1).channels.end
    }

    /// The bytes of one vector at one step.
    pub(super) fn vector_bytes(&self) -> usize {
        self.lanes * self.product.weight_bytes()
    }

    #[inline(always)]
    fn sums_range(&self) -> Range<usize> {
        let start = (self.groups * self.group_vectors).saturating_mul(self.column_bytes);
        start..start.saturating_add(if self.filter.is_float() { 0 } else { 4 * self.groups * self.group_channels })
    }

    #[inline(always)]
    pub(super) fn sums<'a>(&self, packed: &'a [u8]) -> &'a [i32] {
        cast_slice(&packed[self.sums_range()])
    }

    /// The weights' zero point among the packed values.
    #[inline(always)]
    pub(super) fn zero_point(&self) -> i32 {
        self.filter.signed_zero_point()
    }

    /// Where the column of zero points starts, if there is one.
    pub(super) fn zero_points(&self) -> Option<usize> {
        (self.filter.signed_zero_point() != 0).then(|| self.sums_range().end.saturating_add(63) & !63)
    }

    pub(super) fn bytes(&self) -> usize {
        self.zero_points().map_or(self.sums_range().end, |start| start.saturating_add(self.column_bytes))
    }

    pub(super) fn pack(&self, filter: &[u8], packed: &mut [u8]) {
        match self.product {
            ProductKind::Single => dispatch!(self.isa, |simd| self.pack_as::<_, Single>(simd, filter, packed)),
            _ => dispatch_bytes!(self.isa, |simd| self.pack_bytes(simd, filter, packed)),
        }
        if let Some(start) = self.zero_points() {
            let column = &mut packed[start..][..self.column_bytes];
            self.pack_slowly(1, column, self.vector_bytes(), |_, _| self.filter.signed_zero_point());
            self.order.arrange(column, self.vector_bytes());
        }
    }

    #[inline(always)]
    fn pack_bytes<S: Simd>(&self, simd: S, filter: &[u8], packed: &mut [u8]) {
        if const { S::HAS_BYTE_DOT } {
            self.pack_as::<S, Quads>(simd, filter, packed);
        } else {
            self.pack_as::<S, Pairs>(simd, filter, packed);
        }
    }

    #[inline(always)]
    fn pack_as<S: Simd, P: Product>(&self, simd: S, filter: &[u8], packed: &mut [u8]) {
        let (weights, rest) = packed.split_at_mut(self.sums_range().start);
        let whole_bytes =
            !matches!(self.filter.dtype, DType::I4 | DType::I2) && (self.segments == 1 || !self.overreads());
        let by_depth = self.filter.channel_stride == 1;
        for panel in (0..self.panels()).map(|index| self.panel(index)) {
            let step_bytes = panel.vectors * self.vector_bytes();
            let bytes = &mut weights[panel.offset..][..panel.vectors * self.column_bytes];
            for (vector, first) in panel.channels.clone().step_by(S::LANES).enumerate() {
                let channels = first..panel.channels.end.min(first + S::LANES);
                let column = bytes.get_mut(vector * self.vector_bytes()..).unwrap_or_default();
                if whole_bytes && self.filter.depth_stride == 1 {
                    self.transpose::<S, P>(simd, filter, channels.clone(), column, step_bytes);
                } else if whole_bytes && by_depth {
                    self.interleave::<S, P>(simd, filter, channels.clone(), column, step_bytes);
                } else {
                    let index = |lane, depth| self.filter.start_of(first + lane) + depth * self.filter.depth_stride;
                    self.pack_slowly(channels.len(), column, step_bytes, |lane, depth| {
                        self.filter.lane_at(filter, index(lane, depth))
                    });
                }
                if P::KIND != ProductKind::Single {
                    let sums: &mut [i32] = cast_slice_mut(&mut rest[..self.sums_range().len()]);
                    simd.store_int(self.sum::<S, P>(simd, column, step_bytes), &mut sums[channels]);
                }
            }
            self.order.arrange(bytes, step_bytes);
        }
    }

    /// Packs one vector of channels whose weights each lie together.
    #[inline(always)]
    fn transpose<S: Simd, P: Product>(
        &self,
        simd: S,
        filter: &[u8],
        channels: Range<usize>,
        column: &mut [u8],
        step_bytes: usize,
    ) {
        let (depth, element) = (self.segments * self.segment_len, self.filter.dtype.size().unwrap_or(1));
        let mut rows = [&[][..]; MAX_LANES];
        for (row, channel) in rows.iter_mut().zip(channels).filter(|_| depth > 0) {
            *row = &filter[self.filter.start_of(channel) * element..][..depth * element];
        }
        let square_bytes = S::LANES * P::KIND.depth() * element;
        for (index, steps) in column.chunks_mut(S::LANES * step_bytes).enumerate() {
            let mut square = [simd.splat_int(0); MAX_LANES];
            for (lanes, row) in square.iter_mut().zip(rows).take(S::LANES) {
                *lanes = self.load_steps::<S, P>(simd, row.get(index * square_bytes..).unwrap_or_default());
            }
            simd.transpose(&mut square);
            for (step, lanes) in steps.chunks_mut(step_bytes).zip(square) {
                store_step::<S, P>(simd, lanes, step);
            }
        }
    }

    /// One channel's weights for `LANES` steps, followed by zeros where they run out.
    #[inline(always)]
    fn load_steps<S: Simd, P: Product>(&self, simd: S, weights: &[u8]) -> S::I32 {
        if P::KIND == ProductKind::Single {
            return self.filter.load_floats(simd, weights).as_ints();
        }
        let flip = if self.filter.dtype == DType::U8 { 0x80 } else { 0 };
        let mut padded = [flip; 4 * MAX_LANES];
        let bytes = weights.get(..S::LANES * P::KIND.depth()).unwrap_or_else(|| {
            padded[..weights.len()].copy_from_slice(weights);
            &padded
        });
        // SAFETY: `bytes` has `depth` bytes for each lane, and reads need no alignment.
        unsafe {
            match P::KIND {
                ProductKind::Pairs => {
                    simd.read(bytes.as_ptr().cast::<u16>(), S::LANES) ^ simd.splat_int(0x101 * i32::from(flip))
                }
                _ => simd.read(bytes.as_ptr().cast::<i32>(), S::LANES) ^ simd.splat_int(i32::from_ne_bytes([flip; 4])),
            }
        }
    }

    /// Packs one vector of channels that lie side by side at each depth.
    #[inline(always)]
    fn interleave<S: Simd, P: Product>(
        &self,
        simd: S,
        filter: &[u8],
        channels: Range<usize>,
        column: &mut [u8],
        step_bytes: usize,
    ) {
        let element = self.filter.dtype.size().unwrap_or(1);
        let at = |depth: usize| {
            &filter[(channels.start + depth * self.filter.depth_stride) * element..][..channels.len() * element]
        };
        let flip = simd.splat_int(if self.filter.dtype == DType::U8 { 0x80 } else { 0 });
        for (step, out) in column.chunks_mut(step_bytes).enumerate() {
            let mut lanes = simd.splat_int(0);
            if P::KIND == ProductKind::Single {
                lanes = self.filter.load_floats(simd, at(step)).as_ints();
            } else {
                for (byte, depth) in
                    (step * P::KIND.depth()..self.segments * self.segment_len).take(P::KIND.depth()).enumerate()
                {
                    lanes = lanes | (simd.load_int(at(depth)) ^ flip).shift_left(simd.splat_int(8 * byte as i32));
                }
            }
            store_step::<S, P>(simd, lanes, out);
        }
    }

    /// Packs one vector of `count` channels, a weight at a time.
    fn pack_slowly(&self, count: usize, column: &mut [u8], step_bytes: usize, weight: impl Fn(usize, usize) -> i32) {
        let (depth, lane_bytes) = (self.product.depth(), self.product.weight_bytes());
        for (step, out) in column.chunks_mut(step_bytes).enumerate() {
            let (segment, start) = (step / self.segment_steps(), step % self.segment_steps() * depth);
            let depths =
                segment * self.segment_len + start..segment * self.segment_len + self.segment_len.min(start + depth);
            out[..self.vector_bytes()].fill(0);
            for (lane, out) in out.chunks_exact_mut(lane_bytes).take(count).enumerate() {
                match self.product {
                    ProductKind::Single => out.copy_from_slice(&weight(lane, depths.start).to_ne_bytes()),
                    _ => out.iter_mut().zip(depths.clone()).for_each(|(byte, depth)| *byte = weight(lane, depth) as u8),
                }
            }
        }
    }

    /// Each channel's sum of weights less their zero point.
    #[inline(always)]
    fn sum<S: Simd, P: Product>(&self, simd: S, column: &[u8], step_bytes: usize) -> S::I32 {
        let ones = simd.splat_int(if P::KIND == ProductKind::Pairs { 0x0001_0001 } else { 0x0101_0101 });
        let depth = (self.segments * self.segment_len) as i32;
        let mut sums = simd.splat_int(depth.wrapping_mul(-self.filter.signed_zero_point()));
        for step in column.chunks(step_bytes) {
            // SAFETY: the slice is as long as the read.
            let weights = unsafe { P::read_weights(simd, step[..self.vector_bytes()].as_ptr()) };
            sums = P::accumulate(simd, sums, ones, P::operand::<S>(weights));
        }
        sums
    }
}

#[inline(always)]
fn store_step<S: Simd, P: Product>(simd: S, lanes: S::I32, step: &mut [u8]) {
    let to = step[..S::LANES * P::KIND.weight_bytes()].as_mut_ptr();
    // SAFETY: the slice is as long as either write, and writes need no alignment.
    unsafe {
        match P::KIND {
            ProductKind::Pairs => simd.write(lanes, to.cast::<u16>(), S::LANES),
            _ => simd.write(lanes, to.cast::<i32>(), S::LANES),
        }
    }
}
