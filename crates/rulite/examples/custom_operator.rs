//! Supplies a custom operator, `Clip`, to a model that needs it, and overrides the builtin RELU6 with the same code.
//!
//! `cargo run --example custom_operator -- MODEL`

use rulite::operator::{Error, EvalNode, FlexBuffer, Node, Operator, PrepareNode, Result};
use rulite::{Builtin, DType, Interpreter, Model};

/// Clamps float32 elements between zero and a limit.
struct Clip {
    limit: f32,
}

impl Clip {
    fn from_options(node: &Node) -> Result<Self> {
        let limit = FlexBuffer::parse(node.options.custom())?.get("limit").and_then(|limit| limit.as_f64());
        Ok(Self { limit: limit.ok_or_else(|| Error::invalid("the option `limit` is missing"))? as f32 })
    }
}

impl Operator for Clip {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 1)?;
        let input = node.input(0)?;
        if [input.dtype, node.output(0)?.dtype] != [DType::F32; 2] {
            return Err(Error::unsupported("a type other than float32"));
        }
        node.set_output_shape(0, &input.shape)?;
        node.allow_in_place(0, 0)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        node.unary::<f32>()?.map(|x| x.max(0.0).min(self.limit));
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::from_file(std::env::args_os().nth(1).ok_or("give the path of a model")?)?;
    let mut interpreter = Interpreter::builder(&model)
        .operator("Clip", Clip::from_options)
        .operator(Builtin::Relu6, |_| Ok(Clip { limit: 6.0 }))
        .build()?;
    interpreter.invoke()?;
    println!("the first output has shape {}", interpreter.output_tensor(0)?.shape());
    Ok(())
}
