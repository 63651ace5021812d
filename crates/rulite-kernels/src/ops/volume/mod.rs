//! CONV_3D and CONV_3D_TRANSPOSE, as sums over the filter's depth of two-dimensional layers.

#[cfg(test)]
mod tests;

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_cpu::internal::{Filter, FloatStage, Geometry, Layer, Operands, Residual, Stage, Sweep};
use rulite_cpu::{Activation, InOut};
use rulite_graph::options::Conv3DOptions;
use rulite_graph::{Builtin, Node};
use rulite_tensor::DType;

use super::{Entry, activation_bounds, boxed, padding};
use crate::error::ensure;
use crate::linear::{Recipe, WeightedLayer};
use crate::shapes::{dims, size};
use crate::types::{Integers, require_type};
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) const OPERATORS: &[Entry] = &[
    Entry::Builtin(Builtin::Conv3d, |node| boxed(Conv3d::new(node, false)?)),
    Entry::Builtin(Builtin::Conv3dTranspose, |node| boxed(Conv3d::new(node, true)?)),
];

const FILTER: usize = 1;

struct Conv3d {
    options: Conv3DOptions,
    bounds: [f32; 2],
    transposed: bool,
    /// None while the output is empty.
    plan: Option<Plan>,
}

struct Plan {
    /// Along depth, height and width. If transposed, they sweep the output and yield the input.
    sweeps: [Sweep; 3],
    channels: [usize; 2],
    /// The weights of the two-dimensional layer, for each tap along the depth.
    planes: WeightedLayer,
}

impl Conv3d {
    fn new(node: &Node, transposed: bool) -> Result<Self> {
        let options: Conv3DOptions = node.options.get();
        Ok(Self { bounds: activation_bounds(options.fused_activation_function)?, options, transposed, plan: None })
    }

    /// Where the node lists its input and its bias.
    fn slots(&self) -> [usize; 2] {
        if self.transposed { [2, 3] } else { [0, 2] }
    }

    fn sweeps(&self, swept: &[usize], filter: &[usize]) -> Result<[Sweep; 3]> {
        let options = &self.options;
        let along = |axis: usize, stride, dilation| -> Result<_> {
            let (stride, dilation) = (size("stride", stride)?, size("dilation", dilation)?);
            Ok(Sweep::new(swept[1 + axis], filter[axis], stride, dilation, padding(options.padding))?)
        };
        Ok([
            along(0, options.stride_d, options.dilation_d_factor)?,
            along(1, options.stride_h, options.dilation_h_factor)?,
            along(2, options.stride_w, options.dilation_w_factor)?,
        ])
    }
}

impl Operator for Conv3d {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let [input_slot, bias_slot] = self.slots();
        node.expect(bias_slot..=bias_slot + 1, 1)?;
        let (input, filter) = (node.input(input_slot)?, node.input(FILTER)?);
        for (role, info) in [("input", input), ("filter", filter), ("output", node.output(0)?)] {
            require_type(role, info.dtype, &[DType::F32])?;
        }
        let ([batch, .., given], [.., a, b]) = (dims::<5>("input", &input.shape)?, dims::<5>("filter", &filter.shape)?);
        let [inputs, outputs] = if self.transposed { [b, a] } else { [a, b] };
        ensure!(given == inputs && inputs > 0, "the input has {given} channels, but the filter takes {inputs}");
        if let Some(bias) = node.optional_input(bias_slot) {
            require_type("bias", bias.dtype, &[DType::F32])?;
            ensure!(bias.shape.elements() == outputs, "the bias has shape {}, but must have [{outputs}]", bias.shape);
        }

        let [depth, height, width] = if self.transposed {
            let wanted = Integers::of(node.value(0)?)?.exactly::<5>("output's shape")?;
            let wanted = wanted.into_iter().map(|dim| size("dimension", dim)).collect::<Result<Vec<_>>>()?;
            let sweeps = self.sweeps(&wanted, &filter.shape)?;
            ensure!(
                [wanted[0], wanted[4]] == [batch, outputs] && input.shape[1..4] == sweeps.map(|sweep| sweep.output()),
                "an output of shape {wanted:?} does not convolve to the input's shape, {}",
                input.shape
            );
            sweeps.map(|sweep| sweep.input())
        } else {
            self.sweeps(&input.shape, &filter.shape)?.map(|sweep| sweep.output())
        };
        node.set_output_shape(0, [batch, depth, height, width, outputs])
    }

    fn commit(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let (input, filter) = (node.input(self.slots()[0])?, node.input(FILTER)?);
        let (output @ [batch, .., outputs], inputs) = (dims::<5>("output", node.output_shape(0)?)?, input.shape[4]);
        let sweeps = self.sweeps(if self.transposed { &output } else { &input.shape }, &filter.shape)?;
        let [slices, rows, columns] = sweeps;
        let (geometry, layout) = if self.transposed {
            let patch = rows.taps() * columns.taps() * outputs;
            let geometry = Geometry::matrix(rows.output() * columns.output(), inputs, patch)?;
            node.reserve_scratch::<f32>(geometry.outputs());
            (geometry, Filter::by_channel(DType::F32, inputs))
        } else {
            let geometry =
                Geometry { batch: 1, rows, columns, input_channels: inputs, output_channels: outputs, groups: 1 };
            (geometry, Filter::by_depth(DType::F32, outputs))
        };
        node.declare_multiply_adds(
            geometry.multiply_adds().saturating_mul(batch * slices.output()).saturating_mul(slices.taps()),
        );
        let (cpu, constant) = (node.cpu(), node.weights(FILTER));
        let layer = Layer::new(cpu.isa(), geometry, layout)?;
        let planes = WeightedLayer::new(cpu, layer, filter, constant, Recipe::stacked(slices.taps()))?;
        node.reserve_scratch::<u8>(planes.scratch_bytes(cpu));
        self.plan = Some(Plan { sweeps, channels: [inputs, outputs], planes });
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let Some(plan) = &self.plan else { return Ok(()) };
        let ([input_slot, bias_slot], cpu, mut scratch) = (self.slots(), node.cpu(), node.scratch());
        let (input, output) = (node.input(input_slot)?, node.output(0)?.into_data::<f32>()?);
        match node.optional_input(bias_slot)?.map(|bias| bias.data::<f32>()).transpose()? {
            Some(bias) => output.chunks_exact_mut(bias.len()).for_each(|voxel| voxel.copy_from_slice(bias)),
            None => output.fill(0.0),
        }

        let [slices, rows, columns] = plan.sweeps;
        let (places, area) = (rows.output() * columns.output(), rows.input() * columns.input());
        let [inputs, outputs] = plan.channels;
        let patches_len = if self.transposed { places * rows.taps() * columns.taps() * outputs } else { 0 };
        let patches = scratch.take::<f32>(patches_len)?;
        let weights = plan.planes.weights(cpu, node.weights(FILTER)?, &mut scratch)?;
        let (plane_bytes, scratch) = (plan.planes.plane_bytes(), scratch.rest());
        let mut run = |plane: usize, input: &[f32], residual, output: &mut [f32]| {
            let stage = Stage::Float(FloatStage { residual, ..FloatStage::default() });
            let operands = Operands { weights: &weights[plane * plane_bytes..], stage, tail: None };
            plan.planes.layer.run(cpu, &operands, cast_slice(input), cast_slice_mut(output), scratch)
        };
        let (batch, input) = (input.shape()[0], input.data::<f32>()?);

        for volume in 0..batch {
            for place in 0..slices.output() {
                for tap in slices.taps_inside(place) {
                    let (yielded, swept) =
                        (volume * slices.output() + place, volume * slices.input() + slices.input_at(place, tap));
                    if self.transposed {
                        run(tap, &input[yielded * places * inputs..], Residual::None, patches)?;
                        spread(patches, [rows, columns], outputs, &mut output[swept * area * outputs..]);
                    } else {
                        let sums = &mut output[yielded * places * outputs..];
                        run(tap, &input[swept * area * inputs..], Residual::Output, sums)?;
                    }
                }
            }
        }
        if self.bounds.iter().any(|bound| bound.is_finite()) {
            Activation::Clamp(self.bounds[0], self.bounds[1]).apply(cpu.isa(), InOut::join(None, output));
        }
        Ok(())
    }
}

/// Adds the patch of each place of the sweeps to the pixels under its window.
fn spread(patches: &[f32], [rows, columns]: [Sweep; 2], channels: usize, image: &mut [f32]) {
    for (place, patch) in patches.chunks_exact(rows.taps() * columns.taps() * channels).enumerate() {
        let (y, x) = (place / columns.output(), place % columns.output());
        for row_tap in rows.taps_inside(y) {
            for column_tap in columns.taps_inside(x) {
                let pixel = rows.input_at(y, row_tap) * columns.input() + columns.input_at(x, column_tap);
                let terms = &patch[(row_tap * columns.taps() + column_tap) * channels..][..channels];
                image[pixel * channels..].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }
    }
}
