//! The fixed-point logarithm, rounded as in LiteRT's reference log softmax.

use rulite_cpu::internal::mul_q31 as mul;

use super::bytes::EXPONENT_BITS;
use crate::quant::fixed_point::Fixed32;

const LN_2: i32 = 1_488_522_236;
const ROOT_OF_HALF: i32 = 1_518_500_250;
const FOURTH_ROOT_OF_HALF: i32 = 1_805_811_301;

/// The logarithm of `x >= 1`, with [`EXPONENT_BITS`] integer bits.
#[inline(always)]
pub(super) fn ln(x: i32, integer_bits: i32) -> i32 {
    const WORKING_BITS: i32 = EXPONENT_BITS as i32 + 1;

    // x is a fraction between the root of a half and one, times a power of the root of two. Either parity of that power
    // gives a candidate, and the wrong one saturates.
    let (headroom, odd_headroom) = (x.leading_zeros() as i32 - 1, mul(x, ROOT_OF_HALF).leading_zeros() as i32 - 1);
    let fraction =
        Fixed32::scale(mul(Fixed32::scale(x, headroom), ROOT_OF_HALF), 1).min(Fixed32::scale(x, odd_headroom));
    let quarters = (4 * (integer_bits - headroom) - 3).max(4 * (integer_bits - odd_headroom) - 1);
    let whole = mul(Fixed32::scale(quarters, 29 - WORKING_BITS), LN_2);

    let (numerator, reciprocal) = ln_of_ratio(fraction);
    Fixed32::scale(whole.wrapping_add(mul(Fixed32::scale(numerator, -WORKING_BITS), reciprocal)), 1)
}

/// Two factors of a rational approximation to the logarithm of `fraction` over the middle of its range.
#[inline(always)]
fn ln_of_ratio(fraction: i32) -> (i32, i32) {
    let mean = ((i64::from(fraction) + i64::from(FOURTH_ROOT_OF_HALF) + 1) / 2) as i32;
    let gap = 2 * (fraction - FOURTH_ROOT_OF_HALF);
    let square = mul(gap, gap);
    let numerator = mul(gap, fraction) + mul(mul(gap, square), 117_049_297);
    let denominator = mul(mean, 1_057_819_769 + gap + mul(square, 127_690_142)) + mul(gap, 638_450_708);
    (numerator, Fixed32::one_over_one_plus(denominator))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_is_close_to_the_real_logarithm(x in (1 << 19)..=i32::MAX, halvings in 0..12i32, integer_bits in 12..32) {
            let x = (x >> halvings).max(1 << 19);
            let real = (f64::from(x) * 2f64.powi(integer_bits - 31)).ln();
            prop_assert!((f64::from(ln(x, integer_bits)) / f64::from(1 << 26) - real).abs() < 1e-6);
        }
    }
}
