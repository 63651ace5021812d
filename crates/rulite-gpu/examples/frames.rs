//! Streams frames through a model of one input and one output, with three in flight.
//!
//! `cargo run --release -p rulite-gpu --example frames -- MODEL`

use std::collections::VecDeque;

use rulite::delegate::{DelegateResult, Task};
use rulite::{Interpreter, Model};
use rulite_gpu::Gpu;

const FRAMES: usize = 8;
const IN_FLIGHT: usize = 3;

fn main() -> DelegateResult {
    let model = Model::from_file(std::env::args_os().nth(1).ok_or("give the path of a model")?)?;
    let gpu = Gpu::new();
    let mut runner = Interpreter::builder(&model).delegate(gpu.clone()).build()?.async_runner()?;
    let ([frame], [result]) = (runner.inputs(), runner.outputs()) else {
        return Err("the model must have one input and one output".into());
    };
    let (frame_len, result) = (frame.shape.elements(), result.clone());

    // Writes take their turn among the runs, so one input serves every frame.
    let input = gpu.buffer(frame_len * size_of::<f32>())?;
    let outputs = (0..IN_FLIGHT).map(|_| gpu.readback_buffer(result.shape.elements() * size_of::<f32>()));
    let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
    outputs.iter().chain([&input]).try_for_each(|buffer| runner.register(buffer))?;

    let mut tasks = VecDeque::<Task>::new();
    for frame in 0..FRAMES + IN_FLIGHT {
        let output = &outputs[frame % IN_FLIGHT];
        if let Some(task) = tasks.pop_front_if(|_| frame >= IN_FLIGHT) {
            task.wait()?;
            println!("frame {} starts with {}", frame - IN_FLIGHT, output.to_tensor(&result)?.data::<f32>()?[0]);
        }
        if frame < FRAMES {
            input.write(bytemuck::cast_slice(&vec![frame as f32 / FRAMES as f32; frame_len]))?;
            tasks.push_back(runner.submit(&[&input], &[output])?);
        }
    }
    Ok(())
}
