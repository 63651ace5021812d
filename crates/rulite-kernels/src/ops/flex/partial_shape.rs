//! The shapes of a tensor list's elements.

use std::fmt;

use rulite_tensor::{Shape, TensorView};
use smallvec::SmallVec;

use crate::Result;
use crate::error::ensure;
use crate::shapes::size;
use crate::types::Integers;

/// A shape of which the rank, or some dimensions, may be unknown.
#[derive(Clone, Default)]
pub(super) struct PartialShape(pub(super) Option<SmallVec<[i64; 6]>>);

impl PartialShape {
    /// The shape that a tensor spells out. A scalar stands for an unknown rank.
    pub(super) fn spelled_by(tensor: TensorView<'_>) -> Result<Self> {
        let dims = Integers::of(tensor)?.iter().map(|dim| dim.max(-1));
        Ok(Self((tensor.shape().rank() > 0).then(|| dims.collect())))
    }

    pub(super) fn known(dims: &[usize]) -> Self {
        Self(Some(dims.iter().map(|&dim| dim as i64).collect()))
    }

    /// What the two say together.
    pub(super) fn merge(&self, other: &Self) -> Result<Self> {
        let (Some(a), Some(b)) = (&self.0, &other.0) else {
            return Ok(Self(self.0.clone().or_else(|| other.0.clone())));
        };
        let agree = a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a < 0 || b < 0);
        ensure!(agree, "the list's elements cannot have both shape {self} and shape {other}");
        Ok(Self(Some(a.iter().zip(b).map(|(&a, &b)| a.max(b)).collect())))
    }

    pub(super) fn is_known(&self) -> bool {
        self.0.as_ref().is_some_and(|dims| dims.iter().all(|&dim| dim >= 0))
    }

    /// The shape `leading` and then this one, which must be known.
    pub(super) fn after(&self, leading: &[usize]) -> Result<Shape> {
        ensure!(self.is_known(), "the list's elements have not been set, and their shape {self} is not known");
        let dims = self.0.iter().flatten().map(|&dim| size("dimension", dim));
        leading.iter().copied().map(Ok).chain(dims).collect()
    }

    /// The first dimension, if it is known, and the shape of the others.
    pub(super) fn split_first(&self) -> (Option<usize>, Self) {
        let split = self.0.as_ref().and_then(|dims| dims.split_first());
        (split.and_then(|(&first, _)| first.try_into().ok()), Self(split.map(|(_, rest)| rest.into())))
    }

    pub(super) fn write(&self, put: &mut dyn FnMut(&[u8])) {
        put(&self.0.as_ref().map_or(-1, |dims| dims.len() as i64).to_le_bytes());
        self.0.iter().flatten().for_each(|dim| put(&dim.to_le_bytes()));
    }

    pub(super) fn read(bytes: &mut &[u8]) -> Option<Self> {
        let rank = read_word(bytes)?;
        Some(Self(if rank < 0 { None } else { Some((0..rank).map(|_| read_word(bytes)).collect::<Option<_>>()?) }))
    }
}

impl fmt::Display for PartialShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(dims) => write!(f, "{dims:?}"),
            None => f.write_str("of unknown rank"),
        }
    }
}

pub(super) fn read_word(bytes: &mut &[u8]) -> Option<i64> {
    Some(i64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?))
}
