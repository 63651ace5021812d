//! One interpreter, and the rule that keeps NumPy's views of its tensors sound.
//!
//! Each view holds a [`Lease`], which keeps the interpreter alive. Whatever could move a tensor or runs without the GIL
//! goes through [`Session::exclusive`], which fails while there is one. Preparation keeps the GIL, so that no other
//! thread can fork while it holds the weight cache's lock.

#![expect(unsafe_code, reason = "this file upholds what arrays that share memory need")]

use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use pyo3::prelude::*;
use rulite::{
    EntryPoint, Error, Interpreter, InterpreterBuilder, InterpreterOptions, Port, Shape, SignatureRunner, TensorView,
};

use crate::array::{self, Array};
use crate::errors::{NotKept, explain};
use crate::lent::lend;
use crate::limits::Limits;
use crate::model::Model;
use crate::plugin::Plugin;
use crate::state::State;
use crate::value::{Value, to_array};
use crate::{runtime_error, signals, value_error};

/// `None` until something is first prepared: a model's stored shapes need not fit together.
type Slot = Option<Interpreter>;

/// An interpreter, built on first use. Tensors are those of the main subgraph unless another is named.
#[pyclass(frozen, module = "rulite._native")]
pub(crate) struct Session {
    model: Py<Model>,
    builder: InterpreterBuilder,
    slot: Arc<Mutex<Slot>>,
}

/// The base object of a view.
#[pyclass(frozen, module = "rulite._native")]
struct Lease {
    _slot: Arc<Mutex<Slot>>,
}

#[pymethods]
impl Session {
    /// It keeps the tensors of these indices, or for `None` all.
    #[new]
    fn new(
        model: Py<Model>,
        settings: (usize, bool, Limits),
        kept: Option<Vec<usize>>,
        plugins: Vec<PyRef<'_, Plugin>>,
    ) -> PyResult<Self> {
        let options = InterpreterOptions::default().with_preserve_all_tensors(kept.is_none());
        let (threads, options) = (settings.0, options.with_kept_tensors(kept.into_iter().flatten()));
        let builder = plugins.iter().try_fold(model.get().builder(settings).options(options), |builder, plugin| {
            builder.delegate_now(plugin.0.clone().with_threads(threads)).map_err(|error| {
                runtime_error(format!("the delegate failed: {}; leave it out to run on the CPU", explain(error)))
            })
        })?;
        Ok(Self { builder, model, slot: Arc::default() })
    }

    fn has_views(&self) -> bool {
        Arc::strong_count(&self.slot) > 1
    }

    /// Fails if there is a view, or another thread is running.
    fn check_exclusive(&self) -> PyResult<()> {
        self.exclusive().map(drop)
    }

    /// Prepares the main subgraph, with new shapes for the inputs at these positions. Like LiteRT, it resets the
    /// variable tensors.
    fn allocate(&self, shapes: Vec<(usize, Vec<usize>)>) -> PyResult<()> {
        let shapes = shapes.iter().map(|(position, shape)| (*position, Shape::from(&shape[..]))).collect();
        self.prepare(&mut *self.exclusive()?, self.model().inner.main(), shapes)?.reset_variable_tensors();
        Ok(())
    }

    fn invoke(&self, py: Python<'_>) -> PyResult<()> {
        let slot = &mut *self.exclusive()?;
        signals::invoke(py, &mut *self.enter(slot, 0).map_err(runtime_error)?, None)
    }

    /// Runs the main subgraph or a signature on a value for each input, in whatever shapes they have, and returns a copy
    /// of each output. A linked input may go without, and a linked output does. Variable tensors are reset when a shape
    /// changes.
    fn call<'py>(
        &self,
        py: Python<'py>,
        signature: Option<&str>,
        inputs: Vec<Option<Bound<'py, PyAny>>>,
    ) -> PyResult<Vec<Option<Array<'py>>>> {
        let entry = self.model().entry_point(signature)?;
        let tensors = &self.model().subgraphs()[entry.subgraph()].tensors;
        let given = inputs.iter().zip(entry.inputs()).enumerate();
        let given = given.filter_map(|(position, (given, port))| Some((position, given.as_ref()?, port)));
        let values = given.map(|(position, given, port)| Ok((position, Value::new(given, &tensors[port.tensor()])?)));
        let values = values.collect::<PyResult<Vec<_>>>()?;

        let slot = &mut *self.exclusive()?;
        let shapes = values.iter().map(|(position, value)| (*position, value.info().shape.clone())).collect();
        let mut runner = self.prepare(slot, entry, shapes)?;
        let is_lacking = |(given, port): &(&Option<_>, &Port)| given.is_none() && !runner.is_linked(port.tensor());
        if let Some((_, port)) = inputs.iter().zip(entry.inputs()).find(is_lacking) {
            return Err(value_error(format!("input {:?} is not linked, so it needs a value", port.name())));
        }
        for (position, value) in &values {
            // SAFETY: the copy runs no Python code. There is no view, so no value lies in the input that it writes.
            runner.set_input(*position, unsafe { value.view() }?).map_err(value_error)?;
        }
        signals::invoke(py, &mut runner, None)?;
        let copy = |tensor| to_array(py, runner.tensor(tensor).map_err(runtime_error)?);
        entry
            .outputs()
            .iter()
            .map(|port| (!runner.is_linked(port.tensor())).then(|| copy(port.tensor())).transpose())
            .collect()
    }

    /// Prepares the main subgraph or a signature for a shape for each input. Returns the shape of each output, unless it
    /// depends on data.
    fn resize(&self, signature: Option<&str>, shapes: Vec<Vec<usize>>) -> PyResult<Vec<Option<Vec<usize>>>> {
        let (entry, slot) = (self.model().entry_point(signature)?, &mut *self.exclusive()?);
        let runner =
            self.prepare(slot, entry, shapes.iter().map(|shape| Shape::from(&shape[..])).enumerate().collect())?;
        let info =
            |tensor| runner.tensor_memory(tensor).ok().map(|it| it.info()).or_else(|| runner.tensor_info(tensor));
        Ok(entry.outputs().iter().map(|port| Some(info(port.tensor())?.shape.to_vec())).collect())
    }

    /// Runs a subgraph that is prepared, with these arrays as the memory of the tensors of these indices. Those that the run
    /// writes must be writable, and overlap no other.
    fn run_in(&self, py: Python<'_>, subgraph: usize, arrays: Vec<(usize, Array<'_>)>) -> PyResult<()> {
        let slot = &mut *self.exclusive()?;
        let mut runner = self.enter(slot, subgraph).map_err(runtime_error)?;
        let tensors = &self.model().subgraphs()[subgraph].tensors;
        for (_, array) in arrays.iter().filter(|(tensor, _)| tensors.get(*tensor).is_some_and(|it| it.is_variable)) {
            if !array.getattr("flags")?.getattr("writeable")?.is_truthy()? {
                return Err(runtime_error(
                    "an input that runs change has a read-only buffer; make it from a copy of the array",
                ));
            }
        }
        // SAFETY: `compiled_model`, the only caller, sees to the overlaps and to the outputs before each run.
        arrays.iter().try_for_each(|(tensor, array)| unsafe { lend(&mut runner, *tensor, array) })?;
        signals::invoke(py, &mut runner, None)
    }

    /// Links an output to an input, each by its signature and its position there.
    fn link(&self, signature: Option<&str>, output: usize, target: Option<&str>, input: usize) -> PyResult<()> {
        let slot = &mut *self.exclusive()?;
        let mut runner = self.prepare(slot, self.model().entry_point(signature)?, Vec::new())?;
        runner.link_to(output, target, input).map_err(value_error)
    }

    /// Copies in a value of the tensor's type and shape.
    fn set(&self, index: i64, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let (_, index, definition) = self.model().locate(0, index)?;
        let mut value = Value::new(value, definition)?;
        let slot = &mut *self.lock()?;
        if self.has_views() {
            // It may be a view of this very tensor.
            value = value.detached()?;
        }
        let mut main = self.enter(slot, 0).map_err(value_error)?;
        let (expected, given) = (read(&main, index)?.shape(), &value.info().shape);
        if expected != given {
            return Err(value_error(format!(
                "tensor {index} ({:?}) has shape {expected}, but the value has {given}; reshape the value, or call \
                 `resize_tensor_input` and `allocate_tensors`",
                definition.name
            )));
        }
        // With the shape unchanged only strings can move, and they have no views.
        let mut write =
            |view: TensorView<'_>| match main.entry_point().inputs().iter().position(|port| port.tensor() == index) {
                Some(position) => main.set_input(position, view),
                None => main.tensor_memory_mut(index).map(|tensor| tensor.into_bytes().copy_from_slice(view.bytes())),
            };
        // SAFETY: the copy runs no Python code, and the value has been detached if it could lie in a tensor.
        write(unsafe { value.view() }?).map_err(value_error)
    }

    /// A copy of a tensor.
    fn get<'py>(&self, py: Python<'py>, index: i64, subgraph: i64) -> PyResult<Array<'py>> {
        let (subgraph, index, definition) = self.model().locate(subgraph, index)?;
        if let Some(constant) = definition.try_view().map_err(value_error)? {
            return self.model().constant(py, (subgraph, index), constant);
        }
        let slot = &mut *self.lock()?;
        to_array(py, read(&*self.enter(slot, subgraph).map_err(value_error)?, index)?)
    }

    /// An array over a tensor's own bytes. Strings and packed integers, which NumPy lays out otherwise, are copied.
    fn view<'py>(&self, py: Python<'py>, index: i64) -> PyResult<Array<'py>> {
        let (_, tensor, definition) = self.model().locate(0, index)?;
        if !array::is_plain(definition.info.dtype) || definition.constant.is_some() {
            let copy = self.get(py, index, 0)?;
            copy.call_method1("setflags", (false,))?;
            return Ok(copy);
        }
        let lease = Bound::new(py, Lease { _slot: Arc::clone(&self.slot) })?;
        let slot = &mut *self.lock()?;
        let mut main = self.enter(slot, 0).map_err(value_error)?;
        let writable = main.tensor_memory_mut(tensor).ok().map(|tensor| tensor.into_bytes().as_mut_ptr());
        // SAFETY: the lease keeps the interpreter alive, and makes `exclusive` fail. The methods that do not call that
        // hold the GIL throughout, and leave every plain tensor where it is.
        unsafe { array::view(lease.into_any(), read(&main, tensor)?, writable) }
    }

    /// A tensor's shape as of the last preparation or run. `None` if that says nothing of it, or another is under way.
    fn shape(&self, index: i64, subgraph: i64) -> PyResult<Option<Vec<usize>>> {
        let (subgraph, index, _) = self.model().locate(subgraph, index)?;
        let Ok(mut slot) = self.lock() else { return Ok(None) };
        let Ok(runner) = self.enter(&mut slot, subgraph) else { return Ok(None) };
        let info = runner.tensor(index).ok().map(|tensor| tensor.info()).or_else(|| runner.tensor_info(index));
        Ok(info.map(|info| info.shape.to_vec()))
    }

    /// Resets the main subgraph's variable tensors, and leaves resource variables alone.
    fn reset_variable_tensors(&self) -> PyResult<()> {
        if let Some(interpreter) = &mut *self.lock()? {
            interpreter.main().map_err(runtime_error)?.reset_variable_tensors();
        }
        Ok(())
    }

    fn state(&self) -> PyResult<State> {
        self.lock()?.as_ref().map_or(Ok(State::default()), |it| it.state().map(State).map_err(runtime_error))
    }

    /// Variables stay where they are, so views of them may be alive.
    fn set_state(&self, state: &State) -> PyResult<()> {
        self.enter(&mut *self.lock()?, 0).map_err(runtime_error)?.set_state(&state.0).map_err(value_error)
    }
}

impl Session {
    fn model(&self) -> &Model {
        self.model.get()
    }

    /// Never waits: the holder may be this thread, in a signal's handler, or one that a fork left behind.
    fn lock(&self) -> PyResult<MutexGuard<'_, Slot>> {
        match self.slot.try_lock() {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => Err(runtime_error(
                "the interpreter is already running; give each thread its own, or share a `rulite.Model`",
            )),
        }
    }

    fn exclusive(&self) -> PyResult<MutexGuard<'_, Slot>> {
        let guard = self.lock()?;
        if self.has_views() {
            return Err(runtime_error(
                "There is at least 1 reference to internal data in the interpreter, in an array from `tensor()`; keep \
                 the function that `tensor()` returns, and delete or copy its arrays and their slices",
            ));
        }
        Ok(guard)
    }

    /// The interpreter, addressing a subgraph.
    fn enter<'a>(&self, slot: &'a mut Slot, subgraph: usize) -> Result<SignatureRunner<'a>, String> {
        let interpreter = slot.as_mut().ok_or("no tensor is allocated yet; call `allocate_tensors` first")?;
        let model = &self.model().inner;
        let entry = [model.main()].into_iter().chain(model.signatures()).find(|entry| entry.subgraph() == subgraph);
        let entry = entry.ok_or_else(|| format!("subgraph {subgraph} is no signature's, so it keeps no results"))?;
        address(interpreter, entry).map_err(explain)
    }

    /// The interpreter, addressing an entry point whose inputs have these shapes.
    fn prepare<'a>(
        &self,
        slot: &'a mut Slot,
        entry: &EntryPoint,
        shapes: Vec<(usize, Shape)>,
    ) -> PyResult<SignatureRunner<'a>> {
        let interpreter = match slot {
            Some(interpreter) => interpreter,
            None => {
                let builder = entry.key().into_iter().fold(self.builder.clone(), InterpreterBuilder::signature);
                let builder = shapes.iter().fold(builder, |builder, (input, shape)| builder.input_shape(*input, shape));
                slot.insert(builder.build().map_err(runtime_error)?)
            }
        };
        let mut runner = address(interpreter, entry).map_err(runtime_error)?;
        let is_new =
            |(input, shape): &(usize, Shape)| !runner.input_tensor(*input).is_ok_and(|old| old.shape() == shape);
        let is_resized = shapes.iter().any(is_new);
        runner.resize_inputs(shapes).map_err(runtime_error)?;
        if is_resized {
            runner.reset_variable_tensors();
        }
        Ok(runner)
    }
}

fn address<'a>(interpreter: &'a mut Interpreter, entry: &EntryPoint) -> rulite::Result<SignatureRunner<'a>> {
    match entry.key() {
        Some(key) => interpreter.signature(key),
        None => interpreter.main(),
    }
}

/// A tensor's value, or else its place: LiteRT lets a result be read before there is one.
fn read(interpreter: &Interpreter, index: usize) -> PyResult<TensorView<'_>> {
    interpreter.tensor(index).or_else(|_| interpreter.tensor_memory(index)).map_err(|error| match error {
        Error::NotPlaced(_) => value_error(format!("tensor {index} has no value until a run has succeeded")),
        Error::NotKept(_) => NotKept::new_err(explain(error)),
        other => value_error(other),
    })
}
