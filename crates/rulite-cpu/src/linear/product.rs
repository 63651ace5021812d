//! The kinds of multiply-add that tiles are built from. Each takes 32 bits of activations and of weights per lane.

use crate::Isa;
use crate::isa::dispatch_bytes;
use crate::simd::{Floats, Ints, Simd};

/// Which [`Product`] a layer uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ProductKind {
    Single,
    Pairs,
    Quads,
}

impl ProductKind {
    /// The fastest exact product of bytes.
    pub(super) fn for_bytes(isa: Isa) -> Self {
        const fn has_byte_dot<S: Simd>(_: S) -> bool {
            S::HAS_BYTE_DOT
        }
        if dispatch_bytes!(isa, |simd| has_byte_dot(simd)) { Self::Quads } else { Self::Pairs }
    }

    /// What this product takes from each unsigned byte of input: 128 if it multiplies signed ones.
    pub(super) fn input_offset(self, isa: Isa) -> u8 {
        if self == Self::Quads { dispatch_bytes!(isa, |simd| byte_dot_offset(simd)) } else { 0 }
    }

    /// The products summed in one step.
    pub(super) const fn depth(self) -> usize {
        match self {
            Self::Single => 1,
            Self::Pairs => 2,
            Self::Quads => 4,
        }
    }

    /// The bytes of one activation, as tiles read it.
    pub(super) const fn activation_bytes(self) -> usize {
        4 / self.depth()
    }

    /// The bytes of a GEMM's packed weights for one lane and step. Pairs are widened as they are read.
    pub(super) const fn weight_bytes(self) -> usize {
        if matches!(self, Self::Pairs) { 2 } else { 4 }
    }
}

/// [`ProductKind::input_offset`] for an instruction set's fastest product of bytes.
pub(super) const fn byte_dot_offset<S: Simd>(_: S) -> u8 {
    if S::SIGNED_BYTE_DOT { 128 } else { 0 }
}

/// A multiply-add on vectors, which hold floats as their bits.
pub(super) trait Product: Copy {
    const KIND: ProductKind;

    fn accumulate<S: Simd>(simd: S, sums: S::I32, activations: S::I32, weights: S::I32) -> S::I32;

    /// The same with one lane of `activations` for all, where the instruction set multiplies by lane.
    fn accumulate_lane<S: Simd>(simd: S, sums: S::I32, activations: S::I32, lane: usize, weights: S::I32) -> S::I32;

    /// What has been accumulated from zero, as one sum in each lane.
    #[inline(always)]
    fn settle<S: Simd>(_: S, sums: S::I32) -> S::I32 {
        sums
    }

    /// Makes an operand of lanes that each hold their own elements.
    #[inline(always)]
    fn operand<S: Simd>(lanes: S::I32) -> S::I32 {
        if Self::KIND == ProductKind::Pairs { lanes.to_pairs() } else { lanes }
    }

    /// # Safety
    /// `LANES * KIND.weight_bytes()` bytes are readable at `from`.
    #[inline(always)]
    unsafe fn read_weights<S: Simd>(simd: S, from: *const u8) -> S::I32 {
        // SAFETY: either read takes just those bytes.
        unsafe {
            match Self::KIND {
                ProductKind::Pairs => simd.read_byte_pairs(from.cast()),
                _ => simd.read(from.cast::<i32>(), S::LANES),
            }
        }
    }
}

/// One `f32` by one `f32`.
#[derive(Clone, Copy)]
pub(super) struct Single;

/// Two `i16` by two `i16`. Without VNNI, multiplying bytes directly saturates, which only `clipped` gets round.
#[derive(Clone, Copy)]
pub(super) struct Pairs;

/// Four bytes, [signed or not](Simd::SIGNED_BYTE_DOT), by four `i8`.
#[derive(Clone, Copy)]
pub(super) struct Quads;

/// [`Quads`] into two `i16`, which hold only a few products with small weights.
#[derive(Clone, Copy)]
pub(super) struct ShortQuads;

impl Product for Single {
    const KIND: ProductKind = ProductKind::Single;

    #[inline(always)]
    fn accumulate<S: Simd>(_: S, sums: S::I32, activations: S::I32, weights: S::I32) -> S::I32 {
        activations.as_floats().mul_add(weights.as_floats(), sums.as_floats()).as_ints()
    }

    #[inline(always)]
    fn accumulate_lane<S: Simd>(simd: S, sums: S::I32, activations: S::I32, lane: usize, weights: S::I32) -> S::I32 {
        simd.mul_add_by_lane(sums.as_floats(), activations.as_floats(), lane, weights.as_floats()).as_ints()
    }
}

impl Product for Pairs {
    const KIND: ProductKind = ProductKind::Pairs;

    #[inline(always)]
    fn accumulate<S: Simd>(_: S, sums: S::I32, activations: S::I32, weights: S::I32) -> S::I32 {
        sums.add_dot_pairs(activations, weights)
    }

    #[inline(always)]
    fn accumulate_lane<S: Simd>(simd: S, sums: S::I32, activations: S::I32, lane: usize, weights: S::I32) -> S::I32 {
        simd.add_dot_pairs_by_lane(sums, activations, lane, weights)
    }
}

impl Product for Quads {
    const KIND: ProductKind = ProductKind::Quads;

    #[inline(always)]
    fn accumulate<S: Simd>(simd: S, sums: S::I32, activations: S::I32, weights: S::I32) -> S::I32 {
        simd.add_dot_bytes(sums, activations, weights)
    }

    #[inline(always)]
    fn accumulate_lane<S: Simd>(simd: S, sums: S::I32, activations: S::I32, lane: usize, weights: S::I32) -> S::I32 {
        simd.add_dot_bytes_by_lane(sums, activations, lane, weights)
    }
}

impl Product for ShortQuads {
    const KIND: ProductKind = ProductKind::Quads;

    #[inline(always)]
    fn accumulate<S: Simd>(simd: S, sums: S::I32, activations: S::I32, weights: S::I32) -> S::I32 {
        simd.add_i16(sums, simd.dot_byte_pairs(activations, weights))
    }

    #[inline(always)]
    fn accumulate_lane<S: Simd>(_: S, _: S::I32, _: S::I32, _: usize, _: S::I32) -> S::I32 {
        unreachable!("no instruction set has both this product and those by lane")
    }

    #[inline(always)]
    fn settle<S: Simd>(simd: S, sums: S::I32) -> S::I32 {
        simd.splat_int(0).add_dot_i16(sums, simd.splat_int(0x0001_0001))
    }
}
