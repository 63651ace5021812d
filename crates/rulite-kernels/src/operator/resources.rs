use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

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
    handles: Arc<BTreeMap<(String, String), i32>>,
    variables: BTreeMap<i32, Arc<Tensor>>,
    tables: BTreeMap<i32, Arc<LookupTable>>,
    initialized: BTreeSet<usize>,
    account: Account,
}

/// What a [`ResourceStore`] held at one time. The two share each value until the store gets another.
#[derive(Clone, Debug, Default)]
pub struct SavedResources {
    handles: Arc<BTreeMap<(String, String), i32>>,
    variables: BTreeMap<i32, Arc<Tensor>>,
    tables: BTreeMap<i32, Arc<LookupTable>>,
    initialized: BTreeSet<usize>,
}

impl SavedResources {
    /// The names and values of the variables. Old files number theirs, and name none.
    pub fn variables(&self) -> impl Iterator<Item = (&str, TensorView<'_>)> {
        let names = BTreeMap::from_iter(self.handles.iter().map(|((_, name), &handle)| (handle, &name[..])));
        self.variables.iter().map(move |(handle, value)| (names.get(handle).copied().unwrap_or_default(), value.view()))
    }
}

impl ResourceStore {
    /// A store whose contents count towards a memory limit.
    pub fn with_account(account: Account) -> Self {
        Self { account, ..Self::default() }
    }

    /// All that it holds now.
    pub fn save(&self) -> SavedResources {
        let Self { handles, variables, tables, initialized, .. } = self;
        let (variables, tables, initialized) = (variables.clone(), tables.clone(), initialized.clone());
        SavedResources { handles: Arc::clone(handles), variables, tables, initialized }
    }

    /// Holds what this or another store did, and nothing else. Handles stay valid.
    pub fn restore(&mut self, saved: &SavedResources) -> Result<()> {
        let sizes = saved.variables.values().map(|it| capacity(it)).chain(saved.tables.values().map(|it| it.bytes()));
        let bytes = sizes.map(|size| size + ENTRY_BYTES).sum();
        self.account.admit(usize::saturating_sub(bytes, self.account.held()))?;
        self.account.hold(bytes);
        // Handles are given out in the order of first use, which may differ.
        let own =
            saved.handles.iter().map(|((container, name), &theirs)| (theirs, self.variable_handle(container, name)));
        let own = BTreeMap::from_iter(own);
        let variable = |(handle, value): (&i32, &Arc<Tensor>)| (*own.get(handle).unwrap_or(handle), Arc::clone(value));
        self.variables = saved.variables.iter().map(variable).collect();
        self.tables.clone_from(&saved.tables);
        self.initialized.clone_from(&saved.initialized);
        Ok(())
    }

    /// Forgets every value, and that any initialization has run. Handles stay valid.
    pub fn reset(&mut self) {
        *self = Self { handles: std::mem::take(&mut self.handles), ..Self::with_account(self.account.share()) };
    }
}

impl Resources for ResourceStore {
    fn variable_handle(&mut self, container: &str, name: &str) -> i32 {
        let (key, next) = ((container.to_owned(), name.to_owned()), self.handles.len() as i32);
        self.handles.get(&key).copied().unwrap_or_else(|| *Arc::make_mut(&mut self.handles).entry(key).or_insert(next))
    }

    fn variable(&self, handle: i32) -> Option<TensorView<'_>> {
        self.variables.get(&handle).map(|value| value.view())
    }

    fn assign_variable(&mut self, handle: i32, value: TensorView<'_>) -> Result<()> {
        match self.variables.get_mut(&handle).and_then(Arc::get_mut) {
            Some(old) if old.dtype() == value.dtype() && capacity(old) >= value.bytes().len() => old.assign(value)?,
            _ => {
                let old = self.variables.get(&handle).map_or(0, |old| capacity(old) + ENTRY_BYTES);
                self.account.admit((value.bytes().len() + ENTRY_BYTES).saturating_sub(old))?;
                let new = value.to_tensor()?;
                self.account.note(old, capacity(&new) + ENTRY_BYTES);
                self.variables.insert(handle, Arc::new(new));
            }
        }
        Ok(())
    }

    fn table(&self, handle: i32) -> Option<&LookupTable> {
        self.tables.get(&handle).map(Arc::as_ref)
    }

    fn set_table(&mut self, handle: i32, table: LookupTable) -> Result<()> {
        let (old, new) = (self.table(handle).map_or(0, |old| old.bytes() + ENTRY_BYTES), table.bytes() + ENTRY_BYTES);
        self.account.admit(new.saturating_sub(old))?;
        self.account.note(old, new);
        self.tables.insert(handle, Arc::new(table));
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
