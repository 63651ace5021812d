//! Running a whole layer: in one call if it is small, and otherwise as strips and slices on several threads.

use std::ops::Range;

use rulite_tensor::Result;
use rulite_tensor::internal::ALIGNMENT;

use super::band::Band;
use super::layer::{Layer, require_bytes};
use super::operands::Operands;
use super::schedule::{LEAST_TASK_CYCLES, SharedOutput, piece, task_count};
use crate::Cpu;

/// With this many pixels to multiply, fetching the weights costs no time.
const LEAST_STRIP_PIXELS: usize = 60;

impl Layer {
    /// The scratch that [`run`](Self::run) needs.
    #[inline]
    pub fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        self.band_scratch_bytes.saturating_mul(cpu.threads())
    }

    /// Computes the whole output. `scratch` must be aligned to 64 bytes.
    #[inline]
    pub fn run(
        &self,
        cpu: &Cpu,
        operands: &Operands<'_>,
        input: &[u8],
        output: &mut [u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        let ([inputs, outputs], stage) = (self.elements, &operands.stage);
        if outputs == 0 {
            return Ok(());
        }
        self.check(operands)?;
        require_bytes("input", input, inputs * stage.input_bytes(), stage.input_bytes())?;
        require_bytes("output", output, outputs * stage.output_bytes(), stage.output_bytes())?;
        require_bytes("scratch", scratch, self.scratch_bytes(cpu), ALIGNMENT)?;

        let (rows, is_alone) = (self.geometry.rows.output, cpu.threads() == 1 || self.cycles() < 2 * LEAST_TASK_CYCLES);
        if is_alone && self.geometry.batch == 1 && rows <= self.band_rows {
            let band = Band {
                rows: 0..rows,
                parts: 0..self.parts(),
                input,
                first_input_row: 0,
                first_pixel: 0,
                upcoming: &[],
            };
            // SAFETY: the operands, the lengths and the alignments were checked above, and the band is the whole layer.
            unsafe { self.compute(&band, operands, output.as_mut_ptr(), scratch) };
        } else {
            // SAFETY: the operands, the lengths and the alignments were checked above.
            unsafe { self.run_divided(cpu, operands, input, output, &mut scratch[..self.scratch_bytes(cpu)]) };
        }
        Ok(())
    }

    /// # Safety
    /// The operands have passed [`check`](Self::check). The other slices are aligned, and long enough for a whole run.
    unsafe fn run_divided(
        &self,
        cpu: &Cpu,
        operands: &Operands<'_>,
        input: &[u8],
        output: &mut [u8],
        scratch: &mut [u8],
    ) {
        let (geometry, stage) = (&self.geometry, &operands.stage);
        let (rows, output) = (geometry.rows.output, SharedOutput::new(output));
        let image_bytes = geometry.rows.input * geometry.columns.input * geometry.input_channels * stage.input_bytes();
        let image = |index: usize| &input[index * image_bytes..][..image_bytes];
        let [strips, slices] = if cpu.threads() == 1 { [1, 1] } else { self.division(cpu, image_bytes) };
        cpu.run_tasks(geometry.batch * strips * slices, scratch, &|task, scratch| {
            let (index, strip, slice) = (task / slices / strips, task / slices % strips, task % slices);
            let (rows, parts) =
                (piece(rows, self.strip_granule(), strip, strips), piece(self.parts(), 1, slice, slices));
            // SAFETY: the slices cover the whole layer, and tasks differ in their image, their rows or their channels.
            unsafe { self.run_strip(operands, (index, image(index)), rows, parts, output, scratch) };
        });
    }

    /// Computes these rows and parts of the image of that index.
    ///
    /// # Safety
    /// As for [`compute`](Self::compute), of each band.
    unsafe fn run_strip(
        &self,
        operands: &Operands<'_>,
        (index, input): (usize, &[u8]),
        strip: Range<usize>,
        parts: Range<usize>,
        output: SharedOutput,
        scratch: &mut [u8],
    ) {
        let (geometry, end) = (&self.geometry, strip.end);
        let pixel_bytes = geometry.output_channels * operands.stage.output_bytes();
        for rows in self.bands(strip) {
            let first_pixel = (index * geometry.rows.output + rows.start) * geometry.columns.output;
            let upcoming =
                if rows.end < end { self.input_of(input, rows.end..end.min(rows.end + rows.len())) } else { &[] };
            let band = Band { rows, parts: parts.clone(), input, first_input_row: 0, first_pixel, upcoming };
            // SAFETY: the band is one of the strip's, and `output` is moved on to its first pixel.
            unsafe { self.compute(&band, operands, output.at(first_pixel * pixel_bytes), scratch) };
        }
    }

    /// Into how many strips of rows, and slices of channels, each image's work is cut.
    fn division(&self, cpu: &Cpu, image_bytes: usize) -> [usize; 2] {
        let geometry = &self.geometry;
        let tasks = task_count(cpu, self.cycles()).div_ceil(geometry.batch);
        let (threads, most_strips) = (cpu.threads().min(tasks), geometry.rows.output.div_ceil(self.strip_granule()));
        // Strips keep each thread on the same rows from layer to layer, but each strip reads all the weights.
        let strips = if self.weight_bytes <= 2 * image_bytes {
            tasks
        } else {
            (geometry.rows.output * geometry.columns.output / LEAST_STRIP_PIXELS).clamp(1, threads)
        };
        let strips = strips.min(most_strips);
        let slices = tasks.div_ceil(strips).min(self.parts());
        // Tasks that do not go evenly into the threads would leave some idle.
        let slices = (1..=slices).rfind(|slices| (strips * slices).is_multiple_of(threads)).unwrap_or(slices);
        [strips.max(threads.div_ceil(slices).min(most_strips)), slices]
    }

    fn strip_granule(&self) -> usize {
        self.row_granule().min(8)
    }

    /// Cuts rows into as few bands as will do, all of about one height.
    pub(super) fn bands(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut height = self.band_rows;
        if rows.len() > height {
            height = rows.len().div_ceil(rows.len().div_ceil(height)).next_multiple_of(self.row_granule()).min(height);
        }
        let starts = (0..).map(move |band| rows.start + band * height).take_while(move |&start| start < rows.end);
        starts.map(move |start| start..rows.end.min(start + height))
    }
}
