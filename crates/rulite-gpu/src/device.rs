//! A wgpu device whose failures are errors, where wgpu's own are panics or go unseen.
//!
//! On Metal and DirectX 12, wgpu reports work that the system aborted as finished. So each submission ends by copying
//! its number to a *receipt*, and a wait looks at the receipts of all that it waited for. One that is wrong ends the
//! use of the device, as a loss does: any later result may have been computed from what that work left undone.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pollster::block_on;
use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePipeline, ErrorFilter, SubmissionIndex};

use crate::shaders::MOST_THREADS;
use crate::{Error, Result};

/// Which GPU a delegate runs on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Adapter {
    /// As its driver gives it.
    pub name: String,
    /// Whether it is a program on the CPU, and so slower than rulite's own kernels.
    pub is_software: bool,
}

/// What has passed between the host and a GPU, apart from the number by which each submission is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Batches of work given to the device's queue.
    pub submissions: u64,
    /// Bytes copied to the device: weights, inputs, and the sizes that shaders are told.
    pub bytes_from_host: u64,
    /// Bytes copied back.
    pub bytes_to_host: u64,
}

/// What a device allows, as far as it decides how a subset is lowered.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) buffer_bytes: u64,
    /// The storage buffers of one shader.
    pub(crate) bindings: usize,
}

impl Limits {
    pub(crate) fn check(self, bytes: u64) -> Result<()> {
        if bytes <= self.buffer_bytes { Ok(()) } else { Err(Error::TooLarge { bytes, limit: self.buffer_bytes }) }
    }
}

/// Shaders read up to this many bytes at once, so every buffer is a multiple of it.
const VECTOR_BYTES: u64 = 16;

/// Of a buffer that shaders use.
pub(crate) const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// Of a buffer that the host reads.
pub(crate) const READABLE: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

/// Of a submission's number.
const NUMBER_BYTES: u64 = size_of::<u64>() as u64;

/// Work that was given to the queue.
#[derive(Clone, Debug)]
pub(crate) struct Submission {
    index: SubmissionIndex,
    /// From 1 on, so that a new buffer holds none.
    number: u64,
}

#[derive(Default)]
struct Receipts {
    last_number: u64,
    /// In the queue's order.
    unread: VecDeque<(Submission, Buffer)>,
    spare: Vec<Buffer>,
}

pub(crate) struct Device {
    pub(crate) raw: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) limits: Limits,
    /// By their source. Sizes are not part of it, so layers and models share these.
    pipelines: Mutex<HashMap<String, ComputePipeline>>,
    traffic: Mutex<Traffic>,
    /// Holds the number of the submission that is running.
    pub(crate) number: Buffer,
    receipts: Mutex<Receipts>,
    is_aborted: AtomicBool,
    /// Runs stop after this many dispatches, as if the system had aborted them.
    #[cfg(test)]
    pub(crate) cut_runs_at: std::sync::OnceLock<usize>,
}

impl Device {
    /// Opens the most powerful adapter, unless wgpu's environment variables choose otherwise.
    pub(crate) fn open() -> Result<Self> {
        let absent = |cause: &dyn ToString| Error::NoAdapter(cause.to_string());
        if wgpu::Instance::enabled_backend_features().is_empty() {
            return Err(absent(&"wgpu has no backend for this system"));
        }
        let descriptor = wgpu::InstanceDescriptor {
            // The default would load the driver's validation layers in every debug build of the user's program.
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        };
        let power_preference = wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
        let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        let instance = wgpu::Instance::new(descriptor.with_env());
        let adapter = block_on(instance.request_adapter(&options)).map_err(|_| absent(&"no adapter was found"))?;
        let wishes = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = block_on(adapter.request_device(&wishes)).map_err(|error| absent(&error))?;
        Self::new(device, queue)
    }

    pub(crate) fn new(raw: wgpu::Device, queue: wgpu::Queue) -> Result<Self> {
        let limits = raw.limits();
        let threads = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
        let bindings = limits.max_storage_buffers_per_shader_stage as usize;
        if (threads as usize) < MOST_THREADS || bindings < 4 {
            return Err(Error::NoAdapter(format!(
                "the device allows {threads} threads in a workgroup and {bindings} storage buffers, \
                 but {MOST_THREADS} and 4 are needed"
            )));
        }
        // Shaders count in 32 bits.
        let largest = limits.max_buffer_size.min(limits.max_storage_buffer_binding_size).min(u32::MAX.into());
        let limits = Limits { buffer_bytes: largest - largest % VECTOR_BYTES, bindings };
        Ok(Self {
            number: attempt(&raw, || buffer(&raw, NUMBER_BYTES, STORAGE))?,
            raw,
            queue,
            limits,
            pipelines: Mutex::default(),
            traffic: Mutex::default(),
            receipts: Mutex::default(),
            is_aborted: AtomicBool::new(false),
            #[cfg(test)]
            cut_runs_at: std::sync::OnceLock::new(),
        })
    }

    /// Fails if the device is lost, or work on it was aborted.
    pub(crate) fn check(&self) -> Result<()> {
        check_present(&self.raw)?;
        if self.is_aborted.load(Ordering::Relaxed) { Err(Error::Aborted) } else { Ok(()) }
    }

    /// Does `work`, and fails if any call to wgpu in it did. Every call that can fail is made in here.
    pub(crate) fn attempt<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        self.check()?;
        attempt(&self.raw, work)
    }

    pub(crate) fn allocate(&self, bytes: u64, usage: BufferUsages) -> Result<Buffer> {
        self.limits.check(bytes)?;
        self.attempt(|| buffer(&self.raw, bytes, usage))
    }

    /// A new buffer that will hold `bytes` by the next submission.
    pub(crate) fn upload(&self, bytes: &[u8], usage: BufferUsages) -> Result<Buffer> {
        let buffer = self.allocate(bytes.len() as u64, usage | BufferUsages::COPY_DST)?;
        self.write(&buffer, bytes)?;
        Ok(buffer)
    }

    /// Takes effect at the start of the next submission.
    pub(crate) fn write(&self, buffer: &Buffer, bytes: &[u8]) -> Result<()> {
        lock(&self.traffic).bytes_from_host += bytes.len() as u64;
        self.attempt(|| self.queue.write_buffer(buffer, 0, bytes))
    }

    /// Copies the start of a [`READABLE`] buffer to `host`, once the submission that fills it has ended.
    pub(crate) fn read(&self, buffer: &Buffer, filled_by: Option<&Submission>, host: &mut [u8]) -> Result<()> {
        filled_by.map_or(Ok(()), |submission| self.wait(submission))?;
        self.fetch(buffer, filled_by, host)?;
        lock(&self.traffic).bytes_to_host += host.len() as u64;
        Ok(())
    }

    /// [`read`](Self::read), with no look at the receipts.
    fn fetch(&self, buffer: &Buffer, filled_by: Option<&Submission>, host: &mut [u8]) -> Result<()> {
        let (sender, receiver) = std::sync::mpsc::channel();
        self.attempt(|| buffer.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result))))?;
        self.poll(filled_by)?;
        let mapped = loop {
            match receiver.try_recv() {
                Ok(mapped) => break mapped,
                // Another thread's wait has taken the callback, or a later submission uses the buffer too.
                Err(_) => self.poll(None)?,
            }
        };
        let refused = |cause: &dyn ToString| Error::Refused(cause.to_string());
        mapped.map_err(|error| refused(&error))?;
        let copied = self.attempt(|| {
            let copied = buffer.get_mapped_range(..).map(|bytes| host.copy_from_slice(&bytes[..host.len()]));
            buffer.unmap();
            copied
        });
        copied?.map_err(|error| refused(&error))
    }

    /// Gives the queue the copies that `record` makes.
    pub(crate) fn submit(&self, record: impl FnOnce(&mut CommandEncoder)) -> Result<Submission> {
        self.submit_stamped(&self.number, record)
    }

    /// Gives the queue the commands that `record` makes, which must leave [`number`](Self::number)'s value in `stamp`.
    pub(crate) fn submit_stamped(
        &self,
        stamp: &Buffer,
        record: impl FnOnce(&mut CommandEncoder),
    ) -> Result<Submission> {
        lock(&self.traffic).submissions += 1;
        // Held throughout, so that the numbers are in the queue's order.
        let mut receipts = lock(&self.receipts);
        let receipt = receipts.spare.pop().map_or_else(|| self.allocate(NUMBER_BYTES, READABLE), Ok)?;
        receipts.last_number += 1;
        let number = receipts.last_number;
        let index = self.attempt(|| {
            self.queue.write_buffer(&self.number, 0, &number.to_ne_bytes());
            let mut encoder = self.raw.create_command_encoder(&Default::default());
            record(&mut encoder);
            encoder.copy_buffer_to_buffer(stamp, 0, &receipt, 0, NUMBER_BYTES);
            self.queue.submit([encoder.finish()])
        });
        let index = index?.ok_or_else(|| Error::Refused("a submission did not start".to_owned()))?;
        let submission = Submission { index, number };
        receipts.unread.push_back((submission.clone(), receipt));
        Ok(submission)
    }

    /// Blocks until a submission has ended, and fails unless it and all before it ran to their ends.
    pub(crate) fn wait(&self, awaited: &Submission) -> Result<()> {
        self.poll(Some(awaited))?;
        let mut receipts = lock(&self.receipts);
        while let Some((submission, receipt)) = receipts.unread.pop_front_if(|(it, _)| it.number <= awaited.number) {
            let mut found = [0; NUMBER_BYTES as usize];
            // A receipt that cannot be read proves nothing either.
            if self.fetch(&receipt, Some(&submission), &mut found).is_err() || found != submission.number.to_ne_bytes()
            {
                self.is_aborted.store(true, Ordering::Relaxed);
                break;
            }
            receipts.spare.push(receipt);
        }
        self.check()
    }

    /// Blocks until a submission has ended, or all so far.
    fn poll(&self, awaited: Option<&Submission>) -> Result<()> {
        let submission_index = awaited.map(|submission| submission.index.clone());
        // wgpu panics if the device is lost while it waits, and has no other way to wait for one submission.
        let poll = AssertUnwindSafe(|| self.raw.poll(wgpu::PollType::Wait { submission_index, timeout: None }));
        let polled = catch_unwind(poll).map_err(|_| Error::Lost)?;
        self.check()?;
        polled.map(drop).map_err(|error| Error::Refused(error.to_string()))
    }

    pub(crate) fn pipeline(&self, source: String) -> Result<ComputePipeline> {
        if let Some(pipeline) = lock(&self.pipelines).get(&source) {
            return Ok(pipeline.clone());
        }
        let pipeline = self.attempt(|| {
            let (label, source) = (Some("rulite"), wgpu::ShaderSource::Wgsl(source.as_str().into()));
            self.raw.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: None,
                module: &self.raw.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
                entry_point: None,
                // Our shaders write their workgroup's memory before they read it.
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            })
        })?;
        lock(&self.pipelines).insert(source, pipeline.clone());
        Ok(pipeline)
    }

    pub(crate) fn adapter(&self) -> Adapter {
        let info = self.raw.adapter_info();
        Adapter { name: info.name, is_software: info.device_type == wgpu::DeviceType::Cpu }
    }

    pub(crate) fn traffic(&self) -> Traffic {
        *lock(&self.traffic)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").field("adapter", &self.adapter()).finish_non_exhaustive()
    }
}

/// wgpu's callback for a loss is left to whoever shares the device.
fn check_present(raw: &wgpu::Device) -> Result<()> {
    if raw.as_core().is_none_or(|core| core.is_valid()) { Ok(()) } else { Err(Error::Lost) }
}

fn attempt<T>(raw: &wgpu::Device, work: impl FnOnce() -> T) -> Result<T> {
    let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
    let scopes = filters.map(|filter| raw.push_error_scope(filter));
    let value = work();
    // A lack of memory comes first: it makes what follows invalid.
    let errors = Vec::from_iter(scopes.into_iter().rev().filter_map(|scope| block_on(scope.pop())));
    check_present(raw)?;
    match errors.first() {
        None => Ok(value),
        Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::OutOfMemory),
        Some(other) => Err(Error::Refused(other.to_string())),
    }
}

fn buffer(raw: &wgpu::Device, bytes: u64, usage: BufferUsages) -> Buffer {
    let size = bytes.next_multiple_of(VECTOR_BYTES);
    raw.create_buffer(&wgpu::BufferDescriptor { label: Some("rulite"), size, usage, mapped_at_creation: false })
}

/// Nothing that is locked here is ever left half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
