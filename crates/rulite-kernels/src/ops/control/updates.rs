//! Which outputs of a node are new versions of its inputs, and can be made where those lie.

use std::collections::{HashMap, HashSet};

use rulite_graph::internal::Subgraph;
use rulite_graph::internal::fused::Fused;
use rulite_graph::{Builtin, Node, OpCode};

use crate::operator::{Subgraphs, Update};
use crate::ops::flex::LIST_UPDATES;

/// The inputs of a node that rulite's own operator can take [in place](crate::EvalNode::in_place), whenever the output
/// has the input's shape or is sized by `eval`. Strings are the exception. It needs no preparation to tell.
pub fn updates(node: &Node, subgraphs: &dyn Subgraphs) -> Vec<Update> {
    let Some(first) = first_argument(node) else { return direct(node) };
    let callees = Vec::from_iter(node.callees().into_iter().filter_map(|callee| usize::try_from(callee).ok()));
    let shifted = |update: Update| Update { argument: first + update.argument, ..update };
    of_callees(&callees, subgraphs).into_iter().map(shifted).collect()
}

/// The results that any of these subgraphs makes by updating an argument, or by passing it on. A call gives the right
/// answer with any list of updates, so this need only be a good guess.
pub(super) fn of_callees(callees: &[usize], subgraphs: &dyn Subgraphs) -> Vec<Update> {
    let (mut seen, mut arguments, mut results) = (HashSet::new(), HashSet::new(), HashSet::new());
    let callees = callees.iter().filter(|&&callee| seen.insert(callee));
    let mut found = Vec::from_iter(callees.filter_map(|&callee| subgraphs.definition(callee).ok()).flat_map(traced));
    // One branch may pass on what another has no use for, but an update is what saves a copy.
    found.sort_by_key(|&(_, is_changed)| !is_changed);
    let is_new =
        |it: &Update| !results.contains(&it.result) && arguments.insert(it.argument) && results.insert(it.result);
    found.into_iter().map(|(update, _)| update).filter(is_new).collect()
}

/// Each with whether a node lies on its way.
fn traced(callee: &Subgraph) -> Vec<(Update, bool)> {
    let mut origins = HashMap::<_, _>::from_iter(callee.inputs.iter().copied().zip(0..));
    for node in &callee.nodes {
        let mut steps = direct(node);
        if first_argument(node).is_some() || node.builtin() == Some(Builtin::Reshape) {
            // Looking into calls would take exponential time. Likeness will do.
            let (is_call, inputs) = (node.builtin() != Some(Builtin::Reshape), node.inputs.iter().enumerate().rev());
            let kind = |tensor: usize| &callee.tensors[tensor].info;
            let kind = |tensor| (kind(tensor).dtype, is_call.then(|| &kind(tensor).shape));
            let mut like = HashMap::<_, Vec<_>>::new();
            for (position, input) in
                inputs.filter_map(|(at, input)| Some((at, input.filter(|it| origins.contains_key(it))?)))
            {
                like.entry(kind(input)).or_default().push(position);
            }
            let pair = |(result, &output)| Some(Update { argument: like.get_mut(&kind(output))?.pop()?, result });
            steps.extend(node.outputs.iter().enumerate().filter_map(pair));
        }
        for Update { argument, result } in steps {
            let origin = node.input(argument).and_then(|input| origins.get(&input).copied());
            origins.extend(node.outputs.get(result).copied().zip(origin));
        }
    }
    let update = |(result, output): (usize, &usize)| {
        let argument = *origins.get(output)?;
        let [old, new] = [callee.inputs[argument], *output].map(|tensor| callee.tensors[tensor].info.dtype);
        (old == new).then_some((Update { argument, result }, callee.inputs[argument] != *output))
    };
    callee.outputs.iter().enumerate().filter_map(update).collect()
}

/// Where the arguments start among the inputs of a node that calls a subgraph once.
fn first_argument(node: &Node) -> Option<usize> {
    match node.builtin()? {
        Builtin::If | Builtin::StablehloCase => Some(1),
        Builtin::StablehloComposite => Some(0),
        _ => None,
    }
}

fn direct(node: &Node) -> Vec<Update> {
    let count = match (&node.op, &node.fused) {
        (OpCode::Builtin(Builtin::While), None) => node.outputs.len(),
        (OpCode::Builtin(Builtin::DynamicUpdateSlice), None) | (_, Some(Fused::SetRow)) => 1,
        (OpCode::Custom(name), None) => LIST_UPDATES.contains(&&**name).into(),
        _ => 0,
    };
    (0..count).map(|position| Update { argument: position, result: position }).collect()
}
