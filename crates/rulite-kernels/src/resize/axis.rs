//! Where each row or column of a resized image comes from. Which pixel is chosen depends on how each step is rounded.

use rulite_cpu::internal::Tap;

use super::ResizeParams;

/// One, in the fixed-point positions of signed integer images.
const UNIT: i64 = 1 << 10;

/// The height or the width. Its methods need lengths that are not zero.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub(super) input: usize,
    pub(super) output: usize,
    /// So many input pixels go with so many output pixels.
    ratio: [i64; 2],
    params: ResizeParams,
}

impl Axis {
    pub(crate) fn new(input: usize, output: usize, params: ResizeParams) -> Self {
        let ends = i64::from(params.align_corners && output > 1);
        Self { input, output, ratio: [input as i64 - ends, output as i64 - ends], params }
    }

    pub(crate) fn nearest(self, place: usize) -> usize {
        let position = self.position(place);
        (if self.params.align_corners { position.round() } else { position } as usize).min(self.input - 1)
    }

    pub(crate) fn tap(self, place: usize) -> Tap {
        let position = self.position(place) - self.center();
        let lower = self.within(position as i64);
        let upper = self.within(i64::from(lower) + i64::from(position > lower as f32));
        Tap { lower, upper, weight: position - lower as f32 }
    }

    pub(super) fn fixed_point_tap(self, place: usize) -> Tap {
        let step = (UNIT * self.ratio[0] + self.ratio[1] / 2) / self.ratio[1];
        let position = place as i64 * step + if self.params.half_pixel_centers { step / 2 - UNIT / 2 } else { 0 };
        let (lower, upper) = (self.within(position / UNIT), self.within((position + UNIT - 1) / UNIT));
        Tap { lower, upper, weight: (position.max(0) % UNIT) as f32 / UNIT as f32 }
    }

    fn position(self, place: usize) -> f32 {
        (place as f32 + self.center()) * (self.ratio[0] as f32 / self.ratio[1] as f32)
    }

    fn center(self) -> f32 {
        if self.params.half_pixel_centers { 0.5 } else { 0.0 }
    }

    fn within(self, index: i64) -> u32 {
        index.clamp(0, self.input as i64 - 1) as u32
    }
}
