//! Allocation within an interpreter's memory limit.

use std::mem;

use rulite_kernels::internal::Account;
use rulite_tensor::internal::{Buffer, capacity, replace_memory};
use rulite_tensor::{DType, Tensor, TensorInfo};

use crate::{Error, Result};

/// A tensor of at most this size keeps its memory between uses, which is simpler than passing it round.
const SMALL_BYTES: usize = 4096;

/// Allocates for one owner, on its account.
pub(crate) struct Memory {
    pub(crate) account: Account,
    /// The memory of tensors that are past their last use, by ascending capacity.
    spare: Vec<Buffer>,
}

impl Memory {
    pub(crate) fn new(account: Account) -> Self {
        Self { account, spare: Vec::new() }
    }

    /// The same limit and total, for another owner.
    pub(crate) fn share(&self) -> Self {
        Self::new(self.account.share())
    }

    #[inline]
    pub(crate) fn total(&self) -> usize {
        self.account.total()
    }

    /// Checks that there is room for `more` bytes.
    pub(crate) fn admit(&self, more: usize) -> Result<()> {
        self.account
            .admit(more)
            .map_err(|_| Error::MemoryLimit { needed: self.total().saturating_add(more), limit: self.account.limit() })
    }

    /// Notes that something which took `old` bytes now takes `new`.
    pub(crate) fn note(&mut self, old: usize, new: usize) {
        self.account.note(old, new);
    }

    /// A tensor of zeros, or of empty strings.
    pub(crate) fn zeroed(&mut self, info: TensorInfo) -> Result<Tensor> {
        let offsets = if info.dtype == DType::String { info.shape.elements().saturating_mul(4) } else { 0 };
        self.admit(info.byte_len()?.unwrap_or(offsets))?;
        let tensor = Tensor::zeroed(info)?;
        self.note(0, capacity(&tensor));
        Ok(tensor)
    }

    /// Gives a buffer a new length and unspecified contents.
    pub(crate) fn resize_buffer(&mut self, buffer: &mut Buffer, len: usize) -> Result<()> {
        if len > buffer.capacity() {
            self.free_buffer(mem::take(buffer));
            self.admit(len)?;
            *buffer = Buffer::zeroed(len)?;
            self.note(0, buffer.capacity());
        }
        Ok(buffer.reuse(len)?)
    }

    /// Gives a tensor the shape in `info` and unspecified elements, in spare memory if its own is too small.
    pub(crate) fn resize_tensor(&mut self, tensor: &mut Tensor, info: &TensorInfo) -> Result<()> {
        let len = info.byte_len()?.unwrap_or(0);
        if len > capacity(tensor) {
            self.free(tensor);
            let mut buffer = if len > SMALL_BYTES { self.take_spare(len) } else { Buffer::default() };
            self.resize_buffer(&mut buffer, len)?;
            replace_memory(tensor, buffer);
        }
        Ok(tensor.resize(&info.shape)?)
    }

    /// The tightest fit, or else the largest, to be replaced: that way the spares soon suffice for every run.
    fn take_spare(&mut self, len: usize) -> Buffer {
        let Some(largest) = self.spare.len().checked_sub(1) else { return Buffer::default() };
        self.spare.remove(self.spare.partition_point(|spare| spare.capacity() < len).min(largest))
    }

    /// Lets another tensor have this one's memory.
    pub(crate) fn recycle(&mut self, tensor: &mut Tensor) {
        if tensor.view().bytes().len() > SMALL_BYTES {
            let buffer = replace_memory(tensor, Buffer::default());
            self.spare.insert(self.spare.partition_point(|spare| spare.capacity() < buffer.capacity()), buffer);
        }
    }

    /// Empties a tensor and frees its memory.
    pub(crate) fn free(&mut self, tensor: &mut Tensor) {
        self.free_buffer(replace_memory(tensor, Buffer::default()));
    }

    pub(crate) fn free_buffer(&mut self, buffer: Buffer) {
        self.note(buffer.capacity(), 0);
    }
}
