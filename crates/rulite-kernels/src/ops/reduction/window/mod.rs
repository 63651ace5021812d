//! `REDUCE_WINDOW` and `STABLEHLO_REDUCE_WINDOW`.

mod plan;

use plan::{Axis, Plan};
use rulite_graph::internal::Subgraph;
use rulite_graph::options::{
    Activation, AddOptions, MulOptions, ReduceWindowFunction, ReduceWindowOptions, StablehloReduceWindowOptions,
};
use rulite_graph::{Builtin, Node, OpCode};
use rulite_tensor::DType;

use super::Combiner;
use crate::error::{ensure, invalid, unsupported};
use crate::ops::boxed;
use crate::types::{Integers, with_type};
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) fn builtin(node: &Node) -> Result<Box<dyn Operator>> {
    let combiner = match node.options.get::<ReduceWindowOptions>().reduce_function {
        ReduceWindowFunction::Add => Combiner::Sum,
        ReduceWindowFunction::Mul => Combiner::Product,
        ReduceWindowFunction::Minimum => Combiner::Min,
        ReduceWindowFunction::Maximum => Combiner::Max,
        ReduceWindowFunction::All => Combiner::All,
        ReduceWindowFunction::Any => Combiner::Any,
        ReduceWindowFunction::Unsupported => return Err(unsupported!("a window reduction without a function")),
        other => return Err(unsupported!("the window reduction {other:?}")),
    };
    boxed(ReduceWindow { window: Window::InInputs(combiner), plan: None })
}

pub(super) fn stablehlo(node: &Node) -> Result<Box<dyn Operator>> {
    boxed(ReduceWindow { window: Window::InOptions(node.options.get()), plan: None })
}

struct ReduceWindow {
    window: Window,
    plan: Option<Plan>,
}

/// Where the window is described.
enum Window {
    InInputs(Combiner),
    InOptions(StablehloReduceWindowOptions),
}

impl Operator for ReduceWindow {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let (combiner, axes) = match &self.window {
            Window::InInputs(combiner) => (*combiner, axes_of_inputs(node)?),
            Window::InOptions(options) => {
                node.expect(2..=2, 1)?;
                let combiner = combiner_of(node.subgraph(options.body_subgraph_index)?)?;
                (combiner, axes_of_options(options, node.input(0)?.shape.rank())?)
            }
        };
        self.plan = Some(Plan::new(node, combiner, axes)?);
        Ok(())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let plan = self.plan.as_ref().ok_or_else(|| invalid!("the operator has not been prepared"))?;
        let (input, initial, output) = (node.input(0)?, node.input(1)?.bytes(), node.output(0)?.into_bytes());
        let dtype = if input.dtype() == DType::Bool { DType::U8 } else { input.dtype() };
        with_type!(dtype, T in [f32, f64, i8, u8, i16, i32, i64] => {
            let input = bytemuck::try_cast_slice(input.bytes()).unwrap_or_default();
            plan.run::<T>(input, *bytemuck::from_bytes(initial), bytemuck::cast_slice_mut(output), node.scratch())
        })
    }
}

fn axes_of_inputs(node: &mut PrepareNode<'_>) -> Result<Vec<Axis>> {
    node.expect(5..=5, 1)?;
    let rank = node.input(0)?.shape.rank();
    let mut list = |input, role| of_len(role, Integers::of(node.value(input)?)?.iter().collect(), rank);
    let (taps, strides, dilations) = (list(2, "window sizes")?, list(3, "strides")?, list(4, "dilations")?);
    (0..rank).map(|axis| Axis::new([taps[axis], strides[axis], dilations[axis], 1], [0, 0])).collect()
}

fn axes_of_options(options: &StablehloReduceWindowOptions, rank: usize) -> Result<Vec<Axis>> {
    let optional = |role, values: &[i64], default, len| {
        of_len(role, if values.is_empty() { vec![default; len] } else { values.to_vec() }, len)
    };
    let sizes = [
        of_len("window sizes", options.window_dimensions.clone(), rank)?,
        optional("strides", &options.window_strides, 1, rank)?,
        optional("window dilations", &options.window_dilations, 1, rank)?,
        optional("base dilations", &options.base_dilations, 1, rank)?,
    ];
    let padding = optional("paddings", &options.padding, 0, 2 * rank)?;
    (0..rank).map(|axis| Axis::new(sizes.each_ref().map(|list| list[axis]), padding.as_chunks().0[axis])).collect()
}

fn of_len(role: &str, values: Vec<i64>, len: usize) -> Result<Vec<i64>> {
    ensure!(values.len() == len, "there are {} {role}, but the input's rank calls for {len}", values.len());
    Ok(values)
}

/// As in LiteRT, the body is not run: it must be one operator that is known to combine its two arguments.
fn combiner_of(body: &Subgraph) -> Result<Combiner> {
    let [node] = &body.nodes[..] else {
        return Err(unsupported!("a reduction body of {} operators", body.nodes.len()));
    };
    let activations = [
        node.options.get::<AddOptions>().fused_activation_function,
        node.options.get::<MulOptions>().fused_activation_function,
    ];
    if activations != [Activation::None; 2] {
        return Err(unsupported!("a fused activation in a reduction body"));
    }
    match &node.op {
        OpCode::Builtin(Builtin::Add | Builtin::StablehloAdd) => Ok(Combiner::Sum),
        OpCode::Builtin(Builtin::Mul | Builtin::StablehloMultiply) => Ok(Combiner::Product),
        OpCode::Builtin(Builtin::Maximum | Builtin::StablehloMaximum) => Ok(Combiner::Max),
        OpCode::Builtin(Builtin::Minimum | Builtin::StablehloMinimum) => Ok(Combiner::Min),
        OpCode::Builtin(Builtin::LogicalAnd | Builtin::StablehloAnd) => Ok(Combiner::All),
        OpCode::Builtin(Builtin::LogicalOr | Builtin::StablehloOr) => Ok(Combiner::Any),
        other => Err(unsupported!("a reduction body of {other}")),
    }
}
