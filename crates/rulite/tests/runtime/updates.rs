//! What a loop carries is updated where it lies.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use rulite::operator::{EvalNode, Operator, PrepareNode, Result};
use rulite::{Builtin, Interpreter, InterpreterOptions, Model};

use crate::allocator::measure;
use crate::models::options::{IfOptions, StableHLOCompositeOptions, WhileOptions};
use crate::models::*;

pub(crate) type Addresses = Arc<Mutex<HashSet<usize>>>;

/// Notes where its input lies.
struct Probe(Addresses);

impl Operator for Probe {
    fn prepare(&mut self, _: &mut PrepareNode<'_>) -> Result<()> {
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        self.0.lock().unwrap().insert(node.input(0)?.bytes().as_ptr().addr());
        Ok(())
    }
}

pub(crate) fn probe(graph: &mut Subgraph, tensor: i32) -> i32 {
    graph.node("Probe", &[tensor], &[], Options::None);
    tensor
}

pub(crate) fn probed(model: &Model, options: InterpreterOptions) -> (Interpreter, Addresses) {
    let addresses = Addresses::default();
    let shared = addresses.clone();
    let builder = Interpreter::builder(model).options(options).operator("Probe", move |_| Ok(Probe(shared.clone())));
    (builder.build().unwrap(), addresses)
}

/// Puts `index` at that index.
fn mark(graph: &mut Subgraph, list: i32, index: i32) -> i32 {
    let (list, value) = (probe(graph, list), graph.reshape(index, &[1]));
    let updated = graph.update(list, value, index);
    probe(graph, updated)
}

fn function(body: impl FnOnce(&mut Subgraph, i32, i32) -> Vec<i32>) -> Subgraph {
    let mut graph = Subgraph::default();
    let (list, index) = (graph.input(ints(&[4])), graph.input(ints(&[])));
    let results = body(&mut graph, list, index);
    graph.returning(&results)
}

/// A loop over a list of four, whose body may call the subgraphs from 3 on.
fn filling(body: impl FnOnce(&mut Subgraph, i32, i32) -> i32) -> Model {
    let round = loop_subgraphs(&[ints(&[4])], |graph, index, values| {
        let list = probe(graph, values[0]);
        let updated = body(graph, list, index);
        vec![probe(graph, updated)]
    });
    let callees = [
        function(|graph, list, index| vec![mark(graph, list, index)]),
        function(|_, list, _| vec![list]),
        function(|graph, _, index| vec![is_below(graph, index, 2)]),
        function(|graph, list, index| {
            let one = graph.int(&[], &[1]);
            vec![mark(graph, list, index), graph.op(Builtin::Add, &[index, one])]
        }),
    ];
    load(ModelWriter::new(Vec::from_iter(round.into_iter().chain(callees))))
}

fn is_below(graph: &mut Subgraph, index: i32, limit: i32) -> i32 {
    let limit = graph.int(&[], &[limit]);
    graph.apply(Builtin::Less, &[index, limit], Options::None, Stored::new(TensorType::Bool, &[]))
}

#[test]
fn an_updated_value_stays_in_one_place_unless_its_old_version_is_needed() {
    type Body = fn(&mut Subgraph, i32, i32) -> i32;
    let cases: [(&str, Body, [i32; 4], bool); 8] = [
        ("plainly", mark, [0, 1, 2, 9], true),
        (
            "between reshapes",
            |graph, list, index| {
                let (matrix, value, zero) =
                    (graph.reshape(list, &[4, 1]), graph.reshape(index, &[1, 1]), graph.int(&[1], &[0]));
                let row = graph.reshape(index, &[1]);
                let start = graph.concat(&[row, zero]);
                let updated = graph.op(Builtin::DynamicUpdateSlice, &[matrix, value, start]);
                graph.reshape(updated, &[4])
            },
            [0, 1, 2, 9],
            true,
        ),
        (
            "by an update whose shape depends on data",
            |graph, list, index| {
                let (prefix, zero) = (range(graph, index), graph.int(&[], &[0]));
                graph.update(list, prefix, zero)
            },
            [0, 1, 9, 9],
            true,
        ),
        (
            "in one branch",
            |graph, list, index| {
                let options = IfOptions { then_subgraph_index: 3, else_subgraph_index: 4, ..Default::default() };
                let condition = is_below(graph, index, 2);
                graph.apply(Builtin::If, &[condition, list, index], options, ints(&[4]))
            },
            [0, 1, 9, 9],
            true,
        ),
        (
            "in a composite",
            |graph, list, index| {
                let options = StableHLOCompositeOptions { decomposition_subgraph_index: 3, ..Default::default() };
                graph.apply(Builtin::StablehloComposite, &[list, index], options, ints(&[4]))
            },
            [0, 1, 2, 9],
            true,
        ),
        (
            "in an inner loop",
            |graph, list, index| {
                let options = WhileOptions { cond_subgraph_index: 5, body_subgraph_index: 6, ..Default::default() };
                let outputs = [graph.tensor(ints(&[4])), graph.tensor(ints(&[]))];
                graph.node(Builtin::While, &[list, index], &outputs, options);
                outputs[0]
            },
            [0, 1, 9, 9],
            true,
        ),
        (
            "a view of the old value is read later",
            |graph, list, index| {
                let (start, size) = (graph.int(&[1], &[2]), graph.int(&[1], &[1]));
                let third = graph.op(Builtin::Slice, &[list, start, size]);
                let (marked, zero) = (mark(graph, list, index), graph.int(&[], &[0]));
                graph.update(marked, third, zero)
            },
            [9, 1, 2, 9],
            false,
        ),
        ("by itself", |graph, list, index| graph.update(list, list, index), [9; 4], false),
    ];
    for (why, body, expected, is_in_place) in cases {
        let model = filling(body);
        for options in memory_options() {
            let is_in_place = is_in_place && !options.preserve_all_tensors();
            let (mut interpreter, addresses) = probed(&model, options);
            assert_eq!(run(&mut interpreter, &[scalar(3), vector(&[9; 4])]).unwrap(), [vector(&expected)], "{why}");
            assert_eq!(addresses.lock().unwrap().len() == 1, is_in_place, "{why}");
            assert_eq!(interpreter.input_mut::<i32>(1).unwrap(), [9; 4], "{why}");
        }
    }
}

#[test]
fn a_tensor_list_moves_only_when_it_has_doubled() {
    for (grow, inputs) in [("FlexTensorListPushBack", 2), ("FlexTensorListSetItem", 3)] {
        let variant = || Stored::new(TensorType::Variant, &[]);
        let [_, condition, body] = loop_subgraphs(&[variant()], |graph, index, values| {
            let list = probe(graph, values[0]);
            let updated = graph.apply(grow, &[list, index, index][..inputs], Options::None, variant());
            vec![probe(graph, updated)]
        });
        let mut main = Subgraph::default();
        let (count, zero, shape) = (main.input(ints(&[])), main.int(&[], &[0]), main.int(&[], &[-1]));
        let make = if inputs == 2 { "FlexEmptyTensorList" } else { "FlexTensorListReserve" };
        let list = main.apply(make, &[shape, count], Options::None, variant());
        let outputs = [ints(&[]), ints(&[]), variant()].map(|tensor| main.tensor(tensor));
        let options = WhileOptions { cond_subgraph_index: 1, body_subgraph_index: 2, ..Default::default() };
        main.node(Builtin::While, &[zero, count, list], &outputs, options);
        let stacked = main.apply("FlexTensorListStack", &[outputs[2], shape], Options::None, ints(&[-1]));
        let model = load(ModelWriter::new([main.returning(&[stacked]), condition, body]));

        let (mut interpreter, addresses) = probed(&model, InterpreterOptions::default());
        let mut outputs = Vec::new();
        let usage = measure(|| outputs = run(&mut interpreter, &[scalar(2000)]).unwrap());
        assert_eq!(outputs, [vector(&Vec::from_iter(0..2000))], "{grow}");
        assert!(usage.allocations < 200, "{grow}: {usage:?}");
        // The memory now suffices, and a list that was copied in each round would have two places.
        addresses.lock().unwrap().clear();
        run(&mut interpreter, &[scalar(100)]).unwrap();
        assert_eq!(addresses.lock().unwrap().len(), 1, "{grow}");
    }
}
