//! Shows what the interpreter's options do to a model's arena, and reads a tensor from the middle of it.
//!
//! `cargo run --example interpreter_options -- MODEL TENSOR_INDEX`

use rulite::{Interpreter, InterpreterOptions, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, path, index] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give the path of a model and the index of a tensor".into());
    };
    let (model, index) = (Model::from_file(path)?, index.parse()?);
    for (name, options) in [
        ("the defaults", InterpreterOptions::default()),
        ("one tensor kept", InterpreterOptions::default().with_kept_tensors([index])),
        ("all tensors kept", InterpreterOptions::default().with_preserve_all_tensors(true)),
        ("large tensors apart", InterpreterOptions::default().with_large_tensors_optimized()),
    ] {
        let mut interpreter = Interpreter::builder(&model).options(options).build()?;
        interpreter.invoke()?;
        print!("{name}: an arena of {} bytes; ", interpreter.arena_bytes());
        match interpreter.tensor(index) {
            Ok(tensor) => println!("tensor {index} is {} {}", tensor.dtype(), tensor.shape()),
            Err(error) => println!("{error}"),
        }
    }
    Ok(())
}
