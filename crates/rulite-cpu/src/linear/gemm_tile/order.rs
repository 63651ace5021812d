//! Where in its vectors an inner loop expects each weight.

use crate::Isa;
use crate::isa::dispatch;
use crate::linear::product::ProductKind;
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
}

impl WeightOrder {
    pub(in crate::linear) fn new(isa: Isa, product: ProductKind) -> Self {
        const fn splits_pairs<S: Simd>(_: S) -> bool {
            const { assert!(!S::SPLITS_PAIRS || S::LANES == 4) };
            S::SPLITS_PAIRS
        }
        match product {
            ProductKind::Pairs if dispatch!(isa, |simd| splits_pairs(simd)) => Self::SplitPairs,
            #[cfg(target_arch = "aarch64")]
            ProductKind::Quads if isa.i8mm().is_some() => Self::Matrices,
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
            } else {
                for (first, second) in vectors(first).iter_mut().zip(vectors(second)) {
                    let ([a, b, c, d], [w, x, y, z]) = (*first, *second);
                    (*first, *second) = ([a, w, b, x], [c, y, d, z]);
                }
            }
        }
    }
}

fn vectors(step: &mut [u8]) -> &mut [[[u8; 4]; 4]] {
    step.as_chunks_mut().0.as_chunks_mut().0
}
