//! The sizes of a layer.

use rulite_tensor::{Error, Result};

use crate::Padding;
use crate::sweep::Sweep;

/// The most channels, and the most weights for one channel.
const MOST_CHANNELS: usize = 1 << 24;

/// The most bytes that the windows of one band may span, so that 32-bit offsets reach them all.
pub(super) const MOST_BAND_BYTES: usize = 1 << 30;

/// The sizes of a convolution on images in NHWC order. A matrix product is one of a single column and tap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The number of images.
    pub batch: usize,
    /// The window's way down an image.
    pub rows: Sweep,
    /// The window's way across it.
    pub columns: Sweep,
    /// The channels of an input pixel.
    pub input_channels: usize,
    /// The channels of an output pixel.
    pub output_channels: usize,
    /// Into how many independent parts both are divided.
    pub groups: usize,
}

impl Geometry {
    /// The product of a `rows` by `depth` matrix and a `depth` by `columns` one.
    pub fn matrix(rows: usize, depth: usize, columns: usize) -> Result<Self> {
        let plain = |len| Sweep::new(len, 1, 1, 1, Padding::Valid);
        Ok(Self {
            batch: 1,
            rows: plain(rows)?,
            columns: plain(1)?,
            input_channels: depth,
            output_channels: columns,
            groups: 1,
        })
    }

    /// The output pixels of all images.
    pub fn pixels(&self) -> usize {
        self.batch.saturating_mul(self.rows.output).saturating_mul(self.columns.output)
    }

    /// The input elements of all images.
    pub fn inputs(&self) -> usize {
        self.batch
            .saturating_mul(self.rows.input)
            .saturating_mul(self.columns.input)
            .saturating_mul(self.input_channels)
    }

    /// The output elements of all images.
    pub fn outputs(&self) -> usize {
        self.pixels().saturating_mul(self.output_channels)
    }

    /// The weights of one output channel.
    pub fn depth(&self) -> usize {
        self.rows.taps.saturating_mul(self.columns.taps).saturating_mul(self.input_channels / self.groups.max(1))
    }

    /// The multiply-adds of one run.
    pub fn multiply_adds(&self) -> usize {
        self.outputs().saturating_mul(self.depth())
    }

    /// Whether each output pixel depends on just the input pixel at its place.
    pub fn is_matrix(&self) -> bool {
        let is_plain = |sweep: Sweep| sweep.taps == 1 && sweep.stride == 1 && !sweep.is_padded();
        is_plain(self.rows) && is_plain(self.columns) && self.groups == 1
    }

    /// Whether each channel has a filter of its own, or a few. More would fill the vectors of a grouped convolution.
    pub fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.groups == self.input_channels && (1..=4).contains(&(self.output_channels / self.groups))
    }

    pub(super) fn is_padded(&self) -> bool {
        self.rows.is_padded() || self.columns.is_padded()
    }

    /// The pixels in a row of input with its padding.
    pub(super) fn padded_width(&self) -> usize {
        self.columns.padded_span(0..self.columns.output).end.max(self.columns.before + self.columns.input)
    }

    /// The same computation with more rows, which are what bands and threads divide.
    pub(super) fn upright(self) -> Self {
        let Self { rows, columns, .. } = self;
        let is_covered = |sweep: Sweep| sweep.taps == sweep.input && sweep.output == 1 && !sweep.is_padded();
        if is_covered(rows) && is_covered(columns) && self.groups == 1 {
            // A window that is the whole image is one row of a matrix.
            return Self::matrix(self.batch, self.depth(), self.output_channels).unwrap_or(self);
        }
        if rows.input == 1 && rows.taps == 1 && !rows.is_padded() {
            return Self { rows: columns, columns: rows, ..self }.stacked();
        }
        self.stacked()
    }

    /// Small images whose rows are independent are one tall image. Large ones stay apart, so that they can join a chain.
    fn stacked(self) -> Self {
        const LARGE_PIXELS: usize = 512;
        let is_small = self.rows.input.saturating_mul(self.columns.input) < LARGE_PIXELS;
        match Sweep::new(self.batch.saturating_mul(self.rows.input), 1, 1, 1, Padding::Valid) {
            Ok(rows) if is_small && self.is_matrix() => Self { batch: 1, rows, ..self },
            _ => self,
        }
    }

    /// Checks that the groups divide the channels, and that no size is past its limit.
    pub fn check(&self) -> Result<()> {
        let Self { input_channels, output_channels, groups, .. } = *self;
        if groups == 0 || !input_channels.is_multiple_of(groups) || !output_channels.is_multiple_of(groups) {
            return Err(Error::invalid(format!(
                "{input_channels} input and {output_channels} output channels cannot be divided into {groups} groups"
            )));
        }
        let most =
            input_channels.max(output_channels).max(self.depth()).max(self.rows.taps.saturating_mul(self.columns.taps));
        if most > MOST_CHANNELS {
            return Err(Error::invalid(format!(
                "the layer has {most} channels or weights per channel; the limit is {MOST_CHANNELS}"
            )));
        }
        let window = self.rows.extent().saturating_mul(self.padded_width()).saturating_mul(4 * input_channels);
        if window > MOST_BAND_BYTES || self.inputs().max(self.outputs()) > usize::MAX / 8 {
            return Err(Error::invalid(format!(
                "one row of windows spans {window} bytes of padded input, and the limit is {MOST_BAND_BYTES}; \
                 check the dilation, the stride and the input's size"
            )));
        }
        Ok(())
    }
}
