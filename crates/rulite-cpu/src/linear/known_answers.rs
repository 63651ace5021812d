//! A check of the byte kernels on this very processor, for an instruction set that the tests could only emulate.

use bytemuck::{cast_slice, cast_slice_mut};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Affine, DType};

use super::{Filter, Finish, Geometry, IntegerStage, Layer, Operands, Stage};
use crate::{Cpu, Isa};

/// The rows, the depth and the columns of products that reach the tiles, and the kernel for few rows.
const PRODUCTS: [[usize; 3]; 2] = [[9, 20, 24], [1, 36, 40]];

/// Whether products of the most extreme bytes, and of mixed ones, come out as plain arithmetic says.
pub(crate) fn gives_known_answers(isa: Isa) -> bool {
    PRODUCTS.into_iter().all(|[rows, depth, columns]| {
        let input = Vec::from_iter((0..rows * depth).map(|at| if at < 8 { u8::MAX } else { (at * 151) as u8 }));
        let weights = Vec::from_iter((0..columns * depth).map(|at| if at < 8 { i8::MIN } else { (at * 89) as i8 }));
        let dot =
            |row: &[u8], column: &[i8]| row.iter().zip(column).map(|(&x, &w)| i32::from(x) * i32::from(w)).sum::<i32>();
        let expected = input.chunks(depth).flat_map(|row| weights.chunks(depth).map(|column| dot(row, column)));
        product(isa, [rows, depth, columns], &input, &weights).is_some_and(|sums| expected.eq(sums))
    })
}

fn product(isa: Isa, [rows, depth, columns]: [usize; 3], input: &[u8], weights: &[i8]) -> Option<Vec<i32>> {
    let geometry = Geometry::matrix(rows, depth, columns).ok()?;
    let (layer, cpu) = (Layer::new(isa, geometry, Filter::by_channel(DType::I8, depth)).ok()?, Cpu::with_isa(isa));
    let (mut packed, mut scratch) =
        (Buffer::zeroed(layer.packed_bytes()?).ok()?, Buffer::zeroed(layer.scratch_bytes(&cpu)).ok()?);
    layer.pack(cast_slice(weights), &mut packed).ok()?;
    let (grid, mut sums) = ([Affine { scale: 1.0, zero_point: 0 }], vec![0; rows * columns]);
    let stage = Stage::Integer(IntegerStage { signed: false, inputs: &grid, bias: &[], finish: Finish::Sums });
    let operands = Operands { weights: &packed, stage, tail: None };
    layer.run(&cpu, &operands, input, cast_slice_mut(&mut sums), &mut scratch).ok()?;
    Some(sums)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_passes() {
        for isa in Isa::available() {
            assert!(gives_known_answers(isa), "{isa}");
        }
    }
}
