//! A block's windows as rows of small signed bytes, and the lists of what did not fit them.

use super::Clipped;
use crate::linear::gemm::MANY_ROWS;
use crate::linear::sink::IntegerSink;
use crate::reduce::fold::first_lanes;
use crate::simd::{Floats, Ints, Simd, opaque, unrolled};

/// The rows of a tile.
pub(super) const ROWS: usize = 4;

/// The tiles from which the whole band's excess is told.
const SAMPLED_TILES: usize = 4;

/// A group's first step, and the eighths of its activations.
pub(super) type Excess = [i32; 3];

/// A row's center is the nearest in this range to its zero point. Zeros then fit in groups of this many steps, and leave
/// the most room to the other side.
pub(super) const fn centers(group: usize) -> [u8; 2] {
    let margin = (127 / (2 * group)) as u8;
    [margin, 255 - margin]
}

pub(super) struct Staged<'a> {
    pub(super) rows: usize,
    pitch: usize,
    activations: &'a mut [i32],
    /// Tile after tile, the next excess of each of its rows. A row that has no more has zeros.
    excess: &'a mut [[Excess; ROWS]],
    /// Where each tile's starts, and the last one's ends.
    starts: [u32; MANY_ROWS / ROWS + 1],
    /// For each row, what the weights' being raised, and their zero point, add to its sums.
    pub(super) terms: [i32; MANY_ROWS],
}

impl<'a> Staged<'a> {
    pub(super) fn new(activations: &'a mut [i32], excess: &'a mut [[Excess; ROWS]], pitch: usize) -> Self {
        Self { rows: 0, pitch, activations, excess, starts: [0; _], terms: [0; _] }
    }

    /// A tile's rows and its excess.
    #[inline(always)]
    pub(super) fn tile(&self, index: usize) -> (*const i32, &[[Excess; ROWS]]) {
        let excess = &self.excess[self.starts[index] as usize..self.starts[index + 1] as usize];
        (self.activations.as_ptr().wrapping_add(index * ROWS * self.pitch), excess)
    }

    /// Stages the windows at these of the GEMM's offsets, which are the sink's rows from `first` on: as many tiles as the
    /// lists have room for. `flip` makes the input's bytes unsigned. It gives up if a band starts with too much excess.
    #[inline(always)]
    pub(super) fn fill<S: Simd, const G: usize>(
        &mut self,
        simd: S,
        plan: &Clipped,
        (input, flip): (&[u8], u8),
        offsets: &[u32],
        (sink, first): (&IntegerSink<'_>, usize),
    ) -> bool {
        let (raise, pitch, mut end) = (128 + plan.direct.packing.zero_point(), self.pitch, 0);
        self.rows = 0;
        for (index, offsets) in offsets.chunks(ROWS).enumerate() {
            let Some(list) = self.excess.get_mut(end..end + plan.steps) else { break };
            let (mut windows, mut centers) = ([0; ROWS], [0; ROWS]);
            for row in 0..ROWS {
                // Spare rows repeat the last. The GEMM's offsets are for activations of two bytes.
                let real = row.min(offsets.len() - 1);
                (windows[row], centers[row]) =
                    (offsets[real] as usize / 2, sink.input_offset(first + self.rows + real));
            }
            let rows = &mut self.activations[self.rows * pitch..][..ROWS * pitch];
            let mut tile = Tile { rows, pitch, centers, flip, list, listed: [0; ROWS], longest: 0 };
            let mut sums = [simd.splat_int(0); ROWS];
            for (segment, start) in plan.direct.segment_starts().enumerate() {
                let mut segments = [input.as_ptr(); ROWS];
                for row in 0..ROWS {
                    segments[row] = input[windows[row] + start / 2..][..4 * plan.segment_steps].as_ptr();
                }
                let (step, whole) = (segment * plan.segment_steps, plan.segment_steps / S::LANES * S::LANES);
                // SAFETY: the segments were just cut to their steps, and the pitch leaves room for whole vectors of each.
                unsafe {
                    for at in (0..whole / S::LANES).map(|vector| opaque(vector * S::LANES)) {
                        tile.take::<S, G>(simd, segments, [at, S::LANES], step, &mut sums);
                    }
                    if whole < plan.segment_steps {
                        tile.take::<S, G>(simd, segments, [whole, plan.segment_steps - whole], step, &mut sums);
                    }
                }
            }
            end += tile.longest;
            for (term, sums) in self.terms[self.rows..][..ROWS].iter_mut().zip(sums) {
                *term = sums.sum().wrapping_mul(raise);
            }
            (self.starts[index + 1], self.rows) = (end as u32, self.rows + offsets.len());
            if first == 0 && index < SAMPLED_TILES && 2 * end > (SAMPLED_TILES + index + 1) * plan.affordable[G - 1] {
                return false;
            }
        }
        true
    }
}

/// One tile's rows while they are staged.
struct Tile<'a> {
    rows: &'a mut [i32],
    pitch: usize,
    centers: [u8; ROWS],
    flip: u8,
    /// Its excess: how much each row has, and the most that any has.
    list: &'a mut [[Excess; ROWS]],
    listed: [usize; ROWS],
    longest: usize,
}

impl Tile<'_> {
    /// Stages `count` steps from `at` on, of a segment that starts at step `first`, and adds them to each row's sums.
    ///
    /// # Safety
    /// Those steps, at most a vector, are readable in each segment. Each row has room for a whole vector of them.
    #[inline(always)]
    unsafe fn take<S: Simd, const G: usize>(
        &mut self,
        simd: S,
        segments: [*const u8; ROWS],
        [at, count]: [usize; 2],
        first: usize,
        sums: &mut [S::I32; ROWS],
    ) {
        let (flips, mut unfit) = (i32::from_ne_bytes([self.flip; 4]), 0);
        unrolled::<ROWS>(
            #[inline(always)]
            |row| {
                // SAFETY: the steps are readable.
                let mut bytes =
                    unsafe { simd.read(segments[row].cast::<i32>().add(at), count) } ^ simd.splat_int(flips);
                if count < S::LANES {
                    let centers = simd.splat_int(i32::from_ne_bytes([self.centers[row]; 4]));
                    bytes = first_lanes(simd, count, bytes.as_floats(), centers.as_floats()).as_ints();
                }
                let ([centered, pairs], lanes) = simd.center_bytes::<G>(bytes, self.centers[row]);
                // SAFETY: the row has room.
                unsafe { simd.write(centered, self.rows.as_mut_ptr().add(row * self.pitch + first + at), S::LANES) };
                (sums[row], unfit) =
                    (sums[row].add_dot_i16(pairs, simd.splat_int(0x0001_0001)), unfit | lanes << (row * S::LANES));
            },
        );
        // A group's lanes all have their bit set.
        unfit &= u32::MAX / ((1 << G) - 1);
        while unfit != 0 {
            let bit = unfit.trailing_zeros() as usize;
            self.split::<G>(bit / S::LANES % ROWS, first + at + bit % S::LANES);
            unfit &= unfit - 1;
        }
    }

    /// Leaves a group only its lowest bits, and lists the rest.
    #[inline(always)]
    fn split<const G: usize>(&mut self, row: usize, step: usize) {
        const TOPS: i32 = 0x8080_8080_u32 as i32;
        let (centers, mut entry) = (i32::from_ne_bytes([self.centers[row]; 4]), [step as i32, 0, 0]);
        // With each byte's top bit kept apart, none borrows from its neighbour or carries into it.
        let difference = |a: i32, b: i32, mask: i32| ((a & mask) | TOPS).wrapping_sub(b & mask) ^ TOPS;
        for (staged, eighths) in self.rows[row * self.pitch + step..][..G].iter_mut().zip(&mut entry[1..]) {
            let bytes = (*staged & !TOPS).wrapping_add(centers & !TOPS) ^ ((*staged ^ centers) & TOPS);
            (*staged, *eighths) =
                (difference(bytes, centers, 0x0707_0707), difference(bytes >> 3, centers >> 3, 0x1F1F_1F1F));
        }
        if self.listed[row] == self.longest {
            (self.list[self.longest], self.longest) = ([[0; 3]; ROWS], self.longest + 1);
        }
        self.list[self.listed[row]][row] = entry;
        self.listed[row] += 1;
    }
}
