//! Interpreters of subsets: for delegates that want one, and for falling back on the CPU.

use std::sync::Arc;

use rulite_cpu::CpuContext;
use rulite_delegate::internal::Cutout;
use rulite_delegate::{DelegateKernel, DelegateResult, Invocation, Subset};
use rulite_graph::internal::{Graph, Subgraph};
use rulite_tensor::{Shape, Tensor};

use crate::engine::Settings;
use crate::program::Program;
use crate::{Interpreter, InterpreterBuilder, Result};

/// The interpreter that subsets are cut from.
pub(super) struct Host<'a> {
    pub(super) settings: &'a Settings,
    pub(super) context: &'a CpuContext,
    pub(super) thread_limit: usize,
}

impl Host<'_> {
    /// Wraps what [`Subgraph::extract`] took from a subgraph of `graph`.
    pub(super) fn subset(&self, graph: &Graph, subgraph: usize, extracted: (Subgraph, Vec<usize>)) -> Subset {
        let (part, source_tensors) = extracted;
        let program = Arc::new(Program::new(graph.with_main(part)));
        // What the host keeps are outputs here.
        let options = &self.settings.options;
        let options = options.clone().with_fusion_disabled(options.fusion_disabled());
        let settings = Settings {
            options: options.with_preserve_all_tensors(false).with_kept_tensors([]),
            ..self.settings.clone()
        };
        Subset::new(Cutout {
            graph: Arc::clone(&program.lowered),
            source_subgraph: subgraph,
            source_tensors,
            arithmetic: settings.arithmetic,
            builder: Box::new(
                InterpreterBuilder::with_settings(program, settings).context(self.context).threads(self.thread_limit),
            ),
        })
    }
}

impl Interpreter {
    /// Starts an interpreter of a delegate's subset, with the inputs and outputs of the subset in its present shapes,
    /// and the operators, context and settings of the interpreter that the subset is from.
    pub fn subset_builder(subset: &Subset) -> InterpreterBuilder {
        let builder = subset.cutout().builder.downcast_ref::<InterpreterBuilder>();
        let builder = builder.expect("`Host::subset` makes every subset").clone();
        input_shapes(subset).fold(builder, |builder, (position, shape)| builder.input_shape(position, shape))
    }
}

fn input_shapes(subset: &Subset) -> impl Iterator<Item = (usize, Shape)> {
    subset.inputs().iter().enumerate().filter_map(|(position, &input)| Some((position, subset.shape(input)?.clone())))
}

/// The shapes of a subset's tensors, given those of its inputs and the values of the inputs at some positions.
pub(super) fn subset_shapes(subset: &Subset, values: Vec<(usize, Tensor)>) -> Result<Vec<Option<Shape>>> {
    let mut builder = Interpreter::subset_builder(subset);
    if !values.is_empty() {
        let mut graph = Graph::clone(&subset.cutout().graph);
        let Subgraph { tensors, nodes, inputs, .. } = &mut graph.subgraphs[0];
        for (position, value) in values {
            // The input keeps its position, but its readers get a constant instead.
            let (input, constant) = (Some(inputs[position]), Some(tensors.len()));
            tensors.push(value.into());
            nodes.iter_mut().flat_map(|node| &mut node.inputs).filter(|it| **it == input).for_each(|it| *it = constant);
        }
        builder.program = Arc::new(Program::new(graph));
    }
    let mut shapes = builder.shapes()?;
    shapes.truncate(subset.tensors().len());
    Ok(shapes)
}

/// Runs a subset on the CPU after all.
pub(super) struct Fallback(Interpreter);

impl Fallback {
    pub(super) fn new(subset: &Subset) -> Result<Self> {
        Interpreter::subset_builder(subset).build().map(Self)
    }
}

impl DelegateKernel for Fallback {
    fn prepare(&mut self, subset: &mut Subset) -> DelegateResult {
        self.0.resize_inputs(input_shapes(subset))?;
        for (position, port) in self.0.entry_point().outputs().iter().enumerate() {
            if let Some(info) = self.0.tensor_info(port.tensor()) {
                subset.set_output_shape(position, info.shape.clone())?;
            }
        }
        Ok(())
    }

    fn invoke(&mut self, invocation: &mut Invocation<'_>) -> DelegateResult {
        let graph = Arc::clone(&self.0.program.lowered);
        let Subgraph { tensors, inputs, outputs, .. } = &graph.subgraphs[0];
        let mut variables = Vec::new();
        for (position, &input) in inputs.iter().enumerate() {
            if tensors[input].is_variable {
                let variable = invocation.variable(position)?;
                self.0.set_input(position, variable.view())?;
                variables.push((position, variable));
            } else {
                self.0.set_input(position, invocation.input(position)?)?;
            }
        }
        self.0.invoke()?;
        for (position, variable) in variables {
            variable.into_bytes().copy_from_slice(self.0.input_tensor(position)?.bytes());
        }
        (0..outputs.len()).try_for_each(|position| invocation.assign_output(position, self.0.output_tensor(position)?))
    }
}
