//! Where in its vectors an inner loop expects each weight.

use crate::Isa;
use crate::isa::dispatch;
use crate::linear::product::ProductKind;
#[cfg(target_arch = "x86_64")]
use crate::simd::Avx512;
use crate::simd::Simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::linear) enum WeightOrder {
    /// A lane has one channel's weights for one step.
    Lanes,
    /// A vector has the first weights of its four channels, and then the second.
    SplitPairs,
    /// Of two steps, the first's vector has all the weights of two channels, and the second's those of the other two.
    #[cfg(target_arch = "aarch64")]
    Matrices,
    /// Of two steps and two neighbouring channels, the first vector has one diagonal, and the second the other.
    #[cfg(target_arch = "x86_64")]
    Crossed,
}

impl WeightOrder {
    /// The order for groups of this many channels, whose depth is runs of `steps` steps.
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub(in crate::linear) fn new(isa: Isa, product: ProductKind, channels: usize, [runs, steps]: [usize; 2]) -> Self {
        const fn splits_pairs<S: Simd>(_: S) -> bool {
            const { assert!(!S::SPLITS_PAIRS || S::LANES == 4) };
            S::SPLITS_PAIRS
        }
        match product {
            ProductKind::Pairs if dispatch!(isa, |simd| splits_pairs(simd)) => Self::SplitPairs,
            #[cfg(target_arch = "aarch64")]
            ProductKind::Quads if isa.i8mm().is_some() => Self::Matrices,
            // A run of bytes can be made even with a step of zero weights, but those would not cancel a float NaN.
            #[cfg(target_arch = "x86_64")]
            _ if isa.avx512().is_some()
                && channels <= <Avx512>::LANES
                && runs * steps >= 8
                && (steps.is_multiple_of(2) || (product == ProductKind::Quads && steps > 1)) =>
            {
                Self::Crossed
            }
            _ => Self::Lanes,
        }
    }

    /// How many steps are taken together, and so must follow one another in the input.
    pub(in crate::linear) fn steps(self) -> usize {
        if matches!(self, Self::Lanes | Self::SplitPairs) { 1 } else { 2 }
    }

    /// Brings a panel from the order of [`Lanes`](Self::Lanes) into this one.
    pub(in crate::linear) fn arrange(self, panel: &mut [u8], step_bytes: usize) {
        if self == Self::Lanes {
            return;
        }
        for steps in panel.chunks_exact_mut(self.steps() * step_bytes) {
            let (first, second) = steps.split_at_mut(step_bytes);
            if self == Self::SplitPairs {
                for vector in first.as_chunks_mut::<8>().0 {
                    *vector = [0, 2, 4, 6, 1, 3, 5, 7].map(|index| vector[index]);
                }
            }
            for (first, second) in fours(first).iter_mut().zip(fours(second)) {
                let ([a, b, c, d], [w, x, y, z]) = (*first, *second);
                (*first, *second) = match self {
                    #[cfg(target_arch = "aarch64")]
                    Self::Matrices => ([a, w, b, x], [c, y, d, z]),
                    #[cfg(target_arch = "x86_64")]
                    Self::Crossed => ([a, x, c, z], [b, w, d, y]),
                    _ => ([a, b, c, d], [w, x, y, z]),
                };
            }
        }
    }
}

/// A step's lanes, four at a time.
fn fours(step: &mut [u8]) -> &mut [[[u8; 4]; 4]] {
    step.as_chunks_mut().0.as_chunks_mut().0
}
