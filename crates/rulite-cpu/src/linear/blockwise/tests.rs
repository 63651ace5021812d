use bytemuck::cast_slice_mut;
use half::f16;
use proptest::collection::vec;
use proptest::prelude::*;
use rulite_tensor::internal::Buffer;

use super::*;
use crate::CpuContext;
use crate::linear::Residual;

fn pack_and_run(
    cpu: &Cpu,
    product: BlockwiseProduct,
    operands: BlockwiseOperands<'_>,
    scales: BlockScales<'_>,
    output: &mut [f32],
) {
    let [mut packed, mut scratch] =
        [product.packed_bytes(), product.scratch_bytes(operands.grids.len())].map(|len| Buffer::zeroed(len).unwrap());
    product.pack(operands.weights, scales, &mut packed).unwrap();
    product
        .run(cpu, &BlockwiseOperands { weights: &packed, ..operands }, cast_slice_mut(output), &mut scratch)
        .unwrap();
}

/// Compares with a plain loop on every instruction set, and on three threads. Operands repeat `noise`.
fn check([rows, blocks, channels, block]: [usize; 4], noise: &[u8], halves: bool) {
    let depth = blocks * block;
    let bytes = |skip: usize, len: usize| noise.iter().copied().cycle().skip(skip).take(len).collect::<Vec<_>>();
    let reals = |skip, len| bytes(skip, len).into_iter().map(|byte| f32::from(byte) / 64.0 - 1.0).collect::<Vec<_>>();
    let (input, weights) = (bytes(0, rows * depth), bytes(1, channels * depth / 2));
    let (scales, bias, residual) = (reals(2, channels * blocks), reals(3, channels), reals(4, rows * channels));
    let half_scales: Vec<_> = scales.iter().copied().map(f16::from_f32).collect();
    let grids: Vec<_> =
        bytes(5, rows).into_iter().map(|byte| Affine { scale: 0.25, zero_point: byte.into() }).collect();

    let expected = (0..rows * channels).map(|at| {
        let (row, channel) = (at / channels, at % channels);
        let product = |k: usize| {
            let weight = (weights[(channel * depth + k) / 2] << (4 - k % 2 * 4)).cast_signed() >> 4;
            let x = i32::from(input[row * depth + k]) - grids[row].zero_point;
            f64::from(x * i32::from(weight)) * f64::from(scales[channel * blocks + k / block]) / 4.0
        };
        ((0..depth).map(product).sum::<f64>() + f64::from(bias[channel] + residual[at])).max(-900.0) + at as f64
    });
    let expected: Vec<_> = expected.collect();

    let add_position = |offset: usize, bytes: &mut [u8]| {
        cast_slice_mut::<_, f32>(bytes).iter_mut().zip(offset / 4..).for_each(|(x, at)| *x += at as f32);
    };
    let stage = FloatStage { bias: &bias, residual: Residual::Output, slopes: &[], bounds: [-900.0, f32::INFINITY] };
    let scales = if halves { BlockScales::Half(&half_scales) } else { BlockScales::Single(&scales) };
    for cpu in Isa::available().map(Cpu::with_isa).chain([CpuContext::builder().threads(3).build().unwrap().cpu(3)]) {
        let product = BlockwiseProduct::new(cpu.isa(), [channels, depth], block, halves).unwrap();
        let (mut output, operands) = (
            residual.clone(),
            BlockwiseOperands { input: &input, grids: &grids, weights: &weights, stage, tail: Some(&add_position) },
        );
        pack_and_run(&cpu, product, operands, scales, &mut output);
        for (&got, expected) in output.iter().zip(&expected) {
            assert!((f64::from(got) - expected).abs() <= 1e-3 * depth as f64, "{got}, not {expected}, on {cpu:?}");
        }
    }
}

#[test]
fn the_longest_block_holds_the_largest_products() {
    for cpu in Isa::available().map(Cpu::with_isa) {
        let product = BlockwiseProduct::new(cpu.isa(), [1, LONGEST_BLOCK], LONGEST_BLOCK, false).unwrap();
        for (input, zero_point, weights, each) in
            [(255, 0, 0x88, -8.0 * 255.0), (0, 255, 0x77, -7.0 * 255.0), (255, 0, 0x77, 7.0 * 255.0)]
        {
            let (grids, stage, mut output) = (&[Affine { scale: 1.0, zero_point }], FloatStage::default(), [0f32]);
            let operands = BlockwiseOperands {
                input: &[input; LONGEST_BLOCK],
                grids,
                weights: &[weights; LONGEST_BLOCK / 2],
                stage,
                tail: None,
            };
            pack_and_run(&cpu, product, operands, BlockScales::Single(&[1.0]), &mut output);
            assert_eq!(output, [each * LONGEST_BLOCK as f32], "{cpu:?}");
        }
    }
}

#[test]
fn threads_share_the_channels() {
    check([3, 20, 700, 32], &(0..251).collect::<Vec<_>>(), true);
}

#[test]
fn a_single_row_takes_several_panels_together() {
    let noise: Vec<_> = (0..251).map(|index: u8| index.wrapping_mul(37)).collect();
    for (blocks, channels, block, halves) in
        [(4, 1030, 32, true), (20, 69, 32, false), (15, 64, 8, true), (2, 90, 256, true)]
    {
        check([1, blocks, channels, block], &noise, halves);
    }
}

#[test]
fn blocks_that_split_a_word_or_overhang_the_depth_are_declined() {
    for (depth, block) in [(24, 12), (40, 32), (0, 32), (32, 0), (512, 512)] {
        assert!(
            BlockwiseProduct::new(Isa::PORTABLE, [1, depth], block, false).is_none(),
            "{depth} in blocks of {block}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn it_matches_a_plain_loop(
        (rows, blocks, channels, words) in (1..15usize, 1..20usize, 1..36usize, 1..5usize),
        noise in vec(any::<u8>(), 101),
        halves: bool,
    ) {
        check([rows, blocks, channels, words * WORD], &noise, halves);
    }
}
