//! Runs a subset with several frames in flight: each goes to the device at once, and a thread reports their ends.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use rulite::delegate::{AsyncKernel, BufferHandle, DelegateResult, Job};

use crate::buffer::GpuBuffer;
use crate::device::{Device, Submission};
use crate::plan::Plan;

pub(crate) struct Queue {
    device: Arc<Device>,
    plan: Plan,
    in_flight: Sender<(Job, Submission)>,
    /// After the sender, which must be dropped first.
    _watcher: Watcher,
}

/// Waited for on drop, so that no thread is left inside the driver when the program ends.
struct Watcher(Option<JoinHandle<()>>);

impl Queue {
    pub(crate) fn start(device: Arc<Device>, plan: Plan) -> DelegateResult<Self> {
        let (in_flight, jobs) = mpsc::channel::<(Job, Submission)>();
        let watched = Arc::clone(&device);
        let watch = move || {
            for (job, submission) in jobs {
                job.finish(watched.wait(&submission).map_err(Into::into));
            }
        };
        let watcher = thread::Builder::new().name("rulite-gpu".to_owned()).spawn(watch)?;
        Ok(Self { device, plan, in_flight, _watcher: Watcher(Some(watcher)) })
    }

    fn start_job(&self, job: &Job) -> DelegateResult<Submission> {
        let own = |handle| GpuBuffer::behind(handle, &self.device);
        let inputs = Vec::from_iter(job.inputs().iter().map(own));
        if inputs.iter().flatten().any(|input| !input.is_source()) {
            return Err("a readback buffer cannot be an input; make it with `Gpu::buffer`".into());
        }
        Ok(self.plan.submit(&self.device, &inputs, &Vec::from_iter(job.outputs().iter().map(own)))?)
    }
}

impl AsyncKernel for Queue {
    fn register(&mut self, buffer: &BufferHandle) -> DelegateResult {
        let own = GpuBuffer::behind(buffer, &self.device);
        own.map(drop).ok_or_else(|| "the buffer is not on this GPU; make it with `Gpu::buffer`".into())
    }

    fn submit(&mut self, job: Job) {
        match self.start_job(&job) {
            // Should the watcher be gone, dropping the job fails its task.
            Ok(submission) => drop(self.in_flight.send((job, submission))),
            Err(error) => job.finish(Err(error)),
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // An executor may drop the runner while the watcher wakes a task.
        if let Some(watcher) = self.0.take().filter(|watcher| watcher.thread().id() != thread::current().id()) {
            drop(watcher.join());
        }
    }
}
