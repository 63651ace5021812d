//! AVX-512: sixteen lanes, thirty-two registers.

use std::arch::x86_64::*;

use super::{Avx2, Floats, Ints, Lane, MAX_LANES, Simd, operators, proven};

/// With `VNNI`, also its products of bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Avx512<const VNNI: bool = false>(Avx2);

#[derive(Clone, Copy)]
pub(crate) struct F32x16(__m512);

#[derive(Clone, Copy)]
pub(crate) struct I32x16(pub(super) __m512i);

impl<const VNNI: bool> Avx512<VNNI> {
    pub(crate) fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && (!VNNI || is_x86_feature_detected!("avx512vnni"))
            && is_x86_feature_detected!("bmi2");
        Avx2::detect().filter(|_| found).map(Self)
    }

    /// Vectors of half the length.
    pub(crate) fn avx2(self) -> Avx2 {
        self.0
    }

    /// The two halves of `bits`, in alternate lanes.
    #[inline(always)]
    pub(crate) fn splat_two(self, bits: i64) -> I32x16 {
        proven!(I32x16(_mm512_set1_epi64(bits)))
    }
}

#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1u32 << count) - 1) as u16
}

/// The same lanes, which the compiler can no longer regroup with what follows.
#[inline]
#[target_feature(enable = "avx512f")]
fn settled(mut lanes: __m512i) -> __m512i {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("/* {0} */", inout(zmm_reg) lanes, options(pure, nomem, nostack, preserves_flags)) };
    lanes
}

impl<const VNNI: bool> Simd for Avx512<VNNI> {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;
    const HAS_BYTE_DOT: bool = VNNI;

    type F32 = F32x16;
    type I32 = I32x16;

    // Kernels stay separate functions even when one enters another: this one lacks the features to inline them.
    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2")]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".text.rulite.avx512"))]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,bmi2")]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".text.rulite.avx512_vnni"))]
        fn with_vnni<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect`, the only maker of `self`, found these features.
        unsafe { if const { VNNI } { with_vnni(work) } else { with_avx512(work) } }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> F32x16 {
        proven!(F32x16(_mm512_set1_ps(value)))
    }

    #[inline(always)]
    fn splat_int(self, value: i32) -> I32x16 {
        proven!(I32x16(_mm512_set1_epi32(value)))
    }

    #[inline(always)]
    unsafe fn read<T: Lane>(self, from: *const T, count: usize) -> I32x16 {
        let mask = first_lanes(count);
        // SAFETY: `self` proves AVX-512, and the mask spares all but the `count` readable elements.
        I32x16(unsafe {
            match (size_of::<T>(), T::SIGNED) {
                // Left to itself, the compiler would round halves as such, one at a time.
                _ if T::IS_HALF => {
                    settled(_mm512_castps_si512(_mm512_cvtph_ps(_mm256_maskz_loadu_epi16(mask, from.cast()))))
                }
                (1, true) => _mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(mask, from.cast())),
                (1, false) => _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask, from.cast())),
                (2, true) => _mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(mask, from.cast())),
                (2, false) => _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, from.cast())),
                _ => _mm512_maskz_loadu_epi32(mask, from.cast()),
            }
        })
    }

    #[inline(always)]
    unsafe fn write<T: Lane>(self, lanes: I32x16, to: *mut T, count: usize) {
        let mask = first_lanes(count);
        // SAFETY: `self` proves AVX-512, and the mask spares all but the `count` writable elements.
        unsafe {
            match size_of::<T>() {
                _ if T::IS_HALF => {
                    let halves = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(lanes.as_floats().0);
                    _mm256_mask_storeu_epi16(to.cast(), mask, halves);
                }
                1 => _mm_mask_storeu_epi8(to.cast(), mask, _mm512_cvtepi32_epi8(lanes.0)),
                2 => _mm256_mask_storeu_epi16(to.cast(), mask, _mm512_cvtepi32_epi16(lanes.0)),
                _ => _mm512_mask_storeu_epi32(to.cast(), mask, lanes.0),
            }
        }
    }

    #[inline(always)]
    unsafe fn read_byte_pairs(self, from: *const i8) -> I32x16 {
        // SAFETY: `self` proves AVX-512, and `2 * LANES` bytes are readable, which is thirty-two.
        I32x16(unsafe { _mm512_cvtepi8_epi16(_mm256_loadu_si256(from.cast())) })
    }

    #[inline(always)]
    fn columns_of_four(self, mut rows: [I32x16; 4]) -> [I32x16; 4] {
        proven!({
            // Unpacking works within each quarter of a vector.
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            for row in &mut rows {
                row.0 = _mm512_permutexvar_epi32(order, row.0);
            }
            let [I32x16(a), I32x16(b), I32x16(c), I32x16(d)] = rows;
            let (ab_low, ab_high) = (_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b));
            let (cd_low, cd_high) = (_mm512_unpacklo_epi8(c, d), _mm512_unpackhi_epi8(c, d));
            [
                I32x16(_mm512_unpacklo_epi16(ab_low, cd_low)),
                I32x16(_mm512_unpackhi_epi16(ab_low, cd_low)),
                I32x16(_mm512_unpacklo_epi16(ab_high, cd_high)),
                I32x16(_mm512_unpackhi_epi16(ab_high, cd_high)),
            ]
        })
    }

    #[inline(always)]
    fn add_dot_bytes(self, sums: I32x16, inputs: I32x16, weights: I32x16) -> I32x16 {
        assert!(VNNI, "kernels that multiply bytes are chosen only for instruction sets that can");
        proven!(I32x16(_mm512_dpbusd_epi32(sums.0, inputs.0, weights.0)))
    }

    #[inline(always)]
    fn narrow_to_bytes(self, [a, b, c, d]: [I32x16; 4], zero_point: i32, [min, max]: [i32; 2]) -> I32x16 {
        proven!({
            let zero_point = _mm512_set1_epi16(zero_point as i16);
            let first = _mm512_adds_epi16(_mm512_packs_epi32(a.0, b.0), zero_point);
            let second = _mm512_adds_epi16(_mm512_packs_epi32(c.0, d.0), zero_point);
            let bytes = _mm512_max_epi8(_mm512_packs_epi16(first, second), _mm512_set1_epi8(min as i8));
            let bytes = _mm512_min_epi8(bytes, _mm512_set1_epi8(max as i8));
            // Packing works within each quarter of a vector.
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            I32x16(_mm512_permutexvar_epi32(order, bytes))
        })
    }

    #[inline(always)]
    unsafe fn write_quarter(self, bytes: I32x16, quarter: usize, to: *mut u8, count: usize) {
        let part = proven!(match quarter {
            0 => _mm512_castsi512_si128(bytes.0),
            1 => _mm512_extracti32x4_epi32::<1>(bytes.0),
            2 => _mm512_extracti32x4_epi32::<2>(bytes.0),
            _ => _mm512_extracti32x4_epi32::<3>(bytes.0),
        });
        // SAFETY: `self` proves AVX-512, and the mask spares all but the `count` writable bytes.
        unsafe { _mm_mask_storeu_epi8(to.cast(), first_lanes(count), part) }
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        proven!(_mm_prefetch::<_MM_HINT_T1>(address.cast()))
    }

    #[inline(always)]
    fn round(self, x: F32x16) -> F32x16 {
        proven!(F32x16(_mm512_roundscale_ps::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(x.0)))
    }

    #[inline(always)]
    fn floor(self, x: F32x16) -> F32x16 {
        proven!(F32x16(_mm512_roundscale_ps::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(x.0)))
    }

    #[inline(always)]
    fn permute(self, lanes: I32x16, indices: I32x16) -> I32x16 {
        proven!(I32x16(_mm512_permutexvar_epi32(indices.0, lanes.0)))
    }

    #[inline(always)]
    fn transpose(self, square: &mut [I32x16; MAX_LANES]) {
        proven!({
            for [a, b, c, d] in square.as_chunks_mut().0 {
                let (ab_low, ab_high) = (_mm512_unpacklo_epi32(a.0, b.0), _mm512_unpackhi_epi32(a.0, b.0));
                let (cd_low, cd_high) = (_mm512_unpacklo_epi32(c.0, d.0), _mm512_unpackhi_epi32(c.0, d.0));
                (a.0, b.0) = (_mm512_unpacklo_epi64(ab_low, cd_low), _mm512_unpackhi_epi64(ab_low, cd_low));
                (c.0, d.0) = (_mm512_unpacklo_epi64(ab_high, cd_high), _mm512_unpackhi_epi64(ab_high, cd_high));
            }
            for row in 0..4 {
                let [a, b, c, d] = [square[row].0, square[row + 4].0, square[row + 8].0, square[row + 12].0];
                let (ab_even, ab_odd) = (_mm512_shuffle_i32x4::<0x88>(a, b), _mm512_shuffle_i32x4::<0xDD>(a, b));
                let (cd_even, cd_odd) = (_mm512_shuffle_i32x4::<0x88>(c, d), _mm512_shuffle_i32x4::<0xDD>(c, d));
                square[row].0 = _mm512_shuffle_i32x4::<0x88>(ab_even, cd_even);
                square[row + 4].0 = _mm512_shuffle_i32x4::<0x88>(ab_odd, cd_odd);
                square[row + 8].0 = _mm512_shuffle_i32x4::<0xDD>(ab_even, cd_even);
                square[row + 12].0 = _mm512_shuffle_i32x4::<0xDD>(ab_odd, cd_odd);
            }
        })
    }
}

operators!(F32x16: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps, Div div _mm512_div_ps);
operators!(I32x16: Add add _mm512_add_epi32, Sub sub _mm512_sub_epi32, Mul mul _mm512_mullo_epi32);
operators!(I32x16: BitAnd bitand _mm512_and_si512, BitOr bitor _mm512_or_si512, BitXor bitxor _mm512_xor_si512);

impl Floats for F32x16 {
    type Ints = I32x16;
    type Mask = __mmask16;

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        proven!(Self(_mm512_fmadd_ps(self.0, factor.0, addend.0)))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        proven!(Self(_mm512_min_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        proven!(Self(_mm512_max_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        proven!(Self(_mm512_andnot_ps(_mm512_set1_ps(-0.0), self.0)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        proven!(Self(_mm512_sqrt_ps(self.0)))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> __mmask16 {
        proven!(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0))
    }

    #[inline(always)]
    fn select(mask: __mmask16, if_set: Self, if_clear: Self) -> Self {
        proven!(Self(_mm512_mask_blend_ps(mask, if_clear.0, if_set.0)))
    }

    #[inline(always)]
    fn round_to_ints(self) -> I32x16 {
        proven!(I32x16(_mm512_cvtps_epi32(self.0)))
    }

    #[inline(always)]
    fn as_ints(self) -> I32x16 {
        proven!(I32x16(_mm512_castps_si512(self.0)))
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        proven!(_mm512_reduce_add_ps(self.0))
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        proven!(_mm512_reduce_max_ps(self.0))
    }
}

impl Ints for I32x16 {
    type Floats = F32x16;

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        proven!(Self(_mm512_min_epi32(self.0, other.0)))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        proven!(Self(_mm512_max_epi32(self.0, other.0)))
    }

    #[inline(always)]
    fn shift_left(self, counts: Self) -> Self {
        proven!(Self(_mm512_sllv_epi32(self.0, counts.0)))
    }

    #[inline(always)]
    fn shift_right(self, counts: Self) -> Self {
        proven!(Self(_mm512_srav_epi32(self.0, counts.0)))
    }

    #[inline(always)]
    fn mul_q31(self, factor: Self) -> Self {
        proven!({
            let half = _mm512_set1_epi64(1 << 30);
            let even = _mm512_add_epi64(_mm512_mul_epi32(self.0, factor.0), half);
            let odd = _mm512_mul_epi32(_mm512_srli_epi64::<32>(self.0), _mm512_srli_epi64::<32>(factor.0));
            let odd = _mm512_add_epi64(odd, half);
            Self(_mm512_mask_blend_epi32(0xAAAA, _mm512_srli_epi64::<31>(even), _mm512_slli_epi64::<1>(odd)))
        })
    }

    #[inline(always)]
    fn add_dot_i16(self, a: Self, b: Self) -> Self {
        // With VNNI, the compiler makes one instruction of the two.
        proven!(Self(settled(_mm512_add_epi32(self.0, _mm512_madd_epi16(a.0, b.0)))))
    }

    #[inline(always)]
    fn add_product_i16(self, a: Self, b: Self) -> Self {
        self.add_dot_i16(a, b & proven!(Self(_mm512_set1_epi32(0xFFFF))))
    }

    #[inline(always)]
    fn to_floats(self) -> F32x16 {
        proven!(F32x16(_mm512_cvtepi32_ps(self.0)))
    }

    #[inline(always)]
    fn as_floats(self) -> F32x16 {
        proven!(F32x16(_mm512_castsi512_ps(self.0)))
    }

    #[inline(always)]
    fn sum(self) -> i32 {
        proven!(_mm512_reduce_add_epi32(self.0))
    }
}
