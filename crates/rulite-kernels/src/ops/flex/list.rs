//! A TensorFlow tensor list, and its layout in a variant tensor.
//!
//! The layout is a run of little-endian `i64`s: the length, the capacity, the room for positions and the element shape;
//! for each position that there is room for, where its record starts, or -1; and the records. A record is an element's
//! type, shape and count of bytes, followed by those bytes. A shape is its rank and then its dimensions, with -1 for
//! whatever is unknown.
//!
//! A loop thus reads or sets an element without looking at the others.

use rulite_tensor::{DType, TensorView};

use super::partial_shape::{PartialShape, read_word};
use crate::error::{ensure, invalid, unsupported};
use crate::types::require_type;
use crate::{Error, EvalNode, Result};

/// Elements without bytes still take room in the layout.
pub(super) const LONGEST: usize = 1 << 20;

pub(super) const UNSET: [u8; 8] = (-1i64).to_le_bytes();

/// The list in a tensor. Elements that were never set read as zeros.
pub(super) struct List<'a> {
    len: usize,
    /// The length past which nothing may be pushed, if it is not negative.
    pub(super) capacity: i64,
    pub(super) element_shape: PartialShape,
    /// At least `len`; the others mean nothing.
    pub(super) starts: &'a [[u8; 8]],
    /// Among them may be some that no position names any more.
    pub(super) records: &'a [u8],
}

pub(super) struct Element<'a> {
    pub(super) dtype: i64,
    pub(super) shape: PartialShape,
    pub(super) bytes: &'a [u8],
}

impl<'a> Element<'a> {
    pub(super) fn write(&self, put: &mut dyn FnMut(&[u8])) {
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
    pub(super) fn empty(element_shape: PartialShape, capacity: i64) -> Self {
        Self { len: 0, capacity, element_shape, starts: &[], records: &[] }
    }

    /// The list that a variant tensor holds.
    pub(super) fn of(tensor: TensorView<'a>) -> Result<Self> {
        require_type("list", tensor.dtype(), &[DType::Variant])?;
        Self::parse(tensor.bytes()).ok_or_else(malformed)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// An index that lies in the list.
    pub(super) fn position(&self, index: i64) -> Result<usize> {
        let position = usize::try_from(index).ok().filter(|&index| index < self.len);
        position.ok_or_else(|| invalid!("index {index} is out of range for a list of {} elements", self.len))
    }

    pub(super) fn element(&self, position: usize) -> Result<Option<Element<'a>>> {
        match self.starts[..self.len].get(position) {
            None | Some(&UNSET) => Ok(None),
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

    /// Spells the list out with room for this many positions, and without the records that none of them names.
    pub(super) fn write(&self, room: usize, put: &mut dyn FnMut(&[u8])) -> Result<()> {
        put([self.len as i64, self.capacity, room as i64].map(i64::to_le_bytes).as_flattened());
        self.element_shape.write(put);
        let mut end = 0usize;
        for position in 0..room {
            let element = self.element(position)?;
            put(&element.as_ref().map_or(UNSET, |_| (end as i64).to_le_bytes()));
            element.inspect(|element| element.write(&mut |bytes| end = end.saturating_add(bytes.len())));
        }
        self.elements(0..self.len).try_for_each(|element| element.map(|element| element.write(put)))
    }

    fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let (len, capacity, room) = (read_size(&mut bytes)?, read_word(&mut bytes)?, read_size(&mut bytes)?);
        (len <= room && room <= LONGEST).then_some(())?;
        let element_shape = PartialShape::read(&mut bytes)?;
        let (starts, records) = bytes.split_at_checked(room * UNSET.len())?;
        Some(Self { len, capacity, element_shape, starts: starts.as_chunks().0, records })
    }
}

fn read_size(bytes: &mut &[u8]) -> Option<usize> {
    read_word(bytes)?.try_into().ok()
}

fn malformed() -> Error {
    invalid!("the variant tensor does not hold a tensor list")
}

pub(super) fn require_plain(dtype: DType) -> Result<()> {
    dtype.size().map(drop).ok_or_else(|| unsupported!("a list of {dtype} tensors"))
}
