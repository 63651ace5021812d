//! Setting a row of a list, as the converter spells it for Keras' loops.

use rulite::Builtin::*;
use rulite::Interpreter;
use rulite_schema::TensorType;
use rulite_schema::internal::Tensor;

use crate::net::{Net, assert_becomes};
use crate::spellings::SHAPE;

/// `list[:index] + rows + list[index + step:]`, for lists of rank 3 and an index that depends on data.
pub(crate) fn set_row(n: &Net, list: i32, rows: i32, index: i32, step: i32) -> i32 {
    let zero = n.op_into(
        Cast,
        &[n.by(Mul, n.reduce(Mean, list, &[0, 1, 2], false), 0.0)],
        Tensor::new(TensorType::Int32, &[]),
    );
    let plus = |x, number: i32| n.op(Add, &[x, n.tensor(Tensor::constant(&[], &[number]))]);
    let vector = |first, filler| n.op(Concatenation, &[n.op(Reshape, &[first, n.list(&[1])]), n.list(&[filler; 2])]);
    let index = plus(zero, index);
    let head = n.op(Slice, &[list, n.list(&[0; 3]), vector(index, -1)]);
    let tail = n.op(Slice, &[list, vector(plus(index, step), 0), n.list(&[-1; 3])]);
    n.op(Concatenation, &[head, rows, tail])
}

#[test]
fn slices_around_a_row_become_one_step() {
    const INDEX: &str = "MEAN MUL CAST ADD";
    for (why, index, added, step, expected) in [
        ("the first row", 0, 1, 1, "set_row"),
        ("the last", 3, 1, 1, "set_row"),
        ("two rows for one", 1, 2, 1, "set_row"),
        ("one row for two", 1, 1, 2, "RESHAPE CONCATENATION SLICE ADD RESHAPE CONCATENATION SLICE CONCATENATION"),
    ] {
        let net = Net::of(&[4, 3, 2], |n, x| set_row(n, x, n.weights(&[added, 3, 2]), index, step));
        assert_becomes(&net.model(), &format!("{INDEX} {expected}"), why);
    }
}

#[test]
fn the_next_index_may_be_an_output() {
    let net = Net::of(&SHAPE, |n, x| set_row(n, x, x, 0, 1));
    let next = net.0.borrow().nodes.iter().rfind(|node| node.code == Add.into()).unwrap().outputs[0];
    net.output(next);
    assert_becomes(&net.model(), "MEAN MUL CAST ADD ADD set_row", "as in a loop");
}

#[test]
fn an_index_outside_the_list_is_refused() {
    for index in [-1, 1] {
        let model = Net::of(&SHAPE, |n, x| set_row(n, x, n.weights(&SHAPE), index, 1)).model();
        let error = Interpreter::builder(&model).build().unwrap().invoke().unwrap_err();
        assert!(error.to_string().contains("out of range"), "{error}");
    }
}
