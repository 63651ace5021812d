//! A TensorFlow tensor list, and its layout in a variant tensor.
//!
//! The layout is a run of little-endian `i64`s: the length, the capacity and the element shape; then, for each element
//! that has been set, its index, type, shape and count of bytes, followed by those bytes. A shape is its rank and then
//! its dimensions, with -1 for whatever is unknown.

use std::collections::BTreeMap;

use rulite_tensor::{DType, TensorView};

use super::partial_shape::{PartialShape, read_word};
use crate::error::{ensure, invalid, unsupported};
use crate::types::require_type;
use crate::{EvalNode, Result};

/// Elements without bytes still take room in the layout.
const LONGEST: usize = 1 << 20;

/// A list whose elements are borrowed from other tensors. Those that were never set read as zeros.
pub(super) struct List<'a> {
    len: usize,
    /// The length past which nothing may be pushed, if it is not negative.
    pub(super) capacity: i64,
    pub(super) element_shape: PartialShape,
    elements: BTreeMap<usize, Element<'a>>,
}

struct Element<'a> {
    dtype: i64,
    shape: PartialShape,
    bytes: &'a [u8],
}

impl<'a> List<'a> {
    pub(super) fn new(element_shape: PartialShape) -> Self {
        Self { len: 0, capacity: -1, element_shape, elements: BTreeMap::new() }
    }

    /// The list that a variant tensor holds.
    pub(super) fn of(tensor: TensorView<'a>) -> Result<Self> {
        require_type("list", tensor.dtype(), &[DType::Variant])?;
        Self::parse(tensor.bytes()).ok_or_else(|| invalid!("the variant tensor does not hold a tensor list"))
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn resize(&mut self, len: usize) -> Result<()> {
        ensure!(len <= LONGEST, "the list would have {len} elements, but may have at most {LONGEST}");
        self.len = len;
        self.elements.split_off(&len);
        Ok(())
    }

    /// An index that lies in the list.
    pub(super) fn position(&self, index: i64) -> Result<usize> {
        let position = usize::try_from(index).ok().filter(|&index| index < self.len);
        position.ok_or_else(|| invalid!("index {index} is out of range for a list of {} elements", self.len))
    }

    pub(super) fn set(&mut self, index: i64, dtype: DType, shape: &[usize], bytes: &'a [u8]) -> Result<()> {
        require_plain(dtype)?;
        let shape = self.element_shape.merge(&PartialShape::known(shape))?;
        self.elements.insert(self.position(index)?, Element { dtype: dtype as i64, shape, bytes });
        Ok(())
    }

    /// Makes the elements at `positions`, one after another, an output of shape `leading` and then theirs.
    pub(super) fn copy_out(
        &self,
        positions: impl Iterator<Item = usize> + Clone,
        leading: &[usize],
        hint: &PartialShape,
        node: &mut EvalNode<'_>,
        output: usize,
    ) -> Result<()> {
        let mut chosen = positions.clone().filter_map(|position| self.elements.get(&position));
        let mut shape =
            chosen.try_fold(self.element_shape.merge(hint)?, |shape, element| shape.merge(&element.shape))?;
        if !shape.is_known() {
            shape = self.elements.values().try_fold(shape, |shape, element| shape.merge(&element.shape))?;
        }
        let output = node.resize_output(output, shape.after(leading)?)?;
        let (dtype, bytes) = (output.dtype(), output.into_bytes());
        require_plain(dtype)?;
        let element_len = bytes.len() / leading.iter().product::<usize>().max(1);
        for (position, bytes) in positions.zip(bytes.chunks_exact_mut(element_len.max(1))) {
            self.copy_element(position, dtype, bytes)?;
        }
        Ok(())
    }

    /// Joins the elements along their first dimension in output 0, and returns how long each is along it.
    ///
    /// `rows_of` may give that for an element that was never set.
    pub(super) fn concatenate(
        &self,
        hint: &PartialShape,
        rows_of: impl Fn(usize) -> Option<usize>,
        node: &mut EvalNode<'_>,
    ) -> Result<Vec<i64>> {
        let (common_rows, row_shape) = self.element_shape.merge(hint)?.split_first();
        let row_shape =
            self.elements.values().try_fold(row_shape, |shape, element| shape.merge(&element.shape.split_first().1))?;
        let rows_at = |position| {
            let rows = self
                .elements
                .get(&position)
                .map_or(common_rows.or(rows_of(position)), |element| element.shape.split_first().0);
            rows.ok_or_else(|| {
                invalid!("element {position} of the list is a scalar, or was never set and has no length")
            })
        };
        let lengths = (0..self.len).map(rows_at).collect::<Result<Vec<_>>>()?;
        let total = lengths.iter().copied().fold(0, usize::saturating_add);

        let output = node.resize_output(0, row_shape.after(&[total])?)?;
        let (dtype, bytes) = (output.dtype(), output.into_bytes());
        require_plain(dtype)?;
        let (row_len, mut at) = (bytes.len() / total.max(1), 0);
        for (position, rows) in lengths.iter().enumerate() {
            self.copy_element(position, dtype, &mut bytes[at..][..rows * row_len])?;
            at += rows * row_len;
        }
        Ok(lengths.into_iter().map(|rows| rows as i64).collect())
    }

    fn copy_element(&self, position: usize, dtype: DType, bytes: &mut [u8]) -> Result<()> {
        let Some(element) = self.elements.get(&position) else {
            bytes.fill(0);
            return Ok(());
        };
        let fits = element.dtype == dtype as i64 && element.bytes.len() == bytes.len();
        ensure!(fits, "element {position} of the list is not {dtype}, as the output is");
        bytes.copy_from_slice(element.bytes);
        Ok(())
    }

    /// Makes the list the node's first output.
    pub(super) fn put_out(&self, node: &mut EvalNode<'_>) -> Result<()> {
        let mut len = 0usize;
        self.write(&mut |bytes| len = len.saturating_add(bytes.len()));
        let (output, mut at) = (node.variant_output(0, len)?, 0);
        self.write(&mut |bytes| {
            output[at..][..bytes.len()].copy_from_slice(bytes);
            at += bytes.len();
        });
        Ok(())
    }

    fn write(&self, put: &mut dyn FnMut(&[u8])) {
        put([self.len as i64, self.capacity].map(i64::to_le_bytes).as_flattened());
        self.element_shape.write(put);
        for (&index, element) in &self.elements {
            put([index as i64, element.dtype].map(i64::to_le_bytes).as_flattened());
            element.shape.write(put);
            put(&(element.bytes.len() as i64).to_le_bytes());
            put(element.bytes);
        }
    }

    fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let bytes = &mut bytes;
        let read_size = |bytes: &mut &[u8]| usize::try_from(read_word(bytes)?).ok();
        let (len, capacity) = (read_size(bytes).filter(|&len| len <= LONGEST)?, read_word(bytes)?);
        let mut list = Self { len, capacity, element_shape: PartialShape::read(bytes)?, elements: BTreeMap::new() };
        while !bytes.is_empty() {
            let (index, dtype, shape) = (read_size(bytes)?, read_word(bytes)?, PartialShape::read(bytes)?);
            let byte_len = read_size(bytes)?;
            list.elements.insert(index, Element { dtype, shape, bytes: bytes.split_off(..byte_len)? });
        }
        Some(list)
    }
}

fn require_plain(dtype: DType) -> Result<()> {
    dtype.size().map(drop).ok_or_else(|| unsupported!("a list of {dtype} tensors"))
}
