//! A list whose items are made on demand, and never move.

use std::cell::Cell;
use std::sync::OnceLock;

pub(crate) struct Shelf<T> {
    len: Cell<usize>,
    first: Block<T>,
}

struct Block<T> {
    slots: Box<[OnceLock<Box<T>>]>,
    /// Twice as long.
    next: OnceLock<Box<Self>>,
}

impl<T> Block<T> {
    fn new(len: usize) -> Self {
        Self { slots: (0..len.max(1)).map(|_| OnceLock::new()).collect(), next: OnceLock::new() }
    }

    fn slot(&self, index: usize) -> &OnceLock<Box<T>> {
        let len = self.slots.len();
        self.slots
            .get(index)
            .unwrap_or_else(|| self.next.get_or_init(|| Box::new(Self::new(2 * len))).slot(index - len))
    }
}

impl<T> Shelf<T> {
    /// This many items, none of which is made yet.
    pub(crate) fn new(len: usize) -> Self {
        Self { len: Cell::new(len), first: Block::new(len) }
    }

    pub(crate) fn len(&self) -> usize {
        self.len.get()
    }

    /// An item, if it has been made.
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        (index < self.len()).then(|| self.first.slot(index).get())?.map(Box::as_ref)
    }

    /// The item at an index below the length.
    pub(crate) fn get_or_make(&self, index: usize, make: impl FnOnce() -> T) -> &T {
        self.first.slot(index).get_or_init(|| Box::new(make()))
    }

    pub(crate) fn push(&self, item: T) -> (usize, &T) {
        let index = self.len.replace(self.len() + 1);
        (index, self.get_or_make(index, || item))
    }

    /// The items that have been made.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}
