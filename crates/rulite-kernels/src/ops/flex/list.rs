//! A TensorFlow tensor list, and its layout in a variant tensor.
//!
//! The layout is a run of little-endian `i64`s: the length, the capacity and the element shape; for each position, where
//! its record starts, or -1; and the records. A record is an element's type, shape and count of bytes, followed by those
//! bytes. A shape is its rank and then its dimensions, with -1 for whatever is unknown.
//!
//! A loop thus reads an element without looking at the others, and adds one with a plain copy of them.

use std::collections::BTreeMap;
use std::ops::Range;

use rulite_tensor::{DType, TensorView};

use super::partial_shape::{PartialShape, read_word};
use crate::error::{ensure, invalid, unsupported};
use crate::types::require_type;
use crate::{Error, EvalNode, Result};

/// Elements without bytes still take room in the layout.
const LONGEST: usize = 1 << 20;

const UNSET: [u8; 8] = (-1i64).to_le_bytes();

/// A list whose elements are borrowed from other tensors. Those that were never set read as zeros.
#[derive(Default)]
pub(super) struct List<'a> {
    len: usize,
    /// The length past which nothing may be pushed, if it is not negative.
    pub(super) capacity: i64,
    pub(super) element_shape: PartialShape,
    /// As in the tensor that it was read from. Each record belongs to a position.
    starts: &'a [[u8; 8]],
    records: &'a [u8],
    /// The elements that are not among the records.
    added: BTreeMap<usize, Element<'a>>,
}

#[derive(Clone)]
struct Element<'a> {
    dtype: i64,
    shape: PartialShape,
    bytes: &'a [u8],
}

impl<'a> Element<'a> {
    fn write(&self, put: &mut dyn FnMut(&[u8])) {
        put(&self.dtype.to_le_bytes());
        self.shape.write(put);
        put(&(self.bytes.len() as i64).to_le_bytes());
        put(self.bytes);
    }

    fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let (dtype, shape, len) = (read_word(&mut bytes)?, PartialShape::read(&mut bytes)?, read_size(&mut bytes)?);
        Some(Self { dtype, shape, bytes: bytes.get(..len)? })
    }
}

impl<'a> List<'a> {
    pub(super) fn new(element_shape: PartialShape) -> Self {
        Self { capacity: -1, element_shape, ..Self::default() }
    }

    /// The list that a variant tensor holds.
    pub(super) fn of(tensor: TensorView<'a>) -> Result<Self> {
        require_type("list", tensor.dtype(), &[DType::Variant])?;
        Self::parse(tensor.bytes()).ok_or_else(malformed)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn resize(&mut self, len: usize) -> Result<()> {
        ensure!(len <= LONGEST, "the list would have {len} elements, but may have at most {LONGEST}");
        if len < self.starts.len() {
            self.unpack()?;
        }
        self.len = len;
        self.added.split_off(&len);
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
        let position = self.position(index)?;
        if self.starts.get(position).is_some_and(|&start| start != UNSET) {
            self.unpack()?;
        }
        self.added.insert(position, Element { dtype: dtype as i64, shape, bytes });
        Ok(())
    }

    fn element(&self, position: usize) -> Result<Option<Element<'a>>> {
        match self.starts.get(position) {
            None | Some(&UNSET) => Ok(self.added.get(&position).cloned()),
            Some(start) => {
                let record = read_size(&mut &start[..]).and_then(|start| self.records.get(start..));
                record.and_then(Element::parse).map(Some).ok_or_else(malformed)
            }
        }
    }

    /// The elements at these positions that have been set.
    fn elements(&self, positions: impl Iterator<Item = usize>) -> impl Iterator<Item = Result<Element<'a>>> {
        positions.filter_map(|position| self.element(position).transpose())
    }

    /// Takes the records apart, so that one can be dropped.
    fn unpack(&mut self) -> Result<()> {
        for position in 0..self.starts.len() {
            let element = self.element(position)?;
            self.added.extend(element.map(|element| (position, element)));
        }
        (self.starts, self.records) = (&[], &[]);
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
        let merge = |shape: PartialShape, element: Result<Element<'_>>| shape.merge(&element?.shape);
        let mut shape = self.elements(positions.clone()).try_fold(self.element_shape.merge(hint)?, merge)?;
        if !shape.is_known() {
            shape = self.elements(0..self.len).try_fold(shape, merge)?;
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
        let row_shape = self
            .elements(0..self.len)
            .try_fold(row_shape, |shape, element| shape.merge(&element?.shape.split_first().1))?;
        let rows_at = |position| {
            let rows = self
                .element(position)?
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
        let Some(element) = self.element(position)? else {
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
        let (mut written, mut end) = (0, self.records.len());
        for (&position, element) in &self.added {
            self.write_starts(written..position, put);
            put(&(end as i64).to_le_bytes());
            element.write(&mut |bytes| end = end.saturating_add(bytes.len()));
            written = position + 1;
        }
        self.write_starts(written..self.len, put);
        put(self.records);
        self.added.values().for_each(|element| element.write(put));
    }

    /// For positions to which nothing was added.
    fn write_starts(&self, positions: Range<usize>, put: &mut dyn FnMut(&[u8])) {
        let stored = self.starts.get(positions.start..positions.end.min(self.starts.len())).unwrap_or_default();
        put(stored.as_flattened());
        (stored.len()..positions.len()).for_each(|_| put(&UNSET));
    }

    fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let (len, capacity) = (read_size(&mut bytes).filter(|&len| len <= LONGEST)?, read_word(&mut bytes)?);
        let element_shape = PartialShape::read(&mut bytes)?;
        let (starts, records) = bytes.split_at_checked(len * UNSET.len())?;
        Some(Self { len, capacity, element_shape, starts: starts.as_chunks().0, records, added: BTreeMap::new() })
    }
}

fn read_size(bytes: &mut &[u8]) -> Option<usize> {
    read_word(bytes)?.try_into().ok()
}

fn malformed() -> Error {
    invalid!("the variant tensor does not hold a tensor list")
}

fn require_plain(dtype: DType) -> Result<()> {
    dtype.size().map(drop).ok_or_else(|| unsupported!("a list of {dtype} tensors"))
}
