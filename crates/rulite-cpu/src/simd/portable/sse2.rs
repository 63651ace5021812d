//! SSE2, which every x86-64 processor has. For arrays the compiler does not find its products of `i16`, so that models take
//! six times as long, and it makes three times the code.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

use super::{LANES, Portable, read_elements, write_elements};
use crate::simd::{Floats, Ints, Lane, MAX_LANES, Simd, halves, operators, proven};

#[derive(Clone, Copy)]
pub(crate) struct F32x4(__m128);

#[derive(Clone, Copy)]
pub(crate) struct I32x4(__m128i);

impl I32x4 {
    /// For what SSE2 has no instruction.
    #[inline(always)]
    fn zip(self, other: Self, f: impl Fn(i32, i32) -> i32) -> Self {
        let ([a, b, c, d], [w, x, y, z]): ([i32; 4], [i32; 4]) = (cast(self.0), cast(other.0));
        Self(cast([f(a, w), f(b, x), f(c, y), f(d, z)]))
    }

    #[inline(always)]
    fn select(mask: __m128i, if_set: Self, if_clear: Self) -> Self {
        proven!(Self(_mm_or_si128(_mm_and_si128(mask, if_set.0), _mm_andnot_si128(mask, if_clear.0))))
    }
}

/// A vector that starts with these four, eight or sixteen bytes.
#[inline(always)]
fn starting_with(bytes: &[u8]) -> __m128i {
    match bytes.len() {
        4 => proven!(_mm_cvtsi32_si128(pod_read_unaligned(bytes))),
        8 => proven!(_mm_cvtsi64_si128(pod_read_unaligned(bytes))),
        _ => pod_read_unaligned(bytes),
    }
}

impl Simd for Portable {
    const LANES: usize = LANES;
    const REGISTERS: usize = 16;

    type F32 = F32x4;
    type I32 = I32x4;

    #[inline(never)]
    #[cfg_attr(target_os = "linux", unsafe(link_section = ".text.rulite.portable"))]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x4 {
        proven!(F32x4(_mm_set1_ps(value)))
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> I32x4 {
        proven!(I32x4(_mm_set1_epi32(value)))
    }

    #[inline(always)]
    unsafe fn read<T: Lane>(self, from: *const T, count: usize) -> I32x4 {
        if const { T::IS_HALF } {
            // SAFETY: the bits of a half are as long as it is.
            return widen(unsafe { self.read(from.cast::<u16>(), count) });
        }
        // SAFETY: the conditions are the same.
        let narrow = starting_with(bytemuck::bytes_of(&unsafe { read_elements(from, count) }));
        proven!(I32x4(match const { (size_of::<T>(), T::SIGNED) } {
            (1, true) => {
                let words = _mm_unpacklo_epi8(narrow, narrow);
                _mm_srai_epi32::<24>(_mm_unpacklo_epi16(words, words))
            }
            (1, false) => _mm_unpacklo_epi16(_mm_unpacklo_epi8(narrow, _mm_setzero_si128()), _mm_setzero_si128()),
            (2, true) => _mm_srai_epi32::<16>(_mm_unpacklo_epi16(narrow, narrow)),
            (2, false) => _mm_unpacklo_epi16(narrow, _mm_setzero_si128()),
            _ => narrow,
        }))
    }

    #[inline(always)]
    unsafe fn write<T: Lane>(self, I32x4(lanes): I32x4, to: *mut T, count: usize) {
        if const { T::IS_HALF } {
            // SAFETY: the bits of a half are as long as it is.
            return unsafe { self.write(narrow(I32x4(lanes)), to.cast::<u16>(), count) };
        }
        let narrow = proven!(match const { (size_of::<T>(), T::SIGNED) } {
            (1, true) => _mm_packs_epi16(_mm_packs_epi32(lanes, lanes), lanes),
            (1, false) => _mm_packus_epi16(_mm_packs_epi32(lanes, lanes), lanes),
            (2, true) => _mm_packs_epi32(lanes, lanes),
            (2, false) => _mm_packs_epi32(_mm_srai_epi32::<16>(_mm_slli_epi32::<16>(lanes)), lanes),
            _ => lanes,
        });
        // SAFETY: four elements are no longer than a vector, and any bits will do for them. The conditions are the same.
        unsafe { write_elements((&raw const narrow).cast::<[T; LANES]>().read(), to, count) }
    }

    #[inline(always)]
    unsafe fn read_byte_pairs(self, from: *const i8) -> I32x4 {
        // SAFETY: `2 * LANES` bytes are readable, which is eight.
        unsafe {
            let bytes = _mm_loadl_epi64(from.cast());
            I32x4(_mm_srai_epi16::<8>(_mm_unpacklo_epi8(bytes, bytes)))
        }
    }

    #[inline(always)]
    unsafe fn read_columns_of_two(self, [upper, lower]: [*const u8; 2]) -> [I32x4; 2] {
        // SAFETY: `2 * LANES` bytes are readable in each row, which is eight.
        unsafe {
            let columns = _mm_unpacklo_epi8(_mm_loadl_epi64(upper.cast()), _mm_loadl_epi64(lower.cast()));
            let zeros = _mm_setzero_si128();
            [I32x4(_mm_unpacklo_epi8(columns, zeros)), I32x4(_mm_unpackhi_epi8(columns, zeros))]
        }
    }

    #[inline(always)]
    fn add_i16(self, a: I32x4, b: I32x4) -> I32x4 {
        proven!(I32x4(_mm_add_epi16(a.0, b.0)))
    }

    #[inline(always)]
    fn sub_i16(self, a: I32x4, b: I32x4) -> I32x4 {
        proven!(I32x4(_mm_sub_epi16(a.0, b.0)))
    }

    #[inline(always)]
    fn narrow_to_bytes(self, [a, b, c, d]: [I32x4; 4], zero_point: i32, [min, max]: [i32; 2]) -> I32x4 {
        proven!({
            let words = |low, high| {
                let words = _mm_adds_epi16(_mm_packs_epi32(low, high), _mm_set1_epi16(zero_point as i16));
                _mm_min_epi16(_mm_max_epi16(words, _mm_set1_epi16(min as i16)), _mm_set1_epi16(max as i16))
            };
            I32x4(_mm_packs_epi16(words(a.0, b.0), words(c.0, d.0)))
        })
    }

    #[inline(always)]
    unsafe fn write_quarter(self, bytes: I32x4, quarter: usize, to: *mut u8, count: usize) {
        // SAFETY: a quarter is one lane, so `count` is at most 4, and that many bytes are writable.
        unsafe { write_elements(cast::<_, [[u8; 4]; 4]>(bytes.0)[quarter], to, count) }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        proven!(_mm_prefetch::<_MM_HINT_T1>(address.cast()))
    }

    #[inline(always)]
    fn transpose(self, square: &mut [I32x4; MAX_LANES]) {
        let [I32x4(a), I32x4(b), I32x4(c), I32x4(d), ..] = *square;
        proven!({
            let (ab_low, ab_high) = (_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b));
            let (cd_low, cd_high) = (_mm_unpacklo_epi32(c, d), _mm_unpackhi_epi32(c, d));
            square[0] = I32x4(_mm_unpacklo_epi64(ab_low, cd_low));
            square[1] = I32x4(_mm_unpackhi_epi64(ab_low, cd_low));
            square[2] = I32x4(_mm_unpacklo_epi64(ab_high, cd_high));
            square[3] = I32x4(_mm_unpackhi_epi64(ab_high, cd_high));
        })
    }
}

// These take a dozen instructions and more, beside which a call is cheap.

#[inline(never)]
fn widen(halves: I32x4) -> I32x4 {
    halves::widen(Portable, halves)
}

#[inline(never)]
fn narrow(singles: I32x4) -> I32x4 {
    halves::narrow(Portable, singles)
}

operators!(F32x4: Add add _mm_add_ps, Sub sub _mm_sub_ps, Mul mul _mm_mul_ps, Div div _mm_div_ps);
operators!(I32x4: Add add _mm_add_epi32, Sub sub _mm_sub_epi32);
operators!(I32x4: BitAnd bitand _mm_and_si128, BitOr bitor _mm_or_si128, BitXor bitxor _mm_xor_si128);

/// The products of the even lanes and of the odd ones, without signs.
#[inline(always)]
fn wide_products(I32x4(a): I32x4, I32x4(b): I32x4) -> [__m128i; 2] {
    proven!([_mm_mul_epu32(a, b), _mm_mul_epu32(_mm_srli_epi64::<32>(a), _mm_srli_epi64::<32>(b))])
}

/// The lower halves of what [`wide_products`] gives, in the order of their lanes.
#[inline(always)]
fn lower_halves([even, odd]: [__m128i; 2]) -> I32x4 {
    proven!(I32x4(_mm_unpacklo_epi32(_mm_shuffle_epi32::<0b10_00>(even), _mm_shuffle_epi32::<0b10_00>(odd))))
}

impl std::ops::Mul for I32x4 {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        lower_halves(wide_products(self, other))
    }
}

impl Floats for F32x4 {
    type Ints = I32x4;
    type Mask = __m128;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        proven!(Self(_mm_min_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        proven!(Self(_mm_max_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        (self.as_ints() & Portable.splat_int(i32::MAX)).as_floats()
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        proven!(Self(_mm_sqrt_ps(self.0)))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> __m128 {
        proven!(_mm_cmplt_ps(self.0, other.0))
    }

    #[inline(always)]
    fn select(mask: __m128, if_set: Self, if_clear: Self) -> Self {
        proven!(Self(_mm_or_ps(_mm_and_ps(mask, if_set.0), _mm_andnot_ps(mask, if_clear.0))))
    }

    #[inline(always)]
    fn round_to_ints(self) -> I32x4 {
        proven!(I32x4(_mm_cvtps_epi32(self.0)))
    }

    #[inline(always)]
    fn as_ints(self) -> I32x4 {
        proven!(I32x4(_mm_castps_si128(self.0)))
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        let [a, b, c, d]: [f32; 4] = cast(self.0);
        (a + c) + (b + d)
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        let [a, b, c, d]: [f32; 4] = cast(self.0);
        a.max(c).max(b.max(d))
    }
}

impl Ints for I32x4 {
    type Floats = F32x4;

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(proven!(_mm_cmplt_epi32(self.0, other.0)), self, other)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(proven!(_mm_cmpgt_epi32(self.0, other.0)), self, other)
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
        proven!({
            let ([even, odd], half) = (wide_products(self, factor), _mm_set1_epi64x(1 << 30));
            let rounded = |products| _mm_srli_epi64::<31>(_mm_add_epi64(products, half));
            // Read without its sign, a negative factor is 2^32 too great.
            let excess = (Self(_mm_srai_epi32::<31>(self.0)) & factor) + (Self(_mm_srai_epi32::<31>(factor.0)) & self);
            lower_halves([rounded(even), rounded(odd)]) - excess - excess
        })
    }

    #[inline(always)]
    fn add_dot_i16(self, a: Self, b: Self) -> Self {
        self + proven!(Self(_mm_madd_epi16(a.0, b.0)))
    }

    #[inline(always)]
    fn add_product_i16(self, a: Self, b: Self) -> Self {
        self.add_dot_i16(a, b & Portable.splat_int(0xFFFF))
    }

    #[inline(always)]
    fn to_floats(self) -> F32x4 {
        proven!(F32x4(_mm_cvtepi32_ps(self.0)))
    }

    #[inline(always)]
    fn as_floats(self) -> F32x4 {
        proven!(F32x4(_mm_castsi128_ps(self.0)))
    }

    #[inline(always)]
    fn sum(self) -> i32 {
        cast::<_, [i32; 4]>(self.0).into_iter().fold(0, i32::wrapping_add)
    }
}
