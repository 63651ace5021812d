//! The two states of an integer LSTM cell: their number formats, and how they are updated.

use rulite_cpu::Isa;
use rulite_cpu::internal::rounding_shift_right;
use rulite_tensor::{Affine, DType, TensorInfo};

use super::super::integer::{saturate_i8, symmetric_scale};
use super::wiring::Wiring;
use crate::error::ensure;
use crate::quant::affine_of;
use crate::{PrepareNode, Result};

/// The format of a cell state: 16-bit fixed point.
#[derive(Clone, Copy)]
pub(super) struct CellState {
    pub(super) integer_bits: u32,
    bounds: [i16; 2],
}

impl CellState {
    pub(super) fn of(state: &TensorInfo, clip: f32) -> Result<Self> {
        let scale = symmetric_scale("cell state", state)?;
        let bits = 15.0 + scale.log2();
        ensure!(
            (bits - bits.round()).abs() < 1e-3 && (0.0..=6.0).contains(&bits.round()),
            "the cell state's scale is {scale}, but must be a power of two from 2^-15 to 2^-9"
        );
        let limit = (clip / scale) as i16;
        Ok(Self {
            integer_bits: bits.round() as u32,
            bounds: if limit > 0 { [-limit, limit] } else { [i16::MIN, i16::MAX] },
        })
    }

    pub(super) fn scale(self) -> f32 {
        2f32.powi(self.integer_bits as i32 - 15)
    }

    /// Forgets part of `state` and adds part of the candidate, given the values of all four gates.
    pub(super) fn update(self, isa: Isa, gates: &mut [&mut [i16]; 4], has_input_gate: bool, state: &mut [i16]) {
        let [input, forget, candidate, _] = gates;
        if !has_input_gate {
            input.iter_mut().zip(&**forget).for_each(|(input, forget)| *input = i16::MAX.wrapping_sub(*forget));
        }
        let [min, max] = self.bounds.map(i32::from);
        isa.vectorize(
            #[inline(always)]
            || {
                for (((state, &input), &forget), &new) in
                    state.iter_mut().zip(&**input).zip(&**forget).zip(&**candidate)
                {
                    let kept = rounding_shift_right(i32::from(forget) * i32::from(*state), 15);
                    let added = rounding_shift_right(i32::from(input) * i32::from(new), 15 + self.integer_bits);
                    *state = (kept + added).max(min).min(max) as i16;
                }
            },
        );
    }
}

/// The format of an output state: int8.
#[derive(Clone, Copy)]
pub(super) struct OutputState {
    pub(super) affine: Affine,
    bounds: [i8; 2],
}

impl OutputState {
    pub(super) fn of(node: &PrepareNode<'_>, wiring: &Wiring, clip: f32) -> Result<Self> {
        // LiteRT clips the stored integers about zero, whatever their zero point.
        let limit = (clip / affine_of("output", node.output(0)?)?.scale) as i8;
        let bounds = if limit > 0 { [-limit, limit] } else { [i8::MIN, i8::MAX] };
        Ok(Self { affine: affine_of("output state", node.input(wiring.output_state)?)?, bounds })
    }

    /// The state for a projection's result, given in the state's scale.
    pub(super) fn of_projection(self, value: i32) -> i8 {
        saturate_i8(value.saturating_add(self.affine.zero_point)).clamp(self.bounds[0], self.bounds[1])
    }
}

/// The quantization of a value of this type inside the cell. The type that the intermediate declares is unused.
pub(super) fn intermediate(node: &PrepareNode<'_>, index: usize, dtype: DType) -> Result<Affine> {
    let quantization = node.intermediates().get(index).map(|info| info.quantization.clone()).unwrap_or_default();
    affine_of(&format!("intermediate tensor {index}"), &TensorInfo::from(dtype).with_quantization(quantization))
}
