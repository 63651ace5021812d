//! Elementwise operators, reductions and movement.

use rulite::Builtin::{self, *};
use rulite::Interpreter;
use rulite::delegate::options::*;

use crate::net::{GPU, Net, agree, assert_is_one_subset, on, outputs};

fn shape(net: &Net, rank: i32) -> Vec<i32> {
    (0..rank).map(|_| net.one_of(&[1, 2, 3, 4, 8])).collect()
}

/// Asserts that the model's outputs for these inputs are each the CPU's, to the precision of its own size.
#[track_caller]
fn assert_agrees_pointwise(name: &str, inputs: &[&[f32]], body: impl Fn(&Net, &[i32]) -> i32) {
    let model = Net::model(0, |net| {
        vec![body(net, &Vec::from_iter(inputs.iter().map(|values| net.input(&[values.len() as i32]))))]
    });
    let mut interpreters = [on(&GPU, &model), Interpreter::new(&model).unwrap()];
    for interpreter in &mut interpreters {
        (0..).zip(inputs).for_each(|(input, values)| interpreter.input_mut(input).unwrap().copy_from_slice(values));
        interpreter.invoke().unwrap();
    }
    assert_is_one_subset(&interpreters[0], name);
    let [found, expected] = interpreters.map(|interpreter| outputs(&interpreter).remove(0));
    for (place, (a, b)) in found.iter().zip(&expected).enumerate() {
        // GELU's left tail is a difference of nearly equal numbers, on the CPU too.
        let floor = if name.contains("GELU") { 1e-6 } else { 1e-30 };
        let is_close = a == b || (a - b).abs() <= floor + 2e-5 * b.abs().min(f32::MAX) || (a.is_nan() && b.is_nan());
        assert!(is_close, "{name} of {:?} is {a}, not {b}", Vec::from_iter(inputs.iter().map(|it| it[place])));
    }
}

#[test]
fn functions_of_one_number_hold_from_tiny_to_huge() {
    let magnitudes = [0.0, 1e-20, 1e-4, 0.1, 0.2, 0.5, 1.0, 1.5, 2.5, 5.0, 6.5, 20.0, 80.0, 200.0, 1e10];
    let values = Vec::from_iter(magnitudes.into_iter().flat_map(|magnitude| [magnitude, -magnitude]));
    let activations = [Relu, Relu6, ReluN1To1, Relu0To1, HardSwish, Elu, Gelu, Logistic, Tanh];
    for op in activations.into_iter().chain([Abs, Sign, Neg, Square, Sqrt, Rsqrt, Exp, Log, Floor, Ceil, Round]) {
        assert_agrees_pointwise(op.name(), &[&values], |net, inputs| net.op(op, inputs));
    }
    let approximate = GeluOptions { approximate: true, ..Default::default() };
    assert_agrees_pointwise("approximate GELU", &[&values], |net, it| net.op_with(Gelu, it, approximate.clone()));
    let leaky = LeakyReluOptions { alpha: 0.3, ..Default::default() };
    assert_agrees_pointwise("LEAKY_RELU", &[&values], |net, inputs| net.op_with(LeakyRelu, inputs, leaky.clone()));
    assert_agrees_pointwise("erf", &[&values], |net, inputs| net.op("FlexErf", inputs));
}

#[test]
fn functions_of_two_numbers_hold_for_every_sign() {
    let values = [-3.0, -2.0, -1.0, -0.5, 0.0, 0.25, 1.0, 2.0, 7.0];
    let (a, b): (Vec<f32>, Vec<f32>) = values.iter().flat_map(|&a| values.map(|b| (a, b))).unzip();
    for op in [Add, Sub, Mul, Div, Maximum, Minimum, SquaredDifference, Pow, Prelu, AddN] {
        assert_agrees_pointwise(op.name(), &[&a, &b], |net, inputs| net.op(op, inputs));
    }
}

#[test]
fn operands_broadcast_on_either_side() {
    agree(30, |net| {
        let whole = shape(net, net.within(0..=5));
        let part = || {
            let own = &whole[net.within(0..=whole.len() as i32) as usize..];
            Vec::from_iter(own.iter().map(|&dim| net.one_of(&[dim, dim, 1])))
        };
        let mut inputs = [net.op(Neg, &[net.input(&part())]), net.operand(&part())];
        inputs.rotate_left(net.flip().into());
        vec![net.op(Sub, &inputs)]
    });
}

#[test]
fn reductions_over_any_axes() {
    agree(24, |net| {
        let mut shape = shape(net, 4);
        let op = net.one_of(&[Mean, Sum, ReduceMax, ReduceMin, ReduceProd]);
        if op != ReduceProd {
            shape[net.within(0..=3) as usize] = net.one_of(&[37, 300, 1100]);
        }
        let axes = Vec::from_iter((0..net.within(0..=3)).map(|_| net.within(-4..=3)));
        let options = ReducerOptions { keep_dims: net.flip(), ..Default::default() };
        vec![net.op_with(op, &[net.input(&shape), net.list(&axes)], options)]
    });
}

#[test]
fn normalizations_of_short_and_long_rows() {
    agree(12, |net| {
        let input = net.input(&[net.one_of(&[1, 3, 70]), net.one_of(&[1, 2, 10, 130, 1500])]);
        let options = SoftmaxOptions { beta: net.one_of(&[1.0, 0.3, 200.0]), ..Default::default() };
        vec![net.op_with(Softmax, &[input], options), net.op(LogSoftmax, &[input]), net.op(L2Normalization, &[input])]
    });
}

#[test]
fn reordering_and_repeating() {
    agree(12, |net| {
        let shape = shape(net, 4);
        let (x, mut order) = (net.operand(&shape), vec![0, 1, 2, 3]);
        (1..4).for_each(|axis| order.swap(axis, net.within(0..=axis as i32) as usize));
        let block = SpaceToDepthOptions { block_size: 2, ..Default::default() };
        let deep = net.op_with(SpaceToDepth, &[net.input(&[2, 4, 6, shape[0]])], block);
        vec![
            net.op(Transpose, &[x, net.list(&order)]),
            net.op(ReverseV2, &[x, net.list(&order[..1])]),
            net.op(Tile, &[x, net.list(&[1, 2, 1, 3])]),
            net.op(BroadcastTo, &[x, net.list(&[&[2], &shape[..]].concat())]),
            net.op(Squeeze, &[net.op(ExpandDims, &[x, net.list(&[1])])]),
            net.op(Reshape, &[deep, net.list(&[-1])]),
            net.op_with(DepthToSpace, &[deep], DepthToSpaceOptions { block_size: 2, ..Default::default() }),
        ]
    });
}

#[test]
fn joining_and_dividing() {
    agree(16, |net| {
        let (mut shape, axis) = (shape(net, 3), net.within(0..=2));
        let parts = [2, 4, 6].map(|len| {
            shape[axis as usize] = len;
            net.operand(&shape)
        });
        let whole = net.op_with(Concatenation, &parts, ConcatenationOptions { axis, ..Default::default() });
        let packed = net.op_with(Pack, &[whole, whole], PackOptions { values_count: 2, axis, ..Default::default() });
        let at = net.integers(&[], &[axis]);
        let thirds = net.op_into(3, Split, &[at, whole], SplitOptions { num_splits: 3, ..Default::default() });
        let uneven = SplitVOptions { num_splits: 2, ..Default::default() };
        let uneven = net.op_into(2, SplitV, &[whole, net.list(&[5, -1]), at], uneven);
        let unpacked = net.op_into(2, Unpack, &[packed], UnpackOptions { num: 2, axis, ..Default::default() });
        let chosen =
            net.op_with(Gather, &[whole, net.list(&[11, 0, 3, 3])], GatherOptions { axis, ..Default::default() });
        [vec![packed, chosen], thirds, uneven, unpacked].concat()
    });
}

#[test]
fn padding() {
    agree(16, |net| {
        let shape = [net.within(3..=4), net.within(3..=5), net.one_of(&[3, 4])];
        let margins = net.integers(&[3, 2], &[(); 6].map(|()| net.one_of(&[0, 0, 1, 2])));
        let x = net.input(&shape);
        let mirror = |mode| net.op_with(MirrorPad, &[x, margins], MirrorPadOptions { mode, ..Default::default() });
        let padded = [net.op(Pad, &[x, margins]), net.op(Padv2, &[x, margins, net.floats(&[], &[-2.5])])];
        [padded, [MirrorPadMode::Reflect, MirrorPadMode::Symmetric].map(mirror)].concat()
    });
}

#[test]
fn slices() {
    agree(40, |net| {
        let x = net.operand(&[5, 6, 8]);
        let (mut begins, mut ends, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for step in [(); 3].map(|()| net.one_of(&[1, 1, 2, -1, -3])) {
            let (low, high) = (net.one_of(&[0, 1, -20]), net.one_of(&[3, -1, 20]));
            begins.push(if step > 0 { low } else { high });
            ends.push(if step > 0 { high } else { low });
            steps.push(step);
        }
        let special = |odds| if net.within(1..=odds) == 1 { 1 << net.within(0..=2) } else { 0 };
        let (shrink_axis_mask, begin_mask) = (special(2), net.within(0..=7));
        (0..3).filter(|entry| shrink_axis_mask >> entry & 1 == 1).for_each(|entry| begins[entry] = -2);
        let options = StridedSliceOptions {
            begin_mask,
            end_mask: net.within(0..=7),
            ellipsis_mask: special(3),
            new_axis_mask: special(3),
            shrink_axis_mask,
            ..Default::default()
        };
        vec![
            net.op_with(StridedSlice, &[x, net.list(&begins), net.list(&ends), net.list(&steps)], options),
            net.op(Slice, &[x, net.list(&[1, 2, net.one_of(&[1, 4])]), net.list(&[3, -1, 4])]),
        ]
    });
}

/// Each node reads any earlier results, so that every way to fuse steps and to reuse their buffers comes up.
#[test]
fn tangled_graphs() {
    agree(20, |net| {
        let mut results = vec![net.input(&[6, 8]), net.input(&[6, 8])];
        for _ in 0..12 {
            let (a, b) = (net.one_of(&results[results.len() - 2..]), net.one_of(&results));
            results.push(match net.one_of::<Builtin>(&[Sub, Mul, Tanh, FullyConnected, Reshape, LogSoftmax]) {
                op @ (Sub | Mul) => net.op(op, &if net.flip() { [a, b] } else { [b, a] }),
                FullyConnected => net.op(FullyConnected, &[a, net.weights(&[8, 8]), net.weights(&[8])]),
                Reshape => net.op(Reshape, &[a, net.list(&[6, 8])]),
                op => net.op(op, &[a]),
            });
        }
        vec![results[net.within(2..=12) as usize], results[13]]
    });
}

#[test]
fn more_workgroups_than_one_dimension_of_a_grid_holds() {
    agree(1, |net| vec![net.op(Sub, &[net.input(&[2049, 1]), net.input(&[2051])])]);
}
