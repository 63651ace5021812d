//! AVX2 with FMA and F16C: eight lanes, sixteen registers.

use std::arch::x86_64::*;

use super::{Floats, Ints, Lane, MAX_LANES, Simd, avx_vnni, operators, proven};

/// With `VNNI`, also [AVX-VNNI](avx_vnni).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Avx2<const VNNI: bool = false>(());

#[derive(Clone, Copy)]
pub(crate) struct F32x8(__m256);

#[derive(Clone, Copy)]
pub(crate) struct I32x8(pub(super) __m256i);

impl<const VNNI: bool> Avx2<VNNI> {
    pub(crate) fn detect() -> Option<Self> {
        let found =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
        (found && (!VNNI || avx_vnni::is_usable())).then_some(Self(()))
    }

    #[inline(always)]
    fn first_lanes(self, count: usize) -> __m256i {
        proven!(_mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)))
    }

    /// Reads up to 16 bytes. AVX2 has no masks finer than 32 bits.
    ///
    /// # Safety
    /// `len` is at most 16, and that many bytes are readable at `from`.
    #[inline(always)]
    unsafe fn read_bytes(self, from: *const u8, len: usize) -> __m128i {
        // SAFETY: `self` proves AVX2, and each read ends at or before `len`.
        unsafe {
            let long = |at: usize| from.add(at).cast::<u64>().read_unaligned();
            let word = |at: usize| u64::from(from.add(at).cast::<u32>().read_unaligned()) << (8 * at);
            let byte = |at: usize| u64::from(*from.add(at)) << (8 * at);
            let [low, high] = match len {
                16 => return _mm_loadu_si128(from.cast()),
                8 => return _mm_loadl_epi64(from.cast()),
                4 => return _mm_cvtsi32_si128(from.cast::<i32>().read_unaligned()),
                9.. => [long(0), long(len - 8) >> (8 * (16 - len))],
                5.. => [word(0) | word(len - 4), 0],
                1.. => [byte(0) | byte(len / 2) | byte(len - 1), 0],
                0 => [0; 2],
            };
            bytemuck::cast([low, high])
        }
    }
}

/// Writes the first `len` bytes of a word.
///
/// # Safety
/// `len` is at most 8, and that many bytes are writable at `to`.
#[inline(always)]
unsafe fn write_bytes(word: u64, to: *mut u8, len: usize) {
    // SAFETY: each write ends at or before `len`.
    unsafe {
        match len {
            8 => to.cast::<u64>().write_unaligned(word),
            4.. => {
                to.cast::<u32>().write_unaligned(word as u32);
                to.add(len - 4).cast::<u32>().write_unaligned((word >> (8 * (len - 4))) as u32);
            }
            1.. => [0, len / 2, len - 1].into_iter().for_each(|at| *to.add(at) = (word >> (8 * at)) as u8),
            0 => {}
        }
    }
}

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    const LANES: usize = 8;
    const REGISTERS: usize = 16;
    const HAS_BYTE_DOT: bool = VNNI;
    const HAS_SHORT_BYTE_DOT: bool = !VNNI;

    type F32 = F32x8;
    type I32 = I32x8;

    // Kernels stay separate functions even when one enters another: this one lacks the features to inline them.
    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c")]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".text.rulite.avx2"))]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".text.rulite.avx2_vnni"))]
        fn with_vnni<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect`, the only maker of `self`, found these features. Tests do without the one that they emulate.
        unsafe { if const { VNNI && !cfg!(test) } { with_vnni(work) } else { with_avx2(work) } }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x8 {
        proven!(F32x8(_mm256_set1_ps(value)))
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> I32x8 {
        proven!(I32x8(_mm256_set1_epi32(value)))
    }

    #[inline(always)]
    unsafe fn read<T: Lane>(self, from: *const T, count: usize) -> I32x8 {
        // SAFETY: `self` proves AVX2, and only the `count` readable elements are read.
        I32x8(unsafe {
            match (size_of::<T>(), T::SIGNED) {
                // Left to itself, the compiler would round halves as such, one at a time.
                _ if T::IS_HALF => {
                    settled(_mm256_castps_si256(_mm256_cvtph_ps(self.read_bytes(from.cast(), 2 * count))))
                }
                (1, true) => _mm256_cvtepi8_epi32(self.read_bytes(from.cast(), count)),
                (1, false) => _mm256_cvtepu8_epi32(self.read_bytes(from.cast(), count)),
                (2, true) => _mm256_cvtepi16_epi32(self.read_bytes(from.cast(), 2 * count)),
                (2, false) => _mm256_cvtepu16_epi32(self.read_bytes(from.cast(), 2 * count)),
                _ if count == Self::LANES => _mm256_loadu_si256(from.cast()),
                _ => _mm256_maskload_epi32(from.cast(), self.first_lanes(count)),
            }
        })
    }

    #[inline(always)]
    unsafe fn write<T: Lane>(self, lanes: I32x8, to: *mut T, count: usize) {
        // SAFETY: `self` proves AVX2, and only the `count` writable elements are written.
        unsafe {
            let (low, high) = (_mm256_castsi256_si128(lanes.0), _mm256_extracti128_si256::<1>(lanes.0));
            let words = if T::SIGNED { _mm_packs_epi32(low, high) } else { _mm_packus_epi32(low, high) };
            let narrow = match (size_of::<T>(), T::SIGNED) {
                _ if T::IS_HALF => _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(lanes.as_floats().0),
                (1, true) => _mm_packs_epi16(words, words),
                (1, false) => _mm_packus_epi16(words, words),
                _ => words,
            };
            match (size_of::<T>(), count == Self::LANES) {
                (4, true) => _mm256_storeu_si256(to.cast(), lanes.0),
                (2, true) => _mm_storeu_si128(to.cast(), narrow),
                (1, true) => _mm_storel_epi64(to.cast(), narrow),
                (4, false) => {
                    // Masked stores take dozens of cycles on AMD's processors.
                    let (mut rest, mut to) = (low, to);
                    if count & 4 != 0 {
                        _mm_storeu_si128(to.cast(), rest);
                        (rest, to) = (high, to.add(4));
                    }
                    if count & 2 != 0 {
                        _mm_storel_epi64(to.cast(), rest);
                        (rest, to) = (_mm_unpackhi_epi64(rest, rest), to.add(2));
                    }
                    if count & 1 != 0 {
                        to.cast::<i32>().write_unaligned(_mm_cvtsi128_si32(rest));
                    }
                }
                _ => {
                    let ([first, second], len) = (bytemuck::cast(narrow), count * size_of::<T>());
                    write_bytes(first, to.cast(), len.min(8));
                    if size_of::<T>() == 2 && len > 8 {
                        write_bytes(second, to.cast::<u8>().add(8), len - 8);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn read_byte_pairs(self, from: *const i8) -> I32x8 {
        // SAFETY: `self` proves AVX2, and `2 * LANES` bytes are readable, which is sixteen.
        I32x8(unsafe { _mm256_cvtepi8_epi16(_mm_loadu_si128(from.cast())) })
    }

    #[inline(always)]
    unsafe fn read_columns_of_two(self, [upper, lower]: [*const u8; 2]) -> [I32x8; 2] {
        // SAFETY: `self` proves AVX2, and `2 * LANES` bytes are readable in each row, which is sixteen.
        unsafe {
            let (upper, lower) = (_mm_loadu_si128(upper.cast()), _mm_loadu_si128(lower.cast()));
            [
                I32x8(_mm256_cvtepu8_epi16(_mm_unpacklo_epi8(upper, lower))),
                I32x8(_mm256_cvtepu8_epi16(_mm_unpackhi_epi8(upper, lower))),
            ]
        }
    }

    #[inline(always)]
    fn columns_of_four(self, rows: [I32x8; 4]) -> [I32x8; 4] {
        self.interleave_bytes(rows)
    }

    #[inline(always)]
    fn add_dot_bytes(self, sums: I32x8, inputs: I32x8, weights: I32x8) -> I32x8 {
        self.vpdpbusd(sums, inputs, weights)
    }

    #[inline(always)]
    fn dot_byte_pairs(self, unsigned: I32x8, signed: I32x8) -> I32x8 {
        proven!(I32x8(_mm256_maddubs_epi16(unsigned.0, signed.0)))
    }

    #[inline(always)]
    fn center_bytes<const WORDS: usize>(self, I32x8(bytes): I32x8, center: u8) -> ([I32x8; 2], u32) {
        proven!({
            let (center, ones) = (_mm256_set1_epi8(center.cast_signed()), _mm256_set1_epi8(1));
            let mut above = _mm256_maddubs_epi16(_mm256_subs_epu8(bytes, center), ones);
            let mut below = _mm256_maddubs_epi16(_mm256_subs_epu8(center, bytes), ones);
            let results = [I32x8(_mm256_sub_epi8(bytes, center)), I32x8(_mm256_sub_epi16(above, below))];
            if WORDS == 2 {
                above = _mm256_add_epi16(above, _mm256_shuffle_epi32::<0b10_11_00_01>(above));
                below = _mm256_add_epi16(below, _mm256_shuffle_epi32::<0b10_11_00_01>(below));
            }
            let beyond = _mm256_and_si256(_mm256_or_si256(above, below), _mm256_set1_epi16(0x7F80));
            let unfit = _mm256_cmpgt_epi32(beyond, _mm256_setzero_si256());
            (results, _mm256_movemask_ps(_mm256_castsi256_ps(unfit)).cast_unsigned())
        })
    }

    #[inline(always)]
    fn add_i16(self, a: I32x8, b: I32x8) -> I32x8 {
        proven!(I32x8(_mm256_add_epi16(a.0, b.0)))
    }

    #[inline(always)]
    fn sub_i16(self, a: I32x8, b: I32x8) -> I32x8 {
        proven!(I32x8(_mm256_sub_epi16(a.0, b.0)))
    }

    #[inline(always)]
    fn narrow_to_bytes(self, [a, b, c, d]: [I32x8; 4], zero_point: i32, [min, max]: [i32; 2]) -> I32x8 {
        proven!({
            let zero_point = _mm256_set1_epi16(zero_point as i16);
            let first = _mm256_adds_epi16(_mm256_packs_epi32(a.0, b.0), zero_point);
            let second = _mm256_adds_epi16(_mm256_packs_epi32(c.0, d.0), zero_point);
            let bytes = _mm256_max_epi8(_mm256_packs_epi16(first, second), _mm256_set1_epi8(min as i8));
            let bytes = _mm256_min_epi8(bytes, _mm256_set1_epi8(max as i8));
            // Packing works within each half of a vector.
            I32x8(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)))
        })
    }

    #[inline(always)]
    unsafe fn write_quarter(self, bytes: I32x8, quarter: usize, to: *mut u8, count: usize) {
        // SAFETY: a quarter is eight bytes, and `count` of them are writable.
        unsafe { write_bytes(bytemuck::cast::<_, [u64; 4]>(bytes.0)[quarter], to, count) }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        proven!(_mm_prefetch::<_MM_HINT_T1>(address.cast()))
    }

    #[inline(always)]
    fn round(self, x: F32x8) -> F32x8 {
        proven!(F32x8(_mm256_round_ps::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(x.0)))
    }

    #[inline(always)]
    fn floor(self, x: F32x8) -> F32x8 {
        proven!(F32x8(_mm256_floor_ps(x.0)))
    }

    #[inline(always)]
    fn sum_each(self, [a, b, c, d, e, f, g, h, ..]: &[F32x8; MAX_LANES]) -> F32x8 {
        proven!({
            let first = _mm256_hadd_ps(_mm256_hadd_ps(a.0, b.0), _mm256_hadd_ps(c.0, d.0));
            let second = _mm256_hadd_ps(_mm256_hadd_ps(e.0, f.0), _mm256_hadd_ps(g.0, h.0));
            let crossed = _mm256_permute2f128_ps::<0x21>(first, second);
            F32x8(_mm256_add_ps(_mm256_blend_ps::<0xF0>(first, second), crossed))
        })
    }

    #[inline(always)]
    fn permute(self, lanes: I32x8, indices: I32x8) -> I32x8 {
        proven!(I32x8(_mm256_permutevar8x32_epi32(lanes.0, indices.0)))
    }

    #[inline(always)]
    fn transpose(self, square: &mut [I32x8; MAX_LANES]) {
        proven!({
            for [a, b, c, d] in &mut square.as_chunks_mut().0[..2] {
                let (ab_low, ab_high) = (_mm256_unpacklo_epi32(a.0, b.0), _mm256_unpackhi_epi32(a.0, b.0));
                let (cd_low, cd_high) = (_mm256_unpacklo_epi32(c.0, d.0), _mm256_unpackhi_epi32(c.0, d.0));
                (a.0, b.0) = (_mm256_unpacklo_epi64(ab_low, cd_low), _mm256_unpackhi_epi64(ab_low, cd_low));
                (c.0, d.0) = (_mm256_unpacklo_epi64(ab_high, cd_high), _mm256_unpackhi_epi64(ab_high, cd_high));
            }
            for row in 0..4 {
                let (upper, lower) = (square[row].0, square[row + 4].0);
                square[row].0 = _mm256_permute2x128_si256::<0x20>(upper, lower);
                square[row + 4].0 = _mm256_permute2x128_si256::<0x31>(upper, lower);
            }
        })
    }
}

operators!(F32x8: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps, Div div _mm256_div_ps);
operators!(I32x8: Add add _mm256_add_epi32, Sub sub _mm256_sub_epi32, Mul mul _mm256_mullo_epi32);
operators!(I32x8: BitAnd bitand _mm256_and_si256, BitOr bitor _mm256_or_si256, BitXor bitxor _mm256_xor_si256);

impl Floats for F32x8 {
    type Ints = I32x8;
    type Mask = __m256;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        proven!(Self(_mm256_fmadd_ps(self.0, factor.0, addend.0)))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        proven!(Self(_mm256_min_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        proven!(Self(_mm256_max_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        proven!(Self(_mm256_andnot_ps(_mm256_set1_ps(-0.0), self.0)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        proven!(Self(_mm256_sqrt_ps(self.0)))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> __m256 {
        proven!(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0))
    }

    #[inline(always)]
    fn select(mask: __m256, if_set: Self, if_clear: Self) -> Self {
        proven!(Self(_mm256_blendv_ps(if_clear.0, if_set.0, mask)))
    }

    #[inline(always)]
    fn round_to_ints(self) -> I32x8 {
        proven!(I32x8(_mm256_cvtps_epi32(self.0)))
    }

    #[inline(always)]
    fn as_ints(self) -> I32x8 {
        proven!(I32x8(_mm256_castps_si256(self.0)))
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        proven!({
            let four = _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        })
    }

    #[inline(always)]
    fn in_step([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        #[inline]
        #[target_feature(enable = "avx")]
        fn together([mut a, mut b, mut c, mut d]: [__m256; 4]) -> [F32x8; 4] {
            // SAFETY: there is no instruction.
            unsafe {
                std::arch::asm!(
                    "/* {0} {1} {2} {3} */",
                    inout(ymm_reg) a, inout(ymm_reg) b, inout(ymm_reg) c, inout(ymm_reg) d,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            [F32x8(a), F32x8(b), F32x8(c), F32x8(d)]
        }
        proven!(together([a.0, b.0, c.0, d.0]))
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        proven!({
            let four = _mm_max_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        })
    }
}

impl Ints for I32x8 {
    type Floats = F32x8;

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        proven!(Self(_mm256_min_epi32(self.0, other.0)))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        proven!(Self(_mm256_max_epi32(self.0, other.0)))
    }

    #[inline(always)]
    fn shift_left(self, counts: Self) -> Self {
        proven!(Self(_mm256_sllv_epi32(self.0, counts.0)))
    }

    #[inline(always)]
    fn shift_right(self, counts: Self) -> Self {
        proven!(Self(_mm256_srav_epi32(self.0, counts.0)))
    }

    #[inline(always)]
    fn mul_q31(self, factor: Self) -> Self {
        proven!({
            let half = _mm256_set1_epi64x(1 << 30);
            let even = _mm256_add_epi64(_mm256_mul_epi32(self.0, factor.0), half);
            let odd = _mm256_mul_epi32(_mm256_srli_epi64::<32>(self.0), _mm256_srli_epi64::<32>(factor.0));
            let odd = _mm256_add_epi64(odd, half);
            Self(_mm256_blend_epi32::<0xAA>(_mm256_srli_epi64::<31>(even), _mm256_slli_epi64::<1>(odd)))
        })
    }

    #[inline(always)]
    fn add_dot_i16(self, a: Self, b: Self) -> Self {
        proven!(Self(settled(_mm256_add_epi32(self.0, _mm256_madd_epi16(a.0, b.0)))))
    }

    #[inline(always)]
    fn add_product_i16(self, a: Self, b: Self) -> Self {
        self.add_dot_i16(a, b & proven!(Self(_mm256_set1_epi32(0xFFFF))))
    }

    #[inline(always)]
    fn to_floats(self) -> F32x8 {
        proven!(F32x8(_mm256_cvtepi32_ps(self.0)))
    }

    #[inline(always)]
    fn as_floats(self) -> F32x8 {
        proven!(F32x8(_mm256_castsi256_ps(self.0)))
    }

    #[inline(always)]
    fn sum(self) -> i32 {
        proven!({
            let four = _mm_add_epi32(_mm256_castsi256_si128(self.0), _mm256_extracti128_si256::<1>(self.0));
            let two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
            _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_shuffle_epi32::<1>(two)))
        })
    }
}

/// The same sum, which the compiler can no longer regroup with later ones. It would hold all their terms, and spill.
#[inline]
#[target_feature(enable = "avx")]
fn settled(mut sum: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {0} */", inout(ymm_reg) sum, options(pure, nomem, nostack, preserves_flags)) };
    sum
}
