//! Copying a block that is too large to stay in the second-level cache beside its source.
//!
//! An ordinary store first reads the line that it is about to overwrite. These stores go around the caches instead.

use std::arch::x86_64::{__m128i, _MM_HINT_T1, _mm_prefetch, _mm_sfence, _mm_stream_si128};

type Line = [u8; 64];

/// Processors prefetch within a page, so reading in several places at once keeps more lines on their way.
const STRETCHES: usize = 4;

/// How many lines ahead each stretch is asked for.
const AHEAD: usize = 16;

/// # Panics
/// If the lengths differ.
pub(super) fn copy(source: &[u8], target: &mut [u8]) {
    let unaligned = target.as_ptr().align_offset(size_of::<Line>()).min(target.len());
    // With an odd length, the stretches do not fall into the same sets of the cache.
    let stretch = ((target.len() - unaligned) / size_of::<Line>() / STRETCHES).saturating_sub(1) | 1;
    let end = unaligned + STRETCHES * stretch * size_of::<Line>();
    if end > target.len() {
        return target.copy_from_slice(source);
    }
    target[..unaligned].copy_from_slice(&source[..unaligned]);
    target[end..].copy_from_slice(&source[end..]);

    let (from, to): (&[Line], &mut [Line]) =
        (source[unaligned..end].as_chunks().0, target[unaligned..end].as_chunks_mut().0);
    for step in 0..stretch {
        for line in (0..STRETCHES).map(|index| index * stretch + step) {
            let (words, to): ([__m128i; 4], *mut __m128i) = (bytemuck::cast(from[line]), to[line].as_mut_ptr().cast());
            // SAFETY: every x86-64 has SSE2, any address may be prefetched, and the four words are an aligned line of the
            // target. Nothing else touches that before the fence below.
            unsafe {
                _mm_prefetch::<_MM_HINT_T1>(from.as_ptr().wrapping_add(line + AHEAD).cast());
                words.into_iter().enumerate().for_each(|(index, word)| _mm_stream_si128(to.add(index), word));
            }
        }
    }
    // SAFETY: every x86-64 has SSE.
    unsafe { _mm_sfence() };
}
