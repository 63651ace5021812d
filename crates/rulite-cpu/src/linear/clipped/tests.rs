use bytemuck::cast_slice;
use proptest::prelude::*;
use proptest::sample::select;
use rulite_tensor::{Affine, DType};

use crate::Padding;
use crate::linear::tests::{encode, numbers, outputs, plain_sums};
use crate::linear::*;
use crate::sweep::Sweep;

fn geometries() -> impl Strategy<Value = Geometry> {
    let matrix = |(rows, steps, columns): (_, usize, _)| Geometry::matrix(rows, 4 * steps, columns).unwrap();
    let convolution = |(size, taps, stride, dilation, steps): (_, _, _, _, usize)| {
        let sweep = Sweep::new(size, taps, stride, dilation, Padding::Same).unwrap();
        Geometry { batch: 2, rows: sweep, columns: sweep, input_channels: 4 * steps, output_channels: 72, groups: 1 }
    };
    prop_oneof![
        (prop_oneof![16..40usize, 200..230usize], 20..75usize, 50..70usize).prop_map(matrix),
        (7..10usize, 1..3usize, 1..3usize, 1..3usize, 11..14usize).prop_map(convolution),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    /// Most activations lie near their zero point, so that the method is used. The others, and the weights, are extreme.
    #[test]
    fn sums_are_exact_whatever_the_excess(
        geometry in geometries(),
        (dtype, range, zero_point) in select(&[(DType::I8, [-128, 127], 0), (DType::U8, [0, 255], 3)][..]),
        (signed, by_rows, ends_wildly, seed) in any::<(bool, bool, bool, u64)>(),
        spread in select(&[31, 32, 63][..]),
    ) {
        let (least, count) = (if signed { -128 } else { 0 }, geometry.inputs());
        let grids = if geometry.is_matrix() && by_rows { geometry.pixels() } else { 1 };
        let zeros = numbers(seed / 2, grids, [least, least + 255]);
        let (near, wild) = (numbers(seed, count, [-spread, spread]), numbers(seed / 3, count, [least, least + 255]));
        let zero_at = |index: usize| zeros[index / geometry.input_channels % grids];
        let is_wild = |index: usize| (index / 2).is_multiple_of(61) || (ends_wildly && index > count / 2);
        let input = Vec::from_iter((0..count).map(|index| match is_wild(index) {
            true => wild[index],
            false => (zero_at(index) + near[index]).clamp(least, least + 255),
        }));
        let filter = Filter { zero_point, ..Filter::by_channel(dtype, geometry.depth()) };
        let weights = numbers(!seed, geometry.output_channels * geometry.depth(), range);

        let centred = Vec::from_iter(input.iter().enumerate().map(|(index, value)| value - zero_at(index)));
        let expected = plain_sums(&geometry, &filter, &centred, &weights);
        let inputs = Vec::from_iter(zeros.iter().map(|&zero_point| Affine { scale: 1.0, zero_point }));
        let stage = Stage::Integer(IntegerStage { signed, inputs: &inputs, bias: &[], finish: Finish::Sums });
        for output in outputs(geometry, filter, &encode(&weights, dtype), stage, &encode(&input, DType::U8)) {
            prop_assert_eq!(cast_slice::<_, i32>(&output), &expected);
        }
    }
}
