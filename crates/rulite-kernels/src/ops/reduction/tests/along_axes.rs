use proptest::prelude::*;
use rulite_graph::Builtin;
use rulite_graph::options::{ArgMaxOptions, ArgMinOptions, CumsumOptions, ReducerOptions, TensorType};
use rulite_tensor::{Bool, DType, f16};

use super::*;

fn drop_dims() -> ReducerOptions {
    ReducerOptions { keep_dims: false, ..Default::default() }
}

#[test]
fn axes_decide_the_shape() {
    let input = tensor(&[2, 1, 2], &[1, 2, 3, 4]);
    for (why, axes, keep_dims, expected) in [
        ("a negative axis", &[-1][..], false, tensor(&[2, 1], &[3, 7])),
        ("a repeated one counts once", &[0, -3], true, tensor(&[1, 1, 2], &[4, 6])),
        ("all of them give a scalar", &[2, 0, 1], false, tensor(&[], &[10])),
        ("none changes nothing", &[], false, input.clone()),
    ] {
        check(
            why,
            Builtin::Sum,
            ReducerOptions { keep_dims, ..Default::default() },
            &[&input, &vector::<i32>(axes)],
            expected,
        );
    }
    check("a scalar ignores them", Builtin::Sum, drop_dims(), &[&tensor(&[], &[7]), &vector(&[0])], tensor(&[], &[7]));
    check_refused(run(Builtin::Sum, drop_dims(), &[&input, &vector(&[3])], &input), "axis 3");
}

#[test]
fn each_type_is_combined_in_its_own_way() {
    use Builtin::{Mean, ReduceAll, ReduceAny, ReduceMax, ReduceMin, ReduceProd, Sum};
    let (truths, halves) = ([true, false].map(Bool::from), [2048.0, 1.0, 1.0].map(f16::from_f32));
    let bytes = |values: &[i8], scale, zero_point| quantized(vector(values), scale, zero_point);
    for (why, op, input, expected) in [
        ("an integer mean truncates", Mean, vector(&[-3, -4]), vector(&[-3])),
        ("and does not overflow", Mean, vector(&[i32::MAX; 3]), vector(&[i32::MAX])),
        ("an integer sum wraps", Sum, vector(&[i64::MAX, 1]), vector(&[i64::MIN])),
        ("halves are summed as floats", Sum, vector(&halves), vector(&[f16::from_f32(2050.0)])),
        ("a maximum passes NaN over", ReduceMax, vector(&[f32::NAN, -2.0]), vector(&[-2.0f32])),
        ("a minimum", ReduceMin, vector(&[3i16, -2]), vector(&[-2i16])),
        ("a quantized maximum keeps its integer", ReduceMax, bytes(&[3, 9], 0.5, 1), bytes(&[9], 0.501, 1)),
        ("any", ReduceAny, vector(&truths), vector(&truths[..1])),
        ("all", ReduceAll, vector(&truths), vector(&truths[1..])),
        ("a quantized mean rescales", Mean, bytes(&[11, 21], 0.5, 1), bytes(&[25], 0.25, -5)),
        ("a quantized sum saturates", Sum, bytes(&[100, 100], 1.0, 0), bytes(&[127], 1.0, 0)),
        ("even where LiteRT overflows", Sum, bytes(&[100, 100], 1e9, 0), bytes(&[127], 1.0, 0)),
        ("a quantized product", ReduceProd, bytes(&[5, 7], 0.5, 1), bytes(&[26], 0.25, 2)),
        ("an empty sum is zero", Sum, bytes(&[], 1.0, 0), bytes(&[9], 1.0, 9)),
        ("an empty product is one", ReduceProd, bytes(&[], 1.0, 0), bytes(&[4], 0.25, 0)),
        ("an empty maximum is the least finite value", ReduceMax, vector::<f32>(&[]), vector(&[f32::MIN])),
        (
            "a sum past 32 bits",
            Mean,
            quantized(vector(&[30_000i16; 80_000]), 1.0, 0),
            quantized(vector(&[30_000i16]), 1.0, 0),
        ),
    ] {
        check(why, op, ReducerOptions { keep_dims: true, ..Default::default() }, &[&input, &vector(&[0])], expected);
    }
    let empty = vector::<f32>(&[]);
    assert!(run(Mean, drop_dims(), &[&empty, &vector(&[0])], &empty).unwrap().data::<f32>().unwrap()[0].is_nan());
}

#[test]
fn arg_max_and_arg_min_give_the_first_index() {
    let input = tensor(&[2, 3], &[i32::MAX - 1, i32::MAX, i32::MAX, 0, i32::MAX, -1]);
    let (wide, narrow) = (
        ArgMaxOptions { output_type: TensorType::Int64, ..Default::default() },
        ArgMinOptions { output_type: TensorType::Int32, ..Default::default() },
    );
    check("along rows", Builtin::ArgMax, wide.clone(), &[&input, &vector(&[-1])], vector(&[1i64, 1]));
    check("down columns", Builtin::ArgMin, narrow, &[&input, &vector(&[0i64])], vector(&[1, 0, 1]));
    check_refused(run(Builtin::ArgMax, wide, &[&vector::<f32>(&[]), &vector(&[0])], &vector(&[0i64])), "no element");
}

#[test]
fn cumsum_runs_either_way_with_or_without_the_element() {
    let input = tensor(&[3, 2], &[1, 10, 2, 20, 3, 30]);
    for (why, exclusive, reverse, expected) in [
        ("plain", false, false, [1, 10, 3, 30, 6, 60]),
        ("exclusive", true, false, [0, 0, 1, 10, 3, 30]),
        ("reverse", false, true, [6, 60, 5, 50, 3, 30]),
        ("both", true, true, [5, 50, 3, 30, 0, 0]),
    ] {
        let options = CumsumOptions { exclusive, reverse, ..Default::default() };
        check(why, Builtin::Cumsum, options, &[&input, &vector(&[0])], tensor(&[3, 2], &expected));
    }
}

#[test]
fn segments_gather_slices_by_id() {
    let (data, count) = (vector(&[1.0f32, 2.0, 3.0, 4.0]), vector(&[3]));
    let (sorted, unsorted) = (vector(&[0, 0, 1, 1]), vector(&[2, -1, 0, 2]));
    check("sorted", Builtin::SegmentSum, Options::None, &[&data, &sorted], vector(&[3.0f32, 7.0]));
    for (why, op, expected) in [
        ("a negative id is left out", Builtin::UnsortedSegmentSum, [3.0, 0.0, 5.0]),
        ("an empty product is one", Builtin::UnsortedSegmentProd, [3.0, 1.0, 4.0]),
        ("an empty maximum is finite", Builtin::UnsortedSegmentMax, [3.0, f32::MIN, 4.0]),
        ("and so is a minimum", Builtin::UnsortedSegmentMin, [3.0, f32::MAX, 1.0]),
    ] {
        check(why, op, Options::None, &[&data, &unsorted, &count], vector(&expected));
    }
    check_refused(run(Builtin::SegmentSum, Options::None, &[&data, &unsorted], &data), "without gaps");
    check_refused(run(Builtin::UnsortedSegmentSum, Options::None, &[&data, &unsorted, &vector(&[2])], &data), "only 2");
}

fn top_k(input: &Tensor, k: i32) -> Result<Vec<Tensor>> {
    standalone(Builtin::TopkV2, Options::None, &[input, &vector(&[k])]).output(input.dtype()).output(DType::I32).run()
}

#[test]
fn top_k_puts_nan_last_and_checks_k() {
    let input = vector(&[f32::NAN, 1.0, f32::NEG_INFINITY]);
    assert_eq!(top_k(&input, 3).unwrap()[1], vector(&[1, 2, 0]));
    assert_eq!(top_k(&input, -1).unwrap()[1], vector::<i32>(&[]));
    check_refused(top_k(&input, 4), "k is 4");
}

proptest! {
    #[test]
    fn top_k_is_the_start_of_a_stable_sort(values in prop::collection::vec(-20i8..20, 1..200), k in 1..60usize) {
        let mut order = Vec::from_iter(0..values.len() as i32);
        order.sort_by_key(|&index| -values[index as usize]);
        order.truncate(k);
        let greatest = Vec::from_iter(order.iter().map(|&index| values[index as usize]));
        prop_assert_eq!(top_k(&vector(&values), order.len() as i32).unwrap(), [vector(&greatest), vector(&order)]);
    }
}
