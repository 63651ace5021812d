//! Transcendental functions of vectors, within a few units in the last place.
//!
//! They pass NaN on, and give zero where the result would be subnormal, which many processors are slow to produce. The
//! polynomials are minimax fits, listed from the constant term up. All of them use [`Floats::mul_add`].

use std::f32::consts::LOG2_E;

use crate::simd::{Floats, Ints, Lanewise};

/// ln 2 in two parts, of which the first is short enough to be multiplied by an exponent exactly.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// From here down, [`split_exponent`] gives a scale of zero.
const EXP_UNDERFLOW: f32 = -87.3;

/// 2 e^r, for `r` within half of ln 2.
const TWICE_EXP: [f32; 6] = [2.0, 1.999_999_4, 0.999_982_9, 0.333_352_8, 0.083_796_78, 0.016_580_458];

/// e^x.
#[inline(always)]
pub(crate) fn exp<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    exp_of_nonpositive(simd, simd.constant(89.0).min(x))
}

/// e^x for `x <= 0`, as in a softmax. It saves a step by not guarding against arguments above 89.
#[inline(always)]
pub(crate) fn exp_of_nonpositive<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let (half_scale, r) = split_exponent(simd, simd.constant(EXP_UNDERFLOW).max(x));
    half_scale * polynomial(simd, r, TWICE_EXP)
}

/// e^x - 1 for `x <= 0`, accurate near zero too.
#[inline(always)]
pub(crate) fn expm1_of_nonpositive<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let (half_scale, r) = split_exponent(simd, simd.constant(-20.0).max(x));
    let scale = half_scale + half_scale;
    let ratio = polynomial(simd, r, [1.0, 0.499_999_97, 0.166_665_43, 0.041_667_2, 0.008_366_58, 0.001_388_251]);
    (scale * r).mul_add(ratio, scale - simd.constant(1.0))
}

/// The natural logarithm.
#[inline(always)]
pub(crate) fn ln<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let (zero, one) = (simd.constant(0.0), simd.constant(1.0));
    let subnormal = x.less_than(simd.constant(f32::MIN_POSITIVE));
    let bits = (x * S::Floats::select(subnormal, simd.constant(8_388_608.0), one)).as_ints();

    // x = m * 2^n with m between the square roots of a half and of two; then ln m = 2 atanh((m - 1) / (m + 1)).
    let mantissa_bits = simd.integer(23);
    let n = (bits - simd.constant(std::f32::consts::FRAC_1_SQRT_2).as_ints()).shift_right(mantissa_bits);
    let m = (bits - n.shift_left(mantissa_bits)).as_floats();
    let n = n.to_floats() - S::Floats::select(subnormal, simd.constant(23.0), zero);
    let s = (m - one) / (m + one);
    let ln_m = s * polynomial(simd, s * s, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]);
    let finite = n.mul_add(simd.constant(LN_2[0]), n.mul_add(simd.constant(LN_2[1]), ln_m));

    let at_most_zero = S::Floats::select(x.less_than(zero), simd.constant(f32::NAN), simd.constant(f32::NEG_INFINITY));
    let result = S::Floats::select(zero.less_than(x), finite, at_most_zero);
    S::Floats::select(x.less_than(simd.constant(f32::INFINITY)), result, x)
}

/// 1 / (1 + e^-x).
#[inline(always)]
pub(crate) fn sigmoid<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let (e, one) = (exp_of_nonpositive(simd, negative_abs(simd, x)), simd.constant(1.0));
    S::Floats::select(x.less_than(simd.constant(0.0)), e, one) / (e + one)
}

/// `x` times the sigmoid of `gate`. One division serves both, and an exponential that overflows gives a zero.
#[inline(always)]
pub(crate) fn gated<S: Lanewise>(simd: S, x: S::Floats, gate: S::Floats) -> S::Floats {
    let power = simd.constant(89.0).min(simd.constant(EXP_UNDERFLOW).max(simd.constant(0.0) - gate));
    let (half_scale, r) = split_exponent(simd, power);
    x / half_scale.mul_add(polynomial(simd, r, TWICE_EXP), simd.constant(1.0))
}

/// ln(1 + e^x), which is x where e^x would overflow.
#[inline(always)]
pub(crate) fn softplus<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    // ln(1 + e) = 2 atanh(e / (2 + e)). Below 1e-9 only the first term counts, and the square could be subnormal.
    let e = exp_of_nonpositive(simd, negative_abs(simd, x));
    let s = e / (e + simd.constant(2.0));
    let floor = simd.constant(1e-9).max(s);
    let series = [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0];
    s.mul_add(polynomial(simd, floor * floor, series), simd.constant(0.0).max(x))
}

/// Zero in place of subnormal numbers, as LiteRT reads weights.
#[inline(always)]
pub(crate) fn without_subnormals<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    S::Floats::select(x.abs().less_than(simd.constant(f32::MIN_POSITIVE)), simd.constant(0.0), x)
}

/// The hyperbolic tangent.
#[inline(always)]
pub(crate) fn tanh<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let e = expm1_of_nonpositive(simd, negative_abs(simd, x + x));
    copy_sign(simd, e / (e + simd.constant(2.0)), x)
}

/// The error function.
#[inline(always)]
pub(crate) fn erf<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let (t, one) = (simd.constant(4.0).min(x.abs()), simd.constant(1.0));
    let slope = std::f32::consts::FRAC_2_SQRT_PI;
    let ratio = [slope, -0.376_126_26, 0.112_835_854, -0.026_853_811, 0.005_188_327_7, -8.010_194e-4, 7.853_861e-5];
    let ln_complement =
        [-0.002_671_715_8, -1.117_438_4, -0.654_489_04, -0.088_634_126, 0.014_778_104, -0.001_150_419_8];
    let near = t * polynomial(simd, t * t, ratio);
    let far = one - exp_of_nonpositive(simd, polynomial(simd, t, ln_complement));
    copy_sign(simd, S::Floats::select(t.less_than(one), near, far), x)
}

/// x times the normal distribution function. Far below zero, only the absolute error is small.
#[inline(always)]
pub(crate) fn gelu<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let t = simd.constant(11.0).min(x.abs());
    let ln_tail = [
        -std::f32::consts::LN_2,
        -0.797_887_7,
        -0.318_278_46,
        -0.036_454_357,
        0.004_999_724,
        -1.793_230_8e-4,
        -9.232_131e-5,
        1.924_812_2e-5,
        -1.271_442_2e-6,
    ];
    x.max(simd.constant(0.0)) - t * exp_of_nonpositive(simd, polynomial(simd, t, ln_tail))
}

/// Splits `x` into `n ln 2 + r` with `r` as small as can be, and returns `2^(n - 1)` and `r`.
///
/// Halving the scale lets `n` reach 128, and makes it zero at `n = -126`, below which `x` must not go.
#[inline(always)]
fn split_exponent<S: Lanewise>(simd: S, x: S::Floats) -> (S::Floats, S::Floats) {
    // Adding this rounds to an integer, and leaves the biased exponent in the lowest bits.
    let rounder = simd.constant((3 << 22) as f32 + 126.0);
    let biased = x.mul_add(simd.constant(LOG2_E), rounder);
    let n = biased - rounder;
    let r = n.mul_add(simd.constant(-LN_2[1]), n.mul_add(simd.constant(-LN_2[0]), x));
    (biased.as_ints().shift_left(simd.integer(23)).as_floats(), r)
}

#[inline(always)]
fn polynomial<S: Lanewise, const N: usize>(simd: S, x: S::Floats, coefficients: [f32; N]) -> S::Floats {
    let mut sum = simd.constant(coefficients[N - 1]);
    for index in (0..N - 1).rev() {
        sum = sum.mul_add(x, simd.constant(coefficients[index]));
    }
    sum
}

#[inline(always)]
fn negative_abs<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    (x.as_ints() | simd.integer(i32::MIN)).as_floats()
}

#[inline(always)]
fn copy_sign<S: Lanewise>(simd: S, magnitude: S::Floats, sign: S::Floats) -> S::Floats {
    (magnitude.abs().as_ints() | (sign.as_ints() & simd.integer(i32::MIN))).as_floats()
}
