use rulite::operator::{EvalNode, Operator, PrepareNode, Result};
use rulite::{Builtin, Interpreter};

use crate::models::options::{CallOnceOptions, VarHandleOptions};
use crate::models::*;

fn handle(graph: &mut Subgraph) -> i32 {
    let name = VarHandleOptions { container: String::new(), shared_name: "total".to_owned(), ..Default::default() };
    graph.apply(Builtin::VarHandle, &[], name, Stored::new(TensorType::Resource, &[]))
}

/// Adds the input to a resource variable that starts at 100, and returns the new total.
pub(crate) fn accumulator() -> ModelWriter {
    let [mut add, mut initializer] = std::array::from_fn(|_| Subgraph::default());
    add.node(Builtin::CallOnce, &[], &[], CallOnceOptions { init_subgraph_index: 1, ..Default::default() });
    let (x, variable) = (add.input(ints(&[])), handle(&mut add));
    let old = add.apply(Builtin::ReadVariable, &[variable], Options::None, ints(&[]));
    let new = add.op(Builtin::Add, &[old, x]);
    add.node(Builtin::AssignVariable, &[variable, new], &[], Options::None);
    let first = [handle(&mut initializer), initializer.int(&[], &[100])];
    initializer.node(Builtin::AssignVariable, &first, &[], Options::None);
    let add = add.returning(&[new]);
    ModelWriter::new([add.clone(), initializer, add]).signature("again", 2, &[("x", x)], &[("total", new)])
}

#[test]
fn resource_variables_span_runs_and_signatures_until_a_reset() {
    let model = load(accumulator());
    let mut interpreter = Interpreter::new(&model).unwrap();
    assert_eq!(run(&mut interpreter, &[scalar(1)]).unwrap(), [scalar(101)]);
    assert_eq!(run(&mut interpreter.signature("again").unwrap(), &[scalar(10)]).unwrap(), [scalar(111)]);
    assert_eq!(run(&mut Interpreter::new(&model).unwrap(), &[scalar(2)]).unwrap(), [scalar(102)], "not interpreters");
    interpreter.reset_variable_tensors();
    assert_eq!(run(&mut interpreter, &[]).unwrap(), [scalar(112)], "resources are no tensors");
    interpreter.reset_variables();
    assert_eq!(run(&mut interpreter, &[]).unwrap(), [scalar(101)]);

    let mut again = Interpreter::builder(&model).signature("again").build().unwrap();
    assert_eq!(run(&mut again.main().unwrap(), &[scalar(5)]).unwrap(), [scalar(105)]);
    assert_eq!(run(&mut again, &[scalar(1)]).unwrap(), [scalar(106)]);
}

/// Counts its runs in input 0, and copies that to its output.
struct Count;

impl Operator for Count {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.set_output_shape(0, &node.input(0)?.shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let mut state = node.variable(0)?;
        state.reborrow().into_data::<i8>()?.iter_mut().for_each(|count| *count += 1);
        node.assign_output(0, state.view())
    }
}

#[test]
fn variable_tensors_start_at_their_zero_point_and_survive_a_resize() {
    for is_input in [false, true] {
        let mut graph = Subgraph::default();
        graph.input(floats(&[-1]));
        let state = graph.tensor(Stored::new(TensorType::Int8, &[1]).quantized(1.0, -5).variable());
        graph.inputs.extend(is_input.then_some(state));
        let count = graph.apply("Count", &[state], Options::None, Stored::new(TensorType::Int8, &[1]));
        let builder = Interpreter::builder(&load(graph.returning(&[count]))).operator("Count", |_| Ok(Count));
        let mut interpreter = builder.build().unwrap();

        assert_eq!(run(&mut interpreter, &[]).unwrap(), [vector(&[-4i8])]);
        assert_eq!(run(&mut interpreter, &[vector(&[0.0f32; 3])]).unwrap(), [vector(&[-3i8])]);
        assert_eq!(interpreter.tensor(state as usize).unwrap().data::<i8>().unwrap(), [-3]);
        for reset in [Interpreter::reset_variables, Interpreter::reset_variable_tensors] {
            reset(&mut interpreter);
            assert_eq!(run(&mut interpreter, &[]).unwrap(), [vector(&[-4i8])]);
        }
        interpreter.tensor_memory_mut(state as usize).unwrap().into_data::<i8>().unwrap().fill(20);
        assert_eq!(run(&mut interpreter, &[]).unwrap(), [vector(&[21i8])]);
        interpreter.supply_memory(state as usize, [40]).unwrap();
        assert_eq!(run(&mut interpreter, &[]).unwrap(), [vector(&[41i8])]);
    }
}

#[test]
fn a_node_may_give_a_variable_its_value_and_its_shape() {
    let bytes = || Stored::new(TensorType::Int8, &[1]);
    let mut graph = Subgraph::default();
    let x = graph.input(bytes());
    let state = graph.apply(Builtin::Maximum, &[x, x], Options::None, bytes().variable());
    let count = graph.apply("Count", &[state], Options::None, bytes());
    let after = graph.op(Builtin::Maximum, &[state, x]);
    let model = load(graph.returning(&[count, after]));
    for options in memory_options() {
        let mut interpreter =
            Interpreter::builder(&model).options(options).operator("Count", |_| Ok(Count)).build().unwrap();
        for input in [&[5i8][..], &[5], &[1, 2, 3], &[7]] {
            let counted = vector(&Vec::from_iter(input.iter().map(|value| value + 1)));
            assert_eq!(run(&mut interpreter, &[vector(input)]).unwrap(), [counted.clone(), counted]);
        }
    }
}

#[test]
fn a_variable_that_is_read_before_a_node_writes_it_carries_over_in_its_shape() {
    let mut graph = Subgraph::default();
    let (x, state) = (graph.input(ints(&[1])), graph.tensor(ints(&[1]).variable()));
    let sum = graph.op(Builtin::Add, &[x, state]);
    graph.node(Builtin::Maximum, &[sum, sum], &[state], Options::None);
    let mut interpreter = Interpreter::new(&load(graph.returning(&[sum]))).unwrap();
    assert_eq!(run(&mut interpreter, &[vector(&[2])]).unwrap(), [vector(&[2])]);
    let error = interpreter.resize_input(0, [3]).unwrap_err();
    assert!(error.to_string().contains("in its shape, [1]"), "{error}");
    assert_eq!(run(&mut interpreter, &[vector(&[3])]).unwrap(), [vector(&[5])]);
}
