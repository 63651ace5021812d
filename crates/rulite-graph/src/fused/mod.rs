//! The operators that rewrites make. No file holds them, and users never name them.

mod attention;

use std::sync::Arc;

pub use self::attention::{Attention, Operand, ScoreStep, Selection};
use crate::ids::TensorId;
use crate::options::Pool2DOptions;
use crate::{Node, OpCode, Options};

/// What a fused node computes.
#[derive(Clone, Debug, PartialEq)]
pub enum Fused {
    /// A function of each float32 element of the one input.
    Activation {
        /// Which function.
        function: Function,
        /// The output gains leading ones up to this rank, as broadcasting with the pattern's constants did.
        least_rank: usize,
    },
    /// Replaces each byte of the one input with the entry that it numbers.
    Table {
        /// The output's byte for each input byte.
        entries: Arc<[u8; 256]>,
        /// As for [`Fused::Activation`].
        least_rank: usize,
    },
    /// Layer or RMS normalization of float32 rows. The inputs are the rows, an optional scale and an optional offset.
    Normalize(Box<Normalize>),
    /// Two matrix products with a softmax between them.
    Attention(Box<Attention>),
    /// A `MAX_POOL_2D` whose windows may hang over the edges of the one input.
    PaddedMaxPool {
        /// Its window and clamp.
        options: Pool2DOptions,
        /// How far before and after the rows, and before and after the columns.
        padding: [[usize; 2]; 2],
        /// What lies there, among floats. It decides a window that has nothing else but NaN or minus infinity.
        filler: f32,
    },
    /// The first input, with the second in place of the row whose index is the third.
    SetRow,
}

impl Fused {
    /// A node of this operator that reads `inputs`.
    pub fn node(self, inputs: impl IntoIterator<Item = Option<TensorId>>) -> Node {
        let op = OpCode::Fused(self.name());
        Node { fused: Some(self), ..Node::new(op, Options::None) }.reading(inputs)
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Activation { function: Function::Silu, .. } => "silu",
            Self::Activation { function: Function::HardSwish, .. } => "hard_swish",
            Self::Activation { function: Function::Gelu | Function::GeluTanh, .. } => "gelu",
            Self::Activation { function: Function::Softplus, .. } => "softplus",
            Self::Table { .. } => "table",
            Self::Attention(_) => "attention",
            Self::PaddedMaxPool { .. } => "max_pool",
            Self::SetRow => "set_row",
            Self::Normalize(normalize) if normalize.centered => "layer_norm",
            Self::Normalize(_) => "rms_norm",
        }
    }
}

/// An activation that exporters spell out in several nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// `x * sigmoid(x)`
    Silu,
    /// `x * relu6(x + 3) / 6`
    HardSwish,
    /// `x * (1 + erf(x / sqrt(2))) / 2`
    Gelu,
    /// GELU's approximation through `tanh`.
    GeluTanh,
    /// `ln(1 + e^x)`
    Softplus,
}

/// `(x - mean) / sqrt(variance + epsilon) * scale + offset`, with statistics taken along some axes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Normalize {
    /// Whether the mean is computed. If not, it is taken to be zero.
    pub centered: bool,
    /// Keeps the divisor above zero.
    pub epsilon: f32,
    /// What the replaced nodes assumed of the input's shape.
    pub rows: Rows,
}

/// The axes along which statistics are taken, and the shapes for which those are rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows {
    /// Negative ones count from the end.
    pub(crate) axes: Vec<i64>,
    /// The row length, if the nodes divide sums by it.
    pub(crate) length: Option<usize>,
    /// The shape that the nodes give the statistics, if they reshape them. One dimension may be -1.
    pub(crate) statistics: Option<Vec<i64>>,
    /// The highest rank among the nodes' constants.
    pub(crate) least_rank: usize,
}

impl Rows {
    /// The row length, if for an input of this `shape` the nodes normalize contiguous rows, and each of the
    /// `parameters` has the shape of a row.
    pub fn length<'a>(&self, shape: &[usize], parameters: impl IntoIterator<Item = &'a [usize]>) -> Option<usize> {
        let mut statistics = shape.to_vec();
        for &axis in &self.axes {
            let axis = if axis < 0 { axis + shape.len() as i64 } else { axis };
            *statistics.get_mut(usize::try_from(axis).ok()?)? = 1;
        }
        let outer = statistics.iter().rposition(|&size| size != 1).map_or(0, |last| last + 1);
        let row = &shape[outer..];
        let length = row.iter().product();

        let is_stated = |stated: &Vec<i64>| {
            stated.len() == shape.len() && stated.iter().zip(&statistics).all(|(&a, &b)| a == -1 || a == b as i64)
        };
        let fits = shape[..outer] == statistics[..outer]
            && shape.len() >= self.least_rank
            && self.length.is_none_or(|assumed| assumed == length)
            && self.statistics.as_ref().is_none_or(is_stated)
            && parameters.into_iter().all(|parameter| without_leading_ones(parameter) == without_leading_ones(row));
        fits.then_some(length)
    }
}

fn without_leading_ones(shape: &[usize]) -> &[usize] {
    &shape[shape.iter().take_while(|&&size| size == 1).count()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_contiguous_rows_have_a_length() {
        let along = |axes: &[i64]| Rows { axes: axes.to_vec(), ..Rows::default() };
        let reshaped = |to: [i64; 3]| Rows { statistics: Some(to.to_vec()), ..along(&[2]) };
        for (why, rows, shape, parameter, expected) in [
            ("the last axis", along(&[-1]), [2, 3, 4], &[4][..], Some(4)),
            ("two axes", along(&[1, 2]), [2, 3, 4], &[1, 3, 4], Some(12)),
            ("a leading axis of one", along(&[0, 2]), [1, 3, 4], &[4], Some(4)),
            ("a leading axis of two", along(&[0, 2]), [2, 3, 4], &[4], None),
            ("a middle axis", along(&[1]), [2, 3, 4], &[4], None),
            ("an axis past the rank", along(&[3]), [2, 3, 4], &[4], None),
            ("a parameter that stretches the rows", along(&[2]), [2, 3, 1], &[4], None),
            ("a parameter that repeats within a row", along(&[1, 2]), [2, 3, 4], &[4], None),
            ("statistics reshaped to line up", reshaped([-1, 3, 1]), [2, 3, 4], &[4], Some(4)),
            ("statistics reshaped across", reshaped([1, 3, 1]), [3, 1, 4], &[4], None),
            ("sums divided by another length", Rows { length: Some(5), ..along(&[2]) }, [2, 3, 4], &[4], None),
        ] {
            assert_eq!(rows.length(&shape, [parameter]), expected, "{why}");
        }
    }
}
