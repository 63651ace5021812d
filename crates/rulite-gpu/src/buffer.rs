//! Tensors in a GPU's memory, as the interpreter and its user hold them.

use std::sync::{Arc, Mutex};

use rulite::delegate::{BufferHandle, DelegateResult, DeviceBuffer};
use wgpu::{BufferUsages, CommandEncoder};

use crate::device::{Device, READABLE, Submission, lock};
use crate::{Error, Result};

/// The first `bytes` of a wgpu buffer.
#[derive(Debug)]
pub(crate) struct GpuBuffer {
    device: Arc<Device>,
    pub(crate) raw: wgpu::Buffer,
    bytes: u64,
    /// The last submission that wrote it. Locked while the host reads, as a buffer is mapped once at a time.
    filled_by: Mutex<Option<Submission>>,
}

impl GpuBuffer {
    pub(crate) fn new(device: &Arc<Device>, raw: wgpu::Buffer, bytes: u64) -> Result<Self> {
        if bytes == 0 || !bytes.is_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT) {
            return Err(Error::Buffer(format!("a GPU buffer cannot have {bytes} bytes; give it 4 for each float32")));
        }
        Ok(Self { device: Arc::clone(device), raw, bytes, filled_by: Mutex::default() })
    }

    pub(crate) fn allocate(device: &Arc<Device>, bytes: u64, usage: BufferUsages) -> Result<Self> {
        Self::new(device, device.allocate(bytes, usage)?, bytes)
    }

    /// The buffer behind a handle, if it is on this device.
    pub(crate) fn behind<'a>(handle: &'a BufferHandle, device: &Device) -> Option<&'a Self> {
        handle.downcast_ref::<Self>().filter(|buffer| buffer.device.raw == device.raw)
    }

    /// Whether the device can read it. If not, the host can.
    pub(crate) fn is_source(&self) -> bool {
        self.raw.usage().contains(BufferUsages::COPY_SRC)
    }

    pub(crate) fn copy_to(&self, encoder: &mut CommandEncoder, destination: &wgpu::Buffer) {
        encoder.copy_buffer_to_buffer(&self.raw, 0, destination, 0, self.bytes);
    }

    pub(crate) fn copy_from(&self, encoder: &mut CommandEncoder, source: &wgpu::Buffer) {
        encoder.copy_buffer_to_buffer(source, 0, &self.raw, 0, self.bytes);
    }

    pub(crate) fn note_filled_by(&self, submission: &Submission) {
        *lock(&self.filled_by) = Some(submission.clone());
    }
}

impl DeviceBuffer for GpuBuffer {
    fn byte_len(&self) -> usize {
        self.bytes as usize
    }

    fn read(&self, host: &mut [u8]) -> DelegateResult {
        if !self.is_source() {
            let filled_by = lock(&self.filled_by);
            return Ok(self.device.read(&self.raw, filled_by.as_ref(), host)?);
        }
        let staging = self.device.allocate(self.bytes, READABLE)?;
        let submission = self.device.submit(|encoder| self.copy_to(encoder, &staging))?;
        Ok(self.device.read(&staging, Some(&submission), host)?)
    }

    fn write(&self, host: &[u8]) -> DelegateResult {
        self.device.write(&self.raw, host)?;
        if !self.is_source() {
            self.note_filled_by(&self.device.submit(|_| {})?);
        }
        Ok(())
    }
}
