//! The operators that graph rewrites make. They are in no registry, so nobody can name or override them.

mod attention;
mod normalize;
mod pointwise;

use rulite_graph::internal::fused::Fused;

pub(crate) use self::pointwise::activation;
use super::boxed;
use crate::{Operator, Result};

pub(crate) fn instantiate(fused: &Fused) -> Result<Box<dyn Operator>> {
    match fused {
        &Fused::Activation { function, least_rank } => boxed(pointwise::Activation::new(function, least_rank)),
        Fused::Table { entries, least_rank } => boxed(pointwise::Table { entries: **entries, least_rank: *least_rank }),
        Fused::Attention(settings) => boxed(attention::Attention::new(*settings.clone())),
        Fused::Normalize(settings) => boxed(normalize::Normalize::new(*settings.clone())),
        Fused::PaddedMaxPool { options, padding, filler } => {
            super::reduction::padded_max_pool(options, *padding, *filler)
        }
        Fused::SetRow => super::movement::set_row(),
    }
}
