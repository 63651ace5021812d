//! `CONV_2D`, `DEPTHWISE_CONV_2D` and `FULLY_CONNECTED`: alone, or fused with their neighbours and with one another.

use rulite_cpu::internal::{Chain, Residual, Tail};
use rulite_graph::internal::fused::{FusedLayer, LayerInput};
use rulite_graph::options::{Conv2DOptions, DepthwiseConv2DOptions, FullyConnectedOptions, TensorType, WeightsFormat};
use rulite_graph::{Builtin, Node};
use rulite_tensor::{DType, TensorInfo};
use smallvec::SmallVec;

use super::epilogue::Epilogue;
use super::prepared;
use crate::error::{invalid, unsupported};
use crate::linear::{Extras, Inputs, Linear, Problem, Tensors};
use crate::ops::{activation_bounds, boxed, padding};
use crate::shapes::size;
use crate::{ConvParams, EvalNode, FullyConnectedParams, Operator, Padding, PrepareNode, Result};

type PerLayer<T> = SmallVec<[T; FusedLayer::MOST]>;

pub(crate) struct Layers {
    layers: Vec<FusedLayer>,
    is_fused: bool,
    plan: Option<Plan>,
}

struct Plan {
    steps: Vec<Step>,
    /// Present if the layers run together in bands, rather than one after another.
    chain: Option<Chain>,
}

struct Step {
    linear: Linear,
    epilogue: Epilogue,
    output_bytes: usize,
}

impl Layers {
    pub(super) fn single(node: &Node) -> Result<Box<dyn Operator>> {
        let op = node.builtin().ok_or_else(|| invalid!("{} is no layer", node.op))?;
        boxed(Self { layers: vec![FusedLayer::new(op, node.options.clone())], is_fused: false, plan: None })
    }

    pub(crate) fn fused(layers: &[FusedLayer]) -> Self {
        Self { layers: layers.to_vec(), is_fused: true, plan: None }
    }
}

fn problem<'a>(layer: &FusedLayer, tensors: Tensors<'a>, bounds: Option<[f32; 2]>) -> Result<Problem<'a>> {
    let bounds = bounds.map_or_else(|| activation_bounds(layer.activation()), Ok)?;
    let window = |stride: [i32; 2], dilation: [i32; 2], stored| -> Result<_> {
        Ok(ConvParams {
            stride: [size("stride", stride[0])?, size("stride", stride[1])?],
            dilation: [size("dilation", dilation[0])?, size("dilation", dilation[1])?],
            padding: layer
                .padding
                .map_or([padding(stored); 2], |sides| sides.map(|[before, after]| Padding::Explicit(before, after))),
            bounds,
            ..ConvParams::default()
        })
    };
    match layer.op {
        Builtin::Conv2d => {
            let options: Conv2DOptions = layer.options.get();
            let params = window(
                [options.stride_h, options.stride_w],
                [options.dilation_h_factor, options.dilation_w_factor],
                options.padding,
            )?;
            ConvParams { narrow_sums: options.quantized_bias_type == TensorType::Int32, ..params }.convolution(tensors)
        }
        Builtin::DepthwiseConv2d => {
            // The depth multiplier follows from the shapes; old converters stored a wrong one.
            let options: DepthwiseConv2DOptions = layer.options.get();
            window(
                [options.stride_h, options.stride_w],
                [options.dilation_h_factor, options.dilation_w_factor],
                options.padding,
            )?
            .depthwise(tensors)
        }
        _ => {
            let options: FullyConnectedOptions = layer.options.get();
            if !options.quant_spec.is_empty() {
                return Err(unsupported!("the option quant_spec"));
            }
            let params = FullyConnectedParams {
                bounds,
                asymmetric_inputs: options.asymmetric_quantize_inputs,
                keep_dims: options.keep_num_dims,
                shuffled: options.weights_format == WeightsFormat::Shuffled4x16Int8,
                ..FullyConnectedParams::default()
            };
            params.problem(tensors)
        }
    }
}

impl Operator for Layers {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        // With shuffled weights, LiteRT keeps its workspace in a second output.
        let has_workspace =
            self.layers[0].options.get::<FullyConnectedOptions>().weights_format != WeightsFormat::Default;
        if !self.is_fused {
            node.expect(2..=3, 1 + usize::from(has_workspace))?;
        }
        let (cpu, arithmetic, mut input, mut steps) =
            (node.cpu(), node.arithmetic(), node.input(0)?.clone(), Vec::new());
        for (index, layer) in self.layers.iter().enumerate() {
            let constant = node.weights(LayerInput::Filter.position(index));
            let optional = |role: LayerInput| node.optional_input(role.position(index));
            let (filter, residual) = (LayerInput::Filter.position(index), optional(LayerInput::Residual));
            let own = layer.output.as_ref().unwrap_or(node.output(0)?);
            let epilogue = Epilogue::new(layer, own, residual, arithmetic)?;
            let bias = optional(LayerInput::Bias);
            let problem = problem(
                layer,
                Tensors { input: &input, filter: node.input(filter)?, constant, bias, output: own },
                epilogue.bounds,
            )?;
            Epilogue::check_shapes(layer, &problem.shape, residual, optional(LayerInput::Slopes))?;
            let output = layer.final_output().unwrap_or(own).with_shape(&problem.shape);
            let output_bytes = output.byte_len()?.unwrap_or(0);
            steps.push(Step { linear: Linear::new(cpu, arithmetic, &problem)?, epilogue, output_bytes });
            input = output;
        }

        let links: Option<PerLayer<_>> = steps.iter().map(|step| step.linear.chainable()).collect();
        let chain = links.as_ref().and_then(|layers| Some((Chain::new(layers, input.dtype.size()?)?, layers)));
        if let Some((chain, layers)) = &chain {
            node.reserve_scratch::<u8>(chain.scratch_bytes(cpu, layers));
        } else {
            steps.iter().rev().skip(1).for_each(|step| node.reserve_scratch::<u8>(step.output_bytes));
            node.reserve_scratch::<u8>(steps.iter().map(|step| step.linear.scratch_bytes()).max().unwrap_or(0));
        }
        let chain = chain.map(|(chain, _)| chain);
        drop(links);

        // Adding onto the residual where it lies saves fetching a third tensor.
        let residual = LayerInput::Residual.position(steps.len() - 1);
        if node.optional_input(residual) == Some(&TensorInfo::new(DType::F32, &input.shape))
            && steps.last().is_some_and(|step| step.linear.can_accumulate())
        {
            node.allow_in_place(0, residual)?;
        }
        if has_workspace {
            node.set_output_shape(1, &node.input(0)?.shape)?;
        }
        node.declare_multiply_adds(steps.iter().map(|step| step.linear.multiply_adds()).fold(0, usize::saturating_add));
        self.plan = Some(Plan { steps, chain });
        node.set_output_shape(0, input.shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (Plan { steps, chain }, cpu) = (prepared(&self.plan)?, node.cpu());
        let input = node.input(0)?.bytes();
        let mut operands = PerLayer::new();
        for (index, step) in steps.iter().enumerate() {
            let (inputs, extras, residual) = step_operands(node, index, input)?;
            operands.push((inputs, extras, move |offset, bytes: &mut [u8]| {
                step.epilogue.finish(cpu.isa(), residual, offset, bytes)
            }));
        }
        let calls = steps.iter().zip(&operands).map(|(step, (inputs, extras, tail))| {
            (step, *inputs, Extras { tail: step.epilogue.has_tail().then_some(tail as Tail<'_>), ..*extras })
        });
        if node.output_count() > 1 {
            node.output(1)?.into_bytes().fill(0);
        }
        let (output, mut scratch) = (node.output(0)?.into_bytes(), node.scratch());

        if let Some(chain) = chain {
            let links = calls.filter_map(|(step, inputs, extras)| step.linear.link(inputs, extras));
            let (layers, operands): (PerLayer<_>, PerLayer<_>) = links.unzip();
            return Ok(chain.run(cpu, &layers, &operands, input, output, scratch.rest())?);
        }
        let mut outputs = steps[..steps.len() - 1]
            .iter()
            .map(|step| scratch.take(step.output_bytes))
            .collect::<Result<PerLayer<_>, _>>()?;
        outputs.push(output);
        let (mut input, scratch) = (input, scratch.rest());
        outputs.into_iter().zip(calls).try_for_each(|(output, (step, inputs, extras))| {
            step.linear.run(cpu, Inputs { input, ..inputs }, extras, output, scratch)?;
            input = output;
            Ok(())
        })
    }
}

/// A layer's inputs, what its output stage adds, and the bytes of a residual that is left to its epilogue.
fn step_operands<'a>(
    node: &mut EvalNode<'a>,
    index: usize,
    input: &'a [u8],
) -> Result<(Inputs<'a>, Extras<'a>, &'a [u8])> {
    let position = |role: LayerInput| role.position(index);
    let inputs = Inputs::new(
        input,
        node.weights(position(LayerInput::Filter))?,
        node.optional_input(position(LayerInput::Bias))?,
    );
    let slopes = node.optional_input(position(LayerInput::Slopes))?.map_or(Ok(&[][..]), |slopes| slopes.data())?;
    let extras = |residual| Extras { residual, slopes, tail: None };
    if node.in_place(position(LayerInput::Residual)) {
        return Ok((inputs, extras(Residual::Output), &[]));
    }
    Ok(match node.optional_input(position(LayerInput::Residual))? {
        Some(view) if view.dtype() == DType::F32 => {
            let channels = view.shape().last().copied().unwrap_or(1);
            (inputs, extras(Residual::Tensor { values: view.data()?, channels }), &[])
        }
        view => (inputs, extras(Residual::None), view.map_or(&[], |view| view.bytes())),
    })
}
