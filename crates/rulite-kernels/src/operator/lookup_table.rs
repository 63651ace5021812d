use rulite_tensor::internal::{capacity, sort_indices};
use rulite_tensor::{DType, Error, Tensor, TensorView};

use crate::Result;
use crate::error::{ensure, unsupported};

/// An unchanging map from int64 to strings, or from strings to int64.
#[derive(Clone, Debug)]
pub struct LookupTable {
    keys: Tensor,
    values: Tensor,
    /// The position of each distinct key's first occurrence, in the order of the keys.
    sorted: Vec<usize>,
}

impl LookupTable {
    /// Pairs keys with the values at their positions. Of equal keys, the first counts.
    pub fn new(keys: TensorView<'_>, values: TensorView<'_>) -> Result<Self> {
        Self::check_types(keys.dtype(), values.dtype())?;
        let (key_shape, value_shape) = (keys.shape(), values.shape());
        ensure!(key_shape == value_shape, "the keys have shape {key_shape}, but the values {value_shape}");
        let count = key_shape.elements();
        let sorted = if keys.dtype() == DType::String {
            let strings = keys.strings()?;
            sort_distinct(count, |position| strings.get(position))?
        } else {
            let numbers = keys.data::<i64>()?;
            sort_distinct(count, |position| numbers.get(position))?
        };
        Ok(Self { keys: keys.to_tensor()?, values: values.to_tensor()?, sorted })
    }

    pub(crate) fn check_types(keys: DType, values: DType) -> Result<()> {
        match (keys, values) {
            (DType::I64, DType::String) | (DType::String, DType::I64) => Ok(()),
            _ => Err(unsupported!("a table from {keys} to {values}")),
        }
    }

    /// The number of distinct keys.
    pub(crate) fn len(&self) -> usize {
        self.sorted.len()
    }

    /// The function from strings to numbers that this table is.
    pub(crate) fn by_string(&self) -> Result<impl Fn(&[u8]) -> Option<i64>> {
        let (keys, values) = (self.keys.view().strings()?, self.values.data::<i64>()?);
        Ok(move |key: &[u8]| values.get(self.find(|position| keys.get(position).cmp(&Some(key)))?).copied())
    }

    /// The function from numbers to strings that this table is.
    pub(crate) fn by_number<'a>(&'a self) -> Result<impl Fn(i64) -> Option<&'a [u8]>> {
        let (keys, values) = (self.keys.data::<i64>()?, self.values.view().strings()?);
        Ok(move |key| values.get(self.find(|position| keys.get(position).cmp(&Some(&key)))?))
    }

    pub(super) fn bytes(&self) -> usize {
        capacity(&self.keys) + capacity(&self.values) + size_of_val(&self.sorted[..])
    }

    fn find(&self, compare: impl Fn(usize) -> std::cmp::Ordering) -> Option<usize> {
        self.sorted.binary_search_by(|&position| compare(position)).ok().map(|index| self.sorted[index])
    }
}

fn sort_distinct<K: Ord>(count: usize, key: impl Fn(usize) -> K) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    positions.try_reserve_exact(count).map_err(|_| Error::OutOfMemory { bytes: count * size_of::<usize>() })?;
    positions.extend(0..count);
    sort_indices(&mut positions, &key);
    positions.dedup_by_key(|position| key(*position));
    Ok(positions)
}
