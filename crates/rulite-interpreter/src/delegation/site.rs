//! One subset on one delegate, as an operator of the engine.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rulite_cpu::internal::Subnormals;
use rulite_delegate::internal::{InputPlace, OutputPlace};
use rulite_delegate::{AsyncKernel, Delegate, DelegateKernel, DelegateResult, Invocation, Subset};
use rulite_graph::Node;
use rulite_kernels::{Error, EvalNode, Operator, PrepareNode, Result};
use rulite_tensor::{Shape, TensorInfo};

use super::buffers::Whereabouts;
use super::nested::{self, Fallback};
use super::offer::may_decide_shapes;
use super::{DelegateFailure, Reason, lock};
use crate::StepProfile;

pub(super) struct Site {
    pub(super) delegate: Arc<dyn Delegate>,
    pub(super) subgraph: usize,
    /// The file's nodes.
    pub(super) sources: Vec<usize>,
    /// The subset's inputs and outputs, by their indices in the subgraph.
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    whereabouts: Arc<Mutex<Whereabouts>>,
    state: Mutex<State>,
}

struct State {
    subset: Subset,
    kernel: Option<Box<dyn DelegateKernel>>,
    /// While the delegate cannot run the subset: why, and what runs it instead.
    fallback: Option<(Reason, Fallback)>,
    /// False after a failed run, until it is known who can do the next.
    is_prepared: bool,
    input_places: Vec<InputPlace>,
    output_places: Vec<OutputPlace>,
    is_profiled: bool,
    /// For each node, since profiling began.
    times: Vec<Duration>,
}

/// What the engine holds.
pub(super) struct Step(pub(super) Arc<Site>);

impl Operator for Step {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let (site, state) = (&*self.0, &mut *lock(&self.0.state));
        let _mode = Subnormals::kept();
        state.is_prepared = false;
        lock(&site.whereabouts).forget(site.subgraph, &site.outputs);

        let input_shapes = (0..site.inputs.len()).map(|position| Ok(node.input(position)?.shape.clone()));
        state.subset.reset_shapes(input_shapes.collect::<Result<Vec<_>>>()?);
        if site.delegate.flags().propagated_shapes() {
            site.propagate_shapes(&mut state.subset, node)?;
        }
        site.choose_kernel(state).map_err(Error::Other)?;
        for (position, &output) in state.subset.outputs().iter().enumerate() {
            state.subset.shape(output).map_or(Ok(()), |shape| node.set_output_shape(position, shape.clone()))?;
        }
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (site, state) = (&*self.0, &mut *lock(&self.0.state));
        let _mode = Subnormals::kept();
        let mut result = site.run(state, node);
        let kernel_failed = result.is_err() && state.fallback.is_none() && !site.delegate.flags().irreplaceable();
        if kernel_failed && site.choose_kernel(state).is_ok() && state.fallback.is_some() {
            // Its device is gone. The CPU's attempt fails in turn if the kernel had begun to write.
            result = site.run(state, node).or(result);
        }
        result.map_err(Error::Other)
    }
}

impl Site {
    pub(super) fn new(
        delegate: Arc<dyn Delegate>,
        subset: Subset,
        stand_in: &Node,
        whereabouts: Arc<Mutex<Whereabouts>>,
    ) -> Self {
        Self {
            delegate,
            subgraph: subset.source_subgraph(),
            sources: stand_in.sources.clone(),
            inputs: stand_in.inputs.iter().flatten().copied().collect(),
            outputs: stand_in.outputs.clone(),
            whereabouts,
            state: Mutex::new(State {
                times: vec![Duration::ZERO; subset.nodes().len()],
                subset,
                kernel: None,
                fallback: None,
                is_prepared: false,
                input_places: Vec::new(),
                output_places: Vec::new(),
                is_profiled: false,
            }),
        }
    }

    fn propagate_shapes(&self, subset: &mut Subset, node: &mut PrepareNode<'_>) -> Result<()> {
        let mut shapes = match nested::subset_shapes(subset, Vec::new()) {
            // An operator that only the delegate has: the shapes are for its kernel to tell.
            Err(crate::Error::Unclaimed(_)) => return Ok(()),
            shapes => shapes.map_err(crate::Error::nested)?,
        };
        if !self.delegate.flags().dynamic_tensors() && shapes.contains(&None) {
            // A shape may be among the inputs. Asking for its value has this node prepared again when it changes.
            let (mut values, mut unknown) = (Vec::new(), None);
            for (position, &input) in subset.inputs().iter().enumerate() {
                if may_decide_shapes(subset.tensors()[input].info.dtype) && !node.is_variable(position) {
                    match node.value(position) {
                        Ok(value) => values.push((position, value.to_tensor()?)),
                        Err(error) => unknown = Some(error),
                    }
                }
            }
            shapes = nested::subset_shapes(subset, values).map_err(crate::Error::nested)?;
            if let Some(needs_value) = unknown.filter(|_| shapes.contains(&None)) {
                return Err(needs_value);
            }
        }
        subset.set_shapes(shapes);
        Ok(())
    }

    /// Prepares the delegate's kernel, or else the CPU.
    fn choose_kernel(&self, state: &mut State) -> DelegateResult {
        // A kernel that fails must leave no shapes behind.
        let mut attempt = state.subset.clone();
        let Err(refusal) = self.prepare_kernel(&mut state.kernel, &mut attempt) else {
            (state.subset, state.fallback, state.is_prepared) = (attempt, None, true);
            return Ok(());
        };
        if self.delegate.flags().irreplaceable() {
            return Err(refusal);
        }
        let reason = Reason::of(&refusal);
        let mut fallback = match state.fallback.take() {
            Some((_, fallback)) => fallback,
            None => Fallback::new(&state.subset).map_err(|error| match error {
                crate::Error::Unclaimed(_) => crate::Error::Delegate { cause: refusal, on_cpu: Box::new(error) },
                error => error,
            })?,
        };
        fallback.prepare(&mut state.subset)?;
        (state.fallback, state.is_prepared) = (Some((reason, fallback)), true);
        Ok(())
    }

    fn prepare_kernel(&self, kernel: &mut Option<Box<dyn DelegateKernel>>, subset: &mut Subset) -> DelegateResult {
        for tensor in subset.cutout().graph.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors) {
            tensor.try_view()?;
        }
        let kernel = match kernel {
            Some(kernel) => kernel,
            None => kernel.insert(self.delegate.kernel(subset)?),
        };
        kernel.prepare(subset)?;
        if !self.delegate.flags().dynamic_tensors() && subset.outputs().iter().any(|&it| subset.shape(it).is_none()) {
            return Err("an output's shape depends on data, and it takes no dynamic tensors".into());
        }
        Ok(())
    }

    fn run(&self, state: &mut State, node: &mut EvalNode<'_>) -> DelegateResult {
        if !state.is_prepared {
            self.choose_kernel(state)?;
        }
        let result = self.invoke(state, node);
        state.is_prepared = result.is_ok();
        state.input_places.clear();
        state.output_places.clear();
        result
    }

    fn invoke(&self, state: &mut State, node: &mut EvalNode<'_>) -> DelegateResult {
        let State { subset, kernel, fallback, input_places, output_places, is_profiled, times, .. } = state;
        let whereabouts = &mut *lock(&self.whereabouts);
        input_places.extend(self.inputs.iter().map(|&input| whereabouts.input((self.subgraph, input))));
        output_places.extend(self.outputs.iter().map(|&output| whereabouts.output((self.subgraph, output))));

        let kernel: &mut dyn DelegateKernel = match fallback {
            Some((_, fallback)) => fallback,
            None => kernel.as_deref_mut().ok_or("it has no kernel")?,
        };
        let times = is_profiled.then_some(&mut times[..]);
        kernel.invoke(&mut Invocation::new(node, input_places, output_places, times))?;

        for (position, (place, &output)) in output_places.iter_mut().zip(&self.outputs).enumerate() {
            let Some(handle) = place.left_in.take() else {
                whereabouts.forget(self.subgraph, &[output]);
                continue;
            };
            if subset.shape(subset.outputs()[position]).is_none() {
                return Err(format!("it left output {position} in a buffer, but gave it no shape in `prepare`").into());
            }
            whereabouts.settle((self.subgraph, output), handle, node.output(position)?)?;
        }
        Ok(())
    }

    /// The subset in its present shapes, and a kernel that runs it asynchronously.
    pub(super) fn async_kernel(&self) -> DelegateResult<(Subset, Box<dyn AsyncKernel>)> {
        match &mut *lock(&self.state) {
            State { fallback: Some((reason, _)), .. } => Err(format!("the delegate failed: {}", reason.text).into()),
            State { kernel: Some(kernel), is_prepared: true, subset, .. } => {
                Ok((subset.clone(), kernel.async_kernel()?))
            }
            _ => Err("the delegate's kernel is not prepared".into()),
        }
    }

    pub(super) fn failure(&self) -> Option<DelegateFailure> {
        let Reason { text: reason, cure } = lock(&self.state).fallback.as_ref()?.0.clone();
        let delegate = self.delegate.name().to_owned();
        Some(DelegateFailure { delegate, subgraph: self.subgraph, nodes: self.sources.clone(), reason, cure })
    }

    pub(super) fn set_profiling(&self, on: bool) {
        let mut state = lock(&self.state);
        state.is_profiled = on && self.delegate.flags().operator_profiling();
        if on {
            state.times.fill(Duration::ZERO);
        }
    }

    /// The parts of this site's `step`, if its kernel has timed them.
    pub(super) fn node_profiles(&self, step: &StepProfile) -> Option<Vec<StepProfile>> {
        let State { subset, fallback, times, .. } = &*lock(&self.state);
        let info = |&tensor: &usize| {
            let stored = &subset.tensors()[tensor].info;
            stored.with_shape(Shape::clone(subset.shape(tensor).unwrap_or(&stored.shape)))
        };
        let describe = |(node, &time): (&Node, &Duration)| {
            let inputs: Vec<TensorInfo> = node.inputs.iter().flatten().map(info).collect();
            let outputs: Vec<TensorInfo> = node.outputs.iter().map(info).collect();
            let sizes = inputs.iter().chain(&outputs).filter_map(|info| info.byte_len().ok()?);
            StepProfile {
                subgraph: self.subgraph,
                operator: format!("{} on {}", node.op, self.delegate.name()),
                is_delegated: true,
                sources: node.sources.clone(),
                constant_inputs: node
                    .inputs
                    .iter()
                    .flatten()
                    .map(|&it| subset.tensors()[it].constant.is_some())
                    .collect(),
                bytes_moved: sizes.fold(0, |sum, size| sum.saturating_add(size as u64)),
                inputs,
                outputs,
                runs: step.runs,
                time,
                multiply_adds: 0,
                reason: step.reason,
            }
        };
        let times_its_nodes = self.delegate.flags().operator_profiling() && fallback.is_none() && step.runs > 0;
        times_its_nodes.then(|| subset.nodes().iter().zip(times).map(describe).collect())
    }
}
