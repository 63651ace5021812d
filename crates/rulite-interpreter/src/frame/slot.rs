//! Where a tensor's elements are, and when its shape is known.

use std::ops::Range;

use rulite_graph::TensorDef;
use rulite_kernels::internal::Argument;
use rulite_tensor::internal::{is_supplied, planned_view};
use rulite_tensor::{Constant, Tensor, TensorInfo, TensorView};

use crate::Result;
use crate::memory::Memory;

pub(super) struct Slot {
    /// With the latest shape.
    pub(super) info: TensorInfo,
    pub(super) home: Home,
    pub(super) sizing: Sizing,
    /// Whether it must be readable after a run.
    pub(super) is_kept: bool,
    /// Whether it is a variable that a node writes, and whose shape others count on before that.
    pub(super) keeps_shape: bool,
    /// Its memory, for the homes that are its own. A step that writes it takes it away meanwhile.
    pub(super) own: Option<Box<Tensor>>,
}

pub(super) enum Home {
    /// Nothing computes it.
    Nowhere,
    /// Its shape is settled, and it is waiting for the layout.
    Pending,
    Constant(Constant),
    /// In the caller's argument at this position, or in a range of it. A step writes it there only as an update.
    Argument(usize, Option<Range<usize>>),
    Arena(Range<usize>),
    /// In its own memory, from one run to the next.
    Variable,
    /// In its own memory, computed during preparation.
    Folded,
    /// In its own memory, from the step that writes it until it is released.
    Heap,
}

/// What settles a tensor's shape.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sizing {
    /// The frame's preparation.
    Static,
    /// The preparation of its step, in the course of a run.
    Deferred,
    /// The evaluation of its step.
    ByEval,
}

impl Slot {
    pub(super) fn new(definition: &TensorDef, is_kept: bool, memory: &mut Memory) -> Result<Self> {
        let (home, own) = match &definition.constant {
            Some(constant) => (Home::Constant(constant.clone()), None),
            None if definition.is_variable => {
                (Home::Variable, Some(Box::new(super::first_value(definition, &definition.info.shape, memory)?)))
            }
            None => (Home::Nowhere, None),
        };
        Ok(Self { info: definition.info.clone(), home, sizing: Sizing::Static, is_kept, keeps_shape: false, own })
    }

    /// `None` if the elements are not there, or not within reach of `arguments` and `arena`.
    #[inline(always)]
    pub(super) fn view<'a>(
        &'a self,
        arguments: &'a [Argument<'_>],
        arena: impl FnOnce(&Range<usize>) -> Option<&'a [u8]>,
    ) -> Option<TensorView<'a>> {
        let bytes = match &self.home {
            Home::Nowhere | Home::Pending => return None,
            Home::Variable | Home::Folded | Home::Heap => return self.own.as_deref().map(Tensor::view),
            Home::Constant(constant) => constant.kept()?,
            Home::Argument(position, None) => arguments.get(*position)?.view()?.bytes(),
            Home::Argument(position, Some(range)) => arguments.get(*position)?.view()?.bytes().get(range.clone())?,
            Home::Arena(range) if range.is_empty() => &[],
            Home::Arena(range) => arena(range)?,
        };
        Some(planned_view(&self.info, bytes))
    }

    /// Gives it a tensor of its own if it has none, and the shape in `info` unless evaluation decides that.
    pub(super) fn make_room(&mut self, memory: &mut Memory) -> Result<()> {
        let empty = || Box::new(Tensor::empty(self.info.dtype, self.info.quantization.clone()));
        let own = self.own.get_or_insert_with(empty);
        if self.sizing == Sizing::ByEval { Ok(()) } else { memory.resize_tensor(own, &self.info) }
    }

    /// Gives a step's output its home. A variable stays where it is.
    pub(super) fn settle(&mut self, home: Home) {
        if !matches!(self.home, Home::Variable) {
            self.home = home;
        }
    }

    /// Whether a caller has given it memory.
    pub(super) fn is_supplied(&self) -> bool {
        self.own.as_deref().is_some_and(is_supplied)
    }

    /// Its size; zero for strings and variants.
    pub(super) fn bytes(&self) -> usize {
        self.info.byte_len().ok().flatten().unwrap_or(0)
    }
}
