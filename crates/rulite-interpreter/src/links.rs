//! Linked state: inputs and outputs, of any signatures, that share one buffer.

use std::collections::{BTreeSet, HashMap};
use std::mem;

use rulite_kernels::internal::{Argument, Update};
use rulite_tensor::{Tensor, TensorInfo};

use crate::frame::Frame;
use crate::{Error, Interpreter, Port, PortKey, Result};

#[derive(Default)]
pub(crate) struct Links {
    states: Vec<State>,
    /// From a subgraph and a tensor to the position of its state.
    positions: HashMap<(usize, usize), usize>,
    /// For each subgraph, what a run does to the states.
    updates: Vec<Vec<Update>>,
}

struct State {
    value: Tensor,
    /// In each subgraph, at most one input and one output.
    members: Vec<Member>,
    /// Those of the output and the input that were linked last.
    names: [String; 2],
}

/// A tensor that is an input, an output or both.
#[derive(Clone, Copy)]
struct Member {
    subgraph: usize,
    tensor: usize,
    argument: Option<usize>,
    result: Option<usize>,
}

impl State {
    fn members(&self, subgraph: usize) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.subgraph == subgraph)
    }

    fn argument(&self, subgraph: usize) -> Option<usize> {
        self.members(subgraph).find_map(|member| member.argument)
    }

    fn output(&self, subgraph: usize) -> Option<Member> {
        self.members(subgraph).find(|member| member.result.is_some()).copied()
    }

    fn check_fit(&self, output: &TensorInfo) -> Result<()> {
        if output.shape == *self.value.shape() {
            return Ok(());
        }
        let [output_name, input] = self.names.clone();
        Err(Error::Link { output: output_name, input, reason: other_shape(output, self.value.info()) })
    }
}

impl Links {
    pub(crate) fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    pub(crate) fn get(&self, subgraph: usize, tensor: usize) -> Option<&Tensor> {
        Some(&self.states[*self.positions.get(&(subgraph, tensor))?].value)
    }

    pub(crate) fn get_mut(&mut self, subgraph: usize, tensor: usize) -> Option<&mut Tensor> {
        Some(&mut self.states[*self.positions.get(&(subgraph, tensor))?].value)
    }

    /// Each buffer, with the subgraph and index of one of its tensors.
    pub(crate) fn values(&self) -> impl Iterator<Item = (usize, usize, &Tensor)> {
        self.states.iter().filter_map(|state| state.members.first().map(|it| (it.subgraph, it.tensor, &state.value)))
    }

    pub(crate) fn reset(&mut self) {
        self.states.iter_mut().for_each(|state| state.value.view_mut().into_bytes().fill(0));
    }

    /// Puts the states in their places among a subgraph's arguments, and returns its updates of them.
    pub(crate) fn lend<'a>(&'a mut self, subgraph: usize, arguments: &mut [Argument<'a>]) -> &'a [Update] {
        for state in &mut self.states {
            if let Some(argument) = state.argument(subgraph) {
                arguments[argument] = Argument::Fixed(state.value.view_mut());
            }
        }
        self.updates.get(subgraph).map_or(&[], Vec::as_slice)
    }

    /// Checks that the results of a run have their states' shapes.
    pub(crate) fn check(&self, frame: &Frame) -> Result<()> {
        self.states.iter().try_for_each(|state| {
            state.output(frame.subgraph).map_or(Ok(()), |output| state.check_fit(frame.info(output.tensor)))
        })
    }

    /// Copies the results of a run to the states that only other signatures read.
    pub(crate) fn collect(&mut self, frame: &Frame) -> Result<()> {
        for state in self.states.iter_mut().filter(|state| state.argument(frame.subgraph).is_none()) {
            if let Some(Member { tensor, .. }) = state.output(frame.subgraph) {
                state.value.assign(frame.view(tensor, &[]).ok_or(Error::NotKept(tensor))?)?;
            }
        }
        Ok(())
    }

    fn members_with(&self, member: Member) -> Vec<Member> {
        let state = self.positions.get(&(member.subgraph, member.tensor));
        state.map_or(vec![member], |&state| self.states[state].members.clone())
    }

    fn index(&mut self, subgraphs: usize) {
        self.positions.clear();
        self.updates = vec![Vec::new(); subgraphs];
        for (position, state) in self.states.iter().enumerate() {
            for &Member { subgraph, tensor, result, .. } in &state.members {
                self.positions.insert((subgraph, tensor), position);
                let update = state.argument(subgraph).zip(result).map(|(argument, result)| Update { argument, result });
                self.updates[subgraph].extend(update);
            }
        }
    }
}

impl Interpreter {
    /// Makes an output and an input one buffer, so that each run leaves its result as the next run's input. It starts
    /// with the input's value, and is read, written, resized or supplied through either.
    ///
    /// If the model makes the output by updating the input, as `DYNAMIC_UPDATE_SLICE` does to a key/value cache, and
    /// has no further use for the old value, nothing is copied; a run that fails may then have made some of its
    /// updates. Any other output is copied when a run has succeeded.
    ///
    /// The two must have the same type, quantization and shape. Linking may end the last run's results.
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # let model = rulite::Model::from_file("model.tflite")?;
    /// # let mut interpreter = rulite::Interpreter::new(&model)?;
    /// interpreter.link("new_cache", "cache")?;
    /// for position in 0..100 {
    ///     interpreter.input_mut::<i32>("position")?.fill(position);
    ///     interpreter.invoke()?;
    /// }
    /// # Ok::<(), rulite::Error>(())
    /// ```
    pub fn link(&mut self, output: impl PortKey, input: impl PortKey) -> Result<()> {
        let key = self.entry_point().key().map(str::to_owned);
        self.link_to(output, key.as_deref(), input)
    }

    /// [`link`](Self::link), to an input of another signature, or with `None` of the main subgraph.
    ///
    /// Links that have a tensor in common share one buffer, with at most one input and one output in each signature.
    ///
    /// ```no_run
    /// # use rulite_interpreter as rulite;
    /// # let model = rulite::Model::from_file("model.tflite")?;
    /// # let mut interpreter = rulite::Interpreter::new(&model)?;
    /// interpreter.signature("decode")?.link("cache", "cache")?;
    /// let mut prefill = interpreter.signature("prefill")?;
    /// prefill.link("cache", "cache")?;
    /// prefill.link_to("cache", Some("decode"), "cache")?;
    /// # Ok::<(), rulite::Error>(())
    /// ```
    pub fn link_to(&mut self, output: impl PortKey, signature: Option<&str>, input: impl PortKey) -> Result<()> {
        self.link_all([(output, signature, input)])
    }

    /// Makes several links as [`link_to`](Self::link_to) does, and prepares only once. If one is refused, those before it stay.
    pub fn link_all<'k, O: PortKey, I: PortKey>(
        &mut self,
        links: impl IntoIterator<Item = (O, Option<&'k str>, I)>,
    ) -> Result<()> {
        let mut entries = BTreeSet::from([self.entry]);
        let linked = links.into_iter().try_for_each(|(output, signature, input)| {
            let entry = signature.map_or(Ok(0), |key| self.program.signature(key))?;
            self.address(entry)?;
            entries.insert(entry);
            self.link_entry(output, entry, input)
        });
        for entry in entries {
            if self.engine.state.frames[self.program.entry_points[entry].subgraph()].is_some() {
                // Should that fail, the next run will say why.
                self.address(entry)?.prepare().ok();
            }
        }
        linked
    }

    /// Whether a tensor of the entry point's subgraph, by its index in the file, is a [linked](Self::link) one.
    #[doc(hidden)]
    pub fn is_linked(&self, index: usize) -> bool {
        self.links.get(self.subgraph(), index).is_some()
    }

    fn link_entry(&mut self, output: impl PortKey, entry: usize, input: impl PortKey) -> Result<()> {
        let (target, output) = (&self.program.entry_points[entry], self.entry_point().output(output)?);
        let input = target.input(input)?;
        let (from, to) = (self.member(self.subgraph(), output), self.member(target.subgraph(), input));
        let names = [output, input].map(|port| port.name().to_owned());
        let mut members = self.links.members_with(to);
        if members.iter().any(|member| (member.subgraph, member.tensor) == (from.subgraph, from.tensor)) {
            return Ok(());
        }
        members.extend(self.links.members_with(from));
        if let Some(reason) = self.obstacle(from, to, &members) {
            let [output, input] = names;
            return Err(Error::Link { output, input, reason });
        }

        let value = self.detach(to);
        if let Some(mut unused) = self.detach(from) {
            self.engine.state.memory.free(&mut unused);
        }
        self.links.states.retain(|state| !state.members.is_empty());
        self.links.states.extend(value.map(|value| State { value, members, names }));
        self.links.index(self.inputs.len());
        Ok(())
    }

    fn member(&self, subgraph: usize, port: &Port) -> Member {
        let (definition, tensor) = (&self.engine.graph.subgraphs[subgraph], port.tensor());
        let [argument, result] =
            [&definition.inputs, &definition.outputs].map(|list| list.iter().position(|&it| it == tensor));
        Member { subgraph, tensor, argument, result }
    }

    /// Takes the value that a tensor has as an input or through a link. A state is left without members.
    fn detach(&mut self, member: Member) -> Option<Tensor> {
        let held = match self.links.positions.get(&(member.subgraph, member.tensor)) {
            Some(&state) => {
                self.links.states[state].members.clear();
                &mut self.links.states[state].value
            }
            None => &mut self.inputs[member.subgraph].tensors[member.argument?],
        };
        Some(mem::replace(held, Tensor::empty(held.dtype(), held.quantization().clone())))
    }

    /// Why `from` and `to` cannot be among the `members` of one state.
    fn obstacle(&self, from: Member, to: Member, members: &[Member]) -> Option<String> {
        let [output, input] = [from, to].map(|it| &self.program.lowered.subgraphs[it.subgraph].tensors[it.tensor]);
        let (old, new) = (&input.info, &output.info);
        let held = |it: Member| self.held(it.subgraph, it.tensor).map(Tensor::info);
        let (value, made) = (held(to)?, held(from).or_else(|| self.tensor_info(from.tensor)));
        let is_crowded = |it: &Member| {
            let others = || members.iter().filter(|other| other.subgraph == it.subgraph);
            others().filter_map(|it| it.argument).count() > 1 || others().filter_map(|it| it.result).count() > 1
        };
        Some(if old.dtype != new.dtype {
            format!("the output is {}, but the input is {}; link two of one type", new.dtype, old.dtype)
        } else if old.quantization != new.quantization {
            "they are quantized differently; convert the value, and set the input to it".to_owned()
        } else if old.dtype.bits().is_none() {
            format!("a {} tensor has no fixed size; set the input before each run", old.dtype)
        } else if output.is_variable || input.is_variable || output.constant.is_some() {
            "a variable or a constant keeps its own value, and needs no link".to_owned()
        } else if [from, to].iter().any(|it| self.delegation.buffers.is_bound((it.subgraph, it.tensor))) {
            "one is bound to a delegate's buffer; write the input, or call `unbind_output`, first".to_owned()
        } else if members.iter().any(is_crowded) {
            "one signature would have two inputs or two outputs in the same buffer; set the input instead".to_owned()
        } else {
            other_shape(made.filter(|made| made.shape != value.shape)?, value)
        })
    }
}

fn other_shape(output: &TensorInfo, input: &TensorInfo) -> String {
    format!(
        "the output has shape {}, but the input has {}; resize the inputs so that they agree",
        output.shape, input.shape
    )
}
