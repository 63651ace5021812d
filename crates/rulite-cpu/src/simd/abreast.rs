//! Several vectors that go through the same arithmetic side by side.
//!
//! A polynomial is one long chain of multiply-adds, each waiting for the last. A processor looks too short a way ahead to
//! start enough such chains by itself.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

use super::{Floats, Ints, Simd};

/// A maker of vectors for arithmetic lane by lane: every [`Simd`] token, and an [`Abreast`] of one.
pub(crate) trait Lanewise: Copy {
    type Floats: Floats<Ints = Self::Ints>;
    type Ints: Ints<Floats = Self::Floats>;

    fn constant(self, value: f32) -> Self::Floats;
    fn integer(self, value: i32) -> Self::Ints;
}

impl<S: Simd> Lanewise for S {
    type Floats = S::F32;
    type Ints = S::I32;

    #[inline(always)]
    fn constant(self, value: f32) -> S::F32 {
        self.splat(value)
    }

    #[inline(always)]
    fn integer(self, value: i32) -> S::I32 {
        self.splat_int(value)
    }
}

/// Makes [`Four`] of a token's vectors at a time. More would not fit in sixteen registers.
#[derive(Clone, Copy)]
pub(crate) struct Abreast<S>(pub(crate) S);

impl<S: Simd> Lanewise for Abreast<S> {
    type Floats = Four<S::F32>;
    type Ints = Four<S::I32>;

    #[inline(always)]
    fn constant(self, value: f32) -> Self::Floats {
        Four([self.0.splat(value); 4])
    }

    #[inline(always)]
    fn integer(self, value: i32) -> Self::Ints {
        Four([self.0.splat_int(value); 4])
    }
}

/// Four vectors as one.
#[derive(Clone, Copy)]
pub(crate) struct Four<V>(pub(crate) [V; 4]);

/// Calls a function on the first vector of each operand, then on the second, and so on.
macro_rules! each {
    ($function:path: $($operand:ident),+) => {
        Four([$function($($operand.0[0]),+), $function($($operand.0[1]),+), $function($($operand.0[2]),+), $function($($operand.0[3]),+)])
    };
}

/// Implements methods by those of the same name on each vector.
macro_rules! methods {
    ($($name:ident($($operand:ident),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $operand: Self)*) -> $result {
            each!(V::$name: self $(, $operand)*)
        }
    )*};
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<V: Copy + $operator<Output = V>> $operator for Four<V> {
            type Output = Self;

            methods!($method(other) -> Self;);
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div, BitAnd bitand, BitOr bitor, BitXor bitxor);

impl<V: Floats<Ints: Copy>> Floats for Four<V> {
    type Ints = Four<V::Ints>;
    type Mask = Four<V::Mask>;

    methods! {
        min(other) -> Self;
        max(other) -> Self;
        abs() -> Self;
        sqrt() -> Self;
        less_than(other) -> Self::Mask;
        round_to_ints() -> Self::Ints;
        as_ints() -> Self::Ints;
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(V::in_step(each!(V::mul_add: self, factor, addend).0))
    }

    #[inline(always)]
    fn select(mask: Self::Mask, if_set: Self, if_clear: Self) -> Self {
        each!(V::select: mask, if_set, if_clear)
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        (self.0[0] + self.0[1] + self.0[2] + self.0[3]).sum()
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        self.0[0].max(self.0[1]).max(self.0[2].max(self.0[3])).greatest()
    }
}

impl<V: Ints> Ints for Four<V> {
    type Floats = Four<V::Floats>;

    methods! {
        min(other) -> Self;
        max(other) -> Self;
        shift_left(counts) -> Self;
        shift_right(counts) -> Self;
        mul_q31(factor) -> Self;
        add_dot_i16(a, b) -> Self;
        to_floats() -> Self::Floats;
        as_floats() -> Self::Floats;
    }

    #[inline(always)]
    fn sum(self) -> i32 {
        (self.0[0] + self.0[1] + self.0[2] + self.0[3]).sum()
    }
}
