//! Writing inputs and reading results.

use std::collections::HashMap;
use std::mem;

use rulite_graph::TensorDef;
use rulite_graph::internal::Subgraph;
use rulite_tensor::internal::capacity;
use rulite_tensor::{AsTensor, Element, Shape, Tensor, TensorInfo, TensorView, TensorViewMut};

use crate::memory::Memory;
use crate::{Error, Interpreter, PortKey, Result, frame};

/// The caller's values for one subgraph. They lie outside its arena, so a run changes none of them. A linked one is empty
/// here.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) is_open: bool,
    /// In the subgraph's order.
    pub(crate) tensors: Vec<Tensor>,
    /// From the index of an input tensor to its position in that order.
    positions: HashMap<usize, usize>,
}

impl Inputs {
    pub(crate) fn new(subgraph: &Subgraph, shapes: &[(usize, Shape)], memory: &mut Memory) -> Result<Self> {
        let shapes: HashMap<_, _> = shapes.iter().cloned().collect();
        let mut tensors = Vec::with_capacity(subgraph.inputs.len());
        for &input in &subgraph.inputs {
            let shape = shapes.get(&input).unwrap_or(&subgraph.tensors[input].info.shape);
            match frame::first_value(&subgraph.tensors[input], shape, memory) {
                Ok(tensor) => tensors.push(tensor),
                Err(error) => {
                    tensors.iter_mut().for_each(|tensor| memory.free(tensor));
                    return Err(error);
                }
            }
        }
        Ok(Self { is_open: true, tensors, positions: subgraph.inputs.iter().copied().zip(0..).collect() })
    }

    pub(crate) fn get(&self, tensor: usize) -> Option<&Tensor> {
        Some(&self.tensors[*self.positions.get(&tensor)?])
    }

    pub(crate) fn get_mut(&mut self, tensor: usize) -> &mut Tensor {
        &mut self.tensors[self.positions[&tensor]]
    }
}

impl Interpreter {
    /// An input's elements, for writing, by position or by name. It fails unless `T` is the input's type.
    pub fn input_mut<T: Element>(&mut self, input: impl PortKey) -> Result<&mut [T]> {
        let port = self.entry_point().input(input)?;
        let tensor = port.tensor();
        self.stored_input(tensor).data::<T>().map_err(|cause| port.blame("input", cause))?;
        Ok(self.writable_input(tensor).view_mut().into_data()?)
    }

    /// An input with its type and shape, for writing.
    pub fn input_tensor_mut(&mut self, input: impl PortKey) -> Result<TensorViewMut<'_>> {
        Ok(self.writable_input(self.entry_point().input(input)?.tensor()).view_mut())
    }

    /// An input with its type and shape.
    pub fn input_tensor(&self, input: impl PortKey) -> Result<TensorView<'_>> {
        self.tensor(self.entry_point().input(input)?.tensor())
    }

    /// Copies a value of the input's type to it, and resizes it if the shapes differ. Strings are set this way.
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # let model = rulite::Model::from_file("model.tflite")?;
    /// # let mut interpreter = rulite::Interpreter::new(&model)?;
    /// # use rulite_tensor::Tensor;
    /// let words = Tensor::from_strings([2], &["hello", "world"])?;
    /// interpreter.set_input("text", &words)?;
    /// interpreter.set_input("weights", rulite_tensor::TensorRef::new([2], &[0.75f32, 0.25])?)?;
    /// # Ok::<(), rulite::Error>(())
    /// ```
    pub fn set_input(&mut self, input: impl PortKey, value: impl AsTensor) -> Result<()> {
        let (port, value) = (self.entry_point().input(input)?, value.as_tensor()?);
        port.check_type(value.view())?;
        self.assign_input(port.tensor(), value.view())
    }

    /// Sets an input to the nearest that it can get to real numbers: quantized, if it is. There must be one for each element.
    pub fn set_input_reals(&mut self, input: impl PortKey, reals: &[f32]) -> Result<()> {
        let tensor = self.entry_point().find_input(input.erase())?.tensor();
        let result = self.writable_input(tensor).view_mut().set_reals(reals);
        result.or_else(|cause| Err(self.entry_point().input(input)?.blame("input", cause)))
    }

    fn assign_input(&mut self, tensor: usize, value: TensorView<'_>) -> Result<()> {
        if self.stored_input(tensor).shape() != value.shape() {
            self.resize(vec![(tensor, value.shape().clone())])?;
        }
        let before = capacity(self.stored_input(tensor));
        if value.bytes().len() > before {
            self.engine.state.memory.admit(value.bytes().len() - before)?;
        }
        let input = self.writable_input(tensor);
        input.assign(value)?;
        let after = capacity(input);
        self.engine.state.memory.note(before, after);
        Ok(())
    }

    /// Gives some inputs new shapes, all at once, and prepares for them. Those whose shapes change become zero.
    ///
    /// If the model cannot take the shapes, every input stays as it was. Even then, the last run's results are gone.
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # let model = rulite::Model::from_file("model.tflite")?;
    /// # let mut interpreter = rulite::Interpreter::new(&model)?;
    /// interpreter.resize_inputs([("tokens", [1, 64]), ("mask", [1, 64])])?;
    /// assert_eq!(interpreter.input_mut::<i32>("tokens")?.len(), 64);
    /// # Ok::<(), rulite::Error>(())
    /// ```
    pub fn resize_inputs<K: PortKey, S: Into<Shape>>(
        &mut self,
        shapes: impl IntoIterator<Item = (K, S)>,
    ) -> Result<()> {
        let resolve = |(input, shape): (K, S)| Ok((self.entry_point().input(input)?.tensor(), shape.into()));
        self.resize(shapes.into_iter().map(resolve).collect::<Result<_>>()?)
    }

    /// [`resize_inputs`](Self::resize_inputs) for one input.
    pub fn resize_input(&mut self, input: impl PortKey, shape: impl Into<Shape>) -> Result<()> {
        self.resize_inputs([(input, shape)])
    }

    fn resize(&mut self, shapes: Vec<(usize, Shape)>) -> Result<()> {
        let (subgraph, mut replaced) = (self.subgraph(), Vec::new());
        let mut result = shapes.iter().try_for_each(|&(tensor, ref shape)| {
            if self.stored_input(tensor).shape() != shape {
                let definition = &self.engine.graph.subgraphs[subgraph].tensors[tensor];
                let resized = frame::first_value(definition, shape, &mut self.engine.state.memory)?;
                replaced.push((tensor, mem::replace(self.held_mut(tensor), resized)));
            }
            Ok(())
        });
        if result.is_ok() {
            result = self.prepare();
        }
        if result.is_err() {
            replaced.iter_mut().rev().for_each(|(tensor, old)| mem::swap(self.held_mut(*tensor), old));
        }
        replaced.iter_mut().for_each(|(_, unused)| self.engine.state.memory.free(unused));
        if result.is_err() {
            // Should the old shapes fail too, the next run will say why.
            self.prepare().ok();
        } else {
            replaced.iter().for_each(|&(tensor, _)| self.delegation.buffers.unbind_input((subgraph, tensor)));
        }
        result.map_err(|error| error.after_resize(&self.program.lowered, self.entry_point(), &shapes))
    }

    /// An output's elements after a run, by position or by name. It fails unless `T` is the output's type.
    pub fn output<T: Element>(&self, output: impl PortKey) -> Result<&[T]> {
        let port = self.entry_point().output(output)?;
        self.tensor(port.tensor())?.data().map_err(|cause| port.blame("output", cause))
    }

    /// The real numbers that an output stands for: dequantized, if it is quantized.
    pub fn output_reals(&self, output: impl PortKey) -> Result<Vec<f32>> {
        let port = self.entry_point().output(output)?;
        self.tensor(port.tensor())?.to_reals().map_err(|cause| port.blame("output", cause))
    }

    /// An output with its type and shape, after a run.
    pub fn output_tensor(&self, output: impl PortKey) -> Result<TensorView<'_>> {
        self.tensor(self.entry_point().output(output)?.tensor())
    }

    /// A tensor of the entry point's subgraph, by its index in the file: an input, a linked output or a constant at any
    /// time; another output, a variable or one that the options keep, after a run.
    pub fn tensor(&self, index: usize) -> Result<TensorView<'_>> {
        if let Some(constant) = self.definition(index)?.try_view()? {
            return Ok(constant);
        }
        let on_host = match self.held(self.subgraph(), index) {
            Some(input) => input.view(),
            None => self.frame().ok_or(Error::NoResults)?.result(index)?,
        };
        self.delegation.buffers.current((self.subgraph(), index), on_host)
    }

    /// What the next run will give a tensor, by its index in the file, as type and shape. `None` if that depends on
    /// data, if a rewrite has done away with the tensor, or if the signature has yet to be prepared.
    pub fn tensor_info(&self, index: usize) -> Option<&TensorInfo> {
        self.definition(index).ok()?;
        self.frame()?.static_info(index)
    }

    pub(crate) fn definition(&self, index: usize) -> Result<&TensorDef> {
        let tensors = &self.program.lowered.subgraphs[self.subgraph()].tensors;
        tensors.get(index).ok_or(Error::NoSuchTensor { index, count: tensors.len() })
    }

    pub(crate) fn stored_input(&self, tensor: usize) -> &Tensor {
        let inputs = &self.inputs[self.subgraph()];
        self.links.get(self.subgraph(), tensor).unwrap_or_else(|| &inputs.tensors[inputs.positions[&tensor]])
    }

    /// The value of an input or of a linked output, which no frame holds.
    pub(crate) fn held(&self, subgraph: usize, tensor: usize) -> Option<&Tensor> {
        self.links.get(subgraph, tensor).or_else(|| self.inputs[subgraph].get(tensor))
    }

    fn held_mut(&mut self, tensor: usize) -> &mut Tensor {
        let subgraph = self.subgraph();
        self.links.get_mut(subgraph, tensor).unwrap_or_else(|| self.inputs[subgraph].get_mut(tensor))
    }

    /// Every write to an input passes through here.
    pub(crate) fn writable_input(&mut self, tensor: usize) -> &mut Tensor {
        let subgraph = self.subgraph();
        self.delegation.buffers.unbind_input((subgraph, tensor));
        self.held_mut(tensor)
    }
}
