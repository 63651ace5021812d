//! The ways to combine numbers two at a time.

#![expect(
    private_bounds,
    private_interfaces,
    reason = "only this crate has vectors, and so only it implements `Combine`"
)]

use std::ops::{Add, Mul};

use rulite_tensor::Element;

use crate::simd::{Floats, Ints, MAX_LANES, Simd};

/// An element that can be combined. Integers wrap.
pub trait Number: Element + PartialOrd {
    /// What adding leaves alone.
    const ZERO: Self;
    /// What multiplying leaves alone.
    const ONE: Self;
    /// What nothing is below.
    const LEAST: Self;
    /// What nothing is above.
    const GREATEST: Self;

    /// The same number, which must be in range.
    fn from_i16(value: i16) -> Self;
    /// The sum.
    fn plus(self, other: Self) -> Self;
    /// The product.
    fn times(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($($number:ty),+: $least:ident..$greatest:ident, $plus:ident, $times:ident) => {$(
        impl Number for $number {
            const ZERO: Self = 0 as Self;
            const ONE: Self = 1 as Self;
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;

            #[inline(always)]
            fn from_i16(value: i16) -> Self {
                value as Self
            }

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )+};
}

numbers!(f32, f64: NEG_INFINITY..INFINITY, add, mul);
numbers!(i8, u8, i16, i32, i64: MIN..MAX, wrapping_add, wrapping_mul);

/// A way to combine numbers whose result, rounding aside, does not depend on their order.
pub trait Combine {
    /// Whether models spend enough time in it to compile it for every instruction set.
    const COMMON: bool = true;

    /// The total of no numbers.
    fn identity<N: Number>() -> N;
    /// Takes one more value into a total.
    fn apply<N: Number>(total: N, value: N) -> N;
    /// [`apply`](Self::apply) in each lane.
    fn floats<V: Floats>(totals: V, values: V) -> V;
    /// [`apply`](Self::apply) in each lane.
    fn ints<V: Ints>(totals: V, values: V) -> V;

    /// The total of a vector's lanes.
    #[inline(always)]
    fn across<S: Simd>(simd: S, totals: S::F32) -> f32 {
        let mut lanes = [0.0; MAX_LANES];
        simd.store(totals, &mut lanes);
        lanes[..S::LANES].iter().fold(Self::identity(), |total, &lane| Self::apply(total, lane))
    }
}

/// Adding.
pub struct Sum;
/// Multiplying.
pub struct Product;
/// Keeping the greater. NaN is passed over.
pub struct Max;
/// Keeping the lesser. NaN is passed over.
pub struct Min;

macro_rules! combine {
    ($identity:ident, |$total:ident, $value:ident| $number:expr, $lanes:expr) => {
        #[inline(always)]
        fn identity<N: Number>() -> N {
            N::$identity
        }

        #[inline(always)]
        fn apply<N: Number>($total: N, $value: N) -> N {
            $number
        }

        #[inline(always)]
        fn floats<V: Floats>($total: V, $value: V) -> V {
            $lanes
        }

        #[inline(always)]
        fn ints<V: Ints>($total: V, $value: V) -> V {
            $lanes
        }
    };
}

impl Combine for Sum {
    combine!(ZERO, |total, value| total.plus(value), total + value);

    #[inline(always)]
    fn across<S: Simd>(_: S, totals: S::F32) -> f32 {
        totals.sum()
    }
}

impl Combine for Product {
    const COMMON: bool = false;

    combine!(ONE, |total, value| total.times(value), total * value);
}

impl Combine for Max {
    combine!(LEAST, |total, value| if value > total { value } else { total }, value.max(total));

    #[inline(always)]
    fn across<S: Simd>(_: S, totals: S::F32) -> f32 {
        totals.greatest()
    }
}

impl Combine for Min {
    combine!(GREATEST, |total, value| if value < total { value } else { total }, value.min(total));
}
