//! A context's tensors: one array, as classic kernels index it, whose elements are made on demand and never move.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use super::Mirror;
use crate::abi::TfLiteTensor;
use crate::boundary::Result;
use crate::graph::Shelf;

pub(crate) struct Tensors {
    mirrors: Shelf<Mirror>,
    /// Pages that no tensor is made in are never touched.
    places: NonNull<[MaybeUninit<TfLiteTensor>]>,
}

impl Tensors {
    /// This many tensors, and room for `spare` more.
    pub(crate) fn new(len: usize, spare: usize) -> Self {
        Self { mirrors: Shelf::new(len), places: NonNull::from(Box::leak(Box::new_uninit_slice(len + spare))) }
    }

    pub(crate) fn start(&self) -> *mut TfLiteTensor {
        self.places.as_ptr().cast()
    }

    pub(crate) fn len(&self) -> usize {
        self.mirrors.len()
    }

    /// A tensor, if it has been made.
    pub(crate) fn get(&self, index: usize) -> Option<&Mirror> {
        self.mirrors.get(index)
    }

    /// The tensor at an index below the length. `fill` is given a blank one.
    pub(crate) fn get_or_make(&self, index: usize, fill: impl FnOnce(Mirror) -> Mirror) -> &Mirror {
        assert!(index < self.len());
        // SAFETY: the index is within the array, the shelf makes each item once, and `drop` frees the array last.
        self.mirrors.get_or_make(index, || fill(unsafe { Mirror::at(self.places.cast().add(index)) }))
    }

    /// Adds blank tensors, and returns the index of the first.
    pub(crate) fn add(&self, count: usize) -> Result<usize> {
        let (first, most) = (self.len(), self.places.len());
        if count > most - first {
            return Err(format!("cannot add {count} tensors to {first}: this subgraph may have at most {most}").into());
        }
        for index in first..first + count {
            // SAFETY: as in `get_or_make`.
            self.mirrors.push(unsafe { Mirror::at(self.places.cast().add(index)) });
        }
        Ok(first)
    }

    /// Those that have been made.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Mirror> {
        self.mirrors.iter()
    }
}

impl Drop for Tensors {
    fn drop(&mut self) {
        self.mirrors = Shelf::new(0);
        // SAFETY: `new` leaked this box, and the mirrors that pointed into it are gone.
        drop(unsafe { Box::from_raw(self.places.as_ptr()) });
    }
}
