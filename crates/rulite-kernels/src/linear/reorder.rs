//! Filters that must be rewritten before the backend can pack them.

use rulite_cpu::{Arithmetic, Cpu};
use rulite_tensor::{DType, Quantization, TensorInfo, TensorView, TensorViewMut};

use crate::Result;
use crate::elementwise::{Unary, unary};

/// How a filter is rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reorder {
    None,
    /// From blocks of 4 channels by 16 weights, with their sign bits flipped.
    Unshuffle,
    /// To `f32`.
    Dequantize,
    /// From a transposed convolution's OHWI filter to that of a plain one with a set of channels for each of the
    /// `phases`: the places that an output can have within a stride.
    Phases {
        stride: [usize; 2],
        phases: [usize; 2],
    },
}

impl Reorder {
    /// The type of the rewritten elements.
    pub(super) fn dtype(self, stored: DType) -> DType {
        match (self, stored) {
            (Self::Dequantize, _) => DType::F32,
            (Self::Phases { .. }, DType::I4 | DType::I2) => DType::I8,
            _ => stored,
        }
    }

    /// The filter's description, without the scales if the rewriting does not read them.
    pub(super) fn needs_of(self, filter: &TensorInfo) -> TensorInfo {
        let mut needs = filter.clone();
        if self != Self::Dequantize {
            needs.quantization =
                Quantization::per_tensor(1.0, filter.quantization.affine().map_or(0, |affine| affine.zero_point));
        }
        needs
    }

    /// The bytes that [`apply`](Self::apply) writes.
    pub(super) fn bytes(self, filter: &TensorInfo) -> usize {
        let elements = match (self, &filter.shape[..]) {
            (Self::None, _) => 0,
            (Self::Phases { stride, phases }, &[outputs, rows, columns, inputs]) => {
                let dims =
                    [phases[0], phases[1], outputs, rows.div_ceil(stride[0]), columns.div_ceil(stride[1]), inputs];
                dims.into_iter().fold(1, usize::saturating_mul)
            }
            _ => filter.shape.elements(),
        };
        elements.saturating_mul(self.dtype(filter.dtype).size().unwrap_or(1))
    }

    /// Fills `out`, which is aligned and as long as [`bytes`](Self::bytes) says.
    pub(super) fn apply(self, cpu: &Cpu, filter: TensorView<'_>, out: &mut [u8]) -> Result<()> {
        match (self, &filter.shape()[..]) {
            _ if out.is_empty() => {}
            (Self::Dequantize, _) => {
                let floats = TensorInfo::new(DType::F32, filter.shape());
                unary(cpu, Arithmetic::Exact, &Unary::Dequantize, filter, TensorViewMut::from_bytes(&floats, out)?)?;
            }
            (Self::Unshuffle, &[_, depth]) => {
                for (index, weights) in filter.bytes().chunks_exact(16).enumerate() {
                    let (block, channel) = (index / 4, index % 4);
                    let start = (block / (depth / 16) * 4 + channel) * depth + block % (depth / 16) * 16;
                    out[start..][..16].iter_mut().zip(weights).for_each(|(to, from)| *to = from ^ 0x80);
                }
            }
            (Self::Phases { stride, phases }, &[outputs, rows, columns, inputs]) => {
                let taps = [rows.div_ceil(stride[0]), columns.div_ceil(stride[1])];
                let size = self.dtype(filter.dtype()).size().unwrap_or(1);
                let zero =
                    filter.quantization().affine().filter(|_| size == 1).map_or(0, |affine| affine.zero_point as u8);
                for (index, out) in out.chunks_exact_mut(inputs * size).enumerate() {
                    let (channel, tap) = (index / (taps[0] * taps[1]), index % (taps[0] * taps[1]));
                    let (phase, output) = (channel / outputs, channel % outputs);
                    // Later inputs reach an output through earlier taps.
                    let row = phase / phases[1] + (taps[0] - 1 - tap / taps[1]) * stride[0];
                    let column = phase % phases[1] + (taps[1] - 1 - tap % taps[1]) * stride[1];
                    if row < rows && column < columns {
                        copy_elements(filter, ((output * rows + row) * columns + column) * inputs, out);
                    } else {
                        out.fill(zero);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Copies the elements from `first` on, making bytes of narrower ones.
fn copy_elements(filter: TensorView<'_>, first: usize, out: &mut [u8]) {
    match filter.dtype().bits() {
        Some(bits @ ..8) => {
            for (byte, bit) in out.iter_mut().zip((first * bits..).step_by(bits)) {
                *byte = ((filter.bytes()[bit / 8] << (8 - bits - bit % 8)) as i8 >> (8 - bits)) as u8;
            }
        }
        bits => out.copy_from_slice(&filter.bytes()[first * (bits.unwrap_or(8) / 8)..][..out.len()]),
    }
}
