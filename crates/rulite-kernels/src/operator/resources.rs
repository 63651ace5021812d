use std::collections::{BTreeMap, BTreeSet};

use rulite_tensor::internal::capacity;
use rulite_tensor::{Tensor, TensorView};

use super::LookupTable;
use crate::{Error, Result};

/// State that outlasts a run and spans subgraphs: resource variables and lookup tables, each behind a 32-bit handle.
pub trait Resources {
    /// The handle of the variable with this name. It is the same on every call.
    fn variable_handle(&mut self, container: &str, name: &str) -> i32;

    /// A variable's value, if it has been given one.
    fn variable(&self, handle: i32) -> Option<TensorView<'_>>;

    /// Gives a variable a value of any type and shape.
    fn assign_variable(&mut self, handle: i32, value: TensorView<'_>) -> Result<()>;

    /// A table, if it has been filled.
    fn table(&self, handle: i32) -> Option<&LookupTable>;

    /// Stores a table.
    fn set_table(&mut self, handle: i32, table: LookupTable) -> Result<()>;

    /// Whether the subgraph with this index has done its work of giving resources their first values.
    fn is_initialized(&self, subgraph: usize) -> bool;

    /// Notes that it has.
    fn mark_initialized(&mut self, subgraph: usize);
}

/// What an entry costs beside its elements, so that empty ones count too.
const ENTRY_BYTES: usize = size_of::<LookupTable>();

/// The ordinary implementation of [`Resources`].
#[derive(Debug, Default)]
pub struct ResourceStore {
    handles: BTreeMap<(String, String), i32>,
    variables: BTreeMap<i32, Tensor>,
    tables: BTreeMap<i32, LookupTable>,
    initialized: BTreeSet<usize>,
    bytes: usize,
    limit: Option<usize>,
}

impl ResourceStore {
    /// A store that refuses to hold more than `limit` bytes.
    pub fn with_limit(limit: usize) -> Self {
        Self { limit: Some(limit), ..Self::default() }
    }

    /// Forgets every value, and that any initialization has run. Handles stay valid.
    pub fn reset(&mut self) {
        *self = Self { handles: std::mem::take(&mut self.handles), limit: self.limit, ..Self::default() };
    }

    /// The total after an entry of `old` bytes becomes one of `new` bytes, if that is within the limit.
    fn total_after(&self, old: Option<usize>, new: usize) -> Result<usize> {
        let total = (self.bytes - old.map_or(0, |old| old + ENTRY_BYTES)).saturating_add(new + ENTRY_BYTES);
        match self.limit {
            Some(limit) if total > limit => Err(Error::MemoryLimit { needed: total, limit }),
            _ => Ok(total),
        }
    }
}

impl Resources for ResourceStore {
    fn variable_handle(&mut self, container: &str, name: &str) -> i32 {
        let next = self.handles.len() as i32;
        *self.handles.entry((container.to_owned(), name.to_owned())).or_insert(next)
    }

    fn variable(&self, handle: i32) -> Option<TensorView<'_>> {
        self.variables.get(&handle).map(Tensor::view)
    }

    fn assign_variable(&mut self, handle: i32, value: TensorView<'_>) -> Result<()> {
        match self.variables.get_mut(&handle) {
            Some(old) if old.dtype() == value.dtype() && capacity(old) >= value.bytes().len() => old.assign(value)?,
            old => {
                let old = old.map(|old| capacity(old));
                let others = self.total_after(old, value.bytes().len())? - value.bytes().len();
                let new = value.to_tensor()?;
                self.bytes = others + capacity(&new);
                self.variables.insert(handle, new);
            }
        }
        Ok(())
    }

    fn table(&self, handle: i32) -> Option<&LookupTable> {
        self.tables.get(&handle)
    }

    fn set_table(&mut self, handle: i32, table: LookupTable) -> Result<()> {
        self.bytes = self.total_after(self.table(handle).map(LookupTable::bytes), table.bytes())?;
        self.tables.insert(handle, table);
        Ok(())
    }

    fn is_initialized(&self, subgraph: usize) -> bool {
        self.initialized.contains(&subgraph)
    }

    fn mark_initialized(&mut self, subgraph: usize) {
        self.initialized.insert(subgraph);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_counts_what_is_held_now() {
        let value = |len| Tensor::from_slice([len], &vec![0u8; len]).unwrap();
        let mut store = ResourceStore::with_limit(10_000);
        for len in [4000, 6000, 100, 8000] {
            store.assign_variable(0, value(len).view()).unwrap();
        }
        assert!(matches!(store.assign_variable(1, value(4000).view()), Err(Error::MemoryLimit { .. })));
        store.reset();
        store.assign_variable(1, value(4000).view()).unwrap();
        assert!(store.variable(0).is_none());
    }
}
