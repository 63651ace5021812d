//! Softmax of bytes. A byte is one of 256 distances below its row's peak, so LiteRT's exponential becomes a table.

use num_traits::AsPrimitive;
use rulite_cpu::internal::{Multiplier, rounding_shift_right};
use rulite_tensor::{Affine, DType, Element, TensorInfo};

use super::{BATCH_ROWS, in_batches, is_one_over, logarithm, require_quantization};
use crate::Result;
use crate::prepared::Prepared;
use crate::quant::fixed_point::{Fixed32, reciprocal};
use crate::quant::{affine_of, range_of};

/// The integer bits of an exponent, and of a logarithm.
pub(super) const EXPONENT_BITS: u32 = 5;

/// The integer bits of a sum of powers, unless it needs more.
const SUM_BITS: u32 = 12;

/// An entry for each difference between a byte and its row's peak, modulo 256, twice over. The entries for one peak are
/// thus a stretch that the bytes themselves index.
struct Table<E>([E; 512]);

impl<E: Copy> Table<E> {
    /// `entries` go by the distance below the peak, and `rises` says that greater bytes are nearer to it.
    fn new(entries: [E; 256], rises: bool) -> Self {
        Self(std::array::from_fn(|difference| {
            entries[if rises { difference.wrapping_neg() } else { difference } % 256]
        }))
    }

    #[inline(always)]
    fn for_peak(&self, peak: u8) -> &[E] {
        &self.0[usize::from(peak.wrapping_neg())..][..256]
    }
}

struct Tables {
    /// Turns a byte into an unsigned one that grows with its exponent.
    flip: u8,
    /// `i32::MIN` where out of range.
    exponents: Table<i32>,
    /// Fractions.
    powers: Table<u32>,
    /// The powers again, with the integer bits of their sum.
    terms: Table<u32>,
}

impl Tables {
    fn new(beta: f32, input: &TensorInfo) -> Result<Box<Self>> {
        let one = f64::from(1 << (31 - EXPONENT_BITS));
        let step = f64::from(beta.abs()) * f64::from(affine_of("input", input)?.scale) * one;
        let step = Multiplier::new(step.min(i32::MAX.into()));
        let reach = f64::from((1 << EXPONENT_BITS) - 1) * one / 2f64.powi(step.shift);
        let exponents: [i32; 256] =
            std::array::from_fn(
                |distance| if distance as f64 <= reach { step.apply(-(distance as i32)) } else { i32::MIN },
            );
        let powers = exponents.map(|x| if x == i32::MIN { 0 } else { Fixed32::exp_of_nonpositive(x, EXPONENT_BITS) });
        let flip = if input.dtype == DType::I8 { 0x80 } else { 0 } ^ if beta < 0.0 { 0xFF } else { 0 };
        let terms = powers.map(|power| rounding_shift_right(power, SUM_BITS).cast_unsigned());
        let [powers, terms] = [powers.map(i32::cast_unsigned), terms].map(|entries| Table::new(entries, beta >= 0.0));
        Ok(Box::new(Self { flip, exponents: Table::new(exponents, beta >= 0.0), powers, terms }))
    }

    /// Finds what each row's results follow from.
    #[inline(always)]
    fn survey(&self, width: usize, rows: &[u8]) -> Totals {
        // Rows of two, such as a mask's, get a copy whose loops vanish.
        if width == 2 { self.survey_rows(2, rows) } else { self.survey_rows(width, rows) }
    }

    #[inline(always)]
    fn survey_rows(&self, width: usize, rows: &[u8]) -> Totals {
        let mut totals = Totals { peaks: [0; _], sums: [1 << 30; _], integer_bits: [SUM_BITS as i32; _], count: 0 };
        for row in rows.chunks_exact(width) {
            let (mut peak, mut sum) = (0, 0u64);
            for byte in row {
                peak = peak.max(byte ^ self.flip);
            }
            let peak = peak ^ self.flip;
            for &byte in row {
                sum += u64::from(self.terms.for_peak(peak)[usize::from(byte)]);
            }
            let (at, excess) = (totals.count, 33u32.saturating_sub(sum.leading_zeros()));
            (totals.peaks[at], totals.sums[at]) = (peak, (sum >> excess) as i32);
            (totals.integer_bits[at], totals.count) = ((SUM_BITS + excess) as i32, at + 1);
        }
        totals
    }

    /// Writes `result(entry of table, row's number)` for each element.
    #[inline(always)]
    fn finish<E: Copy + Default, U>(
        &self,
        (table, totals): (&Table<E>, &Totals),
        width: usize,
        (input, output): (&[u8], &mut [U]),
        result: impl Fn(E, usize) -> U,
    ) {
        let (peaks, mut entries) = (&totals.peaks[..totals.count], [E::default(); 64]);
        // Rows of two have a loop of their own here too.
        if width == 2 {
            for (row, &peak) in peaks.iter().enumerate() {
                for at in [2 * row, 2 * row + 1] {
                    output[at] = result(table.for_peak(peak)[usize::from(input[at])], row);
                }
            }
            return;
        }
        for (row, &peak) in peaks.iter().enumerate() {
            let (mut bytes, mut results) = (&input[row * width..][..width], &mut output[row * width..][..width]);
            // Looking up apart from the arithmetic leaves that to vectors.
            while bytes.len() >= 16 {
                let len = entries.len().min(bytes.len() / 16 * 16);
                for (entry, &byte) in entries.iter_mut().zip(&bytes[..len]) {
                    *entry = table.for_peak(peak)[usize::from(byte)];
                }
                for (slot, &entry) in results.iter_mut().zip(&entries[..len]) {
                    *slot = result(entry, row);
                }
                (bytes, results) = (&bytes[len..], &mut results[len..]);
            }
            for (slot, &byte) in results.iter_mut().zip(bytes) {
                *slot = result(table.for_peak(peak)[usize::from(byte)], row);
            }
        }
    }

    /// [`finish`](Self::finish) for the powers, compiled only once.
    #[inline(never)]
    fn finish_slowly<U>(
        &self,
        totals: &Totals,
        width: usize,
        rows: (&[u8], &mut [U]),
        result: &dyn Fn(u32, usize) -> U,
    ) {
        self.finish((&self.powers, totals), width, rows, result);
    }
}

/// For each row of a batch: its peak, the sum of its powers, and that sum's integer bits.
struct Totals {
    peaks: [u8; BATCH_ROWS],
    sums: [i32; BATCH_ROWS],
    integer_bits: [i32; BATCH_ROWS],
    count: usize,
}

impl Totals {
    /// A function of each sum and its integer bits. The compiler gives each row a lane.
    #[inline(always)]
    fn each(&self, function: impl Fn(i32, i32) -> i32) -> [i32; BATCH_ROWS] {
        let mut results = [0; BATCH_ROWS];
        for (row, result) in results[..self.count].iter_mut().enumerate() {
            *result = function(self.sums[row], self.integer_bits[row]);
        }
        results
    }
}

/// `U` has the width of the output's elements.
pub(super) fn softmax<U: Element>(beta: f32, input: &TensorInfo, output: &TensorInfo) -> Result<Prepared>
where
    i32: AsPrimitive<U>,
{
    let (tables, [min, max]) = (Tables::new(beta, input)?, range_of(output.dtype)?);
    let (Affine { scale, zero_point }, bits) = (affine_of("output", output)?, 8 * size_of::<U>() as i32);
    let spans_zero_to_one = zero_point == min && is_one_over((1 << bits) as f32, scale);
    in_batches(
        input,
        3,
        #[inline(always)]
        move |width: usize, input: &[u8], output: &mut [U]| {
            let totals = tables.survey(width, input);
            let fractions = totals.each(
                #[inline(always)]
                |sum, integer_bits| reciprocal(sum, integer_bits).0,
            );
            let shifts = totals.each(
                #[inline(always)]
                |sum, integer_bits| reciprocal(sum, integer_bits).1 + 62,
            );
            let (fractions, shifts) = (&fractions, &shifts);
            let share = |power: u32, row: usize| u64::from(fractions[row].cast_unsigned()) * u64::from(power);
            if spans_zero_to_one {
                tables.finish(
                    (&tables.powers, &totals),
                    width,
                    (input, output),
                    #[inline(always)]
                    move |power, row| {
                        // LiteRT rounds the product to 31 bits and then to the output's, and one shift can do both.
                        let shift = (shifts[row] - bits).min(63);
                        let steps = (share(power, row) + (1 << 30) + (1 << (shift - 1))) >> shift;
                        ((steps as i32).min(max - min) + min).as_()
                    },
                );
            } else {
                tables.finish_slowly(&totals, width, (input, output), &|power, row| {
                    let steps = share(power, row) as f64 * (0.5f64.powi(shifts[row]) / f64::from(scale)) + 0.5;
                    (steps as i32).saturating_add(zero_point).min(max).as_()
                });
            }
        },
    )
}

pub(super) fn log_softmax(input: &TensorInfo, output: &TensorInfo) -> Result<Prepared> {
    const FRACTION_BITS: u32 = 4;
    let (tables, [min, max]) = (Tables::new(1.0, input)?, range_of(output.dtype)?);
    require_quantization(output, 1 << FRACTION_BITS, max)?;
    in_batches(
        input,
        4,
        #[inline(always)]
        move |width, input: &[u8], output: &mut [u8]| {
            let totals = tables.survey(width, input);
            #[expect(clippy::redundant_closure, reason = "a function as an argument is not reliably inlined")]
            let log_sums = totals.each(
                #[inline(always)]
                |sum, integer_bits| logarithm::ln(sum, integer_bits),
            );
            tables.finish(
                (&tables.exponents, &totals),
                width,
                (input, output),
                #[inline(always)]
                move |exponent, row| {
                    // The logarithm is not positive, so its magnitude has a bit to spare for rounding away from zero.
                    let magnitude = log_sums[row].max(0).cast_unsigned() + exponent.unsigned_abs();
                    let steps = ((magnitude >> (30 - EXPONENT_BITS - FRACTION_BITS)) + 1) >> 1;
                    (max - steps as i32).max(min) as u8
                },
            );
        },
    )
}
