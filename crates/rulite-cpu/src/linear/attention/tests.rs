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
