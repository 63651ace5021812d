//! What runs leave behind for later ones: listing it, saving it, restoring it and resetting it.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::sync::{Arc, Weak};

use rulite_graph::internal::Subgraph;
use rulite_graph::options::VarHandleOptions;
use rulite_graph::{Builtin, Node};
use rulite_kernels::internal::SavedResources;
use rulite_tensor::{Tensor, TensorView, TensorViewMut};

use crate::program::Program;
use crate::{Error, Interpreter, Result, frame};

/// A copy of an interpreter's variable tensors, resource variables, tables and linked tensors.
///
/// It suits any interpreter of the same [`Model`](crate::Model), so a few can serve many streams. The default is how every
/// model begins. It lives in memory alone: its bytes are no stored format. Random streams, and what custom operators
/// keep for themselves, are no part of it.
///
/// ```no_run
/// # use rulite_interpreter as rulite;
/// # let model = rulite::Model::from_file("model.tflite")?;
/// # let mut interpreter = rulite::Interpreter::new(&model)?;
/// let saved = interpreter.state()?;
/// saved.iter().for_each(|(name, value)| println!("{name}: {}", value.shape()));
/// interpreter.invoke()?;
/// interpreter.set_state(&saved)?; // as if that run had never been
/// # Ok::<(), rulite::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct State {
    /// `None` for the first state of any model.
    program: Option<Weak<Program>>,
    tensors: Vec<Saved>,
    resources: SavedResources,
}

#[derive(Clone)]
struct Saved {
    subgraph: usize,
    tensor: usize,
    name: Arc<str>,
    is_linked: bool,
    value: Tensor,
}

impl State {
    /// The name and value of each variable and linked tensor. A resource variable is here once a run has assigned it.
    pub fn iter(&self) -> impl Iterator<Item = (&str, TensorView<'_>)> {
        self.tensors.iter().map(|saved| (&*saved.name, saved.value.view())).chain(self.resources.variables())
    }

    /// The same, for an interpreter that has other links.
    #[doc(hidden)]
    #[must_use]
    pub fn without_links(mut self) -> Self {
        self.tensors.retain(|saved| !saved.is_linked);
        self
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(name, value)| (name, value.info()))).finish()
    }
}

impl Program {
    /// The names of the variable tensors, and of the resource variables if anything but an initializer assigns any.
    pub(crate) fn variables(&self) -> &[String] {
        self.variables.get_or_init(|| {
            let subgraphs = &self.lowered.subgraphs;
            let nodes = |op| subgraphs.iter().flat_map(move |subgraph| nodes_of(subgraph, op));
            let initializers = HashSet::<i32>::from_iter(nodes(Builtin::CallOnce).flat_map(Node::callees));
            let assigns = |(subgraph, index)| {
                !initializers.contains(&index) && nodes_of(subgraph, Builtin::AssignVariable).next().is_some()
            };
            let tensors = subgraphs.iter().flat_map(|subgraph| &subgraph.tensors).filter(|tensor| tensor.is_variable);
            let mut names = Vec::from_iter(tensors.map(|tensor| tensor.name.to_string()));
            if subgraphs.iter().zip(0..).any(assigns) {
                let name = |node: &Node| node.options.get::<VarHandleOptions>().shared_name;
                let mut resources = BTreeSet::from_iter(nodes(Builtin::VarHandle).map(name));
                // Old files number their variables, and name none.
                resources.extend(resources.is_empty().then(String::new));
                names.extend(resources);
            }
            names
        })
    }
}

fn nodes_of(subgraph: &Subgraph, op: Builtin) -> impl Iterator<Item = &Node> {
    subgraph.nodes.iter().filter(move |node| node.builtin() == Some(op))
}

impl Interpreter {
    /// A copy of all the model's state. Resource variables are shared with it until a run assigns them.
    pub fn state(&self) -> Result<State> {
        let mut tensors = Vec::new();
        let mut save = |subgraph: usize, tensor: usize, value: TensorView<'_>| {
            let definition = &self.engine.graph.subgraphs[subgraph].tensors[tensor];
            let (name, is_linked) = (Arc::clone(&definition.name), !definition.is_variable);
            value.to_tensor().map(|value| tensors.push(Saved { subgraph, tensor, name, is_linked, value }))
        };
        for frame in self.engine.state.frames.iter().flatten() {
            for (tensor, value) in frame.variables() {
                save(frame.subgraph, tensor, self.held(frame.subgraph, tensor).unwrap_or(value).view())?;
            }
        }
        self.links.values().try_for_each(|(subgraph, tensor, value)| save(subgraph, tensor, value.view()))?;
        let program = Some(Arc::downgrade(&self.program));
        Ok(State { program, tensors, resources: self.engine.state.resources.save() })
    }

    /// Goes back to a state that this or another interpreter of the model was in. Nothing changes unless it fits.
    pub fn set_state(&mut self, state: &State) -> Result<()> {
        if state.program.as_ref().is_some_and(|program| program.as_ptr() != Arc::as_ptr(&self.program)) {
            return Err(Error::State("it is another model's; load a file once, and clone that `Model`".to_owned()));
        }
        for saved @ Saved { name, value, .. } in &state.tensors {
            let (saved_shape, place) = (value.shape(), self.place_of(saved)?);
            if place.shape() != saved_shape || place.view().bytes().len() != value.view().bytes().len() {
                let shape = place.shape();
                let cure = "give the inputs the shapes that they had";
                return Err(Error::State(format!("{name:?} has shape {shape} here, but had {saved_shape}; {cure}")));
            }
        }
        self.engine.state.resources.restore(&state.resources).map_err(Error::of_call)?;
        self.reset_tensors();
        for saved in &state.tensors {
            self.place_of(saved)?.into_bytes().copy_from_slice(saved.value.view().bytes());
        }
        Ok(())
    }

    fn place_of(&mut self, &Saved { subgraph, tensor, ref name, is_linked, .. }: &Saved) -> Result<TensorViewMut<'_>> {
        let unlinked = || Error::State(format!("{name:?} is not linked here; make the same links first"));
        if is_linked {
            return self.links.get_mut(subgraph, tensor).map(Tensor::view_mut).ok_or_else(unlinked);
        }
        if self.program.entry_points.iter().any(|entry| entry.subgraph() == subgraph) {
            self.open_once(subgraph)?;
        }
        // A subgraph that has not run here has no variables yet.
        self.engine.runtime().with_frame(subgraph, |_, _| Ok(()))?;
        if self.inputs[subgraph].get(tensor).is_some() {
            return Ok(self.inputs[subgraph].get_mut(tensor).view_mut());
        }
        let variable = self.engine.state.frames[subgraph].as_mut().and_then(|frame| frame.variable_mut(tensor));
        variable.map(Tensor::view_mut).ok_or_else(unlinked)
    }

    /// Puts all the model's state back to how it began: variable tensors, resource variables and tables, and linked
    /// tensors, which become zero. The subgraphs that initialize resources will run again.
    pub fn reset_variables(&mut self) {
        self.engine.state.resources.reset();
        self.reset_tensors();
    }

    /// Puts only the variable tensors of the entry point's subgraph back, as LiteRT's `ResetVariableTensors` does.
    #[doc(hidden)]
    pub fn reset_variable_tensors(&mut self) {
        self.reset_variables_of(self.subgraph());
    }

    fn reset_tensors(&mut self) {
        self.links.reset();
        (0..self.inputs.len()).for_each(|subgraph| self.reset_variables_of(subgraph));
    }

    fn reset_variables_of(&mut self, subgraph: usize) {
        if let Some(frame) = &mut self.engine.state.frames[subgraph] {
            frame.reset_variables();
        }
        let definition = &self.engine.graph.subgraphs[subgraph];
        let pairs = definition.inputs.iter().zip(&mut self.inputs[subgraph].tensors);
        pairs.filter(|&(&input, _)| definition.tensors[input].is_variable).for_each(|(_, input)| frame::reset(input));
    }
}
