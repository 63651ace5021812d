//! A product with an int4 filter that is quantized by blocks.

use std::sync::Arc;

use rulite_cpu::internal::{BlockScales, BlockwiseOperands, BlockwiseProduct, PackRequest, PackedWeights, WeightKey};
use rulite_cpu::{Cpu, Isa, Scratch};
use rulite_tensor::{Blockwise, DType, Quantization};

use super::weights::NARROW_ROWS;
use super::{Problem, elements};
use crate::Result;

pub(super) struct Nibbles {
    product: BlockwiseProduct,
    quantization: Arc<Blockwise>,
    /// Unless the cache keeps them, each run packs the weights again.
    packed: Option<PackedWeights>,
}

impl Nibbles {
    /// `None` unless the filter is symmetric int4 in blocks along the depth that the kernel can take.
    pub(super) fn new(isa: Isa, problem: &Problem<'_>) -> Option<Self> {
        let (filter, geometry) = (problem.tensors.filter, problem.geometry);
        let Quantization::Blockwise(quantization) = &filter.quantization else { return None };
        let (&[1, block], scales) = (&*quantization.block, quantization.scales.dtype()) else { return None };
        let fits = filter.dtype == DType::I4
            && matches!(scales, DType::F16 | DType::F32)
            && quantization.zero_points.iter().all(|points| points.view().bytes().iter().all(|&byte| byte == 0));
        let product = BlockwiseProduct::new(
            isa,
            [geometry.output_channels, geometry.input_channels],
            block,
            scales == DType::F16,
        )?;
        fits.then(|| Self { product, quantization: quantization.clone(), packed: None })
    }

    /// Packs and releases a constant filter, or else keeps it for the runs.
    pub(super) fn commit(&mut self, cpu: &Cpu, problem: &Problem<'_>) -> Result<()> {
        let Some(constant) = problem.tensors.constant else { return Ok(()) };
        let key = WeightKey::new(constant, (self.product, self.quantization.clone()));
        let request =
            PackRequest { bytes: self.product.packed_bytes(), narrow: problem.geometry.pixels() <= NARROW_ROWS };
        self.packed = cpu.packed(key, request, |packed| {
            self.product.pack(constant.fetch()?.bytes(), self.scales(), packed).map(|()| constant.release())
        })?;
        if self.packed.is_none() {
            constant.keep()?;
        }
        Ok(())
    }

    pub(super) fn scratch_bytes(&self, rows: usize) -> usize {
        let packed = if self.packed.is_some() { 0 } else { Scratch::bytes_for::<u8>(self.product.packed_bytes()) };
        packed.saturating_add(self.product.scratch_bytes(rows))
    }

    /// The operands have the filter as it is stored, unless it is packed.
    pub(super) fn run(
        &self,
        cpu: &Cpu,
        operands: BlockwiseOperands<'_>,
        output: &mut [u8],
        mut scratch: Scratch<'_>,
    ) -> Result<()> {
        let weights = match &self.packed {
            Some(packed) => &**packed,
            None => {
                let packed = scratch.take(self.product.packed_bytes())?;
                self.product.pack(operands.weights, self.scales(), packed)?;
                packed
            }
        };
        Ok(self.product.run(cpu, &BlockwiseOperands { weights, ..operands }, output, scratch.rest())?)
    }

    fn scales(&self) -> BlockScales<'_> {
        let scales = self.quantization.scales.view();
        match scales.dtype() {
            DType::F16 => BlockScales::Half(elements(scales.bytes())),
            _ => BlockScales::Single(elements(scales.bytes())),
        }
    }
}
