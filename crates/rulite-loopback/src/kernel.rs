//! Runs one subset.

use rulite::Interpreter;
use rulite::delegate::{AsyncKernel, BufferHandle, DelegateKernel, DelegateResult, Invocation, Subset};

use crate::memory::Device;
use crate::queue::Queue;

pub(crate) struct Kernel {
    device: Device,
    subset: Subset,
    /// Where a real delegate would have its compiled program.
    program: Interpreter,
    /// A buffer for each output of fixed size.
    results: Vec<Option<BufferHandle>>,
}

impl Kernel {
    pub(crate) fn new(subset: &Subset, device: Device) -> DelegateResult<Self> {
        let program = Interpreter::subset_builder(subset).build()?;
        Ok(Self { device, subset: subset.clone(), program, results: Vec::new() })
    }

    fn load_input(&mut self, position: usize, invocation: &mut Invocation<'_>) -> DelegateResult {
        match invocation.input_handle(position).and_then(|handle| self.device.memory(handle)) {
            Some(memory) => memory.load(self.program.input_tensor_mut(position)?.into_bytes()),
            None => Ok(self.program.set_input(position, invocation.input(position)?)?),
        }
    }

    fn deliver_output(&self, position: usize, invocation: &mut Invocation<'_>) -> DelegateResult {
        let value = self.program.output_tensor(position)?;
        let Some(own) = &self.results[position] else { return invocation.assign_output(position, value) };
        let wanted = invocation.output_handle(position).filter(|handle| self.device.memory(handle).is_some());
        let handle = wanted.unwrap_or(own).clone();
        self.device.memory(&handle).map_or(Ok(()), |memory| memory.store(value.bytes()))?;
        invocation.leave_output(position, handle)
    }

    fn report_times(&self, invocation: &mut Invocation<'_>) {
        for step in self.program.profile().iter().filter(|step| step.subgraph == 0) {
            // A fused step's time goes to the first of its nodes.
            let mut nodes = self.subset.nodes().iter();
            if let Some(node) = nodes.position(|node| node.sources.iter().any(|it| step.sources.contains(it))) {
                invocation.record_time(node, step.time);
            }
        }
    }
}

impl DelegateKernel for Kernel {
    fn prepare(&mut self, subset: &mut Subset) -> DelegateResult {
        let shapes = subset.inputs().iter().filter_map(|&input| subset.shape(input).cloned());
        self.program.resize_inputs(shapes.enumerate())?;
        self.results.clear();
        for (position, port) in self.program.entry_point().outputs().iter().enumerate() {
            let mut size = None;
            if let Some(info) = self.program.tensor_info(port.tensor()) {
                subset.set_output_shape(position, info.shape.clone())?;
                size = info.byte_len()?;
            }
            self.results.push(size.map(|size| self.device.allocate(size)).transpose()?);
        }
        self.subset = subset.clone();
        Ok(())
    }

    fn invoke(&mut self, invocation: &mut Invocation<'_>) -> DelegateResult {
        let mut variables = Vec::new();
        for position in 0..self.subset.inputs().len() {
            if self.subset.tensors()[self.subset.inputs()[position]].is_variable {
                let variable = invocation.variable(position)?;
                self.program.set_input(position, variable.view())?;
                variables.push((position, variable.into_bytes()));
            } else {
                self.load_input(position, invocation)?;
            }
        }
        self.program.set_profiling(invocation.is_profiled());
        self.program.invoke()?;
        if invocation.is_profiled() {
            self.report_times(invocation);
        }
        for (position, state) in variables {
            state.copy_from_slice(self.program.input_tensor(position)?.bytes());
        }
        (0..self.results.len()).try_for_each(|position| self.deliver_output(position, invocation))
    }

    fn async_kernel(&mut self) -> DelegateResult<Box<dyn AsyncKernel>> {
        Ok(Box::new(Queue::start(&self.subset, self.device.clone())?))
    }
}
