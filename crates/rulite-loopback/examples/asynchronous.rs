//! Keeps three runs of a model in flight, each on device buffers of its own.
//!
//! `cargo run --release -p rulite-loopback --example asynchronous -- MODEL`

use rulite::delegate::{BufferHandle, DelegateResult};
use rulite::{Builtin, Interpreter, Model, TensorInfo};
use rulite_loopback::Loopback;

fn main() -> DelegateResult {
    let model = Model::from_file(std::env::args_os().nth(1).ok_or("give the path of a model")?)?;
    let loopback = Loopback::new(Builtin::ALL.iter().copied());
    let mut runner = Interpreter::builder(&model).delegate(loopback.clone()).build()?.async_runner()?;
    let buffers = |infos: &[TensorInfo]| -> DelegateResult<Vec<BufferHandle>> {
        infos.iter().map(|info| loopback.buffer(info.byte_len()?.ok_or("strings have no buffers")?)).collect()
    };

    let mut in_flight = Vec::new();
    for _ in 0..3 {
        let (inputs, outputs) = (buffers(runner.inputs())?, buffers(runner.outputs())?);
        inputs.iter().chain(&outputs).try_for_each(|buffer| runner.register(buffer))?;
        in_flight.push((runner.submit(&Vec::from_iter(&inputs), &Vec::from_iter(&outputs))?, outputs));
    }
    for (task, outputs) in in_flight {
        // In an `async fn`, this would be `task.await?`.
        task.wait()?;
        for (buffer, info) in outputs.iter().zip(runner.outputs()) {
            println!("an output of shape {}", buffer.to_tensor(info)?.shape());
        }
    }
    println!("{:?}", loopback.traffic());
    Ok(())
}
