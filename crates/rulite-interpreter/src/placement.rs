//! Where inputs, results and variables lie, for callers that keep addresses or bring memory of their own.

use rulite_tensor::internal::{SuppliedMemory, capacity, in_supplied_memory};
use rulite_tensor::{TensorView, TensorViewMut};

use crate::frame::Frame;
use crate::{Error, Interpreter, Result};

impl Interpreter {
    /// The host memory of an input, a constant, a variable, or an output or kept tensor of static shape, by its index in
    /// the file. Unlike [`tensor`](Self::tensor) it needs no run, before which a result's elements are unspecified.
    ///
    /// The address holds from run to run: until an input is resized, memory is supplied, a link is made or the
    /// thread count changes.
    #[doc(hidden)]
    pub fn tensor_memory(&self, index: usize) -> Result<TensorView<'_>> {
        match (self.definition(index)?.try_view()?, self.held(self.subgraph(), index)) {
            (Some(constant), _) => Ok(constant),
            (None, Some(input)) => Ok(input.view()),
            (None, None) => self.frame().ok_or(Error::NotPlaced(index))?.memory(index),
        }
    }

    /// [`tensor_memory`](Self::tensor_memory), for writing. Constants, and results that are the same in every run, are
    /// refused.
    #[doc(hidden)]
    pub fn tensor_memory_mut(&mut self, index: usize) -> Result<TensorViewMut<'_>> {
        if self.definition(index)?.constant.is_some() {
            return Err(Error::ReadOnly(index));
        }
        if self.held(self.subgraph(), index).is_some() {
            return Ok(self.writable_input(index).view_mut());
        }
        self.frame_of(index)?.memory_mut(index)
    }

    /// Has runs read or write an input, a variable, or an output or kept tensor of static shape at the start of `memory`,
    /// which must be large enough and aligned for the elements. What is there becomes an input's or a variable's value.
    ///
    /// The memory is dropped when other memory takes its place, when its input is resized, or when its tensor outgrows
    /// it. Supplying a result's ends the last run's results, and the first time it lays the arena out again.
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # let model = rulite::Model::from_file("model.tflite")?;
    /// # let mut interpreter = rulite::Interpreter::new(&model)?;
    /// # let frame = vec![0u8; 224 * 224 * 3];
    /// let pixels = interpreter.entry_point().input("uint8_image")?.tensor();
    /// interpreter.supply_memory(pixels, frame)?;
    /// interpreter.invoke()?; // reads `frame` where it is
    /// # Ok::<(), rulite::Error>(())
    /// ```
    pub fn supply_memory(
        &mut self,
        index: usize,
        memory: impl AsRef<[u8]> + AsMut<[u8]> + Send + Sync + 'static,
    ) -> Result<()> {
        self.supply(index, Box::new(memory))
    }

    fn supply(&mut self, index: usize, memory: Box<dyn SuppliedMemory>) -> Result<()> {
        self.definition(index)?;
        let Some(input) = self.held(self.subgraph(), index) else {
            self.frame_of(index)?.supply(index, memory)?;
            return self.prepare();
        };
        let supplied = in_supplied_memory(input.info().clone(), memory)?;
        self.engine.state.memory.note(capacity(input), capacity(&supplied));
        *self.writable_input(index) = supplied;
        Ok(())
    }

    fn frame_of(&mut self, index: usize) -> Result<&mut Frame> {
        let subgraph = self.subgraph();
        self.engine.state.frames[subgraph].as_deref_mut().ok_or(Error::NotPlaced(index))
    }
}
