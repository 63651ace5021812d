//! Runs a model with a float32 first input and output, on an input of ones.
//!
//! `cargo run --example run_model -- MODEL`

use rulite::{Interpreter, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::from_file(std::env::args_os().nth(1).ok_or("give the path of a model")?)?;
    let mut interpreter = Interpreter::new(&model)?;
    interpreter.input_mut::<f32>(0)?.fill(1.0);
    interpreter.invoke()?;

    let scores: &[f32] = interpreter.output(0)?;
    let (best, score) = scores.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).ok_or("the output is empty")?;
    println!("the greatest of {} values is {score}, at {best}", scores.len());
    Ok(())
}
