//! A three-dimensional filter as a stack of planes, each the weights of the same two-dimensional layer.

use rulite_cpu::internal::{
    Filter, FloatStage, Geometry, Layer, Operands, PackRequest, PackedWeights, Residual, Stage, WeightKey,
};

use crate::{Cpu, PrepareNode, Result, Scratch};

pub(super) struct Planes {
    layer: Layer,
    count: usize,
    /// The bytes from one packed plane to the next.
    stride: usize,
    /// None if they are packed for each run.
    packed: Option<PackedWeights>,
}

/// [`Planes`] with their weights and working memory.
pub(super) struct Ready<'a> {
    planes: &'a Planes,
    cpu: &'a Cpu,
    packed: &'a [u8],
    scratch: &'a mut [u8],
}

impl Planes {
    pub(super) fn prepare(
        node: &mut PrepareNode<'_>,
        slot: usize,
        count: usize,
        geometry: Geometry,
        layout: Filter,
    ) -> Result<Self> {
        let layer = Layer::new(node.cpu().isa(), geometry, layout)?;
        let stride = Scratch::bytes_for::<u8>(layer.packed_bytes().unwrap_or(0));
        let (mut planes, bytes) = (Self { layer, count, stride, packed: None }, stride.saturating_mul(count));
        if let Some(filter) = node.weights(slot) {
            let key = WeightKey::new(filter, (planes.layer.packing(), count));
            let pack = |packed: &mut [u8]| planes.pack(filter.fetch()?.bytes(), packed).inspect(|()| filter.release());
            planes.packed = node.cpu().packed(key, PackRequest { bytes, narrow: false }, pack)?;
            if planes.packed.is_none() {
                filter.keep()?;
            }
        }
        node.reserve_scratch::<u8>(if planes.packed.is_some() { 0 } else { bytes });
        node.reserve_scratch::<u8>(planes.layer.scratch_bytes(node.cpu()));
        Ok(planes)
    }

    pub(super) fn start<'a>(&'a self, cpu: &'a Cpu, filter: &[u8], mut scratch: Scratch<'a>) -> Result<Ready<'a>> {
        let packed = match &self.packed {
            Some(packed) => &packed[..],
            None => {
                let packed = scratch.take(self.stride * self.count)?;
                self.pack(filter, packed)?;
                packed
            }
        };
        Ok(Ready { planes: self, cpu, packed, scratch: scratch.rest() })
    }

    fn pack(&self, filter: &[u8], packed: &mut [u8]) -> rulite_tensor::Result<()> {
        let mut planes = filter.chunks_exact(filter.len() / self.count).zip(packed.chunks_exact_mut(self.stride));
        planes.try_for_each(|(plane, packed)| self.layer.pack(plane, packed))
    }
}

impl Ready<'_> {
    /// Runs the layer with one plane's weights, from the start of `input` to the start of `output`.
    pub(super) fn run(
        &mut self,
        plane: usize,
        input: &[f32],
        residual: Residual<'_>,
        output: &mut [f32],
    ) -> Result<()> {
        let Planes { layer, stride, .. } = self.planes;
        let stage = Stage::Float(FloatStage { residual, ..FloatStage::default() });
        let operands = Operands { weights: &self.packed[plane * stride..][..*stride], stage, tail: None };
        Ok(layer.run(
            self.cpu,
            &operands,
            bytemuck::cast_slice(input),
            bytemuck::cast_slice_mut(output),
            self.scratch,
        )?)
    }
}
