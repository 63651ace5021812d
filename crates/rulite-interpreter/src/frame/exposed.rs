//! The memory of the tensors that a caller may reach between runs: results and variables.

use rulite_tensor::internal::{SuppliedMemory, capacity, in_supplied_memory, planned_view_mut};
use rulite_tensor::{TensorInfo, TensorView, TensorViewMut};

use super::{Frame, Home};
use crate::{Error, Result};

impl Frame {
    /// The type and shape of a tensor that stays in one place from run to run. Not for inputs.
    fn placed(&self, tensor: usize) -> Result<&TensorInfo> {
        let slot = &self.slots[tensor];
        if !slot.is_kept && !matches!(slot.home, Home::Variable) {
            return Err(Error::NotKept(tensor));
        }
        self.static_info(tensor).ok_or(Error::NotPlaced(tensor))
    }

    /// Such a tensor's memory, whatever is in it.
    pub(crate) fn memory(&self, tensor: usize) -> Result<TensorView<'_>> {
        let shape = &self.placed(tensor)?.shape;
        // A large tensor gets its memory from the first run.
        self.view(tensor, &[]).filter(|view| view.shape() == shape).ok_or(Error::NoResults)
    }

    pub(crate) fn memory_mut(&mut self, tensor: usize) -> Result<TensorViewMut<'_>> {
        self.memory(tensor)?;
        let slot = &mut self.slots[tensor];
        match (&slot.home, &mut slot.own) {
            (Home::Arena(range), _) => Ok(planned_view_mut(&slot.info, &mut self.arena[range.clone()])),
            (Home::Variable | Home::Heap, Some(own)) => Ok(own.view_mut()),
            _ => Err(Error::ReadOnly(tensor)),
        }
    }

    /// Moves such a tensor to `memory`. The frame may then need preparing again.
    pub(crate) fn supply(&mut self, tensor: usize, memory: Box<dyn SuppliedMemory>) -> Result<()> {
        let supplied = in_supplied_memory(self.placed(tensor)?.clone(), memory)?;
        let slot = &mut self.slots[tensor];
        self.memory.note(slot.own.as_deref().map_or(0, capacity), capacity(&supplied));
        slot.own = Some(Box::new(supplied));
        match slot.home {
            Home::Variable => return Ok(()),
            Home::Heap => {}
            Home::Constant(_) if self.supplied_constants.contains(&tensor) => {}
            Home::Constant(_) => self.supplied_constants.push(tensor),
            _ => self.ready_for_threads = None,
        }
        self.has_results = false;
        Ok(())
    }

    /// Leaves the tensors that are in a caller's memory out of the layout.
    pub(super) fn keep_supplied_memory(&mut self) -> Result<()> {
        for slot in self.slots.iter_mut().filter(|slot| matches!(slot.home, Home::Pending) && slot.is_supplied()) {
            slot.home = Home::Heap;
            slot.make_room(&mut self.memory)?;
        }
        Ok(())
    }

    /// No step writes a result that is a constant.
    pub(super) fn copy_supplied_constants(&mut self) -> Result<()> {
        for &tensor in &self.supplied_constants {
            let slot = &mut self.slots[tensor];
            if let (Home::Constant(constant), Some(own)) = (&slot.home, &mut slot.own) {
                own.assign(TensorView::from_bytes(&slot.info, constant.keep()?)?)?;
            }
        }
        Ok(())
    }
}
