//! Runs a model under settings, inputs and calls that are drawn from its seed.

use std::time::{Duration, Instant};

use fastrand::Rng;
use rulite::{Arithmetic, CachePolicy, CpuContext, DType, Interpreter, InterpreterOptions, Isa, Model, Tensor};
use rulite_loopback::Loopback;

use crate::{SEED_ENTRY, limits};

/// A model may rightly loop for ever.
const DEADLINE: Duration = Duration::from_millis(100);

/// Builds an interpreter, and calls it again whether or not the last call failed.
pub fn run(model: &Model) {
    let seed =
        model.metadata_entries().find(|(name, _)| *name == SEED_ENTRY).and_then(|(_, bytes)| bytes.try_into().ok());
    let rng = &mut Rng::with_seed(seed.map_or(0, u64::from_le_bytes));
    let Some(mut interpreter) = build(model, rng) else { return };
    for round in 0..2 {
        match rng.u8(..4) {
            0 if round > 0 => resize(&mut interpreter, rng),
            1 if round > 0 => interpreter.reset_variables(),
            _ => {}
        }
        (0..interpreter.entry_point().inputs().len()).for_each(|input| fill(&mut interpreter, input, rng));
        interpreter.invoke_until(Instant::now() + DEADLINE).ok();
        for output in 0..interpreter.entry_point().outputs().len() {
            if let Ok(view) = interpreter.output_tensor(output) {
                view.info().check_bytes(view.bytes()).expect("an output has the size that its shape needs");
            }
        }
    }
}

fn build(model: &Model, rng: &mut Rng) -> Option<Interpreter> {
    let isa = rng.choice(Vec::from_iter(Isa::available()))?;
    let policy = rng.choice([CachePolicy::Always, CachePolicy::Never])?;
    let context = CpuContext::builder().isa(isa).cache_policy(policy).build().ok()?;
    let options = match (InterpreterOptions::default(), rng.u8(..8)) {
        (options, 0) => options.with_fusion_disabled(true),
        (options, 1) => options.with_preserve_all_tensors(true),
        (options, 2) => options.with_large_tensor_threshold(64),
        (options, _) => options,
    };
    let arithmetic = rng.choice([Arithmetic::default(), Arithmetic::Exact])?;
    let mut builder =
        Interpreter::builder(model).context(&context).options(options).arithmetic(arithmetic).limits(limits());
    if rng.u8(..8) == 0 {
        let nodes = rulite::internal::lowered(model).subgraphs.iter().flat_map(|subgraph| &subgraph.nodes);
        builder = builder.delegate(Loopback::new(nodes.filter(|_| rng.bool()).map(|node| node.op.clone())));
    }
    match rng.choice(model.signatures()).and_then(|signature| signature.key()) {
        Some(key) => builder.signature(key).build().ok(),
        None => builder.build().ok(),
    }
}

/// Replaces one size by another wherever it occurs, which keeps most inputs in agreement.
fn resize(interpreter: &mut Interpreter, rng: &mut Rng) {
    let inputs = interpreter.entry_point().inputs();
    let mut shapes: Vec<_> = inputs.iter().map(|input| input.info().shape.clone()).collect();
    let (old, new) = (rng.choice(shapes.iter().flat_map(|shape| shape.to_vec()).collect::<Vec<_>>()), rng.usize(..20));
    shapes.iter_mut().flat_map(|shape| shape.iter_mut()).filter(|dim| Some(**dim) == old).for_each(|dim| *dim = new);
    interpreter.resize_inputs(shapes.into_iter().enumerate()).ok();
}

/// Mostly small values, which pass as indices and sizes; sometimes any bits at all.
fn fill(interpreter: &mut Interpreter, input: usize, rng: &mut Rng) {
    let Ok(tensor) = interpreter.input_tensor_mut(input) else { return };
    let (dtype, shape, most) = (tensor.dtype(), tensor.shape().clone(), rng.u8(..6));
    if dtype == DType::String && shape.elements() < 1000 {
        let strings: Vec<_> = (0..shape.elements()).map(|_| "a b ".repeat(rng.usize(..3))).collect();
        interpreter.set_input(input, Tensor::from_strings(shape, &strings).expect("one for each").view()).ok();
        return;
    }
    let bytes = tensor.into_bytes();
    match dtype {
        _ if most == 5 => rng.fill(bytes),
        DType::F32 => bytes.as_chunks_mut().0.fill_with(|| (rng.f32() * 4.0 - 2.0).to_le_bytes()),
        DType::I32 => bytes.as_chunks_mut().0.fill_with(|| rng.i32(0..=most.into()).to_le_bytes()),
        DType::I64 => bytes.as_chunks_mut().0.fill_with(|| rng.i64(0..=most.into()).to_le_bytes()),
        _ => rng.fill(bytes),
    }
}
