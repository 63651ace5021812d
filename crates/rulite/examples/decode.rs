//! Continues a list of token ids with a language model whose key/value caches are linked, and so never copied.
//!
//! `cargo run --release --example decode -- MODEL ID...`
//!
//! The model has a signature `decode`, or only one. Each cache has the same name as an input and as an output. If there is
//! a signature `prefill…` too, it takes as much of the prompt as fills its chunks, into the same caches.

use std::error::Error;

use rulite::{EntryPoint, Interpreter, Model, Port};

const NEW_TOKENS: usize = 16;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let model = Model::from_file(arguments.next().ok_or("give the path of a model, and token ids")?)?;
    let mut tokens = arguments.map(|id| id.parse()).collect::<Result<Vec<i32>, _>>()?;
    let named = |prefix| model.signatures().iter().filter_map(EntryPoint::key).find(|key| key.starts_with(prefix));
    let (decode, prefill) = (named("decode").or(named("")).ok_or("the model has no signature")?, named("prefill"));

    let mut interpreter = Interpreter::builder(&model).signature(decode).build()?;
    let entry = interpreter.entry_point().clone();
    for cache in entry.inputs().iter().map(Port::name).filter(|&name| entry.output(name).is_ok()) {
        interpreter.link(cache, cache)?;
        if let Some(prefill) = prefill {
            let mut prefill = interpreter.signature(prefill)?;
            prefill.link(cache, cache)?;
            prefill.link_to(cache, Some(decode), cache)?;
        }
    }

    // The last token of the prompt is left to `decode`, which alone gives logits.
    let (last, mut position) = (tokens.len().checked_sub(1).ok_or("give at least one token id")?, 0);
    if let Some(prefill) = prefill {
        let mut prefill = interpreter.signature(prefill)?;
        let width = input(&prefill, "token")?.info().shape.elements();
        for chunk in tokens[..last].chunks_exact(width) {
            step(&mut prefill, chunk, position)?;
            position += width;
        }
    }
    for position in position..last + NEW_TOKENS {
        step(&mut interpreter, &tokens[position..=position], position)?;
        if position >= last {
            let logits = interpreter.output::<f32>("logits")?.iter().zip(0..);
            tokens.push(logits.max_by(|a, b| a.0.total_cmp(b.0)).ok_or("there are no logits")?.1);
        }
    }
    println!("{:?}", &tokens[last + 1..]);
    Ok(())
}

/// Runs on these tokens, of which the first is at `start`.
fn step(interpreter: &mut Interpreter, tokens: &[i32], start: usize) -> Result<(), Box<dyn Error>> {
    let (token_port, position_port) = (input(interpreter, "token")?, input(interpreter, "pos")?);
    interpreter.input_mut(token_port.name())?.copy_from_slice(tokens);
    interpreter.input_mut::<i32>(position_port.name())?.iter_mut().zip(start as i32..).for_each(|(to, at)| *to = at);
    // Attention reads no slot that the mask closes.
    if let Ok(mask) = interpreter.input_mut::<f32>("mask") {
        let slots = mask.len() / tokens.len();
        for (row, position) in mask.chunks_exact_mut(slots).zip(start..) {
            let (open, closed) = row.split_at_mut_checked(position + 1).ok_or("the cache is full")?;
            open.fill(0.0);
            closed.fill(f32::NEG_INFINITY);
        }
    }
    Ok(interpreter.invoke()?)
}

/// The input whose name has this in it. Exporters do not agree on the rest.
fn input(interpreter: &Interpreter, part: &str) -> Result<Port, String> {
    let port = interpreter.entry_point().inputs().iter().find(|port| port.name().contains(part));
    port.cloned().ok_or_else(|| format!("the model has no input with {part:?} in its name"))
}
