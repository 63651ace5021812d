//! An output that is pieced together from windows on the inputs, all known in `prepare`.

use rulite_cpu::internal::StridedCopy;
use rulite_tensor::{DType, Shape};
use smallvec::SmallVec;

use super::elements::{Block, Output, Source, Target};
use super::window::Window;
use super::{Eval, eval};
use crate::error::ensure;
use crate::types::require_type;
use crate::{EvalNode, PrepareNode, Result};

/// The most pieces that share one pass over the output.
const PIECES_PER_PASS: usize = 8;

/// Where the elements of a piece come from.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Input(usize),
    /// The bytes of one element.
    Element([u8; 16]),
}

impl Origin {
    /// The element whose bits are zero.
    pub(super) const ZERO: Self = Self::Element([0; 16]);

    /// The element that stands for zero in output 0.
    pub(super) fn zero_point(node: &PrepareNode<'_>) -> Result<Self> {
        let output = node.output(0)?;
        let is_narrow = output.dtype.bits().is_some_and(|bits| bits <= 16);
        match (output.quantization.affine(), crate::quant::range_of(output.dtype)) {
            (Some(affine), Ok([min, max])) if is_narrow => {
                let zero = affine.zero_point;
                ensure!((min..=max).contains(&zero), "the output's zero point is {zero}, outside {}", output.dtype);
                Ok(Self::Element(i128::from(zero).to_le_bytes()))
            }
            _ => Ok(Self::ZERO),
        }
    }

    /// An input in this `role` that holds one element of output 0's type.
    pub(super) fn scalar(node: &PrepareNode<'_>, role: &str, input: usize) -> Result<Self> {
        let info = node.input(input)?;
        require_type(role, info.dtype, &[node.output(0)?.dtype])?;
        ensure!(info.shape.elements() == 1, "the {role} has shape {}, but must have one element", info.shape);
        Ok(Self::Input(input))
    }

    fn source<'a: 'b, 'b>(&'b self, node: &mut EvalNode<'a>) -> Result<Source<'b>> {
        match self {
            Self::Input(index) => Source::of(node, *index),
            Self::Element(bytes) => Ok(Source::raw(bytes)),
        }
    }
}

/// The pieces of one output. Later ones overwrite earlier ones.
pub(super) struct Layout {
    output: Output,
    pieces: Vec<(Origin, Block)>,
}

impl Layout {
    /// Output `index`, with no pieces yet.
    pub(super) fn new(node: &mut PrepareNode<'_>, index: usize, dtype: DType, shape: impl Into<Shape>) -> Result<Self> {
        Ok(Self { output: Output::declare(node, index, dtype, shape)?, pieces: Vec::new() })
    }

    /// Output `index`, holding the elements of a window on `input`, in their order but in this shape.
    pub(super) fn of_window(
        node: &mut PrepareNode<'_>,
        index: usize,
        shape: impl Into<Shape>,
        input: usize,
        window: &Window,
    ) -> Result<Self> {
        let mut layout = Self::new(node, index, node.input(input)?.dtype, shape)?;
        layout.copy(Origin::Input(input), window, &Window::whole(&window.shape()))?;
        Ok(layout)
    }

    /// All of the output.
    pub(super) fn whole(&self) -> Window {
        Window::whole(&self.output.shape)
    }

    /// Adds a copy between two windows of one shape.
    pub(super) fn copy(&mut self, origin: Origin, from: &Window, to: &Window) -> Result<()> {
        if !to.is_empty() {
            self.pieces.push((origin, Block::new(self.output.dtype, from, to)?));
        }
        Ok(())
    }

    /// Sets a window to the first element of `origin`.
    pub(super) fn fill(&mut self, origin: Origin, to: &Window) -> Result<()> {
        self.copy(origin, &Window::repeated(&to.shape()), to)
    }

    /// Finishes a node of one output.
    pub(super) fn into_eval(self, node: &mut PrepareNode<'_>) -> Result<Eval> {
        Self::eval_of(node, vec![self])
    }

    /// Finishes a node, given the layout of each output in order.
    pub(super) fn eval_of(node: &mut PrepareNode<'_>, layouts: Vec<Self>) -> Result<Eval> {
        for (index, layout) in layouts.iter().enumerate() {
            if let [(Origin::Input(input), Block { copy: Some(copy), .. })] = &layout.pieces[..]
                && let Some(bytes) = copy.contiguous()
            {
                node.allow_view(index, *input, bytes.start)?;
            }
        }
        if layouts.iter().all(Self::is_plain) {
            return eval(move |node| layouts.iter().try_for_each(|layout| layout.write_plainly(node)));
        }
        eval(move |node| layouts.iter().try_for_each(|layout| layout.write(node)?.finish(node)))
    }

    /// Whether the pieces are copies of whole bytes that may as well run one after the other.
    fn is_plain(&self) -> bool {
        let bytes = self.output.dtype.size().map(|size| size.saturating_mul(self.output.shape.elements()));
        bytes.is_some_and(|bytes| self.pieces.len() == 1 || !StridedCopy::gain_from_one_pass(bytes))
    }

    #[inline]
    fn write_plainly(&self, node: &mut EvalNode<'_>) -> Result<()> {
        let target = node.output(self.output.index)?.into_bytes();
        for (origin, block) in &self.pieces {
            let source = match origin {
                Origin::Input(index) => node.input(*index)?.bytes(),
                Origin::Element(bytes) => bytes,
            };
            if let Some(copy) = &block.copy {
                copy.run(node.cpu(), source, target)?;
            }
        }
        Ok(())
    }

    /// Writes the pieces, and leaves the output open for more.
    pub(super) fn write<'a: 'b, 'b>(&'b self, node: &mut EvalNode<'a>) -> Result<Target<'b>> {
        let mut target = self.output.open(node)?;
        for pieces in self.pieces.chunks(PIECES_PER_PASS) {
            let mut copies = SmallVec::<[_; PIECES_PER_PASS]>::new();
            for (origin, block) in pieces {
                let source = origin.source(node)?;
                match &block.copy {
                    Some(copy) => copies.push((copy, source.bytes)),
                    None => target.copy_block(block, source, 0, 0)?,
                }
            }
            if let Some((bytes, _)) = target.bytes() {
                StridedCopy::run_all(node.cpu(), &copies, bytes)?;
            }
        }
        Ok(target)
    }
}
