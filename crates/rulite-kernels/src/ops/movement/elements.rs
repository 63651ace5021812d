//! Reading and writing elements whatever their type: whole bytes, parts of a byte, or strings.

use rulite_cpu::Cpu;
use rulite_cpu::internal::{CopyAxis, StridedCopy, copy_cold};
use rulite_tensor::{DType, Shape, Strings, Tensor};
use smallvec::SmallVec;

use super::window::{Window, walk};
use crate::error::{ensure, unsupported};
use crate::types::require_type;
use crate::{EvalNode, PrepareNode, Result};

/// As in a model file. It bounds the work that a list of dimensions can ask for.
const MOST_DIMENSIONS: usize = 64;

/// A copy between two windows of one shape, planned for one element type.
pub(super) struct Block {
    start: (usize, usize),
    axes: SmallVec<[CopyAxis; 6]>,
    /// For elements of whole bytes.
    pub(super) copy: Option<StridedCopy>,
}

impl Block {
    pub(super) fn new(dtype: DType, from: &Window, to: &Window) -> Result<Self> {
        let start = (from.start(), to.start());
        let axes = if to.is_empty() { [CopyAxis { len: 0, from: 0, to: 0 }][..].into() } else { from.axes_to(to) };
        let copy = dtype.size().map(|size| StridedCopy::new(size, start.0, start.1, &axes)).transpose()?;
        Ok(Self { start, axes, copy })
    }
}

/// Elements to copy from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) bytes: &'a [u8],
    strings: Option<Strings<'a>>,
}

impl<'a> Source<'a> {
    /// The elements of an input.
    pub(super) fn of(node: &mut EvalNode<'a>, input: usize) -> Result<Self> {
        let tensor = node.input(input)?;
        let strings = (tensor.dtype() == DType::String).then(|| tensor.strings()).transpose()?;
        Ok(Self { bytes: tensor.bytes(), strings })
    }

    /// These bytes or, to a target of strings, empty strings.
    pub(super) const fn raw(bytes: &'a [u8]) -> Self {
        Self { bytes, strings: None }
    }
}

/// An output whose shape is known, from `prepare` to `eval`.
pub(super) struct Output {
    pub(super) index: usize,
    pub(super) dtype: DType,
    pub(super) shape: Shape,
}

impl Output {
    /// Checks the type of the node's output `index`, and gives it its shape.
    pub(super) fn declare(
        node: &mut PrepareNode<'_>,
        index: usize,
        dtype: DType,
        shape: impl Into<Shape>,
    ) -> Result<Self> {
        let shape = shape.into();
        require_type("output", node.output(index)?.dtype, &[dtype])?;
        let rank = shape.rank();
        ensure!(rank <= MOST_DIMENSIONS, "the output would have {rank} dimensions, but may have {MOST_DIMENSIONS}");
        if dtype == DType::Variant {
            return Err(unsupported!("rearranging variants"));
        }
        node.set_output_shape(index, &shape)?;
        Ok(Self { index, dtype, shape })
    }

    /// Lets the output overwrite `input`, which [`open_as`](Self::open_as) then need not copy.
    pub(super) fn over(self, node: &mut PrepareNode<'_>, input: usize) -> Result<Self> {
        if self.dtype != DType::String {
            node.allow_in_place(self.index, input)?;
        }
        Ok(self)
    }

    /// The output, with unspecified elements.
    pub(super) fn open<'a: 'b, 'b>(&'b self, node: &mut EvalNode<'a>) -> Result<Target<'b>> {
        let mut target = self.target(node)?;
        // Packed elements may leave bits of the last byte unwritten.
        if let Store::Bits { bytes: [.., last], bits: ..8 } = &mut target.store {
            *last = 0;
        }
        Ok(target)
    }

    /// The output, holding the elements of `input`, which has its shape and may be in place.
    pub(super) fn open_as<'a: 'b, 'b>(&'b self, node: &mut EvalNode<'a>, input: usize) -> Result<Target<'b>> {
        if node.in_place(input) {
            return self.target(node);
        }
        let mut target = self.open(node)?;
        target.copy(Source::of(node, input)?, 0, 0, self.shape.elements());
        Ok(target)
    }

    /// [`open_as`](Self::open_as), for an input that is likely to be state from an earlier run.
    pub(super) fn open_as_state<'a: 'b, 'b>(&'b self, node: &mut EvalNode<'a>, input: usize) -> Result<Target<'b>> {
        if node.in_place(input) || self.dtype == DType::String {
            return self.open_as(node, input);
        }
        let mut target = self.target(node)?;
        if let Store::Bits { bytes, .. } = &mut target.store {
            copy_cold(target.cpu, node.input(input)?.bytes(), bytes);
        }
        Ok(target)
    }

    fn target<'a: 'b, 'b>(&'b self, node: &mut EvalNode<'a>) -> Result<Target<'b>> {
        let store = match self.dtype.bits() {
            Some(bits) => Store::Bits { bytes: node.output(self.index)?.into_bytes(), bits },
            None => {
                let (mut strings, count) = (Vec::new(), self.shape.elements());
                let tensor = node.dynamic_output(self.index)?;
                node.claim_memory(tensor, count.saturating_mul(size_of::<&[u8]>()))?;
                strings.try_reserve_exact(count).map_err(|_| out_of_memory::<&[u8]>(count))?;
                strings.resize(count, &[][..]);
                Store::Strings { strings, tensor, shape: &self.shape }
            }
        };
        Ok(Target { cpu: node.cpu(), store })
    }
}

/// Elements to copy to. Indices count elements, and are the caller's to check.
#[must_use = "strings reach the output only in `finish`"]
pub(super) struct Target<'a> {
    cpu: &'a Cpu,
    store: Store<'a>,
}

enum Store<'a> {
    Bits { bytes: &'a mut [u8], bits: usize },
    Strings { strings: Vec<&'a [u8]>, tensor: &'a mut Tensor, shape: &'a Shape },
}

impl<'a> Target<'a> {
    /// The bytes and the size of one element, if that is whole.
    pub(super) fn bytes(&mut self) -> Option<(&mut [u8], usize)> {
        match &mut self.store {
            Store::Bits { bytes, bits: bits @ 8.. } => Some((bytes, *bits / 8)),
            _ => None,
        }
    }

    /// Copies `len` neighbouring elements.
    pub(super) fn copy(&mut self, source: Source<'a>, from: usize, to: usize, len: usize) {
        match &mut self.store {
            Store::Bits { bytes, bits } => copy_bits(source.bytes, bytes, *bits, [from, to, len]),
            Store::Strings { strings, .. } => {
                for (string, from) in strings[to..][..len].iter_mut().zip(from..) {
                    *string = source.strings.and_then(|strings| strings.get(from)).unwrap_or_default();
                }
            }
        }
    }

    /// Copies a block, with its windows moved on by `from` and `to` elements.
    pub(super) fn copy_block(&mut self, block: &Block, source: Source<'a>, from: usize, to: usize) -> Result<()> {
        let cpu = self.cpu;
        if let (Some(copy), Some((bytes, size))) = (&block.copy, self.bytes()) {
            // An empty block may be moved past the end.
            let source = source.bytes.get(from * size..).unwrap_or_default();
            return Ok(copy.run(cpu, source, bytes.get_mut(to * size..).unwrap_or_default())?);
        }
        let (axes, len) = match &block.axes[..] {
            [outer @ .., CopyAxis { len, from: 1, to: 1 }] => (outer, *len),
            axes => (axes, 1),
        };
        walk(axes, block.start.0.wrapping_add(from), block.start.1.wrapping_add(to), &mut |from, to| {
            self.copy(source, from, to, len);
            Ok(())
        })
    }

    pub(super) fn finish(self, node: &mut EvalNode<'_>) -> Result<()> {
        match self.store {
            Store::Bits { .. } => Ok(()),
            Store::Strings { strings, tensor, shape } => {
                node.claim_memory(tensor, strings.iter().map(|string| string.len()).fold(0, usize::saturating_add))?;
                Ok(tensor.set_strings(shape, strings.iter())?)
            }
        }
    }
}

/// The element at `index`, of those with `bits` that are packed in `bytes`. `bits` is at most 8.
#[inline]
pub(super) fn packed(bytes: &[u8], bits: usize, index: usize) -> u8 {
    bytes[index * bits / 8] >> (index * bits % 8) & u8::MAX >> (8 - bits)
}

fn copy_bits(source: &[u8], target: &mut [u8], bits: usize, [from, to, len]: [usize; 3]) {
    let whole_bytes = if (from * bits % 8, to * bits % 8) == (0, 0) { len * bits / 8 } else { 0 };
    target[to * bits / 8..][..whole_bytes].copy_from_slice(&source[from * bits / 8..][..whole_bytes]);
    for index in whole_bytes * 8 / bits..len {
        let (byte, shift) = (&mut target[(to + index) * bits / 8], (to + index) * bits % 8);
        *byte = *byte & !(u8::MAX >> (8 - bits) << shift) | packed(source, bits, from + index) << shift;
    }
}

pub(super) fn out_of_memory<T>(count: usize) -> rulite_tensor::Error {
    rulite_tensor::Error::OutOfMemory { bytes: count.saturating_mul(size_of::<T>()) }
}
