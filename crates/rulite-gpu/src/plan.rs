//! A program with its pipelines and buffers, ready to submit.

use std::collections::HashMap;

use rulite::delegate::{DelegateResult, TensorDef};
use wgpu::{BindGroup, Buffer, BufferUsages, ComputePipeline};

use crate::buffer::GpuBuffer;
use crate::device::{Device, STORAGE, Submission};
use crate::program::{Arrangement, Program, Value};
use crate::shaders::{Binding, Launch};
use crate::{Result, memory};

/// A subset's constants on the device.
#[derive(Default)]
pub(crate) struct Weights(HashMap<Arrangement, Buffer>);

impl Weights {
    /// Uploads what `program` reads and is not here yet, and lets the rest go.
    pub(crate) fn update(&mut self, device: &Device, program: &Program, tensors: &[TensorDef]) -> DelegateResult {
        let mut earlier = std::mem::take(&mut self.0);
        for arrangement in program.read_values().filter_map(|value| program.arrangement(value)) {
            if self.0.contains_key(arrangement) {
                continue;
            }
            let buffer = match earlier.remove(arrangement) {
                Some(buffer) => buffer,
                None => {
                    let stored = tensors[arrangement.tensor].view().ok_or("a weight is not constant")?.data()?;
                    let arranged = arrangement.view.gather::<f32>(stored).ok_or("a weight is read past its end")?;
                    device.upload(bytemuck::cast_slice(&arranged), STORAGE)?
                }
            };
            self.0.insert(arrangement.clone(), buffer);
        }
        Ok(())
    }
}

pub(crate) struct Plan {
    dispatches: Vec<Dispatch>,
    /// Where the last dispatch leaves the number of its submission.
    stamp: Buffer,
    /// `None` for an input whose elements no shader reads, such as a shape.
    pub(crate) inputs: Vec<Option<Buffer>>,
    /// Each with its tensor's bytes. The buffer may be longer.
    pub(crate) outputs: Vec<(Buffer, u64)>,
}

struct Dispatch {
    pipeline: ComputePipeline,
    bindings: BindGroup,
    grid: [u32; 2],
}

impl Plan {
    /// `weights` must be [up to date](Weights::update) for `program`.
    pub(crate) fn new(device: &Device, program: &Program, weights: &Weights) -> Result<Self> {
        let assignment = memory::assign(program);
        let pool = assignment.sizes.iter().map(|&bytes| device.allocate(bytes, STORAGE)).collect::<Result<Vec<_>>>()?;
        let buffer_of = |value: Value| match program.arrangement(value) {
            Some(arrangement) => weights.0[arrangement].clone(),
            None => pool[assignment.buffers[&value]].clone(),
        };
        let dispatches = program.steps.iter().map(|step| Dispatch::new(device, step.launch(), buffer_of));
        // The copies after an aborted pass may still be made, so the number has to go through the pass.
        let stamp = device.allocate(size_of::<[u32; 3]>() as u64, STORAGE)?;
        let last = program.steps.last().map_or_else(|| device.number.clone(), |step| buffer_of(step.output));
        let pipeline = device.pipeline(include_str!("shaders/stamp.wgsl").to_owned())?;
        let stamping = Dispatch::bind(device, pipeline, &[device.number.clone(), last, stamp.clone()], 1);
        let plan = Self {
            dispatches: dispatches.chain([stamping]).collect::<Result<_>>()?,
            stamp,
            inputs: program.inputs.iter().map(|input| input.map(buffer_of)).collect(),
            outputs: program.outputs.iter().map(|&output| (buffer_of(output), program.bytes(output))).collect(),
        };
        // The uploads' staging memory is held until this.
        device.wait(&device.submit(|_| {})?)?;
        Ok(plan)
    }

    /// Starts one run, with the copies from and to such buffers as are given for its inputs and outputs.
    pub(crate) fn submit(
        &self,
        device: &Device,
        sources: &[Option<&GpuBuffer>],
        destinations: &[Option<&GpuBuffer>],
    ) -> Result<Submission> {
        let dispatches = self.dispatches.iter();
        #[cfg(test)]
        let dispatches = dispatches.take(device.cut_runs_at.get().copied().unwrap_or(usize::MAX));
        let submission = device.submit_stamped(&self.stamp, |encoder| {
            for (source, input) in sources.iter().zip(&self.inputs) {
                if let (Some(source), Some(input)) = (source, input) {
                    source.copy_to(encoder, input);
                }
            }
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for Dispatch { pipeline, bindings, grid: [across, down] } in dispatches {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bindings, &[]);
                pass.dispatch_workgroups(*across, *down, 1);
            }
            drop(pass);
            for (destination, (output, _)) in destinations.iter().zip(&self.outputs) {
                destination.iter().for_each(|destination| destination.copy_from(encoder, output));
            }
        })?;
        destinations.iter().flatten().for_each(|destination| destination.note_filled_by(&submission));
        Ok(submission)
    }
}

impl Dispatch {
    fn new(device: &Device, launch: Launch, buffer_of: impl Fn(Value) -> Buffer) -> Result<Self> {
        let Launch { source, parameters, bindings, groups } = launch;
        let pipeline = device.pipeline(source)?;
        let mut buffers = vec![device.upload(bytemuck::cast_slice(&parameters), BufferUsages::UNIFORM)?];
        for binding in bindings {
            buffers.push(match binding {
                Binding::Value(value) => buffer_of(value),
                Binding::Table(words) => device.upload(bytemuck::cast_slice(&words), STORAGE)?,
            });
        }
        Self::bind(device, pipeline, &buffers, groups)
    }

    fn bind(device: &Device, pipeline: ComputePipeline, buffers: &[Buffer], groups: u32) -> Result<Self> {
        let entry = |(binding, buffer)| wgpu::BindGroupEntry { binding, resource: Buffer::as_entire_binding(buffer) };
        let entries = Vec::from_iter((0..).zip(buffers).map(entry));
        let bindings = device.attempt(|| {
            let layout = &pipeline.get_bind_group_layout(0);
            device.raw.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
        })?;
        let down = groups.div_ceil(device.raw.limits().max_compute_workgroups_per_dimension.max(1)).max(1);
        Ok(Self { pipeline, bindings, grid: [groups.div_ceil(down), down] })
    }
}
