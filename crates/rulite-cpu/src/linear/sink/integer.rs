//! Zero points and bias, and then plain sums, bytes or floats.

use rulite_tensor::Affine;

use super::{Columns, Destination, FloatSink, Rows, Sink};
use crate::linear::operands::{Finish, IntegerStage};
use crate::linear::requantize::{ByteRange, TileFactors, scale_down};
use crate::simd::{Floats, Ints, Simd};

/// Tiles multiply stored bytes, so zero points are taken out here:
/// `sum (a - za)(w - zw) = sum a w - za sum (w - zw) - zw sum a`.
#[derive(Clone, Copy)]
pub(in crate::linear) struct IntegerSink<'a> {
    out: Destination,
    bias: &'a [i32],
    /// `sum (w - zw)` for each channel, or nothing if the kernel has taken `za` out by itself.
    weight_sums: &'a [i32],
    /// `zw sum a` for each row from `first_term` on, or nothing if `zw` is zero.
    pub(in crate::linear) row_terms: &'a [i32],
    pub(in crate::linear) first_term: usize,
    /// One for all rows, or one for each.
    inputs: &'a [Affine],
    flip: u8,
    /// The tiles' product takes from each unsigned byte whichever number in this range is nearest to the zero point.
    input_offsets: [u8; 2],
    output: IntegerOutput<'a>,
}

#[derive(Clone, Copy)]
enum IntegerOutput<'a> {
    Sums,
    Bytes(TileFactors<'a>, ByteRange),
    Floats(&'a [f32], FloatSink<'a>),
}

impl<'a> IntegerSink<'a> {
    /// A sink for the band that starts at `first_pixel`. It writes plain sums for a requantizer that it cannot apply.
    #[inline(always)]
    pub(in crate::linear) fn new(stage: &IntegerStage<'a>, out: Destination, first_pixel: usize) -> Self {
        let output = match stage.finish {
            Finish::Sums => IntegerOutput::Sums,
            Finish::Requantize(requantizer) => requantizer
                .for_tiles()
                .map_or(IntegerOutput::Sums, |factors| IntegerOutput::Bytes(factors, requantizer.range)),
            Finish::Dequantize { scales, then } => {
                IntegerOutput::Floats(scales, FloatSink::new(&then, out, first_pixel))
            }
        };
        let inputs = if stage.inputs.len() > 1 { &stage.inputs[first_pixel..] } else { stage.inputs };
        Self { bias: stage.bias, inputs, flip: stage.flip(), output, ..Self::plain(out) }
    }

    /// A sink that writes the sums of the stored bytes.
    #[inline(always)]
    pub(in crate::linear) fn plain(out: Destination) -> Self {
        let (inputs, output) = (&[Affine { scale: 1.0, zero_point: 0 }], IntegerOutput::Sums);
        Self {
            out,
            bias: &[],
            weight_sums: &[],
            row_terms: &[],
            first_term: 0,
            inputs,
            flip: 0,
            input_offsets: [0; 2],
            output,
        }
    }

    /// The same, with each channel's `sum (w - zw)`, for tiles that take one of `input_offsets` from each unsigned byte.
    #[inline(always)]
    pub(in crate::linear) fn with_weight_sums(self, weight_sums: &'a [i32], input_offsets: [u8; 2]) -> Self {
        Self { weight_sums, input_offsets, ..self }
    }

    /// What turns a byte of input into an unsigned one.
    #[inline(always)]
    pub(in crate::linear) fn flip(&self) -> u8 {
        self.flip
    }

    /// The quantization of a row's input, as tiles read it.
    #[inline(always)]
    pub(in crate::linear) fn input(&self, row: usize) -> Affine {
        let input = self.inputs[row.min(self.inputs.len() - 1)];
        Affine {
            zero_point: i32::from(input.zero_point as u8 ^ self.flip) - i32::from(self.input_offset(row)),
            ..input
        }
    }

    /// What tiles take from each unsigned byte of a row.
    #[inline(always)]
    pub(in crate::linear) fn input_offset(&self, row: usize) -> u8 {
        let zero_point = self.inputs[row.min(self.inputs.len() - 1)].zero_point as u8 ^ self.flip;
        zero_point.max(self.input_offsets[0]).min(self.input_offsets[1])
    }

    /// # Safety
    /// As for [`Sink::finish`]; the output is bytes, and `factors` has all channels.
    #[inline(always)]
    unsafe fn write_bytes<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        mut tile: [[S::I32; V]; R],
        (rows, columns): (Rows, Columns),
        (factors, range): (TileFactors<'_>, ByteRange),
    ) {
        match factors {
            TileFactors::Fractions(factors) => {
                // SAFETY: the factors have all channels.
                let factors: [_; V] = unsafe { columns.read(simd, factors) };
                for lanes in &mut tile {
                    for vector in 0..V {
                        lanes[vector] = (lanes[vector].to_floats() * factors[vector].as_floats()).round_in_range();
                    }
                }
            }
            TileFactors::FixedPoint(mantissas, shifts) => {
                // SAFETY: the factors have all channels.
                let [mantissas, shifts]: [[_; V]; 2] =
                    unsafe { [columns.read(simd, mantissas), columns.read(simd, shifts)] };
                for lanes in &mut tile {
                    for vector in 0..V {
                        lanes[vector] = scale_down(simd, lanes[vector], mantissas[vector], shifts[vector]);
                    }
                }
            }
        }
        let starts = self.out.starts::<u8, R>(rows, columns);
        if V == 3 && columns.last.is_multiple_of(4) {
            // A spare quarter costs less than writing each vector by itself.
            for row in 0..R {
                let lanes = [tile[row][0], tile[row][V / 2], tile[row][V - 1], tile[row][V - 1]];
                let bytes = simd.narrow_to_bytes(lanes, range.zero_point, range.bounds) ^ simd.splat_int(range.flips());
                // SAFETY: the tile lies within the output, and these are the row's own columns.
                unsafe { simd.write(bytes, starts[row].cast::<i32>(), (2 * S::LANES + columns.last) / 4) };
            }
            return;
        }
        let write = {
            #[inline(always)]
            // SAFETY: the tile lies within the output, and the calls below name only fours that it has.
            |four: usize| unsafe { self.write_four(simd, &tile, four, (&starts, rows.pitch, columns), range) }
        };
        // A loop would stay rolled, and send the whole tile through memory.
        const { assert!(R * V <= 24) };
        write(0);
        if const { R * V > 4 } {
            write(1);
        }
        if const { R * V > 8 } {
            write(2);
        }
        if const { R * V > 12 } {
            write(3);
        }
        if const { R * V > 16 } {
            write(4);
        }
        if const { R * V > 20 } {
            write(5);
        }
    }

    /// Narrows the `four`-th four of a tile's vectors, counted row by row, to one vector of bytes, and writes it.
    ///
    /// # Safety
    /// The tile has such a vector. Its `columns` are writable at each of the rows' `starts`, which are `pitch` rows apart.
    #[inline(always)]
    unsafe fn write_four<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        tile: &[[S::I32; V]; R],
        four: usize,
        (starts, pitch, columns): (&[*mut u8; R], usize, Columns),
        range: ByteRange,
    ) {
        let (tile, first, last) = (tile.as_flattened(), 4 * four, R * V - 1);
        let lanes = [tile[first], tile[last.min(first + 1)], tile[last.min(first + 2)], tile[last.min(first + 3)]];
        let bytes = simd.narrow_to_bytes(lanes, range.zero_point, range.bounds) ^ simd.splat_int(range.flips());
        // SAFETY: each write covers just the columns of these four vectors.
        unsafe {
            if V == 4 && columns.last == S::LANES {
                simd.write(bytes, starts[four].cast::<i32>(), S::LANES);
            } else if self.out.stride * pitch == V * S::LANES && columns.last == S::LANES && first + 3 <= last {
                // The tile spans whole rows, so its bytes are one run.
                simd.write(bytes, starts[0].add(first * S::LANES).cast::<i32>(), S::LANES);
            } else if V == 2 && columns.last == S::LANES {
                // With a constant count, each row's two writes become one.
                for quarter in 0..4 {
                    if first + quarter <= last {
                        let to = starts[(first + quarter) / V].add(quarter % V * S::LANES);
                        simd.write_quarter(bytes, quarter, to, S::LANES);
                    }
                }
            } else {
                for quarter in 0..4 {
                    if first + quarter <= last {
                        let (row, vector) = ((first + quarter) / V, (first + quarter) % V);
                        let to = starts[row].add(vector * S::LANES);
                        simd.write_quarter(bytes, quarter, to, columns.count::<S, V>(vector));
                    }
                }
            }
        }
    }
}

impl Sink for IntegerSink<'_> {
    const IS_INTEGER: bool = true;

    #[inline(always)]
    unsafe fn start<S: Simd, const V: usize>(&self, simd: S, columns: Columns) -> [S::I32; V] {
        let mut start =
            // SAFETY: a bias has all channels.
            if self.bias.is_empty() { [simd.splat_int(0); V] } else { unsafe { columns.read(simd, self.bias) } };
        if self.inputs.len() == 1 && !self.weight_sums.is_empty() {
            // SAFETY: so do the weights' sums.
            let sums: [_; V] = unsafe { columns.read(simd, self.weight_sums) };
            for vector in 0..V {
                start[vector] = start[vector] - simd.splat_int(self.input(0).zero_point) * sums[vector];
            }
        }
        start
    }

    #[inline(always)]
    unsafe fn adjust<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        tile: &mut [[S::I32; V]; R],
        row: usize,
        columns: Columns,
    ) {
        if !self.row_terms.is_empty() {
            let terms = &self.row_terms[row - self.first_term..][..R];
            for index in 0..R {
                for lanes in &mut tile[index] {
                    *lanes = *lanes - simd.splat_int(terms[index]);
                }
            }
        }
        if self.inputs.len() > 1 && !self.weight_sums.is_empty() {
            // SAFETY: the weights' sums have all channels.
            let sums: [_; V] = unsafe { columns.read(simd, self.weight_sums) };
            for (index, lanes) in tile.iter_mut().enumerate() {
                let zero_point = simd.splat_int(self.input(row + index).zero_point);
                for vector in 0..V {
                    lanes[vector] = lanes[vector] - zero_point * sums[vector];
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn finish<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        mut tile: [[S::I32; V]; R],
        rows: Rows,
        columns: Columns,
    ) {
        // SAFETY: the tile lies within the band's output, and factors and scales have all channels.
        unsafe {
            match &self.output {
                IntegerOutput::Sums => self.out.write(simd, tile, rows, columns),
                IntegerOutput::Bytes(factors, range) => {
                    self.write_bytes(simd, tile, (rows, columns), (*factors, *range))
                }
                IntegerOutput::Floats(scales, then) => {
                    let (scales, bias): ([_; V], [_; V]) = (columns.read(simd, scales), then.start(simd, columns));
                    for (index, lanes) in tile.iter_mut().enumerate() {
                        let input_scale = simd.splat(self.input(rows.first + index).scale);
                        for vector in 0..V {
                            let scale = input_scale * scales[vector].as_floats();
                            lanes[vector] =
                                lanes[vector].to_floats().mul_add(scale, bias[vector].as_floats()).as_ints();
                        }
                    }
                    then.finish(simd, tile, rows, columns);
                }
            }
        }
    }
}
