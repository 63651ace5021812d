//! The ways in which a scatter merges an update into an element.

use std::ops::{Add, Mul};

use rulite_tensor::{Bool, DType, Element, bf16, f16};

use crate::Result;
use crate::types::with_type;

/// What a scatter does with an element and its update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Combine {
    Replace,
    Add,
    Multiply,
    Maximum,
    Minimum,
}

/// Combines `len` neighbours from an index in the updates into elements `step` apart from an index in the output.
pub(super) type CombineRun = fn(Combine, updates: &[u8], out: &mut [u8], [usize; 2], len: usize, step: usize);

/// The loop for one element type.
pub(super) fn combine_run(dtype: DType) -> Result<CombineRun> {
    fn run<T: Combinable>(
        how: Combine,
        updates: &[u8],
        out: &mut [u8],
        [from, to]: [usize; 2],
        len: usize,
        step: usize,
    ) {
        let updates = &bytemuck::try_cast_slice::<_, T>(updates).unwrap_or_default()[from..][..len];
        let out = &mut bytemuck::try_cast_slice_mut::<_, T>(out).unwrap_or_default()[to..];
        out.iter_mut().step_by(step).zip(updates).for_each(|(old, &new)| *old = old.combine(how, new));
    }
    with_type!(dtype, T in [f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64, Bool] => Ok(run::<T>))
}

trait Combinable: Element {
    fn combine(self, how: Combine, update: Self) -> Self;
}

macro_rules! combinable {
    ($add:ident, $multiply:ident: $($element:ty),*) => {$(
        impl Combinable for $element {
            fn combine(self, how: Combine, update: Self) -> Self {
                match how {
                    Combine::Replace => update,
                    Combine::Add => self.$add(update),
                    Combine::Multiply => self.$multiply(update),
                    Combine::Maximum if self < update => update,
                    Combine::Minimum if update < self => update,
                    Combine::Maximum | Combine::Minimum => self,
                }
            }
        }
    )*};
}

combinable!(add, mul: f32, f64, f16, bf16);
combinable!(wrapping_add, wrapping_mul: i8, i16, i32, i64, u8, u16, u32, u64);

impl Combinable for Bool {
    fn combine(self, how: Combine, update: Self) -> Self {
        (u8::from(self.get()).combine(how, update.get().into()) != 0).into()
    }
}
