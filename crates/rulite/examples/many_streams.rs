//! One streaming model, such as a wake word's, serves many streams: each keeps only its own state.
//!
//! `cargo run --release --package rulite --example many_streams -- streaming_model.tflite`

use std::{env, thread};

use rulite::{Model, Result, State};

const STREAMS: u8 = 4;
const FRAMES: usize = 20;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = &Model::from_file(env::args().nth(1).ok_or("give a model with one input")?)?;
    println!("runs change {:?}", model.variables());

    // A stream is a `State`, so it can wait in a map, or move from thread to thread.
    let mut streams = vec![State::default(); STREAMS.into()];
    thread::scope(|scope| {
        let listeners = streams.iter_mut().zip(1..=STREAMS).map(|(state, stream)| {
            scope.spawn(move || (0..FRAMES).try_for_each(|_| hear(model, state, f32::from(stream) / 10.0).map(drop)))
        });
        Vec::from_iter(listeners).into_iter().try_for_each(|listener| listener.join().expect("it does not panic"))
    })?;

    for (stream, state) in streams.iter_mut().enumerate() {
        let mut saved = state.clone();
        let scores = hear(model, state, 0.0)?;
        println!("after what stream {stream} has heard, silence scores {scores:.3?}");
        assert_eq!(hear(model, &mut saved, 0.0)?, scores, "a saved state goes on as the stream did");
    }
    Ok(())
}

/// Feeds a stream one frame of a steady level, and returns the scores.
fn hear(model: &Model, state: &mut State, level: f32) -> Result<Vec<f32>> {
    let input = model.main().input(0)?;
    let frame = input.quantize(&vec![level; input.info().shape.elements()])?;
    model.run_from(state, [frame])?.reals(0)
}
