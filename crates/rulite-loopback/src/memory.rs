//! The device's memory.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rulite::delegate::{BufferHandle, DelegateResult, DeviceBuffer};

/// Counts of what has happened to a device's buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Buffers made.
    pub allocated: usize,
    /// Buffers freed.
    pub freed: usize,
    /// Copies out of a buffer, other than by the device's own kernels.
    pub copies_to_host: usize,
    /// Copies into a buffer, other than by the device's own kernels.
    pub copies_from_host: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Device(Arc<Mutex<Traffic>>);

impl Device {
    pub(crate) fn allocate(&self, len: usize) -> DelegateResult<BufferHandle> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len)?;
        bytes.resize(len, 0);
        lock(&self.0).allocated += 1;
        Ok(BufferHandle::new(Memory { device: self.clone(), len, bytes: Mutex::new(bytes) }))
    }

    /// The memory behind a handle, if it is on this device.
    pub(crate) fn memory<'a>(&self, handle: &'a BufferHandle) -> Option<&'a Memory> {
        handle.downcast_ref::<Memory>().filter(|memory| Arc::ptr_eq(&memory.device.0, &self.0))
    }

    pub(crate) fn traffic(&self) -> Traffic {
        *lock(&self.0)
    }
}

pub(crate) struct Memory {
    device: Device,
    len: usize,
    bytes: Mutex<Vec<u8>>,
}

impl Memory {
    /// A copy within the device.
    pub(crate) fn load(&self, target: &mut [u8]) -> DelegateResult {
        copy(&lock(&self.bytes), target)
    }

    /// A copy within the device.
    pub(crate) fn store(&self, source: &[u8]) -> DelegateResult {
        copy(source, &mut lock(&self.bytes))
    }
}

impl DeviceBuffer for Memory {
    fn byte_len(&self) -> usize {
        self.len
    }

    fn read(&self, host: &mut [u8]) -> DelegateResult {
        lock(&self.device.0).copies_to_host += 1;
        self.load(host)
    }

    fn write(&self, host: &[u8]) -> DelegateResult {
        lock(&self.device.0).copies_from_host += 1;
        self.store(host)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        lock(&self.device.0).freed += 1;
    }
}

fn copy(source: &[u8], target: &mut [u8]) -> DelegateResult {
    if source.len() != target.len() {
        return Err(format!("cannot copy {} bytes to a place for {}", source.len(), target.len()).into());
    }
    target.copy_from_slice(source);
    Ok(())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
