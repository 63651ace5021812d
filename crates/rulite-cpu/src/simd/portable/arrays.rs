//! Vectors as arrays, which the compiler maps to whatever the target always has.

use std::array::from_fn;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

use bytemuck::cast;

use super::{LANES, Portable, read_elements, write_elements};
use crate::simd::{Floats, Ints, Lane, MAX_LANES, Simd, halves};

#[derive(Clone, Copy)]
#[repr(align(16))]
pub(crate) struct Array<T>([T; LANES]);

impl<T: Copy> Array<T> {
    #[inline(always)]
    fn map<U>(self, f: impl Fn(T) -> U) -> Array<U> {
        let [a, b, c, d] = self.0;
        Array([f(a), f(b), f(c), f(d)])
    }

    #[inline(always)]
    fn zip<U>(self, other: Self, f: impl Fn(T, T) -> U) -> Array<U> {
        let ([a, b, c, d], [w, x, y, z]) = (self.0, other.0);
        Array([f(a, w), f(b, x), f(c, y), f(d, z)])
    }
}

impl Simd for Portable {
    const LANES: usize = LANES;
    const REGISTERS: usize = 16;

    type F32 = Array<f32>;
    type I32 = Array<i32>;

    #[inline(never)]
    #[cfg_attr(target_os = "linux", unsafe(link_section = ".text.rulite.portable"))]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Array<f32> {
        Array([value; LANES])
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> Array<i32> {
        Array([value; LANES])
    }

    #[inline(always)]
    unsafe fn read<T: Lane>(self, from: *const T, count: usize) -> Array<i32> {
        if const { T::IS_HALF } {
            // SAFETY: the bits of a half are as long as it is.
            return halves::widen(self, unsafe { self.read(from.cast::<u16>(), count) });
        }
        // SAFETY: the conditions are the same.
        Array(unsafe { read_elements(from, count) }).map(T::to_lane)
    }

    #[inline(always)]
    unsafe fn write<T: Lane>(self, lanes: Array<i32>, to: *mut T, count: usize) {
        if const { T::IS_HALF } {
            // SAFETY: the bits of a half are as long as it is.
            return unsafe { self.write(halves::narrow(self, lanes), to.cast::<u16>(), count) };
        }
        // SAFETY: the conditions are the same.
        unsafe { write_elements(lanes.map(T::from_lane).0, to, count) }
    }

    #[inline(always)]
    unsafe fn read_byte_pairs(self, from: *const i8) -> Array<i32> {
        // SAFETY: `2 * LANES` bytes are readable, which is eight.
        Array(cast(unsafe { from.cast::<[i8; 8]>().read() }.map(i16::from)))
    }

    #[inline(always)]
    fn narrow_to_bytes(self, lanes: [Array<i32>; 4], zero_point: i32, [min, max]: [i32; 2]) -> Array<i32> {
        let narrow =
            |lanes: Array<i32>| lanes.map(|x| (x.max(min - zero_point).min(max - zero_point) + zero_point) as i8).0;
        Array(cast(lanes.map(narrow)))
    }

    #[inline(always)]
    unsafe fn write_quarter(self, bytes: Array<i32>, quarter: usize, to: *mut u8, count: usize) {
        // SAFETY: a quarter is one lane, so `count` is at most 4, and that many bytes are writable.
        unsafe { write_elements(bytes.0[quarter].to_le_bytes(), to, count) }
    }

    #[inline(always)]
    fn transpose(self, square: &mut [Array<i32>; MAX_LANES]) {
        let columns: [_; LANES] = from_fn(|column| Array(from_fn(|row| square[row].0[column])));
        square[..LANES].copy_from_slice(&columns);
    }
}

macro_rules! lanewise {
    ($element:ty: $($operator:ident $method:ident $function:ident),*) => {$(
        impl $operator for Array<$element> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, <$element>::$function)
            }
        }
    )*};
}

lanewise!(f32: Add add add, Sub sub sub, Mul mul mul, Div div div);
lanewise!(i32: Add add wrapping_add, Sub sub wrapping_sub, Mul mul wrapping_mul);
lanewise!(i32: BitAnd bitand bitand, BitOr bitor bitor, BitXor bitxor bitxor);

impl Floats for Array<f32> {
    type Ints = Array<i32>;
    type Mask = Array<i32>;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.zip(other, |a, b| if a < b { a } else { b })
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.map(f32::abs)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.map(f32::sqrt)
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> Array<i32> {
        self.zip(other, |a, b| -i32::from(a < b))
    }

    #[inline(always)]
    fn select(mask: Array<i32>, if_set: Self, if_clear: Self) -> Self {
        (if_clear.as_ints() ^ (mask & (if_set.as_ints() ^ if_clear.as_ints()))).as_floats()
    }

    #[inline(always)]
    fn round_to_ints(self) -> Array<i32> {
        // `round_ties_even` would be a library call on targets without an instruction for it.
        const NO_FRACTION: f32 = (1 << 23) as f32;
        self.map(|x| {
            let shift = if x.abs() < NO_FRACTION { NO_FRACTION.copysign(x) } else { 0.0 };
            if x < i32::MAX as f32 { (x + shift - shift) as i32 } else { i32::MIN }
        })
    }

    #[inline(always)]
    fn as_ints(self) -> Array<i32> {
        self.map(Lane::to_lane)
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        let [a, b, c, d] = self.0;
        (a + c) + (b + d)
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        let [a, b, c, d] = self.0;
        a.max(c).max(b.max(d))
    }
}

impl Ints for Array<i32> {
    type Floats = Array<f32>;

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.zip(other, Ord::min)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.zip(other, Ord::max)
    }

    #[inline(always)]
    fn shift_left(self, counts: Self) -> Self {
        self.zip(counts, |x, count| x.wrapping_shl(count as u32))
    }

    #[inline(always)]
    fn shift_right(self, counts: Self) -> Self {
        self.zip(counts, |x, count| x.wrapping_shr(count as u32))
    }

    #[inline(always)]
    fn mul_q31(self, factor: Self) -> Self {
        self.zip(factor, |a, b| ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32)
    }

    #[inline(always)]
    fn add_dot_i16(self, a: Self, b: Self) -> Self {
        self + a.zip(b, |a, b| (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a >> 16) * (b >> 16)))
    }

    #[inline(always)]
    fn to_floats(self) -> Array<f32> {
        self.map(|x| x as f32)
    }

    #[inline(always)]
    fn as_floats(self) -> Array<f32> {
        self.map(Lane::from_lane)
    }

    #[inline(always)]
    fn sum(self) -> i32 {
        self.0.into_iter().fold(0, i32::wrapping_add)
    }
}
