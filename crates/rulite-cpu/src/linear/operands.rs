//! What a layer reads besides its input, and how its sums become output.

use rulite_tensor::Affine;

use super::requantize::Requantizer;

/// Finishes a run of output bytes in place, while they are in cache. It is given their offset in the whole output.
pub type Tail<'a> = &'a (dyn Fn(usize, &mut [u8]) + Sync);

/// A layer's operands for one run.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    /// What [`Layer::pack`](super::Layer::pack) wrote or, if the layer packs nothing, the filter itself.
    pub weights: &'a [u8],
    /// The arithmetic around the products.
    pub stage: Stage<'a>,
    /// Further work on the output.
    pub tail: Option<Tail<'a>>,
}

/// The arithmetic around a layer's products. It must be of the same kind as the weights.
#[derive(Clone, Copy, Debug)]
pub enum Stage<'a> {
    /// `f32` in and out.
    Float(FloatStage<'a>),
    /// Bytes in.
    Integer(IntegerStage<'a>),
}

/// What happens to a float sum, in this order.
#[derive(Clone, Copy, Debug)]
pub struct FloatStage<'a> {
    /// One for each channel, or none.
    pub bias: &'a [f32],
    /// A tensor to add.
    pub residual: Residual<'a>,
    /// Factors for negative values: one for each channel, or none.
    pub slopes: &'a [f32],
    /// The least and greatest result.
    pub bounds: [f32; 2],
}

impl Default for FloatStage<'_> {
    fn default() -> Self {
        Self { bias: &[], residual: Residual::None, slopes: &[], bounds: [f32::NEG_INFINITY, f32::INFINITY] }
    }
}

/// A tensor that is added to a layer's output.
#[derive(Clone, Copy, Debug, Default)]
pub enum Residual<'a> {
    /// There is none.
    #[default]
    None,
    /// What the output holds beforehand. Not for depthwise layers, whose tiles overlap.
    Output,
    /// Values for the first `channels` channels of each pixel.
    Tensor {
        /// The values, pixel by pixel.
        values: &'a [f32],
        /// How many each pixel has.
        channels: usize,
    },
}

/// The input and the output of a layer with integer weights.
#[derive(Clone, Copy, Debug)]
pub struct IntegerStage<'a> {
    /// Whether the input is `i8`, not `u8`.
    pub signed: bool,
    /// The input's quantization: one for all of it or, in a matrix product, one for each row.
    pub inputs: &'a [Affine],
    /// One for each channel, or none.
    pub bias: &'a [i32],
    /// What becomes of the sums.
    pub finish: Finish<'a>,
}

/// What becomes of integer sums.
#[derive(Clone, Copy, Debug)]
pub enum Finish<'a> {
    /// They are the output, as `i32`.
    Sums,
    /// They become bytes.
    Requantize(&'a Requantizer),
    /// They become `f32`.
    Dequantize {
        /// The weights' scale for each channel.
        scales: &'a [f32],
        /// What happens next.
        then: FloatStage<'a>,
    },
}

impl Stage<'_> {
    #[inline]
    pub(super) fn input_bytes(&self) -> usize {
        if matches!(self, Self::Float(_)) { 4 } else { 1 }
    }

    #[inline]
    pub(super) fn output_bytes(&self) -> usize {
        if matches!(self, Self::Integer(IntegerStage { finish: Finish::Requantize(_), .. })) { 1 } else { 4 }
    }

    /// Whether every slice has the length that a layer of this size reads.
    #[inline]
    pub(super) fn fits(&self, pixels: usize, channels: usize) -> bool {
        match self {
            Self::Float(stage) => stage.fits(pixels, channels),
            Self::Integer(IntegerStage { inputs, bias, finish, .. }) => {
                let finish_fits = match finish {
                    Finish::Sums => true,
                    Finish::Requantize(requantizer) => requantizer.channels() == channels,
                    Finish::Dequantize { scales, then } => scales.len() == channels && then.fits(pixels, channels),
                };
                (bias.is_empty() || bias.len() == channels)
                    && (inputs.len() == 1 || inputs.len() == pixels)
                    && finish_fits
            }
        }
    }
}

impl FloatStage<'_> {
    #[inline]
    fn fits(&self, pixels: usize, channels: usize) -> bool {
        let optional = |values: &[f32]| values.is_empty() || values.len() == channels;
        let residual_fits = match self.residual {
            Residual::Tensor { values, channels: each } => each <= channels && values.len() == pixels * each,
            _ => true,
        };
        optional(self.bias) && optional(self.slopes) && residual_fits
    }
}

impl IntegerStage<'_> {
    /// What turns an input byte into an unsigned one.
    #[inline]
    pub(super) fn flip(&self) -> u8 {
        if self.signed { 0x80 } else { 0 }
    }

    /// The zero point among those unsigned bytes, unless it differs from row to row.
    #[inline]
    pub(super) fn unsigned_zero_point(&self) -> u8 {
        self.inputs.first().map_or(0, |input| input.zero_point as u8 ^ self.flip())
    }
}
