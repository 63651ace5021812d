use rulite_cpu::internal::LayerNorm;
use rulite_graph::internal::fused;

use crate::error::unsupported;
use crate::{EvalNode, Operator, PrepareNode, Result};

const SCALE: usize = 1;
const OFFSET: usize = 2;

pub(super) struct Normalize {
    settings: fused::Normalize,
    row_len: usize,
}

impl Normalize {
    pub(super) fn new(settings: fused::Normalize) -> Self {
        Self { settings, row_len: 0 }
    }
}

impl Operator for Normalize {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let shape = &node.input(0)?.shape;
        let parameters = [SCALE, OFFSET].into_iter().filter_map(|index| Some(&node.optional_input(index)?.shape[..]));
        let row_len = self.settings.rows.length(shape, parameters);
        self.row_len = row_len.ok_or_else(|| unsupported!("normalizing other than rows of shape {shape}"))?;
        node.set_output_shape(0, shape)?;
        node.allow_in_place(0, 0)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let fused::Normalize { centered, epsilon, .. } = self.settings;
        let scale = node.optional_input(SCALE)?.map(|scale| scale.data()).transpose()?;
        let offset = node.optional_input(OFFSET)?.map(|offset| offset.data()).transpose()?;
        let (cpu, norm) = (node.cpu(), LayerNorm { row_len: self.row_len, centered, epsilon, scale, offset });
        cpu.for_each_piece(node.unary()?, self.row_len, 1, |rows| norm.apply(cpu.isa(), rows));
        Ok(())
    }
}
