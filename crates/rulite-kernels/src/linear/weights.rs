//! A layer together with the home of its weights: the cache, the model's file, or scratch.

use rulite_cpu::internal::{Filter, Geometry, Layer, Operands, PackRequest, PackedWeights, Stage, Tail, WeightKey};
use rulite_cpu::{Arithmetic, Cpu, Scratch};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Constant, TensorInfo, TensorView};

use super::{Problem, Reorder};
use crate::Result;

/// Up to this many rows, a product's time goes to fetching its weights, however they are laid out.
const NARROW_ROWS: usize = 4;

/// Smaller weights stay in cache, where the packed kernels are several times as fast, and cost little to copy.
const LEAST_UNPACKED_BYTES: usize = 256 << 10;

pub(super) struct WeightedLayer {
    pub(super) layer: Layer,
    filter: TensorInfo,
    reorder: Reorder,
    /// The bytes at the start of the filter that the layer does not read.
    skipped: usize,
    cached: Option<PackedWeights>,
}

impl WeightedLayer {
    /// A layer that reads the problem's filter, from byte `skipped` on, as `layout` says.
    pub(super) fn new(
        cpu: &Cpu,
        arithmetic: Arithmetic,
        problem: &Problem<'_>,
        geometry: Geometry,
        layout: Filter,
        skipped: usize,
    ) -> Result<Self> {
        let (filter, reorder) = (problem.tensors.filter.clone(), problem.reorder);
        let narrow = geometry.pixels() <= NARROW_ROWS;
        let mut this = Self { layer: Layer::new(cpu.isa(), geometry, layout)?, filter, reorder, skipped, cached: None };
        if arithmetic == Arithmetic::Fast {
            this.layer = this.layer.with_fewer_products();
        }
        let is_small = this.filter.byte_len()?.is_some_and(|bytes| bytes < LEAST_UNPACKED_BYTES);
        let unpacked = (narrow && reorder == Reorder::None).then(|| this.layer.unpacked()).flatten();
        if let Some(constant) = problem.tensors.constant {
            // Weights whose file has changed may still be in the cache.
            if is_small || unpacked.is_none() || constant.keep().is_err() {
                this.cached = this.cache(cpu, constant, narrow)?;
            }
            if this.cached.is_none() {
                constant.keep()?;
            }
        }
        if let (None, Some(unpacked)) = (&this.cached, unpacked) {
            this.layer = unpacked;
        }
        Ok(this)
    }

    fn cache(&self, cpu: &Cpu, constant: &Constant, narrow: bool) -> Result<Option<PackedWeights>> {
        // One constant can back several tensors, and the rewritten filter depends on which.
        let source = (self.reorder != Reorder::None).then(|| format!("{:?}", self.filter));
        let key = WeightKey::new(constant, (self.layer.packing(), self.reorder, self.skipped, source));
        let request = PackRequest { bytes: self.layer.packed_bytes().unwrap_or(0), narrow };
        let packed = cpu.packed(key, request, |packed| {
            let mut reordered = Buffer::zeroed(self.reorder.bytes(&self.filter))?;
            self.pack(cpu, constant.fetch()?.bytes(), &mut reordered, packed)
                .map_err(|error| rulite_tensor::Error::invalid(error.to_string()))?;
            constant.release();
            Ok(())
        })?;
        Ok(packed)
    }

    fn pack<'a>(&self, cpu: &Cpu, mut filter: &'a [u8], reordered: &'a mut [u8], packed: &mut [u8]) -> Result<()> {
        if self.reorder != Reorder::None {
            self.reorder.apply(cpu, TensorView::from_bytes(&self.filter, filter)?, reordered)?;
            filter = reordered;
        }
        Ok(self.layer.pack(filter.get(self.skipped..).unwrap_or_default(), packed)?)
    }

    /// The bytes that each run rewrites and packs.
    fn transient_bytes(&self) -> Option<[usize; 2]> {
        let packed = self.layer.packed_bytes().filter(|_| self.cached.is_none())?;
        Some([self.reorder.bytes(&self.filter), packed])
    }

    pub(super) fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        let transient = self.transient_bytes().unwrap_or_default().map(Scratch::bytes_for::<u8>);
        transient.into_iter().fold(self.layer.scratch_bytes(cpu), usize::saturating_add)
    }

    /// The packed weights, if the cache keeps them.
    pub(super) fn cached(&self) -> Option<&[u8]> {
        self.cached.as_deref()
    }

    pub(super) fn run(
        &self,
        cpu: &Cpu,
        (filter, stage, tail): (&[u8], Stage<'_>, Option<Tail<'_>>),
        input: &[u8],
        output: &mut [u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        let mut scratch = Scratch::new(scratch);
        let weights = match self.transient_bytes() {
            Some([reordered, packed]) => {
                let (reordered, packed) = (scratch.take(reordered)?, scratch.take(packed)?);
                self.pack(cpu, filter, reordered, packed)?;
                packed
            }
            None => self.cached().unwrap_or(filter),
        };
        Ok(self.layer.run(cpu, &Operands { weights, stage, tail }, input, output, scratch.rest())?)
    }
}
