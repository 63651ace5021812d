//! Writes small networks into the folder that is its argument, so that platforms can be compared without the
//! conformance suite. Between them they reach each family of SIMD kernels, in each type, with ragged tiles.

use std::iter::repeat_with;
use std::path::PathBuf;
use std::{env, fs, io};

use fastrand::Rng;
use rulite::internal::schema::Builtin::*;
use rulite::internal::schema::TensorType::{Float32, Int8, Int16, Uint8};
use rulite::internal::schema::options::{
    Conv2DOptions, DepthwiseConv2DOptions, Padding, Pool2DOptions, ReducerOptions, SoftmaxOptions,
};
use rulite::internal::schema::{Builtin, ModelWriter, Options, Scalar, Subgraph, Tensor, TensorType};

/// The side of the picture, and the channels of the two halves of the network.
const SIZES: [(i32, [i32; 2]); 3] = [(9, [5, 3]), (22, [16, 64]), (15, [43, 77])];

/// Activations span this much on either side of zero.
const REACH: f32 = 2.0;

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or_else(|| io::Error::other("name a folder"))?);
    for (kind, name) in [(Int8, "int8"), (Uint8, "uint8"), (Int16, "int16"), (Float32, "float32")] {
        for (side, channels) in SIZES {
            let mut network = Network { graph: Subgraph::default(), kind, rng: Rng::with_seed(side as u64) };
            network.classify(side, channels);
            fs::write(folder.join(format!("{name}-{side}.tflite")), ModelWriter::from(network.graph).finish())?;
        }
    }
    Ok(())
}

struct Network {
    graph: Subgraph,
    /// The type of the activations.
    kind: TensorType,
    rng: Rng,
}

impl Network {
    fn classify(&mut self, side: i32, [narrow, wide]: [i32; 2]) {
        let picture = self.graph.input(self.activations(&[1, side, side, 3], REACH, 7));
        let stem = self.convolve(picture, [narrow, 3, 3, 3], 1);
        let x = self.convolve(stem, [wide, 1, 1, narrow], 1);
        let x = self.convolve_depthwise(x, [1, 3, 3, wide], 1);
        let x = self.convolve(x, [narrow, 1, 1, wide], 1);
        let sum = self.apply(Add, &[stem, x], Options::None);
        let gate = self.graph.apply(Tanh, &[x], Options::None, self.activations(&[], 1.0, 0));
        let gated = self.apply(Mul, &[sum, gate], Options::None);

        let x = self.convolve(sum, [wide, 3, 3, narrow], 2);
        let features = self.convolve_depthwise(x, [1, 5, 5, wide], 2);
        let pool = Pool2DOptions { stride_w: 2, stride_h: 2, filter_width: 3, filter_height: 3, ..Default::default() };
        let pooled = [MaxPool2d, AveragePool2d].map(|op| self.keep_scale(op, &[x], pool.clone()));
        let (size, order, axes) = (self.list(&[side, 7]), self.list(&[0, 3, 1, 2]), self.list(&[1, 2]));
        let resized = self.keep_scale(ResizeBilinear, &[x, size], Options::None);
        let planes = self.keep_scale(Transpose, &[resized, order], Options::None);

        let x = self.apply(Mean, &[features, axes], ReducerOptions { keep_dims: false, ..Default::default() });
        let [weights, bias] = self.parameters(&[21, wide], 0);
        let logits = self.apply(FullyConnected, &[x, weights, bias], Options::None);
        let fractions =
            if self.kind == Int16 { self.activations(&[], 1.0, 0) } else { self.activations(&[], 0.5, -128) };
        let scores =
            self.graph.apply(Softmax, &[logits], SoftmaxOptions { beta: 1.0, ..Default::default() }, fractions);
        self.graph.outputs.extend([gated, features, planes, logits, scores].into_iter().chain(pooled));
    }

    fn convolve(&mut self, x: i32, filter: [i32; 4], stride: i32) -> i32 {
        let [weights, bias] = self.parameters(&filter, 0);
        let options =
            Conv2DOptions { padding: Padding::Same, stride_w: stride, stride_h: stride, ..Default::default() };
        self.apply(Conv2d, &[x, weights, bias], options)
    }

    fn convolve_depthwise(&mut self, x: i32, filter: [i32; 4], stride: i32) -> i32 {
        let [weights, bias] = self.parameters(&filter, 3);
        let options =
            DepthwiseConv2DOptions { stride_w: stride, stride_h: stride, depth_multiplier: 1, ..Default::default() };
        self.apply(DepthwiseConv2d, &[x, weights, bias], options)
    }

    fn apply(&mut self, op: Builtin, inputs: &[i32], options: impl Into<Options>) -> i32 {
        let zero_point = self.rng.i64(-20..20);
        self.graph.apply(op, inputs, options, self.activations(&[], REACH, zero_point))
    }

    fn keep_scale(&mut self, op: Builtin, inputs: &[i32], options: impl Into<Options>) -> i32 {
        self.graph.apply(op, inputs, options, self.graph.tensors[inputs[0] as usize].clone())
    }

    fn list(&mut self, values: &[i32]) -> i32 {
        self.graph.tensor(Tensor::constant(&[values.len() as i32], values))
    }

    /// `zero_point` is that of int8. The interpreter works out the shapes of results.
    fn activations(&self, shape: &[i32], reach: f32, zero_point: i64) -> Tensor {
        let tensor = Tensor::new(self.kind, shape);
        match self.kind {
            Int8 => tensor.quantized(reach / 128.0, zero_point),
            Uint8 => tensor.quantized(reach / 128.0, zero_point + 128),
            Int16 => tensor.quantized(reach / 32768.0, 0),
            _ => tensor,
        }
    }

    /// Random weights, with their output channels along `axis`, and a bias. They keep the activations' spread.
    fn parameters(&mut self, shape: &[i32], axis: usize) -> [i32; 2] {
        let (count, channels) = (shape.iter().product::<i32>(), shape[axis]);
        let scale = 0.012 / ((count / channels) as f32).sqrt();
        let scales = Vec::from_iter((0..channels).map(|_| scale * (0.75 + self.rng.f32() / 2.0)));
        let weights = Vec::from_iter(repeat_with(|| self.rng.i8(-127..)).take(count as usize));
        let bias = Vec::from_iter(repeat_with(|| self.rng.i16(-2000..2000)).take(channels as usize));

        let signed = || Tensor::constant(shape, &weights).quantized_per_channel(axis as i32, &scales);
        let words = || constant(&[channels], &bias, i32::from);
        let tensors = match self.kind {
            Int8 => [signed(), words()],
            Uint8 => [constant(shape, &weights, i8::cast_unsigned).quantized(scale, 125), words()],
            Int16 => [signed(), constant(&[channels], &bias, |bias| i64::from(bias) << 8)],
            _ => [
                constant(shape, &weights, |weight| f32::from(weight) * scale),
                constant(&[channels], &bias, |bias| f32::from(bias) / 8192.0),
            ],
        };
        tensors.map(|tensor| self.graph.tensor(tensor))
    }
}

fn constant<T: Copy, U: Scalar>(shape: &[i32], values: &[T], convert: impl Fn(T) -> U) -> Tensor {
    Tensor::constant(shape, &Vec::from_iter(values.iter().copied().map(convert)))
}
