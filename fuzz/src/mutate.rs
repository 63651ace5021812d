//! Changes to a model that leave its file well formed, and so reach the graph, the planner and the kernels.

use fastrand::Rng;
use rulite::internal::dtype;
use rulite::internal::schema::{
    ABSENT, Builtin, Bytes, Model, ModelWriter, Node, Options, Quantization, Subgraph, Tensor, TensorType,
};

use crate::SEED_ENTRY;

const INTEGERS: [i32; 16] = [i32::MIN, -2, -1, 0, 0, 1, 1, 2, 3, 4, 5, 17, 33, 255, 65536, i32::MAX];
const REALS: [f32; 10] = [0.0, -1.0, 1e-38, 1e-9, 0.003, 1.0, 7e4, 1e38, f32::INFINITY, f32::NAN];
const TYPES: [TensorType; 16] = {
    use TensorType::*;
    [
        Float32, Float16, Float64, Bfloat16, Int2, Int4, Int8, Int16, Int32, Int64, Uint8, Uint32, Bool, Complex64,
        String, Variant,
    ]
};

/// Constants are not grown past this many bytes.
const LARGEST_CONSTANT: usize = 1 << 15;

/// Larger pairs are not chained: they would crowd out the small models, which run many times faster.
const LARGEST_PAIR: usize = 1 << 13;

/// Each gives `None` if it found nothing to change.
const MUTATIONS: &[fn(&mut Subgraph, &mut Rng) -> Option<()>] = &[
    resize_everywhere,
    reshape_one,
    retype,
    requantize,
    change_element,
    toggle_constant,
    change_options,
    change_options,
    change_operator,
    rewire,
    add_node,
];

/// The model in `file`, or an empty one, with a few changes.
pub fn mutated(file: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut model = read(file).unwrap_or_else(|| Subgraph::default().into());
    for _ in 0..rng.usize(1..=3) {
        if let Some(graph) = rng.choice(&mut model.subgraphs) {
            MUTATIONS[rng.usize(..MUTATIONS.len())](graph, rng);
        }
    }
    model.metadata(SEED_ENTRY, &rng.u64(..).to_le_bytes()).finish()
}

/// One model whose main subgraph runs that of `first` and then, on its results where the types allow, that of `second`.
pub fn chained(first: &[u8], second: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    if first.len() + second.len() > LARGEST_PAIR {
        return None;
    }
    let (mut model, second) = (read(first)?, read(second)?.subgraphs.into_iter().next()?);
    let graph = model.subgraphs.first_mut()?;
    let mut places = Vec::new();
    for (tensor, index) in second.tensors.into_iter().zip(0..) {
        let fits = |output: &i32| graph.tensors.get(*output as usize).is_some_and(|output| output.kind == tensor.kind);
        places.push(match graph.outputs.iter().position(fits) {
            _ if !second.inputs.contains(&index) => graph.tensor(tensor),
            Some(output) if rng.bool() => graph.outputs[output],
            Some(output) => graph.outputs.remove(output),
            None => graph.input(tensor),
        });
    }
    let moved = |list: &[i32]| list.iter().map(|&at| places.get(at as usize).copied().unwrap_or(ABSENT)).collect();
    graph.nodes.extend(second.nodes.into_iter().map(|node| Node {
        inputs: moved(&node.inputs),
        outputs: moved(&node.outputs),
        intermediates: moved(&node.intermediates),
        ..node
    }));
    graph.outputs.append(&mut moved(&second.outputs));
    Some(model.finish())
}

fn read(file: &[u8]) -> Option<ModelWriter> {
    let model = Model::from_bytes(file.to_vec()).ok()?;
    Some(ModelWriter { subgraphs: model.subgraphs().ok()?, signatures: model.signatures(), metadata: Vec::new() })
}

/// Replaces one size by another in every tensor, which keeps most operators valid.
fn resize_everywhere(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let shape = &rng.choice(&graph.tensors)?.shape;
    let (old, new) = (*rng.choice(shape)?, if rng.bool() { rng.i32(0..70) } else { rng.choice(INTEGERS)? });
    for tensor in graph.tensors.iter_mut().filter(|tensor| tensor.shape.contains(&old)) {
        tensor.shape.iter_mut().filter(|dim| **dim == old).for_each(|dim| *dim = new);
        refit(tensor);
    }
    Some(())
}

fn reshape_one(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let tensor = rng.choice(&mut graph.tensors)?;
    let size = rng.choice(INTEGERS)?;
    edit(&mut tensor.shape, size, rng);
    refit(tensor);
    Some(())
}

/// Gives one tensor, or all of its type, another type.
fn retype(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let (chosen, new, all) = (rng.choice(0..graph.tensors.len())?, rng.choice(TYPES)?, rng.bool());
    let old = graph.tensors[chosen].kind;
    for (index, tensor) in graph.tensors.iter_mut().enumerate() {
        if index == chosen || all && tensor.kind == old {
            tensor.kind = new;
            refit(tensor);
        }
    }
    Some(())
}

fn requantize(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let other = any_tensor(graph, rng);
    let (tensor, scale, integer) = (rng.choice(&mut graph.tensors)?, rng.choice(REALS)?, rng.choice(INTEGERS)?);
    let affine = |count: usize, dimension: usize| Quantization::Affine {
        scales: vec![scale; count],
        zero_points: vec![0; count],
        dimension: dimension as i32,
    };
    match (&mut tensor.quantization, rng.u8(..8)) {
        (Some(Quantization::Affine { scales, .. }), 0..3) => *rng.choice(scales)? = scale,
        (Some(Quantization::Affine { zero_points, .. }), 3..5) => *rng.choice(zero_points)? = integer.into(),
        (quantization, 5) => {
            let axis = rng.choice(0..tensor.shape.len())?;
            *quantization = Some(affine(tensor.shape[axis].clamp(1, 300) as usize, axis));
        }
        (quantization, 6) => {
            let (zero_points, block_shape) = (ABSENT, Vec::new());
            *quantization =
                Some(Quantization::Blockwise { scales: other, zero_points, block_size: integer, block_shape });
        }
        (quantization, _) => *quantization = quantization.is_none().then(|| affine(1, 0)),
    }
    Some(())
}

fn change_element(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let tensor = rng.choice(Vec::from_iter(graph.tensors.iter_mut().filter(|tensor| tensor.data.is_some())))?;
    let value = match tensor.kind {
        TensorType::Float32 => rng.choice(REALS)?.to_bits().into(),
        TensorType::Int64 if rng.bool() => rng.choice([i64::MIN, i64::MAX])?,
        _ => rng.choice(INTEGERS)?.into(),
    };
    let (mut bytes, size) = (tensor.data.as_ref()?.kept()?.to_vec(), dtype(tensor.kind).size().unwrap_or(1).min(8));
    rng.choice(bytes.chunks_exact_mut(size))?.copy_from_slice(&value.to_le_bytes()[..size]);
    tensor.data = Some(Bytes::new(bytes).into());
    Some(())
}

/// Turns a constant into an input, or the other way round.
fn toggle_constant(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let index = rng.choice(0..graph.tensors.len() as i32)?;
    let tensor = &mut graph.tensors[index as usize];
    if tensor.data.take().is_some() {
        graph.inputs.push(index);
    } else {
        graph.inputs.remove(graph.inputs.iter().position(|&input| input == index)?);
        tensor.data = Some(Bytes::new(vec![rng.u8(..4), 0, 0, 0]).into());
        refit(tensor);
    }
    Some(())
}

/// Overwrites parts of a file that holds little but the options until they read back changed, whatever their table.
fn change_options(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let (node, mut alone) =
        (rng.choice(&mut graph.nodes).filter(|node| node.options != Options::None)?, Subgraph::default());
    if let Options::Custom(bytes) = &mut node.options {
        let mut changed = bytes.to_vec();
        *rng.choice(&mut changed)? = if rng.bool() { rng.u8(..6) } else { rng.u8(..) };
        *bytes = changed.into();
        return Some(());
    }
    alone.node(node.code.clone(), &[], &[], node.options.clone());
    let file = ModelWriter::from(alone).finish();
    node.options = (0..60).find_map(|_| {
        let mut file = file.clone();
        match rng.u8(..4) {
            0 => *rng.choice(&mut file)? = rng.u8(..6),
            1 => *rng.choice(file.as_chunks_mut().0)? = rng.choice(REALS)?.to_le_bytes(),
            _ => *rng.choice(file.as_chunks_mut().0)? = rng.choice(INTEGERS)?.to_le_bytes(),
        }
        let options = read(&file)?.subgraphs.pop()?.nodes.pop()?.options;
        (options != node.options && options != Options::None).then_some(options)
    })?;
    Some(())
}

fn change_operator(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let (node, op) = (rng.choice(&mut graph.nodes)?, *rng.choice(Builtin::ALL)?);
    (node.version, node.code) = (op.versions()?.end().cast_signed(), op.into());
    Some(())
}

fn rewire(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let tensor = any_tensor(graph, rng);
    let list = match rng.u8(..6) {
        0 => &mut graph.outputs,
        1 => &mut graph.inputs,
        2 => &mut rng.choice(&mut graph.nodes)?.outputs,
        _ => &mut rng.choice(&mut graph.nodes)?.inputs,
    };
    edit(list, tensor, rng);
    Some(())
}

/// Adds a node, on tensors old or new, whose result is a new output.
fn add_node(graph: &mut Subgraph, rng: &mut Rng) -> Option<()> {
    let fresh = Tensor::new(TensorType::Float32, &[1, 3, 2, 5][rng.usize(..5)..]);
    let mut input = |rng: &mut Rng| match any_tensor(graph, rng) {
        ABSENT => graph.input(fresh.clone()),
        tensor => tensor,
    };
    let inputs: Vec<_> = (0..rng.usize(1..4)).map(|_| input(rng)).collect();
    let result = Tensor { data: None, ..graph.tensors[inputs[0] as usize].clone() };
    let result = graph.apply(*rng.choice(Builtin::ALL)?, &inputs, Options::None, result);
    graph.outputs.push(result);
    Some(())
}

fn any_tensor(graph: &Subgraph, rng: &mut Rng) -> i32 {
    rng.i32(ABSENT..graph.tensors.len() as i32)
}

/// Inserts `value`, or replaces an entry by it, or removes an entry.
fn edit(list: &mut Vec<i32>, value: i32, rng: &mut Rng) {
    let at = rng.usize(..=list.len());
    let end = list.len().min(at + rng.usize(..2));
    list.splice(at..end, (at == end || rng.bool()).then_some(value));
}

/// Repeats or cuts a tensor's data and scales to suit its new shape or type.
fn refit(tensor: &mut Tensor) {
    tensor.shape_signature.clear();
    if let Some(Quantization::Affine { scales, zero_points, dimension }) = &mut tensor.quantization
        && let Some(&channels @ 1..300) = tensor.shape.get(*dimension as usize)
        && scales.len() > 1
    {
        scales.resize(channels as usize, scales[0]);
        zero_points.resize(channels as usize, 0);
    }
    let bits = dtype(tensor.kind).bits().unwrap_or(8);
    let len = tensor.shape.iter().fold(bits, |bits, &dim| bits.saturating_mul(dim as usize)).div_ceil(8);
    if let Some(data) = tensor.data.as_mut().filter(|_| len <= LARGEST_CONSTANT) {
        *data = Bytes::new(Vec::from_iter(data.kept().unwrap_or_default().iter().copied().cycle().take(len))).into();
    }
}
