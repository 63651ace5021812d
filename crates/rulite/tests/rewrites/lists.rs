//! Setting a row of a list, as the converter spells it for Keras' loops.

use rulite::Builtin::*;
use rulite::{Arithmetic, Interpreter, Model};
use rulite_kernels::internal::Evaluator;
use rulite_kernels::{Cpu, Registry};
use rulite_schema::TensorType;
use rulite_schema::internal::Tensor;
use rulite_schema::options::WhileOptions;

use crate::net::{Net, compare, model_of, steps};

const LIST: [i32; 3] = [4, 3, 2];

fn integer(n: &Net, value: i32) -> i32 {
    n.tensor(Tensor::constant(&[], &[value]))
}

/// `list[:index] + rows + list[index + step:]`, for lists of rank 3, and `index + step`.
fn set_row(n: &Net, list: i32, rows: i32, index: i32, step: i32) -> [i32; 2] {
    let vector = |first, filler| n.op(Concatenation, &[n.op(Reshape, &[first, n.list(&[1])]), n.list(&[filler; 2])]);
    let head = n.op(Slice, &[list, n.list(&[0; 3]), vector(index, -1)]);
    let next = n.op(Add, &[index, integer(n, step)]);
    let tail = n.op(Slice, &[list, vector(next, 0), n.list(&[-1; 3])]);
    [n.op(Concatenation, &[head, rows, tail]), next]
}

/// A loop that puts `added` rows at each of these indices of its input.
fn filling(indices: std::ops::Range<i32>, added: i32, step: i32) -> Model {
    let carrying = |body: &dyn Fn(&Net, i32, i32) -> Vec<i32>| {
        let net = Net::default();
        let list = net.0.borrow_mut().input(Tensor::new(TensorType::Float32, &LIST));
        let index = net.0.borrow_mut().input(Tensor::new(TensorType::Int32, &[]));
        body(&net, list, index).into_iter().for_each(|result| _ = net.output(result));
        net
    };
    let condition = carrying(&|n, _, index| {
        vec![n.op_into(Less, &[index, integer(n, indices.end)], Tensor::new(TensorType::Bool, &[]))]
    });
    let body = carrying(&|n, list, index| set_row(n, list, n.weights(&[added, 3, 2]), index, step).into());
    let main = Net::of(&LIST, |n, x| {
        let inputs = [x, integer(n, indices.start)];
        let outputs = inputs.map(|input| n.tensor(n.declared(input)));
        let options = WhileOptions { cond_subgraph_index: 1, body_subgraph_index: 2, ..Default::default() };
        n.0.borrow_mut().node(While, &inputs, &outputs, options);
        outputs[0]
    });
    model_of([&main, &condition, &body])
}

#[test]
fn slices_around_a_row_become_one_step_where_the_index_counts_rounds() {
    const SLICES: &str = "RESHAPE CONCATENATION SLICE ADD RESHAPE CONCATENATION SLICE CONCATENATION";
    for (why, indices, added, step, expected) in [
        ("every row", 0..4, 1, 1, "ADD set_row"),
        ("two rows for one", 1..3, 2, 1, "ADD set_row"),
        ("one row for two", 1..2, 1, 2, SLICES),
        ("at -1 both slices are the whole list", -1..1, 1, 1, SLICES),
    ] {
        let (model, cpu) = (filling(indices, added, step), Cpu::default());
        let evaluator = Evaluator::new(Registry::builtin(), &cpu, Arithmetic::default());
        assert_eq!(
            steps(&rulite::internal::lowered(&model).rewritten(&evaluator, &|_, _| false).subgraphs[2]),
            expected,
            "{why}"
        );
        assert!(compare(&model, &[4, 3, 2], Arithmetic::default()), "{why}");
    }
}

#[test]
fn an_index_past_the_list_is_refused() {
    let error = Interpreter::new(&filling(0..5, 1, 1)).unwrap().invoke().unwrap_err();
    assert!(error.to_string().contains("out of range"), "{error}");
}
