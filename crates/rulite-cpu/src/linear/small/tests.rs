use half::f16;
use proptest::prelude::*;

use super::*;
use crate::linear::tests::numbers;

/// Two products, of different left matrices and the same right one.
fn plain(product: SmallProduct, left: &[i32], right: &[i32], zero_points: [i32; 2]) -> Vec<i64> {
    let SmallProduct { rows, depth, columns, strides } = product;
    let term = |at: usize, step: usize| {
        let factors = [left[at / columns * depth + step], right[step * strides[0] + at % columns * strides[1]]];
        i64::from(factors[0] - zero_points[0]) * i64::from(factors[1] - zero_points[1])
    };
    (0..2 * rows * columns).map(|at| (0..depth).map(|step| term(at, step)).sum()).collect()
}

fn run<T, U: Default + Clone>(
    product: SmallProduct,
    matrices: [&[i32]; 2],
    convert: fn(i32) -> T,
    multiply: impl Fn(Batch<'_, T>, &mut [U]),
) -> Vec<U> {
    let [left, right] = matrices.map(|matrix| Vec::from_iter(matrix.iter().copied().map(convert)));
    let mut products = vec![U::default(); 2 * product.rows * product.columns];
    multiply([(&left, product.rows * product.depth), (&right, 0)], &mut products);
    products
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn every_type_matches_a_plain_loop(
        (rows, depth) in (1..20usize, prop_oneof![1..4usize, 1..40usize]),
        columns in prop_oneof![1..3usize, 1..70usize],
        (by_column, gap, seed) in (any::<bool>(), 0..2usize, any::<u64>()),
    ) {
        let strides = if by_column { [1, depth + gap] } else { [columns + gap, 1] };
        let product = SmallProduct { rows, depth, columns, strides };
        let lens = [2 * rows * depth, (depth - 1) * strides[0] + (columns - 1) * strides[1] + 1];
        let operands = |range| [0, 1].map(|side| numbers(seed ^ side as u64, lens[side], range));
        for isa in Isa::available() {
            let [left, right] = &operands([-7, 7]);
            let expected = plain(product, left, right, [0, 0]).into_iter().map(|sum| sum as f32);
            let singles = run(product, [left, right], |x| x as f32, |batch, out| product.floats(isa, batch, out));
            let halves = run(product, [left, right], |x| f16::from(x as i8), |batch, out| product.floats(isa, batch, out));
            prop_assert!(expected.clone().eq(singles) && expected.map(f16::from_f32).eq(halves), "{isa}");

            let [left, right] = &operands([-128, 127]);
            let sums = run(product, [left, right], |x| x as i8, |batch, out| product.bytes(isa, batch, [127, -3], out));
            prop_assert!(sums.into_iter().map(i64::from).eq(plain(product, left, right, [127, -3])), "{isa}");

            let [left, right] = &operands([-32768, 32767]);
            let sums = run(product, [left, right], |x| x as i16, |batch, out| product.words(isa, batch, 32767, out));
            prop_assert_eq!(sums, plain(product, left, right, [32767, 0]), "{}", isa);
        }
    }
}
