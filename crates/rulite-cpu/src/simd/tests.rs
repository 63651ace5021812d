use proptest::prelude::*;

use super::*;
use crate::Isa;
use crate::isa::dispatch;

fn lanes_of<S: Simd>(simd: S, vector: S::I32) -> Vec<i32> {
    let mut lanes = vec![0; S::LANES];
    simd.store_int(vector, &mut lanes);
    lanes
}

fn round_trips<S: Simd, T: Lane + PartialEq>(simd: S, values: &[T]) -> bool {
    let count = values.len().min(S::LANES);
    let vector = simd.load_int(values);
    let expected = (0..S::LANES).map(|lane| values.get(lane).map_or(0, |value| value.to_lane()));
    let mut stored = [T::from_lane(7); MAX_LANES + 1];
    simd.store_int(vector, &mut stored[..count]);
    lanes_of(simd, vector).into_iter().eq(expected)
        && stored[..count] == values[..count]
        && stored[count].to_lane() == 7
}

fn narrowed_bytes<S: Simd>(simd: S, values: &[i32; 64], count: usize) -> Vec<i32> {
    let lanes = std::array::from_fn(|quarter| simd.load_int(&values[quarter * S::LANES..]));
    let narrowed = simd.narrow_to_bytes(lanes, -3, [-100, 120]);
    let mut bytes = vec![127; 4 * S::LANES];
    for (quarter, to) in bytes.chunks_mut(S::LANES).enumerate() {
        // SAFETY: each chunk has `LANES` bytes.
        unsafe { simd.write_quarter(narrowed, quarter, to.as_mut_ptr(), count.min(S::LANES)) };
    }
    bytes.into_iter().map(|byte| byte.cast_signed().into()).collect()
}

fn transposes<S: Simd>(simd: S) -> bool {
    let numbers: Vec<i32> = (0..256).collect();
    let mut square = std::array::from_fn(|row| simd.load_int(&numbers[16 * row..]));
    simd.transpose(&mut square);
    (0..S::LANES).all(|row| lanes_of(simd, square[row]).into_iter().eq((0..S::LANES).map(|at| (16 * at + row) as i32)))
}

#[test]
fn transposing_swaps_rows_and_columns() {
    for isa in Isa::available() {
        assert!(dispatch!(isa, |simd| transposes(simd)), "{isa}");
    }
}

#[test]
fn the_halves_of_a_lane_wrap_by_themselves() {
    let pair = |low: i16, high: i16| i32::from(low.cast_unsigned()) | i32::from(high) << 16;
    for isa in Isa::available() {
        let results = dispatch!(isa, |simd| {
            let (a, b) = (simd.splat_int(pair(-1, i16::MAX)), simd.splat_int(pair(3, 1)));
            [simd.add_i16(a, b), simd.sub_i16(b, a)].map(|lanes| lanes_of(simd, lanes)[0])
        });
        assert_eq!(results, [pair(2, i16::MIN), pair(4, 1 - i16::MAX)], "{isa}");
    }
}

#[test]
fn permuting_picks_the_named_lanes() {
    let (values, indices): (Vec<i32>, Vec<i32>) = (0..16).map(|lane| (10 * lane, (3 + lane / 2) % 4)).unzip();
    for isa in Isa::available() {
        let picked =
            dispatch!(isa, |simd| lanes_of(simd, simd.permute(simd.load_int(&values), simd.load_int(&indices))));
        assert!(picked.iter().zip(&indices).all(|(value, index)| *value == 10 * index), "{isa}");
    }
}

#[test]
fn rounding_agrees_between_instruction_sets() {
    for (why, value, expected) in [
        ("a tie goes to even", 2.5, 2),
        ("also below zero", -3.5, -4),
        ("a large odd integer stays", 8_388_609.0, 8_388_609),
        ("too large", 3e9, i32::MIN),
        ("not a number", f32::NAN, i32::MIN),
    ] {
        for isa in Isa::available() {
            assert_eq!(dispatch!(isa, |simd| lanes_of(simd, simd.splat(value).round_to_ints()))[0], expected, "{why}");
        }
    }
}

#[test]
fn every_half_widens_exactly() {
    let halves = Vec::from_iter((0..=u16::MAX).map(half::f16::from_bits));
    for isa in Isa::available() {
        let mut singles = vec![0.0; halves.len()];
        dispatch!(isa, |simd| for at in (0..halves.len()).step_by(4) {
            simd.store(simd.load_real(&halves[at..at + 4]), &mut singles[at..at + 4]);
        });
        for (half, single) in halves.iter().zip(singles) {
            assert!(half.to_f32().to_bits() == single.to_bits() || (half.is_nan() && single.is_nan()), "{isa}: {half}");
        }
    }
}

#[test]
fn singles_narrow_to_the_nearest_half() {
    // Each half, the tie above it, and that tie's neighbours.
    let around = |bits: u16| {
        let [low, high] = [bits, bits + 1].map(|bits| half::f16::from_bits(bits).to_f32().min(65536.0));
        [low, low.midpoint(high).next_down(), -low.midpoint(high), low.midpoint(high).next_up()]
    };
    for singles in (0..0x7C00).map(around).chain([[f32::NAN, f32::NEG_INFINITY, f32::MAX, -0.0]]) {
        for isa in Isa::available() {
            let mut halves = [half::f16::ZERO; 4];
            dispatch!(isa, |simd| simd.store_int(simd.load_int(&singles), &mut halves));
            assert_eq!(halves.map(half::f16::to_bits), singles.map(|x| half::f16::from_f32(x).to_bits()), "{isa}");
        }
    }
}

#[test]
fn each_vector_is_summed_into_its_own_lane() {
    let numbers = Vec::from_iter((0..256).map(|number| (number * number % 97) as f32));
    for isa in Isa::available() {
        let sums = dispatch!(isa, |simd| {
            let vectors = std::array::from_fn(|row| simd.load(&numbers[16 * row..]));
            lanes_of(simd, simd.sum_each(&vectors).round_to_ints())
        });
        let expected = numbers.chunks(16).map(|row| row[..sums.len()].iter().sum::<f32>() as i32);
        assert!(expected.take(sums.len()).eq(sums.iter().copied()), "{isa}");
    }
}

proptest! {
    #[test]
    fn ragged_loads_and_stores_touch_only_their_elements(values in prop::collection::vec(any::<i32>(), 0..20)) {
        fn narrowed<T: Lane>(values: &[i32]) -> Vec<T> {
            values.iter().map(|&value| T::from_lane(value)).collect()
        }
        for isa in Isa::available() {
            prop_assert!(dispatch!(isa, |simd| round_trips(simd, &values)
                && round_trips(simd, &narrowed::<i8>(&values))
                && round_trips(simd, &narrowed::<u8>(&values))
                && round_trips(simd, &narrowed::<i16>(&values))
                && round_trips(simd, &narrowed::<u16>(&values))), "{isa}");
        }
    }

    #[test]
    fn narrowing_offsets_and_clamps(
        values in prop::array::uniform::<_, 64>(prop_oneof![-300i32..300, any::<i32>()]),
        count in 0usize..=16,
    ) {
        for isa in Isa::available() {
            let bytes = dispatch!(isa, |simd| narrowed_bytes(simd, &values, count));
            for (at, &byte) in bytes.iter().enumerate() {
                let written = at % (bytes.len() / 4) < count;
                prop_assert_eq!(byte, if written { values[at].saturating_sub(3).clamp(-100, 120) } else { 127 });
            }
        }
    }

    #[test]
    fn integer_products_match_plain_arithmetic(a in any::<[i32; 16]>(), b in any::<[i32; 16]>()) {
        for isa in Isa::available() {
            let (q31, dot) = dispatch!(isa, |simd| {
                let (a, b) = (simd.load_int(&a), simd.load_int(&b));
                (lanes_of(simd, a.mul_q31(b)), lanes_of(simd, a.add_dot_i16(a, b)))
            });
            for (lane, (a, b)) in a.into_iter().zip(b).take(q31.len()).enumerate() {
                prop_assert_eq!(i64::from(q31[lane]), (i64::from(a) * i64::from(b) + (1 << 30)) >> 31);
                let products = i64::from(a as i16) * i64::from(b as i16) + i64::from(a >> 16) * i64::from(b >> 16);
                prop_assert_eq!(dot[lane], a.wrapping_add(products as i32));
            }
        }
    }
}
