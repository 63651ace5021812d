//! Transcendental functions in fixed point, which round at every step as LiteRT's reference kernels do. The
//! algorithms, and so the constants, are those of Google's gemmlowp.
//!
//! An argument with `integer_bits` bits before the point has all other bits but the sign after it. Results have none
//! before it, and the greatest integer stands in for one.

use rulite_cpu::internal::{Multiplier, mul_q31, rounding_shift_right};

/// Arithmetic on signed integers of `BITS` bits, which are passed as `i32`.
pub(crate) struct FixedPoint<const BITS: u32>;

pub(crate) type Fixed16 = FixedPoint<16>;
pub(crate) type Fixed32 = FixedPoint<32>;

impl<const BITS: u32> FixedPoint<BITS> {
    const MAX: i32 = i32::MAX >> (32 - BITS);
    const MIN: i32 = !Self::MAX;

    /// The product, ties up. It has as many integer bits as both factors together.
    #[inline(always)]
    pub(crate) fn mul(a: i32, b: i32) -> i32 {
        // Narrow products stay in 32 bits, so that loops over them vectorize.
        if BITS <= 16 {
            return (a.wrapping_mul(b).wrapping_add(1 << (BITS - 2)) >> (BITS - 1)).min(Self::MAX);
        }
        mul_q31(a, b)
    }

    /// `x * 2^power`, saturating, or with ties away from zero.
    #[inline(always)]
    pub(crate) fn scale(x: i32, power: i32) -> i32 {
        match power {
            0.. if BITS <= 16 => (x.clamp(Self::MIN, Self::MAX) << power.min(16)).clamp(Self::MIN, Self::MAX),
            0.. if x << power.min(31) >> power.min(31) == x => x << power.min(31),
            0.. => Self::MAX ^ (x >> 31),
            _ => rounding_shift_right(x, power.unsigned_abs()),
        }
    }

    /// e^x for `x <= 0`, with at most `BITS - 3` integer bits.
    #[inline(always)]
    pub(crate) fn exp_of_nonpositive(x: i32, integer_bits: u32) -> i32 {
        /// e^-1/4, e^-1/2, and so on to e^-16.
        const POWERS: [i32; 7] = [1_672_461_947, 1_302_514_674, 790_015_084, 290_630_308, 39_332_535, 720_401, 242];
        let integer_bits = integer_bits.min(BITS - 3);
        let quarter = 1 << (BITS - 3 - integer_bits);
        if x >= 0 || i64::from(x) < -128 * i64::from(quarter) {
            return if x >= 0 { Self::MAX } else { 0 };
        }
        // A series covers what `x` lacks to a multiple of a quarter; each bit of the multiple is then one more factor.
        let rest = (x & (quarter - 1)) - quarter;
        let quarters = (rest - x) >> quarter.trailing_zeros();
        let mut result = Self::exp_near_zero(Self::scale(rest, integer_bits as i32));
        for (bit, power) in POWERS.into_iter().enumerate() {
            if quarters >> bit & 1 != 0 {
                result = Self::mul(result, Self::constant(power));
            }
        }
        result
    }

    /// 1 / (1 + x) for a fraction `x` that is not negative.
    #[inline(always)]
    pub(crate) fn one_over_one_plus(x: i32) -> i32 {
        Self::scale(Self::two_over_one_plus(x), 1)
    }

    /// The hyperbolic tangent.
    #[inline(always)]
    pub(crate) fn tanh(x: i32, integer_bits: u32) -> i32 {
        let e = Self::exp_of_nonpositive(x.min(x.wrapping_neg()), integer_bits.saturating_add(1));
        x.signum() * Self::scale(Self::two_over_one_plus(e) - (1 << (BITS - 3)), 2)
    }

    /// 1 / (1 + e^-x).
    #[inline(always)]
    pub(crate) fn logistic(x: i32, integer_bits: u32) -> i32 {
        let upper = Self::one_over_one_plus(Self::exp_of_nonpositive(x.min(x.wrapping_neg()), integer_bits));
        match x {
            0 => 1 << (BITS - 2),
            1.. => upper,
            _ => Self::MAX - upper,
        }
    }

    /// Narrows a 32-bit constant.
    #[inline(always)]
    fn constant(value: i32) -> i32 {
        rounding_shift_right(value, 32 - BITS)
    }

    /// e^x for a fraction from -1/4 up to zero, by Taylor's series about -1/8.
    #[inline(always)]
    fn exp_near_zero(x: i32) -> i32 {
        let (at_center, third) = (Self::constant(1_895_147_668), Self::constant(715_827_883));
        let d = x + (1 << (BITS - 4));
        let square = Self::mul(d, d);
        let highest = Self::scale(Self::mul(square, square), -2) + Self::mul(square, d);
        let series = d + Self::scale(Self::mul(highest, third) + square, -1);
        at_center.saturating_add(Self::mul(at_center, series)).min(Self::MAX)
    }

    /// 2 / (1 + x) with two integer bits, by Newton's method from the line 48/17 - 32/17 d.
    #[inline(always)]
    fn two_over_one_plus(x: i32) -> i32 {
        let (d, one) = ((x.max(0) >> 1) + (1 << (BITS - 2)), 1 << (BITS - 3));
        let mut inverse = Self::constant(1_515_870_810) + Self::mul(d, Self::constant(-1_010_580_540));
        for _ in 0..3 {
            inverse += Self::scale(Self::mul(inverse, one - Self::mul(d, inverse)), 2);
        }
        inverse
    }
}

/// 1 / x for a positive `x`, as a 32-bit fraction and the bits to shift that right by.
#[inline(always)]
pub(crate) fn reciprocal(x: i32, integer_bits: i32) -> (i32, i32) {
    let zeros = x.leading_zeros();
    (Fixed32::one_over_one_plus(x.wrapping_shl(zeros) & i32::MAX), integer_bits - zeros as i32)
}

/// One over the square root of an integer, or one for an integer below two.
pub(crate) fn inverse_sqrt(x: i32) -> Multiplier {
    if x <= 1 {
        return Multiplier { mantissa: i32::MAX, shift: 0 };
    }
    // A power of four brings `x` between 2^27 and 2^29. From there on, values have three integer bits.
    let pairs = (x.leading_zeros() as i32 - 1) / 2 - 1;
    let normalized = if pairs < 0 { x >> 2 } else { x << (2 * pairs) };
    let (mul, scale) = (Fixed32::mul, Fixed32::scale);
    let half = scale(normalized >> 1, -1);
    let mut root = 1 << 28;
    for _ in 0..5 {
        let cube = scale(mul(mul(root, root), root), 6);
        root = scale(mul(3 << 27, root) - mul(half, cube), 3);
    }
    const SQRT_HALF: i32 = 1_518_500_250;
    let shift = pairs - 11;
    Multiplier { mantissa: mul(root, SQRT_HALF) << shift.max(0), shift: shift.min(0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close<const BITS: u32>(integer_bits: u32, tolerance: f64) {
        let one = f64::from(FixedPoint::<BITS>::MAX) + 1.0;
        for x in (FixedPoint::<BITS>::MIN..=FixedPoint::<BITS>::MAX).step_by((1 << (BITS - 9)) - 1).chain([0, -1]) {
            let real = f64::from(x) / one * f64::from(1 << integer_bits);
            for (name, got, expected) in [
                ("exp", FixedPoint::<BITS>::exp_of_nonpositive(x, integer_bits), real.min(0.0).exp()),
                ("tanh", FixedPoint::<BITS>::tanh(x, integer_bits), real.tanh()),
                ("logistic", FixedPoint::<BITS>::logistic(x, integer_bits), 1.0 / (1.0 + (-real).exp())),
            ] {
                assert!((f64::from(got) / one - expected).abs() < tolerance, "{name}({real}) in {BITS} bits");
            }
        }
    }

    #[test]
    fn fixed_point_functions_follow_the_real_ones() {
        for integer_bits in 0..=6 {
            assert_close::<16>(integer_bits, 6e-4);
            assert_close::<32>(integer_bits, 3e-7);
        }
    }

    #[test]
    fn reciprocals_and_inverse_roots_hold_at_every_magnitude() {
        for x in [1, 2, 3, 255, 65_537, (1 << 29) - 1, 1 << 29, i32::MAX] {
            let ((fraction, right), root) = (reciprocal(x, 31), inverse_sqrt(x));
            assert!((f64::from(fraction) * 2f64.powi(-31 - right) * f64::from(x) - 1.0).abs() < 1e-6, "1 / {x}");
            let root = f64::from(root.mantissa) * 2f64.powi(root.shift - 31);
            assert!((root * f64::from(x).sqrt() - 1.0).abs() < 1e-5, "the root of {x}");
        }
    }
}
