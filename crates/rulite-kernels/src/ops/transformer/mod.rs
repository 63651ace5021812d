//! The custom operators that stand for a whole block of a transformer.

mod attention;
mod experts;

use super::{Entry, boxed};

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Custom("moe", |node| boxed(experts::Experts::new(node)?)),
    Entry::Custom("odml.scaled_dot_product_attention", |node| boxed(attention::Attention::new(node)?)),
];
