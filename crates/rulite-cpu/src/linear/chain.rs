//! Taking bands of rows through several layers in turn, so that what passes between them never leaves the cache.

use std::ops::Range;
use std::ptr::slice_from_raw_parts;

use rulite_tensor::internal::ALIGNMENT;
use rulite_tensor::{Error, Result};
use smallvec::SmallVec;

use super::band::Band;
use super::layer::{Layer, require_bytes};
use super::operands::Operands;
use super::schedule::{SharedOutput, piece, task_count};
use crate::caches::Caches;
use crate::{Cpu, Scratch};

/// A plan for running layers together, each on the output of the one before. Their elements are all of one size.
#[derive(Clone, Debug)]
pub struct Chain {
    /// The rows of the last layer that are computed at a time.
    band_rows: usize,
    element: usize,
}

type PerLayer<T> = SmallVec<[T; Chain::MOST_LAYERS]>;

impl Chain {
    /// A run keeps its lists of layers on the stack.
    pub const MOST_LAYERS: usize = 8;

    /// Bands of fewer pixels would leave tiles ragged and calls short.
    pub const FEWEST_BAND_PIXELS: usize = 96;

    /// The bytes that the rows between the layers should fill, and that the weights may, which each band reads again.
    pub fn room() -> usize {
        Caches::detect().l2 / 2
    }

    /// A plan, if these layers can run together. `element` is the bytes in an element of what passes between them.
    pub fn new(layers: &[&Layer], element: usize) -> Option<Self> {
        let last = layers.last().filter(|_| connect(layers) && layers.iter().all(|layer| layer.takes_any_band()))?;
        let waiting = |band_rows| Self { band_rows, element }.buffer_bytes(layers).iter().sum::<usize>();
        let fewest = Self::FEWEST_BAND_PIXELS.div_ceil(last.geometry.columns.output);
        let band_rows = (fewest..last.geometry.rows.output).take_while(|&rows| waiting(rows) <= Self::room()).last();
        Some(Self { band_rows: band_rows.unwrap_or(fewest), element })
    }

    /// The size of the buffer after each layer but the last.
    fn buffer_bytes(&self, layers: &[&Layer]) -> PerLayer<usize> {
        let (mut rows, mut sizes) = (self.band_rows, PerLayer::new());
        for pair in layers.windows(2).rev() {
            rows = pair[1].geometry.rows.padded_span(0..rows).len().min(pair[0].geometry.rows.output);
            sizes.insert(0, Scratch::bytes_for::<u8>(rows * row_bytes(pair[0], self.element)));
        }
        sizes
    }

    /// The scratch that [`run`](Self::run) needs.
    pub fn scratch_bytes(&self, cpu: &Cpu, layers: &[&Layer]) -> usize {
        let working = layers.iter().map(|layer| layer.band_scratch_bytes).max().unwrap_or(0);
        cpu.scratch_len(self.buffer_bytes(layers).into_iter().fold(working, usize::saturating_add))
    }

    /// Computes the last layer's output from the first one's input.
    pub fn run(
        &self,
        cpu: &Cpu,
        layers: &[&Layer],
        operands: &[Operands<'_>],
        input: &[u8],
        output: &mut [u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        let sizes_match = |operands: &Operands<'_>| {
            [operands.stage.input_bytes(), operands.stage.output_bytes()] == [self.element; 2]
        };
        let (true, Some(first), Some(last)) = (
            connect(layers) && operands.len() == layers.len() && operands.iter().all(sizes_match),
            layers.first(),
            layers.last(),
        ) else {
            return Err(Error::invalid("the layers of a chain must each take the output of the one before"));
        };
        layers.iter().zip(operands).try_for_each(|(layer, operands)| layer.check(operands))?;
        require_bytes("input", input, first.geometry.inputs() * self.element, self.element)?;
        require_bytes("output", output, last.geometry.outputs() * self.element, self.element)?;
        let scratch_bytes = self.scratch_bytes(cpu, layers);
        require_bytes("scratch", scratch, scratch_bytes, ALIGNMENT)?;

        // Strips compute the rows at their borders twice, so there are no more of them than threads.
        let (batch, rows) = (last.geometry.batch, last.geometry.rows.output);
        let cycles = layers.iter().map(|layer| layer.cycles()).fold(0, usize::saturating_add);
        let strips = task_count(cpu, cycles).min(cpu.threads()).div_ceil(batch).min(rows);
        let (image_bytes, output) = (first.geometry.inputs() / batch * self.element, SharedOutput::new(output));
        cpu.run_tasks(batch * strips, &mut scratch[..scratch_bytes], &|task, scratch| {
            let (image, strip) = (task / strips, piece(rows, 1, task % strips, strips));
            let strip =
                Strip { layers, operands, image, rows: strip, input: &input[image * image_bytes..][..image_bytes] };
            // SAFETY: everything was checked above, and tasks differ in their image or their rows.
            unsafe { self.run_strip(&strip, output, scratch) };
        });
        Ok(())
    }

    /// # Safety
    /// The strip's layers, operands and input have passed their checks. `output` is aligned and holds the last layer's whole
    /// result, and nothing else touches the strip's rows of it meanwhile. `scratch` is aligned to 64 bytes.
    unsafe fn run_strip(&self, strip: &Strip<'_>, output: SharedOutput, mut scratch: &mut [u8]) {
        let Strip { layers, image, .. } = *strip;
        let mut buffers = PerLayer::new();
        for bytes in self.buffer_bytes(layers) {
            let bytes = scratch.split_off_mut(..bytes).unwrap_or_default();
            buffers.push(Buffer { bytes, rows: 0..0 });
        }
        let height = strip.rows.len().div_ceil(strip.rows.len().div_ceil(self.band_rows));
        let output_row_bytes = row_bytes(layers[layers.len() - 1], self.element);
        for start in strip.rows.clone().step_by(height) {
            let mut wanted = PerLayer::from_elem(start..strip.rows.end.min(start + height), layers.len());
            for index in (1..layers.len()).rev() {
                wanted[index - 1] = layers[index].geometry.rows.span(wanted[index].clone());
            }
            // Only tiles have time to fetch: the last layer's get the next band's input, and the first's this one's output.
            let (last, next) = (layers.len() - 1, wanted[0].end..layers[0].geometry.rows.output);
            let next_input = layers[0].input_of(strip.input, next.start..next.end.min(next.start + wanted[0].len()));
            let own_output = output.at((image * layers[last].geometry.rows.output + start) * output_row_bytes);
            let own_output = slice_from_raw_parts(own_output.cast_const(), wanted[last].len() * output_row_bytes);
            for (index, (layer, wanted)) in layers.iter().zip(wanted).enumerate() {
                let (earlier, later) = buffers.split_at_mut(index);
                let (input, first_input_row) =
                    earlier.last().map_or((strip.input, 0), |buffer| (&*buffer.bytes, buffer.rows.start));
                let (geometry, row_bytes) = (&layer.geometry, row_bytes(layer, self.element));
                let (missing, origin) = match later.first_mut() {
                    Some(buffer) => (buffer.slide_to(wanted.clone(), row_bytes), buffer.bytes.as_mut_ptr()),
                    None => (wanted.clone(), output.at((image * geometry.rows.output + wanted.start) * row_bytes)),
                };
                let mut upcoming = if index == last { next_input } else { own_output };
                for rows in layer.bands(missing) {
                    let first_pixel = (image * geometry.rows.output + rows.start) * geometry.columns.output;
                    let output = origin.wrapping_add((rows.start - wanted.start) * row_bytes);
                    let band = Band { rows, parts: 0..layer.parts(), input, first_input_row, first_pixel, upcoming };
                    // SAFETY: the input holds the rows that `wanted` spans, and `origin` has room for `wanted`: a buffer
                    // is sized for the tallest band, and the output holds the whole result.
                    unsafe { layer.compute(&band, &strip.operands[index], output, scratch) };
                    upcoming = &[];
                }
            }
        }
    }
}

/// One task's rows of the last layer.
struct Strip<'a> {
    layers: &'a [&'a Layer],
    operands: &'a [Operands<'a>],
    image: usize,
    rows: Range<usize>,
    input: &'a [u8],
}

/// The latest rows of a layer's output.
struct Buffer<'a> {
    bytes: &'a mut [u8],
    rows: Range<usize>,
}

impl Buffer<'_> {
    /// Makes room for `wanted`, keeping those of them that are here, and returns the others.
    fn slide_to(&mut self, wanted: Range<usize>, row_bytes: usize) -> Range<usize> {
        assert!(wanted.len() * row_bytes <= self.bytes.len(), "a buffer is sized for the tallest band");
        let kept = if self.rows.contains(&wanted.start) { self.rows.end.min(wanted.end) - wanted.start } else { 0 };
        if kept > 0 {
            let from = (wanted.start - self.rows.start) * row_bytes;
            self.bytes.copy_within(from..from + kept * row_bytes, 0);
        }
        self.rows = wanted.clone();
        wanted.start + kept..wanted.end
    }
}

fn row_bytes(layer: &Layer, element: usize) -> usize {
    layer.geometry.columns.output * layer.geometry.output_channels * element
}

/// Whether there are layers, each with some output, and each takes what the one before gives.
fn connect(layers: &[&Layer]) -> bool {
    let joins = |pair: &[&Layer]| {
        let (from, to) = (&pair[0].geometry, &pair[1].geometry);
        [from.batch, from.rows.output, from.columns.output, from.output_channels]
            == [to.batch, to.rows.input, to.columns.input, to.input_channels]
    };
    layers.len() > 1 && layers.windows(2).all(joins) && layers.iter().all(|layer| layer.geometry.outputs() > 0)
}
