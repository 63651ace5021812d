//! Cache blocking for GEMM: in which order tiles meet rows, panels and depth.

use std::ops::Range;
use std::ptr::slice_from_raw_parts;

use bytemuck::cast_slice;

use super::band::Band;
use super::filter::Filter;
use super::gemm_tile::{Block, RUN, multiply_bytes, multiply_floats};
use super::geometry::Geometry;
use super::operands::{FloatStage, Operands, Stage};
use super::pack::{Packing, Panel};
use super::product::ProductKind;
use super::schedule::piece;
use super::sink::{AnySink, Columns, Destination, FloatSink, IntegerSink};
use super::staging::stage;
use crate::caches::Caches;
use crate::isa::dispatch;
use crate::{Isa, Scratch};

/// The height of every tallest tile divides this.
pub(super) const ROW_GRANULE: usize = 24;

/// The fewest rows in a block.
const FEW_ROWS: usize = 2 * ROW_GRANULE;

/// The rows in a block when the weights come from afar: many, so that they come seldom.
pub(super) const MANY_ROWS: usize = 12 * ROW_GRANULE;

/// The most steps of a float panel that are multiplied in one go. Integer sums cannot wait in an output of bytes, and
/// their panels are a quarter the size.
const BLOCK_STEPS: usize = 1024;

/// How far the last steps of a window may read past its end.
const OVERREAD_BYTES: usize = 8;

/// A layer whose windows are rows of a matrix product.
#[derive(Clone, Debug)]
pub(super) struct Gemm {
    pub(super) packing: Packing,
    /// Each step's offset from the start of its window.
    steps: Vec<u32>,
    /// The bytes of a pixel, of a group's part of it and of a row, as tiles read them.
    pixel_bytes: usize,
    group_bytes: usize,
    row_bytes: usize,
    pub(super) block_rows: usize,
    /// Whether the weights stay in L2 while rows stream past them.
    pub(super) is_resident: bool,
}

impl Gemm {
    /// How the weights of such a layer are packed.
    pub(super) fn packing(isa: Isa, geometry: &Geometry, filter: Filter) -> Packing {
        let Geometry { rows, columns, input_channels, output_channels, groups, .. } = *geometry;
        // The taps of a window's row follow one another in memory, unless something lies between them.
        let joined = if groups == 1 && columns.dilation == 1 { columns.taps } else { 1 };
        let segments = [rows.taps * columns.taps / joined, joined * input_channels / groups];
        Packing::new(isa, filter, [groups, output_channels / groups], segments)
    }

    pub(super) fn new(geometry: &Geometry, packing: Packing) -> Self {
        let Geometry { rows, columns, input_channels, output_channels, groups, .. } = *geometry;
        let row_segments = packing.segments / rows.taps;
        let pixel_bytes = input_channels * packing.product.activation_bytes();
        let row_bytes = geometry.padded_width() * pixel_bytes;
        let start = |segment: usize| {
            segment / row_segments * rows.dilation * row_bytes + segment % row_segments * columns.dilation * pixel_bytes
        };
        let mut steps = Vec::with_capacity(packing.segments * packing.segment_steps());
        for start in (0..packing.segments).map(start) {
            steps.extend((0..packing.segment_steps()).map(|step| (start + 4 * step) as u32));
        }

        let advance_bytes = (2 * pixel_bytes * rows.stride).saturating_mul(columns.stride);
        let fresh_bytes = (4 * steps.len().min(BLOCK_STEPS)).min(advance_bytes).max(1);
        let caches = Caches::detect();
        let is_resident = packing.bytes() <= caches.l2_share(10, 320 << 10);
        let block_rows = match is_resident {
            // A block's input and output stay in L1 from panel to panel.
            true => caches.l1 * 3 / 4 / (fresh_bytes + output_channels * packing.product.activation_bytes()),
            // Its input stays in L2 beside two pieces of a panel.
            false => caches.l2_share(8, 512 << 10) / fresh_bytes,
        };
        let block_rows = block_rows.clamp(FEW_ROWS, MANY_ROWS);
        Self { packing, steps, pixel_bytes, group_bytes: pixel_bytes / groups, row_bytes, block_rows, is_resident }
    }

    /// The bytes that tiles may read for a band of this many rows.
    pub(super) fn window_bytes(&self, geometry: &Geometry, rows: usize) -> usize {
        geometry.rows.padded_span(0..rows).len().saturating_mul(self.row_bytes).saturating_add(OVERREAD_BYTES)
    }

    /// Whether tiles could ever need a copy of the input.
    pub(super) fn may_stage(&self, geometry: &Geometry) -> bool {
        self.packing.product != ProductKind::Single || geometry.is_padded()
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
        let Geometry { rows, columns, .. } = *geometry;
        let input = self.readable(geometry, band, operands, scratch);
        let pixels = band.rows.len() * columns.output;
        let block_rows = match pixels <= self.block_rows {
            true => pixels,
            false => pixels.div_ceil(pixels.div_ceil(self.block_rows)).next_multiple_of(ROW_GRANULE),
        };
        let mut starts = self.window_starts(geometry, 0);
        // Clearing the long table would take a small layer's time.
        let (mut few, mut many);
        let offsets: &mut [u32] = if block_rows <= ROW_GRANULE {
            few = [0; ROW_GRANULE];
            &mut few
        } else {
            many = [0; MANY_ROWS];
            &mut many
        };
        for first_row in (0..).map(|block| block * block_rows).take_while(|&first_row| first_row < pixels) {
            let offsets = &mut offsets[..block_rows.min(pixels - first_row)];
            starts.fill(offsets);
            // Weights that stay in cache need fetching only once, which leaves the time for what the band asks for.
            let is_first = first_row == 0 && (band.rows.start == 0 || band.upcoming.is_empty());
            let fetching = if is_first || !self.is_resident {
                Fetching::Weights { is_last: band.rows.end == rows.output && first_row + offsets.len() == pixels }
            } else if band.upcoming.is_empty() {
                Fetching::Other { start: input.as_ptr(), each: 0 }
            } else {
                let per_pixel = band.upcoming.len().div_ceil(pixels);
                let start = band.upcoming.cast::<u8>().wrapping_add(first_row * per_pixel);
                Fetching::Other { start, each: (offsets.len() * per_pixel).div_ceil(band.parts.len()) }
            };
            let rows = Windows { input, offsets, first_row, first_panel: band.parts.start, fetching };
            // SAFETY: each offset starts a window within `input`, and the rows and the panels are the band's.
            unsafe {
                match sink {
                    AnySink::Float(sink) => self.floats(&rows, band.parts.clone(), operands.weights, sink),
                    AnySink::Integer(sink) => self.integers(&rows, band.parts.clone(), operands.weights, sink),
                }
            }
        }
    }

    /// The offsets of a band's windows, from that of pixel `first` on.
    #[inline]
    pub(super) fn window_starts(&self, &Geometry { rows, columns, .. }: &Geometry, first: usize) -> WindowStarts {
        let mut starts =
            WindowStarts::new(columns.output, columns.stride * self.pixel_bytes, rows.stride * self.row_bytes);
        if first > 0 {
            (starts.row_start, starts.column) =
                (((first / starts.width) as u32).wrapping_mul(starts.row_step), first % starts.width);
        }
        starts
    }

    /// The offset of each segment from the start of its window.
    #[inline(always)]
    pub(super) fn segment_starts(&self) -> impl Iterator<Item = usize> {
        (0..self.packing.segments).map(|segment| self.steps[segment * self.packing.segment_steps()] as usize)
    }

    /// The band's input as tiles read it: where it is, or else in `scratch`.
    fn readable<'a>(
        &self,
        geometry: &Geometry,
        band: &Band<'a>,
        operands: &Operands<'_>,
        scratch: &'a mut [u8],
    ) -> &'a [u8] {
        let rows = geometry.rows;
        let is_readable = match operands.stage {
            Stage::Float(_) => true,
            Stage::Integer(stage) => {
                let Packing { product, input_offset, .. } = self.packing;
                product == ProductKind::Quads && stage.flip() == input_offset && !self.packing.overreads()
            }
        };
        let window_bytes = self.window_bytes(geometry, band.rows.len());
        if is_readable && !geometry.is_padded() {
            &band.input[(band.rows.start * rows.stride - band.first_input_row) * self.row_bytes..]
                [..window_bytes - OVERREAD_BYTES]
        } else {
            stage(self.packing.isa, self.packing.product, geometry, band, &operands.stage, scratch);
            &scratch[..window_bytes]
        }
    }

    /// The scratch for [`compute_chosen_pixels`](Self::compute_chosen_pixels) in a band of this many rows.
    pub(super) fn chosen_pixels_bytes(&self, geometry: &Geometry, rows: usize) -> usize {
        Scratch::bytes_for::<f32>(FEW_ROWS * geometry.output_channels).saturating_add(self.window_bytes(geometry, rows))
    }

    /// Computes some of a float band's pixels, each given as its row within the band and its column.
    ///
    /// # Safety
    /// As for [`compute`](Self::compute), and the pixels lie within the band.
    pub(super) unsafe fn compute_chosen_pixels(
        &self,
        geometry: &Geometry,
        band: &Band<'_>,
        operands: &Operands<'_>,
        pixels: impl Iterator<Item = [usize; 2]>,
        sink: FloatSink<'_>,
        scratch: &mut [u8],
    ) {
        let (Geometry { rows, columns, output_channels: stride, .. }, mut pixels) = (*geometry, pixels.peekable());
        if pixels.peek().is_none() {
            return;
        }
        let (sums, scratch) = scratch.split_at_mut(Scratch::bytes_for::<f32>(FEW_ROWS * stride));
        let input = self.readable(geometry, band, operands, scratch);
        let channels = self.packing.channels(&band.parts);
        while pixels.peek().is_some() {
            let (mut offsets, mut places, mut count) = ([0; FEW_ROWS], [0; FEW_ROWS], 0);
            for [row, column] in pixels.by_ref().take(FEW_ROWS) {
                offsets[count] =
                    (row * rows.stride * self.row_bytes + column * columns.stride * self.pixel_bytes) as u32;
                (places[count], count) = (row * columns.output + column, count + 1);
            }
            let (offsets, fetching) = (&offsets[..count], Fetching::Weights { is_last: false });
            let windows = Windows { input, offsets, first_row: 0, first_panel: band.parts.start, fetching };
            let plain = FloatSink::new(&FloatStage::default(), Destination { origin: sums.as_mut_ptr(), stride }, 0);
            // SAFETY: each offset starts a window within `input`, and `sums` has a row of all channels for each.
            unsafe { self.floats(&windows, band.parts.clone(), operands.weights, plain) };
            for (sums, &place) in cast_slice(sums).chunks_exact(stride).zip(&places[..count]) {
                // SAFETY: the pixel and the channels are the band's.
                dispatch!(self.packing.isa, |simd| unsafe {
                    AnySink::Float(sink).finish_row(simd, &sums[channels.clone()], place, channels.start)
                });
            }
        }
    }

    /// # Safety
    /// Each offset starts a window within the rows' input. The weights are floats that `self` packed, and the rows and
    /// the panels' channels lie within the sink's.
    unsafe fn floats(&self, rows: &Windows<'_>, panels: Range<usize>, packed: &[u8], sink: FloatSink<'_>) {
        let pieces = self.steps.len().div_ceil(BLOCK_STEPS).max(1);
        let steps = |index| if pieces == 1 { 0..self.steps.len() } else { piece(self.steps.len(), RUN, index, pieces) };
        for index in 0..pieces {
            let (sink, next) =
                (sink.for_block(index == 0, index + 1 == pieces), if index + 1 < pieces { index + 1 } else { 0 });
            for number in panels.clone() {
                let mut block = self.block(rows, &self.packing.panel(number), packed, steps(index));
                if let Fetching::Weights { is_last } = rows.fetching
                    && if number + 1 < panels.end { pieces > 1 } else { next > 0 || !is_last }
                {
                    let (number, index) =
                        if number + 1 < panels.end { (number + 1, index) } else { (panels.start, next) };
                    let next = self.block(rows, &self.packing.panel(number), packed, steps(index)).weights;
                    block.ahead = slice_from_raw_parts(next, block.ahead.len());
                }
                // SAFETY: the block lies within the packed weights, and its rows and its panel's columns within the sink's.
                unsafe { multiply_floats(self.packing.isa, &block, &sink) };
            }
        }
    }

    /// # Safety
    /// As for [`floats`](Self::floats), with integer weights.
    unsafe fn integers<'a>(&self, rows: &Windows<'_>, panels: Range<usize>, packed: &'a [u8], sink: IntegerSink<'a>) {
        let Packing { isa, input_offset, .. } = self.packing;
        let mut sink = sink.with_weight_sums(self.packing.sums(packed), [input_offset; 2]);
        sink.first_term = rows.first_row;
        // Left uninitialized where it is not needed, as that would take a small layer's time.
        let mut row_terms;
        let mut terms = match self.packing.zero_points() {
            Some(offset) => {
                row_terms = [0; MANY_ROWS];
                Some((offset, &mut row_terms, None))
            }
            None => None,
        };
        for panel in panels.map(|index| self.packing.panel(index)) {
            let mut sink = sink;
            if let Some((offset, terms, group)) = &mut terms {
                if group.replace(panel.group) != Some(panel.group) {
                    let column = Panel { channels: 0..1, vectors: 1, offset: *offset, ..panel };
                    let block =
                        Block { first_row: 0, ahead: &[], ..self.block(rows, &column, packed, 0..self.steps.len()) };
                    // SAFETY: `terms` has a row, of one column, for each of the block's.
                    unsafe {
                        multiply_bytes(
                            isa,
                            &block,
                            &IntegerSink::plain(Destination { origin: terms.as_mut_ptr().cast(), stride: 1 }),
                        )
                    };
                }
                sink.row_terms = &terms[..];
            }
            // SAFETY: the block lies within the packed weights, and its rows and its panel's columns within the sink's.
            unsafe { multiply_bytes(isa, &self.block(rows, &panel, packed, 0..self.steps.len()), &sink) };
        }
    }

    #[inline(always)]
    fn block<'a>(&'a self, rows: &Windows<'a>, panel: &Panel, packed: &[u8], steps: Range<usize>) -> Block<'a> {
        let step_bytes = panel.vectors * self.packing.vector_bytes();
        let last = panel.channels.len() - (panel.vectors - 1) * self.packing.lanes();
        let weights = &packed[panel.offset..][steps.start * step_bytes..steps.end * step_bytes];
        Block {
            input: rows.input[panel.group * self.group_bytes..].as_ptr(),
            rows: rows.offsets,
            weights: weights.as_ptr(),
            steps: &self.steps[steps],
            in_runs: self.packing.segments == 1 || self.packing.segment_steps().is_multiple_of(RUN),
            vectors: panel.vectors,
            order: self.packing.order,
            first_row: rows.first_row,
            columns: Columns { first: panel.channels.start, last },
            ahead: match rows.fetching {
                Fetching::Weights { .. } => slice_from_raw_parts(weights.as_ptr_range().end, weights.len()),
                Fetching::Other { start, each } => {
                    slice_from_raw_parts(start.wrapping_add((panel.index - rows.first_panel) * each), each)
                }
            },
        }
    }
}

/// A block of windows.
struct Windows<'a> {
    input: &'a [u8],
    offsets: &'a [u32],
    first_row: usize,
    first_panel: usize,
    fetching: Fetching,
}

/// What tiles fetch while they multiply a block of windows by one panel after another.
#[derive(Clone, Copy)]
enum Fetching {
    /// The next panel. After the last block's last panel come the next layer's weights.
    Weights { is_last: bool },
    /// This many bytes for each panel.
    Other { start: *const u8, each: usize },
}

/// The offsets of a band's windows, in order. Those past the band may wrap.
pub(super) struct WindowStarts {
    width: usize,
    pixel_step: u32,
    row_step: u32,
    row_start: u32,
    column: usize,
}

impl WindowStarts {
    fn new(width: usize, pixel_step: usize, row_step: usize) -> Self {
        // Evenly spaced windows are one endless row.
        let (width, pixel_step) = match width {
            1 => (usize::MAX, row_step),
            _ if width.wrapping_mul(pixel_step) == row_step => (usize::MAX, pixel_step),
            _ => (width, pixel_step),
        };
        Self { width, pixel_step: pixel_step as u32, row_step: row_step as u32, row_start: 0, column: 0 }
    }

    pub(super) fn fill(&mut self, mut offsets: &mut [u32]) {
        while !offsets.is_empty() {
            let (run, rest) = offsets.split_at_mut(offsets.len().min(self.width - self.column));
            let mut next = self.row_start.wrapping_add((self.column as u32).wrapping_mul(self.pixel_step));
            for offset in run.iter_mut() {
                (*offset, next) = (next, next.wrapping_add(self.pixel_step));
            }
            (offsets, self.column) = (rest, self.column + run.len());
            if self.column == self.width {
                (self.row_start, self.column) = (self.row_start.wrapping_add(self.row_step), 0);
            }
        }
    }
}
