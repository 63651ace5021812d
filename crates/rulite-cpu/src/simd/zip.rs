//! Interleaving sixteen bytes with sixteen others, which every target has an instruction for.

use bytemuck::cast;

/// Takes elements of `T`, which has one byte or two, from `a` and `b` in turn.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn zip<T>(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    use std::arch::x86_64::*;

    let (a, b) = (cast(a), cast(b));
    // SAFETY: every x86-64 processor has SSE2.
    cast(unsafe {
        match size_of::<T>() {
            1 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
            _ => [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)],
        }
    })
}

/// Takes elements of `T`, which has one byte or two, from `a` and `b` in turn.
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
#[inline(always)]
pub(crate) fn zip<T>(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    use std::arch::aarch64::*;

    // SAFETY: the target has NEON.
    unsafe {
        match size_of::<T>() {
            1 => cast([vzip1q_u8(cast(a), cast(b)), vzip2q_u8(cast(a), cast(b))]),
            _ => cast([vzip1q_u16(cast(a), cast(b)), vzip2q_u16(cast(a), cast(b))]),
        }
    }
}

/// Takes elements of `T`, which has one byte or two, from `a` and `b` in turn.
#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon"))))]
#[inline(always)]
pub(crate) fn zip<T>(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    let size = size_of::<T>();
    cast::<[u8; 32], _>(std::array::from_fn(|at| [a, b][at / size % 2][at / size / 2 * size + at % size]))
}
