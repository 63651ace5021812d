//! MediaPipe's `MaxPoolingWithArgmax2D` and `MaxUnpooling2D`, which name a place in a window by a float.

use std::iter;

use rulite_graph::Node;
use rulite_graph::options::{Activation, Padding, Pool2DOptions};
use rulite_tensor::DType;

use super::image::pool_params;
use crate::error::{ensure, invalid};
use crate::pooling::PoolParams;
use crate::shapes::dims;
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

/// Is added to an index, so that truncating the float gives it back even after some rounding.
const INDEX_MARGIN: f32 = 0.1;

/// Reads the options, which are the bytes of LiteRT's C struct for pooling.
pub(super) fn params(node: &Node) -> Result<PoolParams> {
    let bytes = node.options.custom();
    let fields = bytes.as_chunks().0.first_chunk();
    let [padding, stride_w, stride_h, filter_width, filter_height, activation] =
        fields.ok_or_else(|| invalid!("the options have {} bytes, but need 24", bytes.len()))?.map(i32::from_le_bytes);
    let padding = match padding {
        1 => Padding::Same,
        2 => Padding::Valid,
        other => return Err(invalid!("the padding is {other}, but must be 1 (same) or 2 (valid)")),
    };
    let fused_activation_function = match activation {
        0 => Activation::None,
        1 => Activation::Relu,
        2 => Activation::ReluN1To1,
        3 => Activation::Relu6,
        other => return Err(invalid!("the activation is {other}, but must be from 0 (none) to 3 (ReLU6)")),
    };
    pool_params(&Pool2DOptions {
        padding,
        stride_w,
        stride_h,
        filter_width,
        filter_height,
        fused_activation_function,
        ..Default::default()
    })
}

/// Gives each window's greatest element, and its row-major index in the window.
pub(super) struct PoolWithArgmax(pub(super) PoolParams);

impl Operator for PoolWithArgmax {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 2)?;
        require_type("input", node.input(0)?.dtype, &[DType::F32])?;
        let input = &node.input(0)?.shape;
        let shape = self.0.output_shape(input)?;
        (0..2).try_for_each(|output| {
            require_type("output", node.output(output)?.dtype, &[DType::F32])?;
            node.reserve_scratch::<f32>(input[1] * shape[2] * shape[3]);
            node.set_output_shape(output, &shape)
        })
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (input, PoolParams { window, bounds: [min, max], .. }) = (node.input(0)?, self.0);
        let ([_, height, width, channels], [rows, columns]) =
            (dims("input", input.shape())?, self.0.sweeps(input.shape())?);
        let (maxima, indices) = (node.output(0)?.into_data::<f32>()?, node.output(1)?.into_data()?);
        let (mut scratch, row) = (node.scratch(), columns.output() * channels);
        let (row_maxima, row_indices) = (scratch.take(height * row)?, scratch.take(height * row)?);
        let outputs = maxima.chunks_exact_mut(rows.output() * row).zip(indices.chunks_exact_mut(rows.output() * row));
        // Going along each row first, and then down, keeps a large window cheap and the first maximum first.
        for (image, (maxima, indices)) in input.data::<f32>()?.chunks_exact(height * width * channels).zip(outputs) {
            for (pixel, mut leaders) in Leaders::reset(row_maxima, row_indices, channels).enumerate() {
                let (y, x) = (pixel / columns.output(), pixel % columns.output());
                for tap in columns.taps_inside(x) {
                    let values = &image[(y * width + columns.input_at(x, tap)) * channels..];
                    leaders.challenge(values, iter::repeat(tap as f32));
                }
            }
            for (y, mut leaders) in Leaders::reset(maxima, indices, row).enumerate() {
                for tap in rows.taps_inside(y) {
                    let (start, above) = (rows.input_at(y, tap) * row, tap as f32 * window[1] as f32);
                    leaders.challenge(&row_maxima[start..], row_indices[start..].iter().map(|index| above + index));
                }
            }
            maxima.iter_mut().for_each(|maximum| *maximum = maximum.clamp(min, max));
            indices.iter_mut().for_each(|index| *index += INDEX_MARGIN);
        }
        Ok(())
    }
}

/// The greatest values so far, and their indices.
struct Leaders<'a>(&'a mut [f32], &'a mut [f32]);

impl<'a> Leaders<'a> {
    /// Starts afresh, in runs of `len`.
    fn reset(maxima: &'a mut [f32], indices: &'a mut [f32], len: usize) -> impl Iterator<Item = Self> {
        maxima.fill(f32::MIN);
        indices.fill(0.0);
        maxima.chunks_exact_mut(len).zip(indices.chunks_exact_mut(len)).map(|(maxima, indices)| Self(maxima, indices))
    }

    fn challenge(&mut self, values: &[f32], indices: impl Iterator<Item = f32>) {
        for ((maximum, at), (&value, index)) in self.0.iter_mut().zip(&mut *self.1).zip(values.iter().zip(indices)) {
            (*maximum, *at) = if value > *maximum { (value, index) } else { (*maximum, *at) };
        }
    }
}

/// Puts each element back at its index in a window, among zeros. As in MediaPipe, the padding and activation that the
/// options repeat from the pooling play no part.
pub(super) struct Unpool(pub(super) PoolParams);

impl Operator for Unpool {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 1)?;
        let (input, indices, window) = (node.input(0)?, node.input(1)?, self.0.window);
        for (role, info) in [("input", input), ("tensor of indices", indices), ("output", node.output(0)?)] {
            require_type(role, info.dtype, &[DType::F32])?;
        }
        let [batches, height, width, channels] = dims("input", &input.shape)?;
        ensure!(
            indices.shape == input.shape,
            "the indices have shape {}, but the input {}",
            indices.shape,
            input.shape
        );
        ensure!(!window.contains(&0), "the window is {window:?}, but must not be empty");
        node.set_output_shape(0, [batches, height.saturating_mul(window[0]), width.saturating_mul(window[1]), channels])
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (input, indices, PoolParams { window, stride, .. }) =
            (node.input(0)?, node.input(1)?.data::<f32>()?, self.0);
        let [_, height, width, channels] = dims("input", input.shape())?;
        let [output_height, output_width] = [height * window[0], width * window[1]];
        // Windows that are further apart than they are wide span more than the output, and are centred on it.
        let place = |axis: usize, len: usize, at: usize, tap: i32| {
            let (len, at, stride, window) = (len as i64, at as i64, stride[axis] as i64, window[axis] as i64);
            let place = at * stride + i64::from(tap) - (len - 1) * (stride - window).max(0) / 2;
            (0..len * window).contains(&place).then_some(place as usize)
        };
        let output = node.output(0)?.into_data::<f32>()?;
        output.fill(0.0);
        for (pixel, (values, indices)) in
            input.data()?.chunks_exact(channels).zip(indices.chunks_exact(channels)).enumerate()
        {
            let [image, y, x] = [pixel / width / height, pixel / width % height, pixel % width];
            for (channel, (&value, &index)) in values.iter().zip(indices).enumerate() {
                let (down, across) = (index as i32 / window[1] as i32, index as i32 % window[1] as i32);
                if let (Some(y), Some(x)) = (place(0, height, y, down), place(1, width, x, across)) {
                    output[((image * output_height + y) * output_width + x) * channels + channel] = value;
                }
            }
        }
        Ok(())
    }
}
