// Elementwise functions, where WGSL has none or leaves undefined what LiteRT defines.

const LARGEST = 0x1.fffffep127f;
const NAN_BITS = 0x7fc00000u;
const MINUS_INFINITY_BITS = 0xff800000u;

// By its bits, as compilers may assume that there are no NaNs.
fn is_nan(x: V) -> Truth {
    return (bitcast<Bits>(x) & Bits(0x7fffffffu)) > Bits(0x7f800000u);
}

// `result`, or `x` if that is NaN.
fn keep_nan(x: V, result: V) -> V {
    return select(result, x, is_nan(x));
}

// WGSL refuses infinities and NaNs as constants, so they are made by setting bits of a variable.
fn with_bits(x: V, bits: u32) -> V {
    return bitcast<V>(bitcast<Bits>(x) | Bits(bits));
}

fn at_least(x: V, least: f32) -> V {
    return keep_nan(x, max(x, V(least)));
}

fn between(x: V, least: f32, most: f32) -> V {
    return keep_nan(x, clamp(x, V(least), V(most)));
}

fn logarithm(x: V) -> V {
    return select(select(log(x), with_bits(x, NAN_BITS), x < V(0.0)), with_bits(x, MINUS_INFINITY_BITS), x == V(0.0));
}

fn logistic(x: V) -> V {
    let small = exp(-abs(x));
    return select(small, V(1.0), x >= V(0.0)) / (1.0 + small);
}

// A series near zero, where the subtraction would leave few digits.
fn exp_minus_one(x: V) -> V {
    let series = x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x / 120.0))));
    return select(exp(x) - 1.0, series, abs(x) < V(0.125));
}

// Some drivers' `tanh` overflows for large arguments, and loses the digits of small ones.
fn hyperbolic_tangent(x: V) -> V {
    let square = x * x;
    let series = x * (1.0 + square * (-1.0 / 3.0 + square * (2.0 / 15.0 - square * (17.0 / 315.0))));
    return select(tanh(between(x, -10.0, 10.0)), series, abs(x) < V(0.15));
}

// 1 - erf(|x|), by formula 7.1.26 of Abramowitz and Stegun, within 1.5e-7.
fn erf_tail(x: V) -> V {
    let t = 1.0 / (1.0 + 0.3275911 * abs(x));
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return series * exp(-x * x);
}

fn erf(x: V) -> V {
    let square = x * x;
    let series = 1.1283792 * x * (1.0 + square * (-1.0 / 3.0 + square * (0.1 - square / 42.0)));
    return select(sign(x) * (1.0 - erf_tail(x)), series, abs(x) < V(0.25));
}

fn gelu(x: V) -> V {
    let tail = 0.5 * erf_tail(x * 0.70710678);
    return x * select(tail, 1.0 - tail, x >= V(0.0));
}

fn approximate_gelu(x: V) -> V {
    return x * logistic(1.5957691 * (x + 0.044715 * x * x * x));
}

// WGSL's `pow` takes only positive bases.
fn power(base: V, exponent: V) -> V {
    let of_zero = select(V(0.0), 1.0 / abs(base), exponent < V(0.0));
    let magnitude = select(pow(abs(base), exponent), of_zero, base == V(0.0));
    let signed_power = select(magnitude, -magnitude, fract(0.5 * exponent) == V(0.5));
    let of_negative = select(with_bits(base, NAN_BITS), signed_power, floor(exponent) == exponent);
    let general = keep_nan(base, keep_nan(exponent, select(magnitude, of_negative, base < V(0.0))));
    return select(select(general, V(1.0), base == V(1.0)), V(1.0), exponent == V(0.0));
}
