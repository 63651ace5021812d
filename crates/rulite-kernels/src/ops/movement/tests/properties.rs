//! Operators against their definitions, element by element.

use proptest::prelude::*;
use rulite_graph::Builtin;
use rulite_graph::options::StablehloPadOptions;

use super::{Case, Value, counting, data, list, pairs};

/// A tensor whose element at each pair of coordinates is that of `counting(input)` at `source` of them, or else zero.
fn mapped(input: [usize; 2], shape: &[usize], source: impl Fn(usize) -> Option<[i64; 2]>) -> Value {
    let inside = |at: &[i64; 2]| at.iter().zip(input).all(|(&at, dim)| (0..dim as i64).contains(&at));
    let element =
        |index| source(index).filter(inside).map_or(0, |[row, column]| (row * input[1] as i64 + column) % 15 + 1);
    Value::Data(shape.into(), (0..shape.iter().product()).map(|index| element(index) as u8).collect())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn padding_spaces_and_shifts_each_axis(
        input in [0..5usize, 0..5usize],
        low in [-4..4i64, -4..4i64],
        high in [-4..4i64, 0..4i64],
        interior in [0..3i64, 0..2i64],
    ) {
        let spaced = |axis: usize| input[axis] as i64 + input[axis].saturating_sub(1) as i64 * interior[axis];
        let shape = [0, 1].map(|axis| (low[axis] + spaced(axis) + high[axis]).max(0) as usize);
        prop_assume!(!shape.contains(&0));
        let source = |axis: usize, at: usize| {
            let (at, step) = (at as i64 - low[axis], interior[axis] + 1);
            (at % step == 0).then_some(at / step)
        };
        let expected = mapped(input, &shape, |index| Some([source(0, index / shape[1])?, source(1, index % shape[1])?]));
        let [edge_padding_low, edge_padding_high, interior_padding] = [low, high, interior].map(Vec::from);
        Case::new("at random", Builtin::StablehloPad, &[counting(&input), data(&[], "0")], &[expected])
            .with(StablehloPadOptions { edge_padding_low, edge_padding_high, interior_padding, ..Default::default() })
            .check();
    }

    #[test]
    fn batches_are_the_places_in_a_block_and_give_the_space_back(
        input in [1..7usize, 1..7usize],
        block in [1..4usize, 1..4usize],
        before in [0..5usize, 0..5usize],
    ) {
        let [rows, columns] = [0, 1].map(|axis| (before[axis] + input[axis]).div_ceil(block[axis]));
        let margins = [(0, rows), (1, columns)]
            .map(|(axis, blocks)| [before[axis], blocks * block[axis] - before[axis] - input[axis]].map(|len| len as i64));
        let batches = mapped(input, &[block[0] * block[1], rows, columns], |index| {
            let batch = index / (rows * columns);
            let padded = [index / columns % rows * block[0] + batch / block[1], index % columns * block[1] + batch % block[1]];
            Some([0, 1].map(|axis| padded[axis] as i64 - before[axis] as i64))
        });
        let (space, block) = (counting(&[1, input[0], input[1]]), list(&block.map(|len| len as i64)));
        for (op, from, to) in [(Builtin::SpaceToBatchNd, &space, &batches), (Builtin::BatchToSpaceNd, &batches, &space)] {
            Case::new("at random", op, &[from.clone(), block.clone(), pairs(&margins)], std::slice::from_ref(to)).check();
        }
    }
}
