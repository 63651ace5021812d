use std::collections::{BTreeMap, BTreeSet};

use rulite_tensor::internal::capacity;
use rulite_tensor::{Tensor, TensorView};

use super::{Account, LookupTable};
use crate::Result;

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
    account: Account,
}

impl ResourceStore {
    /// A store whose contents count towards a memory limit.
    pub fn with_account(account: Account) -> Self {
        Self { account, ..Self::default() }
    }

    /// Forgets every value, and that any initialization has run. Handles stay valid.
    pub fn reset(&mut self) {
        *self = Self { handles: std::mem::take(&mut self.handles), ..Self::with_account(self.account.share()) };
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
                let old = old.map_or(0, |old| capacity(old) + ENTRY_BYTES);
                self.account.admit((value.bytes().len() + ENTRY_BYTES).saturating_sub(old))?;
                let new = value.to_tensor()?;
                self.account.note(old, capacity(&new) + ENTRY_BYTES);
                self.variables.insert(handle, new);
            }
        }
        Ok(())
    }

    fn table(&self, handle: i32) -> Option<&LookupTable> {
        self.tables.get(&handle)
    }

    fn set_table(&mut self, handle: i32, table: LookupTable) -> Result<()> {
        let (old, new) = (self.table(handle).map_or(0, |old| old.bytes() + ENTRY_BYTES), table.bytes() + ENTRY_BYTES);
        self.account.admit(new.saturating_sub(old))?;
        self.account.note(old, new);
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
    use crate::Error;

    #[test]
    fn the_limit_counts_what_is_held_now() {
        let value = |len| Tensor::from_slice([len], &vec![0u8; len]).unwrap();
        let mut store = ResourceStore::with_account(Account::with_limit(10_000));
        for len in [4000, 6000, 100, 8000] {
            store.assign_variable(0, value(len).view()).unwrap();
        }
        assert!(matches!(store.assign_variable(1, value(4000).view()), Err(Error::MemoryLimit { .. })));
        store.reset();
        store.assign_variable(1, value(4000).view()).unwrap();
        assert!(store.variable(0).is_none());
    }
}
