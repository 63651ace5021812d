use rulite_graph::Builtin;
use rulite_graph::options::{BatchMatMulOptions, FullyConnectedOptions, WeightsFormat};

use super::*;

const MATMUL_TYPES: [Types; 5] =
    [[F32, F32, F32, F32], [F16, F16, F16, F16], [F32, I8, F32, F32], [I8, I8, I32, I8], [I16, I16, I64, I16]];

/// What only fully connected layers take.
const OTHER_TYPES: &[Types] = &[[I8, I8, I32, I16], [F32, I2, F32, F32], [I8, I2, I32, I8], [I16, I2, I64, I16]];

fn row_sums([input, filter, bias]: [&Operand; 3], [rows, depth, channels]: [usize; 3]) -> Vec<f64> {
    Vec::from_iter(indices([rows, channels]).map(|[row, channel]| {
        let products = (0..depth).map(|at| input.reals[row * depth + at] * filter.reals[channel * depth + at]);
        bias.reals[channel] + products.sum::<f64>()
    }))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(160))]

    #[test]
    fn fully_connected_multiplies_each_row(
        setting in settings([LAYER_TYPES, OTHER_TYPES].concat()),
        [batches, rows, depth, channels] in [0..3usize, 1..8usize, 1..70usize, 1..40usize],
        [keep_num_dims, asymmetric_quantize_inputs] in any::<[bool; 2]>(),
    ) {
        let (input, filter) = (setting.input(&[batches, rows, depth]), setting.filter(&[channels, depth], 0));
        let bias = setting.bias(channels);
        let sums = row_sums([&input, &filter, &bias], [batches * rows, depth, channels]);
        let shape = if keep_num_dims { vec![batches, rows, channels] } else { vec![batches * rows, channels] };
        let options = FullyConnectedOptions { keep_num_dims, asymmetric_quantize_inputs, ..Default::default() };
        let node = Standalone::new(Builtin::FullyConnected, options).unwrap().input(input.tensor);
        setting.check(setting.with_bias(setting.with_filter(node, &filter), &bias), &shape, &sums, depth);
    }

    #[test]
    fn shuffled_weights_lie_in_signed_blocks_of_4_by_16(
        setting in settings(vec![[U8, U8, I32, I16]]),
        [rows, blocks_across, blocks_down] in [1..6usize, 1..5usize, 1..7usize],
    ) {
        let (depth, channels) = (16 * blocks_across, 4 * blocks_down);
        // The format fixes both zero points at 128.
        let centered = |operand: &Operand, order: Vec<usize>, flip: u8| {
            let scale = operand.tensor.info().quantization.affine().unwrap().scale;
            let byte = |at: usize| (operand.reals[at] / f64::from(scale) + 128.0) as u8 ^ flip;
            let info = operand.tensor.info().clone().with_quantization(Quantization::per_tensor(scale, 128));
            Tensor::from_bytes(info, &Vec::from_iter(order.into_iter().map(byte))).unwrap()
        };
        let (input, mut filter) = (setting.input(&[rows, depth]), setting.filter(&[channels, depth], 0));
        let order = indices([blocks_down, blocks_across, 4, 16])
            .map(|[down, across, channel, at]| (4 * down + channel) * depth + 16 * across + at);
        filter.tensor = centered(&filter, order.collect(), 0x80);
        let bias = setting.bias(channels);
        let sums = row_sums([&input, &filter, &bias], [rows, depth, channels]);

        let options = FullyConnectedOptions { weights_format: WeightsFormat::Shuffled4x16Int8, ..Default::default() };
        let node = Standalone::new(Builtin::FullyConnected, options).unwrap();
        let node = setting.with_filter(node.input(centered(&input, Vec::from_iter(0..rows * depth), 0)), &filter);
        // The second output is a workspace.
        let outputs = setting.run_all(setting.with_bias(node, &bias).output(setting.output()).output(U8));
        setting.check_output(&outputs[0], &[rows, channels], &sums, depth);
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
        let options = BatchMatMulOptions { adj_x, adj_y, asymmetric_quantize_inputs, ..Default::default() };
        let node = Standalone::new(Builtin::BatchMatmul, options).unwrap().input(left.tensor);
        setting.check(setting.with_filter(node, &right), &shape, &sums, depth);
    }
}
