//! Runs that do not block their caller.

use std::fmt;

use rulite_delegate::{AsyncKernel, BufferHandle, DelegateError, DelegateResult, Job, Subset, Task};
use rulite_graph::OpCode;
use rulite_tensor::TensorInfo;

use super::nested::Host;
use crate::{Error, Interpreter, Port, Result};

/// Runs an entry point from buffers to buffers, with any number of runs in flight. It keeps the shapes that it was made
/// with, and is independent of its interpreter from then on.
pub struct AsyncRunner {
    kernel: Box<dyn AsyncKernel>,
    inputs: Side,
    outputs: Side,
    registered: Vec<BufferHandle>,
}

/// The inputs, or the outputs.
struct Side {
    name: &'static str,
    /// In the entry point's order.
    infos: Vec<TensorInfo>,
    /// In the kernel's order, positions in the entry point's.
    positions: Vec<usize>,
}

impl Interpreter {
    /// An asynchronous form of [`invoke`](Self::invoke), for the present shapes.
    ///
    /// The entry point must be a single step with an asynchronous kernel: one delegate's subset, or one
    /// [operator](crate::InterpreterBuilder::async_operator). No shape may depend on data, and it may have no
    /// variables.
    pub fn async_runner(&mut self) -> Result<AsyncRunner> {
        self.prepare()?;
        self.try_async_runner().map_err(Error::Asynchronous)
    }

    fn try_async_runner(&self) -> DelegateResult<AsyncRunner> {
        let (subset, kernel) = self.async_kernel()?;
        if subset.tensors().iter().any(|tensor| tensor.is_variable) {
            return Err("the model has variables".into());
        }
        let side = |name, ports: &[Port], tensors: &[usize]| -> DelegateResult<Side> {
            let info = |port: &Port| self.tensor_info(port.tensor()).cloned();
            let position =
                |&tensor: &usize| ports.iter().position(|it| Some(it.tensor()) == subset.source_tensor(tensor));
            Ok(Side {
                name,
                infos: ports.iter().map(info).collect::<Option<_>>().ok_or("a shape depends on data")?,
                positions: tensors.iter().map(position).collect::<Option<_>>().ok_or("an inner tensor is kept")?,
            })
        };
        let inputs = side("input", self.entry_point().inputs(), subset.inputs())?;
        let outputs = side("output", self.entry_point().outputs(), subset.outputs())?;
        if outputs.positions.len() != outputs.infos.len() {
            return Err("an output is an input, a constant or another output".into());
        }
        Ok(AsyncRunner { kernel, inputs, outputs, registered: Vec::new() })
    }

    fn async_kernel(&self) -> DelegateResult<(Subset, Box<dyn AsyncKernel>)> {
        let (engine, index) = (&self.engine, self.subgraph());
        let subgraph = &engine.graph.subgraphs[index];
        let [node] = &subgraph.nodes[..] else {
            return Err(format!("it has {} steps; one delegate must take all the nodes", subgraph.nodes.len()).into());
        };
        if let OpCode::Delegate { subset, .. } = node.op {
            return self.delegation.sites[subset].async_kernel();
        }
        let missing = || format!("{} has no asynchronous kernel", node.op);
        let factory = self.delegation.async_operators.get(&node.op).ok_or_else(missing)?;

        let host = Host { settings: &engine.settings, context: self.context(), thread_limit: engine.thread_limit };
        let extracted = subgraph.extract(&[0], &subgraph.inputs, &node.outputs);
        let shapes = extracted.1.iter().map(|&tensor| Some(self.tensor_info(tensor)?.shape.clone())).collect();
        let mut subset = host.subset(&engine.graph, index, extracted);
        subset.set_shapes(shapes);
        let kernel = factory(&subset)?;
        Ok((subset, kernel))
    }
}

impl AsyncRunner {
    /// The type and shape of each input, in the entry point's order.
    pub fn inputs(&self) -> &[TensorInfo] {
        &self.inputs.infos
    }

    /// The type and shape of each output, in the entry point's order.
    pub fn outputs(&self) -> &[TensorInfo] {
        &self.outputs.infos
    }

    /// Lets runs use a buffer, if the kernel accepts it. Registering it again does nothing.
    pub fn register(&mut self, buffer: &BufferHandle) -> Result<()> {
        if !self.registered.contains(buffer) {
            self.kernel.register(buffer).map_err(Error::Asynchronous)?;
            self.registered.push(buffer.clone());
        }
        Ok(())
    }

    /// Lets go of a buffer. Runs in flight keep it for as long as they need it.
    pub fn unregister(&mut self, buffer: &BufferHandle) {
        self.registered.extract_if(.., |other| other == buffer).for_each(|buffer| self.kernel.unregister(&buffer));
    }

    /// Starts a run on registered buffers, one for each input and each output. Runs take effect in the order of
    /// submission, so one may read what an earlier one writes. Leave the buffers alone until the task is finished,
    /// unless their delegate allows more.
    pub fn submit(&mut self, inputs: &[&BufferHandle], outputs: &[&BufferHandle]) -> Result<Task> {
        let arrange = |side: &Side, buffers| side.arrange(buffers, &self.registered).map_err(Error::Asynchronous);
        let (job, task) = Job::new(arrange(&self.inputs, inputs)?, arrange(&self.outputs, outputs)?);
        self.kernel.submit(job);
        Ok(task)
    }
}

impl Side {
    /// Checks the caller's buffers, and puts them in the kernel's order.
    fn arrange(&self, buffers: &[&BufferHandle], registered: &[BufferHandle]) -> DelegateResult<Vec<BufferHandle>> {
        let Self { name, infos, positions } = self;
        if buffers.len() != infos.len() {
            return Err(format!("it has {} {name}s, but {} buffers were given", infos.len(), buffers.len()).into());
        }
        for (position, (buffer, info)) in buffers.iter().zip(infos).enumerate() {
            let blame = |cause: DelegateError| format!("{name} {position}: {cause}");
            if !registered.contains(buffer) {
                return Err(blame("the buffer is not registered; call `register` first".into()).into());
            }
            buffer.check_fits(info).map_err(blame)?;
        }
        Ok(positions.iter().map(|&position| buffers[position].clone()).collect())
    }
}

impl Drop for AsyncRunner {
    fn drop(&mut self) {
        self.registered.iter().for_each(|buffer| self.kernel.unregister(buffer));
    }
}

impl fmt::Debug for AsyncRunner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("AsyncRunner");
        fields.field("inputs", &self.inputs()).field("outputs", &self.outputs()).finish_non_exhaustive()
    }
}
