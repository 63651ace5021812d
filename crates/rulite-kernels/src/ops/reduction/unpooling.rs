//! MediaPipe's `MaxPoolingWithArgmax2D` and `MaxUnpooling2D`, which name a place in a window by a float.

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
    pool_params(&Pool2DOptions { padding, stride_w, stride_h, filter_width, filter_height, fused_activation_function })
}

/// Gives each window's greatest element, and its row-major index in the window.
pub(super) struct PoolWithArgmax(pub(super) PoolParams);

impl Operator for PoolWithArgmax {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 2)?;
        require_type("input", node.input(0)?.dtype, &[DType::F32])?;
        let shape = self.0.output_shape(&node.input(0)?.shape)?;
        (0..2).try_for_each(|output| {
            require_type("output", node.output(output)?.dtype, &[DType::F32])?;
            node.set_output_shape(output, &shape)
        })
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (input, PoolParams { window, bounds: [min, max], .. }) = (node.input(0)?, self.0);
        let ([_, height, width, channels], [rows, columns]) =
            (dims("input", input.shape())?, self.0.sweeps(input.shape())?);
        let (input, maxima, indices) =
            (input.data::<f32>()?, node.output(0)?.into_data()?, node.output(1)?.into_data()?);
        let pixels = maxima.chunks_exact_mut(channels).zip(indices.chunks_exact_mut(channels));
        for (pixel, (maxima, indices)) in pixels.enumerate() {
            let [image, y, x] = locate(pixel, rows.output(), columns.output());
            maxima.fill(f32::MIN);
            indices.fill(INDEX_MARGIN);
            for (down, across) in rows.taps_inside(y).flat_map(|down| columns.taps_inside(x).map(move |x| (down, x))) {
                let source = (image * height + rows.input_at(y, down)) * width + columns.input_at(x, across);
                let here = down as f32 * window[1] as f32 + across as f32 + INDEX_MARGIN;
                for ((best, index), &value) in maxima.iter_mut().zip(&mut *indices).zip(&input[source * channels..]) {
                    (*best, *index) = if value > *best { (value, here) } else { (*best, *index) };
                }
            }
            maxima.iter_mut().for_each(|best| *best = best.clamp(min, max));
        }
        Ok(())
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
            let [image, y, x] = locate(pixel, height, width);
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

/// The image, row and column of a pixel.
fn locate(pixel: usize, height: usize, width: usize) -> [usize; 3] {
    [pixel / width / height, pixel / width % height, pixel % width]
}
