//! Runs one subset, from the host or from buffers to either.

use std::sync::Arc;

use rulite::delegate::{AsyncKernel, BufferHandle, DelegateKernel, DelegateResult, DeviceBuffer, Invocation, Subset};

use crate::buffer::GpuBuffer;
use crate::device::{Device, READABLE, Submission};
use crate::plan::{Plan, Weights};
use crate::program::Program;
use crate::queue::Queue;
use crate::{Result, lower};

const UNPREPARED: &str = "the GPU's kernel is not prepared";

pub(crate) struct Kernel {
    device: Arc<Device>,
    /// These outlast a change of shape.
    weights: Weights,
    prepared: Option<Prepared>,
}

struct Prepared {
    program: Program,
    plan: Plan,
    outputs: Vec<Output>,
    last_run: Option<Submission>,
}

struct Output {
    /// Where the plan leaves it.
    own: BufferHandle,
    /// Where the host reads it.
    readable: BufferHandle,
}

/// Where an output goes in one run.
enum Destination {
    Stays,
    Bound(BufferHandle),
    Host(BufferHandle),
}

impl Kernel {
    pub(crate) fn new(device: Arc<Device>) -> Self {
        Self { device, weights: Weights::default(), prepared: None }
    }
}

impl Output {
    fn new(device: &Arc<Device>, (raw, bytes): &(wgpu::Buffer, u64)) -> Result<Self> {
        Ok(Self {
            own: BufferHandle::new(GpuBuffer::new(device, raw.clone(), *bytes)?),
            readable: BufferHandle::new(GpuBuffer::allocate(device, *bytes, READABLE)?),
        })
    }

    fn destination(&self, device: &Device, bound: Option<&BufferHandle>, is_needed_on_host: bool) -> Destination {
        let fits = |buffer: &GpuBuffer| buffer.byte_len() == self.own.byte_len();
        match bound {
            Some(handle) if GpuBuffer::behind(handle, device).is_some_and(fits) => Destination::Bound(handle.clone()),
            None if !is_needed_on_host => Destination::Stays,
            _ => Destination::Host(self.readable.clone()),
        }
    }
}

impl DelegateKernel for Kernel {
    fn prepare(&mut self, subset: &mut Subset) -> DelegateResult {
        self.prepared = None;
        self.device.check()?;
        let program = lower::subset(subset, self.device.limits)?;
        self.weights.update(&self.device, &program, subset.tensors())?;
        let plan = Plan::new(&self.device, &program, &self.weights)?;
        let outputs = plan.outputs.iter().map(|output| Output::new(&self.device, output)).collect::<Result<_>>()?;
        self.prepared = Some(Prepared { program, plan, outputs, last_run: None });
        Ok(())
    }

    fn invoke(&mut self, invocation: &mut Invocation<'_>) -> DelegateResult {
        let (device, Prepared { plan, outputs, last_run, .. }) =
            (&self.device, self.prepared.as_mut().ok_or(UNPREPARED)?);
        let mut sources = Vec::new();
        for (position, input) in plan.inputs.iter().enumerate() {
            let resident = invocation.input_handle(position).and_then(|handle| GpuBuffer::behind(handle, device));
            let source = resident.filter(|buffer| buffer.is_source());
            if let (Some(input), None) = (input, source) {
                device.write(input, invocation.input(position)?.bytes())?;
            }
            sources.push(source);
        }
        let destination = |(position, output): (usize, &Output)| {
            output.destination(device, invocation.output_handle(position), invocation.is_needed_on_host(position))
        };
        let destinations = Vec::from_iter(outputs.iter().enumerate().map(destination));
        let copies = Vec::from_iter(destinations.iter().map(|destination| match destination {
            Destination::Stays => None,
            Destination::Bound(handle) | Destination::Host(handle) => GpuBuffer::behind(handle, device),
        }));

        let run = plan.submit(device, &sources, &copies)?;
        // No output is taken before the run has succeeded, so that the CPU can still do it. A run that the host does
        // not read is left going, but the host gets no more than one ahead.
        let is_read = destinations.iter().any(|destination| matches!(destination, Destination::Host(_)));
        let earlier = last_run.replace(run.clone());
        if let Some(awaited) = if is_read { Some(run) } else { earlier } {
            device.wait(&awaited)?;
        }
        for (position, (destination, output)) in destinations.into_iter().zip(outputs).enumerate() {
            match destination {
                Destination::Stays => invocation.leave_output(position, output.own.clone())?,
                Destination::Bound(handle) => invocation.leave_output(position, handle)?,
                Destination::Host(handle) => handle.read(invocation.output(position)?.into_bytes())?,
            }
        }
        Ok(())
    }

    fn async_kernel(&mut self) -> DelegateResult<Box<dyn AsyncKernel>> {
        // A plan of its own, as the interpreter may go on running this one.
        let plan = Plan::new(&self.device, &self.prepared.as_ref().ok_or(UNPREPARED)?.program, &self.weights)?;
        Ok(Box::new(Queue::start(Arc::clone(&self.device), plan)?))
    }
}
