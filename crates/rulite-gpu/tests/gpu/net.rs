//! Builds small models as expressions, and compares their answers on the GPU and on the CPU.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use fastrand::Rng;
use rulite::delegate::Options;
use rulite::internal::schema::{ModelWriter, OperatorCode, Subgraph, Tensor, TensorType};
use rulite::{Builtin, Interpreter, Model, f16};
use rulite_gpu::Gpu;

/// For tests that count no traffic and lose no device, so that they share compiled shaders.
pub(crate) static GPU: LazyLock<Gpu> = LazyLock::new(own_gpu);

pub(crate) fn own_gpu() -> Gpu {
    let gpu = Gpu::new();
    gpu.adapter().expect("these tests need an adapter, such as Debian's mesa-vulkan-drivers");
    gpu
}

/// A model in the making. Results are declared without a shape, as the interpreter works those out.
pub(crate) struct Net {
    graph: RefCell<Subgraph>,
    random: RefCell<Rng>,
}

impl Net {
    pub(crate) fn model(seed: u64, body: impl FnOnce(&Self) -> Vec<i32>) -> Model {
        let net = Self { graph: RefCell::default(), random: RefCell::new(Rng::with_seed(seed)) };
        let outputs = body(&net);
        let graph = Subgraph { outputs, ..net.graph.into_inner() };
        Model::from_bytes(ModelWriter::new([graph]).finish()).unwrap()
    }

    pub(crate) fn within(&self, range: RangeInclusive<i32>) -> i32 {
        self.random.borrow_mut().i32(range)
    }

    pub(crate) fn one_of<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.random.borrow_mut().usize(..choices.len())].clone()
    }

    pub(crate) fn flip(&self) -> bool {
        self.one_of(&[false, true])
    }

    pub(crate) fn tensor(&self, tensor: Tensor) -> i32 {
        self.graph.borrow_mut().tensor(tensor)
    }

    pub(crate) fn input(&self, shape: &[i32]) -> i32 {
        self.input_of(TensorType::Float32, shape)
    }

    pub(crate) fn input_of(&self, kind: TensorType, shape: &[i32]) -> i32 {
        self.graph.borrow_mut().input(Tensor::new(kind, shape))
    }

    /// Scaled so that a layer neither grows nor shrinks its input by much.
    fn draw(&self, shape: &[i32]) -> Vec<f32> {
        let scale = 2.0 / (shape.iter().skip(1).product::<i32>() as f32).sqrt();
        let values = noise(shape.iter().product::<i32>() as usize, self.random.borrow_mut().u64(..));
        values.into_iter().map(|value| value * scale).collect()
    }

    pub(crate) fn weights(&self, shape: &[i32]) -> i32 {
        self.floats(shape, &self.draw(shape))
    }

    /// As MediaPipe stores them.
    pub(crate) fn half_weights(&self, shape: &[i32]) -> i32 {
        let bytes = self.draw(shape).into_iter().flat_map(|value| f16::from_f32(value).to_le_bytes());
        let stored = self.tensor(Tensor::new(TensorType::Float16, shape).with_data(bytes.collect()));
        let widened = Tensor::new(TensorType::Float32, shape);
        self.graph.borrow_mut().apply(Builtin::Dequantize, &[stored], Options::None, widened)
    }

    /// Weights or an input.
    pub(crate) fn operand(&self, shape: &[i32]) -> i32 {
        if self.flip() { self.weights(shape) } else { self.input(shape) }
    }

    pub(crate) fn floats(&self, shape: &[i32], values: &[f32]) -> i32 {
        self.tensor(Tensor::constant(shape, values))
    }

    pub(crate) fn integers(&self, shape: &[i32], values: &[i32]) -> i32 {
        self.tensor(Tensor::constant(shape, values))
    }

    pub(crate) fn list(&self, values: &[i32]) -> i32 {
        self.integers(&[values.len() as i32], values)
    }

    pub(crate) fn op(&self, op: impl Into<OperatorCode>, inputs: &[i32]) -> i32 {
        self.op_with(op, inputs, Options::None)
    }

    pub(crate) fn op_with(&self, op: impl Into<OperatorCode>, inputs: &[i32], options: impl Into<Options>) -> i32 {
        self.op_into(1, op, inputs, options)[0]
    }

    pub(crate) fn op_shaped(&self, op: Builtin, inputs: &[i32], options: Options, shape: &[i32]) -> i32 {
        self.graph.borrow_mut().apply(op, inputs, options, Tensor::new(TensorType::Float32, shape))
    }

    pub(crate) fn op_into(
        &self,
        outputs: i32,
        op: impl Into<OperatorCode>,
        inputs: &[i32],
        options: impl Into<Options>,
    ) -> Vec<i32> {
        let results = Vec::from_iter((0..outputs).map(|_| self.tensor(Tensor::new(TensorType::Float32, &[]))));
        self.graph.borrow_mut().node(op, inputs, &results, options);
        results
    }
}

/// Between -1 and 1.
pub(crate) fn noise(len: usize, seed: u64) -> Vec<f32> {
    let mut random = Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * random.f32() - 1.0).collect()
}

pub(crate) fn on(gpu: &Gpu, model: &Model) -> Interpreter {
    Interpreter::builder(model).delegate(gpu.clone()).build().unwrap()
}

pub(crate) fn steps(interpreter: &Interpreter) -> Vec<String> {
    interpreter.profile().into_iter().map(|step| step.operator).collect()
}

pub(crate) fn reasons(interpreter: &Interpreter) -> Vec<String> {
    interpreter.delegate_failures().into_iter().map(|failure| failure.reason).collect()
}

/// The outputs for noise in every float input.
pub(crate) fn run(interpreter: &mut Interpreter, seed: u64) -> Vec<Vec<f32>> {
    for position in 0..interpreter.entry_point().inputs().len() {
        if let Ok(input) = interpreter.input_mut::<f32>(position) {
            input.copy_from_slice(&noise(input.len(), seed + position as u64));
        }
    }
    interpreter.invoke().unwrap();
    outputs(interpreter)
}

pub(crate) fn outputs(interpreter: &Interpreter) -> Vec<Vec<f32>> {
    (0..interpreter.entry_point().outputs().len()).map(|output| interpreter.output(output).unwrap().to_vec()).collect()
}

pub(crate) fn on_cpu(model: &Model, seed: u64) -> Vec<Vec<f32>> {
    run(&mut Interpreter::new(model).unwrap(), seed)
}

#[track_caller]
pub(crate) fn assert_close(found: &[Vec<f32>], expected: &[Vec<f32>], context: &str) {
    assert!(found.iter().map(Vec::len).eq(expected.iter().map(Vec::len)), "{context}: the lengths differ");
    for (found, expected) in found.iter().zip(expected) {
        let largest = expected.iter().filter(|it| it.is_finite()).fold(0f32, |most, value| most.max(value.abs()));
        for (place, (a, b)) in found.iter().zip(expected).enumerate() {
            let is_close = a == b || (a - b).abs() <= 5e-5 * largest || (a.is_nan() && b.is_nan());
            assert!(is_close, "{context}: element {place} is {a}, not {b}");
        }
    }
}

#[track_caller]
pub(crate) fn assert_is_one_subset(interpreter: &Interpreter, context: &str) {
    assert_eq!((reasons(interpreter), steps(interpreter)), (vec![], vec!["delegate gpu".to_owned()]), "{context}");
}

/// Asserts that each of so many drawn models runs on the GPU alone, and answers as the CPU does.
#[track_caller]
pub(crate) fn agree(draws: u64, body: impl Fn(&Net) -> Vec<i32>) {
    for seed in 0..draws {
        let (model, context) = (Net::model(seed, &body), format!("seed {seed}"));
        let mut interpreter = on(&GPU, &model);
        let found = run(&mut interpreter, seed);
        assert_is_one_subset(&interpreter, &context);
        assert_close(&found, &on_cpu(&model, seed), &context);
    }
}

/// From `from` numbers to `to`.
pub(crate) fn layer(from: i32, to: i32) -> Model {
    Net::model(0, |net| {
        vec![
            net.op(
                Builtin::Tanh,
                &[net.op(Builtin::FullyConnected, &[net.input(&[1, from]), net.weights(&[to, from])])],
            ),
        ]
    })
}

#[track_caller]
pub(crate) fn assert_falls_back(interpreter: &mut Interpreter, model: &Model, reason: &str) {
    assert_close(&run(interpreter, 9), &on_cpu(model, 9), reason);
    let reasons = reasons(interpreter);
    assert!(matches!(&reasons[..], [given] if given.contains(reason)), "{reasons:?}");
}
