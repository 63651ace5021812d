use proptest::prelude::*;
use rulite_tensor::internal::Buffer;

use super::*;
use crate::simd::Lane;
use crate::{CpuContext, Isa};

/// Each instruction set on one thread, and the best on three.
pub(crate) fn cpus() -> impl Iterator<Item = Cpu> {
    Isa::available().map(Cpu::with_isa).chain([CpuContext::builder().threads(3).build().unwrap().cpu(3)])
}

/// Bits without a pattern.
pub(crate) fn noise<T: Lane>(seed: u64, count: usize) -> Vec<T> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(seed), next)
        .skip(1)
        .take(count)
        .map(|state| T::from_lane((state >> 32) as i32))
        .collect()
}

/// Small whole numbers, whose sums are exact in any order.
pub(crate) fn whole_floats(seed: u64, count: usize) -> Vec<f32> {
    noise::<i8>(seed, count).into_iter().map(f32::from).collect()
}

/// Scratch that is not zero.
pub(crate) fn dirty(len: usize) -> Buffer {
    let mut buffer = Buffer::zeroed(len).unwrap();
    buffer.fill(0xA5);
    buffer
}

fn check_totals<C: Combine, T: Element, U: Number + From<T>>(axes: &[(usize, bool)], input: &[T]) {
    let reduction = Reduction::new(axes.iter().copied());
    let mut members = vec![Vec::new(); axes.iter().map(|&(len, combined)| if combined { 1 } else { len }).product()];
    for offset in 0..input.len() {
        let (mut rest, mut total, mut stride) = (offset, 0, 1);
        for &(len, combined) in axes.iter().rev() {
            if !combined {
                (total, stride) = (total + rest % len * stride, stride * len);
            }
            rest /= len;
        }
        members[total].push(offset);
    }
    assert!(members.iter().enumerate().all(|(total, offsets)| reduction.offsets_of(total).eq(offsets.iter().copied())));
    let total_of =
        |offsets: &Vec<usize>| offsets.iter().fold(C::identity(), |total, &at| C::apply::<U>(total, input[at].into()));
    let expected: Vec<U> = members.iter().map(total_of).collect();
    for cpu in cpus() {
        let mut scratch = dirty(reduction.scratch_len::<U>(&cpu));
        let totals = reduction.run::<C, T, U>(&cpu, input, &mut Scratch::new(&mut scratch)).unwrap();
        assert_eq!(totals, expected, "{axes:?} on {cpu:?}");
    }
}

fn check_extremes<T: Number + Lane>(along: Along, input: &[T]) {
    for (cpu, extreme) in cpus().zip([Extreme::Greatest, Extreme::Least].into_iter().cycle().skip(along.len % 2)) {
        let [mut found, mut expected] = [0, 1].map(|_| vec![-1; input.len() / along.len]);
        extreme.find(&cpu, along, input, &mut found);
        extreme.find_plainly(along, input, &mut expected);
        assert_eq!(found, expected, "{extreme:?} on {cpu:?}");
    }
}

#[test]
fn large_reductions_are_shared_among_threads() {
    for axes in [
        &[(50_000, true), (3, false)][..],
        &[(150_000, true)],
        &[(500, false), (300, true)],
        &[(2, true), (2, false), (2500, true), (15, false)],
    ] {
        check_totals::<Sum, i8, i32>(axes, &noise(1, 150_000));
    }
}

#[test]
fn sums_of_extreme_bytes_do_not_wrap() {
    for axes in [[(300, true), (64, false)], [(2, false), (9600, true)]] {
        check_totals::<Sum, u8, i32>(&axes, &[u8::MAX; 19_200]);
        check_totals::<Sum, i8, i32>(&axes, &[i8::MIN; 19_200]);
    }
}

#[test]
fn the_first_extreme_wins_and_nan_never_does() {
    let values = [f32::NAN, 2.0, -1.0, 2.0, -1.0];
    for cpu in cpus() {
        let mut found = [[-1], [-1]];
        Extreme::Greatest.find(&cpu, Along { len: 5, stride: 1 }, &values, &mut found[0]);
        Extreme::Least.find(&cpu, Along { len: 5, stride: 1 }, &values, &mut found[1]);
        assert_eq!(found, [[1], [2]], "{cpu:?}");
    }
}

#[test]
fn a_long_row_is_searched_to_its_end() {
    let mut row = vec![0u8; 40_000];
    row[39_999] = 1;
    check_extremes(Along { len: row.len(), stride: 1 }, &row);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn totals_match_a_plain_loop(
        mut axes in prop::collection::vec((1..4usize, any::<bool>()), 0..4),
        long in (1..90usize, any::<bool>()),
        last in (prop_oneof![Just(1), 1..40usize, 60..150usize], any::<bool>()),
        seed in any::<u64>(),
    ) {
        axes.extend([long, last]);
        let count = axes.iter().map(|&(len, _)| len).product();
        check_totals::<Sum, f32, f32>(&axes, &whole_floats(seed, count));
        check_totals::<Min, f32, f32>(&axes, &whole_floats(seed, count));
        check_totals::<Sum, _, f32>(&axes, &Vec::from_iter(whole_floats(seed, count).into_iter().map(half::f16::from_f32)));
        check_totals::<Sum, u8, i32>(&axes, &noise(seed, count));
        check_totals::<Max, i8, i8>(&axes, &noise(seed, count));
    }

    #[test]
    fn extremes_match_a_plain_loop(
        matrices in prop_oneof![1..4usize, Just(85)],
        len in 1..70usize,
        stride in prop_oneof![Just(1), 1..20usize],
        seed in any::<u64>(),
    ) {
        let (along, count) = (Along { len, stride }, matrices * len * stride);
        check_extremes(along, &whole_floats(seed, count));
        check_extremes(along, &noise::<i8>(seed, count));
        check_extremes(along, &noise::<u8>(seed, count));
    }
}
