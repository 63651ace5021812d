//! `CONV_2D`, `DEPTHWISE_CONV_2D` and `FULLY_CONNECTED`: alone, or with what the scheduler has joined to them.

use rulite_cpu::internal::{Chain, Residual, Tail};
use rulite_graph::Node;
use rulite_tensor::{Shape, TensorInfo};
use smallvec::SmallVec;

use super::epilogue::{Epilogue, TailOperands};
use super::{Settings, prepared};
use crate::linear::{Extras, Inputs, Linear, Tensors};
use crate::ops::boxed;
use crate::{EvalNode, Operator, PrepareNode, Result};

type PerLayer<T> = SmallVec<[T; Chain::MOST_LAYERS]>;

/// One layer. Its operands go by their positions among the node's inputs.
pub(crate) struct Layer {
    pub(crate) settings: Settings,
    pub(crate) input: TensorInfo,
    /// Its own result, before the epilogue.
    pub(crate) output: TensorInfo,
    pub(crate) filter: usize,
    pub(crate) bias: Option<usize>,
    pub(crate) epilogue: Epilogue,
}

impl Layer {
    fn output_bytes(&self) -> usize {
        self.output.byte_len().ok().flatten().unwrap_or(0)
    }

    /// Its inputs, and what its output stage adds.
    #[inline(always)]
    fn operands<'a>(&self, node: &mut EvalNode<'a>, input: &'a [u8]) -> Result<(Inputs<'a>, Extras<'a>)> {
        let inputs =
            Inputs::new(input, node.weights(self.filter)?, self.bias.map(|bias| node.input(bias)).transpose()?);
        let mut extras = Extras::default();
        if let Some(slopes) = self.epilogue.slopes {
            extras.slopes = node.input(slopes)?.data()?;
        }
        extras.residual = match self.epilogue.residual {
            None => Residual::None,
            Some(residual) if node.in_place(residual) => Residual::Output,
            Some(residual) => {
                let (values, shape) = (node.input(residual)?.data()?, &self.output.shape);
                let (all, channels) = (shape.elements(), shape.last().copied().unwrap_or(1));
                Residual::Tensor {
                    values,
                    channels: if values.len() == all { channels } else { values.len() / (all / channels) },
                }
            }
        };
        Ok((inputs, extras))
    }
}

/// Layers that each take the result of the one before. The first takes input 0.
pub(crate) struct Layers {
    layers: Vec<Layer>,
    shape: Shape,
    plan: Option<Plan>,
}

struct Plan {
    linears: Vec<Linear>,
    /// Present if several layers run together in bands, rather than one after another.
    chain: Option<Chain>,
}

impl Layers {
    /// The last result gets this shape.
    pub(crate) fn new(layers: Vec<Layer>, shape: Shape) -> Self {
        Self { layers, shape, plan: None }
    }

    #[inline(never)]
    fn eval_several(&self, Plan { linears, chain }: &Plan, node: &mut EvalNode<'_>) -> Result<()> {
        let (cpu, input, mut operands) = (node.cpu(), node.input(0)?.bytes(), PerLayer::new());
        for layer in &self.layers {
            let mut tail_operands = TailOperands::new();
            layer.epilogue.tail_operands(node, &mut tail_operands)?;
            let tail = move |offset, bytes: &mut [u8]| layer.epilogue.finish(cpu.isa(), &tail_operands, offset, bytes);
            operands.push((layer.operands(node, input)?, tail));
        }
        let calls =
            self.layers.iter().zip(linears).zip(&operands).map(|((layer, linear), ((inputs, extras), tail))| {
                (linear, *inputs, Extras { tail: layer.epilogue.has_tail().then_some(tail as Tail<'_>), ..*extras })
            });
        let (output, mut scratch) = (node.output(0)?.into_bytes(), node.scratch());
        if let Some(chain) = chain {
            let links = calls.filter_map(|(linear, inputs, extras)| linear.link(inputs, extras));
            let (layers, operands): (PerLayer<_>, PerLayer<_>) = links.unzip();
            return Ok(chain.run(cpu, &layers, &operands, input, output, scratch.rest())?);
        }
        let between = self.layers[..self.layers.len() - 1].iter().map(|layer| scratch.take(layer.output_bytes()));
        let mut outputs = between.collect::<Result<PerLayer<_>, _>>()?;
        outputs.push(output);
        let (mut input, scratch) = (input, scratch.rest());
        outputs.into_iter().zip(calls).try_for_each(|(output, (linear, inputs, extras))| {
            linear.run(cpu, Inputs { input, ..inputs }, extras, output, scratch)?;
            input = output;
            Ok(())
        })
    }
}

impl Operator for Layers {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.set_output_shape(0, &self.shape)
    }

    fn commit(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let (cpu, mut linears) = (node.cpu(), Vec::with_capacity(self.layers.len()));
        for Layer { settings, input, output, filter, bias, .. } in &self.layers {
            let (constant, bias) = (node.weights(*filter), bias.map(|bias| node.input(bias)).transpose()?);
            let problem = settings.problem(Tensors { input, filter: node.input(*filter)?, constant, bias, output })?;
            linears.push(Linear::new(cpu, node.arithmetic(), &problem)?);
        }
        let last = &self.layers[self.layers.len() - 1];
        let links = linears.iter().map(Linear::chainable).collect::<Option<PerLayer<_>>>().unwrap_or_default();
        let chain = last.output.dtype.size().and_then(|element| Chain::new(&links, element));
        if let Some(chain) = &chain {
            node.reserve_scratch::<u8>(chain.scratch_bytes(cpu, &links));
        } else {
            self.layers.iter().rev().skip(1).for_each(|layer| node.reserve_scratch::<u8>(layer.output_bytes()));
            node.reserve_scratch::<u8>(linears.iter().map(Linear::scratch_bytes).max().unwrap_or(0));
        }
        drop(links);

        // Adding onto the residual where it lies saves fetching a third tensor.
        if let Some(residual) = last.epilogue.residual.filter(|_| linears.last().is_some_and(Linear::can_accumulate)) {
            node.allow_in_place(0, residual)?;
        }
        node.declare_multiply_adds(linears.iter().map(Linear::multiply_adds).fold(0, usize::saturating_add));
        self.plan = Some(Plan { linears, chain });
        Ok(())
    }

    #[inline(always)]
    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (plan, cpu) = (prepared(&self.plan)?, node.cpu());
        let ([layer], [linear]) = (&self.layers[..], &plan.linears[..]) else { return self.eval_several(plan, node) };
        let input = node.input(0)?.bytes();
        let (inputs, extras) = layer.operands(node, input)?;
        if !layer.epilogue.has_tail() {
            return linear.run(cpu, inputs, extras, node.output(0)?.into_bytes(), node.scratch().rest());
        }
        let mut operands = TailOperands::new();
        layer.epilogue.tail_operands(node, &mut operands)?;
        let tail = |offset, bytes: &mut [u8]| layer.epilogue.finish(cpu.isa(), &operands, offset, bytes);
        linear.run(
            cpu,
            inputs,
            Extras { tail: Some(&tail), ..extras },
            node.output(0)?.into_bytes(),
            node.scratch().rest(),
        )
    }
}

/// A layer as the model states it.
struct Alone {
    settings: Settings,
    layers: Option<Layers>,
}

pub(super) fn alone(node: &Node) -> Result<Box<dyn Operator>> {
    boxed(Alone { settings: Settings::of(node)?, layers: None })
}

impl Operator for Alone {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=3, 1 + usize::from(self.settings.has_workspace()))?;
        let (input, filter, bias, output) = (node.input(0)?, node.input(1)?, node.optional_input(2), node.output(0)?);
        let shape = self.settings.problem(Tensors { input, filter, constant: None, bias, output })?.shape;
        if self.settings.has_workspace() {
            node.set_output_shape(1, &input.shape)?;
        }
        self.layers = None;
        node.set_output_shape(0, shape)
    }

    fn commit(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let (input, shape) = (node.input(0)?.clone(), node.output_shape(0)?.clone());
        let (output, bias) = (node.output(0)?.with_shape(&shape), node.optional_input(2).map(|_| 2));
        let layer = Layer { settings: self.settings, input, output, filter: 1, bias, epilogue: Epilogue::default() };
        self.layers.insert(Layers::new(vec![layer], shape)).commit(node)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        if self.settings.has_workspace() {
            node.output(1)?.into_bytes().fill(0);
        }
        self.layers.as_mut().ok_or_else(super::unprepared)?.eval(node)
    }
}
