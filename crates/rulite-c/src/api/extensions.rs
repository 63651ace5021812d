//! rulite's own options
//!
//! LiteRT has none of these. Past a limit, allocating or running fails with a message that names its function.

use rulite::Arithmetic;

use super::options::{TfLiteInterpreterOptions, edit};

/// Whether quantized operators round bit for bit as LiteRT's reference kernels do. They do not by default.
#[unsafe(no_mangle)]
extern "C" fn RuliteInterpreterOptionsSetExactArithmetic(options: Option<&mut TfLiteInterpreterOptions>, exact: bool) {
    edit(options, |options| options.arithmetic = if exact { Arithmetic::Exact } else { Arithmetic::default() });
}

/// The most bytes for an interpreter's tensors, without the weights: 16 GiB by default.
#[unsafe(no_mangle)]
extern "C" fn RuliteInterpreterOptionsSetMemoryLimit(options: Option<&mut TfLiteInterpreterOptions>, bytes: usize) {
    edit(options, |options| options.limits = options.limits.with_memory(bytes));
}

/// How many times larger than the weights and inputs a step of over 128 MiB may be: 20,000 by default.
#[unsafe(no_mangle)]
extern "C" fn RuliteInterpreterOptionsSetGrowthLimit(options: Option<&mut TfLiteInterpreterOptions>, factor: usize) {
    edit(options, |options| options.limits = options.limits.with_growth(factor));
}

/// The most dimensions of a tensor: 32 by default.
#[unsafe(no_mangle)]
extern "C" fn RuliteInterpreterOptionsSetRankLimit(options: Option<&mut TfLiteInterpreterOptions>, rank: usize) {
    edit(options, |options| options.limits = options.limits.with_rank(rank));
}

/// How deep subgraphs may call one another: 32 by default. Each level takes some of the thread's stack.
#[unsafe(no_mangle)]
extern "C" fn RuliteInterpreterOptionsSetNestingLimit(options: Option<&mut TfLiteInterpreterOptions>, depth: usize) {
    edit(options, |options| options.limits = options.limits.with_nesting(depth));
}
