//! The asynchronous kernel: a thread that takes jobs in order, as a device's command queue does.

use std::sync::mpsc::{self, Sender};
use std::thread;

use rulite::Interpreter;
use rulite::delegate::{AsyncKernel, BufferHandle, DelegateResult, Job, Subset};

use crate::memory::{Device, Memory};

pub(crate) struct Queue {
    device: Device,
    jobs: Sender<Job>,
}

impl Queue {
    /// The thread ends once the queue is dropped and the jobs in it are done.
    pub(crate) fn start(subset: &Subset, device: Device) -> DelegateResult<Self> {
        let mut program = Interpreter::subset_builder(subset).build()?;
        let (jobs, submitted) = mpsc::channel::<Job>();
        let queue = Self { device: device.clone(), jobs };
        thread::Builder::new().name("rulite-loopback".into()).spawn(move || {
            for job in submitted {
                let result = run(&mut program, &device, &job);
                job.finish(result);
            }
        })?;
        Ok(queue)
    }
}

impl AsyncKernel for Queue {
    fn register(&mut self, buffer: &BufferHandle) -> DelegateResult {
        own_memory(&self.device, buffer).map(drop)
    }

    fn submit(&mut self, job: Job) {
        // If the thread is gone, the job is dropped, which fails its task.
        self.jobs.send(job).ok();
    }
}

fn run(program: &mut Interpreter, device: &Device, job: &Job) -> DelegateResult {
    for (position, input) in job.inputs().iter().enumerate() {
        own_memory(device, input)?.load(program.input_tensor_mut(position)?.into_bytes())?;
    }
    program.invoke()?;
    for (position, output) in job.outputs().iter().enumerate() {
        own_memory(device, output)?.store(program.output_tensor(position)?.bytes())?;
    }
    Ok(())
}

fn own_memory<'a>(device: &Device, buffer: &'a BufferHandle) -> DelegateResult<&'a Memory> {
    Ok(device.memory(buffer).ok_or("the buffer is not on this device; make it with `Loopback::buffer`")?)
}
