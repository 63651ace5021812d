//! The real functions that integer results are made from.
//!
//! The standard library's come from the C library, whose last bit differs between platforms. These are the same
//! everywhere, and nearly always equal to glibc's, which LiteRT uses on Linux.

pub(crate) use libm::expm1f as exp_m1;

pub(crate) fn exp(x: f32) -> f32 {
    libm::exp(x.into()) as f32
}

pub(crate) fn ln(x: f32) -> f32 {
    libm::log(x.into()) as f32
}

pub(crate) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

pub(crate) fn tanh(x: f32) -> f32 {
    let magnitude = if x.abs() < 1.0 {
        let t = exp_m1(-2.0 * x.abs());
        -t / (t + 2.0)
    } else {
        1.0 - 2.0 / (exp_m1(2.0 * x.abs()) + 2.0)
    };
    magnitude.copysign(x)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tanh_is_accurate_from_the_least_values_to_infinity() {
        for x in [0.0, 1e-30, -1e-4, 0.3, -0.999, 1.0, 4.0, -20.0, 100.0, f32::INFINITY] {
            let exact = f64::from(x).tanh();
            assert!((f64::from(tanh(x)) - exact).abs() <= 3e-7 * exact.abs(), "{x}");
        }
    }
}
