//! Convolutions and matrix products, in every arithmetic that LiteRT has for them.
//!
//! `convolution`, `transposed`, `fully_connected` and `matmul` turn tensors' shapes into a [`Problem`]. A [`Linear`] solves
//! one: `scheme` picks the arithmetic from the element types, and `weights` gets the filter into the form that the CPU
//! backend reads. Products that would not repay that go to `small`. A `layer` is a solver that the caller keeps.

mod convolution;
mod fully_connected;
mod layer;
mod matmul;
mod nibbles;
mod plan;
mod reorder;
mod scheme;
mod small;
mod transposed;
mod weights;
mod wide;

pub use convolution::{ConvParams, conv_2d, depthwise_conv_2d};
pub use fully_connected::{FullyConnectedParams, fully_connected};
pub use layer::{Layer, Weights};
pub(crate) use matmul::MatMul;
pub use matmul::{MatMulParams, batch_matmul};
pub(crate) use plan::{Extras, Inputs, Linear};
pub(crate) use transposed::TransposedConv;
pub use transposed::transpose_conv_2d;
#[cfg(feature = "core-operators")]
pub(crate) use weights::{Recipe, WeightedLayer};

use rulite_cpu::internal::{Filter, Geometry};
use rulite_cpu::{Arithmetic, Cpu};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Constant, DType, Shape, TensorInfo, TensorView, TensorViewMut};

use self::reorder::Reorder;
use crate::Result;
use crate::error::ensure;
use crate::types::{UNBOUNDED, elements};

/// The tensors of a convolution or product, as far as they are known beforehand.
#[derive(Clone, Copy)]
pub(crate) struct Tensors<'a> {
    pub(crate) input: &'a TensorInfo,
    pub(crate) filter: &'a TensorInfo,
    /// The filter's elements, if they never change.
    pub(crate) constant: Option<&'a Constant>,
    pub(crate) bias: Option<&'a TensorInfo>,
    /// Its shape is not used.
    pub(crate) output: &'a TensorInfo,
}

/// What is to be computed, whatever the operator was called.
pub(crate) struct Problem<'a> {
    tensors: Tensors<'a>,
    geometry: Geometry,
    /// The order of the filter's elements after `reorder`.
    layout: Filter,
    reorder: Reorder,
    /// The filter's axis of output channels. The geometry's channels are these, once or several times over.
    channel_axis: usize,
    bounds: [f32; 2],
    dialect: Dialect,
    /// The output's shape.
    pub(crate) shape: Shape,
}

/// LiteRT's operators agree on the sums, but not on how to round them or how to quantize a float input.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// `narrow_sums` says that int16 products are summed in 32 bits, not 64.
    Convolution {
        may_be_symmetric: bool,
        narrow_sums: bool,
    },
    FullyConnected {
        asymmetric: bool,
    },
    MatMul {
        asymmetric: bool,
    },
}

impl Problem<'_> {
    /// Whether the input and the output are `f16`. They are then computed as `f32`, through copies.
    fn is_half(&self) -> bool {
        [self.tensors.input.dtype, self.tensors.output.dtype] == [DType::F16; 2]
    }
}

impl<'a> Tensors<'a> {
    fn of(input: TensorView<'a>, filter: TensorView<'a>, bias: Option<TensorView<'a>>, output: &'a TensorInfo) -> Self {
        Self { input: input.info(), filter: filter.info(), constant: None, bias: bias.map(|bias| bias.info()), output }
    }
}

/// Solves a problem once, with scratch of its own.
fn call(
    cpu: &Cpu,
    arithmetic: Arithmetic,
    problem: &Problem<'_>,
    inputs: Inputs<'_>,
    output: TensorViewMut<'_>,
) -> Result<()> {
    require_shape(&output, &problem.shape)?;
    let linear = Linear::new(cpu, arithmetic, problem)?;
    linear.run(cpu, inputs, Extras::default(), output.into_bytes(), &mut Buffer::zeroed(linear.scratch_bytes())?)
}

fn require_shape(output: &TensorViewMut<'_>, shape: &Shape) -> Result<()> {
    ensure!(output.shape() == shape, "the output has shape {}, but must have {shape}", output.shape());
    Ok(())
}
