//! Which tensors are in buffers on a delegate's side, and when they are copied.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use rulite_delegate::internal::{InputPlace, OutputPlace};
use rulite_delegate::{BufferHandle, DelegateError, DelegateResult};
use rulite_tensor::{Tensor, TensorView, TensorViewMut};

use super::{TensorId, lock};
use crate::{Error, Interpreter, PortKey, Result};

/// What lasts from run to run.
#[derive(Default)]
pub(crate) struct Buffers {
    bound_inputs: HashMap<TensorId, BufferHandle>,
    bound_outputs: HashMap<TensorId, BufferHandle>,
    /// The inputs and results that are not in host memory, each with a copy once the caller has read it.
    stale: HashMap<TensorId, (BufferHandle, OnceLock<Tensor>)>,
    /// `None` until a delegate takes something.
    whereabouts: Option<Arc<Mutex<Whereabouts>>>,
}

/// What the subsets of one interpreter share during a run.
#[derive(Default)]
pub(super) struct Whereabouts {
    /// The tensors that no step reads in host memory, each with whether its subgraph returns it.
    unread: HashMap<TensorId, bool>,
    /// The tensors that are in buffers now, each with whether host memory is stale.
    resident: HashMap<TensorId, (BufferHandle, bool)>,
    /// Where the caller wants this run's results.
    wanted: HashMap<TensorId, BufferHandle>,
}

impl Whereabouts {
    pub(super) fn input(&self, tensor: TensorId) -> InputPlace {
        let place = |(handle, is_stale)| InputPlace { handle: Some(handle), is_stale, ..InputPlace::default() };
        self.resident.get(&tensor).cloned().map(place).unwrap_or_default()
    }

    pub(super) fn output(&self, tensor: TensorId) -> OutputPlace {
        let wanted = self.wanted.get(&tensor).cloned();
        OutputPlace { is_needed_on_host: self.is_needed_on_host(tensor, wanted.is_some()), wanted, left_in: None }
    }

    fn is_needed_on_host(&self, tensor: TensorId, is_where_wanted: bool) -> bool {
        self.unread.get(&tensor).is_none_or(|&is_returned| is_returned && !is_where_wanted)
    }

    /// Notes that a tensor's elements are in `handle`, and copies them to `host` if they will be needed there.
    pub(super) fn settle(&mut self, tensor: TensorId, handle: BufferHandle, host: TensorViewMut<'_>) -> DelegateResult {
        handle.check_fits(host.info())?;
        let is_stale = !self.is_needed_on_host(tensor, self.wanted.get(&tensor) == Some(&handle));
        if !is_stale {
            handle.read(host.into_bytes())?;
        }
        self.resident.insert(tensor, (handle, is_stale));
        Ok(())
    }

    /// Notes that these tensors are in host memory only.
    pub(super) fn forget(&mut self, subgraph: usize, tensors: &[usize]) {
        for &tensor in tensors {
            self.resident.remove(&(subgraph, tensor));
        }
    }
}

impl Buffers {
    pub(super) fn whereabouts(&mut self) -> Arc<Mutex<Whereabouts>> {
        Arc::clone(self.whereabouts.get_or_insert_default())
    }

    /// Declares the tensors of a subgraph that no step reads in host memory.
    pub(super) fn spare_copies(&mut self, subgraph: usize, unread: impl Iterator<Item = usize>, outputs: &[usize]) {
        let Some(whereabouts) = &self.whereabouts else { return };
        let outputs: HashSet<_> = outputs.iter().collect();
        lock(whereabouts).unread.extend(unread.map(|tensor| ((subgraph, tensor), outputs.contains(&tensor))));
    }

    /// Ends an input's binding, if it has one.
    pub(crate) fn unbind_input(&mut self, input: TensorId) {
        if !self.bound_inputs.is_empty() && self.bound_inputs.remove(&input).is_some() {
            self.stale.remove(&input);
        }
    }

    /// The tensor whose host memory is `host`, fetched from its buffer if that is stale.
    pub(crate) fn current<'a>(&'a self, tensor: TensorId, host: TensorView<'a>) -> Result<TensorView<'a>> {
        let Some((handle, copy)) = self.stale.get(&tensor) else { return Ok(host) };
        if let Some(copy) = copy.get() {
            return Ok(copy.view());
        }
        let fetched = handle.to_tensor(host.info()).map_err(blame(tensor.1))?;
        Ok(copy.get_or_init(|| fetched).view())
    }

    pub(crate) fn is_bound(&self, tensor: TensorId) -> bool {
        self.bound_inputs.contains_key(&tensor) || self.bound_outputs.contains_key(&tensor)
    }

    fn is_idle(&self) -> bool {
        self.whereabouts.is_none() && self.bound_inputs.is_empty() && self.bound_outputs.is_empty()
    }
}

impl Interpreter {
    /// Has each run take an input from this buffer, until the input is written or resized on the host. A kernel that
    /// knows the buffer reads it in place; for any other step it is copied.
    pub fn bind_input(&mut self, input: impl PortKey, buffer: BufferHandle) -> Result<()> {
        let (subgraph, tensor) = (self.subgraph(), self.entry_point().input(input)?.tensor());
        if self.program.lowered.subgraphs[subgraph].tensors[tensor].is_variable {
            return Err(blame(tensor)("it is a variable, which the interpreter keeps on the host".into()));
        }
        self.refuse_linked(tensor)?;
        buffer.check_fits(self.stored_input(tensor).info()).map_err(blame(tensor))?;
        let Buffers { bound_inputs, stale, .. } = &mut self.delegation.buffers;
        stale.insert((subgraph, tensor), (buffer.clone(), OnceLock::new()));
        bound_inputs.insert((subgraph, tensor), buffer);
        Ok(())
    }

    /// Has each run leave an output in this buffer, which must then have its size. If the kernel writes it there
    /// itself, it comes to the host only when [`output`](Self::output) or the like asks for it.
    pub fn bind_output(&mut self, output: impl PortKey, buffer: BufferHandle) -> Result<()> {
        let (subgraph, tensor) = (self.subgraph(), self.entry_point().output(output)?.tensor());
        self.refuse_linked(tensor)?;
        self.tensor_info(tensor).map_or(Ok(()), |info| buffer.check_fits(info)).map_err(blame(tensor))?;
        self.delegation.buffers.bound_outputs.insert((subgraph, tensor), buffer);
        Ok(())
    }

    /// Undoes [`bind_output`](Self::bind_output), from the next run on, and returns the buffer.
    pub fn unbind_output(&mut self, output: impl PortKey) -> Result<Option<BufferHandle>> {
        let tensor = (self.subgraph(), self.entry_point().output(output)?.tensor());
        Ok(self.delegation.buffers.bound_outputs.remove(&tensor))
    }

    fn refuse_linked(&self, tensor: usize) -> Result<()> {
        if self.is_linked(tensor) {
            return Err(blame(tensor)(
                "it is linked, and so stays on the host; bind a buffer in place of the link".into(),
            ));
        }
        Ok(())
    }

    /// Does a `run`, between the bound inputs and the bound outputs.
    pub(crate) fn with_buffers(&mut self, run: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.delegation.buffers.is_idle() && self.delegation.buffers.stale.is_empty() {
            return run(self);
        }
        let whereabouts = self.delegation.buffers.whereabouts();
        let result = self.lend_buffers(&whereabouts).and_then(|()| run(self));
        let result = result.and_then(|()| self.fill_bound_outputs(&lock(&whereabouts)));
        let Whereabouts { resident, wanted, .. } = &mut *lock(&whereabouts);
        resident.clear();
        wanted.clear();
        result
    }

    fn lend_buffers(&mut self, whereabouts: &Mutex<Whereabouts>) -> Result<()> {
        let (subgraph, whereabouts) = (self.subgraph(), &mut *lock(whereabouts));
        let is_one_step = self.engine.graph.subgraphs[subgraph].nodes.len() == 1;
        let Buffers { bound_inputs, bound_outputs, stale, .. } = &mut self.delegation.buffers;
        for (&tensor, handle) in bound_inputs.iter().filter(|(tensor, _)| tensor.0 == subgraph) {
            let host = self.inputs[subgraph].get_mut(tensor.1).view_mut();
            // One step could otherwise write an output over an input that a later one still needs.
            if !is_one_step && bound_outputs.values().any(|output| output == handle) {
                handle.read(host.into_bytes()).map_err(blame(tensor.1))?;
            } else {
                whereabouts.settle(tensor, handle.clone(), host).map_err(blame(tensor.1))?;
            }
            stale.insert(tensor, (handle.clone(), OnceLock::new()));
        }
        // Only now are the last run's results about to go.
        stale.retain(|tensor, _| tensor.0 != subgraph || bound_inputs.contains_key(tensor));
        let wanted = bound_outputs.iter().filter(|(tensor, _)| tensor.0 == subgraph);
        whereabouts.wanted.extend(wanted.map(|(&tensor, handle)| (tensor, handle.clone())));
        Ok(())
    }

    fn fill_bound_outputs(&mut self, whereabouts: &Whereabouts) -> Result<()> {
        // Marked first: a copy that fails below must not leave stale bytes readable.
        for (tensor, wanted) in &whereabouts.wanted {
            if let Some((_, true)) = whereabouts.resident.get(tensor) {
                self.delegation.buffers.stale.insert(*tensor, (wanted.clone(), OnceLock::new()));
            }
        }
        for (tensor, wanted) in &whereabouts.wanted {
            if whereabouts.resident.get(tensor).is_none_or(|(handle, _)| handle != wanted) {
                wanted.write(self.tensor(tensor.1)?.bytes()).map_err(blame(tensor.1))?;
            }
        }
        Ok(())
    }
}

fn blame(tensor: usize) -> impl FnOnce(DelegateError) -> Error {
    move |cause| Error::Buffer { tensor, cause }
}
