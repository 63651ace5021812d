//! Maps, sums and views, as the scheduler joins them.

use proptest::prelude::*;
use proptest::sample::Index;
use rulite::Builtin::*;
use rulite::{Arithmetic, Interpreter};
use rulite_schema::internal::Tensor;
use rulite_schema::options::{ConcatenationOptions, FullyConnectedOptions};

use crate::layers::{bytes, floats};
use crate::net::{Net, assert_runs_as, compare, schedule};
use crate::spellings::Spelling;

const SHAPE: [i32; 4] = [2, 5, 9, 16];
const TO_PLANES: [i32; 4] = [0, 3, 1, 2];
const TO_PIXELS: [i32; 4] = [0, 2, 3, 1];

fn slice(n: &Net, x: i32, corner: &[i32], size: &[i32]) -> i32 {
    n.op(Slice, &[x, n.list(corner), n.list(size)])
}

fn join(n: &Net, parts: &[i32], axis: i32) -> i32 {
    n.op_with(Concatenation, parts, ConcatenationOptions { axis, ..Default::default() })
}

#[test]
fn general_rules_leave_few_steps() {
    let cases: [Spelling; 9] = [
        ("maps in a row", "maps", |n, x| n.op(Mul, &[n.op(Tanh, &[n.op(Add, &[x, n.weights(&[16])])]), x])),
        ("a result that is read twice", "maps", |n, x| {
            let shared = n.output(n.op(Add, &[x, n.weights(&[16])]));
            n.op(Mul, &[shared, n.op(Tanh, &[shared])])
        }),
        ("maps into a sum", "sum", |n, x| n.reduce(Mean, n.op(Mul, &[n.op(Tanh, &[x]), x]), &[1, 2], true)),
        ("transposes around a map", "maps", |n, x| {
            n.transpose(n.op(Mul, &[n.transpose(x, &TO_PLANES), n.weights(&[16, 1, 1])]), &TO_PIXELS)
        }),
        ("transposes around a reshape", "maps", |n, x| {
            let tokens = n.transpose(n.reshape(n.transpose(x, &TO_PLANES), &[2, 16, 45]), &[0, 2, 1]);
            n.op(Tanh, &[tokens])
        }),
        ("a sum of a transpose", "sum", |n, x| n.reduce(Sum, n.transpose(x, &TO_PLANES), &[2, 3], false)),
        ("a gate of two halves", "maps", |n, x| {
            let [a, b] = [0, 8].map(|first| slice(n, x, &[0, 0, 0, first], &[2, 5, 9, 8]));
            n.op(Mul, &[a, n.op(Logistic, &[b])])
        }),
        ("a concatenation of transposes", "CONCATENATION", |n, x| {
            let planes = n.transpose(x, &TO_PLANES);
            n.transpose(join(n, &[planes, planes], 1), &TO_PIXELS)
        }),
        ("a transpose that nothing undoes", "maps rearrange", |n, x| n.op(Tanh, &[n.transpose(x, &TO_PLANES)])),
    ];
    for (why, expected, body) in cases {
        assert_runs_as(&Net::of(&SHAPE, body).model(), expected, why);
    }
}

#[test]
fn a_step_says_why_it_stands_apart() {
    let model = Net::of(&SHAPE, |n, x| n.op(Tanh, &[n.op(ReverseV2, &[x, n.list(&[1])])])).model();
    let steps = Interpreter::new(&model).unwrap().profile();
    assert!(steps[0].reason.contains("no rule covers"), "{}", steps[0].reason);
}

#[test]
fn a_resize_schedules_anew() {
    let model = Net::of(&SHAPE, |n, x| n.op(Tanh, &[n.op(Add, &[x, n.reduce(Mean, x, &[1, 2], true)])])).model();
    assert_eq!(schedule(&model), "MEAN maps");
    let mut resized = Interpreter::new(&model).unwrap();
    for shape in [[1, 30, 7, 3], [2, 5, 9, 16], [3, 1, 1, 40], [2, 0, 9, 16]] {
        let mut fresh = Interpreter::builder(&model).input_shape(0, shape).build().unwrap();
        resized.resize_input(0, shape).unwrap();
        let [resized, fresh] = [&mut resized, &mut fresh].map(|interpreter| {
            let input = interpreter.input_tensor_mut(0).unwrap().into_data::<f32>().unwrap();
            input.iter_mut().zip(0..).for_each(|(value, index)| *value = (index % 7) as f32 / 8.0);
            interpreter.invoke().unwrap();
            interpreter.output_tensor(0).unwrap().to_tensor().unwrap()
        });
        assert_eq!(resized, fresh, "{shape:?}");
    }
}

/// A tensor of the graph, and its true shape.
type Value = (i32, Vec<i32>);

/// Adds one node, or a few, to `a`. `others` are earlier results, and `dice` settle the details.
fn grow(n: &Net, (a, shape): Value, others: &[Value], dice: [Index; 4]) -> Value {
    let is_float = n.declared(a).kind == rulite_schema::TensorType::Float32;
    let (rank, axis) = (shape.len(), dice[1].index(shape.len()));
    let with = |axis: usize, len| Vec::from_iter((0..rank).map(|at| if at == axis { len } else { shape[at] }));
    let stretches =
        |own: &[i32]| own.len() <= rank && own.iter().rev().zip(shape.iter().rev()).all(|(a, b)| a == b || *a == 1);
    let other = |suits: &dyn Fn(&[i32]) -> bool| {
        dice[2].get(&Vec::from_iter(others.iter().filter(|(_, own)| suits(own)).map(|it| it.0).chain([a]))).to_owned()
    };
    match dice[0].index(if is_float { 13 } else { 9 }) {
        0 | 1 => {
            let mut order = Vec::from_iter(0..rank as i32);
            order.swap(axis, dice[2].index(rank));
            order.rotate_left(dice[3].index(rank));
            (n.transpose(a, &order), order.iter().map(|&axis| shape[axis as usize]).collect())
        }
        2 => {
            let mut new = shape.clone();
            match dice[2].index(3) {
                0 if axis > 0 => new[axis - 1] *= new.remove(axis),
                1 if rank < 5 => {
                    let factor = [3, 2, 1].into_iter().find(|factor| shape[axis] % factor == 0).unwrap();
                    new.splice(axis..=axis, [factor, shape[axis] / factor]);
                }
                _ => new.reverse(),
            }
            (n.reshape(a, &new), new)
        }
        3 => {
            let first = dice[2].index(shape[axis] as usize) as i32;
            let size = with(axis, 1 + dice[3].index((shape[axis] - first) as usize) as i32);
            (slice(n, a, &Vec::from_iter((0..rank).map(|at| if at == axis { first } else { 0 })), &size), size)
        }
        4 => (join(n, &[a, other(&|own| own == shape)], axis as i32), with(axis, 2 * shape[axis])),
        5 => {
            let amounts = Vec::from_iter((0..rank).flat_map(|at| if at == axis { [1, 2] } else { [0, 0] }));
            (n.op(Pad, &[a, n.tensor(Tensor::constant(&[rank as i32, 2], &amounts))]), with(axis, shape[axis] + 3))
        }
        6 => (n.op(*dice[3].get(&[Relu, Relu6, HardSwish]), &[a]), shape),
        7 | 8 => {
            let mut operands = [a, other(&stretches)];
            operands.rotate_left(axis % 2);
            (n.op(*dice[3].get(&[Add, Sub, Mul]), &operands), shape)
        }
        9 => (n.op(*dice[3].get(&[Tanh, Logistic, Gelu]), &[a]), shape),
        10 => {
            let along = Vec::from_iter((axis..rank).map(|at| if at == axis { shape[at] } else { 1 }));
            (n.op(*dice[3].get(&[Add, Mul, Maximum, Prelu]), &[a, n.weights(&along)]), shape)
        }
        11 => {
            let axes = [axis, dice[2].index(rank)];
            let kept = (0..rank).map(|at| if axes.contains(&at) { 1 } else { shape[at] }).collect();
            (n.reduce(*dice[3].get(&[Mean, Sum]), a, &axes.map(|axis| axis as i32), true), kept)
        }
        _ => {
            let options = FullyConnectedOptions { keep_num_dims: true, ..Default::default() };
            (n.op_with(FullyConnected, &[a, n.weights(&[shape[rank - 1]; 2])], options), shape)
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn scheduled_graphs_agree_with_unscheduled_ones(
        shape in prop::collection::vec(prop::sample::select(vec![1, 2, 3, 6, 8, 17]), 1..5),
        moves in prop::collection::vec((any::<[Index; 4]>(), any::<Index>(), prop::bool::weighted(0.1)), 1..12),
        is_float in prop::bool::weighted(0.8),
    ) {
        prop_assume!(shape.iter().product::<i32>() < 2000);
        let net = Net::with_input(if is_float { floats(&shape) } else { bytes(&shape) }, |n, x| {
            let mut values = vec![(x, shape.clone())];
            for &(dice, from, is_output) in &moves {
                // Mostly the latest, so that chains form.
                let from = if from.index(4) > 0 { &values[values.len() - 1] } else { from.get(&values) };
                values.push(grow(n, from.clone(), &values, dice));
                if is_output {
                    n.output(values[values.len() - 1].0);
                }
            }
            values[values.len() - 1].0
        });
        prop_assert!(compare(&net.model(), &Vec::from_iter(shape.iter().map(|&len| len as usize)), Arithmetic::default()));
    }
}
