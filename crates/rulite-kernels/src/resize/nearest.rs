//! Resizing that only copies pixels.

use rulite_cpu::Scratch;

use super::Resize;
use crate::Result;
use crate::error::unsupported;
use crate::prepared::Prepared;

impl Resize<'_> {
    pub(crate) fn nearest(&self) -> Result<Prepared> {
        let (&Self { rows, columns, .. }, dtype) = (self, self.input.dtype);
        let pixel = self.shape[3].saturating_mul(dtype.size().ok_or_else(|| unsupported!("resizing {dtype}"))?);
        let gather = match pixel {
            1 => gather_fixed::<1>,
            2 => gather_fixed::<2>,
            3 => gather_fixed::<3>,
            4 => gather_fixed::<4>,
            8 => gather_fixed::<8>,
            12 => gather_fixed::<12>,
            16 => gather_fixed::<16>,
            32 => gather_fixed::<32>,
            64 => gather_fixed::<64>,
            _ => gather,
        };
        let scratch_len = Scratch::bytes_for::<u32>(columns.output);
        Ok(Prepared::new(&self.shape, scratch_len, move |cpu, input: &[u8], output: &mut [u8], mut scratch| {
            let sources = scratch.take(columns.output)?;
            sources.iter_mut().enumerate().for_each(|(place, source)| *source = columns.nearest(place) as u32);
            let (input_row, output_row) = (columns.input * pixel, columns.output * pixel);
            // A cycle copies about 16 bytes.
            let chunk_len = cpu.chunk_len(output.len() / 16, output_row, 1).saturating_mul(16);
            cpu.for_each_chunk(output, chunk_len, |start, output| {
                let mut above: Option<(usize, &[u8])> = None;
                for (row, output) in (start / output_row..).zip(output.chunks_exact_mut(output_row)) {
                    let source = row / rows.output * rows.input + rows.nearest(row % rows.output);
                    match above {
                        Some((same, resized)) if same == source => output.copy_from_slice(resized),
                        _ => gather(&input[source * input_row..][..input_row], sources, output),
                    }
                    above = Some((source, output));
                }
            });
            Ok(())
        }))
    }
}

fn gather(input: &[u8], sources: &[u32], output: &mut [u8]) {
    let pixel = output.len() / sources.len();
    for (output, &source) in output.chunks_exact_mut(pixel).zip(sources) {
        output.copy_from_slice(&input[source as usize * pixel..][..pixel]);
    }
}

/// [`gather`] for small pixels of common sizes, without a call for each.
fn gather_fixed<const PIXEL: usize>(input: &[u8], sources: &[u32], output: &mut [u8]) {
    let input = input.as_chunks::<PIXEL>().0;
    output.as_chunks_mut().0.iter_mut().zip(sources).for_each(|(output, &source)| *output = input[source as usize]);
}
