//! Builds small graphs as expressions, and runs them with and without rewrites.

use std::cell::RefCell;

use rulite::{Arithmetic, Builtin, DType, Interpreter, InterpreterOptions, Model, Tensor};
use rulite_graph::internal::{Graph, Subgraph as Lowered};
use rulite_kernels::internal::Evaluator;
use rulite_kernels::{Cpu, Registry};
use rulite_schema::internal::{ModelWriter, Subgraph, Tensor as Stored};
use rulite_schema::options::ReducerOptions;
use rulite_schema::{Options, TensorType};

/// A subgraph in the making. A result is declared like its first operand, which suits all that rewrites look at.
#[derive(Default)]
pub(crate) struct Net(pub(crate) RefCell<Subgraph>);

impl Net {
    /// A graph from one float input to one output.
    pub(crate) fn of(shape: &[i32], body: impl FnOnce(&Self, i32) -> i32) -> Self {
        Self::with_input(Stored::new(TensorType::Float32, shape), body)
    }

    pub(crate) fn with_input(input: Stored, body: impl FnOnce(&Self, i32) -> i32) -> Self {
        let net = Self::default();
        let input = net.0.borrow_mut().input(input);
        net.output(body(&net, input));
        net
    }

    pub(crate) fn output(&self, tensor: i32) -> i32 {
        self.0.borrow_mut().outputs.push(tensor);
        tensor
    }

    pub(crate) fn tensor(&self, tensor: Stored) -> i32 {
        self.0.borrow_mut().tensor(tensor)
    }

    pub(crate) fn declared(&self, tensor: i32) -> Stored {
        Stored { data: None, ..self.0.borrow().tensors[tensor as usize].clone() }
    }

    pub(crate) fn number(&self, value: f32) -> i32 {
        self.tensor(Stored::constant(&[], &[value]))
    }

    pub(crate) fn weights(&self, shape: &[i32]) -> i32 {
        let seed = self.0.borrow().tensors.len();
        self.tensor(Stored::constant(shape, &noise(shape.iter().product::<i32>() as usize, seed)))
    }

    pub(crate) fn list(&self, values: &[i32]) -> i32 {
        self.tensor(Stored::constant(&[values.len() as i32], values))
    }

    pub(crate) fn op(&self, op: Builtin, inputs: &[i32]) -> i32 {
        self.op_with(op, inputs, Options::None)
    }

    pub(crate) fn op_with(&self, op: Builtin, inputs: &[i32], options: impl Into<Options>) -> i32 {
        let result = self.declared(inputs[0]);
        self.0.borrow_mut().apply(op, inputs, options, result)
    }

    pub(crate) fn op_into(&self, op: Builtin, inputs: &[i32], result: Stored) -> i32 {
        self.0.borrow_mut().apply(op, inputs, Options::None, result)
    }

    /// `op` of a tensor and a number.
    pub(crate) fn by(&self, op: Builtin, x: i32, number: f32) -> i32 {
        self.op(op, &[x, self.number(number)])
    }

    pub(crate) fn reduce(&self, op: Builtin, x: i32, axes: &[i32], keep_dims: bool) -> i32 {
        self.op_with(op, &[x, self.list(axes)], ReducerOptions { keep_dims, ..Default::default() })
    }

    pub(crate) fn transpose(&self, x: i32, order: &[i32]) -> i32 {
        self.op(Builtin::Transpose, &[x, self.list(order)])
    }

    pub(crate) fn reshape(&self, x: i32, shape: &[i32]) -> i32 {
        self.op(Builtin::Reshape, &[x, self.list(shape)])
    }

    pub(crate) fn model(&self) -> Model {
        model_of([self])
    }
}

pub(crate) fn model_of<'a>(nets: impl IntoIterator<Item = &'a Net>) -> Model {
    Model::from_bytes(ModelWriter::new(nets.into_iter().map(|net| net.0.borrow().clone())).finish()).unwrap()
}

/// Numbers between -4 and 4 without a pattern.
pub(crate) fn noise(count: usize, seed: usize) -> Vec<f32> {
    (0..count).map(|index| ((index * index * 7919 + (index + seed) * 104_729) % 257) as f32 / 32.0 - 4.0).collect()
}

pub(crate) fn rewrite_with(graph: &Graph, registry: &Registry, kept: &[i32]) -> Lowered {
    let cpu = Cpu::default();
    let is_kept = |subgraph, tensor| subgraph == 0 && kept.contains(&(tensor as i32));
    graph.rewritten(&Evaluator::new(registry, &cpu, Arithmetic::default()), &is_kept).subgraphs.remove(0)
}

pub(crate) fn rewrite(model: &Model) -> Lowered {
    rewrite_with(rulite::internal::lowered(model), Registry::builtin(), &[])
}

/// The operators that remain, separated by spaces.
pub(crate) fn steps(graph: &Lowered) -> String {
    Vec::from_iter(graph.nodes.iter().map(|node| node.op.to_string())).join(" ")
}

/// The outputs for an input of this shape, or `None` if the model refuses it.
fn run(model: &Model, shape: &[usize], values: &[f32], arithmetic: Arithmetic, rewritten: bool) -> Option<Vec<Tensor>> {
    let options = InterpreterOptions::default().with_fusion_disabled(!rewritten);
    let builder = Interpreter::builder(model).options(options).arithmetic(arithmetic);
    let mut interpreter = builder.input_shape(0, shape).build().ok()?;
    let input = interpreter.input_tensor_mut(0).unwrap();
    match input.dtype() {
        DType::F32 => input.into_data().unwrap().copy_from_slice(values),
        _ => input.into_bytes().iter_mut().enumerate().for_each(|(index, byte)| *byte = (index * 37) as u8),
    }
    interpreter.invoke().ok()?;
    let outputs = 0..model.main().outputs().len();
    Some(outputs.map(|index| interpreter.output_tensor(index).unwrap().to_tensor().unwrap()).collect())
}

/// Ordinary numbers, and then the same with values that arithmetic trips over in some places or in all.
fn inputs(count: usize) -> impl Iterator<Item = Vec<f32>> {
    let sprinkled = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -1e4, 1e-30].map(|value| (value, 11));
    let kinds = [None].into_iter().chain(sprinkled.into_iter().chain([(0.0, 1), (-0.0, 1)]).map(Some));
    kinds.map(move |kind| {
        let mut values = noise(count, 0);
        if let Some((value, period)) = kind {
            values
                .iter_mut()
                .take(if period > 1 { 2 * period } else { count })
                .skip(period / 4)
                .step_by(period)
                .for_each(|it| *it = value);
        }
        values
    })
}

/// Asserts that rewrites change no answer for inputs of this shape. Returns whether there was one to compare.
#[must_use]
pub(crate) fn compare(model: &Model, shape: &[usize], arithmetic: Arithmetic) -> bool {
    let kinds = if model.main().inputs()[0].info().dtype == DType::F32 { usize::MAX } else { 1 };
    let mut outcomes =
        inputs(shape.iter().product()).take(kinds).map(|values| compare_on(model, shape, &values, arithmetic));
    outcomes.next() == Some(true) && {
        outcomes.for_each(drop);
        true
    }
}

/// Where the nodes lose a number to an infinity on the way, a rewrite may keep it. It may never hide a NaN of the input.
pub(crate) fn compare_on(model: &Model, shape: &[usize], values: &[f32], arithmetic: Arithmetic) -> bool {
    let Some(expected) = run(model, shape, values, arithmetic, false) else { return false };
    let context = || format!("at {shape:?} for {:?}.., as {}", &values[..values.len().min(4)], steps(&rewrite(model)));
    let found = run(model, shape, values, arithmetic, true).unwrap_or_else(|| panic!("refused {}", context()));
    let has_nan = values.iter().any(|value| value.is_nan());
    let is_tame = values.iter().all(|value| value.abs() < 80.0);
    for (expected, found) in expected.iter().zip(&found) {
        assert_eq!(expected.info(), found.info(), "{}", context());
        let (Ok(expected), Ok(found)) = (expected.data::<f32>(), found.data::<f32>()) else {
            assert_eq!(expected.view().bytes(), found.view().bytes(), "{}", context());
            continue;
        };
        let finite = expected.iter().filter(|value| value.is_finite());
        let tolerance = 2e-4 * finite.fold(1.0, |most, value| value.abs().max(most));
        for (a, b) in expected.iter().zip(found) {
            let is_right = match a.is_finite() {
                true => (a - b).abs() <= tolerance,
                false => a == b || (a.is_nan() && b.is_nan()) || !(has_nan || is_tame),
            };
            assert!(is_right, "{b} is not {a} {}", context());
        }
    }
    true
}

/// Asserts which operators remain, and that they give the same answer for the stored shape.
#[track_caller]
pub(crate) fn assert_becomes(model: &Model, expected: &str, why: &str) {
    assert_eq!(steps(&rewrite(model)), expected, "{why}");
    assert!(compare(model, &model.main().inputs()[0].info().shape, Arithmetic::default()), "{why}: it does not run");
}

/// The steps that a run takes at the stored shape, separated by spaces.
pub(crate) fn schedule(model: &Model) -> String {
    Vec::from_iter(Interpreter::new(model).unwrap().profile().into_iter().map(|step| step.operator)).join(" ")
}

/// Asserts which steps there are, and that they give the nodes' answer, for the stored shape.
#[track_caller]
pub(crate) fn assert_runs_as(model: &Model, expected: &str, why: &str) {
    assert_eq!(schedule(model), expected, "{why}");
    assert!(compare(model, &model.main().inputs()[0].info().shape, Arithmetic::default()), "{why}: it does not run");
}
