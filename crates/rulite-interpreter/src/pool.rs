//! A model as a function, for any number of threads.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rulite_tensor::{AsTensor, Element, Tensor, TensorRef};

use crate::program::Program;
use crate::{EntryPoint, Error, Interpreter, InterpreterBuilder, Port, PortKey, Result, State};

/// Runs a model from any number of threads at once, with settings of your own.
///
/// Each run borrows an interpreter, which is kept for later ones: there are as many as there have been runs at once. They
/// share their threads and packed weights.
///
/// ```no_run
/// # use rulite_interpreter as rulite;
/// # let model = rulite::Model::from_file("model.tflite")?;
/// # let tokens = rulite_tensor::Tensor::from_slice([1, 2], &[7, 8])?;
/// let encode = rulite::Interpreter::builder(&model).signature("encode").threads(4).pool()?;
/// let outputs = encode.run_named([("tokens", &tokens)])?;
/// let embedding: &[f32] = outputs.get("embedding")?;
/// # Ok::<(), rulite::Error>(())
/// ```
pub struct Pool {
    builder: InterpreterBuilder,
    entry: usize,
    idle: Mutex<Vec<Interpreter>>,
}

impl Pool {
    pub(crate) fn new(builder: InterpreterBuilder, entry: usize) -> Self {
        Self { builder, entry, idle: Mutex::default() }
    }

    /// The entry point that this runs, with the names of its inputs and outputs.
    pub fn entry_point(&self) -> &EntryPoint {
        &self.builder.program.entry_points[self.entry]
    }

    /// Runs on a value for each input, in order. The inputs take the values' shapes, and the model starts from its first
    /// state.
    pub fn run(&self, inputs: impl IntoIterator<Item: AsTensor>) -> Result<Outputs> {
        self.run_named(inputs.into_iter().enumerate())
    }

    /// [`run`](Self::run), with the inputs by name.
    pub fn run_named<K: PortKey, T: AsTensor>(&self, inputs: impl IntoIterator<Item = (K, T)>) -> Result<Outputs> {
        self.load(inputs)?.run()
    }

    /// [`run`](Self::run), going on from a stream's state. If the run succeeds, `state` becomes what it has left.
    pub fn run_from(&self, state: &mut State, inputs: impl IntoIterator<Item: AsTensor>) -> Result<Outputs> {
        let mut interpreter = self.load(inputs.into_iter().enumerate())?;
        interpreter.set_state(state)?;
        let outputs = interpreter.run()?;
        *state = interpreter.state()?;
        Ok(outputs)
    }

    /// The first half of [`run_named`](Self::run_named): an interpreter that holds these inputs. With it, a run can have a
    /// deadline, and its results can be read without a copy.
    pub fn load<K: PortKey, T: AsTensor>(&self, inputs: impl IntoIterator<Item = (K, T)>) -> Result<Lease<'_>> {
        let given = inputs.into_iter().map(|(key, value)| Ok((self.entry_point().input_position(key)?, value)));
        let given = given.collect::<Result<Vec<_>>>()?;
        let values = given.iter().map(|(position, value)| Ok((*position, value.as_tensor()?)));
        self.load_tensors(values.collect::<Result<_>>()?)
    }

    fn load_tensors(&self, mut values: Vec<(usize, TensorRef<'_>)>) -> Result<Lease<'_>> {
        values.sort_by_key(|&(position, _)| position);
        self.check(&values)?;
        let shapes = || values.iter().map(|(position, value)| (*position, value.view().shape()));
        let idle = self.idle().pop();
        let is_used = idle.is_some();
        let build =
            || shapes().fold(self.builder.clone(), |builder, (at, shape)| builder.input_shape(at, shape)).build();
        let mut lease = Lease { pool: self, interpreter: Some(idle.map_or_else(build, Ok)?) };
        if shapes().any(|(position, shape)| !lease.input_tensor(position).is_ok_and(|old| old.shape() == shape)) {
            lease.resize_inputs(shapes())?;
        }
        if is_used && !self.builder.program.variables().is_empty() {
            lease.reset_variables();
        }
        values.iter().try_for_each(|(position, value)| lease.set_input(*position, value))?;
        Ok(lease)
    }

    /// Checks that values, sorted by position, are one of the right type for each input.
    fn check(&self, values: &[(usize, TensorRef<'_>)]) -> Result<()> {
        let ports = self.entry_point().inputs();
        let fault = |position: usize, fault| Error::Inputs {
            reason: format!("input {:?} {fault}", ports[position].name()),
            names: ports.iter().map(Port::all_names).collect(),
        };
        (0..ports.len().max(values.len())).try_for_each(|position| match values.get(position) {
            Some((given, value)) if *given == position => ports[position].check_type(value.view()),
            Some(&(given, _)) if given < position => Err(fault(given, "is given twice")),
            _ => Err(fault(position, "has no value")),
        })
    }

    /// The list is whole at every moment.
    fn idle(&self) -> MutexGuard<'_, Vec<Interpreter>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("builder", &self.builder).field("idle", &self.idle().len()).finish_non_exhaustive()
    }
}

/// An [`Interpreter`] that goes back to its [`Pool`] when it is dropped, unless it has been given links.
#[derive(Debug)]
pub struct Lease<'a> {
    pool: &'a Pool,
    /// `None` only once it is dropped.
    interpreter: Option<Interpreter>,
}

impl Lease<'_> {
    fn run(&mut self) -> Result<Outputs> {
        self.invoke()?;
        let copy = |position| Ok(self.output_tensor(position)?.to_tensor()?);
        let tensors = (0..self.entry_point().outputs().len()).map(copy).collect::<Result<_>>()?;
        Ok(Outputs { program: Arc::clone(&self.program), entry: self.entry, tensors })
    }
}

impl Deref for Lease<'_> {
    type Target = Interpreter;

    fn deref(&self) -> &Interpreter {
        self.interpreter.as_ref().expect("only `drop` takes it")
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Interpreter {
        self.interpreter.as_mut().expect("only `drop` takes it")
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // The borrower may have put another interpreter in this one's place, or left it in the middle of a run.
        let is_as_lent = |it: &Interpreter| {
            Arc::ptr_eq(&it.program, &self.pool.builder.program) && it.entry == self.pool.entry && it.links.is_empty()
        };
        let interpreter = self.interpreter.take().filter(|it| is_as_lent(it) && !std::thread::panicking());
        self.pool.idle().extend(interpreter);
    }
}

/// The results of one run, by position or by name.
#[derive(Clone)]
pub struct Outputs {
    program: Arc<Program>,
    entry: usize,
    tensors: Vec<Tensor>,
}

impl Outputs {
    fn find(&self, output: impl PortKey) -> Result<(&Port, &Tensor)> {
        let entry = &self.program.entry_points[self.entry];
        entry.output_position(output).map(|position| (&entry.outputs()[position], &self.tensors[position]))
    }

    /// An output's elements. It fails unless `T` is the output's type.
    pub fn get<T: Element>(&self, output: impl PortKey) -> Result<&[T]> {
        let (port, tensor) = self.find(output)?;
        tensor.data().map_err(|cause| port.blame("output", cause))
    }

    /// The real numbers that an output stands for: dequantized, if it is quantized.
    pub fn reals(&self, output: impl PortKey) -> Result<Vec<f32>> {
        let (port, tensor) = self.find(output)?;
        tensor.view().to_reals().map_err(|cause| port.blame("output", cause))
    }

    /// An output with its type and shape.
    pub fn tensor(&self, output: impl PortKey) -> Result<&Tensor> {
        Ok(self.find(output)?.1)
    }

    /// All outputs, in order.
    pub fn into_tensors(self) -> Vec<Tensor> {
        self.tensors
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.program.entry_points[self.entry].outputs().iter().map(Port::name);
        f.debug_map().entries(names.zip(self.tensors.iter().map(Tensor::info))).finish()
    }
}
