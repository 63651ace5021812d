//! A product with an int4 filter that is quantized by blocks, and is read as it is stored.

use std::sync::Arc;

use rulite_cpu::internal::{BlockScales, BlockwiseProduct};
use rulite_tensor::{Blockwise, DType, Quantization};

use super::{Problem, elements};

pub(super) struct Nibbles {
    pub(super) product: BlockwiseProduct,
    quantization: Arc<Blockwise>,
}

impl Nibbles {
    /// `None` unless the filter is symmetric int4 in blocks along the depth that the kernel can take.
    pub(super) fn new(problem: &Problem<'_>) -> Option<Self> {
        let (filter, geometry) = (problem.tensors.filter, problem.geometry);
        let Quantization::Blockwise(quantization) = &filter.quantization else { return None };
        let &[1, block] = &*quantization.block else { return None };
        let fits = filter.dtype == DType::I4
            && matches!(quantization.scales.dtype(), DType::F16 | DType::F32)
            && quantization.zero_points.iter().all(|points| points.view().bytes().iter().all(|&byte| byte == 0));
        let product =
            BlockwiseProduct::new(geometry.pixels(), geometry.input_channels, geometry.output_channels, block)?;
        fits.then(|| Self { product, quantization: quantization.clone() })
    }

    pub(super) fn scales(&self) -> BlockScales<'_> {
        let scales = self.quantization.scales.view();
        match scales.dtype() {
            DType::F16 => BlockScales::Half(elements(scales.bytes())),
            _ => BlockScales::Single(elements(scales.bytes())),
        }
    }
}
