//! Transposed convolution, as a plain one.
//!
//! Outputs that lie a stride apart are reached through the same taps. So a stride-1 convolution with a set of channels for
//! each such phase computes them all, and interleaving the phases gives the image.

use rulite_cpu::internal::{Filter, Geometry, Sweep, convert_floats};
use rulite_cpu::{Cpu, Padding, Scratch};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{DType, TensorInfo, TensorView, TensorViewMut};

use super::{ConvParams, Extras, Inputs, Linear, Problem, Reorder, Tensors, elements, require_shape};
use crate::Result;
use crate::error::{ensure, unsupported};
use crate::shapes::dims;

pub(crate) struct TransposedConv {
    linear: Linear,
    /// Rows, then columns.
    axes: [Axis; 2],
    pub(crate) shape: [usize; 4],
    pixel_bytes: usize,
    bias_bytes: usize,
    phased_bytes: usize,
}

#[derive(Clone, Copy)]
struct Axis {
    stride: usize,
    phases: usize,
    /// The outputs that are cut off at the start.
    cropped: usize,
    /// The plain convolution's way.
    sweep: Sweep,
}

impl Axis {
    fn new(input: usize, output: usize, taps: usize, stride: usize, cropped: usize) -> Result<Self> {
        let (taps, reach) = (taps.div_ceil(stride), output + cropped);
        let padding = Padding::Explicit(taps - 1, reach.div_ceil(stride).saturating_sub(input));
        Ok(Self { stride, phases: stride.min(reach).max(1), cropped, sweep: Sweep::new(input, taps, 1, 1, padding)? })
    }

    /// The plain convolution's output and phase that hold this output.
    fn source(&self, output: usize) -> (usize, usize) {
        ((output + self.cropped) / self.stride, (output + self.cropped) % self.stride)
    }
}

impl TransposedConv {
    /// `size` is the output's height and width: those of an input from which `params` would give this one's.
    pub(crate) fn new(cpu: &Cpu, params: &ConvParams, tensors: Tensors<'_>, size: [usize; 2]) -> Result<Self> {
        let [batch, height, width, input_channels] = dims("input", &tensors.input.shape)?;
        let [channels, rows, columns, depth] = dims("filter", &tensors.filter.shape)?;
        ensure!(depth == input_channels, "the input has {input_channels} channels, but the filter takes {depth}");
        if params.dilation != [1, 1] {
            return Err(unsupported!("a transposed convolution with dilation"));
        }
        let axis = |axis: usize, input: usize| {
            let forward = params.sweep(axis, size[axis], [rows, columns])?;
            let (output, expected) = (size[axis], forward.output());
            ensure!(expected == input, "an output of length {output} needs an input of length {expected}, not {input}");
            Axis::new(input, output, forward.taps(), params.stride[axis], forward.before())
        };
        let axes = [axis(0, height)?, axis(1, width)?];
        let phases = axes.map(|axis| axis.phases);

        let output_channels = channels.saturating_mul(phases[0]).saturating_mul(phases[1]);
        let geometry =
            Geometry { batch, rows: axes[0].sweep, columns: axes[1].sweep, input_channels, output_channels, groups: 1 };
        let layout = Filter::by_channel(tensors.filter.dtype, geometry.depth());
        let reorder = Reorder::Phases { stride: params.stride, phases };
        // A bias is copied for each phase anyway, and one of halves is widened on the way.
        let wide_bias =
            tensors.bias.filter(|bias| bias.dtype == DType::F16).map(|bias| TensorInfo::new(DType::F32, &bias.shape));
        let tensors = Tensors { bias: wide_bias.as_ref().or(tensors.bias), ..tensors };
        let linear = Linear::new(
            cpu,
            params.arithmetic,
            &Problem { reorder, ..params.problem(tensors, geometry, layout, 0, false) },
        )?;

        let element = tensors.output.dtype.size().unwrap_or(1);
        let bias_bytes = tensors.bias.and_then(|bias| bias.dtype.size()).unwrap_or(0) * output_channels;
        let shape = [batch, size[0], size[1], channels];
        Ok(Self {
            linear,
            axes,
            shape,
            pixel_bytes: channels * element,
            bias_bytes,
            phased_bytes: geometry.outputs() * element,
        })
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        let own = [self.bias_bytes, self.phased_bytes].map(Scratch::bytes_for::<u8>);
        own.into_iter().fold(self.linear.scratch_bytes(), usize::saturating_add)
    }

    pub(crate) fn multiply_adds(&self) -> usize {
        self.linear.multiply_adds()
    }

    pub(crate) fn run(&self, cpu: &Cpu, inputs: Inputs<'_>, output: &mut [u8], mut scratch: Scratch<'_>) -> Result<()> {
        if output.is_empty() {
            return Ok(());
        }
        let (repeated, phased) = (scratch.take::<u8>(self.bias_bytes)?, scratch.take(self.phased_bytes)?);
        let bias = inputs.bias.map(|(dtype, bias)| {
            if dtype == DType::F16 {
                let copies = bytemuck::cast_slice_mut(repeated).chunks_mut(bias.len() / 2);
                copies.for_each(|copy| convert_floats::<rulite_tensor::f16, f32>(cpu.isa(), elements(bias), copy));
                return (DType::F32, &*repeated);
            }
            repeated.chunks_mut(bias.len()).for_each(|copy| copy.copy_from_slice(bias));
            (dtype, &*repeated)
        });
        self.linear.run(cpu, Inputs { bias, ..inputs }, Extras::default(), phased, scratch.rest())?;

        let (row_bytes, phased) = (self.shape[2] * self.pixel_bytes, &*phased);
        cpu.for_each_chunk(output, cpu.chunk_len(output.len(), row_bytes, 1), |start, rows| {
            for (index, row) in (start / row_bytes..).zip(rows.chunks_mut(row_bytes)) {
                self.interleave(phased, index / self.shape[1], index % self.shape[1], row);
            }
        });
        Ok(())
    }

    /// Gathers one row of output: from each pixel of a phased row, the run of its phases.
    fn interleave(&self, phased: &[u8], image: usize, row: usize, out: &mut [u8]) {
        let ([rows, columns], (source_row, phase)) = (self.axes, self.axes[0].source(row));
        let (run_bytes, (column, skipped)) = (columns.phases * self.pixel_bytes, columns.source(0));
        let first =
            ((image * rows.sweep.output() + source_row) * columns.sweep.output() + column) * rows.phases + phase;
        let mut runs = phased[first * run_bytes..].chunks(rows.phases * run_bytes);

        let (head, rest) = out.split_at_mut((run_bytes - skipped * self.pixel_bytes).min(out.len()));
        head.copy_from_slice(&runs.next().unwrap_or_default()[skipped * self.pixel_bytes..][..head.len()]);
        for (out, run) in rest.chunks_mut(run_bytes).zip(runs) {
            match (out.first_chunk_mut::<8>(), run_bytes) {
                // One-channel masks have runs too short to be worth a call.
                (Some(out), 8) => out.copy_from_slice(&run[..8]),
                _ => out.copy_from_slice(&run[..out.len()]),
            }
        }
    }
}

/// The gradient of [`conv_2d`](super::conv_2d) with respect to its input, for an OHWI filter: it enlarges an image by the
/// stride. The output's height and width must be such that `conv_2d` would shrink them to the input's.
pub fn transpose_conv_2d(
    cpu: &Cpu,
    params: &ConvParams,
    input: TensorView<'_>,
    filter: TensorView<'_>,
    bias: Option<TensorView<'_>>,
    output: TensorViewMut<'_>,
) -> Result<()> {
    let [_, height, width, _] = dims("output", output.shape())?;
    let plan = TransposedConv::new(cpu, params, Tensors::of(input, filter, bias, output.info()), [height, width])?;
    require_shape(&output, &plan.shape.into())?;
    let mut scratch = Buffer::zeroed(plan.scratch_bytes())?;
    plan.run(cpu, Inputs::new(input.bytes(), filter.bytes(), bias), output.into_bytes(), Scratch::new(&mut scratch))
}
