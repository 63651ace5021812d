//! The sine and cosine, which rotary position embeddings take of whole tensors.
//!
//! Reducing the angle needs more bits than `f32` has, so this is plain `f64` arithmetic for the compiler to vectorize.

use std::f64::consts::{FRAC_1_PI, PI};

use super::kernel::{Cost, Kernel, elements};

/// Up to here, a count of half turns times [`PI_HIGH`] is exact.
const LARGEST_ANGLE: f32 = 1e7;
const PI_HIGH: f64 = f64::from_bits(PI.to_bits() >> 26 << 26);
/// What `PI_HIGH` lacks, including what `PI` itself does.
const PI_LOW: f64 = (PI - PI_HIGH) + 1.224_646_799_147_353_2e-16;

pub(super) fn sin() -> Kernel<1> {
    kernel(0.0, f32::sin)
}

pub(super) fn cos() -> Kernel<1> {
    kernel(0.5, f32::cos)
}

fn kernel(half_turns: f64, of_any_angle: fn(f32) -> f32) -> Kernel<1> {
    Kernel::new(Cost::Medium, move |run| {
        let angles: &[f32] = elements(run.inputs[0].unwrap_or(run.output));
        if angles.iter().fold(false, |any, angle| any | (angle.abs() > LARGEST_ANGLE)) {
            let each = |x: f32| if x.abs() > LARGEST_ANGLE { of_any_angle(x) } else { shifted_sine(x, half_turns) };
            return run.in_out().map(each);
        }
        run.isa.vectorize(
            #[inline(always)]
            move || {
                run.in_out().map(
                    #[inline(always)]
                    |x| shifted_sine(x, half_turns),
                );
            },
        );
    })
    .in_place()
}

/// The sine of `x + half_turns * π`.
#[inline(always)]
fn shifted_sine(x: f32, half_turns: f64) -> f32 {
    // Adding this rounds to an integer, whose parity is then the lowest bit.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let rounded = (f64::from(x) * FRAC_1_PI + half_turns) + ROUNDER;
    let removed = (rounded - ROUNDER) - half_turns;
    let r = (f64::from(x) - removed * PI_HIGH) - removed * PI_LOW;
    // Taylor's series is within 1e-9 up to a quarter turn.
    let s = r * r;
    let tail = 1.0 / 362_880.0 + s * (-1.0 / 39_916_800.0 + s * (1.0 / 6_227_020_800.0));
    let sine = r * (1.0 + s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s * tail))));
    f64::from_bits(sine.to_bits() ^ rounded.to_bits() << 63) as f32
}
