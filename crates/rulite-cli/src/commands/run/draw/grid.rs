//! An output with values for each pixel.

use rulite::TensorView;

use crate::number;

#[derive(Clone, Copy)]
pub(super) struct Sides {
    pub(super) height: usize,
    pub(super) width: usize,
    /// Whether the channels come first, as PyTorch has them.
    pub(super) is_planar: bool,
}

/// Those of an input that takes a picture.
pub(super) fn sides(shape: &[usize]) -> Option<Sides> {
    match *shape {
        [.., height, width, 1 | 3 | 4] if height > 1 || shape.len() == 4 => {
            Some(Sides { height, width, is_planar: false })
        }
        [.., 1 | 3 | 4, height @ (5..), width] => Some(Sides { height, width, is_planar: true }),
        _ => None,
    }
}

pub(super) struct Grid {
    pub(super) height: usize,
    pub(super) width: usize,
    pub(super) channels: usize,
    /// Whether it has one whole number for each pixel.
    pub(super) holds_classes: bool,
    is_planar: bool,
    reals: Vec<f32>,
}

impl Grid {
    /// Channels are where the model's input has them, unless the shape says otherwise.
    pub(super) fn of(output: TensorView<'_>, is_planar: bool) -> Option<Self> {
        let (height, width, channels, is_planar) = match output.shape()[..] {
            [1, channels @ (1 | 3), height @ (5..), width @ (5..)] => (height, width, channels, true),
            [1, height @ (5..), width @ (5..), channels @ (1 | 3)] => (height, width, channels, false),
            [1, channels, height, width] if is_planar => (height, width, channels, true),
            [1, height, width, channels] => (height, width, channels, false),
            [1, height, width] | [height, width] => (height, width, 1, false),
            [height, width, channels] => (height, width, channels, false),
            _ => return None,
        };
        // A list of boxes or points has the rank of a picture without channels, but not its proportions.
        let is_list = output.shape().rank() < 4 && channels == 1 && height.max(width) > 4 * height.min(width);
        if height.min(width) < 2 || channels == 0 || is_list || u32::try_from(height.max(width)).is_err() {
            return None;
        }
        let holds_classes = channels == 1 && !number::is_float(output.dtype()) && output.quantization().is_none();
        let reals = number::reals(output)?.map(|real| real as f32).collect();
        Some(Self { height, width, channels, holds_classes, is_planar, reals })
    }

    pub(super) fn at(&self, x: usize, y: usize, channel: usize) -> f32 {
        let cell = y * self.width + x;
        self.reals
            [if self.is_planar { channel * self.height * self.width + cell } else { cell * self.channels + channel }]
    }

    pub(super) fn range(&self) -> [f32; 2] {
        self.reals.iter().fold([f32::INFINITY, f32::NEG_INFINITY], |[least, most], &it| [least.min(it), most.max(it)])
    }
}
