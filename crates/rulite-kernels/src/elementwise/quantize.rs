//! Conversions between floats and quantized values, in every layout of scales.

use rulite_cpu::internal::Quantized;
use rulite_cpu::{Arithmetic, Isa};
use rulite_tensor::{Affine, DType, Quantization, Shape, Tensor, TensorInfo, f16};

use super::cast::{self, by_way_of, f32_reader, f32_writer};
use super::kernel::{Cost, Kernel, elements_mut};
use crate::Result;
use crate::error::{ensure, invalid, unsupported};
use crate::quant::{affine_of, range_of};
use crate::shapes::around_axis;
use crate::types::require_type;

/// From `f32` or `f16`.
pub(super) fn quantizer(input: &TensorInfo, output: &TensorInfo, arithmetic: Arithmetic) -> Result<Kernel<1>> {
    match [input.dtype, output.dtype] {
        [from, to @ (DType::F32 | DType::F16)] => cast::kernel(from, to),
        [DType::F32, _] => from_f32(&input.shape, output, arithmetic),
        dtypes => {
            let kernel = match with_half_factor(output, arithmetic, f32::recip)? {
                Some(Affine { scale: inverse, zero_point }) => Kernel::converting_vectorized(move |x: f32| {
                    ((x * inverse).round_ties_even() + zero_point as f32) as i8
                }),
                None => from_f32(&input.shape, output, arithmetic)?,
            };
            cast::with_narrow_input(kernel, dtypes)
        }
    }
}

/// The zero point and the `factor` that is made of the scale, rounded to `f16`, where fast arithmetic uses that.
///
/// XNNPACK rounds it so between `f16` and int8. The error is that of one more half, but without it the next `QUANTIZE`
/// often lands a step from LiteRT's.
fn with_half_factor(integers: &TensorInfo, arithmetic: Arithmetic, factor: fn(f32) -> f32) -> Result<Option<Affine>> {
    if integers.dtype != DType::I8 || arithmetic != Arithmetic::Fast || integers.quantization.affine().is_none() {
        return Ok(None);
    }
    let affine = affine_of("int8 tensor", integers)?;
    let half = f16::from_f32(factor(affine.scale));
    Ok(half.is_normal().then_some(Affine { scale: half.to_f32(), ..affine }))
}

fn from_f32(shape: &Shape, output: &TensorInfo, arithmetic: Arithmetic) -> Result<Kernel<1>> {
    if let (Some(to), Some(_)) = (Quantized::of(output.dtype), output.quantization.affine()) {
        let affine = affine_of("output", output)?;
        let arithmetic = if to == Quantized::I16 { Arithmetic::Exact } else { arithmetic };
        return Ok(Kernel::new(Cost::Light, move |run| {
            rulite_cpu::internal::quantize(run.isa, arithmetic, to, affine, run.input(0), run.output);
        }));
    }
    range_of(output.dtype)?;
    let grid = Grid::new("output", shape, &output.quantization)?;
    if let Some(Affine { scale, .. }) = grid.affines.iter().find(|affine| !(0.0..f32::INFINITY).contains(&affine.scale))
    {
        return Err(invalid!("one of the output's scales is {scale}, but must be finite and not negative"));
    }
    Ok(by_way_of(
        [DType::F32, output.dtype],
        f32_reader(DType::F32)?,
        f32_writer(output.dtype)?,
        move |start, values| {
            grid.map(start, values, |x, affine| (x / affine.scale).round() + affine.zero_point as f32);
        },
    ))
}

pub(super) fn dequantizer(input: &TensorInfo, output: DType, arithmetic: Arithmetic) -> Result<Kernel<1>> {
    require_type("output", output, &[DType::F32, DType::F16])?;
    if output == DType::F32 {
        return to_f32(input);
    }
    let mut input = input.clone();
    if let Some(affine) = with_half_factor(&input, arithmetic, |scale| scale)? {
        input.quantization = Quantization::PerTensor(affine);
    }
    cast::with_narrow_output(to_f32(&input)?, [input.dtype, output])
}

fn to_f32(input: &TensorInfo) -> Result<Kernel<1>> {
    let (dtype, output) = (input.dtype, DType::F32);
    if let (Some(from), Some(affine)) = (Quantized::of(dtype), input.quantization.affine()) {
        return Ok(Kernel::new(Cost::Light, move |run| {
            rulite_cpu::internal::dequantize(run.isa, from, affine, run.input(0), elements_mut(run.output));
        }));
    }
    if matches!(dtype, DType::F16 | DType::BF16 | DType::F8E4M3 | DType::F8E5M2) && input.quantization.is_none() {
        return cast::kernel(dtype, output);
    }
    let (grid, read) = (Grid::new("input", &input.shape, &input.quantization)?, f32_reader(dtype)?);
    Ok(by_way_of(
        [dtype, output],
        read,
        |_, values, bytes| bytes.copy_from_slice(bytemuck::cast_slice(values)),
        move |start, values| {
            grid.map(start, values, |x, affine| (x - affine.zero_point as f32) * affine.scale);
        },
    ))
}

pub(super) fn fake_quantizer([min, max]: [f32; 2], bits: u32, narrow: bool) -> Result<Kernel<1>> {
    ensure!((2..=16).contains(&bits), "the width is {bits} bits, but must be between 2 and 16");
    ensure!(min < max && (max - min).is_finite(), "the range from {min} to {max} must be finite and not empty");
    let (least, greatest) = (f32::from(narrow), ((1 << bits) - 1) as f32);
    let scale = (max - min) / (greatest - least);
    let zero_point = (least - min / scale).clamp(least, greatest).round();
    let ([min, max], inverse) = ([least, greatest].map(|end| (end - zero_point) * scale), scale.recip());
    Ok(Kernel::each_vectorized(move |x: f32| ((x.max(min).min(max) - min) * inverse).round() * scale + min))
}

/// A tensor divided into blocks, each with a scale and zero point.
struct Grid {
    /// At least one dimension.
    shape: Shape,
    block: Shape,
    affines: Vec<Affine>,
}

impl Grid {
    fn new(role: &str, shape: &Shape, quantization: &Quantization) -> Result<Self> {
        shape.check()?;
        let whole = |affines| Self { shape: [shape.elements()].into(), block: [usize::MAX].into(), affines };
        let grid = match quantization {
            Quantization::None => return Err(invalid!("the {role} has no scale and zero point")),
            Quantization::PerTensor(affine) => whole(vec![*affine]),
            Quantization::PerChannel(per_channel) if per_channel.axis < shape.rank() => {
                let (shape, block) = match around_axis(shape, per_channel.axis) {
                    (outer, channels, 1) => ([outer, channels].into(), [usize::MAX, 1].into()),
                    (outer, channels, inner) => ([outer, channels, inner].into(), [usize::MAX, 1, usize::MAX].into()),
                };
                Self { shape, block, affines: per_channel.channels.clone() }
            }
            Quantization::Blockwise(blockwise)
                if blockwise.block.rank() == shape.rank() && !blockwise.block.contains(&0) =>
            {
                let scales = floats_of(&blockwise.scales)?;
                let zero_points = blockwise.zero_points.as_ref().map_or(Ok(vec![0.0; scales.len()]), floats_of)?;
                let affines =
                    scales.into_iter().zip(zero_points).map(|(scale, zero)| Affine { scale, zero_point: zero as i32 });
                match shape.rank() {
                    0 => whole(affines.collect()),
                    _ => Self { shape: shape.clone(), block: blockwise.block.clone(), affines: affines.collect() },
                }
            }
            _ => return Err(unsupported!("this layout of scales on a tensor of shape {shape:?}")),
        };
        let needed: usize = grid.shape.iter().zip(grid.block.iter()).map(|(dim, &block)| dim.div_ceil(block)).product();
        let given = grid.affines.len();
        ensure!(
            given == needed || needed == 0,
            "the {role} has {given} scales, but its shape {shape:?} needs {needed}"
        );
        Ok(grid)
    }

    /// Applies `f` to the elements from position `start` on, and to their blocks' scales and zero points.
    fn map(&self, mut start: usize, mut values: &mut [f32], f: impl Fn(f32, Affine) -> f32) {
        let last = self.shape.rank() - 1;
        let (row_len, block_len) = (self.shape[last], self.block[last]);
        while !values.is_empty() {
            let (mut position, mut index, mut stride) = (start, 0, 1);
            for (&dim, &block) in self.shape.iter().zip(self.block.iter()).rev() {
                index += position % dim / block * stride;
                (position, stride) = (position / dim, stride * dim.div_ceil(block));
            }
            // Along a row, either each element has a block of its own, or the run ends with the block.
            let column = start % row_len;
            let len = (row_len - column).min(if block_len == 1 { usize::MAX } else { block_len - column % block_len });
            let (run, rest) = values.split_at_mut(len.min(values.len()));
            match (block_len, &self.affines[index..]) {
                (1, affines) => run.iter_mut().zip(affines).for_each(|(x, &affine)| *x = f(*x, affine)),
                (_, affines) => run.iter_mut().for_each(|x| *x = f(*x, affines[0])),
            }
            (start, values) = (start + len, rest);
        }
    }
}

fn floats_of(tensor: &Tensor) -> Result<Vec<f32>> {
    let read = f32_reader(tensor.dtype())?;
    let mut floats = vec![0.0; tensor.shape().elements()];
    read(Isa::PORTABLE, tensor.view().bytes(), &mut floats);
    Ok(floats)
}
