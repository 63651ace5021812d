//! A matrix of real numbers that is dequantized only where it is read.

use rulite_tensor::{Affine, DType, TensorView};

use crate::Result;
use crate::quant::affine_of;

pub(super) struct Table<'a> {
    values: Values<'a>,
    pub(super) rows: usize,
    pub(super) columns: usize,
}

enum Values<'a> {
    Float(&'a [f32]),
    Quantized(&'a [u8], Affine),
}

impl<'a> Table<'a> {
    /// A float or uint8 tensor, whose last dimension gives the columns.
    pub(super) fn of(tensor: TensorView<'a>) -> Result<Self> {
        let values = match tensor.dtype() {
            DType::U8 => Values::Quantized(tensor.data()?, affine_of("input", tensor.info())?),
            _ => Values::Float(tensor.data()?),
        };
        let columns = tensor.shape().last().copied().unwrap_or(1);
        Ok(Self { values, rows: tensor.shape().elements() / columns.max(1), columns })
    }

    pub(super) fn at(&self, row: usize, column: usize) -> f32 {
        let index = row * self.columns + column;
        match self.values {
            Values::Float(values) => values[index],
            Values::Quantized(values, affine) => real(values[index], affine),
        }
    }

    pub(super) fn first_four(&self, row: usize) -> [f32; 4] {
        std::array::from_fn(|column| self.at(row, column))
    }

    /// The highest value of a row, from one of its columns on.
    pub(super) fn highest(&self, row: usize, first_column: usize) -> f32 {
        let range = row * self.columns + first_column..(row + 1) * self.columns;
        match self.values {
            Values::Float(values) => highest(&values[range], f32::NEG_INFINITY),
            Values::Quantized(values, affine) => real(highest(&values[range], 0), affine),
        }
    }
}

fn real(value: u8, affine: Affine) -> f32 {
    (i32::from(value) - affine.zero_point) as f32 * affine.scale
}

/// Sixteen lanes at a time. The last sixteen overlap the rest, so that no element is left for a slow tail.
fn highest<T: Copy + PartialOrd>(values: &[T], lowest: T) -> T {
    let higher = |a: T, &b: &T| if b > a { b } else { a };
    let Some(last) = values.last_chunk::<16>() else { return values.iter().fold(lowest, higher) };
    let merge = |lanes: [T; 16], chunk: &[T; 16]| std::array::from_fn(|lane| higher(lanes[lane], &chunk[lane]));
    values.as_chunks().0.iter().fold(merge([lowest; 16], last), merge).iter().fold(lowest, higher)
}
