//! Operators that copy the rows that indices pick.

use std::iter::once;
use std::ops::Range;

use rulite_graph::Options;
use rulite_graph::internal::LARGE_TABLE_BYTES;
use rulite_graph::options::GatherOptions;
use rulite_tensor::{Constant, DType, Shape};

use super::arguments::{index_shape, position};
use super::elements::{Output, Source};
use super::layout::{Layout, Origin};
use super::reshape::splice;
use super::{Eval, eval};
use crate::error::{ensure, invalid};
use crate::shapes::{dims, resolve_axis};
use crate::types::{Integers, require_type};
use crate::{EvalNode, PrepareNode, Result};

pub(super) fn gather(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let (GatherOptions { axis, batch_dims, .. }, input, indices) =
        (options.get(), &node.input(0)?.shape, index_shape(node, 1)?);
    let axis = resolve_axis(axis, input.rank())?;
    let batched = if batch_dims < 0 { resolve_axis(batch_dims, indices.rank())? } else { batch_dims as usize };
    ensure!(
        batched <= axis && indices.get(..batched) == Some(&input[..batched]),
        "the input {input} and the indices {indices} do not share {batched} batch dimensions before axis {axis}"
    );
    Gather::plan(node, [0, 1], batched, axis..axis + 1, &indices[batched..])
}

pub(super) fn gather_nd(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let (vectors, depth) = index_vectors(index_shape(node, 1)?, &node.input(0)?.shape)?;
    Gather::plan(node, [0, 1], 0, 0..depth, vectors)
}

/// How the index vectors in a tensor of shape `indices` are arranged, and how many axes of `indexed` each one spans.
pub(super) fn index_vectors<'a>(indices: &'a Shape, indexed: &Shape) -> Result<(&'a [usize], usize)> {
    match indices.split_last() {
        Some((&depth, vectors)) if depth <= indexed.rank() => Ok((vectors, depth)),
        _ => Err(invalid!("the indices have shape {indices}, which must end in at most the rank of {indexed}")),
    }
}

/// An input of this many rows, if it is a constant that is better read on demand. `eval` must then go through that.
pub(super) fn large_table(node: &mut PrepareNode<'_>, input: usize, rows: usize) -> Result<Option<Constant>> {
    /// Shorter rows would take longer to find than to copy.
    const LEAST_ROW_BYTES: usize = 32;
    let bytes = node.input(input)?.byte_len()?.unwrap_or(0);
    let is_large = bytes >= LARGE_TABLE_BYTES && bytes / rows.max(1) >= LEAST_ROW_BYTES;
    Ok(is_large.then(|| node.weights(input)).flatten().cloned())
}

/// A gather from a table of shape `[batches, groups, indexed.., run]`, where each batch has its own picks.
pub(super) struct Gather {
    inputs: [usize; 2],
    /// The table, if it is read on demand.
    table: Option<Constant>,
    output: Output,
    batches: usize,
    groups: usize,
    indexed: Shape,
    run: usize,
    picks: usize,
}

impl Gather {
    /// `inputs` are the table and the indices. In the output, `picks` takes the place of the table's `axes`.
    pub(super) fn plan(
        node: &mut PrepareNode<'_>,
        inputs: [usize; 2],
        batch_axes: usize,
        axes: Range<usize>,
        picks: &[usize],
    ) -> Result<Eval> {
        let table = node.input(inputs[0])?;
        let output = Output::declare(node, 0, table.dtype, splice(&table.shape, axes.clone(), picks))?;
        if output.shape.elements() == 0 {
            return eval(move |node| output.open(node)?.finish(node));
        }
        let shape = &table.shape;
        let [batches, groups, run, picks] =
            [&shape[..batch_axes], &shape[batch_axes..axes.start], &shape[axes.end..], picks]
                .map(|dims| dims.iter().product());
        node.reserve_scratch::<usize>(picks);
        let is_by_rows = batches * groups == 1 && table.dtype.size().is_some();
        let table = if is_by_rows { large_table(node, inputs[0], shape[axes.clone()].iter().product())? } else { None };
        let gather = Self { inputs, table, output, batches, groups, indexed: shape[axes].into(), run, picks };
        eval(move |node| gather.run(node))
    }

    fn run(&self, node: &mut EvalNode<'_>) -> Result<()> {
        let Self { groups, run, picks, .. } = *self;
        let indices = Integers::of(node.input(self.inputs[1])?)?;
        let (rows, cpu, mut target) = (node.scratch().take_plain::<usize>(picks)?, node.cpu(), self.output.open(node)?);
        if let (Some(table), Some((bytes, size))) =
            (self.table.as_ref().filter(|it| it.kept().is_none()), target.bytes())
        {
            self.find_rows(indices, 0, rows)?;
            for (out, row) in bytes.chunks_exact_mut(run * size).zip(rows) {
                table.copy_to(*row * run * size, out)?;
            }
            return target.finish(node);
        }
        let source = Source::of(node, self.inputs[0])?;
        let group_len = self.indexed.elements() * run;
        for batch in 0..self.batches {
            self.find_rows(indices, batch * picks, rows)?;
            let (from, to, count) = (batch * groups * group_len, batch * groups * picks * run, groups * picks);
            let Some((bytes, size)) = target.bytes() else {
                for at in 0..count {
                    target.copy(source, from + at / picks * group_len + rows[at % picks] * run, to + at * run, run);
                }
                continue;
            };
            let (table, run) = (&source.bytes[from * size..], run * size);
            let chunk_len = cpu.chunk_len(count, 1, run / 16) * run;
            cpu.for_each_chunk(&mut bytes[to * size..][..count * run], chunk_len, |start, out| {
                // A chunk may start in the middle of a group.
                let (group, pick) = (start / run / picks, start / run % picks);
                let (first, rest) = out.split_at_mut(out.len().min((picks - pick) * run));
                let parts = once((first, &rows[pick..])).chain(rest.chunks_mut(picks * run).map(|out| (out, &*rows)));
                for ((out, rows), group) in parts.zip(group..) {
                    copy_rows(&table[group * group_len * size..], rows, out, run);
                }
            });
        }
        target.finish(node)
    }

    /// Fills `rows` with what the index vectors from `first` on name.
    fn find_rows(&self, indices: Integers<'_>, first: usize, rows: &mut [usize]) -> Result<()> {
        if let (Integers::I32(indices), &[len]) = (indices, &self.indexed[..]) {
            // With no way out, this loop is vectorized. A negative index becomes one that is too large.
            let mut greatest = 0;
            for (row, index) in rows.iter_mut().zip(&indices[first..]) {
                *row = index.cast_unsigned() as usize;
                greatest = greatest.max(index.cast_unsigned());
            }
            if (greatest as usize) < len {
                return Ok(());
            }
        }
        rows.iter_mut()
            .zip(first..)
            .try_for_each(|(row, vector)| position(indices, vector, &self.indexed).map(|it| *row = it))
    }
}

/// Fills `out` with these `rows` of `table`, each of `run` bytes.
fn copy_rows(table: &[u8], rows: &[usize], out: &mut [u8], run: usize) {
    #[inline(always)]
    fn copy(table: &[u8], rows: &[usize], out: &mut [u8], run: usize) {
        out.chunks_exact_mut(run).zip(rows).for_each(|(out, row)| out.copy_from_slice(&table[row * run..][..run]));
    }
    // A constant length saves the call of `memcpy`, which is most of the cost of a short row.
    match run {
        1 => copy(table, rows, out, 1),
        2 => copy(table, rows, out, 2),
        4 => copy(table, rows, out, 4),
        8 => copy(table, rows, out, 8),
        16 => copy(table, rows, out, 16),
        32 => copy(table, rows, out, 32),
        64 => copy(table, rows, out, 64),
        _ => copy(table, rows, out, run),
    }
}

/// Looks keys up in a sorted list. A key that is missing gives zeros, and a zero in the second output.
pub(super) fn hashtable_lookup(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(3..=3, 2)?;
    let (wanted, keys, values) = (node.input(0)?, node.input(1)?, node.input(2)?);
    require_type("lookup", wanted.dtype, &[DType::I32])?;
    require_type("list of keys", keys.dtype, &[DType::I32])?;
    let ([count], [rows]) = (dims("lookup", &wanted.shape)?, dims("list of keys", &keys.shape)?);
    ensure!(values.shape.first() == Some(&rows), "there are {rows} keys for values of shape {}", values.shape);
    let run = values.shape[1..].iter().product();

    let mut layout = Layout::new(node, 0, values.dtype, splice(&values.shape, 0..1, &[count]))?;
    layout.fill(Origin::ZERO, &layout.whole())?;
    Output::declare(node, 1, DType::U8, [count])?;
    eval(move |node| {
        let (wanted, keys) = (node.input(0)?.data::<i32>()?, node.input(1)?.data::<i32>()?);
        let (values, mut target) = (Source::of(node, 2)?, layout.write(node)?);
        for (index, (key, hit)) in wanted.iter().zip(node.output(1)?.into_bytes()).enumerate() {
            let row = keys.binary_search(key);
            if let Ok(row) = row {
                target.copy(values, row * run, index * run, run);
            }
            *hit = row.is_ok().into();
        }
        target.finish(node)
    })
}
