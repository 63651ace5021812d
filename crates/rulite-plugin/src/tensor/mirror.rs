//! A `TfLiteTensor` together with what its pointers lead to.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;

use rulite::delegate::TensorDef;
use rulite::internal::schema;
use rulite::internal::{ALIGNMENT, Buffer};

use super::quantization;
use crate::abi::*;
use crate::boundary::{Result, c_string, int};

pub struct Mirror {
    /// In its context's array.
    tensor: NonNull<TfLiteTensor>,
    own_name: Option<CString>,
    /// Whether the model holds its elements. C may mark any tensor as a constant, to say that it must not be freed.
    is_stored: bool,
    /// What [`allocate`](Self::allocate) made last. It is reached only through the tensor's `data`.
    storage: Cell<Option<Arc<Buffer>>>,
    custom: Cell<Option<TfLiteCustomAllocation>>,
    is_linked: Cell<bool>,
    /// Where a linked input must stay, since others lie there too.
    linked_data: Cell<Option<*mut c_void>>,
}

impl Deref for Mirror {
    type Target = TfLiteTensor;

    fn deref(&self) -> &TfLiteTensor {
        // SAFETY: `at` put a tensor there, and demands that the place last.
        unsafe { self.tensor.as_ref() }
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        // SAFETY: as in `deref`, and nothing uses the place afterwards.
        unsafe { self.tensor.drop_in_place() }
    }
}

impl Mirror {
    /// A blank tensor.
    ///
    /// # Safety
    /// `place` has room for one, and is left to the result for as long as that lives.
    pub(super) unsafe fn at(place: NonNull<TfLiteTensor>) -> Self {
        // SAFETY: by this function's contract.
        unsafe { place.write(TfLiteTensor::blank()) };
        let (storage, custom, is_linked, linked_data) = Default::default();
        Self { tensor: place, own_name: None, is_stored: false, storage, custom, is_linked, linked_data }
    }

    /// Makes a blank tensor one of a model's. `stored` gives its quantization in the file.
    ///
    /// # Safety
    /// The result is not used once the model is gone.
    pub(crate) unsafe fn of(
        mut self,
        definition: &TensorDef,
        stored: impl FnOnce() -> Option<schema::Quantization>,
    ) -> Self {
        let (info, name) = (&definition.info, self.own_name.insert(c_string(&definition.name)).as_ptr());
        self.is_stored = definition.constant.is_some();
        let (tensor, bytes): (&TfLiteTensor, _) = (&self, info.byte_len().ok().flatten());
        tensor.name.set(name);
        tensor.r#type.set(info.dtype.into());
        tensor.dims.set(Some(info.shape.iter().map(|&dim| int(dim)).collect()));
        tensor.quantization.set(quantization::describe(&info.quantization, stored));
        if let Some(affine) = info.quantization.affine() {
            tensor.params.set(TfLiteQuantizationParams { scale: affine.scale, zero_point: affine.zero_point });
        }
        if let Some(constant) = &definition.constant {
            tensor.allocation_type.set(kTfLiteMmapRo);
            tensor.bytes.set(constant.bytes().len());
            // SAFETY: these are that many bytes of the model, and a constant is neither written nor freed.
            unsafe { tensor.set_data(constant.bytes().as_ptr().cast_mut().cast()) };
            return self;
        }
        // Converters store a signature only where a dimension is free, and LiteRT shows an empty one otherwise.
        let signature = definition.shape_signature.iter().filter(|dims| dims.contains(&None)).flatten();
        tensor.dims_signature.set(Some(signature.map(|dim| dim.map_or(-1, int)).collect()));
        tensor.is_variable.set(definition.is_variable);
        tensor.bytes.set(bytes.unwrap_or(0));
        tensor.allocation_type.set(match bytes {
            None => kTfLiteDynamic,
            Some(_) if definition.is_variable => kTfLiteArenaRwPersistent,
            Some(_) => kTfLiteArenaRw,
        });
        self
    }

    /// Whether an engine gets a copy of the elements, where it works in the memory of other tensors.
    pub fn is_copied(&self) -> bool {
        !self.is_stored && (self.is_dynamic() || self.r#type.get() == kTfLiteString)
    }

    /// Whether an engine works in the tensor's memory, if it is an input or a variable.
    pub fn is_shared(&self) -> bool {
        !self.is_stored && !self.is_copied()
    }

    pub fn is_custom(&self) -> bool {
        self.allocation_type.get() == kTfLiteCustom
    }

    pub fn is_linked(&self) -> bool {
        self.is_linked.get()
    }

    pub fn mark_linked(&self) {
        self.is_linked.set(true);
    }

    /// Has this input lie where `other` does, from now on. It does nothing unless the two are of one size and not dynamic.
    pub fn lie_with(&self, other: &Self) {
        if self.bytes.get() != other.bytes.get() || self.is_dynamic() || other.is_dynamic() {
            return;
        }
        let storage = other.storage.take();
        other.storage.set(storage.clone());
        self.storage.set(storage);
        self.custom.set(other.custom.get());
        self.allocation_type.set(other.allocation_type.get());
        // SAFETY: the memory has this tensor's size, and lasts as it does for `other`: by `storage`, or the caller's word.
        unsafe { self.set_data(other.data()) };
        self.linked_data.set(Some(other.data()));
    }

    /// Checks that C has left a linked input as it was. The error is the rule that it broke.
    pub fn check_link(&self) -> std::result::Result<(), &'static str> {
        match self.linked_data.get() {
            Some(data) if data != self.data() || !self.is_shared() || self.is_constant() => {
                Err("its `data` and `allocation_type` must stay as they were")
            }
            _ => Ok(()),
        }
    }

    /// Lets go of memory of its own, and will point to an engine's.
    pub fn make_static(&self) {
        if self.is_dynamic() {
            self.release();
            self.allocation_type.set(kTfLiteArenaRw);
        }
    }

    /// Gives the tensor memory for its present size, unless it has some or is dynamic.
    pub fn allocate(&self) -> Result {
        let bytes = self.bytes.get();
        if let Some(custom) = self.custom.get().filter(|_| self.is_custom()) {
            if custom.bytes < bytes {
                let (name, room) = (self.own_name.as_deref().unwrap_or_default(), custom.bytes);
                return Err(format!("tensor {name:?} takes {bytes} bytes, but its custom allocation has {room}").into());
            }
            // SAFETY: the memory is large enough, and `set_custom_allocation` demands that it last.
            unsafe { self.set_data(custom.data) };
        } else if self.data().is_null() && !self.owns_data() {
            let mut storage = Buffer::zeroed(bytes)?;
            // SAFETY: the block has the tensor's size, and `self.storage` keeps it until `data` is null again.
            unsafe { self.set_data(storage.as_mut_ptr().cast()) };
            self.storage.set(Some(Arc::new(storage)));
        }
        Ok(())
    }

    /// Has the tensor lie in a caller's memory from now on. Its size is checked by [`allocate`](Self::allocate).
    ///
    /// # Safety
    /// The memory is null, or has the stated size and lasts while the tensor lies in it.
    pub unsafe fn set_custom_allocation(&self, custom: TfLiteCustomAllocation, checks_alignment: bool) -> Result {
        if self.is_dynamic() || self.is_constant() {
            return Err("a constant or a dynamic tensor cannot have a custom allocation".into());
        }
        if self.is_linked() {
            return Err("a linked tensor cannot move; give the input its custom allocation before linking".into());
        }
        if custom.data.is_null() || (checks_alignment && !custom.data.addr().is_multiple_of(ALIGNMENT)) {
            return Err(format!("a custom allocation must be aligned to {ALIGNMENT} bytes, and not null").into());
        }
        self.custom.set(Some(custom));
        self.allocation_type.set(kTfLiteCustom);
        // SAFETY: it is null unless it is large enough, and lasts by this function's contract.
        unsafe { self.set_data(if custom.bytes < self.bytes.get() { ptr::null_mut() } else { custom.data }) };
        Ok(())
    }

    /// Puts a variable back to its first value: zero bytes, or the zero point for int8.
    pub fn reset(&self) -> Result {
        if self.is_constant() {
            return Err("a variable that is marked `kTfLiteMmapRo` cannot be reset".into());
        }
        let (len, is_int8) = (self.bytes.get(), self.r#type.get() == kTfLiteInt8);
        let byte = if is_int8 { self.params.get().zero_point as u8 } else { 0 };
        // SAFETY: `memory` returns the tensor's `len` bytes, which are not read-only.
        unsafe { self.memory(len)?.write_bytes(byte, len) };
        Ok(())
    }

    /// The tensor's memory, for an interpreter to work in.
    ///
    /// # Safety
    /// The result is used only while the tensor still points there, and is not written if that memory is read-only.
    pub unsafe fn share(&self) -> Result<SharedMemory> {
        let (len, storage) = (self.bytes.get(), self.storage.take());
        self.storage.set(storage.clone());
        let start = NonNull::new(self.memory(len)?).unwrap_or(NonNull::dangling());
        Ok(SharedMemory { start, len, _storage: storage })
    }
}

/// Bytes that C uses between runs, and an interpreter during them.
pub struct SharedMemory {
    start: NonNull<u8>,
    len: usize,
    /// Keeps the bytes alive if they are ours. A caller's are replaced before the next run, if they are to go.
    _storage: Option<Arc<Buffer>>,
}

// SAFETY: they are plain bytes, which belong to no thread.
unsafe impl Send for SharedMemory {}
// SAFETY: a shared reference only reads them.
unsafe impl Sync for SharedMemory {}

impl AsRef<[u8]> for SharedMemory {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: as in `as_mut`.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl AsMut<[u8]> for SharedMemory {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are alive, by `_storage` or by the caller's contract. The interpreter borrows them only
        // within a call, during which C leaves tensors alone but for what a kernel is lent.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}
