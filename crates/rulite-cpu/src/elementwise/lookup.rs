//! Any function of a byte, as a table.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::isa::Vectors;
use crate::{InOut, Isa};

/// Replaces each byte by the entry of `table` that it indexes.
pub fn lookup(isa: Isa, table: &[u8; 256], bytes: InOut<'_, u8>) {
    let (input, output) = bytes.split();
    let done = match isa.vectors {
        #[cfg(target_arch = "x86_64")]
        Vectors::Avx512(_) if is_x86_feature_detected!("avx512vbmi") => {
            // SAFETY: the token proves AVX-512BW, and VBMI was just found.
            unsafe { x86::by_permutes(table, input, output) }
        }
        #[cfg(target_arch = "x86_64")]
        // SAFETY: either token proves AVX2.
        Vectors::Avx2(_) | Vectors::Avx512(_) => unsafe { x86::by_shuffles(table, input, output) },
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the token proves NEON.
        Vectors::Neon(_) => unsafe { by_neon_tables(table, input, output) },
        _ => 0,
    };
    InOut::join(input.map(|input| &input[done..]), &mut output[done..]).map(|byte| table[usize::from(byte)]);
}

/// Reads each quarter of the table with its own instruction, which spares the bytes that index another. Returns how many
/// bytes it did.
#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
fn by_neon_tables(table: &[u8; 256], input: Option<&[u8]>, output: &mut [u8]) -> usize {
    use std::arch::aarch64::*;

    let quarters = bytemuck::cast::<_, [[uint8x16_t; 4]; 4]>(*table).map(|[a, b, c, d]| uint8x16x4_t(a, b, c, d));
    let mut done = 0;
    for (vector, output) in output.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let Some(bytes) = input.map_or(Some(&*output), |input| input.as_chunks().0.get(vector)) else { break };
        let indices: uint8x16_t = bytemuck::cast(*bytes);
        let mut entries = vqtbl4q_u8(quarters[0], indices);
        for quarter in 1..4 {
            entries = vqtbx4q_u8(entries, quarters[usize::from(quarter)], veorq_u8(indices, vdupq_n_u8(64 * quarter)));
        }
        *output = bytemuck::cast(entries);
        done += 16;
    }
    done
}

/// Each function returns how many bytes it did.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    /// Two permutes of 128 entries, and a choice by the top bit.
    #[target_feature(enable = "avx512bw,avx512vbmi")]
    pub(super) fn by_permutes(table: &[u8; 256], input: Option<&[u8]>, output: &mut [u8]) -> usize {
        // SAFETY: the table is four vectors long.
        let [a, b, c, d] = unsafe { table.as_ptr().cast::<[__m512i; 4]>().read_unaligned() };
        let len = input.map_or(output.len(), |input| input.len().min(output.len()));
        let to = output.as_mut_ptr();
        let from = input.map_or(to.cast_const(), <[u8]>::as_ptr);
        let step = |at: usize, mask: u64| {
            // SAFETY: both callers pass a mask that spares all bytes from `len` on.
            unsafe {
                let x = _mm512_maskz_loadu_epi8(mask, from.add(at).cast());
                let (low, high) = (_mm512_permutex2var_epi8(a, x, b), _mm512_permutex2var_epi8(c, x, d));
                _mm512_mask_storeu_epi8(
                    to.add(at).cast(),
                    mask,
                    _mm512_mask_blend_epi8(_mm512_movepi8_mask(x), low, high),
                );
            }
        };
        (0..len / 64).for_each(|vector| step(64 * vector, u64::MAX));
        step(len / 64 * 64, (1 << (len % 64)) - 1);
        len
    }

    /// A shuffle reads a row of 16 entries, or zero for a negative index. Lowering the index by 16 for each row of a quarter
    /// thus reads all up to the byte's own, and if each holds its difference from the one before, they add up to the entry.
    /// The two top bits then choose among the quarters.
    #[target_feature(enable = "avx2")]
    pub(super) fn by_shuffles(table: &[u8; 256], input: Option<&[u8]>, output: &mut [u8]) -> usize {
        let rows: [__m128i; 16] = bytemuck::cast(*table);
        let mut differences = [_mm256_setzero_si256(); 16];
        for (row, difference) in differences.iter_mut().enumerate() {
            let before = if row % 4 == 0 { _mm_setzero_si128() } else { rows[row - 1] };
            *difference = _mm256_broadcastsi128_si256(_mm_xor_si128(rows[row], before));
        }
        let mut done = 0;
        for (vector, output) in output.as_chunks_mut::<32>().0.iter_mut().enumerate() {
            let Some(bytes) = input.map_or(Some(&*output), |input| input.as_chunks().0.get(vector)) else { break };
            let bytes: __m256i = bytemuck::cast(*bytes);
            let (mut indices, mut quarters) =
                (_mm256_and_si256(bytes, _mm256_set1_epi8(63)), [_mm256_setzero_si256(); 4]);
            for row in 0..4 {
                for (quarter, entries) in quarters.iter_mut().enumerate() {
                    *entries = _mm256_xor_si256(*entries, _mm256_shuffle_epi8(differences[4 * quarter + row], indices));
                }
                indices = _mm256_subs_epi8(indices, _mm256_set1_epi8(16));
            }
            let ([a, b, c, d], is_odd) = (quarters, _mm256_add_epi8(bytes, bytes));
            *output = bytemuck::cast(_mm256_blendv_epi8(
                _mm256_blendv_epi8(a, b, is_odd),
                _mm256_blendv_epi8(c, d, is_odd),
                bytes,
            ));
            done += 32;
        }
        done
    }
}
