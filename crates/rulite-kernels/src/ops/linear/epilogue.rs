//! The nodes that a rewrite has fused after a layer: a residual addition, then an activation.

use rulite_cpu::internal::{BinaryOperands as Operands, QuantizedBinary, lookup};
use rulite_cpu::{Activation, InOut, Isa};
use rulite_graph::Node;
use rulite_graph::internal::fused::{Follower, FusedLayer};
use rulite_tensor::{DType, Shape, TensorInfo};

use crate::elementwise::{Unary, quantized_types};
use crate::error::unsupported;
use crate::ops::activation_bounds;
use crate::ops::fused::activation;
use crate::{Arithmetic, Result};

/// What is left for after the layer's own output stage, which takes float residuals, slopes and clamps.
#[derive(Default)]
pub(super) struct Epilogue {
    /// The clamp that replaces the layer's own.
    pub(super) bounds: Option<[f32; 2]>,
    /// The addition, and whether the residual is its first operand.
    add: Option<(QuantizedBinary, bool)>,
    function: Option<Activation>,
    table: Option<Box<[u8; 256]>>,
}

impl Epilogue {
    pub(super) fn new(
        layer: &FusedLayer,
        own: &TensorInfo,
        residual: Option<&TensorInfo>,
        arithmetic: Arithmetic,
    ) -> Result<Self> {
        let (mut epilogue, mut current, is_float) = (Self::default(), own, own.dtype == DType::F32);
        if let (Some(sum), Some(residual)) = (&layer.residual, residual) {
            let bounds = activation_bounds(sum.activation)?;
            if is_float {
                epilogue.bounds = Some(bounds);
            } else {
                let types =
                    quantized_types(if sum.is_first { [residual, own] } else { [own, residual] }, &sum.output, bounds)?;
                epilogue.add = Some((QuantizedBinary::add(&types, arithmetic), sum.is_first));
            }
            current = &sum.output;
        }
        match &layer.follower {
            None | Some((Follower::Prelu, _)) => {}
            Some((Follower::Function(function), _)) => epilogue.function = Some(activation(*function)),
            Some((Follower::Table(entries), _)) => epilogue.table = Some(Box::new(**entries)),
            Some((Follower::Builtin(op, options), output)) => {
                let refused = || unsupported!("{op} on {} after a layer", current.dtype);
                let unary = Unary::of(&Node::new(*op, options.clone())).ok_or_else(refused)?;
                match unary.activation().ok_or_else(refused)? {
                    _ if !is_float => {
                        epilogue.table = Some(Box::new(unary.table(current, output)?.ok_or_else(refused)?))
                    }
                    Activation::Clamp(min, max) if layer.is_unclamped() => epilogue.bounds = Some([min, max]),
                    function => epilogue.function = Some(function),
                }
            }
        }
        Ok(epilogue)
    }

    /// Checks that the residual and the slopes line up with an output of this shape without broadcasting.
    pub(super) fn check_shapes(
        layer: &FusedLayer,
        shape: &Shape,
        residual: Option<&TensorInfo>,
        slopes: Option<&TensorInfo>,
    ) -> Result<()> {
        let (channels, outer) = shape.split_last().map_or((0, &[][..]), |(&last, outer)| (last, outer));
        let padded = layer.residual.as_ref().map_or(0, |sum| sum.padded_channels);
        let adds = |residual: &TensorInfo| {
            residual.shape.split_last().is_some_and(|(last, rest)| rest == outer && last + padded == channels)
        };
        let scales = |slopes: &TensorInfo| {
            slopes.shape.rank() <= shape.rank()
                && slopes.shape.elements() == channels
                && slopes.shape.last() == Some(&channels)
        };
        if residual.is_none_or(adds) && slopes.is_none_or(scales) {
            Ok(())
        } else {
            Err(unsupported!("broadcasting after a layer"))
        }
    }

    pub(super) fn has_tail(&self) -> bool {
        self.add.is_some() || self.function.is_some() || self.table.is_some()
    }

    /// Finishes the bytes at `offset` of the layer's output.
    pub(super) fn finish(&self, isa: Isa, residual: &[u8], offset: usize, bytes: &mut [u8]) {
        if let Some((add, is_first)) = &self.add {
            let residual = Some(&residual[offset..][..bytes.len()]);
            add.apply(
                isa,
                Operands { inputs: if *is_first { [residual, None] } else { [None, residual] }, output: bytes },
            );
        }
        if let Some(function) = self.function {
            function.apply(isa, InOut::InPlace(bytemuck::cast_slice_mut(bytes)));
        }
        if let Some(table) = &self.table {
            lookup(isa, table, InOut::InPlace(bytes));
        }
    }
}
