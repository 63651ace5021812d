//! Changes a tensor list where it lies.
//!
//! A new record goes at the end. When memory or the room for positions runs out, the list is written afresh with twice
//! as much, so a change costs a constant on average.

use rulite_tensor::internal::capacity;
use rulite_tensor::{DType, Tensor};

use super::list::{Element, LONGEST, List, UNSET, require_plain};
use super::partial_shape::PartialShape;
use crate::error::{ensure, invalid};
use crate::operator::{Argument, Update};
use crate::{EvalNode, Result};

/// The list in a node's first output.
pub(super) struct ListEditor<'a>(&'a mut Tensor);

impl<'a> ListEditor<'a> {
    /// Starts from an empty list.
    pub(super) fn new(node: &mut EvalNode<'a>, element_shape: PartialShape, capacity: i64) -> Result<Self> {
        let tensor = node.dynamic_output(0)?;
        write(node, &List::empty(element_shape, capacity), tensor, 0, 0)?;
        Ok(Self(tensor))
    }

    /// Starts from the list in the node's first input.
    pub(super) fn of_input(node: &mut EvalNode<'a>) -> Result<Self> {
        match node.updated(Update { argument: 0, result: 0 })? {
            Argument::Growing(tensor) => Ok(Self(tensor)),
            _ => Err(invalid!("the output must be a variant, to hold a list")),
        }
    }

    pub(super) fn list(&self) -> Result<List<'_>> {
        List::of(self.0.view())
    }

    pub(super) fn resize(&mut self, node: &mut EvalNode<'_>, len: usize) -> Result<()> {
        ensure!(len <= LONGEST, "the list would have {len} elements, but may have at most {LONGEST}");
        let (old_len, room) = self.list().map(|list| (list.len(), list.starts.len()))?;
        if len > room {
            self.rewrite(node, len.max(2 * room).min(LONGEST), 0)?;
        }
        self.starts()?[old_len.min(len)..len].fill(UNSET);
        self.0.view_mut().into_bytes()[..8].copy_from_slice(&(len as i64).to_le_bytes());
        Ok(())
    }

    pub(super) fn set(
        &mut self,
        node: &mut EvalNode<'_>,
        index: i64,
        dtype: DType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<()> {
        require_plain(dtype)?;
        let list = self.list()?;
        let element =
            Element { dtype: dtype as i64, shape: list.element_shape.merge(&PartialShape::known(shape))?, bytes };
        let (position, room, mut added) = (list.position(index)?, list.starts.len(), 0);
        drop(list);
        element.write(&mut |bytes| added += bytes.len());
        if added > capacity(self.0) - self.0.view().bytes().len() {
            self.rewrite(node, room, added)?;
        }
        let (start, end) = (self.list()?.records.len(), self.0.view().bytes().len());
        self.starts()?[position] = (start as i64).to_le_bytes();
        element.write(&mut filling(&mut self.0.resize_variant(end + added)?[end..]));
        Ok(())
    }

    fn starts(&mut self) -> Result<&mut [[u8; 8]]> {
        let (room, records) = self.list().map(|list| (list.starts.len(), list.records.len()))?;
        let bytes = self.0.view_mut().into_bytes();
        let end = bytes.len() - records;
        Ok(bytes[end - room * UNSET.len()..end].as_chunks_mut().0)
    }

    fn rewrite(&mut self, node: &mut EvalNode<'_>, room: usize, added: usize) -> Result<()> {
        let old = self.0.view().to_tensor()?;
        write(node, &List::of(old.view())?, self.0, room, added)
    }
}

/// Puts a list in a tensor, which then has the memory for `added` more bytes and as much again as all that.
fn write(node: &mut EvalNode<'_>, list: &List<'_>, tensor: &mut Tensor, room: usize, added: usize) -> Result<()> {
    let mut len = 0usize;
    list.write(room, &mut |bytes| len = len.saturating_add(bytes.len()))?;
    let reserved = len.saturating_add(added).saturating_mul(2);
    node.claim_memory(tensor, reserved)?;
    tensor.resize_variant(reserved)?;
    list.write(room, &mut filling(tensor.resize_variant(len)?))
}

fn filling(target: &mut [u8]) -> impl FnMut(&[u8]) {
    let mut at = 0;
    move |bytes| {
        target[at..][..bytes.len()].copy_from_slice(bytes);
        at += bytes.len();
    }
}
