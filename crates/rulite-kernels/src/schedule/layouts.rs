//! Puts off moving elements until a step needs them in their order.
//!
//! The result of a transpose, a reshape or a slice starts as a mere [`View`]. Maps run in the order in which their
//! operands lie, and leave a view in turn; sums take any order; pads and concatenations change their axes to suit. So a
//! transpose travels on until another undoes it, and only what is left of it is ever copied.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::mem;

use rulite_cpu::internal::stages::{Function, Source};
use rulite_graph::options::ConcatenationOptions;
use rulite_graph::{Node, TensorDef};
use rulite_tensor::internal::sort_indices;
use rulite_tensor::{Shape, Tensor};
use smallvec::SmallVec;

use super::axes::{self, Axes, Axis, Numbers};
use super::layers::LayerWork;
use super::maps::{Maps, Sums};
use super::role::Role;
use super::steps::{Sources, Step, View, Work};
use super::{Candidate, TensorId, Tensors};

const OPAQUE: &str = "no rule covers its operator, or its types";
const MOVED: &str = "what reads it needs the elements in their order";
const SHORT_ROWS: &str = "its operands repeat, or lie apart, in runs that are too short";
const FIRST: &str = "nothing before it can take it";

pub(super) struct Layouts<'a, 't> {
    candidates: &'a [Candidate<'a>],
    tensors: Tensors<'t>,
    states: Vec<State>,
    steps: Vec<Step<'a>>,
}

#[derive(Default)]
struct State {
    /// Present if the tensor's elements are to be found in another.
    put_off: Option<Box<PutOff>>,
    /// Whether a reader needs its elements in their order, and whether one is other than a map.
    is_needed_in_order: bool,
    is_read_by_others: bool,
}

struct PutOff {
    view: View,
    /// The candidate that would write the tensor from inputs that are written anyway.
    candidate: Option<usize>,
    /// The nodes that no step stands for yet.
    sources: Sources,
    /// One of those of the node that has the tensor as its output.
    source: Option<usize>,
    is_written: bool,
}

impl<'a, 't> Layouts<'a, 't> {
    pub(super) fn apply(candidates: &'a [Candidate<'a>], tensors: Tensors<'t>) -> (Vec<Step<'a>>, Tensors<'t>) {
        let role = |candidate: &Candidate<'_>| {
            candidate.obstacle.map_or_else(|| Role::of(candidate.node, &tensors), |_| Role::Opaque)
        };
        let roles = Vec::from_iter(candidates.iter().map(role));
        let mut states = Vec::from_iter((0..tensors.count()).map(|_| State::default()));
        for (candidate, role) in candidates.iter().zip(&roles) {
            for input in candidate.node.operands() {
                states[input].is_needed_in_order |= matches!(role, Role::Layer | Role::Opaque);
                states[input].is_read_by_others |= !matches!(role, Role::Map(_));
            }
        }
        let mut this = Self { candidates, tensors, states, steps: Vec::with_capacity(candidates.len()) };
        for (index, role) in roles.iter().enumerate() {
            let Candidate { node, obstacle } = candidates[index];
            if this.place(index, node, role).is_none() {
                node.operands().for_each(|input| this.write(input));
                let reason = match role {
                    Role::Opaque => obstacle.unwrap_or(OPAQUE),
                    Role::Map(_) | Role::Sum(..) => SHORT_ROWS,
                    Role::Pointwise => FIRST,
                    _ => MOVED,
                };
                let work = Work::Node(Cow::Borrowed(node), obstacle.is_none());
                this.steps.push(Step { work, candidate: Some(index), sources: node.sources[..].into(), reason });
            }
            for output in node.results() {
                if this.tensors.is_kept(output) {
                    this.write(output);
                }
            }
        }
        (this.steps, this.tensors)
    }

    /// Applies the rule for a node's role. `None` if the node is to run as it is.
    fn place(&mut self, index: usize, node: &'a Node, role: &Role) -> Option<()> {
        let (input, output) = (node.operand(0)?, node.results().next()?);
        match role {
            Role::Opaque => None,
            Role::Reshape => self.put_off(index, input, self.view(input)),
            Role::Transpose(order) => {
                let (view, dimensions) = self.by_dimension(input)?;
                self.put_off(
                    index,
                    input,
                    View { axes: Axes::joined(order.iter().map(|&axis| &dimensions[axis])), ..view },
                )
            }
            Role::Boxes(position, boxes) => self.cut(node, node.operand(*position)?, boxes),
            &Role::Map(function) => {
                self.map(index, node, function).or_else(|| self.in_order(node, |this| this.map(index, node, function)))
            }
            Role::Sum(kept, divisor) => {
                let sum = |this: &mut Self| this.sum(index, [input, output], kept, *divisor);
                sum(self).or_else(|| self.in_order(node, sum))
            }
            Role::Pointwise => {
                let view = Some(self.view(input)).filter(|view| view.base != input && self.is_permutation(view))?;
                let shape = self.tensors.info(view.base).shape.clone();
                self.reissue(node, node.clone(), &[view.base], shape, view.axes)
            }
            &Role::Join(axis) => self.along_other_axes(node, node.inputs.len(), |_, order, node| {
                let axis = order.iter().position(|&own| own == axis)? as i32;
                node.options = ConcatenationOptions { axis, ..node.options.get() }.into();
                Some(())
            }),
            Role::Pad => self.along_other_axes(node, 1, |tensors, order, node| {
                let amounts = tensors.integers(node.operand(1)?)?;
                let amounts =
                    Vec::from_iter(order.iter().flat_map(|axis| [2 * axis, 2 * axis + 1].map(|at| amounts.at(at))));
                node.set_operand(1, tensors.add(Tensor::from_slice([order.len(), 2], &amounts).ok()?.into()));
                Some(())
            }),
            Role::Layer => {
                node.operands().skip(1).for_each(|operand| self.write(operand));
                // A layer knows its input's shape, so a reshape need not be a tensor.
                let whole =
                    self.states[input].put_off.as_ref().map(|it| &it.view).filter(|view| view.is_whole(&self.tensors));
                let base = whole.map_or(input, |view| view.base);
                self.write(base);
                let work = Work::Layers(vec![LayerWork::new(node, base, &self.tensors)?]);
                self.push(index, work, &[input], base == input)
            }
        }
    }

    fn state(&self, tensor: TensorId) -> Option<&PutOff> {
        self.states.get(tensor.0)?.put_off.as_deref()
    }

    fn view(&self, tensor: TensorId) -> View {
        self.state(tensor).map_or_else(|| View::whole(tensor, &self.tensors), |put_off| put_off.view.clone())
    }

    /// A tensor's view and its loops for each dimension. It is written out if that is what it takes.
    fn by_dimension(&mut self, tensor: TensorId) -> Option<(View, axes::ByDimension)> {
        let view = self.view(tensor);
        if let Some(dimensions) = view.axes.by_dimension(&self.tensors.info(tensor).shape) {
            return Some((view, dimensions));
        }
        self.settle(tensor);
        let view = self.view(tensor);
        view.axes.by_dimension(&self.tensors.info(tensor).shape).map(|dimensions| (view, dimensions))
    }

    fn is_permutation(&self, view: &View) -> bool {
        view.axes.places() == self.tensors.len(view.base) && view.axes.is_permutation()
    }

    /// Has a step write a tensor, if none does yet.
    fn write(&mut self, tensor: TensorId) {
        let Some(put_off) = self.states.get_mut(tensor.0).and_then(|state| state.put_off.as_deref_mut()) else {
            return;
        };
        if !mem::replace(&mut put_off.is_written, true) {
            let work = Work::Copy(put_off.view.clone(), tensor);
            let mut sources = mem::take(&mut put_off.sources);
            sources.extend(put_off.source);
            self.steps.push(Step { work, candidate: put_off.candidate, sources, reason: MOVED });
        }
    }

    /// Has a tensor written, and read from there.
    fn settle(&mut self, tensor: TensorId) {
        self.write(tensor);
        self.states[tensor].put_off = None;
    }

    /// Tries a rule again with the node's inputs written out.
    fn in_order(&mut self, node: &Node, rule: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        node.operands().any(|input| self.state(input).is_some()).then_some(())?;
        node.operands().for_each(|input| self.settle(input));
        rule(self)
    }

    /// The sources of a node, and of what was put off on the way to its `inputs`.
    fn sources(&mut self, node: &Node, inputs: &[TensorId]) -> Sources {
        let mut sources = Sources::from(&node.sources[..]);
        for &input in inputs {
            if let Some(put_off) = &mut self.states[input].put_off {
                // The shorter list moves, or a long chain would take quadratic time.
                let mut others = mem::take(&mut put_off.sources);
                if others.len() > sources.len() {
                    mem::swap(&mut others, &mut sources);
                }
                sources.extend(others);
            }
        }
        sources
    }

    fn push(&mut self, index: usize, work: Work<'a>, inputs: &[TensorId], is_as_it_was: bool) -> Option<()> {
        let sources = self.sources(self.candidates[index].node, inputs);
        self.steps.push(Step { work, candidate: is_as_it_was.then_some(index), sources, reason: FIRST });
        Some(())
    }

    /// Makes the one output of a candidate a view.
    fn put_off(&mut self, index: usize, input: TensorId, view: View) -> Option<()> {
        let node = self.candidates[index].node;
        let candidate = node.operands().all(|input| self.state(input).is_none()).then_some(index);
        let sources = self.sources(node, &[input]);
        self.states[node.result()?].put_off = Some(Box::new(PutOff {
            view,
            candidate,
            sources,
            source: node.sources.last().copied(),
            is_written: false,
        }));
        Some(())
    }

    fn set_view(&mut self, node: &Node, tensor: TensorId, view: View, sources: Sources) {
        let source = node.sources.last().copied();
        self.states[tensor].put_off =
            Some(Box::new(PutOff { view, candidate: None, sources, source, is_written: false }));
    }

    /// Boxes stay views only for maps, which are quick to be done with them: they keep all of their base alive.
    fn cut(&mut self, node: &Node, whole: TensorId, boxes: &[[Shape; 2]]) -> Option<()> {
        node.results().all(|part| !self.states[part].is_read_by_others && !self.tensors.is_kept(part)).then_some(())?;
        let (view, dimensions) = self.by_dimension(whole)?;
        let shape = &self.tensors.info(whole).shape;
        let narrowed = |[corner, size]: &[Shape; 2]| {
            let (mut start, mut dimensions) = (view.start, dimensions.clone());
            for axis in (0..shape.rank()).filter(|&axis| size[axis] < shape[axis]) {
                let [Axis { stride, .. }] = dimensions[axis][..] else { return None };
                (start, dimensions[axis]) = (start + corner[axis] * stride, Axes::new(&[size[axis]], &[stride]));
            }
            Some(View { start, axes: Axes::joined(&dimensions), ..view })
        };
        let views = boxes.iter().map(narrowed).collect::<Option<Vec<_>>>()?;
        // Runs of a tensor that is written anyway are the planner's to find, and then suit every reader.
        (self.state(whole).is_some() || views.iter().any(|view| !view.axes.is_dense())).then_some(())?;
        let sources = self.sources(node, &[whole]);
        let mut sources = std::iter::once(sources);
        for (part, view) in node.results().zip(views) {
            self.set_view(node, part, view, sources.next().unwrap_or_else(|| node.sources[..].into()));
        }
        Some(())
    }

    /// The view through which a map or a sum reads a tensor. One that will be written out anyway is best read there.
    fn operand(&mut self, tensor: TensorId) -> View {
        if self.states[tensor].is_needed_in_order && self.state(tensor).is_some_and(|it| !it.view.axes.is_dense()) {
            self.write(tensor);
            return View::whole(tensor, &self.tensors);
        }
        self.view(tensor)
    }

    fn map(&mut self, index: usize, node: &Node, function: Function) -> Option<()> {
        let (inputs, output) = (SmallVec::<[TensorId; 2]>::from_iter(node.operands()), node.result()?);
        let mut views = SmallVec::<[View; 2]>::new();
        for &input in &inputs {
            let view = self.operand(input);
            let axes = view.axes.broadcast(&self.tensors.info(input).shape, &self.tensors.info(output).shape)?;
            views.push(View { axes, ..view });
        }
        let leader = inputs.iter().position(|&input| self.tensors.len(input) == self.tensors.len(output));
        let mut lists = SmallVec::<[&mut Axes; 2]>::from_iter(views.iter_mut().map(|view| &mut view.axes));
        let results = leader.map_or(Some(None), |leader| reorder(&mut lists, leader))?;
        drop(lists);

        let result = if results.is_some() { TensorId(self.tensors.count()) } else { output };
        let maps = Maps::of(function, &views, result);
        let is_as_it_was = result == output && views.iter().map(|view| view.base).eq(inputs.iter().copied());
        // The node's own operator follows any loops, and a layer's output stage may yet take it.
        let has_loops = maps.has_loops();
        (has_loops || is_as_it_was).then_some(())?;
        if let Some(axes) = results {
            self.tensors.add(TensorDef::new("", self.tensors.info(output).clone()));
            self.set_view(node, output, View { base: result, start: 0, axes }, Sources::new());
        }
        self.push(index, Work::Maps(maps), &inputs, is_as_it_was)?;
        self.steps.last_mut()?.reason = if has_loops { FIRST } else { SHORT_ROWS };
        Some(())
    }

    fn sum(&mut self, index: usize, [input, output]: [TensorId; 2], kept: &Shape, divisor: f32) -> Option<()> {
        let mut view = self.operand(input);
        let mut axes = Axes::dense(kept.elements()).broadcast(kept, &self.tensors.info(input).shape)?;
        reorder(&mut [&mut view.axes, &mut axes], 0)?;
        let is_as_it_was = view.base == input;
        let totals = Some(Sums { source: Source::Operand(0), axes, divisor, output });
        let maps = Maps { operands: vec![view], stages: Vec::new(), totals };
        maps.has_loops().then_some(())?;
        self.push(index, Work::Maps(maps), &[input], is_as_it_was)
    }

    /// Runs a node whose first `count` inputs are all transposed alike on them as they lie. `adapt` gets the order of the
    /// axes there.
    fn along_other_axes(
        &mut self,
        node: &Node,
        count: usize,
        adapt: impl FnOnce(&mut Tensors<'_>, &[usize], &mut Node) -> Option<()>,
    ) -> Option<()> {
        let inputs = || node.operands().take(count);
        let order_of = |tensor: TensorId| {
            let view = &self.state(tensor).filter(|it| !it.is_written && self.is_permutation(&it.view))?.view;
            let dimensions = view.axes.by_dimension(&self.tensors.info(tensor).shape)?;
            let mut order = Shape::from_iter(0..dimensions.len());
            sort_indices(&mut order, |axis| Reverse(dimensions[axis].first().map_or(usize::MAX, |own| own.stride)));
            (!view.axes.is_dense() && Axes::joined(order.iter().map(|&axis| &dimensions[axis])).is_dense())
                .then_some(order)
        };
        let order = order_of(node.operand(0)?)?;
        inputs().all(|input| order_of(input).as_ref() == Some(&order)).then_some(())?;
        let mut adapted = node.clone();
        adapt(&mut self.tensors, &order, &mut adapted)?;

        let as_it_lies = |tensors: &Tensors<'_>, tensor| {
            Shape::from_iter(order.iter().map(|&axis| tensors.info(tensor).shape[axis]))
        };
        let reshaped = Vec::from_iter(inputs().map(|input| {
            let reshaped = self.tensors.info(input).with_shape(as_it_lies(&self.tensors, input));
            let (view, reshaped) =
                (View::whole(self.view(input).base, &self.tensors), self.tensors.add(TensorDef::new("", reshaped)));
            let sources = node.sources[..].into();
            self.steps.push(Step { work: Work::Copy(view, reshaped), candidate: None, sources, reason: MOVED });
            reshaped
        }));
        let shape = as_it_lies(&self.tensors, node.result()?);
        let mut strides = shape.strides();
        order.iter().zip(shape.strides().iter()).for_each(|(&axis, &stride)| strides[axis] = stride);
        let axes = Axes::new(&self.tensors.info(node.result()?).shape, &strides);
        self.reissue(node, adapted, &reshaped, shape, axes)
    }

    /// Runs `adapted` in a node's place, with these first inputs. The node's output is a view of its result.
    fn reissue(&mut self, node: &Node, mut adapted: Node, inputs: &[TensorId], shape: Shape, axes: Axes) -> Option<()> {
        node.operands().skip(inputs.len()).for_each(|other| self.write(other));
        adapted.inputs.iter_mut().zip(inputs).for_each(|(input, new)| *input = Some(new.0));
        let base = self.tensors.add(TensorDef::new("", self.tensors.info(node.result()?).with_shape(shape)));
        adapted.outputs[0] = base.0;
        let sources = self.sources(node, &Vec::from_iter(node.operands()));
        self.steps.push(Step { work: Work::Node(Cow::Owned(adapted), true), candidate: None, sources, reason: FIRST });
        self.set_view(node, node.result()?, View { base, start: 0, axes }, Sources::new());
        Some(())
    }
}

/// Puts the loops of all lists in the order in which the leader's elements lie. If that is not their order already, gives
/// the loops that find results in theirs, when those are written in the new.
fn reorder(lists: &mut [&mut Axes], leader: usize) -> Option<Option<Axes>> {
    if lists[leader].is_sorted_by_key(|axis| Reverse(axis.stride)) {
        return Some(None);
    }
    let (lens, strides) = axes::common(lists.iter().map(|list| &**list))?;
    let mut order = Numbers::from_iter(0..lens.len());
    sort_indices(&mut order, |axis| Reverse(strides[leader][axis]));
    for (list, strides) in lists.iter_mut().zip(&strides) {
        **list = order.iter().map(|&axis| Axis { len: lens[axis], stride: strides[axis] }).collect();
    }
    let (mut results, mut inner) = (lens.clone(), 1);
    for &axis in order.iter().rev() {
        (results[axis], inner) = (inner, inner * lens[axis]);
    }
    Some(Some(Axes::new(&lens, &results)))
}
