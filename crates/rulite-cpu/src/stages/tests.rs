use proptest::prelude::*;

use super::*;
use crate::CpuContext;

const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

/// A walk over `dims` that stands still where `repeats` says, and leaves a gap after each row.
fn walk(dims: [usize; 3], repeats: [bool; 3], gap: usize) -> (Walk, usize) {
    let (mut strides, mut len) = ([0; 3], 1);
    for axis in (0..3).rev().filter(|&axis| !repeats[axis]) {
        (strides[axis], len) = (len, len * dims[axis] + gap);
    }
    if strides[2] > 1 {
        strides[2] = 1;
    }
    (Walk { start: gap, strides: strides[..].into() }, len + gap)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn stages_match_a_plain_loop(
        dims in prop_oneof![[1..4usize, 1..40, 1..70], Just([2, 1, 3001]), Just([3, 700, 33])],
        repeats in any::<[[bool; 3]; 3]>(),
        gap in 0..3usize,
    ) {
        let [(a, a_len), (b, b_len)] = [0, 1].map(|side| walk(dims, repeats[side], gap));
        let (totals, totals_len) = walk(dims, repeats[2], 0);
        let [a_values, b_values] = [a_len, b_len].map(|len| Vec::from_iter((0..len).map(|at| ((at + len) % 5) as f32 - 2.0)));
        let stage = |function, sources, is_output| Stage { function, sources, is_output };
        let list = [
            stage(Function::Unary(Activation::Abs), [Source::Operand(0); 2], false),
            stage(Function::Binary(FloatBinary::Sub, [-1.0, 3.0]), [Source::Operand(1), Source::Stage(0)], true),
            stage(Function::Binary(FloatBinary::Mul, UNBOUNDED), [Source::Stage(1), Source::Operand(0)], false),
            stage(Function::Binary(FloatBinary::Add, UNBOUNDED), [Source::Stage(0), Source::Stage(2)], false),
        ];
        let (mut differences, mut sums) = (Vec::new(), vec![0.0; totals_len]);
        for place in 0..dims.iter().product() {
            let index = [place / dims[2] / dims[1], place / dims[2] % dims[1], place % dims[2]];
            let at = |walk: &Walk| walk.start + index.iter().zip(&walk.strides).map(|(a, b)| a * b).sum::<usize>();
            let (x, y) = (a_values[at(&a)], b_values[at(&b)]);
            differences.push((y - x.abs()).clamp(-1.0, 3.0));
            sums[at(&totals)] += (x.abs() + differences[place] * x) / 2.0;
        }
        let totals = Totals { source: Source::Stage(3), walk: totals, divisor: 2.0 };
        let stages = Stages::new(&dims, vec![a, b], &list, Some(totals)).unwrap();
        for isa in Isa::available() {
            let cpu = CpuContext::builder().isa(isa).threads(2).build().unwrap().cpu(2);
            let [mut first, mut second, mut scratch] = [differences.len(), totals_len, stages.scratch_len()].map(|len| vec![f32::NAN; len]);
            stages.run(&cpu, &[Some(&a_values), Some(&b_values)], &mut [&mut first, &mut second], &mut scratch).unwrap();
            prop_assert_eq!((&first, &second), (&differences, &sums), "{}", isa);
        }
    }
}

#[test]
fn a_piece_is_finished_in_place_and_short_slices_are_refused() {
    let walks = [[3, 1], [0, 1]].map(|strides| Walk { start: 0, strides: strides[..].into() });
    let function = Function::Binary(FloatBinary::Add, UNBOUNDED);
    let add = Stage { function, sources: [Source::Operand(0), Source::Operand(1)], is_output: true };
    let stages = Stages::new(&[4, 3], walks.into(), &[add], None).unwrap();
    let (terms, mut piece) = ([10.0, 20.0, 30.0], [1.0; 8]);
    stages.run_on(Isa::detect(), &[None, Some(&terms)], 2, &mut piece).unwrap();
    assert_eq!(piece, [31.0, 11.0, 21.0, 31.0, 11.0, 21.0, 31.0, 11.0]);
    for (why, operands, start) in [
        ("past the end", [None, Some(&terms[..])], 5),
        ("a short operand", [None, Some(&terms[1..])], 0),
        ("an operand that repeats cannot be the output", [None, None], 0),
    ] {
        assert!(stages.run_on(Isa::detect(), &operands, start, &mut piece).is_err(), "{why}");
    }
}
