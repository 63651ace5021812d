//! Looking up embeddings: rows of a table that may be quantized, or weighted sums of rows.

use std::ops::Range;

use rulite_graph::Options;
use rulite_graph::options::{Combiner, EmbeddingLookupSparseOptions};
use rulite_tensor::{Affine, Constant, DType, Element, Quantization, Shape, Tensor, TensorInfo, bf16, f16};

use super::arguments::{dimensions, expect_integers, index_shape, index_within};
use super::elements::{Output, packed};
use super::gather::{Gather, large_table};
use super::reshape::splice;
use super::{Eval, eval};
use crate::error::{ensure, invalid, unsupported};
use crate::shapes::dims;
use crate::types::{Integers, require_type, with_type};
use crate::{PrepareNode, Result};

pub(super) fn embedding_lookup(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let ([count], table, dtype) = (dims("list of ids", index_shape(node, 0)?)?, node.input(1)?, node.output(0)?.dtype);
    ensure!(table.shape.rank() >= 2, "the table has shape {}, but must have at least 2 dimensions", table.shape);
    if table.dtype == dtype {
        let is_uniform = matches!(table.quantization, Quantization::None | Quantization::PerTensor(_));
        ensure!(is_uniform, "the table has many scales, so the output must be float32 or float16, not {dtype}");
        return Gather::plan(node, [1, 0], 0, 0..1, &[count]);
    }
    require_type("output of a quantized table", dtype, &[DType::F32, DType::F16])?;
    let table = QuantizedTable::new(table)?;
    Output::declare(node, 0, dtype, splice(&node.input(1)?.shape, 0..1, &[count]))?;
    let large = large_table(node, 1, table.rows)?;
    // A row may start and end within a byte.
    let row_bytes = large.as_ref().map_or(0, |large| large.byte_len() / table.rows + 2);
    node.reserve_scratch::<u8>(row_bytes);
    eval(move |node| {
        let rows = match &large {
            Some(large) => Rows::OnDemand(large, node.scratch().take(row_bytes)?),
            None => Rows::InMemory(node.input(1)?.bytes()),
        };
        let (ids, values, output) = (Integers::of(node.input(0)?)?, (node.input_info(1)?, rows), node.output(0)?);
        match dtype {
            DType::F32 => table.look_up(ids, values, output.into_data()?, |real| real),
            _ => table.look_up(ids, values, output.into_data()?, f16::from_f32),
        }
    })
}

/// A table's bytes.
enum Rows<'a> {
    InMemory(&'a [u8]),
    /// With room for a row.
    OnDemand(&'a Constant, &'a mut [u8]),
}

impl Rows<'_> {
    fn bytes(&mut self, range: Range<usize>) -> Result<&[u8]> {
        match self {
            Self::InMemory(bytes) => Ok(&bytes[range]),
            Self::OnDemand(table, row) => {
                table.copy_to(range.start, &mut row[..range.len()])?;
                Ok(row)
            }
        }
    }
}

/// A table's shape, and that of the blocks that share a scale.
struct QuantizedTable {
    rows: usize,
    columns: usize,
    block: [usize; 2],
}

impl QuantizedTable {
    fn new(table: &TensorInfo) -> Result<Self> {
        require_type("quantized table", table.dtype, &[DType::I8, DType::U8, DType::I4, DType::U4, DType::I2])?;
        let (rows, columns) = (table.shape[0], table.shape[1..].iter().product());
        let block = match &table.quantization {
            Quantization::PerTensor(_) => [rows, columns],
            Quantization::PerChannel(scales) if scales.axis == 0 => [1, columns],
            Quantization::Blockwise(scales) if table.shape.rank() == 2 => dims("block", &scales.block)?,
            Quantization::None => return Err(invalid!("the table is {} but has no scale", table.dtype)),
            _ => return Err(unsupported!("a table with scales that are neither by row nor by blocks of a matrix")),
        };
        Ok(Self { rows, columns, block: block.map(|len| len.max(1)) })
    }

    fn look_up<T>(
        &self,
        ids: Integers<'_>,
        (table, mut rows): (&TensorInfo, Rows<'_>),
        out: &mut [T],
        store: impl Fn(f32) -> T,
    ) -> Result<()> {
        let ([height, width], per_byte) = (self.block, 8 / table.dtype.bits().unwrap_or(8));
        for (id, out) in ids.iter().zip(out.chunks_exact_mut(self.columns.max(1))) {
            let row = index_within(id, self.rows)?;
            let start = row * self.columns;
            let bytes = rows.bytes(start / per_byte..(start + self.columns).div_ceil(per_byte))?;
            for (index, out) in out.chunks_mut(width).enumerate() {
                let block = row / height * self.columns.div_ceil(width) + index;
                let affine = block_affine(&table.quantization, block)?;
                let real = |value: i32| store(value.wrapping_sub(affine.zero_point) as f32 * affine.scale);
                let first = start % per_byte + index * width;
                match table.dtype {
                    DType::I2 => unpack::<2, true, T>(bytes, first, out, real),
                    DType::I4 => unpack::<4, true, T>(bytes, first, out, real),
                    DType::U4 => unpack::<4, false, T>(bytes, first, out, real),
                    // Without a zero point, uint8 is how old converters labelled signed weights.
                    DType::U8 if affine.zero_point != 0 => unpack::<8, false, T>(bytes, first, out, real),
                    _ => unpack::<8, true, T>(bytes, first, out, real),
                }
            }
        }
        Ok(())
    }
}

/// Sets `out` to `convert` of the packed integers from `first` on.
fn unpack<const BITS: usize, const SIGNED: bool, T>(
    bytes: &[u8],
    first: usize,
    out: &mut [T],
    convert: impl Fn(i32) -> T,
) {
    let integer = |bytes: &[u8], index: usize| match packed(bytes, BITS, index) {
        raw if SIGNED => i32::from((raw << (8 - BITS)).cast_signed() >> (8 - BITS)),
        raw => i32::from(raw),
    };
    // Whole bytes make a loop that the compiler vectorizes.
    let per_byte = 8 / BITS;
    let whole = if first.is_multiple_of(per_byte) { out.len() / per_byte * per_byte } else { 0 };
    for (out, &byte) in out[..whole].chunks_exact_mut(per_byte).zip(&bytes[first / per_byte..]) {
        out.iter_mut().enumerate().for_each(|(index, out)| *out = convert(integer(&[byte], index)));
    }
    out.iter_mut().enumerate().skip(whole).for_each(|(index, out)| *out = convert(integer(bytes, first + index)));
}

/// The scale and zero point of a block, counted in row-major order.
fn block_affine(quantization: &Quantization, block: usize) -> Result<Affine> {
    let affine = match quantization {
        Quantization::PerChannel(scales) => scales.channels.get(block).copied(),
        Quantization::Blockwise(blocks) => {
            let scales = &blocks.scales;
            let scale = with_type!(scales.dtype(), T in [f16, bf16, f32] => widened::<T, f32>(scales, block))?;
            let zero_point = match &blocks.zero_points {
                Some(zeros) => with_type!(zeros.dtype(), T in [i8, u8, i16, i32] => widened::<T, i32>(zeros, block))?,
                None => Some(0),
            };
            scale.zip(zero_point).map(|(scale, zero_point)| Affine { scale, zero_point })
        }
        other => other.affine(),
    };
    affine.ok_or_else(|| invalid!("the table has no scale for its block {block}"))
}

fn widened<T: Element, Wide: From<T>>(tensor: &Tensor, index: usize) -> Result<Option<Wide>> {
    Ok(tensor.data::<T>()?.get(index).copied().map(Wide::from))
}

/// Each entry of a sparse tensor holds an id and a weight. Its last axis is summed over, and entries come in order.
pub(super) fn embedding_lookup_sparse(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(5..=5, 1)?;
    let (EmbeddingLookupSparseOptions { combiner, .. }, weights, table) =
        (options.get(), node.input(3)?, node.input(4)?);
    require_type("list of weights", weights.dtype, &[DType::F32])?;
    require_type("table", table.dtype, &[DType::F32])?;
    ensure!(table.shape.rank() >= 2, "the table has shape {}, but must have at least 2 dimensions", table.shape);
    let ([entries], dense) = (dims("list of weights", &weights.shape)?, dimensions(node, "dense shape", 2)?);
    expect_integers(node, "list of ids", 0, &[entries])?;
    expect_integers(node, "list of indices", 1, &[entries, dense.rank()])?;
    let bags = Shape::from(dense.split_last().ok_or_else(|| invalid!("the dense shape has no dimensions"))?.1);
    let (rows, run) = (table.shape[0], table.shape[1..].iter().product::<usize>());
    Output::declare(node, 0, DType::F32, splice(&table.shape, 0..1, &bags))?;

    eval(move |node| {
        let (ids, indices) = (Integers::of(node.input(0)?)?, Integers::of(node.input(1)?)?);
        let (weights, table) = (node.input(3)?.data::<f32>()?, node.input(4)?.data::<f32>()?);
        let out = node.output(0)?.into_data::<f32>()?;
        out.fill(0.0);
        let bag_of = |entry: usize| {
            let mut coordinates = bags.iter().zip(entry * dense.rank()..);
            coordinates.try_fold(0, |bag, (&dim, at)| index_within(indices.at(at), dim).map(|index| bag * dim + index))
        };
        let mut first = 0;
        for (entry, &weight) in weights.iter().enumerate() {
            let (bag, row) = (bag_of(entry)?, index_within(ids.at(entry), rows)?);
            let sums = &mut out[bag * run..][..run];
            sums.iter_mut().zip(&table[row * run..]).for_each(|(sum, value)| *sum += value * weight);
            if entry + 1 == entries || bag_of(entry + 1)? != bag {
                let weights = weights[std::mem::replace(&mut first, entry + 1)..=entry].iter();
                let divisor: f32 = match combiner {
                    Combiner::Sum => continue,
                    Combiner::Mean => weights.sum(),
                    Combiner::Sqrtn => weights.map(|weight| weight * weight).sum::<f32>().sqrt(),
                    _ => return Err(unsupported!("the combiner {combiner:?}")),
                };
                sums.iter_mut().for_each(|sum| *sum /= divisor);
            }
        }
        Ok(())
    })
}
