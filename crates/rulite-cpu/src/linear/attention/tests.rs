use proptest::prelude::*;
use proptest::sample::select;
use rulite_tensor::internal::Buffer;

use super::*;
use crate::linear::tests::{cpus, floats, numbers};

const HEADS: usize = 2;

/// Heads that follow one another, or that interleave; with their rows together, or their columns.
fn matrices([rows, columns]: [usize; 2], interleaved: bool, transposed: bool) -> Matrices {
    let run = if transposed { rows } else { columns };
    let (head, distance) = if interleaved { (run, HEADS * run) } else { (rows * columns, run) };
    let strides = if transposed { [1, distance] } else { [distance, 1] };
    Matrices { starts: Starts::strided(&[HEADS], &[head]), shape: [rows, columns], strides }
}

fn plain_attention(layout: &AttentionLayout, [queries, keys, values, mask]: [&[f32]; 4]) -> Vec<f64> {
    let at = |of: &Matrices, data: &[f32], head: usize, row: usize, column: usize| {
        f64::from(data[of.starts.of(head) + row % of.shape[0] * of.strides[0] + column * of.strides[1]])
    };
    let ([rows, depth], [positions, width]) = (layout.queries.shape, layout.values.shape);
    let mut output = Vec::new();
    for (head, row) in (0..HEADS).flat_map(|head| (0..rows).map(move |row| (head, row))) {
        let power = |key| {
            let product =
                |step| at(&layout.queries, queries, head, row, step) * at(&layout.keys, keys, head, key, step);
            let mask = layout.mask.as_ref().map_or(0.0, |(of, _)| at(of, mask, head, row, key));
            (((0..depth).map(product).sum::<f64>() * f64::from(layout.scale) + mask) * f64::from(layout.beta)).exp()
        };
        let powers: Vec<_> = (0..positions).map(power).collect();
        output.extend((0..width).map(|column| {
            let weighted =
                powers.iter().zip(0..).map(|(power, key)| power * at(&layout.values, values, head, key, column));
            weighted.sum::<f64>() / powers.iter().sum::<f64>()
        }));
    }
    output
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn attention_matches_a_plain_loop(
        rows in select(&[1, 4, 5, 17, 67][..]),
        positions in select(&[1, 7, 97, 200][..]),
        (depth, width) in (1usize..18, 1usize..18),
        (interleaved, transposed, seed) in any::<([bool; 3], [bool; 2], u64)>(),
        mask_rows in 0..3,
        magnitude in select(&[1.0f32, 5e37][..]),
        hidden in select(&[0..0, 0..199, 60..200][..]),
    ) {
        let mask_rows = [None, Some(1), Some(rows)][mask_rows as usize];
        let layout = AttentionLayout {
            queries: matrices([rows, depth], interleaved[0], false),
            keys: matrices([positions, depth], interleaved[1], transposed[0]),
            values: matrices([positions, width], interleaved[2], transposed[1]),
            mask: mask_rows.map(|rows| (matrices([rows, positions], false, false), Masking::Add)),
            interleaved_heads: 1,
            scale: 0.125,
            beta: 0.5,
        };
        let random = |salt, len| floats(&numbers(seed ^ salt, HEADS * len, [-5, 5]));
        let mut inputs = [random(1, rows * depth), random(2, positions * depth), random(3, positions * width), random(4, rows * positions)];
        // Whole stretches are hidden, at the start or the end, but never all keys.
        for row in inputs[3].chunks_mut(positions).filter(|_| hidden.end <= positions) {
            row[hidden.clone()].fill(f32::NEG_INFINITY);
        }
        inputs[2].iter_mut().for_each(|value| *value *= magnitude);
        let inputs = inputs.each_ref().map(Vec::as_slice);
        let expected = plain_attention(&layout, inputs);
        for cpu in cpus() {
            let attention = Attention::new(&cpu, layout.clone()).unwrap();
            let mut scratch = Buffer::copy_of(&vec![0xFF; attention.scratch_bytes(&cpu)]).unwrap();
            let mut output = vec![f32::NAN; expected.len()];
            attention.run(&cpu, [inputs[0], inputs[1], inputs[2]], bytemuck::cast_slice(inputs[3]), &mut output, &mut scratch).unwrap();
            for (&got, want) in output.iter().zip(&expected) {
                prop_assert!((f64::from(got) - want).abs() < 2e-5 * f64::from(magnitude), "{got} for {want} on {cpu:?}");
            }
        }
    }
}

/// Runs on every instruction set. Keys and values whose index `is_garbage` hold NaN.
fn outputs(layout: &AttentionLayout, mask: &[u8], is_garbage: impl Fn(usize) -> bool) -> Vec<Vec<f32>> {
    let filled = |salt, of: &Matrices, is_garbage: &dyn Fn(usize) -> bool| {
        let mut data = floats(&numbers(salt, HEADS * of.shape[0] * of.shape[1], [-5, 5]));
        for (head, row) in (0..HEADS).flat_map(|head| (0..of.shape[0]).map(move |row| (head, row))) {
            for column in (0..of.shape[1]).filter(|_| is_garbage(row)) {
                data[of.row_start(head, row) + column * of.strides[1]] = f32::NAN;
            }
        }
        data
    };
    let inputs = [
        filled(1, &layout.queries, &|_| false),
        filled(2, &layout.keys, &is_garbage),
        filled(3, &layout.values, &is_garbage),
    ];
    let run = |cpu: Cpu| {
        let attention = Attention::new(&cpu, layout.clone()).unwrap();
        let mut scratch = Buffer::copy_of(&vec![0xFF; attention.scratch_bytes(&cpu)]).unwrap();
        let mut output = vec![f32::NAN; HEADS * layout.queries.shape[0] * layout.values.shape[1]];
        attention.run(&cpu, inputs.each_ref().map(Vec::as_slice), mask, &mut output, &mut scratch).unwrap();
        output
    };
    cpus().into_iter().map(run).collect()
}

#[test]
fn closed_keys_are_left_out_where_that_changes_nothing() {
    const POSITIONS: usize = 150;
    type Addend = fn(usize, usize) -> f32;
    fn closed_unless(is_open: bool, closed: f32) -> f32 {
        if is_open { 0.0 } else { closed }
    }
    // Some with the mask that means the same, if the closed keys have a weight.
    let cases: [(&str, Addend, Option<Addend>); 6] = [
        ("the future", |row, key| closed_unless(key <= 20 + row, f32::MIN), None),
        ("a window", |row, key| closed_unless((70 + row..100 + row).contains(&key), -1e9), None),
        ("a ring", |_, key| closed_unless(!(5..131).contains(&key), f32::NEG_INFINITY), None),
        ("as many runs as can be", |_, key| closed_unless(key % 32 == 15, -1e30), None),
        (
            "padding weighs all keys alike",
            |row, key| closed_unless(row > 0 && key < 9, -1e30),
            Some(|row, key| closed_unless(row == 0 || key < 9, -1e30)),
        ),
        (
            "a closed key is within reach of the peak",
            |_, key| if key == 0 { -999_999_936.0 } else { -1e9 },
            Some(|_, key| if key == 0 { 0.0 } else { -64.0 }),
        ),
    ];
    for (why, addend, meaning) in cases {
        for (rows, interleaved, transposed) in [(1, false, false), (3, true, true), (9, true, false), (9, true, true)] {
            let entries = |of: Addend| {
                Vec::from_iter((0..HEADS * rows * POSITIONS).map(|at| of(at / POSITIONS % rows, at % POSITIONS)))
            };
            let layout = |masking| AttentionLayout {
                queries: matrices([rows, 5], false, false),
                keys: matrices([POSITIONS, 5], interleaved, transposed),
                values: matrices([POSITIONS, 19], interleaved, transposed),
                mask: Some((matrices([rows, POSITIONS], false, false), masking)),
                interleaved_heads: 1,
                // Where the mask's size absorbs the products, there are none.
                scale: if meaning.is_some() { 0.0 } else { 0.125 },
                beta: 1.0,
            };
            let addends = entries(addend);
            let data = [(1, rows * 5), (2, POSITIONS * 5), (3, POSITIONS * 19)]
                .map(|(salt, len)| floats(&numbers(salt, HEADS * len, [-5, 5])));
            let expected = plain_attention(
                &layout(Masking::Add),
                [&data[0], &data[1], &data[2], &entries(meaning.unwrap_or(addend))],
            );
            let is_garbage = |key| meaning.is_none() && (0..rows).all(|row| addend(row, key) != 0.0);
            let mut found = outputs(&layout(Masking::Add), bytemuck::cast_slice(&addends), is_garbage);
            if addends.contains(&0.0) {
                let flags = Vec::from_iter(addends.iter().map(|&addend| u8::from(addend == 0.0)));
                found.extend(outputs(&layout(Masking::Select { closed: false, filler: -1e4 }), &flags, is_garbage));
            }
            for (&got, want) in found.iter().flat_map(|output| output.iter().zip(&expected)) {
                assert!((f64::from(got) - want).abs() < 2e-5, "{why}, {rows} rows: {got} for {want}");
            }
        }
    }
}

#[test]
fn the_runs_hold_the_open_keys_and_only_short_gaps() {
    let mut addends = [f32::MIN; 2 * 300];
    [3, 20, 99, 300 + 100, 300 + 290].into_iter().for_each(|at| addends[at] = 0.0);
    let plain = |shape| matrices(shape, false, false);
    let (mask, [queries, keys, values]) =
        (Some((plain([2, 300]), Masking::Add)), [[2, 1], [300, 1], [300, 1]].map(plain));
    let layout = AttentionLayout { queries, keys, values, mask, interleaved_heads: 1, scale: 1.0, beta: 1.0 };
    let inputs = Inputs { queries: &[], keys: &[], values: &[], mask: bytemuck::cast_slice(&addends) };
    for cpu in cpus() {
        let mut runs = vec![[0; 2]; open::OpenKeys::most_runs(300)];
        let mut open = open::OpenKeys::new(&mut runs, 300);
        open.find(cpu.isa(), open::MaskRows::of(&layout, inputs, 0, &(0..2)));
        assert_eq!(Vec::from_iter(open.runs()), [3..21, 99..101, 290..291]);
    }
}
