//! Runs two models in a row. The first output of one is the first input of the other, and never leaves the GPU.
//!
//! `cargo run --release -p rulite-gpu --example chain -- FIRST SECOND`

use rulite::{Interpreter, Model};
use rulite_gpu::Gpu;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, first, second] = &Vec::from_iter(std::env::args_os())[..] else {
        return Err("give the paths of two models".into());
    };
    let gpu = Gpu::new();
    let build = |path| Interpreter::builder(&Model::from_file(path)?).delegate(gpu.clone()).build();
    let (mut first, mut second) = (build(first)?, build(second)?);
    for failure in first.delegate_failures().iter().chain(&second.delegate_failures()) {
        eprintln!("{failure}");
    }

    let between = gpu.buffer(second.input_tensor(0)?.bytes().len())?;
    first.bind_output(0, between.clone())?;
    second.bind_input(0, between.clone())?;

    first.input_mut(0)?.fill(0.5f32);
    first.invoke()?;
    println!("{} bytes between the models; {} fetched", between.byte_len(), gpu.traffic().bytes_to_host);
    second.invoke()?;
    let result = second.output_tensor(0)?;
    println!("a result of shape {}; {} bytes fetched", result.shape(), gpu.traffic().bytes_to_host);
    Ok(())
}
