//! Transcendental functions of vectors, within a few units in the last place.
//!
//! They pass NaN on, and give zero where the result would be subnormal, which many processors are slow to produce. The
//! polynomials are minimax fits, listed from the constant term up. All of them use [`Floats::mul_add`].

use std::f32::consts::{FRAC_1_PI, LOG2_E};

use crate::simd::{Floats, Ints, Lanewise};

/// ln 2 in two parts, of which the first is short enough to be multiplied by an exponent exactly.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// From here down, [`split_exponent`] gives a scale of zero.
const EXP_UNDERFLOW: f32 = -87.3;

/// 2 e^r, for `r` within half of ln 2.
const TWICE_EXP: [f32; 6] = [2.0, 1.999_999_4, 0.999_982_9, 0.333_352_8, 0.083_796_78, 0.016_580_458];

/// 2 · 2^r, for `r` within a half.
const TWICE_EXP2: [f32; 6] = [2.0, 1.386_294, 0.480_444_84, 0.111_014_67, 0.019_343_02, 0.002_652_969_5];

/// Adding this rounds to an integer, and leaves that in the lowest bits.
pub(crate) const ROUNDER: f32 = (3 << 22) as f32;

/// π in parts, of which all but the last have eight bits.
const PI: [f32; 6] = [
    201.0 / 64.0,
    254.0 / 262_144.0,
    -172.0 / 134_217_728.0,
    136.0 / 68_719_476_736.0,
    180.0 / 35_184_372_088_832.0,
    1.078_060_6e-14,
];

/// Up to this angle, [`shifted_sine`] multiplies those parts exactly.
pub(crate) const LARGEST_ANGLE: f32 = 1e5;

/// e^x.
#[inline(always)]
pub(crate) fn exp<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    exp_of_nonpositive(simd, simd.constant(89.0).min(x))
}

/// e^x for `x <= 0`. It saves a step by not guarding against arguments above 89.
#[inline(always)]
fn exp_of_nonpositive<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let (half_scale, r) = split_exponent(simd, simd.constant(EXP_UNDERFLOW).max(x));
    half_scale * polynomial(simd, r, TWICE_EXP)
}

/// 2^x for `x <= 0`, as in a softmax, whose scale can take the factor that makes it e^x.
#[inline(always)]
pub(crate) fn exp2_of_nonpositive<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let (half_scale, twice_rest) = exp2_factors(simd, simd.constant(-126.0).max(x));
    half_scale * twice_rest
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
    let x = x.clamp(simd.constant(-9.5), simd.constant(9.5));
    let above = polynomial(simd, x * x, [1.0, 0.133_839_8, 0.003_498_996, 2.066_126_3e-5, 1.341_982_3e-8]);
    let below = polynomial(simd, x * x, [1.0, 0.467_173, 0.025_890_207, 3.291_038_4e-4, 7.804_73e-7]);
    // The ratio passes one just before the limit, so that large arguments give exactly that.
    (x * above / below).clamp(simd.constant(-1.0), simd.constant(1.0))
}

/// [`tanh`] to within 4e-5, which is enough for half precision.
#[inline(always)]
pub(crate) fn rough_tanh<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let x = x.clamp(simd.constant(-4.6), simd.constant(4.6));
    x * polynomial(simd, x * x, [1.0, 0.103_887_38, 7.163_42e-4])
        / polynomial(simd, x * x, [1.0, 0.437_073_96, 0.013_270_04])
}

/// [`sigmoid`] to within 1e-4 of its value, likewise.
#[inline(always)]
pub(crate) fn rough_sigmoid<S: Lanewise>(simd: S, x: S::Floats) -> S::Floats {
    let power = (x * simd.constant(-LOG2_E)).clamp(simd.constant(-30.0), simd.constant(30.0));
    let (rounder, one) = (simd.constant(ROUNDER + 126.0), simd.constant(1.0));
    let biased = power + rounder;
    let twice_rest = polynomial(simd, power - (biased - rounder), [2.0, 1.386_565_7, 0.484_421_77, 0.110_018_86]);
    one / biased.as_ints().shift_left(simd.integer(23)).as_floats().mul_add(twice_rest, one)
}

/// The sine of `x + half_turns * π`, for `x` up to [`LARGEST_ANGLE`] and a shift of 0 or 1/2.
#[inline(always)]
pub(crate) fn shifted_sine<S: Lanewise>(simd: S, x: S::Floats, half_turns: f32) -> S::Floats {
    let (shift, rounder) = (simd.constant(half_turns), simd.constant(ROUNDER));
    let rounded = x.abs().mul_add(simd.constant(FRAC_1_PI), shift) + rounder;
    let (removed, mut r) = ((rounded - rounder) - shift, x.abs());
    for part in PI {
        r = removed.mul_add(simd.constant(-part), r);
    }
    let series = polynomial(simd, r * r, [-0.166_666_6, 0.008_333_046, -1.980_801_1e-4, 2.602_103_3e-6]);
    let sign = x.as_ints() & simd.integer(if half_turns == 0.0 { i32::MIN } else { 0 });
    ((r * r * r).mul_add(series, r).as_ints() ^ sign ^ rounded.as_ints().shift_left(simd.integer(31))).as_floats()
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
    let t = simd.constant(10.0).min(x.abs());
    let log2_tail =
        [-1.0, -1.151_127_9, -0.459_033_94, -0.052_976_05, 0.007_702_632, -5.934_593e-4, -8.169_161e-6, 3.820_894e-6];
    let (half_scale, twice_rest) = exp2_factors(simd, polynomial(simd, t, log2_tail));
    x.max(simd.constant(0.0)) - t * half_scale * twice_rest
}

/// Splits `x` into `n ln 2 + r` with `r` as small as can be, and returns `2^(n - 1)` and `r`.
///
/// Halving the scale lets `n` reach 128, and makes it zero at `n = -126`, below which `x` must not go.
#[inline(always)]
fn split_exponent<S: Lanewise>(simd: S, x: S::Floats) -> (S::Floats, S::Floats) {
    let rounder = simd.constant(ROUNDER + 126.0);
    let biased = x.mul_add(simd.constant(LOG2_E), rounder);
    let n = biased - rounder;
    let r = n.mul_add(simd.constant(-LN_2[1]), n.mul_add(simd.constant(-LN_2[0]), x));
    (biased.as_ints().shift_left(simd.integer(23)).as_floats(), r)
}

/// Two factors of 2^x, of which the first is a power of two, and zero at -126. `x` must not be less.
#[inline(always)]
fn exp2_factors<S: Lanewise>(simd: S, x: S::Floats) -> (S::Floats, S::Floats) {
    let rounder = simd.constant(ROUNDER + 126.0);
    let biased = x + rounder;
    (biased.as_ints().shift_left(simd.integer(23)).as_floats(), polynomial(simd, x - (biased - rounder), TWICE_EXP2))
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
