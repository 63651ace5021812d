//! `moe`: a mixture of experts, each a gated feed-forward block, `(gelu(x × gateᵀ) * (x × upᵀ)) × downᵀ`.
//!
//! The inputs are the tokens; for each token, the weights and the indices of the experts that it is routed to; the
//! three matrices, each followed by its scales if it is quantized; and a factor for each expert.

mod product;
#[cfg(test)]
mod tests;
mod weights;

use rulite_cpu::{Activation, InOut};
use rulite_graph::Node;
use rulite_tensor::DType;
use rulite_tensor::internal::sort_indices;

use self::product::{Product, TILE};
use self::weights::{Encoding, Weights};
use crate::error::{ensure, invalid, unsupported};
use crate::types::require_type;
use crate::{EvalNode, FlexBuffer, Operator, PrepareNode, Result};

const ROUTE_WEIGHTS: usize = 1;
const ROUTES: usize = 2;
const MATRICES: usize = 3;

/// The most tokens that go through an expert together.
const MOST_ROWS: usize = 240;

pub(super) struct Experts {
    count: usize,
    routes_per_token: usize,
    model_len: usize,
    hidden_len: usize,
    encoding: Encoding,
    activation: Activation,
    plan: Option<Plan>,
}

struct Plan {
    /// The gate, up and down matrices.
    weights: [Weights; 3],
    /// Into the hidden layer, and out of it.
    products: [Product; 2],
    /// The elements in some tokens, their gates, their up projections, their hidden values and their results.
    lens: [usize; 5],
}

impl Experts {
    pub(super) fn new(node: &Node) -> Result<Self> {
        let options = FlexBuffer::parse(node.options.custom())?;
        let size = |key| {
            let size = options.size(key)?;
            ensure!(size > 0, "the option {key} must be at least 1");
            Ok(size)
        };
        let text = |key| {
            let text =
                options.get(key).map(|value| value.as_str().ok_or_else(|| invalid!("the option {key} is not text")));
            text.transpose()
        };
        let encoding = match text("weight_type")? {
            Some("fp32") => Encoding::Floats,
            Some("int8") => Encoding::Bytes,
            Some("int4") => Encoding::Nibbles,
            Some(other) => return Err(unsupported!("the weight_type {other:?}, which is not fp32, int8 or int4,")),
            None => return Err(invalid!("the option weight_type is missing")),
        };
        let activation = match text("activation")? {
            None | Some("gelu") => Activation::Gelu,
            Some("gelu_tanh") => Activation::GeluTanh,
            Some(other) => return Err(unsupported!("the activation {other:?}, which is not gelu or gelu_tanh,")),
        };
        Ok(Self {
            count: size("num_experts")?,
            routes_per_token: size("num_active_experts")?,
            model_len: size("model_dim")?,
            hidden_len: size("hidden_dim")?,
            encoding,
            activation,
            plan: None,
        })
    }

    /// Where the node lists a matrix. The experts' factors come where a fourth would.
    fn slot(&self, matrix: usize) -> usize {
        MATRICES + matrix * self.encoding.inputs()
    }
}

impl Operator for Experts {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        let Self { count, model_len, hidden_len, encoding, .. } = *self;
        node.expect(self.slot(3) + 1..=self.slot(3) + 1, 1)?;
        let input = node.input(0)?;
        require_type("input", input.dtype, &[DType::F32])?;
        require_type("output", node.output(0)?.dtype, &[DType::F32])?;
        ensure!(
            input.shape.elements().is_multiple_of(model_len),
            "the input has shape {}, which makes no whole tokens of {model_len}",
            input.shape
        );
        let routes = (input.shape.elements() / model_len).saturating_mul(self.routes_per_token);
        for (role, slot, dtype, len) in [
            ("list of routing weights", ROUTE_WEIGHTS, DType::F32, routes),
            ("list of chosen experts", ROUTES, DType::I32, routes),
            ("list of the experts' factors", self.slot(3), DType::F32, count),
        ] {
            let info = node.input(slot)?;
            require_type(role, info.dtype, &[dtype])?;
            ensure!(info.shape.elements() == len, "the {role} has shape {}, but must have {len} elements", info.shape);
        }
        let matrix = |role, index, [channels, depth]: [usize; 2]| {
            Weights::new(node, role, self.slot(index), encoding, [channels, count, depth])
        };
        let weights = [
            matrix("gate matrix", 0, [hidden_len, model_len])?,
            matrix("up matrix", 1, [hidden_len, model_len])?,
            matrix("down matrix", 2, [model_len, hidden_len])?,
        ];

        let (cpu, rows) = (node.cpu(), routes.clamp(1, MOST_ROWS));
        let products @ [inward, outward] =
            &[Product::new(cpu, rows, model_len, hidden_len)?, Product::new(cpu, rows, hidden_len, model_len)?];
        let lens =
            [inward.input_len(), inward.output_len(), inward.output_len(), outward.input_len(), outward.output_len()];
        node.reserve_scratch::<usize>(routes);
        lens.iter().for_each(|&len| node.reserve_scratch::<f32>(len));
        node.reserve_scratch::<u8>(inward.scratch_bytes(cpu).max(outward.scratch_bytes(cpu)));
        node.declare_multiply_adds([routes, model_len, hidden_len].into_iter().fold(3, usize::saturating_mul));
        self.plan = Some(Plan { weights, products: products.clone(), lens });
        node.set_output_shape(0, &input.shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let Self { count, routes_per_token, model_len, hidden_len, activation, .. } = *self;
        let plan = self.plan.as_ref().ok_or_else(|| invalid!("the operator was run before it was prepared"))?;
        let (input, chosen) = (node.input(0)?.data::<f32>()?, node.input(ROUTES)?.data::<i32>()?);
        let (route_weights, factors) =
            (node.input(ROUTE_WEIGHTS)?.data::<f32>()?, node.input(self.slot(3))?.data::<f32>()?);
        let [gate, up, down] = plan.weights.each_ref().map(|weights| weights.open(node));
        let (gate, up, down, [inward, outward]) = (gate?, up?, down?, &plan.products);
        let (cpu, output, mut scratch) = (node.cpu(), node.output(0)?.into_data::<f32>()?, node.scratch());

        if let Some(index) = chosen.iter().find(|&&index| !(-(count as i32)..count as i32).contains(&index)) {
            return Err(invalid!("a token is routed to expert {index}, but there are only {count}"));
        }
        // A negative index counts from the end.
        let expert_of = |route: usize| chosen[route].rem_euclid(count as i32) as usize;
        let order = scratch.take_plain::<usize>(chosen.len())?;
        order.iter_mut().enumerate().for_each(|(index, route)| *route = index);
        sort_indices(order, expert_of);

        let [tokens, gates, ups, hidden, results] = plan.lens.map(|len| scratch.take::<f32>(len));
        let (tokens, gates, ups, hidden, results, scratch) = (tokens?, gates?, ups?, hidden?, results?, scratch.rest());
        output.fill(0.0);
        for routes in order.chunk_by(|&a, &b| expert_of(a) == expert_of(b)).flat_map(|all| all.chunks(MOST_ROWS)) {
            let (expert, rows) = (expert_of(routes[0]), routes.len());
            let token_start = |route: usize| route / routes_per_token * model_len;
            for (&route, token) in routes.iter().zip(tokens.chunks_exact_mut(model_len)) {
                token.copy_from_slice(&input[token_start(route)..][..model_len]);
            }
            let gates = inward.run(cpu, (&gate, expert), (tokens, rows), gates, scratch)?;
            let ups = inward.run(cpu, (&up, expert), (tokens, rows), ups, scratch)?;
            activation.apply(cpu.isa(), InOut::InPlace(gates.values));
            for (row, hidden) in hidden.chunks_exact_mut(hidden_len).take(rows).enumerate() {
                for ((hidden, gates), ups) in hidden.chunks_mut(TILE).zip(gates.row(row)).zip(ups.row(row)) {
                    hidden.iter_mut().zip(gates).zip(ups).for_each(|((hidden, gate), up)| *hidden = gate * up);
                }
            }
            let results = outward.run(cpu, (&down, expert), (hidden, rows), results, scratch)?;
            for (row, &route) in routes.iter().enumerate() {
                let (sums, factor) =
                    (&mut output[token_start(route)..][..model_len], factors[expert] * route_weights[route]);
                for (sums, terms) in sums.chunks_mut(TILE).zip(results.row(row)) {
                    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term * factor);
                }
            }
        }
        Ok(())
    }
}
