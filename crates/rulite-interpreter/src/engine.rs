//! Runs a graph's subgraphs, on the caller's behalf and on that of control flow.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rulite_cpu::{Arithmetic, Cpu};
use rulite_graph::internal::{Graph, Subgraph};
use rulite_kernels::Registry;
use rulite_kernels::internal::{Account, Argument, ResourceStore, Resources, Subgraphs, Update};
use rulite_tensor::{Shape, TensorInfo, TensorView};

use crate::frame::Frame;
use crate::interrupt::{Interrupt, Watch};
use crate::limits::Given;
use crate::memory::Memory;
use crate::{Error, InterpreterOptions, Limits, Result};

/// What is fixed when an interpreter is built.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) options: InterpreterOptions,
    pub(crate) limits: Limits,
    pub(crate) arithmetic: Arithmetic,
    /// `None` for rulite's own operators.
    pub(crate) registry: Option<Arc<Registry>>,
    /// The subgraph that the options' kept tensors are in.
    pub(crate) first_subgraph: usize,
}

impl Settings {
    pub(crate) fn registry(&self) -> &Registry {
        self.registry.as_deref().unwrap_or_else(|| Registry::builtin())
    }

    pub(crate) fn registry_mut(&mut self) -> &mut Registry {
        Arc::make_mut(self.registry.get_or_insert_with(|| Arc::new(Registry::builtin().clone())))
    }

    /// Whether the options ask for a tensor to be readable after a run.
    pub(crate) fn keeps(&self, subgraph: usize, tensor: usize) -> bool {
        self.options.preserve_all_tensors()
            || (subgraph == self.first_subgraph && self.options.kept_tensors().binary_search(&tensor).is_ok())
    }
}

pub(crate) struct Engine {
    pub(crate) graph: Arc<Graph>,
    pub(crate) settings: Settings,
    pub(crate) cpu: Cpu,
    pub(crate) thread_limit: usize,
    pub(crate) state: State,
}

/// What running changes.
pub(crate) struct State {
    /// One for each subgraph, made on first use, and out of its place while it is in use.
    pub(crate) frames: Vec<Option<Box<Frame>>>,
    pub(crate) resources: ResourceStore,
    pub(crate) memory: Memory,
    pub(crate) given: Given,
    pub(crate) interrupt: Interrupt,
    /// While profiling is on, the time of all steps so far.
    pub(crate) profiled_time: Option<Duration>,
    /// Whether frames stop once they know their shapes. They can then never run.
    pub(crate) wants_only_shapes: bool,
    /// Counts preparations that no other one caused.
    round: u64,
    /// For each subgraph, the round in which it was last prepared.
    prepared_in: Vec<u64>,
}

impl Engine {
    pub(crate) fn new(graph: Arc<Graph>, settings: Settings, cpu: Cpu, thread_limit: usize) -> Self {
        let account = Account::with_limit(settings.limits.memory());
        let state = State {
            frames: graph.subgraphs.iter().map(|_| None).collect(),
            resources: ResourceStore::with_account(account.share()),
            memory: Memory::new(account),
            given: Given::default(),
            interrupt: Interrupt::default(),
            profiled_time: None,
            wants_only_shapes: false,
            round: 0,
            prepared_in: vec![0; graph.subgraphs.len()],
        };
        Self { graph, settings, cpu, thread_limit, state }
    }

    /// Catches up with a change of the thread count. Frames notice it, and prepare again.
    pub(crate) fn follow_thread_count(&mut self) {
        if self.cpu.context().usable_threads(self.thread_limit) != self.cpu.threads() {
            self.cpu = self.cpu.context().cpu(self.thread_limit);
        }
    }

    /// The shape of each tensor of a subgraph, unless it depends on data. Inputs that `shapes` omits have the stored ones.
    pub(crate) fn into_shapes(mut self, subgraph: usize, shapes: &[(usize, Shape)]) -> Result<Vec<Option<Shape>>> {
        let (graph, shapes) = (Arc::clone(&self.graph), HashMap::<_, _>::from_iter(shapes.iter().cloned()));
        let Subgraph { inputs, tensors, .. } = &graph.subgraphs[subgraph];
        let argument =
            |&input: &usize| tensors[input].info.with_shape(shapes.get(&input).unwrap_or(&tensors[input].info.shape));
        let arguments = Vec::from_iter(inputs.iter().map(argument));
        arguments.iter().try_for_each(|argument| argument.byte_len().map(drop))?;
        self.state.given.note_inputs(arguments.iter());
        self.state.wants_only_shapes = true;
        self.runtime().with_frame(subgraph, |frame, runtime| {
            runtime.start_round();
            frame.prepare(&Vec::from_iter(&arguments), &[], runtime)?;
            Ok((0..tensors.len()).map(|tensor| Some(frame.static_info(tensor)?.shape.clone())).collect())
        })
    }

    pub(crate) fn runtime(&mut self) -> Runtime<'_> {
        let Self { graph, settings, cpu, state, .. } = self;
        Runtime { graph, settings, cpu, state, watch: None, depth: 0 }
    }
}

/// An engine at work, as a frame and its operators see it.
pub(crate) struct Runtime<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) settings: &'a Settings,
    pub(crate) cpu: &'a Cpu,
    pub(crate) state: &'a mut State,
    pub(crate) watch: Option<Watch<'a>>,
    /// How many frames are in use.
    depth: usize,
}

impl Runtime<'_> {
    /// Lends `work` a subgraph's frame.
    pub(crate) fn with_frame<T>(
        &mut self,
        subgraph: usize,
        work: impl FnOnce(&mut Frame, &mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut frame = self.enter(subgraph)?;
        let result = work(&mut frame, self);
        self.leave(frame);
        result
    }

    /// A subgraph that calls itself finds its place empty, and gets a second frame.
    fn enter(&mut self, subgraph: usize) -> Result<Box<Frame>> {
        let limit = self.settings.limits.nesting();
        if self.depth > limit {
            return Err(Error::NestingLimit { subgraph, limit });
        }
        let frame = self.state.frames[subgraph].take().map_or_else(|| Frame::new(subgraph, self), Ok)?;
        self.depth += 1;
        Ok(frame)
    }

    #[inline(never)]
    fn leave(&mut self, frame: Box<Frame>) {
        self.depth -= 1;
        let subgraph = frame.subgraph;
        self.state.frames[subgraph] = Some(frame);
    }

    /// Starts a preparation in which each subgraph can be prepared once.
    pub(crate) fn start_round(&mut self) {
        self.state.round += 1;
    }

    /// Prepares a frame for these arguments and updates, unless it is.
    #[inline(never)]
    pub(crate) fn make_ready(
        &mut self,
        frame: &mut Frame,
        arguments: &[Argument<'_>],
        updates: &[Update],
    ) -> Result<()> {
        if !frame.is_ready_for(infos(arguments), updates, self) {
            if self.depth == 1 {
                self.state.given.note_inputs(infos(arguments));
            }
            self.start_round();
            self.state.prepared_in[frame.subgraph] = self.state.round;
            frame.prepare(&Vec::from_iter(infos(arguments)), updates, self)?;
            rulite_cpu::internal::finish_packing(self.cpu.context());
        }
        Ok(())
    }

    /// [`enter`](Self::enter), for an operator.
    #[inline(never)]
    fn enter_callee<'i>(
        &mut self,
        subgraph: usize,
        arguments: impl Iterator<Item = &'i TensorInfo>,
    ) -> rulite_kernels::Result<Box<Frame>> {
        self.check_arguments(subgraph, arguments)?;
        self.enter(subgraph).map_err(Error::nested)
    }

    /// The shapes of a subgraph's results as its frame has them, or all unknown.
    #[inline(never)]
    fn result_shapes(&self, subgraph: usize, frame: Option<&Frame>) -> Vec<Option<Shape>> {
        let shape = |&output: &usize| Some(frame?.static_info(output)?.shape.clone());
        self.graph.subgraphs[subgraph].outputs.iter().map(shape).collect()
    }

    fn check_arguments<'i>(
        &self,
        subgraph: usize,
        arguments: impl Iterator<Item = &'i TensorInfo>,
    ) -> rulite_kernels::Result<()> {
        let Subgraph { inputs, tensors, .. } = self.definition(subgraph)?;
        if arguments.map(|argument| argument.dtype).eq(inputs.iter().map(|&input| tensors[input].info.dtype)) {
            return Ok(());
        }
        Err(rulite_kernels::Error::Invalid(format!("subgraph {subgraph} takes arguments of another number or type")))
    }
}

impl Subgraphs for Runtime<'_> {
    fn definition(&self, subgraph: usize) -> rulite_kernels::Result<&Subgraph> {
        let missing = || rulite_kernels::Error::Invalid(format!("there is no subgraph {subgraph}"));
        self.graph.subgraphs.get(subgraph).ok_or_else(missing)
    }

    fn prepare(
        &mut self,
        subgraph: usize,
        arguments: &[&TensorInfo],
        updates: &[Update],
    ) -> rulite_kernels::Result<Vec<Option<Shape>>> {
        self.definition(subgraph)?;
        let frame = self.state.frames[subgraph].as_deref();
        let is_ready = frame.is_some_and(|frame| frame.is_ready_for(arguments.iter().copied(), updates, self));
        if !is_ready && std::mem::replace(&mut self.state.prepared_in[subgraph], self.state.round) == self.state.round {
            // A second caller in one round must wait for the run, or nested ones would take exponential time.
            return Ok(self.result_shapes(subgraph, None));
        }
        let mut frame = self.enter_callee(subgraph, arguments.iter().copied())?;
        let result = if is_ready { Ok(()) } else { frame.prepare(arguments, updates, self) };
        let result = result.map(|()| self.result_shapes(subgraph, Some(&frame))).map_err(Error::nested);
        self.leave(frame);
        result
    }

    fn call(
        &mut self,
        subgraph: usize,
        arguments: &mut [Argument<'_>],
        updates: &[Update],
        receive: &mut dyn FnMut(usize, TensorView<'_>) -> rulite_kernels::Result<()>,
    ) -> rulite_kernels::Result<()> {
        let mut frame = self.enter_callee(subgraph, infos(arguments))?;
        let result = self.make_ready(&mut frame, arguments, updates).and_then(|()| frame.run(arguments, self));
        let result = result.map_err(Error::nested).and_then(|()| frame.show_results(arguments, receive));
        let result = result.and_then(|()| frame.finish_updates(arguments));
        self.leave(frame);
        result
    }

    fn release(&mut self, subgraph: usize) {
        if let Some(Some(frame)) = self.state.frames.get_mut(subgraph) {
            frame.release_arena();
        }
    }

    fn resources(&mut self) -> &mut dyn Resources {
        &mut self.state.resources
    }

    fn account(&self) -> Account {
        self.state.memory.account.share()
    }
}

fn infos<'a>(arguments: &'a [Argument<'_>]) -> impl Iterator<Item = &'a TensorInfo> {
    arguments.iter().filter_map(|argument| Some(argument.view()?.info()))
}
