//! Runs models in every way that this platform has, and prints a digest of each answer.
//!
//! Standard input holds the models, each after its length as a little-endian `u32`. Each line of output has a model's
//! number, the arithmetic, the way it ran and the digest, separated by tabs. One process runs them all, because an
//! emulator translates the code anew for each.

#[cfg(target_arch = "wasm32")]
mod node;

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Write};
#[cfg(not(target_arch = "wasm32"))]
use std::io::{stdin, stdout};

use fastrand::Rng;
use rulite::{Arithmetic, CpuContext, DType, Interpreter, Isa, Model, TensorViewMut};

#[cfg(target_arch = "wasm32")]
use self::node::{stdin, stdout};

fn main() -> io::Result<()> {
    #[cfg(target_arch = "wasm32")]
    node::report_panics();

    let (mut models, mut out) = (stdin(), stdout());
    let ways = Vec::from_iter(Isa::available().map(|isa| (isa, 1)).chain([(Isa::detect(), 2)]));
    let (mut number, mut len) = (0, [0; 4]);
    while models.read_exact(&mut len).is_ok() {
        let mut file = vec![0; u32::from_le_bytes(len) as usize];
        models.read_exact(&mut file)?;
        let model = Model::from_bytes(file).map_err(io::Error::other)?;
        for arithmetic in [Arithmetic::Fast, Arithmetic::Exact] {
            for &(isa, threads) in &ways {
                let context = CpuContext::builder().isa(isa).threads(threads).build().map_err(io::Error::other)?;
                let answer = match digest(&model, &context, arithmetic) {
                    Ok(digest) => format!("{digest:016x}"),
                    Err(error) => format!("refused: {}", error.to_string().escape_debug()),
                };
                writeln!(out, "{number}\t{arithmetic:?}\t{isa} x{threads}\t{answer}")?;
            }
        }
        number += 1;
    }
    Ok(())
}

fn digest(model: &Model, context: &CpuContext, arithmetic: Arithmetic) -> rulite::Result<u64> {
    let mut interpreter = Interpreter::builder(model).context(context).arithmetic(arithmetic).build()?;
    // The profiler must do without a clock where there is none.
    interpreter.set_profiling(true);
    let mut rng = Rng::with_seed(1);
    for position in 0..model.main().inputs().len() {
        fill(interpreter.input_tensor_mut(position)?, &mut rng)?;
    }
    interpreter.invoke()?;

    let mut hasher = DefaultHasher::new();
    for position in 0..model.main().outputs().len() {
        let output = interpreter.output_tensor(position)?;
        match output.data::<f32>() {
            // WebAssembly leaves the sign and the payload of a NaN open.
            Ok(values) => values.iter().for_each(|x| hasher.write_u32(if x.is_nan() { !0 } else { x.to_bits() })),
            Err(_) => hasher.write(output.bytes()),
        }
    }
    Ok(hasher.finish())
}

/// Integers that are not quantized are usually indices or sizes, and stay zero.
fn fill(input: TensorViewMut<'_>, rng: &mut Rng) -> rulite::Result<()> {
    if input.dtype() == DType::F32 {
        input.into_data()?.fill_with(|| f32::from(rng.i16(..)) / 32768.0);
    } else if !input.info().quantization.is_none() {
        input.into_bytes().fill_with(|| rng.u8(..));
    }
    Ok(())
}
