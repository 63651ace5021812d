//! A model, and its interpreter from the first run on: the shapes that a model stores need not fit together.

use std::iter;

use rulite::{Arithmetic, EntryPoint, Interpreter, InterpreterBuilder, Limits, Model, Port, Shape, SignatureRunner};
use serde_json::{Value, json};

use crate::Result;

pub(crate) struct Session {
    model: Model,
    builder: InterpreterBuilder,
    interpreter: Option<Interpreter>,
}

impl Session {
    pub(crate) fn new(file: Vec<u8>, is_exact: bool, memory_limit: usize) -> Result<Self> {
        let (model, arithmetic) =
            (Model::from_bytes(file)?, if is_exact { Arithmetic::Exact } else { Arithmetic::Fast });
        let builder =
            Interpreter::builder(&model).arithmetic(arithmetic).limits(Limits::default().with_memory(memory_limit));
        Ok(Self { model, builder, interpreter: None })
    }

    pub(crate) fn describe(&self) -> Value {
        let port = |port: &Port| {
            let quantization =
                port.info().quantization.affine().map(|it| json!({ "scale": it.scale, "zeroPoint": it.zero_point }));
            json!({
                "name": port.name(), "type": port.info().dtype.name(), "shape": port.shape_signature(),
                "storedShape": port.info().shape[..], "quantization": quantization,
            })
        };
        let ports = |ports: &[Port]| Value::from_iter(ports.iter().map(port));
        entry_points(&self.model)
            .map(|it| json!({ "key": it.key(), "inputs": ports(it.inputs()), "outputs": ports(it.outputs()) }))
            .collect()
    }

    /// `numbers` has each input's rank, and then its dimensions.
    pub(crate) fn resize(&mut self, entry: usize, mut numbers: &[usize]) -> Result<()> {
        let shapes = iter::from_fn(|| {
            let &rank = numbers.split_off_first()?;
            numbers.split_off(..rank).map(Shape::from)
        });
        if self.interpreter.is_some() {
            return Ok(self.enter(entry)?.resize_inputs(shapes.enumerate())?);
        }
        let key = entry_points(&self.model).nth(entry).and_then(EntryPoint::key);
        let builder = key.into_iter().fold(self.builder.clone(), InterpreterBuilder::signature);
        self.interpreter = Some(
            shapes.enumerate().fold(builder, |builder, (input, shape)| builder.input_shape(input, shape)).build()?,
        );
        Ok(())
    }

    pub(crate) fn enter(&mut self, entry: usize) -> Result<SignatureRunner<'_>> {
        let interpreter = self.interpreter.as_mut().ok_or("the inputs have no shapes yet")?;
        Ok(match entry_points(&self.model).nth(entry).and_then(EntryPoint::key) {
            Some(key) => interpreter.signature(key)?,
            None => interpreter.main()?,
        })
    }

    pub(crate) fn reset(&mut self) {
        self.interpreter.iter_mut().for_each(Interpreter::reset_variables);
    }
}

fn entry_points(model: &Model) -> impl Iterator<Item = &EntryPoint> {
    iter::once(model.main()).chain(model.signatures())
}
