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

/// Makes [`Three`] of a token's vectors at a time. More would not fit in sixteen registers.
#[derive(Clone, Copy)]
pub(crate) struct Abreast<S>(pub(crate) S);

impl<S: Simd> Lanewise for Abreast<S> {
    type Floats = Three<S::F32>;
    type Ints = Three<S::I32>;

    #[inline(always)]
    fn constant(self, value: f32) -> Self::Floats {
        Three([self.0.splat(value); 3])
    }

    #[inline(always)]
    fn integer(self, value: i32) -> Self::Ints {
        Three([self.0.splat_int(value); 3])
    }
}

/// Three vectors as one.
#[derive(Clone, Copy)]
pub(crate) struct Three<V>(pub(crate) [V; 3]);

/// Calls a function on the first vector of each operand, then on the second, then on the third.
macro_rules! each {
    ($function:path: $($operand:ident),+) => {
        Three([$function($($operand.0[0]),+), $function($($operand.0[1]),+), $function($($operand.0[2]),+)])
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
        impl<V: Copy + $operator<Output = V>> $operator for Three<V> {
            type Output = Self;

            methods!($method(other) -> Self;);
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div, BitAnd bitand, BitOr bitor, BitXor bitxor);

impl<V: Floats<Ints: Copy>> Floats for Three<V> {
    type Ints = Three<V::Ints>;
    type Mask = Three<V::Mask>;

    methods! {
        mul_add(factor, addend) -> Self;
        min(other) -> Self;
        max(other) -> Self;
        abs() -> Self;
        sqrt() -> Self;
        less_than(other) -> Self::Mask;
        round_to_ints() -> Self::Ints;
        as_ints() -> Self::Ints;
    }

    #[inline(always)]
    fn select(mask: Self::Mask, if_set: Self, if_clear: Self) -> Self {
        each!(V::select: mask, if_set, if_clear)
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        (self.0[0] + self.0[1] + self.0[2]).sum()
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        self.0[0].max(self.0[1]).max(self.0[2]).greatest()
    }
}

impl<V: Ints> Ints for Three<V> {
    type Floats = Three<V::Floats>;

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
        (self.0[0] + self.0[1] + self.0[2]).sum()
    }
}
