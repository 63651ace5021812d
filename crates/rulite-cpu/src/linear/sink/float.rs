//! Bias, residual, slopes and clamp.

use super::{Columns, Destination, Rows, Sink};
use crate::linear::operands::{FloatStage, Residual};
use crate::simd::{Floats, Ints, MAX_LANES, Simd, unrolled};

#[derive(Clone, Copy)]
pub(in crate::linear) struct FloatSink<'a> {
    out: Destination,
    bias: &'a [f32],
    /// A matrix to add, whose stride is also its width.
    addend: Option<Destination>,
    slopes: &'a [f32],
    bounds: Option<[f32; 2]>,
}

impl<'a> FloatSink<'a> {
    /// A sink for the band that starts at `first_pixel` of the whole output.
    #[inline(always)]
    pub(in crate::linear) fn new(stage: &FloatStage<'a>, out: Destination, first_pixel: usize) -> Self {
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

    /// The sink, without its bias, whose one row is the pixels from `first` on. `None` if it treats their channels apart.
    #[inline(always)]
    pub(in crate::linear) fn side_by_side(self, first: usize, channels: usize) -> Option<Self> {
        let onward = |matrix: Destination| Destination {
            origin: matrix.origin.wrapping_add(4 * first * channels),
            stride: MAX_LANES,
        };
        let is_alike = self.slopes.is_empty() && self.addend.is_none_or(|addend| addend.stride == channels);
        is_alike.then_some(Self { out: onward(self.out), bias: &[], addend: self.addend.map(onward), ..self })
    }

    /// The sink for one block of the depth: partial sums wait in the output between blocks.
    #[inline]
    pub(in crate::linear) fn for_block(mut self, is_first: bool, is_last: bool) -> Self {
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
    const IS_INTEGER: bool = false;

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
            unrolled::<V>(
                #[inline(always)]
                |vector| {
                    let count = columns
                        .count::<S, V>(vector)
                        .min(addend.stride.saturating_sub(columns.first + vector * S::LANES));
                    for row in 0..R {
                        // SAFETY: the addend has the band's rows, and `count` stops at its width.
                        let addend = unsafe { simd.read(starts[row].wrapping_add(vector * S::LANES), count) };
                        tile[row][vector] = (tile[row][vector].as_floats() + addend.as_floats()).as_ints();
                    }
                },
            );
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
            // Many processors compare on their multipliers, so ReLU spares them its upper bound.
            if max == f32::INFINITY && !S::MULTIPLIES_BY_LANE {
                for lanes in tile.as_flattened_mut() {
                    *lanes = simd.splat(min).max(lanes.as_floats()).as_ints();
                }
            } else {
                for lanes in tile.as_flattened_mut() {
                    *lanes = lanes.as_floats().clamp(simd.splat(min), simd.splat(max)).as_ints();
                }
            }
        }
        // SAFETY: `out` is the band's output, within which the tile lies.
        unsafe { self.out.write(simd, tile, rows, columns) };
    }
}
