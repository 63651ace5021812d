//! The delegate itself.

use std::sync::Arc;

use rulite::delegate::{BufferHandle, Candidates, Delegate, DelegateKernel, DelegateResult, Subset};
use wgpu::BufferUsages;

use crate::buffer::GpuBuffer;
use crate::device::{Device, READABLE, STORAGE};
use crate::kernel::Kernel;
use crate::{Adapter, Error, Result, Traffic, lower};

/// The GPU delegate. Clones share one device and its compiled shaders, so make one and clone it for each model.
#[derive(Clone, Debug)]
pub struct Gpu(Result<Arc<Device>>);

impl Gpu {
    /// Opens the system's most powerful adapter. wgpu's `WGPU_BACKEND` and `WGPU_POWER_PREF` choose another.
    ///
    /// If there is none, this delegate claims nothing and interpreters run on the CPU. They list the reason among their
    /// [failures](rulite::Interpreter::delegate_failures), and [`adapter`](Self::adapter) gives it too.
    #[expect(clippy::new_without_default, reason = "opening a device is too costly for a default")]
    pub fn new() -> Self {
        Self(Device::open().map(Arc::new))
    }

    /// Uses a device that your program already has, so that models can read and write [its buffers](Self::import). The
    /// queue must be that device's.
    pub fn from_device(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self(Device::new(device, queue).map(Arc::new))
    }

    /// Which GPU this is.
    ///
    /// # Errors
    /// If there is none, or it is lost or has aborted work.
    pub fn adapter(&self) -> Result<Adapter> {
        Ok(self.working()?.adapter())
    }

    /// The device, to make buffers and shaders of your own on.
    ///
    /// # Errors
    /// If there is none, or it is lost or has aborted work.
    pub fn device(&self) -> Result<&wgpu::Device> {
        Ok(&self.working()?.raw)
    }

    /// The queue that models run on. Work that you submit to it is in order with theirs.
    ///
    /// # Errors
    /// If there is no device, or it is lost or has aborted work.
    pub fn queue(&self) -> Result<&wgpu::Queue> {
        Ok(&self.working()?.queue)
    }

    /// This many zero bytes on the device, to bind to inputs and outputs. Elements lie as they do on the host.
    ///
    /// Reads and writes take their turn among the runs, so it may be written for the next frame while one is in flight.
    ///
    /// ```no_run
    /// # use rulite::{Interpreter, Model};
    /// # let gpu = rulite_gpu::Gpu::new();
    /// # let build = |path| Interpreter::builder(&Model::from_file(path)?).delegate(gpu.clone()).build();
    /// # let (mut encoder, mut decoder) = (build("encoder.tflite")?, build("decoder.tflite")?);
    /// let features = gpu.buffer(512 * size_of::<f32>())?;
    /// encoder.bind_output(0, features.clone())?;
    /// decoder.bind_input(0, features)?;
    /// encoder.invoke()?;
    /// decoder.invoke()?; // the features never came to the host
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the size is not that of some float32 elements, or the device cannot supply it.
    pub fn buffer(&self, bytes: usize) -> Result<BufferHandle> {
        GpuBuffer::allocate(self.working()?, bytes as u64, STORAGE).map(BufferHandle::new)
    }

    /// A [`buffer`](Self::buffer) for an output that the host will read while later runs are in flight. Reading it
    /// waits only for the run that wrote it; reading any other waits for every run submitted so far. It cannot be the
    /// input of an asynchronous run.
    ///
    /// # Errors
    /// As for [`buffer`](Self::buffer).
    pub fn readback_buffer(&self, bytes: usize) -> Result<BufferHandle> {
        GpuBuffer::allocate(self.working()?, bytes as u64, READABLE).map(BufferHandle::new)
    }

    /// A handle to a buffer that you made on this [`device`](Self::device), for your own shaders to write or read.
    ///
    /// # Errors
    /// If its usage lacks `COPY_SRC` or `COPY_DST`, or its size would not suit [`buffer`](Self::buffer).
    pub fn import(&self, buffer: wgpu::Buffer) -> Result<BufferHandle> {
        let (device, bytes) = (self.working()?, buffer.size());
        if !buffer.usage().contains(BufferUsages::COPY_SRC | BufferUsages::COPY_DST) {
            return Err(Error::Buffer("the buffer cannot be copied; give it COPY_SRC and COPY_DST usage".to_owned()));
        }
        device.limits.check(bytes)?;
        GpuBuffer::new(device, buffer, bytes).map(BufferHandle::new)
    }

    /// What this delegate and its clones have sent to the device and fetched from it so far.
    pub fn traffic(&self) -> Traffic {
        self.0.as_ref().map(|device| device.traffic()).unwrap_or_default()
    }

    fn working(&self) -> Result<&Arc<Device>> {
        let device = self.0.as_ref().map_err(Error::clone)?;
        device.check().map(|()| device)
    }
}

impl Delegate for Gpu {
    fn name(&self) -> &str {
        "gpu"
    }

    fn claim(&self, candidates: &mut Candidates<'_>) -> DelegateResult<Vec<usize>> {
        let limits = self.working()?.limits;
        let mut claimed = Vec::new();
        for (index, node) in candidates.nodes() {
            match lower::rehearse(node, candidates, limits) {
                Ok(()) => claimed.push(index),
                Err(reason) => candidates.decline(index, reason),
            }
        }
        Ok(claimed)
    }

    fn kernel(&self, _: &Subset) -> DelegateResult<Box<dyn DelegateKernel>> {
        Ok(Box::new(Kernel::new(Arc::clone(self.working()?))))
    }
}

#[cfg(test)]
mod needs_adapter {
    use bytemuck::{cast_slice, cast_slice_mut};
    use rulite::internal::schema::{ModelWriter, Options, Subgraph, Tensor, TensorType};
    use rulite::{Builtin, Interpreter, Model};

    use super::*;

    /// Negates two floats, in one dispatch.
    fn negation(gpu: &Gpu) -> Interpreter {
        let (mut graph, pair) = (Subgraph::default(), || Tensor::new(TensorType::Float32, &[2]));
        let x = graph.input(pair());
        graph.outputs = vec![graph.apply(Builtin::Neg, &[x], Options::None, pair())];
        let model = Model::from_bytes(ModelWriter::from(graph).finish()).unwrap();
        Interpreter::builder(&model).delegate(gpu.clone()).build().unwrap()
    }

    fn abort_runs(gpu: &Gpu, after_dispatches: usize) {
        gpu.working().unwrap().cut_runs_at.set(after_dispatches).unwrap();
    }

    fn negate(interpreter: &mut Interpreter, x: f32) -> Vec<f32> {
        interpreter.input_mut(0).unwrap().fill(x);
        interpreter.invoke().unwrap();
        interpreter.output(0).unwrap().to_vec()
    }

    #[test]
    fn the_cpu_repeats_an_aborted_run() {
        for after_dispatches in [0, 1] {
            let gpu = Gpu::new();
            let mut interpreter = negation(&gpu);
            assert_eq!((negate(&mut interpreter, 1.0), interpreter.delegate_failures().len()), (vec![-1.0; 2], 0));
            abort_runs(&gpu, after_dispatches);
            assert_eq!(negate(&mut interpreter, 2.0), [-2.0; 2]);
            assert!(interpreter.delegate_failures()[0].reason.contains(&Error::Aborted.to_string()));
            assert_eq!(gpu.adapter(), Err(Error::Aborted));
        }
    }

    #[test]
    fn what_an_aborted_run_left_on_the_device_cannot_be_read() {
        for make in [Gpu::buffer, Gpu::readback_buffer] {
            let gpu = Gpu::new();
            let (mut interpreter, output, mut found) = (negation(&gpu), make(&gpu, 8).unwrap(), [0f32; 2]);
            interpreter.bind_output(0, output.clone()).unwrap();
            assert_eq!(negate(&mut interpreter, 1.0), [-1.0; 2]);
            abort_runs(&gpu, 0);
            interpreter.invoke().unwrap();
            assert_eq!(output.read(cast_slice_mut(&mut found)).unwrap_err().downcast_ref(), Some(&Error::Aborted));
        }
    }

    #[test]
    fn an_aborted_task_fails() {
        let gpu = Gpu::new();
        let (mut runner, buffer) = (negation(&gpu).async_runner().unwrap(), gpu.buffer(8).unwrap());
        buffer.write(cast_slice(&[1f32; 2])).unwrap();
        runner.register(&buffer).unwrap();
        runner.submit(&[&buffer], &[&buffer]).unwrap().wait().unwrap();
        abort_runs(&gpu, 0);
        let task = runner.submit(&[&buffer], &[&buffer]).unwrap();
        assert_eq!(task.wait().unwrap_err().downcast_ref(), Some(&Error::Aborted));
    }
}
