use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Instant;

use rulite_cpu::internal::Subnormals;
use rulite_cpu::{ContextError, CpuContext};
use rulite_kernels::internal::{Argument, Update};
use rulite_tensor::Shape;
use rulite_tensor::internal::recycle;

use crate::delegation::Delegation;
use crate::engine::Engine;
use crate::frame::Frame;
use crate::interrupt::Watch;
use crate::links::Links;
use crate::ports::Inputs;
use crate::program::Program;
use crate::{Canceller, EntryPoint, Error, InterpreterBuilder, InterpreterOptions, Limits, Model, Result, unclaimed};

/// Runs a model: write the inputs, [`invoke`](Self::invoke), read the outputs.
///
/// It is always ready to run, also after a failure. Inputs keep their values from one run to the next.
///
/// ```no_run
/// # use rulite_interpreter as rulite;
/// # let frames: [&[f32]; 0] = [];
/// let model = rulite::Model::from_file("mobilenet.tflite")?;
/// let mut interpreter = rulite::Interpreter::new(&model)?;
/// for pixels in frames {
///     interpreter.input_mut::<f32>(0)?.copy_from_slice(pixels);
///     interpreter.invoke()?;
///     let scores: &[f32] = interpreter.output(0)?;
/// }
/// # Ok::<(), rulite::Error>(())
/// ```
///
/// It can be sent to another thread. To run a model on several at once, call [`Model::run`], or give each thread an
/// interpreter of the same [`Model`]: they share their packed weights.
pub struct Interpreter {
    pub(crate) program: Arc<Program>,
    pub(crate) engine: Engine,
    pub(crate) delegation: Delegation,
    /// The position of the entry point that the methods address.
    pub(crate) entry: usize,
    /// For each subgraph, its inputs; none until it is first used as an entry point.
    pub(crate) inputs: Vec<Inputs>,
    pub(crate) links: Links,
    arguments: Vec<Argument<'static>>,
}

impl Interpreter {
    /// An interpreter of a model's main subgraph, with one thread and the default settings.
    pub fn new(model: &Model) -> Result<Self> {
        Self::builder(model).build()
    }

    /// Starts from the settings of [`new`](Self::new).
    pub fn builder(model: &Model) -> InterpreterBuilder {
        InterpreterBuilder::new(Arc::clone(&model.program))
    }

    pub(crate) fn start(
        program: Arc<Program>,
        engine: Engine,
        delegation: Delegation,
        entry: usize,
        shapes: &[(usize, Shape)],
    ) -> Result<Self> {
        let inputs = engine.graph.subgraphs.iter().map(|_| Inputs::default()).collect();
        let mut interpreter =
            Self { program, engine, delegation, entry, inputs, links: Links::default(), arguments: Vec::new() };
        interpreter.open(interpreter.subgraph(), shapes)?;
        interpreter.prepare()?;
        Ok(interpreter)
    }

    /// Allocates a subgraph's inputs, in their stored shapes but for the given tensors.
    fn open(&mut self, subgraph: usize, shapes: &[(usize, Shape)]) -> Result<()> {
        self.inputs[subgraph] =
            Inputs::new(&self.engine.graph.subgraphs[subgraph], shapes, &mut self.engine.state.memory)?;
        Ok(())
    }

    /// Prepares the entry point for the shapes that its inputs have.
    pub(crate) fn prepare(&mut self) -> Result<()> {
        let subgraph = self.subgraph();
        with_arguments(subgraph, &self.inputs[subgraph], &mut self.links, &mut self.arguments, |arguments, updates| {
            self.engine.runtime().with_frame(subgraph, |frame, runtime| runtime.make_ready(frame, arguments, updates))
        })
    }

    /// The entry point that this runs, with the names of its inputs and outputs.
    pub fn entry_point(&self) -> &EntryPoint {
        &self.program.entry_points[self.entry]
    }

    pub(crate) fn subgraph(&self) -> usize {
        self.entry_point().subgraph()
    }

    pub(crate) fn frame(&self) -> Option<&Frame> {
        self.engine.state.frames[self.subgraph()].as_deref()
    }

    /// This interpreter, addressing another signature for as long as the result lives. Signatures share resource
    /// variables and tables. Each keeps its own inputs and results, and is prepared when it is first resized or run.
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # let model = rulite::Model::from_file("model.tflite")?;
    /// # let mut interpreter = rulite::Interpreter::new(&model)?;
    /// let mut decode = interpreter.signature("decode")?;
    /// decode.input_mut::<i32>("token")?.fill(7);
    /// decode.invoke()?;
    /// let logits: &[f32] = decode.output("logits")?;
    /// # Ok::<(), rulite::Error>(())
    /// ```
    pub fn signature(&mut self, key: &str) -> Result<SignatureRunner<'_>> {
        self.address(self.program.signature(key)?)
    }

    /// [`signature`](Self::signature) for the main subgraph, from an interpreter that addresses another one.
    pub fn main(&mut self) -> Result<SignatureRunner<'_>> {
        self.address(0)
    }

    pub(crate) fn address(&mut self, entry: usize) -> Result<SignatureRunner<'_>> {
        self.open_once(self.program.entry_points[entry].subgraph())?;
        Ok(SignatureRunner { previous: std::mem::replace(&mut self.entry, entry), interpreter: self })
    }

    pub(crate) fn open_once(&mut self, subgraph: usize) -> Result<()> {
        if self.inputs[subgraph].is_open {
            return Ok(());
        }
        unclaimed::check(&self.engine.graph, [subgraph], self.engine.settings.registry())?;
        self.open(subgraph, &[])
    }

    /// Runs the model on the inputs as they are.
    pub fn invoke(&mut self) -> Result<()> {
        self.with_buffers(|this| this.run(None))
    }

    /// [`invoke`](Self::invoke), but fails with [`Error::DeadlineExceeded`] rather than start a step after `deadline`.
    /// This is the guard against a model that loops for ever.
    pub fn invoke_until(&mut self, deadline: Instant) -> Result<()> {
        let mut watch = || if Instant::now() < deadline { Ok(()) } else { Err(Error::DeadlineExceeded) };
        self.with_buffers(|this| this.run(Some(&mut watch)))
    }

    /// [`invoke`](Self::invoke), but asks `goes_on` before each step, on this thread, and fails with
    /// [`Error::Cancelled`] once it says no.
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # let model = rulite::Model::from_file("model.tflite")?;
    /// # let mut interpreter = rulite::Interpreter::new(&model)?;
    /// # let (budget, window_is_closed) = (std::time::Duration::ZERO, || false);
    /// let start = std::time::Instant::now();
    /// match interpreter.invoke_while(|| start.elapsed() < budget && !window_is_closed()) {
    ///     Err(rulite::Error::Cancelled) => println!("stopped; the interpreter can run again"),
    ///     other => other?,
    /// }
    /// # Ok::<(), rulite::Error>(())
    /// ```
    pub fn invoke_while(&mut self, mut goes_on: impl FnMut() -> bool) -> Result<()> {
        let mut watch = || if goes_on() { Ok(()) } else { Err(Error::Cancelled) };
        self.with_buffers(|this| this.run(Some(&mut watch)))
    }

    fn run(&mut self, watch: Option<Watch<'_>>) -> Result<()> {
        let subgraph = self.subgraph();
        let _span = tracing::debug_span!("invoke", subgraph).entered();
        self.engine.state.interrupt.start_run();
        self.engine.follow_thread_count();
        let _hold = self.engine.cpu.hold_threads();

        let (inputs, links) = (&mut self.inputs[subgraph], &mut self.links);
        let mut runtime = self.engine.runtime();
        runtime.watch = watch.map(|watch| watch as Watch<'_>);
        runtime.with_frame(subgraph, |frame, runtime| {
            let list = &mut self.arguments;
            with_arguments(subgraph, inputs, links, list, |arguments, updates| {
                runtime.make_ready(frame, arguments, updates)?;
                let _mode = Subnormals::flushed();
                frame.run(arguments, runtime)
            })?;
            if !links.is_empty() {
                // No state is copied to unless all results fit.
                links.check(frame)?;
                let finish =
                    |arguments: &mut [Argument<'_>], _: &_| frame.finish_updates(arguments).map_err(Error::of_call);
                with_arguments(subgraph, inputs, links, list, finish)?;
                links.collect(frame)?;
            }
            frame.finish(&mut inputs.tensors)
        })
    }

    /// A handle with which another thread can stop a run.
    pub fn canceller(&self) -> Canceller {
        self.engine.state.interrupt.canceller()
    }

    /// The context whose threads and packed weights this uses.
    pub fn context(&self) -> &CpuContext {
        self.engine.cpu.context()
    }

    /// Uses at most this many of the context's threads, from the next run on. To have more than the context does, call
    /// [`CpuContext::set_threads`] too.
    pub fn set_threads(&mut self, threads: usize) -> Result<()> {
        if threads == 0 {
            return Err(ContextError::NoThreads.into());
        }
        self.engine.thread_limit = threads;
        Ok(())
    }

    /// The options that this was built with.
    #[doc(hidden)]
    pub fn options(&self) -> &InterpreterOptions {
        &self.engine.settings.options
    }

    /// The limits that this was built with.
    #[doc(hidden)]
    pub fn limits(&self) -> Limits {
        self.engine.settings.limits
    }
}

/// Lends `work` an entry point's arguments and updates. `list` is only there to lend its capacity.
#[inline]
fn with_arguments(
    subgraph: usize,
    inputs: &Inputs,
    links: &mut Links,
    list: &mut Vec<Argument<'static>>,
    work: impl FnOnce(&mut [Argument<'_>], &[Update]) -> Result<()>,
) -> Result<()> {
    let mut arguments: Vec<Argument<'_>> = recycle(std::mem::take(list));
    arguments.extend(inputs.tensors.iter().map(|input| Argument::Shared(input.view())));
    let updates = links.lend(subgraph, &mut arguments);
    let result = work(&mut arguments, updates);
    *list = recycle(arguments);
    result
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interpreter").field("entry_point", self.entry_point()).finish_non_exhaustive()
    }
}

/// An [`Interpreter`] whose inputs, outputs and `invoke` are those of one signature, from [`Interpreter::signature`].
#[derive(Debug)]
pub struct SignatureRunner<'a> {
    interpreter: &'a mut Interpreter,
    previous: usize,
}

impl Deref for SignatureRunner<'_> {
    type Target = Interpreter;

    fn deref(&self) -> &Interpreter {
        self.interpreter
    }
}

impl DerefMut for SignatureRunner<'_> {
    fn deref_mut(&mut self) -> &mut Interpreter {
        self.interpreter
    }
}

impl Drop for SignatureRunner<'_> {
    fn drop(&mut self) {
        // The caller may have put another interpreter in this one's place.
        let Interpreter { program, inputs, entry, .. } = &mut *self.interpreter;
        if program.entry_points.get(self.previous).is_some_and(|previous| inputs[previous.subgraph()].is_open) {
            *entry = self.previous;
        }
    }
}
