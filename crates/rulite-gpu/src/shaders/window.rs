//! Windows that slide over images, channel by channel.

use rulite::delegate::geometry::Sweep;

use super::{Shader, width_for};
use crate::program::Value;
use crate::view::count;

/// A batch of NHWC images, and the window's way down and across them.
#[derive(Clone, Copy)]
pub(crate) struct Images {
    pub(crate) batch: usize,
    pub(crate) sweeps: [Sweep; 2],
    pub(crate) channels: usize,
}

impl Images {
    /// How many places the window stops at, in the whole batch.
    pub(crate) fn output_pixels(self) -> usize {
        count(&[self.batch, self.sweeps[0].output, self.sweeps[1].output])
    }

    pub(super) fn describe(self, shader: &mut Shader) {
        let [y, x] = self.sweeps;
        shader.sizes([("height", y.input), ("width", x.input), ("channels", self.channels)]);
        shader.sizes([("output_height", y.output), ("output_width", x.output), ("taps_y", y.taps), ("taps_x", x.taps)]);
        shader.sizes([
            ("stride_y", y.stride),
            ("stride_x", x.stride),
            ("padding_y", y.before),
            ("padding_x", x.before),
        ]);
        shader.sizes([("dilation_y", y.dilation), ("dilation_x", x.dilation)]);
    }

    /// Of two nested loops over the taps.
    fn rounds(self) -> usize {
        count(&self.sweeps.map(|sweep| sweep.taps.saturating_add(2))).saturating_add(8)
    }
}

pub(crate) enum Window {
    /// A depthwise convolution, with this many outputs for each channel.
    Weighted {
        weights: Value,
        multiplier: usize,
    },
    Average,
    Max,
}

pub(crate) fn window(images: Images, window: &Window, input: Value) -> Shader {
    let multiplier = if let Window::Weighted { multiplier, .. } = *window { multiplier } else { 1 };
    let width = if multiplier == 1 { width_for(images.channels) } else { 1 };
    let (vectors, [y, x]) = (images.channels.saturating_mul(multiplier) / width, images.sweeps);
    let threads = count(&[images.batch, y.output, x.output.div_ceil(4), vectors]);
    let mut shader =
        Shader { rounds: images.rounds(), ..Shader::for_each(include_str!("window.wgsl"), width, threads) };
    images.describe(&mut shader);
    shader.sizes([("vectors", vectors), ("multiplier", multiplier)]);
    shader.input("input", "V", input);
    let (weight, start, with_tap, end) = match *window {
        Window::Weighted { weights, .. } => {
            shader.input("weights", "V", weights);
            ("weights[index]", "0.0", "total + value * weight", "total")
        }
        Window::Average => ("V()", "0.0", "total + value", "total / taps"),
        Window::Max => ("V()", "-LARGEST", "max(total, value)", "total"),
    };
    shader.line(format_args!(
        "const START = {start};
        fn weight_at(index: u32) -> V {{ return {weight}; }}
        fn with_tap(total: V, value: V, weight: V) -> V {{ return {with_tap}; }}
        fn end(total: V, taps: f32) -> V {{ return {end}; }}"
    ));
    shader
}

/// The second half of a transposed convolution, which is the reverse of one over `images`. `patches` has what each
/// pixel adds to each pixel of its window, and this sums them.
pub(crate) fn spread(images: Images, patches: Value) -> Shader {
    let (width, [y, x]) = (width_for(images.channels), images.sweeps);
    let threads = count(&[images.batch, y.input, x.input, images.channels / width]);
    let mut shader =
        Shader { rounds: images.rounds(), ..Shader::for_each(include_str!("spread.wgsl"), width, threads) };
    images.describe(&mut shader);
    shader.input("patches", "V", patches);
    shader
}
