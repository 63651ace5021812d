//! Runs a stranger's model within limits and a deadline, lets Enter cancel it, and shows its slowest steps.
//!
//! `cargo run --example supervise -- MODEL`

use std::time::{Duration, Instant};

use rulite::{Interpreter, Limits, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::from_file(std::env::args_os().nth(1).ok_or("give the path of a model")?)?;
    let mut interpreter = Interpreter::builder(&model).limits(Limits::default().with_memory(1 << 30)).build()?;
    let canceller = interpreter.canceller();
    std::thread::spawn(move || std::io::stdin().lines().for_each(|_| canceller.cancel()));

    interpreter.set_profiling(true);
    for _ in 0..3 {
        interpreter.reset_variables();
        if let Err(error) = interpreter.invoke_until(Instant::now() + Duration::from_secs(5)) {
            println!("{error}");
        }
    }
    let mut steps = interpreter.profile();
    steps.sort_by_key(|step| std::cmp::Reverse(step.time));
    for step in steps.iter().take(5) {
        println!("{:>12.2?} in {} runs of {} (nodes {:?})", step.time, step.runs, step.operator, step.sources);
    }
    Ok(())
}
