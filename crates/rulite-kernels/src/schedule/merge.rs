//! Has each map or sum join the steps that make its operands, and each layer the padding before it.
//!
//! A step is *open* until another reads one of its outputs. So it can wait for a later one and run in that one's place.

use rulite_cpu::Arithmetic;

use super::layers::{LayerWork, zero_padding};
use super::maps::Maps;
use super::steps::{Step, View, Work};
use super::{TensorId, Tensors};

const SHARED: &str = "the step before it has other readers";
const REARRANGED: &str = "it reads the step before it in another order, or repeatedly";
const TOO_MUCH: &str = "together with the step before it, it would be too long or its rows too short";

pub(super) struct Flow<'a, 't> {
    tensors: &'t Tensors<'t>,
    /// `None` for one that a later step has taken over.
    pub(super) steps: Vec<Option<Step<'a>>>,
    is_open: Vec<bool>,
    /// For each tensor, the step that writes it.
    producers: Vec<Option<usize>>,
    /// For each tensor, how many steps read it, and one more if the caller does.
    readers: Vec<usize>,
}

impl<'a, 't> Flow<'a, 't> {
    /// Counts the readers among `steps`, which are yet to be [pushed](Self::push).
    pub(super) fn new(steps: &[Step<'a>], tensors: &'t Tensors<'t>) -> Self {
        let mut readers =
            Vec::from_iter((0..tensors.count()).map(|tensor| usize::from(tensors.is_kept(TensorId(tensor)))));
        steps.iter().flat_map(Step::inputs).for_each(|input| readers[input] += 1);
        let (steps, is_open) = (Vec::with_capacity(steps.len()), Vec::with_capacity(steps.len()));
        Self { tensors, steps, is_open, producers: vec![None; readers.len()], readers }
    }

    pub(super) fn push(&mut self, step: Step<'a>) {
        step.inputs().into_iter().filter_map(|input| self.producers[input]).for_each(|it| self.is_open[it] = false);
        step.outputs().into_iter().for_each(|output| self.producers[output] = Some(self.steps.len()));
        self.steps.push(Some(step));
        self.is_open.push(true);
    }

    fn producer(&self, tensor: TensorId) -> Option<(usize, &Step<'a>)> {
        let index = self.producers[tensor]?;
        Some((index, self.steps[index].as_ref()?))
    }

    /// The step that writes a tensor for just one reader.
    pub(super) fn private_producer(&self, tensor: TensorId) -> Option<(usize, &Step<'a>)> {
        self.producer(tensor).filter(|&(index, _)| self.readers[tensor] == 1 && self.is_open[index])
    }

    /// The input and the amounts of a `PAD` of images that serves just one reader, and its step.
    fn padding(&self, tensor: TensorId) -> Option<(usize, TensorId, [[usize; 2]; 4])> {
        let (index, Step { work: Work::Node(pad, true), .. }) = self.private_producer(tensor)? else { return None };
        zero_padding(pad, self.tensors).map(|(input, sides)| (index, input, sides))
    }

    /// Has `step` stand for an earlier one too, whose work it has been given.
    fn take_over(&mut self, step: &mut Step<'a>, earlier: usize) -> Option<Work<'a>> {
        let earlier = self.steps[earlier].take()?;
        step.absorb(earlier.sources);
        Some(earlier.work)
    }

    fn take_padding(&mut self, step: &mut Step<'a>) -> Option<()> {
        let Work::Layers(layers) = &mut step.work else { return None };
        let (pad, input, sides) = self.padding(layers[0].input)?;
        layers[0].take_padding(input, sides, self.tensors)?;
        self.take_over(step, pad).map(drop)
    }

    /// Appends a step to the layer that makes one of its inputs: the latest, since the others must be done by then.
    fn join_layer(&mut self, step: &mut Step<'a>, arithmetic: Arithmetic) -> Option<()> {
        matches!(step.work, Work::Maps(_) | Work::Node(_, true)).then_some(())?;
        let is_layer = |(_, step): &(usize, &Step<'_>)| matches!(step.work, Work::Layers(_));
        let layers = step.inputs().into_iter().filter_map(|input| self.private_producer(input).filter(is_layer));
        let (index, Step { work: Work::Layers(layers), .. }) = layers.max_by_key(|&(index, _)| index)? else {
            return None;
        };
        let mut layer: LayerWork<'a> = layers[0].clone();
        let mut pad = None;
        match &step.work {
            Work::Maps(maps) => {
                let narrower = |tensor| {
                    let (index, input, [[0, 0], [0, 0], [0, 0], [0, _]]) = self.padding(tensor)? else { return None };
                    pad = Some(index);
                    Some(input)
                };
                layer.append_map(maps, narrower, self.tensors)?;
            }
            Work::Node(node, true) => layer.append_bytes(node, arithmetic, self.tensors)?,
            _ => return None,
        }
        step.reason = self.steps[index].as_ref()?.reason;
        step.work = Work::Layers(vec![layer]);
        pad.into_iter().chain([index]).for_each(|earlier| drop(self.take_over(step, earlier)));
        Some(())
    }

    /// Puts the maps that make a step's operands in front of its own.
    fn join_maps(&mut self, step: &mut Step<'a>) {
        if !matches!(step.work, Work::Maps(_)) {
            return;
        }
        for input in step.inputs() {
            let Work::Maps(own) = &step.work else { return };
            let Some((index, earlier)) = self.producer(input) else { continue };
            let joined = match &earlier.work {
                Work::Maps(maps) if maps.totals.is_none() && self.is_open[index] => self.joined(index, maps, own),
                Work::Maps(Maps { totals: None, .. }) => Err(SHARED),
                Work::Layers(_) if own.totals.is_none() => {
                    Err(if self.readers[input] > 1 { SHARED } else { REARRANGED })
                }
                _ => continue,
            };
            match joined {
                Ok(mut joined) => {
                    // What both read is read once now, and what passes between them is not read at all.
                    let (before, reason) = (earlier.inputs(), earlier.reason);
                    for input in step.inputs() {
                        self.readers[input] -=
                            usize::from(self.producers[input] == Some(index) || before.contains(&input));
                    }
                    joined.stages.iter_mut().for_each(|(stage, result)| stage.is_output = self.readers[*result] > 0);
                    (step.work, step.reason) = (Work::Maps(joined), reason);
                    self.take_over(step, index);
                }
                Err(reason) => step.reason = reason,
            }
        }
    }

    fn joined(&self, index: usize, earlier: &Maps, own: &Maps) -> Result<Maps, &'static str> {
        let is_in_order = |view: &View| self.producers[view.base] != Some(index) || view.is_whole(self.tensors);
        own.operands.iter().all(is_in_order).then_some(()).ok_or(REARRANGED)?;
        Some(earlier.clone().then(own)).filter(Maps::has_loops).ok_or(TOO_MUCH)
    }
}

pub(super) fn merge<'a>(steps: Vec<Step<'a>>, tensors: &Tensors<'_>, arithmetic: Arithmetic) -> Vec<Step<'a>> {
    let mut flow = Flow::new(&steps, tensors);
    for mut step in steps {
        if flow.take_padding(&mut step).is_none() && flow.join_layer(&mut step, arithmetic).is_none() {
            flow.join_maps(&mut step);
        }
        flow.push(step);
    }
    remaining(flow.steps)
}

/// The steps that no other has taken over.
pub(super) fn remaining(steps: Vec<Option<Step<'_>>>) -> Vec<Step<'_>> {
    let mut remaining = Vec::with_capacity(steps.len());
    remaining.extend(steps.into_iter().flatten());
    remaining
}
