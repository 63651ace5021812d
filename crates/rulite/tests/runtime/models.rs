//! Shorthands, and the models that several tests use.

use rulite::internal::schema::options::{ConcatenationOptions, StableHLOCompositeOptions, WhileOptions};
pub(crate) use rulite::internal::schema::{ModelWriter, Options, Subgraph, Tensor as Stored, TensorType, options};
use rulite::{Builtin, Interpreter, InterpreterOptions, Model, Tensor};

pub(crate) fn floats(shape: &[i32]) -> Stored {
    Stored::new(TensorType::Float32, shape)
}

pub(crate) fn ints(shape: &[i32]) -> Stored {
    Stored::new(TensorType::Int32, shape)
}

pub(crate) fn load(writer: impl Into<ModelWriter>) -> Model {
    Model::from_bytes(writer.into().finish()).unwrap()
}

pub(crate) fn with_options(model: &Model, options: InterpreterOptions) -> Interpreter {
    Interpreter::builder(model).options(options).build().unwrap()
}

/// Each setting that changes where tensors are.
pub(crate) fn memory_options() -> [InterpreterOptions; 5] {
    let plain = InterpreterOptions::default;
    [
        plain(),
        plain().with_fusion_disabled(true),
        plain().with_preserve_all_tensors(true),
        plain().with_release_dynamic_tensors(true),
        plain().with_large_tensor_threshold(8),
    ]
}

pub(crate) fn vector<T: rulite::Element>(values: &[T]) -> Tensor {
    Tensor::from_slice([values.len()], values).unwrap()
}

pub(crate) fn scalar<T: rulite::Element>(value: T) -> Tensor {
    Tensor::from_slice([], &[value]).unwrap()
}

/// Sets every input, runs, and copies every output.
pub(crate) fn run(interpreter: &mut Interpreter, inputs: &[Tensor]) -> rulite::Result<Vec<Tensor>> {
    inputs.iter().enumerate().try_for_each(|(position, input)| interpreter.set_input(position, input.view()))?;
    interpreter.invoke()?;
    (0..interpreter.entry_point().outputs().len()).map(|at| Ok(interpreter.output_tensor(at)?.to_tensor()?)).collect()
}

pub(crate) trait Compose {
    /// A node without options, whose result has the type of its first input.
    fn op(&mut self, op: Builtin, inputs: &[i32]) -> i32;
    fn int(&mut self, shape: &[i32], values: &[i32]) -> i32;
    fn concat(&mut self, inputs: &[i32]) -> i32;
    fn call(&mut self, subgraph: i32, input: i32) -> i32;
    /// The vector `old`, with `update` from the scalar `start` on.
    fn update(&mut self, old: i32, update: i32, start: i32) -> i32;
    fn reshape(&mut self, input: i32, shape: &[i32]) -> i32;
    fn returning(self, outputs: &[i32]) -> Self;
}

impl Compose for Subgraph {
    fn op(&mut self, op: Builtin, inputs: &[i32]) -> i32 {
        self.apply(op, inputs, Options::None, like(self, inputs[0]))
    }

    fn int(&mut self, shape: &[i32], values: &[i32]) -> i32 {
        self.tensor(Stored::constant(shape, values))
    }

    fn concat(&mut self, inputs: &[i32]) -> i32 {
        self.apply(Builtin::Concatenation, inputs, ConcatenationOptions::default(), like(self, inputs[0]))
    }

    fn call(&mut self, subgraph: i32, input: i32) -> i32 {
        let options = StableHLOCompositeOptions { decomposition_subgraph_index: subgraph, ..Default::default() };
        self.apply(Builtin::StablehloComposite, &[input], options, like(self, input))
    }

    fn update(&mut self, old: i32, update: i32, start: i32) -> i32 {
        let start = self.reshape(start, &[1]);
        self.op(Builtin::DynamicUpdateSlice, &[old, update, start])
    }

    fn reshape(&mut self, input: i32, shape: &[i32]) -> i32 {
        let shape = self.int(&[shape.len() as i32], shape);
        self.op(Builtin::Reshape, &[input, shape])
    }

    fn returning(mut self, outputs: &[i32]) -> Self {
        self.outputs = outputs.to_vec();
        self
    }
}

fn like(graph: &Subgraph, tensor: i32) -> Stored {
    Stored::new(graph.tensors[tensor as usize].kind, &[-1])
}

/// `sum = a + b`, as tensor 2, and `negated = -sum`.
pub(crate) fn negated_sum() -> Subgraph {
    let mut graph = Subgraph::default();
    let [a, b] = ["a", "b"].map(|name| graph.input(floats(&[-1]).named(name)));
    let sum = graph.op(Builtin::Add, &[a, b]);
    let negated = graph.apply(Builtin::Neg, &[sum], Options::None, floats(&[-1]).named("negated"));
    graph.returning(&[negated])
}

/// Takes a count and then the `carried` values, and returns what that many rounds of `body` make of those. `body` sees the
/// number of the round too.
pub(crate) fn counted_loop(carried: &[Stored], body: impl FnOnce(&mut Subgraph, i32, &[i32]) -> Vec<i32>) -> Model {
    load(ModelWriter::new(loop_subgraphs(carried, body)))
}

/// The main subgraph, the condition and the body of a [`counted_loop`].
pub(crate) fn loop_subgraphs(
    carried: &[Stored],
    body: impl FnOnce(&mut Subgraph, i32, &[i32]) -> Vec<i32>,
) -> [Subgraph; 3] {
    let all = [&[ints(&[]), ints(&[])], carried].concat();
    let [mut main, mut condition, mut round] = std::array::from_fn(|_| Subgraph::default());
    let inputs_of =
        |graph: &mut Subgraph, list: &[Stored]| Vec::from_iter(list.iter().map(|it| graph.input(it.clone())));

    let inputs = [vec![main.int(&[], &[0])], inputs_of(&mut main, &all[1..])].concat();
    let outputs = Vec::from_iter(all.iter().map(|tensor| main.tensor(tensor.clone())));
    main.node(
        Builtin::While,
        &inputs,
        &outputs,
        WhileOptions { cond_subgraph_index: 1, body_subgraph_index: 2, ..Default::default() },
    );

    let inputs = inputs_of(&mut condition, &all);
    let goes_on = condition.apply(Builtin::Less, &inputs[..2], Options::None, Stored::new(TensorType::Bool, &[]));

    let (inputs, one) = (inputs_of(&mut round, &all), round.int(&[], &[1]));
    let results =
        [vec![round.op(Builtin::Add, &[inputs[0], one]), inputs[1]], body(&mut round, inputs[0], &inputs[2..])];
    [main.returning(&outputs[2..]), condition.returning(&[goes_on]), round.returning(&results.concat())]
}

/// Adds `0, 1, ... limit - 1`, whose length depends on data.
pub(crate) fn range(graph: &mut Subgraph, limit: i32) -> i32 {
    let [start, step] = [0, 1].map(|value| graph.int(&[], &[value]));
    graph.op(Builtin::Range, &[start, limit, step])
}
