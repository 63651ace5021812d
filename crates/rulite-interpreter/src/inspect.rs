//! Where an interpreter's time and memory go.

use std::time::Duration;

use rulite_tensor::TensorInfo;

use crate::Interpreter;

/// One step of the execution plan, with what the profiler has seen of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepProfile {
    /// The index of its subgraph.
    pub subgraph: usize,
    /// The name of its operator, or of the fusion that made it.
    pub operator: String,
    /// Whether a delegate runs it.
    pub is_delegated: bool,
    /// The file's nodes that it stands for.
    pub sources: Vec<usize>,
    /// Its inputs, as they last were, without those that are left out.
    pub inputs: Vec<TensorInfo>,
    /// For each of those, whether it is a constant.
    pub constant_inputs: Vec<bool>,
    /// Its outputs, as they last were.
    pub outputs: Vec<TensorInfo>,
    /// How often it ran while profiling was on.
    pub runs: u64,
    /// The time of all those runs, less that of the steps of subgraphs that it called.
    pub time: Duration,
    /// The size of its inputs and outputs, but for strings and variants.
    pub bytes_moved: u64,
    /// The multiply-adds of one run, for operators that declare them.
    pub multiply_adds: u64,
    /// Why it is a step of its own, and no part of the one before. The words are for people, and may change.
    pub reason: &'static str,
}

/// A stretch of the arena, and when it is in use. Views and in-place results overlap the tensors that they come from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArenaSlot {
    /// The tensor's index, which is past the file's if a rewrite made it; `None` for a step's working memory.
    pub tensor: Option<usize>,
    /// Where it starts.
    pub offset: usize,
    /// How long it is.
    pub bytes: usize,
    /// The first step that needs it, by position among the steps of the entry point's subgraph.
    pub first_step: usize,
    /// The last one.
    pub last_step: usize,
}

impl Interpreter {
    /// Starts or stops timing each step. Starting forgets earlier times.
    pub fn set_profiling(&mut self, on: bool) {
        self.delegation.set_profiling(on);
        self.engine.state.profiled_time = on.then_some(Duration::ZERO);
        if on {
            self.engine.state.frames.iter_mut().flatten().for_each(|frame| frame.forget_times());
        }
    }

    /// The steps of every subgraph that has been prepared, in order. Nodes that need no step are missing: those that were
    /// evaluated in advance, and those whose outputs are views or empty.
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # let model = rulite::Model::from_file("model.tflite")?;
    /// # let mut interpreter = rulite::Interpreter::new(&model)?;
    /// interpreter.set_profiling(true);
    /// interpreter.invoke()?;
    /// for step in interpreter.profile() {
    ///     println!("{:20} {:?}", step.operator, step.time);
    /// }
    /// # Ok::<(), rulite::Error>(())
    /// ```
    pub fn profile(&self) -> Vec<StepProfile> {
        let frames = self.engine.state.frames.iter().flatten();
        self.delegation.detail(frames.flat_map(|frame| frame.profile(&self.engine.graph)))
    }

    /// The size of the arenas of all subgraphs that have been prepared. Inputs, variables and dynamic tensors lie outside.
    pub fn arena_bytes(&self) -> usize {
        self.engine.state.frames.iter().flatten().map(|frame| frame.arena_bytes()).sum()
    }

    /// The most bytes that are alive at one step, summed over the same arenas. No layout could be smaller.
    pub fn arena_lower_bound_bytes(&self) -> usize {
        self.engine.state.frames.iter().flatten().map(|frame| frame.arena_lower_bound_bytes).sum()
    }

    /// The layout of the entry point's arena.
    pub fn arena_slots(&self) -> Vec<ArenaSlot> {
        self.frame().map_or_else(Vec::new, |frame| frame.arena_slots(&self.engine.graph))
    }
}
