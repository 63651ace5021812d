//! Reductions and softmax: several threads, the lanes, share the terms of one result.

use super::{MOST_THREADS, Shader};
use crate::program::Value;
use crate::view::View;

#[derive(Clone, Copy)]
pub(crate) enum Reducer {
    Sum,
    Product,
    Max,
    Min,
}

/// A result for each place of `kept`, from the terms that `combined` takes from that place on.
pub(crate) fn reduce(reducer: Reducer, input: Value, kept: &View, combined: &View) -> Shader {
    let terms_adjoin = kept.simplified().axes.last().is_none_or(|inner| inner.stride != 1);
    let mut shader = with_lanes(include_str!("reduce.wgsl"), kept.len(), combined.len(), terms_adjoin);
    shader.line(match reducer {
        Reducer::Sum => "const REDUCER = SUM; const START = 0.0f;",
        Reducer::Product => "const REDUCER = PRODUCT; const START = 1.0f;",
        Reducer::Max => "const REDUCER = MAX; const START = -LARGEST;",
        Reducer::Min => "const REDUCER = MIN; const START = LARGEST;",
    });
    shader.input("input", "f32", input);
    shader.locator("first_term", kept);
    shader.locator("term_offset", combined);
    shader
}

/// The softmax of `beta` times each row, or its logarithm.
pub(crate) fn softmax(input: Value, rows: usize, len: usize, beta: f32, is_logarithm: bool) -> Shader {
    let mut shader = with_lanes(include_str!("softmax.wgsl"), rows, len, true);
    shader.line(format_args!("const IS_LOGARITHM = {is_logarithm};"));
    shader.input("input", "f32", input);
    shader.number("beta", beta);
    shader
}

/// Neighbouring threads get neighbouring elements: terms of one result if those adjoin, or else of different results.
fn with_lanes(source: &str, results: usize, terms: usize, terms_adjoin: bool) -> Shader {
    let most = if terms_adjoin || terms > 4096 { MOST_THREADS } else { 16 };
    let lanes = (terms / 4).clamp(1, most).next_power_of_two();
    let results_per_group = MOST_THREADS / lanes;
    let mut shader = Shader::new(source, 1, MOST_THREADS, results.div_ceil(results_per_group));
    shader.rounds = 3 * terms.div_ceil(lanes) + 32;
    shader.line(include_str!("lanes.wgsl"));
    let lane_stride = if terms_adjoin { 1 } else { results_per_group };
    shader.sizes([("results", results), ("terms", terms), ("lanes", lanes), ("lane_stride", lane_stride)]);
    shader
}
