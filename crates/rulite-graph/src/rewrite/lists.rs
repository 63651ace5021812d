//! Finds where a loop sets one row of a list, as Keras' recurrent layers do on every step.
//!
//! The converter writes `list[:index] + row + list[index + 1:]`. The shapes of those slices depend on data, so each round
//! would prepare them again, and nothing after the loop would have a static shape.

use std::collections::HashMap;

use rulite_tensor::DType;

use super::algebra::fused_activation;
use super::{Editor, NodeId, TensorId};
use crate::fused::Fused;
use crate::options::{Activation, ConcatenationOptions, WhileOptions};
use crate::{Builtin, Graph, Subgraph, TensorDef};

/// The index must be one of `counters`: at -1, both slices would be the whole list.
pub(super) fn set_row(editor: &mut Editor<'_>, id: NodeId, counters: &[TensorId]) -> Option<()> {
    let join = editor.node(id)?;
    let ([head, row, tail], output) = join.as_builtin(Builtin::Concatenation)?;
    (join.options.get::<ConcatenationOptions>() == ConcatenationOptions::default()).then_some(())?;
    let ([list, origin, head_size], _) = editor.producer(head)?.1.as_builtin(Builtin::Slice)?;
    let ([same_list, tail_start, to_end], _) = editor.producer(tail)?.1.as_builtin(Builtin::Slice)?;
    let (index, next) = (leading_scalar(editor, head_size, -1)?, leading_scalar(editor, tail_start, 0)?);
    // This is also the loop's next index, and so an output.
    let (_, sum) = editor.definition(next)?;
    let ([same_index, step], _) = sum.as_builtin(Builtin::Add)?;

    let is_pattern = (list, index) == (same_list, same_index)
        && counters.binary_search(&index).is_ok()
        && (is_all(editor, origin, 0) && is_all(editor, to_end, -1))
        && (editor.integers(step)? == [1] && fused_activation(sum) == Activation::None)
        && [index, step, next].iter().all(|&it| editor.info(it).quantization.is_none())
        && [list, head, row, tail].iter().all(|&part| editor.is_same_encoding(part, output));
    is_pattern.then(|| editor.replace(id, Fused::SetRow.node([list, row, index].map(Some))))
}

/// For each subgraph, in ascending order, the inputs that are never negative: it is only ever a loop's body, and they
/// count its rounds.
pub(super) fn counters(graph: &Graph) -> Vec<Vec<TensorId>> {
    let mut positions: Vec<Option<Vec<usize>>> = vec![None; graph.subgraphs.len()];
    for entry in graph.signatures.iter().map(|signature| signature.subgraph).chain([0]) {
        positions[entry] = Some(Vec::new());
    }
    for caller in &graph.subgraphs {
        for (node, callee) in caller.nodes.iter().flat_map(|node| node.callees().into_iter().map(move |it| (node, it)))
        {
            let WhileOptions { cond_subgraph_index: condition, .. } = node.options.get();
            let is_body = node.builtin() == Some(Builtin::While) && callee != condition;
            let starts_well =
                |&position: &usize| node.operand(position).is_some_and(|it| is_natural(&caller.tensors[it]));
            let body = &graph.subgraphs[callee as usize];
            positions[callee as usize]
                .get_or_insert_with(|| growing_inputs(body))
                .retain(|it| is_body && starts_well(it));
        }
    }
    let tensors = |(subgraph, positions): (&Subgraph, Option<Vec<usize>>)| {
        let mut tensors =
            Vec::from_iter(positions.into_iter().flatten().map(|position| TensorId(subgraph.inputs[position])));
        tensors.sort_unstable();
        tensors
    };
    graph.subgraphs.iter().zip(positions).map(tensors).collect()
}

/// The positions at which a subgraph returns its input plus a constant that is not negative.
fn growing_inputs(body: &Subgraph) -> Vec<usize> {
    let sums = body.nodes.iter().filter_map(|node| node.as_builtin(Builtin::Add));
    let sums: HashMap<_, _> =
        sums.filter(|([_, step], _)| is_natural(&body.tensors[*step])).map(|([x, _], sum)| (sum.0, x.0)).collect();
    let pairs = body.inputs.iter().zip(&body.outputs).enumerate();
    pairs.filter(|(_, (input, output))| sums.get(output) == Some(input)).map(|(position, _)| position).collect()
}

fn is_natural(tensor: &TensorDef) -> bool {
    tensor.info.shape.elements() == 1
        && matches!(tensor.view().map(|view| view.data::<i32>()), Some(Ok(&[value])) if value >= 0)
}

/// The int32 at the start of `vector`, if the rest of that is a constant and all `filler`.
fn leading_scalar(editor: &Editor<'_>, vector: TensorId, filler: i64) -> Option<TensorId> {
    let ([first, rest], _) = editor.producer(vector)?.1.as_builtin(Builtin::Concatenation)?;
    let ([scalar, shape], _) = editor.producer(first)?.1.as_builtin(Builtin::Reshape)?;
    let fits = editor.info(scalar).dtype == DType::I32 && editor.integers(shape)? == [1];
    (fits && is_all(editor, rest, filler)).then_some(scalar)
}

fn is_all(editor: &Editor<'_>, constant: TensorId, value: i64) -> bool {
    editor.integers(constant).is_some_and(|values| values.iter().all(|&other| other == value))
}
