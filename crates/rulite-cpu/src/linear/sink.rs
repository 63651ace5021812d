//! The ends of a tile: where its sums start, and how they leave the registers.

use rulite_tensor::Affine;

use super::requantize::{ByteRange, TileFactors, scale_down};
use super::{Finish, FloatStage, IntegerStage, Residual};
use crate::simd::{Floats, Ints, Lane, Simd};

/// The columns of a tile: some whole vectors, and then one of `last` lanes.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub(super) first: usize,
    pub(super) last: usize,
}

impl Columns {
    /// The columns in one of `V` vectors.
    #[inline(always)]
    fn count<S: Simd, const V: usize>(self, vector: usize) -> usize {
        if vector + 1 < V { S::LANES } else { self.last }
    }

    /// These columns of a row that has all channels.
    ///
    /// # Safety
    /// `row` reaches to the end of the columns.
    #[inline(always)]
    unsafe fn read<S: Simd, T: Lane, const V: usize>(self, simd: S, row: &[T]) -> [S::I32; V] {
        let mut lanes = [simd.splat_int(0); V];
        for vector in 0..V {
            // SAFETY: the caller vouches for these columns.
            lanes[vector] =
                unsafe { simd.read(row.as_ptr().add(self.first + vector * S::LANES), self.count::<S, V>(vector)) };
        }
        lanes
    }
}

/// The rows of a tile: `first`, and then every `pitch`-th.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) first: usize,
    pub(super) pitch: usize,
}

/// A matrix in memory, perhaps shared with threads that write other columns.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    /// The address of row 0, column 0, whether or not that column is there.
    pub(super) origin: *mut u8,
    /// The elements from one row to the next.
    pub(super) stride: usize,
}

impl Destination {
    /// Where each of a tile's rows starts.
    #[inline(always)]
    fn starts<T, const R: usize>(self, rows: Rows, columns: Columns) -> [*mut T; R] {
        let mut starts = [self.origin.cast::<T>().wrapping_add(rows.first * self.stride + columns.first); R];
        for row in 1..R {
            starts[row] = starts[row - 1].wrapping_add(rows.pitch * self.stride);
        }
        starts
    }

    /// # Safety
    /// The tile lies within the matrix, whose elements are 32 bits wide.
    #[inline(always)]
    unsafe fn write<S: Simd, const R: usize, const V: usize>(
        self,
        simd: S,
        tile: [[S::I32; V]; R],
        rows: Rows,
        columns: Columns,
    ) {
        let starts = self.starts::<i32, R>(rows, columns);
        for row in 0..R {
            for vector in 0..V {
                // SAFETY: the caller vouches for the tile.
                unsafe {
                    simd.write(tile[row][vector], starts[row].add(vector * S::LANES), columns.count::<S, V>(vector))
                };
            }
        }
    }
}

/// Takes the tiles of one band. Rows count from the band's first pixel.
///
/// # Safety
/// Each method needs its rows and columns to lie within the band and the layer that the sink was made for.
pub(super) trait Sink: Copy {
    /// What every row's sums start from.
    unsafe fn start<S: Simd, const V: usize>(&self, simd: S, columns: Columns) -> [S::I32; V];

    /// Corrects the starting sums of each row, from `row` on.
    #[inline(always)]
    unsafe fn adjust<S: Simd, const R: usize, const V: usize>(
        &self,
        _: S,
        _tile: &mut [[S::I32; V]; R],
        _row: usize,
        _: Columns,
    ) {
    }

    /// Turns the sums into output.
    unsafe fn finish<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        tile: [[S::I32; V]; R],
        rows: Rows,
        columns: Columns,
    );
}

#[derive(Clone, Copy)]
pub(super) enum AnySink<'a> {
    Float(FloatSink<'a>),
    Integer(IntegerSink<'a>),
}

#[derive(Clone, Copy)]
pub(super) struct FloatSink<'a> {
    out: Destination,
    bias: &'a [f32],
    /// A matrix to add, whose stride is also its width.
    addend: Option<Destination>,
    slopes: &'a [f32],
    bounds: Option<[f32; 2]>,
}

impl<'a> FloatSink<'a> {
    /// A sink for the band that starts at `first_pixel` of the whole output.
    pub(super) fn new(stage: &FloatStage<'a>, out: Destination, first_pixel: usize) -> Self {
        let addend = match stage.residual {
            Residual::None => None,
            Residual::Output => Some(out),
            Residual::Tensor { values, channels } => Some(Destination {
                origin: values[first_pixel * channels..].as_ptr().cast_mut().cast(),
                stride: channels,
            }),
        };
        let bounds = Some(stage.bounds).filter(|&bounds| bounds != FloatStage::default().bounds);
        Self { out, bias: stage.bias, addend, slopes: stage.slopes, bounds }
    }

    /// The sink for one block of the depth: partial sums wait in the output between blocks.
    pub(super) fn for_block(mut self, is_first: bool, is_last: bool) -> Self {
        if !is_first {
            (self.bias, self.addend) = (&[], Some(self.out));
        }
        if !is_last {
            (self.slopes, self.bounds) = (&[], None);
        }
        self
    }
}

impl Sink for FloatSink<'_> {
    #[inline(always)]
    unsafe fn start<S: Simd, const V: usize>(&self, simd: S, columns: Columns) -> [S::I32; V] {
        // SAFETY: a bias has all channels.
        if self.bias.is_empty() { [simd.splat_int(0); V] } else { unsafe { columns.read(simd, self.bias) } }
    }

    #[inline(always)]
    unsafe fn finish<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        mut tile: [[S::I32; V]; R],
        rows: Rows,
        columns: Columns,
    ) {
        if let Some(addend) = self.addend {
            let starts = addend.starts::<f32, R>(rows, columns);
            for vector in 0..V {
                let count =
                    columns.count::<S, V>(vector).min(addend.stride.saturating_sub(columns.first + vector * S::LANES));
                for row in 0..R {
                    // SAFETY: the addend has the band's rows, and `count` stops at its width.
                    let addend = unsafe { simd.read(starts[row].wrapping_add(vector * S::LANES), count) };
                    tile[row][vector] = (tile[row][vector].as_floats() + addend.as_floats()).as_ints();
                }
            }
        }
        if !self.slopes.is_empty() {
            // SAFETY: slopes have all channels.
            let slopes: [_; V] = unsafe { columns.read(simd, self.slopes) };
            for lanes in &mut tile {
                for vector in 0..V {
                    let x = lanes[vector].as_floats();
                    lanes[vector] =
                        S::F32::select(x.less_than(simd.splat(0.0)), x * slopes[vector].as_floats(), x).as_ints();
                }
            }
        }
        if let Some([min, max]) = self.bounds {
            for lanes in tile.as_flattened_mut() {
                *lanes = lanes.as_floats().clamp(simd.splat(min), simd.splat(max)).as_ints();
            }
        }
        // SAFETY: the caller vouches for the tile.
        unsafe { self.out.write(simd, tile, rows, columns) };
    }
}

/// Tiles multiply stored bytes, so zero points are taken out here:
/// `sum (a - za)(w - zw) = sum a w - za sum (w - zw) - zw sum a`.
#[derive(Clone, Copy)]
pub(super) struct IntegerSink<'a> {
    out: Destination,
    bias: &'a [i32],
    /// `sum (w - zw)` for each channel, or nothing if the kernel has taken `za` out by itself.
    pub(super) weight_sums: &'a [i32],
    /// `zw sum a` for each row from `first_term` on, or nothing if `zw` is zero.
    pub(super) row_terms: &'a [i32],
    pub(super) first_term: usize,
    /// One for all rows, or one for each.
    inputs: &'a [Affine],
    flip: u8,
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
    pub(super) fn new(stage: &IntegerStage<'a>, out: Destination, first_pixel: usize) -> Self {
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
    pub(super) fn plain(out: Destination) -> Self {
        let (inputs, output) = (&[Affine { scale: 1.0, zero_point: 0 }], IntegerOutput::Sums);
        Self { out, bias: &[], weight_sums: &[], row_terms: &[], first_term: 0, inputs, flip: 0, output }
    }

    /// The same, with each channel's `sum (w - zw)`.
    pub(super) fn with_weight_sums(self, weight_sums: &'a [i32]) -> Self {
        Self { weight_sums, ..self }
    }

    /// The quantization of a row's input, in unsigned bytes.
    #[inline(always)]
    pub(super) fn input(&self, row: usize) -> Affine {
        let input = self.inputs[row.min(self.inputs.len() - 1)];
        Affine { zero_point: (input.zero_point as u8 ^ self.flip).into(), ..input }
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
                        lanes[vector] = (lanes[vector].to_floats() * factors[vector].as_floats()).round_to_ints();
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
        let (tile, starts) = (tile.as_flattened(), self.out.starts::<u8, R>(rows, columns));
        for four in 0..(R * V).div_ceil(4) {
            let (first, last) = (4 * four, R * V - 1);
            let lanes = [tile[first], tile[last.min(first + 1)], tile[last.min(first + 2)], tile[last.min(first + 3)]];
            let bytes = simd.narrow_to_bytes(lanes, range.zero_point, range.bounds) ^ simd.splat_int(range.flips());
            // SAFETY: the caller vouches for the tile, and each write covers just its own columns.
            unsafe {
                if V == 4 && columns.last == S::LANES {
                    simd.write(bytes, starts[four].cast::<i32>(), S::LANES);
                } else if self.out.stride * rows.pitch == V * S::LANES && columns.last == S::LANES && first + 3 <= last
                {
                    // The tile spans whole rows, so its bytes are one run.
                    simd.write(bytes, starts[0].add(first * S::LANES).cast::<i32>(), S::LANES);
                } else {
                    for quarter in 0..4 {
                        if first + quarter <= last {
                            let (row, vector) = ((first + quarter) / V, (first + quarter) % V);
                            simd.write_quarter(
                                bytes,
                                quarter,
                                starts[row].add(vector * S::LANES),
                                columns.count::<S, V>(vector),
                            );
                        }
                    }
                }
            }
        }
    }
}

impl Sink for IntegerSink<'_> {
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
        // SAFETY: the caller vouches for the tile, and factors and scales have all channels.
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
