use std::iter;

use rulite_graph::internal::fused::Function;
use rulite_tensor::Shape;

use crate::{EvalNode, InOut, Operator, PrepareNode, Result};

pub(super) struct Activation {
    function: rulite_cpu::Activation,
    least_rank: usize,
}

impl Activation {
    pub(super) fn new(function: Function, least_rank: usize) -> Self {
        Self { function: activation(function), least_rank }
    }
}

/// A function, as the kernels name it.
pub(crate) fn activation(function: Function) -> rulite_cpu::Activation {
    match function {
        Function::Silu => rulite_cpu::Activation::Silu,
        Function::HardSwish => rulite_cpu::Activation::HardSwish,
        Function::Softplus => rulite_cpu::Activation::Softplus,
        Function::Gelu => rulite_cpu::Activation::Gelu,
        Function::GeluTanh => rulite_cpu::Activation::GeluTanh,
    }
}

impl Operator for Activation {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        prepare(node, self.least_rank)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let cpu = node.cpu();
        cpu.for_each_piece(node.unary::<f32>()?, 64, 2, |piece| self.function.apply(cpu.isa(), piece));
        Ok(())
    }
}

pub(super) struct Table {
    pub(super) entries: [u8; 256],
    pub(super) least_rank: usize,
}

impl Operator for Table {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        prepare(node, self.least_rank)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let cpu = node.cpu();
        let input = if node.in_place(0) { None } else { Some(node.input(0)?.bytes()) };
        let bytes = InOut::join(input, node.output(0)?.into_bytes());
        cpu.for_each_piece(bytes, 64, 1, |piece| rulite_cpu::internal::lookup(cpu.isa(), &self.entries, piece));
        Ok(())
    }
}

fn prepare(node: &mut PrepareNode<'_>, least_rank: usize) -> Result<()> {
    let shape = &node.input(0)?.shape;
    let ones = iter::repeat_n(1, least_rank.saturating_sub(shape.rank()));
    node.set_output_shape(0, ones.chain(shape.iter().copied()).collect::<Shape>())?;
    node.allow_in_place(0, 0)
}
