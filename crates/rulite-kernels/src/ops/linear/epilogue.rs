//! What the scheduler has appended to a layer. Tensors go by their positions among the node's inputs.

use rulite_cpu::internal::stages::Stages;
use rulite_cpu::internal::{BinaryOperands, QuantizedBinary, lookup};
use rulite_cpu::{InOut, Isa};
use smallvec::SmallVec;

use crate::types::elements;
use crate::{EvalNode, Result};

#[derive(Default)]
pub(crate) struct Epilogue {
    /// Floats that the layer's output stage adds, to as many channels as they have.
    pub(crate) residual: Option<usize>,
    /// Its factors for negative floats.
    pub(crate) slopes: Option<usize>,
    /// What is then done to each band of floats, and the operands besides that band.
    pub(crate) maps: Option<(Stages, Vec<usize>)>,
    /// What is done to each band of bytes.
    pub(crate) bytes: Vec<ByteStage>,
}

#[derive(Clone)]
pub(crate) enum ByteStage {
    Table(Box<[u8; 256]>),
    /// Adds a tensor, which may be the first operand.
    Add {
        kernel: QuantizedBinary,
        term: usize,
        is_first: bool,
    },
}

impl ByteStage {
    pub(crate) fn operand(&self) -> Option<usize> {
        if let Self::Add { term, .. } = self { Some(*term) } else { None }
    }

    pub(crate) fn renumbered(mut self, number: impl FnOnce(usize) -> usize) -> Self {
        if let Self::Add { term, .. } = &mut self {
            *term = number(*term);
        }
        self
    }
}

/// The bytes of the tensors that the work on a band reads, in order.
pub(super) type TailOperands<'a> = SmallVec<[&'a [u8]; Stages::MOST_OPERANDS]>;

impl Epilogue {
    /// Whether there is work on each band.
    pub(super) fn has_tail(&self) -> bool {
        self.maps.is_some() || !self.bytes.is_empty()
    }

    #[inline]
    pub(super) fn tail_operands<'a>(&self, node: &mut EvalNode<'a>, operands: &mut TailOperands<'a>) -> Result<()> {
        let of_maps = self.maps.iter().flat_map(|(_, operands)| operands).copied();
        for position in of_maps.chain(self.bytes.iter().filter_map(ByteStage::operand)) {
            operands.push(node.input(position)?.bytes());
        }
        Ok(())
    }

    /// Finishes the bytes at `offset` of the layer's output.
    pub(super) fn finish(&self, isa: Isa, operands: &[&[u8]], offset: usize, bytes: &mut [u8]) {
        if let Some((maps, _)) = &self.maps {
            let mut all = [None; Stages::MOST_OPERANDS];
            all[1..].iter_mut().zip(operands).for_each(|(floats, bytes)| *floats = Some(elements(bytes)));
            let done = maps.run_on(isa, &all[..=operands.len()], offset / 4, bytemuck::cast_slice_mut(bytes));
            debug_assert!(done.is_ok(), "the maps were made for these tensors");
        }
        let mut terms = operands.iter();
        for stage in &self.bytes {
            match stage {
                ByteStage::Table(table) => lookup(isa, table, InOut::InPlace(bytes)),
                ByteStage::Add { kernel, is_first, .. } => {
                    let term = terms.next().map(|term| &term[offset..][..bytes.len()]);
                    let inputs = if *is_first { [term, None] } else { [None, term] };
                    kernel.apply(isa, BinaryOperands { inputs, output: bytes, lines: None });
                }
            }
        }
    }
}
