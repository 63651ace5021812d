//! A convolution or product, ready to run.

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_cpu::internal::{
    BlockwiseOperands, DynamicRange, Filter, Finish, FloatStage, Geometry, IntegerStage, Layer, Operands, Quantized,
    Residual, Stage, Tail, convert_floats, dequantize, quantize_rows,
};
use rulite_cpu::{Arithmetic, Cpu, Scratch};
use rulite_tensor::{Affine, DType, TensorView, f16};

use super::scheme::Scheme;
use super::weights::{Recipe, WeightedLayer};
use super::wide::Wide;
use super::{Problem, elements};
use crate::Result;
use crate::error::ensure;

/// The elements of the tensors that a [`Linear`] was planned for.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub(crate) input: &'a [u8],
    pub(crate) filter: &'a [u8],
    pub(crate) bias: Option<(DType, &'a [u8])>,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(input: &'a [u8], filter: &'a [u8], bias: Option<TensorView<'a>>) -> Self {
        Self { input, filter, bias: bias.map(|bias| (bias.dtype(), bias.bytes())) }
    }

    fn bias<T: bytemuck::Pod>(&self) -> &'a [T] {
        self.bias.map_or(&[], |(_, bytes)| elements(bytes))
    }
}

/// Work that is fused into a run. The residual and the slopes need `f32` output; the tail needs that or bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extras<'a> {
    pub(crate) residual: Residual<'a>,
    pub(crate) slopes: &'a [f32],
    pub(crate) tail: Option<Tail<'a>>,
}

pub(crate) struct Linear {
    geometry: Geometry,
    scheme: Scheme,
    is_half: bool,
    bounds: [f32; 2],
    /// One; two for the bytes of an int16 filter; none for nibbles that are quantized by blocks.
    layers: Vec<WeightedLayer>,
    scratch_bytes: usize,
}

impl Linear {
    pub(crate) fn new(cpu: &Cpu, arithmetic: Arithmetic, problem: &Problem<'_>) -> Result<Self> {
        let Problem { geometry, layout, bounds, tensors, .. } = *problem;
        geometry.check()?;
        if let Some(bias) = tensors.bias {
            let (given, channels) = (bias.shape.elements(), tensors.filter.shape[problem.channel_axis]);
            ensure!(given == channels, "the bias has {given} elements, but the filter has {channels} output channels");
        }
        let (mut scheme, dtype, zero_point) = Scheme::of(cpu.isa(), problem, arithmetic)?;
        let layer = |geometry, layout, skipped| {
            let layer = Layer::new(cpu.isa(), geometry, layout)?;
            let layer = if arithmetic == Arithmetic::Fast { layer.with_fewer_products() } else { layer };
            let recipe = Recipe::new(tensors.filter, problem.reorder, skipped);
            WeightedLayer::new(cpu, layer, tensors.filter, tensors.constant, recipe)
        };
        let layers = match &mut scheme {
            Scheme::Nibbles(nibbles) => {
                nibbles.commit(cpu, problem)?;
                Vec::new()
            }
            Scheme::Wide(_) if dtype == DType::I16 => {
                let bytes = Filter {
                    channel_stride: 2 * layout.channel_stride,
                    depth_stride: 2 * layout.depth_stride,
                    ..layout
                };
                vec![
                    layer(geometry, Filter { dtype: DType::I8, ..bytes }, 1)?,
                    layer(geometry, Filter { dtype: DType::U8, ..bytes }, 0)?,
                ]
            }
            Scheme::Hybrid { .. } => {
                vec![layer(Geometry { batch: 1, ..geometry }, Filter { dtype, zero_point, ..layout }, 0)?]
            }
            _ => vec![layer(geometry, Filter { dtype, zero_point, ..layout }, 0)?],
        };

        let (inputs, outputs) = (geometry.inputs(), geometry.outputs());
        let grids = geometry.pixels().saturating_mul(size_of::<Affine>());
        let own = match &scheme {
            Scheme::Float | Scheme::Bytes { .. } => [0; 3],
            Scheme::Nibbles(nibbles) => [inputs, grids, nibbles.scratch_bytes(geometry.pixels())],
            Scheme::Blockwise => [inputs, grids, 4 * inputs],
            Scheme::Hybrid { .. } => [inputs, grids, 0],
            Scheme::Wide(_) => Wide::scratch_bytes(inputs, outputs),
        };
        let working = layers.iter().map(|layer| layer.scratch_bytes(cpu)).max().unwrap_or(0);
        let is_half = problem.is_half();
        let widened =
            if is_half { [inputs, outputs, geometry.output_channels] } else { [0; 3] }.map(Scratch::bytes_for::<f32>);
        let scratch_bytes =
            own.map(Scratch::bytes_for::<u8>).into_iter().chain(widened).fold(working, usize::saturating_add);
        Ok(Self { geometry, scheme, is_half, bounds, layers, scratch_bytes })
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    pub(crate) fn multiply_adds(&self) -> usize {
        self.geometry.multiply_adds()
    }

    /// Whether the output may start as the residual.
    pub(crate) fn can_accumulate(&self) -> bool {
        !self.geometry.is_depthwise()
    }

    /// The layer, if running it takes nothing else, so that it can be part of a chain.
    pub(crate) fn chainable(&self) -> Option<&Layer> {
        Some(self.link(Inputs { input: &[], filter: &[], bias: None }, Extras::default())?.0)
    }

    /// The layer and its operands, if it is [`chainable`](Self::chainable).
    pub(crate) fn link<'a>(&'a self, inputs: Inputs<'a>, extras: Extras<'a>) -> Option<(&'a Layer, Operands<'a>)> {
        let layer = self.layers.first().filter(|_| !self.is_half)?;
        Some((
            &layer.layer,
            Operands { weights: layer.cached()?, stage: self.direct_stage(inputs, extras)?, tail: extras.tail },
        ))
    }

    /// The stage of a scheme that needs no copies of the input or the output.
    #[inline(always)]
    fn direct_stage<'a>(&'a self, inputs: Inputs<'a>, extras: Extras<'a>) -> Option<Stage<'a>> {
        match &self.scheme {
            Scheme::Float => Some(Stage::Float(self.float_stage(inputs.bias(), extras))),
            Scheme::Bytes { signed, input, requantizer } => Some(Stage::Integer(IntegerStage {
                signed: *signed,
                inputs: std::slice::from_ref(input),
                bias: inputs.bias(),
                finish: requantizer.as_ref().map_or(Finish::Sums, Finish::Requantize),
            })),
            _ => None,
        }
    }

    fn float_stage<'a>(&self, bias: &'a [f32], Extras { residual, slopes, .. }: Extras<'a>) -> FloatStage<'a> {
        FloatStage { bias, residual, slopes, bounds: self.bounds }
    }

    pub(crate) fn run(
        &self,
        cpu: &Cpu,
        inputs: Inputs<'_>,
        extras: Extras<'_>,
        output: &mut [u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        match self.is_half {
            _ if output.is_empty() => Ok(()),
            true => self.half(cpu, inputs, cast_slice_mut(output), Scratch::new(scratch)),
            false => self.run_scheme(cpu, inputs, extras, output, scratch),
        }
    }

    #[inline(always)]
    fn run_scheme(
        &self,
        cpu: &Cpu,
        inputs: Inputs<'_>,
        extras: Extras<'_>,
        output: &mut [u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        if let Some(stage) = self.direct_stage(inputs, extras) {
            return self.layers[0].run(cpu, (inputs.filter, stage, extras.tail), inputs.input, output, scratch);
        }
        let scratch = Scratch::new(scratch);
        match &self.scheme {
            Scheme::Hybrid { range, scales, .. } => self.hybrid(cpu, (*range, scales), inputs, extras, output, scratch),
            Scheme::Wide(wide) => wide.run(cpu, &self.layers, inputs, cast_slice_mut(output), scratch),
            _ => self.blockwise(cpu, inputs, extras, output, scratch),
        }
    }

    #[inline(never)]
    fn half(&self, cpu: &Cpu, inputs: Inputs<'_>, output: &mut [f16], mut scratch: Scratch<'_>) -> Result<()> {
        let mut widened = |halves: &[f16]| -> Result<&[f32]> {
            let singles = scratch.take(halves.len())?;
            convert_floats(cpu.isa(), halves, singles);
            Ok(singles)
        };
        let bias = if matches!(inputs.bias, Some((DType::F16, _))) { widened(inputs.bias())? } else { inputs.bias() };
        let (input, singles) = (widened(elements(inputs.input))?, scratch.take::<f32>(output.len())?);
        let inputs = Inputs { input: cast_slice(input), bias: Some((DType::F32, cast_slice(bias))), ..inputs };
        self.run_scheme(cpu, inputs, Extras::default(), cast_slice_mut(singles), scratch.rest())?;
        convert_floats(cpu.isa(), singles, output);
        Ok(())
    }

    #[inline(never)]
    fn blockwise(
        &self,
        cpu: &Cpu,
        inputs: Inputs<'_>,
        extras: Extras<'_>,
        output: &mut [u8],
        mut scratch: Scratch<'_>,
    ) -> Result<()> {
        let (input, depth) = (elements::<f32>(inputs.input), self.geometry.input_channels.max(1));
        let (bytes, grids) = (scratch.take(input.len())?, scratch.take_plain::<Affine>(self.geometry.pixels())?);
        quantize_rows(cpu, DynamicRange::Asymmetric, input, bytes, grids);
        let stage = self.float_stage(inputs.bias(), extras);
        if let Scheme::Nibbles(nibbles) = &self.scheme {
            let operands = BlockwiseOperands { input: bytes, grids, weights: inputs.filter, stage, tail: extras.tail };
            return nibbles.run(cpu, operands, output, scratch);
        }
        let rounded = scratch.take::<f32>(input.len())?;
        for ((bytes, rounded), &grid) in bytes.chunks(depth).zip(rounded.chunks_mut(depth)).zip(&*grids) {
            dequantize(cpu.isa(), Quantized::U8, grid, bytes, rounded);
        }
        self.layers[0].run(
            cpu,
            (inputs.filter, Stage::Float(stage), extras.tail),
            cast_slice(rounded),
            output,
            scratch.rest(),
        )
    }

    #[inline(never)]
    fn hybrid(
        &self,
        cpu: &Cpu,
        (range, scales): (DynamicRange, &[f32]),
        inputs: Inputs<'_>,
        extras: Extras<'_>,
        output: &mut [u8],
        mut scratch: Scratch<'_>,
    ) -> Result<()> {
        let (input, batch) = (elements::<f32>(inputs.input), self.geometry.batch);
        let grids =
            if matches!(self.scheme, Scheme::Hybrid { by_rows: true, .. }) { self.geometry.pixels() } else { batch };
        let (bytes, grids) = (scratch.take(input.len())?, scratch.take_plain::<Affine>(grids)?);
        quantize_rows(cpu, range, input, bytes, grids);
        let scratch = scratch.rest();
        if batch == 1 {
            let finish = Finish::Dequantize { scales, then: self.float_stage(inputs.bias(), extras) };
            let stage = Stage::Integer(IntegerStage { signed: false, inputs: grids, bias: &[], finish });
            return self.layers[0].run(cpu, (inputs.filter, stage, extras.tail), bytes, output, scratch);
        }
        let image_bytes = output.len() / batch;
        for (image, output) in output.chunks_mut(image_bytes).enumerate() {
            let mut then = self.float_stage(inputs.bias(), extras);
            if let Residual::Tensor { values, .. } = &mut then.residual {
                *values = share(values, image, batch);
            }
            let tail =
                extras.tail.map(|tail| move |offset, bytes: &mut [u8]| tail(image * image_bytes + offset, bytes));
            let finish = Finish::Dequantize { scales, then };
            let stage =
                Stage::Integer(IntegerStage { signed: false, inputs: share(grids, image, batch), bias: &[], finish });
            let operands = (inputs.filter, stage, tail.as_ref().map(|tail| tail as Tail<'_>));
            self.layers[0].run(cpu, operands, share(bytes, image, batch), output, scratch)?;
        }
        Ok(())
    }
}

/// One of `count` equal parts.
fn share<T>(values: &[T], index: usize, count: usize) -> &[T] {
    &values[index * (values.len() / count)..][..values.len() / count]
}
