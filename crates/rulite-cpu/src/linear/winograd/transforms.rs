//! The three transforms of Winograd's F(4×4, 3×3), each applied to columns and then to rows.
//!
//! A filter is evaluated as a polynomial at 0, ±[`NEAR`], ±[`FAR`] and infinity. The interpolation's divisions are left
//! to the output's transform, where they cost next to nothing.

use crate::simd::{Floats, Simd};

/// These round several times less than the customary 1 and 2, and their products are exact in binary.
const NEAR: f32 = 0.625;
const FAR: f32 = 1.5;

/// A transform from `FROM` values to `TO`.
pub(super) trait Transform<const FROM: usize, const TO: usize> {
    fn line<S: Simd>(simd: S, values: [S::F32; FROM]) -> [S::F32; TO];

    /// The first half of a square's transform: it takes `read(row, column)`, and gives rows for [`line`](Self::line).
    #[inline(always)]
    fn columns<S: Simd>(simd: S, read: impl Fn(usize, usize) -> S::F32) -> [[S::F32; FROM]; TO] {
        let mut rows = [[simd.splat(0.0); FROM]; TO];
        for column in 0..FROM {
            let mut values = [simd.splat(0.0); FROM];
            for row in 0..FROM {
                values[row] = read(row, column);
            }
            let values = Self::line(simd, values);
            for row in 0..TO {
                rows[row][column] = values[row];
            }
        }
        rows
    }
}

pub(super) struct OfFilter;
pub(super) struct OfInput;
pub(super) struct OfProducts;

impl Transform<3, 6> for OfFilter {
    #[inline(always)]
    fn line<S: Simd>(simd: S, [w0, w1, w2]: [S::F32; 3]) -> [S::F32; 6] {
        let near = plus_and_minus(simd, w2.mul_add(simd.splat(NEAR * NEAR), w0), NEAR, w1);
        let far = plus_and_minus(simd, w2.mul_add(simd.splat(FAR * FAR), w0), FAR, w1);
        [w0, near[0], near[1], far[0], far[1], w2]
    }
}

impl Transform<6, 6> for OfInput {
    #[inline(always)]
    fn line<S: Simd>(simd: S, [x0, x1, x2, x3, x4, x5]: [S::F32; 6]) -> [S::F32; 6] {
        let (less_near, less_far) = (simd.splat(-NEAR * NEAR), simd.splat(-FAR * FAR));
        let (less_both, product) = (simd.splat(-NEAR * NEAR - FAR * FAR), simd.splat(NEAR * NEAR * FAR * FAR));
        let near = plus_and_minus(simd, x2.mul_add(less_far, x4), NEAR, x1.mul_add(less_far, x3));
        let far = plus_and_minus(simd, x2.mul_add(less_near, x4), FAR, x1.mul_add(less_near, x3));
        let zero = x0.mul_add(product, x2.mul_add(less_both, x4));
        let infinity = x1.mul_add(product, x3.mul_add(less_both, x5));
        [zero, near[0], near[1], far[0], far[1], infinity]
    }
}

impl Transform<6, 4> for OfProducts {
    #[inline(always)]
    fn line<S: Simd>(simd: S, [zero, p1, p2, p3, p4, infinity]: [S::F32; 6]) -> [S::F32; 4] {
        const GAP: f32 = 2.0 * (FAR * FAR - NEAR * NEAR);
        let (near_even, near_odd, far_even, far_odd) = (p1 + p2, p1 - p2, p3 + p4, p3 - p4);
        let first = zero * simd.splat(1.0 / (NEAR * NEAR * FAR * FAR));
        let first = near_even.mul_add(simd.splat(-1.0 / (NEAR * NEAR * GAP)), first);
        [
            far_even.mul_add(simd.splat(1.0 / (FAR * FAR * GAP)), first),
            far_odd.mul_add(simd.splat(1.0 / (FAR * GAP)), near_odd * simd.splat(-1.0 / (NEAR * GAP))),
            (far_even - near_even) * simd.splat(1.0 / GAP),
            far_odd.mul_add(simd.splat(FAR / GAP), near_odd.mul_add(simd.splat(-NEAR / GAP), infinity)),
        ]
    }
}

/// `even ± point × odd`.
#[inline(always)]
fn plus_and_minus<S: Simd>(simd: S, even: S::F32, point: f32, odd: S::F32) -> [S::F32; 2] {
    [odd.mul_add(simd.splat(point), even), odd.mul_add(simd.splat(-point), even)]
}
