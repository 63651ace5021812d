//! A way to combine numbers that is chosen at run time.

use rulite_cpu::internal::{Combine, Max, Min, Number, Product, Sum};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Combiner {
    Sum,
    Product,
    Max,
    Min,
    /// One if any is not zero.
    Any,
    /// One if none is zero.
    All,
}

impl Combiner {
    pub(super) fn identity<T: Number>(self) -> T {
        match self {
            Self::Sum | Self::Any => T::ZERO,
            Self::Product | Self::All => T::ONE,
            Self::Max => T::LEAST,
            Self::Min => T::GREATEST,
        }
    }

    #[inline(always)]
    pub(super) fn apply<T: Number>(self, total: T, value: T) -> T {
        let truth = |holds| if holds { T::ONE } else { T::ZERO };
        match self {
            Self::Sum => Sum::apply(total, value),
            Self::Product => Product::apply(total, value),
            Self::Max => Max::apply(total, value),
            Self::Min => Min::apply(total, value),
            Self::Any => truth(total != T::ZERO || value != T::ZERO),
            Self::All => truth(total != T::ZERO && value != T::ZERO),
        }
    }

    /// Takes each value into the total in its place.
    #[inline(never)]
    pub(super) fn apply_each<T: Number>(self, totals: &mut [T], values: &[T]) {
        totals.iter_mut().zip(values).for_each(|(total, &value)| *total = self.apply(*total, value));
    }

    /// The total of `count` copies of a value, by doubling.
    #[inline(never)]
    pub(super) fn repeat<T: Number>(self, value: T, count: u64) -> T {
        (0..u64::BITS - count.leading_zeros()).rfold(self.identity(), |total, bit| match self.apply(total, total) {
            doubled if count >> bit & 1 == 1 => self.apply(doubled, value),
            doubled => doubled,
        })
    }
}
