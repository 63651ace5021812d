//! The GEMM's micro-kernel: a few rows by a few vectors of sums, held in registers along the whole depth.

#[cfg(target_arch = "x86_64")]
mod crossed;
#[cfg(target_arch = "aarch64")]
mod i8mm;
mod order;
mod steps;

pub(super) use self::order::WeightOrder;
use super::product::{Pairs, Quads, Single};
use super::sink::{Columns, FloatSink, IntegerSink, Rows, Sink};
use crate::Isa;
use crate::isa::{dispatch, dispatch_bytes};
use crate::simd::{Simd, opaque};

/// Steps that share one offset, and one turn of the loop, where the input allows.
pub(super) const RUN: usize = 4;

/// The vectors in the widest tile that leaves registers for its operands.
pub(super) const fn widest_tile<S: Simd>(_: S) -> usize {
    S::REGISTERS / 8
}

/// Rows of activations, and one panel of packed weights to multiply them by.
///
/// The activations of row `r` for step `s` are the four bytes at `input + rows[r] + steps[s]`. Offsets describe a
/// convolution's windows as easily as a matrix's rows, and a table of them costs one scalar load a step.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub(super) input: *const u8,
    pub(super) rows: &'a [u32],
    pub(super) steps: &'a [u32],
    /// Whether each [`RUN`] steps follow one another in the input. Fewer may be left at the end.
    pub(super) in_runs: bool,
    /// `vectors` vectors for each step.
    pub(super) weights: *const u8,
    pub(super) vectors: usize,
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    pub(super) order: WeightOrder,
    /// The sink's row for `rows[0]`.
    pub(super) first_row: usize,
    pub(super) columns: Columns,
    /// What to fetch meanwhile, such as the next block's weights. Any address will do.
    pub(super) ahead: *const [u8],
}

impl Block<'_> {
    /// Where the activations of these rows start.
    #[inline(always)]
    fn starts<const R: usize>(&self, offsets: &[u32; R]) -> [*const u8; R] {
        let mut rows = [self.input; R];
        for row in 0..R {
            rows[row] = self.input.wrapping_add(offsets[row] as usize);
        }
        rows
    }
}

/// The fetching of what is needed next.
struct Ahead {
    next: *const u8,
    /// The bytes to move on by for each step.
    pace: usize,
}

impl Ahead {
    #[inline(always)]
    fn fetch<S: Simd>(&mut self, simd: S, steps: usize) {
        simd.prefetch(self.next);
        self.next = self.next.wrapping_add(self.pace * steps);
    }
}

/// A tile's loop along the depth.
trait InnerLoop<S: Simd>: Copy {
    /// Whether the widest tile must do with four rows.
    const IS_CRAMPED: bool = false;

    /// Adds the products of all the block's steps, for the rows at `offsets`.
    ///
    /// # Safety
    /// Those activations are readable, and so are `V` vectors of weights for each step, in this loop's [`WeightOrder`].
    unsafe fn accumulate<const R: usize, const V: usize>(
        self,
        simd: S,
        block: &Block<'_>,
        offsets: &[u32; R],
        ahead: &mut Ahead,
        tile: &mut [[S::I32; V]; R],
    );
}

/// Multiplies a block of floats into a sink.
///
/// # Safety
/// The block's activations are readable, its weights were packed for `isa`, `vectors` is between 1 and [`widest_tile`],
/// and the rows and columns lie within the sink's.
pub(super) unsafe fn multiply_floats(isa: Isa, block: &Block<'_>, sink: &FloatSink<'_>) {
    #[cfg(target_arch = "x86_64")]
    if let (WeightOrder::Crossed, Some(simd)) = (block.order, isa.avx512()) {
        // SAFETY: the weights are in this loop's order, which is only for panels of one vector.
        return unsafe { panel::<_, _, _, 8, 1>(simd, crossed::Crossed(Single), block, sink) };
    }
    // SAFETY: any other floats were packed lane by lane.
    dispatch!(isa, |simd| unsafe { multiply(simd, Single, block, sink) });
}

/// Multiplies a block of bytes into a sink.
///
/// # Safety
/// As for [`multiply_floats`].
pub(super) unsafe fn multiply_bytes(isa: Isa, block: &Block<'_>, sink: &IntegerSink<'_>) {
    /// # Safety
    /// As for `multiply_bytes`, with weights that were packed for `S`.
    #[inline(always)]
    unsafe fn on<S: Simd>(simd: S, block: &Block<'_>, sink: &IntegerSink<'_>) {
        // SAFETY: this is the product that `S` packs bytes for.
        unsafe {
            if const { S::HAS_BYTE_DOT } {
                multiply(simd, Quads, block, sink)
            } else {
                multiply(simd, Pairs, block, sink)
            }
        }
    }
    #[cfg(target_arch = "x86_64")]
    if let (WeightOrder::Crossed, Some(crate::isa::Extension::Avx512Vnni(simd))) = (block.order, isa.extension) {
        // SAFETY: the weights are in this loop's order, which is only for panels of one vector.
        return unsafe { panel::<_, _, _, 8, 1>(simd, crossed::Crossed(Quads), block, sink) };
    }
    #[cfg(target_arch = "aarch64")]
    if let Some((simd, i8mm)) = isa.i8mm() {
        // SAFETY: with these instructions, all bytes are packed in their order.
        return unsafe { multiply(simd, i8mm, block, sink) };
    }
    // SAFETY: the weights were packed for `isa`, whose token this is.
    dispatch_bytes!(isa, |simd| unsafe { on(simd, block, sink) });
}

/// Chooses the tile for the block's width.
///
/// # Safety
/// As for [`multiply_floats`], with weights in `inner`'s order and of its type.
#[inline(always)]
unsafe fn multiply<S: Simd, L: InnerLoop<S>, K: Sink>(simd: S, inner: L, block: &Block<'_>, sink: &K) {
    // SAFETY: `vectors` is between 1 and `widest_tile`, so each arm's `V` equals it.
    unsafe {
        if const { S::REGISTERS >= 32 } {
            match block.vectors {
                4 if const { L::IS_CRAMPED } => panel::<S, L, K, 4, 4>(simd, inner, block, sink),
                4 => panel::<S, L, K, 6, 4>(simd, inner, block, sink),
                // To multiply by lane, each row needs one more register. Integer sums need some for their corrections.
                3 if const { S::MULTIPLIES_BY_LANE || K::IS_INTEGER } => {
                    panel::<S, L, K, 6, 3>(simd, inner, block, sink)
                }
                3 => panel::<S, L, K, 8, 3>(simd, inner, block, sink),
                2 => panel::<S, L, K, 8, 2>(simd, inner, block, sink),
                _ => panel::<S, L, K, 8, 1>(simd, inner, block, sink),
            }
        } else if const { S::IS_VIRTUAL } {
            // Each row's activations stay in a register for a whole step.
            match block.vectors {
                2 => panel::<S, L, K, 4, 2>(simd, inner, block, sink),
                _ => panel::<S, L, K, 5, 1>(simd, inner, block, sink),
            }
        } else {
            match block.vectors {
                2 => panel::<S, L, K, 6, 2>(simd, inner, block, sink),
                _ => panel::<S, L, K, 8, 1>(simd, inner, block, sink),
            }
        }
    }
}

/// Covers the rows with tiles of `R`, and what is left with smaller ones.
///
/// # Safety
/// As for [`multiply`], and the block has `V` vectors.
#[inline(always)]
unsafe fn panel<S: Simd, L: InnerLoop<S>, K: Sink, const R: usize, const V: usize>(
    simd: S,
    inner: L,
    block: &Block<'_>,
    sink: &K,
) {
    // SAFETY: each call starts where the last one stopped, within the block's rows.
    unsafe {
        let mut done = tiles::<S, L, K, R, V>(simd, inner, block, sink, 0);
        // Float sums wait for one another, so a tile of one row takes as long as one of four.
        if const { !K::IS_INTEGER && V <= 2 } {
            done = tiles::<S, L, K, 5, V>(simd, inner, block, sink, done);
        }
        done = tiles::<S, L, K, 4, V>(simd, inner, block, sink, done);
        if const { !K::IS_INTEGER && V <= 2 } {
            done = tiles::<S, L, K, 3, V>(simd, inner, block, sink, done);
        }
        done = tiles::<S, L, K, 2, V>(simd, inner, block, sink, done);
        tiles::<S, L, K, 1, V>(simd, inner, block, sink, done);
    }
}

/// Computes as many whole tiles as fit after the first `done` rows, and returns how many rows are done then.
///
/// # Safety
/// As for [`panel`].
#[inline(always)]
unsafe fn tiles<S: Simd, L: InnerLoop<S>, K: Sink, const R: usize, const V: usize>(
    simd: S,
    inner: L,
    block: &Block<'_>,
    sink: &K,
    done: usize,
) -> usize {
    let (groups, rest) = block.rows[done..].as_chunks::<R>();
    if !groups.is_empty() {
        // Each size of tile is a function of its own, so that each has all the registers.
        simd.enter(
            #[inline(always)]
            || {
                let (block, sink) = (*block, *sink);
                // All tiles of the first size fetch together, at an even pace.
                let mut ahead = Ahead { next: block.weights, pace: 0 };
                if done == 0 && !block.ahead.is_empty() {
                    let pace = block.ahead.len().div_ceil((groups.len() * block.steps.len()).max(1));
                    ahead = Ahead { next: block.ahead.cast(), pace: pace.min(32) };
                }
                // SAFETY: each group is `R` of the block's rows, and `first` is its row in the sink.
                unsafe {
                    let (start, mut first) = (sink.start(simd, block.columns), block.first_row + done);
                    for rows in groups {
                        let mut tile = [start; R];
                        sink.adjust(simd, &mut tile, first, block.columns);
                        inner.accumulate::<R, V>(simd, &block, rows, &mut ahead, &mut tile);
                        sink.finish(simd, tile, Rows { first, pitch: 1 }, block.columns);
                        first = opaque(first + R);
                    }
                }
            },
        );
    }
    block.rows.len() - rest.len()
}
