//! The primitives of quantized kernels in SSE2, which every x86-64 processor has. The compiler does not find these
//! instructions for the plain versions, and models then take six times as long.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::Array;
use crate::simd::proven;

#[inline(always)]
fn vector(lanes: Array<i32>) -> __m128i {
    cast(lanes.0)
}

#[inline(always)]
fn lanes(vector: __m128i) -> Array<i32> {
    Array(cast(vector))
}

#[inline(always)]
fn low_half(bytes: [u8; 8]) -> __m128i {
    proven!(_mm_cvtsi64_si128(i64::from_le_bytes(bytes)))
}

#[inline(always)]
pub(super) fn add_dot_i16(sums: Array<i32>, a: Array<i32>, b: Array<i32>) -> Array<i32> {
    proven!(lanes(_mm_add_epi32(vector(sums), _mm_madd_epi16(vector(a), vector(b)))))
}

#[inline(always)]
pub(super) fn byte_pairs(bytes: [i8; 8]) -> Array<i32> {
    let bytes = low_half(cast(bytes));
    proven!(lanes(_mm_srai_epi16::<8>(_mm_unpacklo_epi8(bytes, bytes))))
}

#[inline(always)]
pub(super) fn columns_of_two([upper, lower]: [[u8; 8]; 2]) -> [Array<i32>; 2] {
    proven!({
        let (columns, zeros) = (_mm_unpacklo_epi8(low_half(upper), low_half(lower)), _mm_setzero_si128());
        [lanes(_mm_unpacklo_epi8(columns, zeros)), lanes(_mm_unpackhi_epi8(columns, zeros))]
    })
}

#[inline(always)]
pub(super) fn narrow_to_bytes([a, b, c, d]: [Array<i32>; 4], zero_point: i32, [min, max]: [i32; 2]) -> Array<i32> {
    proven!({
        let words = |low, high| {
            let words = _mm_adds_epi16(_mm_packs_epi32(vector(low), vector(high)), _mm_set1_epi16(zero_point as i16));
            _mm_min_epi16(_mm_max_epi16(words, _mm_set1_epi16(min as i16)), _mm_set1_epi16(max as i16))
        };
        lanes(_mm_packs_epi16(words(a, b), words(c, d)))
    })
}

#[inline(always)]
pub(super) fn round_to_ints(values: Array<f32>) -> Array<i32> {
    proven!(lanes(_mm_cvtps_epi32(cast(values.0))))
}
