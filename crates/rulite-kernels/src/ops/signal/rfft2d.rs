//! RFFT2D: the spectrum of each real matrix in the last two dimensions, cut or padded to a given size.

use rulite_tensor::{Complex32, DType};

use super::fft::{ColumnFft, RealFft, check_length};
use crate::error::ensure;
use crate::shapes::size;
use crate::types::{Integers, require_type};
use crate::{EvalNode, Operator, PrepareNode, Result};

#[derive(Default)]
pub(super) struct Rfft2d {
    rows: Option<RealFft>,
    /// None for a single row, as in every short-time transform.
    columns: Option<ColumnFft>,
}

impl Operator for Rfft2d {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 1)?;
        let input = node.input(0)?;
        require_type("input", input.dtype, &[DType::F32])?;
        require_type("output", node.output(0)?.dtype, &[DType::Complex64])?;
        let (mut shape, rank) = (input.shape.clone(), input.shape.rank());
        ensure!(rank >= 2, "the input has shape {shape}, but needs at least 2 dimensions");

        let [height, width] = Integers::of(node.value(1)?)?.exactly("transform's size")?;
        let (height, width) = (size("transform's height", height)?, size("transform's width", width)?);
        check_length(height)?;
        check_length(width)?;
        shape[rank - 2..].copy_from_slice(&[height, width / 2 + 1]);
        node.set_output_shape(0, shape)?;
        self.rows = Some(RealFft::prepare(node, width, self.rows.take()));
        self.columns = (height > 1).then(|| ColumnFft::prepare(node, height, self.columns.take()));
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (input, output, mut scratch) = (node.input(0)?, node.output(0)?, node.scratch());
        let (Some(rows), &[.., input_height, input_width], &[.., height, bins]) =
            (&self.rows, &input.shape()[..], &output.shape()[..])
        else {
            return Err(crate::error::invalid!("it was not prepared"));
        };
        let (input, output) = (input.data::<f32>()?, output.into_data::<Complex32>()?);

        let mut transform = rows.start(&mut scratch)?;
        for (index, spectrum) in output.chunks_exact_mut(bins).enumerate() {
            let (matrix, row) = (index / height, index % height);
            if row < input_height {
                let samples = &input[(matrix * input_height + row) * input_width..][..input_width];
                transform.apply(samples.iter().copied(), spectrum)?;
            } else {
                spectrum.fill(Complex32::ZERO);
            }
        }
        self.columns.as_ref().map_or(Ok(()), |columns| columns.apply(output, bins, &mut scratch))
    }
}
