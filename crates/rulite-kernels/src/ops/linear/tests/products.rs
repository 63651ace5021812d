use rulite_graph::Builtin;
use rulite_graph::options::{BatchMatMulOptions, FullyConnectedOptions};

use super::*;

const MATMUL_TYPES: [Types; 5] =
    [[F32, F32, F32, F32], [F16, F16, F16, F16], [F32, I8, F32, F32], [I8, I8, I32, I8], [I16, I16, I64, I16]];

proptest! {
    #![proptest_config(ProptestConfig::with_cases(160))]

    #[test]
    fn fully_connected_multiplies_each_row(
        setting in settings([LAYER_TYPES, &[[I8, I8, I32, I16]]].concat()),
        [batches, rows, depth, channels] in [0..3usize, 1..8usize, 1..70usize, 1..40usize],
        [keep_num_dims, asymmetric_quantize_inputs] in any::<[bool; 2]>(),
    ) {
        let (input, filter) = (setting.input(&[batches, rows, depth]), setting.filter(&[channels, depth], 0));
        let bias = setting.bias(channels);
        let sums = Vec::from_iter(indices([batches * rows, channels]).map(|[row, channel]| {
            let products = (0..depth).map(|at| input.reals[row * depth + at] * filter.reals[channel * depth + at]);
            bias.reals[channel] + products.sum::<f64>()
        }));
        let shape = if keep_num_dims { vec![batches, rows, channels] } else { vec![batches * rows, channels] };
        let options = FullyConnectedOptions { keep_num_dims, asymmetric_quantize_inputs, ..Default::default() };
        let node = Standalone::new(Builtin::FullyConnected, options).unwrap().input(input.tensor);
        setting.check(setting.with_bias(setting.with_filter(node, &filter), &bias), &shape, &sums, depth);
    }

    #[test]
    fn batch_matmul_broadcasts_and_transposes_either_side(
        setting in settings(MATMUL_TYPES.to_vec()),
        [rows, depth, columns] in [1..8usize, 1..30usize, 1..20usize],
        stretched in any::<[[bool; 2]; 2]>(),
        [adj_x, adj_y, asymmetric_quantize_inputs] in any::<[bool; 3]>(),
    ) {
        let setting = Setting { per_channel: false, ..setting };
        let [[a, b], [c, d]] = stretched.map(|[outer, inner]| [if outer { 1 } else { 2 }, if inner { 1 } else { 3 }]);
        let turn = |transposed: bool, [a, b, y, x]: [usize; 4]| if transposed { [a, b, x, y] } else { [a, b, y, x] };
        let (left_shape, right_shape) = (turn(adj_x, [a, b, rows, depth]), turn(adj_y, [c, d, depth, columns]));
        let (left, right) = (setting.input(&left_shape), setting.filter(&right_shape, 0));
        let shape = [a.max(c), b.max(d), rows, columns];
        let sums = Vec::from_iter(indices(shape).map(|[outer, inner, row, column]| {
            let product = |at| {
                left.reals[offset(left_shape, turn(adj_x, [outer % a, inner % b, row, at]))]
                    * right.reals[offset(right_shape, turn(adj_y, [outer % c, inner % d, at, column]))]
            };
            (0..depth).map(product).sum::<f64>()
        }));
        let options = BatchMatMulOptions { adj_x, adj_y, asymmetric_quantize_inputs };
        let node = Standalone::new(Builtin::BatchMatmul, options).unwrap().input(left.tensor);
        setting.check(setting.with_filter(node, &right), &shape, &sums, depth);
    }
}
