use std::any::Any;
use std::fmt;
use std::sync::Arc;

use rulite_graph::internal::{Graph, Subgraph};
use rulite_graph::{Node, TensorDef};
use rulite_kernels::Arithmetic;
use rulite_tensor::Shape;

use crate::DelegateResult;

/// Claimed nodes that one kernel runs, as a small graph of their own. It is cheap to clone, and can be kept.
///
/// Its tensors are numbered from 0; [`source_tensor`](Self::source_tensor) gives their indices in the model.
#[derive(Clone)]
pub struct Subset {
    cutout: Arc<Cutout>,
    shapes: Vec<Option<Shape>>,
}

/// What never changes about a subset.
pub struct Cutout {
    /// Subgraph 0 is the subset. Those that it calls keep their indices, and the rest are empty.
    pub graph: Arc<Graph>,
    /// The subgraph that it was cut from.
    pub source_subgraph: usize,
    /// The index there of each tensor.
    pub source_tensors: Vec<usize>,
    /// How quantized results are to be rounded.
    pub arithmetic: Arithmetic,
    /// The builder of an interpreter of it: a type that this crate cannot name.
    pub builder: Box<dyn Any + Send + Sync>,
}

impl Subset {
    #[doc(hidden)]
    pub fn new(cutout: Cutout) -> Self {
        Self { shapes: vec![None; cutout.source_tensors.len()], cutout: Arc::new(cutout) }
    }

    #[doc(hidden)]
    pub fn cutout(&self) -> &Cutout {
        &self.cutout
    }

    /// Forgets all shapes but the constants', and gives the inputs these.
    #[doc(hidden)]
    pub fn reset_shapes(&mut self, inputs: Vec<Shape>) {
        let Subgraph { tensors, inputs: indices, .. } = &self.cutout.graph.subgraphs[0];
        self.shapes =
            tensors.iter().map(|tensor| tensor.constant.as_ref().map(|_| tensor.info.shape.clone())).collect();
        indices.iter().zip(inputs).for_each(|(&input, shape)| self.shapes[input] = Some(shape));
    }

    /// Takes one for each tensor.
    #[doc(hidden)]
    pub fn set_shapes(&mut self, shapes: Vec<Option<Shape>>) {
        self.shapes = shapes;
    }

    /// The nodes, in an order in which they can run.
    pub fn nodes(&self) -> &[Node] {
        &self.graph().nodes
    }

    /// The tensors that the nodes use, weights included. Their shapes are the stored ones: see [`shape`](Self::shape).
    pub fn tensors(&self) -> &[TensorDef] {
        &self.graph().tensors
    }

    /// The tensors that each run supplies, in the order of an [`Invocation`](crate::Invocation). None is a constant.
    pub fn inputs(&self) -> &[usize] {
        &self.graph().inputs
    }

    /// The tensors that each run must deliver, in the order of an [`Invocation`](crate::Invocation).
    pub fn outputs(&self) -> &[usize] {
        &self.graph().outputs
    }

    /// A tensor's present shape, if it is known: always for constants and inputs, and for the rest if
    /// shapes are [propagated](crate::DelegateFlags::propagated_shapes).
    pub fn shape(&self, tensor: usize) -> Option<&Shape> {
        self.shapes.get(tensor)?.as_ref()
    }

    /// Fixes the shape of the output at this position of [`outputs`](Self::outputs).
    ///
    /// # Errors
    /// If there is no such output.
    pub fn set_output_shape(&mut self, position: usize, shape: impl Into<Shape>) -> DelegateResult {
        let &tensor = self.outputs().get(position).ok_or_else(|| format!("the subset has no output {position}"))?;
        self.shapes[tensor] = Some(shape.into());
        Ok(())
    }

    /// Which of the model's subgraphs the nodes come from.
    pub fn source_subgraph(&self) -> usize {
        self.cutout.source_subgraph
    }

    /// The index of a tensor in that subgraph.
    pub fn source_tensor(&self, tensor: usize) -> Option<usize> {
        self.cutout.source_tensors.get(tensor).copied()
    }

    /// How the interpreter's user wants quantized results rounded.
    pub fn arithmetic(&self) -> Arithmetic {
        self.cutout.arithmetic
    }

    fn graph(&self) -> &Subgraph {
        &self.cutout.graph.subgraphs[0]
    }
}

impl fmt::Debug for Subset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subset").field("graph", self.graph()).field("shapes", &self.shapes).finish_non_exhaustive()
    }
}
