//! Allocations whose size a model decides, which must fail with an error and not abort.

use crate::Result;

/// Empties `values` and gives it room for `count` elements.
pub(crate) fn make_room<T>(values: &mut Vec<T>, count: usize) -> Result<()> {
    values.clear();
    let bytes = count.saturating_mul(size_of::<T>());
    Ok(values.try_reserve_exact(count).map_err(|_| rulite_tensor::Error::OutOfMemory { bytes })?)
}
