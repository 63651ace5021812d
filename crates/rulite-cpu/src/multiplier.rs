//! Real factors in fixed point, rounded as LiteRT's reference kernels round.
//!
//! The doubling high multiply and the rounding shift are the algorithms of Google's gemmlowp.

/// A real factor, as `mantissa * 2^(shift - 31)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Multiplier {
    /// A Q31 fraction, usually of magnitude between a half and one.
    pub mantissa: i32,
    /// The power of two.
    pub shift: i32,
}

impl Multiplier {
    /// The nearest multiplier, ties away from zero. A factor below 2^-32, or one that is not finite, becomes zero.
    pub fn new(factor: f64) -> Self {
        if !factor.is_normal() {
            return Self::default();
        }
        let exponent = (factor.to_bits() >> 52 & 0x7FF) as i32 - 1022;
        let fraction = f64::from_bits(factor.to_bits() & !(0x7FF << 52) | 1022 << 52);
        let (mantissa, shift) = match (fraction * f64::from(1u32 << 31)).round() as i64 {
            0x8000_0000 => (1 << 30, exponent + 1),
            mantissa => (mantissa as i32, exponent),
        };
        if shift < -31 { Self::default() } else { Self { mantissa, shift } }
    }

    /// Multiplies with the usual two roundings: first ties up, then ties away from zero.
    #[inline(always)]
    pub fn apply(self, value: i32) -> i32 {
        let raised = value.wrapping_shl(self.shift.clamp(0, 31) as u32);
        rounding_shift_right(mul_q31(raised, self.mantissa), self.shift.clamp(-31, 0).unsigned_abs())
    }

    /// Multiplies a 64-bit accumulator: the mantissa is narrowed to 15 bits, and the one rounding takes ties up.
    #[inline(always)]
    pub fn apply_wide(self, value: i64) -> i32 {
        let narrowed = if self.mantissa < 0x7FFF_0000 { (self.mantissa + (1 << 15)) >> 16 } else { 0x7FFF };
        let shift = 15 - self.shift.clamp(-48, 14);
        (value.wrapping_mul(narrowed.into()).wrapping_add(1 << (shift - 1)) >> shift) as i32
    }
}

/// The product of two Q31 fractions, ties up, saturating where both are -1.
#[inline(always)]
pub fn mul_q31(a: i32, b: i32) -> i32 {
    // Only that product wraps, and only to the least integer. Vectors have no minimum of 64 bits to catch it sooner.
    let product = ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32;
    product ^ -i32::from(product == i32::MIN)
}

/// `value / 2^shift`, ties away from zero. Shifts past 31 count as 31.
#[inline(always)]
pub fn rounding_shift_right(value: i32, shift: u32) -> i32 {
    let shift = shift.min(31);
    let mask = ((1u32 << shift) - 1) as i32;
    (value >> shift) + i32::from(value & mask > (mask >> 1) + i32::from(value < 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reference_requantization_rounds_twice() {
        for (why, value, expected) in [
            ("a positive tie goes up", 10, 3),
            ("a negative tie goes down", -10, -3),
            ("the first rounding makes 1.25 a tie", 5, 2),
            ("and a quarter too", 1, 1),
        ] {
            assert_eq!(Multiplier::new(0.25).apply(value), expected, "{why}");
        }
    }

    #[test]
    fn wide_accumulators_round_once_with_ties_up() {
        assert_eq!([10, -10, 5].map(|value| Multiplier::new(0.25).apply_wide(value)), [3, -2, 1]);
    }

    #[test]
    fn factors_split_into_mantissa_and_shift() {
        for (why, factor, mantissa, shift) in [
            ("a power of two", 4.0, 1 << 30, 3),
            ("a negative factor", -0.75, -(3 << 29), 0),
            ("rounding up to one carries", 1.0 - 1e-12, 1 << 30, 1),
            ("too small", 1e-10, 0, 0),
            ("not a number", f64::NAN, 0, 0),
        ] {
            assert_eq!(Multiplier::new(factor), Multiplier { mantissa, shift }, "{why}");
        }
    }
}
