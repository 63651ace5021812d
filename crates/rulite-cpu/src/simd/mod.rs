//! Vectors of 32-bit lanes: the few primitives that each instruction set supplies, so that kernels are written once.
//!
//! A vector can be made only through a [`Simd`] token, and a token only by a check of the CPU. Holding a vector thus
//! proves that its instructions exist, and arithmetic on it is safe.

#![allow(clippy::needless_range_loop, reason = "iterator adapters are not reliably inlined")]

mod abreast;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod avx_vnni;
mod halves;
mod lane;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_feature = "simd128")]
mod simd128;
#[cfg(test)]
mod tests;
mod zip;

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

pub(crate) use abreast::{Abreast, Four, Lanewise};
#[cfg(target_arch = "x86_64")]
pub(crate) use avx2::Avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) use avx512::Avx512;
pub(crate) use lane::{Lane, Real};
#[cfg(target_arch = "aarch64")]
pub(crate) use neon::{I8mm, Neon};
pub(crate) use portable::Portable;
#[cfg(target_feature = "simd128")]
pub(crate) use simd128::Simd128;
pub(crate) use zip::zip;

/// The most lanes that any instruction set has.
pub(crate) const MAX_LANES: usize = 16;

/// The most that two signed bytes can stand for.
pub(crate) const LARGEST_SPLIT: i16 = 256 * 127 + 127;

/// The same number, of which the compiler then knows nothing.
///
/// Given a counter that it understands, it keeps a separate counter for each address derived from it, and spills them.
#[inline(always)]
#[allow(unused_mut)]
pub(crate) fn opaque(mut value: usize) -> usize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    value
}

/// Calls `body` with each index below `N`, which is at most 4.
///
/// The compiler leaves a loop with a long body rolled, and then keeps whatever it indexes in memory.
#[inline(always)]
pub(crate) fn unrolled<const N: usize>(mut body: impl FnMut(usize)) {
    const { assert!(1 <= N && N <= 4) };
    body(0);
    if const { N > 1 } {
        body(1);
    }
    if const { N > 2 } {
        body(2);
    }
    if const { N > 3 } {
        body(3);
    }
}

/// Proof that the CPU has an instruction set, and the maker of its vectors.
pub(crate) trait Simd: Copy + Send + Sync + 'static {
    /// The 32-bit lanes in a vector.
    const LANES: usize;
    /// The vector registers, which bound the size of a tile.
    const REGISTERS: usize;
    /// Whether a second compiler, in a browser, allots the registers. It keeps some of each kind for itself.
    const IS_VIRTUAL: bool = false;
    /// Whether floats are added in the order of [`Portable`], so that it can be checked against that bit for bit.
    const KEEPS_PORTABLE_ORDER: bool = false;
    /// Whether [`add_dot_bytes`](Self::add_dot_bytes) exists. It is at least twice as fast as [`Ints::add_dot_pairs`].
    const HAS_BYTE_DOT: bool = false;
    /// Whether its inputs are signed, like its weights. Kernels then take 128 from each input and from the zero point.
    const SIGNED_BYTE_DOT: bool = false;
    /// Whether [`dot_byte_pairs`](Self::dot_byte_pairs) exists: the fastest product where there is no better one, but
    /// only for bytes that are known to be small.
    const HAS_SHORT_BYTE_DOT: bool = false;
    /// Whether the methods that multiply by a lane exist. One load then serves four steps of a product.
    const MULTIPLIES_BY_LANE: bool = false;
    /// Whether a vector of [pairs](Ints::to_pairs) holds all the first elements and then all the second.
    const SPLITS_PAIRS: bool = false;

    type F32: Floats<Ints = Self::I32>;
    type I32: Ints<Floats = Self::F32>;

    /// Runs `work` in a function compiled for this instruction set.
    ///
    /// On x86-64 Linux each set's functions have a section of their own, so that those of the others are never paged in.
    /// That is sound: every `.text.*` section is ordinary code to the linker.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::F32;
    fn splat_int(self, value: i32) -> Self::I32;

    /// Reads `count` elements into the first lanes, extending narrow integers; the other lanes are zero.
    /// Floats give the bits of an `f32`.
    ///
    /// # Safety
    /// `count` is at most `LANES`, and that many elements are readable at `from`.
    unsafe fn read<T: Lane>(self, from: *const T, count: usize) -> Self::I32;

    /// Writes the first `count` lanes. Halves are rounded; what a narrow integer cannot hold is unspecified.
    ///
    /// # Safety
    /// `count` is at most `LANES`, and that many elements are writable at `to`.
    unsafe fn write<T: Lane>(self, lanes: Self::I32, to: *mut T, count: usize);

    /// Reads `2 * LANES` bytes into the 16-bit halves of the lanes, copying their signs.
    ///
    /// # Safety
    /// That many bytes are readable at `from`.
    unsafe fn read_byte_pairs(self, from: *const i8) -> Self::I32;

    /// Reads `2 * LANES` bytes of each of two rows. The results are their columns, as [pairs](Ints::to_pairs) of `u16`.
    ///
    /// # Safety
    /// That many bytes are readable at each row.
    #[inline(always)]
    unsafe fn read_columns_of_two(self, [upper, lower]: [*const u8; 2]) -> [Self::I32; 2] {
        // SAFETY: `at` is 0 or `LANES`, so each read is one half of a row's bytes.
        let columns = |at| unsafe {
            self.read(upper.add(at), Self::LANES) | self.read(lower.add(at), Self::LANES).shift_left(self.splat_int(16))
        };
        [columns(0).to_pairs(), columns(Self::LANES).to_pairs()]
    }

    /// Takes four rows of `4 * LANES` bytes. Each lane of the results gets one column.
    /// It exists only where [`HAS_BYTE_DOT`](Self::HAS_BYTE_DOT) says so.
    #[inline(always)]
    fn columns_of_four(self, _rows: [Self::I32; 4]) -> [Self::I32; 4] {
        unreachable!("kernels that multiply bytes are chosen only for instruction sets that can")
    }

    /// Takes each lane of `inputs` and `weights` as four bytes, and adds their four products to `sums`.
    /// It exists only where [`HAS_BYTE_DOT`](Self::HAS_BYTE_DOT) says so.
    #[inline(always)]
    fn add_dot_bytes(self, _sums: Self::I32, _inputs: Self::I32, _weights: Self::I32) -> Self::I32 {
        unreachable!("kernels that multiply bytes are chosen only for instruction sets that can")
    }

    /// Multiplies bytes, and adds each two neighbouring products into an `i16`, which saturates.
    /// It exists only where [`HAS_SHORT_BYTE_DOT`](Self::HAS_SHORT_BYTE_DOT) says so, as does the next.
    #[inline(always)]
    fn dot_byte_pairs(self, _unsigned: Self::I32, _signed: Self::I32) -> Self::I32 {
        unreachable!("kernels that multiply bytes are chosen only for instruction sets that can")
    }

    /// Takes `center` from each unsigned byte, and gives the signed bytes, each lane's two sums of neighbours as `i16`, and
    /// a bit for each lane. That is clear if, for each pair's place in `WORDS` lanes (1 or 2), the positive bytes add up
    /// to less than 128, and so do the negative ones.
    #[inline(always)]
    fn center_bytes<const WORDS: usize>(self, _bytes: Self::I32, _center: u8) -> ([Self::I32; 2], u32) {
        unreachable!("kernels that multiply bytes are chosen only for instruction sets that can")
    }

    /// Takes `4 * LANES` values of `i16`, none above [`LARGEST_SPLIT`], and gives the signed bytes `[low, high]` for which
    /// each is `256 * high + low`. It exists only where [`SIGNED_BYTE_DOT`](Self::SIGNED_BYTE_DOT) says so.
    #[inline(always)]
    fn split_words(self, _words: [Self::I32; 2]) -> [Self::I32; 2] {
        unreachable!("words are split only for instruction sets that multiply signed bytes")
    }

    /// [`add_dot_bytes`](Self::add_dot_bytes), with one of the first four lanes of `inputs` for every lane.
    #[inline(always)]
    fn add_dot_bytes_by_lane(
        self,
        _sums: Self::I32,
        _inputs: Self::I32,
        _lane: usize,
        _weights: Self::I32,
    ) -> Self::I32 {
        unreachable!("kernels multiply by lane only on instruction sets that can")
    }

    /// Likewise [`Ints::add_dot_pairs`], with the two `i16` of that lane.
    #[inline(always)]
    fn add_dot_pairs_by_lane(
        self,
        _sums: Self::I32,
        _inputs: Self::I32,
        _lane: usize,
        _weights: Self::I32,
    ) -> Self::I32 {
        unreachable!("kernels multiply by lane only on instruction sets that can")
    }

    /// Likewise [`Floats::mul_add`].
    #[inline(always)]
    fn mul_add_by_lane(self, _sums: Self::F32, _inputs: Self::F32, _lane: usize, _weights: Self::F32) -> Self::F32 {
        unreachable!("kernels multiply by lane only on instruction sets that can")
    }

    /// Takes each lane of `a` and `b` as two `i16`, and adds them.
    #[inline(always)]
    fn add_i16(self, a: Self::I32, b: Self::I32) -> Self::I32 {
        let (low, high) = (self.splat_int(0xFFFF), self.splat_int(!0xFFFF));
        ((a + b) & low) | ((a & high) + (b & high))
    }

    /// Likewise `a - b`.
    #[inline(always)]
    fn sub_i16(self, a: Self::I32, b: Self::I32) -> Self::I32 {
        let (low, high) = (self.splat_int(0xFFFF), self.splat_int(!0xFFFF));
        ((a - b) & low) | ((a & high) - (b & high))
    }

    /// Narrows four vectors to the signed bytes of one, in order. Each lane is first offset by `zero_point` and clamped
    /// to `bounds`, all three within the range of `i8`.
    fn narrow_to_bytes(self, lanes: [Self::I32; 4], zero_point: i32, bounds: [i32; 2]) -> Self::I32;

    /// Writes the first `count` bytes of one quarter of a vector.
    ///
    /// # Safety
    /// `quarter` is below 4, `count` is at most `LANES`, and that many bytes are writable at `to`.
    unsafe fn write_quarter(self, bytes: Self::I32, quarter: usize, to: *mut u8, count: usize);

    /// Asks for a cache line to be brought near. Any address will do.
    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}

    /// The first `LANES` values, or all of a shorter slice followed by zeros.
    #[inline(always)]
    fn load(self, values: &[f32]) -> Self::F32 {
        self.load_int(values).as_floats()
    }

    /// The first `LANES` values, or all of a shorter slice followed by zeros, extended to 32 bits.
    #[inline(always)]
    fn load_int<T: Lane>(self, values: &[T]) -> Self::I32 {
        // SAFETY: the count is within both the vector and the slice.
        unsafe { self.read(values.as_ptr(), values.len().min(Self::LANES)) }
    }

    /// [`load_int`](Self::load_int) from `start` on, for a slice that seldom ends within a vector of it.
    #[inline(always)]
    fn load_int_at<T: Lane>(self, values: &[T], start: usize) -> Self::I32 {
        if start < values.len().saturating_sub(Self::LANES - 1) {
            // SAFETY: `LANES` elements from `start` on are within the slice.
            unsafe { self.read(values.as_ptr().add(start), Self::LANES) }
        } else {
            self.load_int(&values[start..])
        }
    }

    /// [`store_int`](Self::store_int) from `start` on, for a slice that seldom ends within a vector of it.
    #[inline(always)]
    fn store_int_at<T: Lane>(self, lanes: Self::I32, values: &mut [T], start: usize) {
        if start < values.len().saturating_sub(Self::LANES - 1) {
            // SAFETY: `LANES` elements from `start` on are within the slice.
            unsafe { self.write(lanes, values.as_mut_ptr().add(start), Self::LANES) }
        } else {
            self.store_int(lanes, &mut values[start..]);
        }
    }

    /// [`load`](Self::load) for either width of float.
    #[inline(always)]
    fn load_real<T: Real>(self, values: &[T]) -> Self::F32 {
        self.load_int(values).as_floats()
    }

    /// Writes as many lanes as fit.
    #[inline(always)]
    fn store(self, lanes: Self::F32, values: &mut [f32]) {
        self.store_int(lanes.as_ints(), values);
    }

    /// Writes as many lanes as fit. Clamp them to the range of `T` first.
    #[inline(always)]
    fn store_int<T: Lane>(self, lanes: Self::I32, values: &mut [T]) {
        // SAFETY: the count is within both the vector and the slice.
        unsafe { self.write(lanes, values.as_mut_ptr(), values.len().min(Self::LANES)) }
    }

    /// The lanes of `lanes` that `indices` name, each below `LANES`.
    #[inline(always)]
    fn permute(self, lanes: Self::I32, indices: Self::I32) -> Self::I32 {
        let (mut values, mut chosen) = ([0; MAX_LANES], [0; MAX_LANES]);
        self.store_int::<i32>(lanes, &mut values);
        self.store_int::<i32>(indices, &mut chosen);
        self.load_int(&chosen.map(|index| values[index as usize % Self::LANES]))
    }

    /// The nearest whole numbers, ties to even.
    #[inline(always)]
    fn round(self, x: Self::F32) -> Self::F32 {
        let (magnitude, whole) = (x.abs(), self.splat((1 << 23) as f32));
        let rounded = Self::F32::select(magnitude.less_than(whole), (magnitude + whole) - whole, magnitude);
        (rounded.as_ints() | (x.as_ints() & self.splat_int(i32::MIN))).as_floats()
    }

    /// The greatest whole numbers that are not greater.
    #[inline(always)]
    fn floor(self, x: Self::F32) -> Self::F32 {
        let nearest = self.round(x);
        Self::F32::select(x.less_than(nearest), nearest - self.splat(1.0), nearest)
    }

    /// Gives each lane the sum of one of the first `LANES` vectors.
    #[inline(always)]
    fn sum_each(self, vectors: &[Self::F32; MAX_LANES]) -> Self::F32 {
        let mut square = [self.splat_int(0); MAX_LANES];
        for row in 0..Self::LANES {
            square[row] = vectors[row].as_ints();
        }
        self.transpose(&mut square);
        let mut sums = [square[0].as_floats(), square[1].as_floats()];
        for row in 2..Self::LANES {
            sums[row % 2] = sums[row % 2] + square[row].as_floats();
        }
        sums[0] + sums[1]
    }

    /// Turns the rows of a square of `LANES` vectors into its columns. Further vectors are left alone.
    fn transpose(self, square: &mut [Self::I32; MAX_LANES]);
}

/// A vector of `f32`.
pub(crate) trait Floats:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Ints;
    type Mask: Copy;

    /// `self * factor + addend`, rounded once or twice: not for results that must agree between instruction sets.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The lesser lanes; `other`'s where either is NaN.
    fn min(self, other: Self) -> Self;
    /// The greater lanes; `other`'s where either is NaN.
    fn max(self, other: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn less_than(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, if_set: Self, if_clear: Self) -> Self;
    /// The nearest integers, ties to even; `i32::MIN` for NaN and for whatever is out of range.
    fn round_to_ints(self) -> Self::Ints;
    /// The same, and perhaps faster, for lanes that are known to be in range.
    #[inline(always)]
    fn round_in_range(self) -> Self::Ints {
        self.round_to_ints()
    }
    /// The same bits.
    fn as_ints(self) -> Self::Ints;
    fn sum(self) -> f32;
    /// The greatest lane, if none is NaN.
    fn greatest(self) -> f32;

    /// The same vectors, all of which the compiler must have ready here. It would rather finish one after another.
    #[inline(always)]
    fn in_step(vectors: [Self; 4]) -> [Self; 4] {
        vectors
    }

    /// Limits each lane to `min..=max`, which are numbers. NaN stays NaN.
    #[inline(always)]
    fn clamp(self, min: Self, max: Self) -> Self {
        max.min(min.max(self))
    }
}

/// A vector of `i32`, whose arithmetic wraps.
pub(crate) trait Ints:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    type Floats;

    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// Shifts each lane by its own count, which must be in `0..32`.
    fn shift_left(self, counts: Self) -> Self;
    /// Shifts each lane by its own count, which must be in `0..32`, copying the sign.
    fn shift_right(self, counts: Self) -> Self;
    /// `(self * factor + 2^30) >> 31`, computed in 64 bits: the rounded product with a Q31 fraction above -1.
    fn mul_q31(self, factor: Self) -> Self;
    /// Takes each lane of `a` and `b` as two `i16`, and adds their two products to `self`.
    fn add_dot_i16(self, a: Self, b: Self) -> Self;
    /// `self + a * b`, for factors in the range of `i16`.
    #[inline(always)]
    fn add_product_i16(self, a: Self, b: Self) -> Self {
        self + a * b
    }
    /// Moves the two `i16` of each lane to where [`add_dot_pairs`](Self::add_dot_pairs) takes them from.
    #[inline(always)]
    fn to_pairs(self) -> Self {
        self
    }
    /// [`add_dot_i16`](Self::add_dot_i16) for [pairs](Self::to_pairs), which is faster where they are split.
    #[inline(always)]
    fn add_dot_pairs(self, a: Self, b: Self) -> Self {
        self.add_dot_i16(a, b)
    }
    /// The same, where the second element of each of `b`'s pairs is zero.
    #[inline(always)]
    fn add_dot_firsts(self, a: Self, b: Self) -> Self {
        self.add_dot_pairs(a, b)
    }
    /// The nearest floats.
    fn to_floats(self) -> Self::Floats;
    /// The same bits.
    fn as_floats(self) -> Self::Floats;
    fn sum(self) -> i32;
}

/// Implements operators of a vector type by intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_feature = "simd128"))]
macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $intrinsic:ident),* $(,)?) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                proven!(Self($intrinsic(self.0, other.0)))
            }
        }
    )*};
}

/// Calls intrinsics that touch no memory, from a method of a token or of one of its vectors.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_feature = "simd128"))]
macro_rules! proven {
    ($intrinsics:expr) => {
        // SAFETY: they need only the instruction set, and the receiver cannot exist on a CPU without it.
        unsafe { $intrinsics }
    };
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_feature = "simd128"))]
use {operators, proven};
