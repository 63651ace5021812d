//! Reads the small constants that steer a node.

use rulite_tensor::DType;

use super::Editor;
use crate::{Builtin, Node};

impl Editor<'_> {
    /// The value of a float32 constant with one element, of any rank.
    pub(super) fn scalar(&self, tensor: usize) -> Option<f32> {
        let &[value] = self.tensors()[tensor].view()?.data().ok()? else { return None };
        Some(value)
    }

    /// The values of a short int32 or int64 constant, such as a shape or a list of axes.
    pub(super) fn integers(&self, tensor: usize) -> Option<Vec<i64>> {
        let view = self.tensors()[tensor].view().filter(|view| view.shape().elements() <= crate::lower::MAX_RANK)?;
        match view.dtype() {
            DType::I32 => Some(view.data::<i32>().ok()?.iter().map(|&value| value.into()).collect()),
            _ => Some(view.data().ok()?.to_vec()),
        }
    }

    /// The input of a `PAD` or `PADV2` of images, and how much it adds before and after each axis.
    pub(super) fn padding(&self, node: &Node) -> Option<(usize, [[usize; 2]; 4])> {
        let (Builtin::Pad | Builtin::Padv2, &[output]) = (node.builtin()?, &node.outputs[..]) else { return None };
        let (input, amounts) = (node.input(0)?, node.input(1)?);
        if self.info(amounts).shape[..] != [4, 2] || !self.is_same_encoding(input, output) {
            return None;
        }
        let amounts = self.integers(amounts)?.into_iter().map(|amount| u16::try_from(amount).ok().map(usize::from));
        Some((input, amounts.collect::<Option<Vec<_>>>()?.as_chunks().0.try_into().ok()?))
    }
}
