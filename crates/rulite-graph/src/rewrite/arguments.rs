//! Reads the small constants that steer a node.

use rulite_tensor::{DType, TensorView};

use super::{Editor, TensorId};
use crate::{Builtin, Node};

impl Editor<'_> {
    /// Viewing weights would keep them in memory beside their packed form.
    pub(super) fn short_constant(&self, tensor: TensorId, most_elements: usize) -> Option<TensorView<'_>> {
        Some(&self.tensors()[tensor]).filter(|tensor| tensor.info.shape.elements() <= most_elements)?.view()
    }

    /// The value of a float32 constant with one element, of any rank.
    pub(super) fn scalar(&self, tensor: TensorId) -> Option<f32> {
        self.short_constant(tensor, 1)?.data().ok()?.first().copied()
    }

    /// The values of a short int32 or int64 constant, such as a shape or a list of axes.
    pub(super) fn integers(&self, tensor: TensorId) -> Option<Vec<i64>> {
        let view = self.short_constant(tensor, crate::lower::MAX_RANK)?;
        match view.dtype() {
            DType::I32 => Some(view.data::<i32>().ok()?.iter().map(|&value| value.into()).collect()),
            _ => Some(view.data().ok()?.to_vec()),
        }
    }

    /// The input of a `PAD` or `PADV2` of images, and how much it adds before and after each axis.
    pub(super) fn padding(&self, node: &Node) -> Option<(TensorId, [[usize; 2]; 4])> {
        let (Builtin::Pad | Builtin::Padv2, output) = (node.builtin()?, node.result()?) else { return None };
        let (input, amounts) = (node.operand(0)?, node.operand(1)?);
        if self.info(amounts).shape[..] != [4, 2] || !self.is_same_encoding(input, output) {
            return None;
        }
        let amounts = self.integers(amounts)?.into_iter().map(|amount| u16::try_from(amount).ok().map(usize::from));
        Some((input, amounts.collect::<Option<Vec<_>>>()?.as_chunks().0.try_into().ok()?))
    }
}
