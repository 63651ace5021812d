//! Times rulite's matrix products beside faer's and the CPU's peak, and its prepared layers beside models, on one
//! thread. `cargo xtask bench` runs it.
//!
//! It is a package of its own because faer takes minutes to build.

#![forbid(unsafe_code)]

mod layers;

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rulite_cpu::internal::{
    Filter, Finish, FloatStage, Geometry, IntegerStage, Layer, Operands, Requantizer, Rounding, Stage, measure_peak,
};
use rulite_cpu::{Cpu, Isa};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Affine, DType};

/// Where each product comes from, with its rows, depth and columns.
const SHAPES: [(&str, [usize; 3]); 10] = [
    ("square", [256, 256, 256]),
    ("square", [512, 512, 512]),
    ("square", [1024, 1024, 1024]),
    ("MobileNet, first expansion", [12544, 16, 96]),
    ("MobileNet, projection", [3136, 144, 24]),
    ("MobileNet, late expansion", [196, 96, 576]),
    ("MobileNet, head", [49, 320, 1280]),
    ("BERT, attention", [128, 768, 768]),
    ("BERT, feed-forward in", [128, 768, 3072]),
    ("BERT, feed-forward out", [128, 3072, 768]),
];

const ROUNDS: usize = 9;
const TURN: Duration = Duration::from_millis(20);

/// Small enough for every sum to be exact in `f32`, so that the answers must be equal.
const LARGEST_VALUE: i8 = 8;
const INT8_SCALE: f32 = 1.0 / 32.0;

fn main() -> Result<()> {
    let cpu = Cpu::with_isa(Isa::detect());
    println!(
        "Matrix products in GMAC/s on one thread ({}). rulite's weights are packed beforehand, as in a model;",
        cpu.isa()
    );
    println!("faer has no way to keep them. The int8 products include requantization.\n");
    println!(
        "{:28} {:>18} {:>7} {:>8} {:>7} {:>8} {:>7} {:>8} {:>7}",
        "product", "rows, depth, cols", "f32", "of peak", "faer", "vs faer", "int8", "of peak", "vs f32"
    );
    for (origin, shape) in SHAPES {
        let rounds = race(&cpu, shape)?;
        let median = |figure: fn(&Rates) -> f64| {
            let mut figures: Vec<_> = rounds.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        println!(
            "{origin:28} {:>18} {:7.1} {:7.0}% {:7.1} {:7.2}x {:7.1} {:7.0}% {:6.2}x",
            shape.map(|size| size.to_string()).join(" x "),
            median(|it| it.f32 / 1e9),
            median(|it| 100.0 * it.f32 / it.f32_peak),
            median(|it| it.faer / 1e9),
            median(|it| it.f32 / it.faer),
            median(|it| it.int8 / 1e9),
            median(|it| 100.0 * it.int8 / it.int8_peak),
            median(|it| it.int8 / it.f32),
        );
    }
    layers::run()
}

/// Multiply-adds per second, all from one round, because a machine's speed drifts.
struct Rates {
    f32: f64,
    int8: f64,
    faer: f64,
    f32_peak: f64,
    int8_peak: f64,
}

fn race(cpu: &Cpu, shape @ [rows, depth, columns]: [usize; 3]) -> Result<Vec<Rates>> {
    let mut rng = fastrand::Rng::with_seed(1);
    let bytes = [rows * depth, depth * columns]
        .map(|len| Vec::from_iter((0..len).map(|_| rng.i8(-LARGEST_VALUE..=LARGEST_VALUE))));
    let floats = bytes.each_ref().map(|values| Vec::from_iter(values.iter().copied().map(f32::from)));

    let mut float = Product::new(cpu, shape, DType::F32, &floats, Stage::Float(FloatStage::default()))?;
    let scales = std::iter::repeat_n(INT8_SCALE.into(), columns);
    let requantizer = Requantizer::new(scales, Rounding::Single, true, 0, [-128, 127]);
    let (inputs, bias) = (&[Affine { scale: 1.0, zero_point: 0 }], &vec![0; columns]);
    let stage = IntegerStage { signed: true, inputs, bias, finish: Finish::Requantize(&requantizer) };
    let mut integer = Product::new(cpu, shape, DType::I8, &bytes, Stage::Integer(stage))?;

    // Aligned, like rulite's operands.
    let (weights, mut expected) = (Buffer::copy_of(cast_slice(&floats[1]))?, float.output.clone());
    let input = float.input.clone();
    let mut faer = || {
        let input = MatRef::<f32>::from_row_major_slice(cast_slice(&input), rows, depth);
        let weights = MatRef::<f32>::from_row_major_slice(cast_slice(&weights), depth, columns);
        let output = MatMut::<f32>::from_row_major_slice_mut(cast_slice_mut(black_box(&mut expected)), rows, columns);
        matmul(output, Accum::Replace, input, weights, 1.0, Par::Seq);
        Ok(())
    };

    let work = (rows * depth * columns) as f64;
    let round = |_| {
        let peak = measure_peak(cpu.isa());
        Ok(Rates {
            f32: work / fastest(&mut || float.run(cpu))?,
            faer: work / fastest(&mut faer)?,
            int8: work / fastest(&mut || integer.run(cpu))?,
            f32_peak: peak.f32,
            int8_peak: peak.int8,
        })
    };
    let rounds = (0..ROUNDS).map(round).collect::<Result<_>>()?;

    let expected: &[f32] = cast_slice(&expected);
    let requantized = expected.iter().map(|sum| (sum * INT8_SCALE).round_ties_even() as i8 as u8);
    ensure!(cast_slice::<_, f32>(&float.output) == expected, "the f32 product {shape:?} differs from faer's");
    ensure!(requantized.eq(integer.output.iter().copied()), "the int8 product {shape:?} differs from faer's");
    Ok(rounds)
}

/// The seconds of the fastest call in one turn. The peak, too, is the best of its attempts.
fn fastest(work: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
    let (turn, mut best, mut calls) = (Instant::now(), Duration::MAX, 0);
    while calls < 2 || turn.elapsed() < TURN {
        let start = Instant::now();
        work()?;
        (best, calls) = (best.min(start.elapsed()), calls + 1);
    }
    Ok(best.as_secs_f64())
}

/// A product of rulite's, ready to run.
struct Product<'a> {
    layer: Layer,
    stage: Stage<'a>,
    input: Buffer,
    weights: Buffer,
    output: Buffer,
    scratch: Buffer,
}

impl<'a> Product<'a> {
    fn new<T: Pod>(
        cpu: &Cpu,
        [rows, depth, columns]: [usize; 3],
        dtype: DType,
        [input, filter]: &[Vec<T>; 2],
        stage: Stage<'a>,
    ) -> Result<Self> {
        let layer = Layer::new(cpu.isa(), Geometry::matrix(rows, depth, columns)?, Filter::by_depth(dtype, columns))?;
        let mut weights = Buffer::zeroed(layer.packed_bytes().unwrap_or(0))?;
        layer.pack(cast_slice(filter), &mut weights)?;
        Ok(Self {
            input: Buffer::copy_of(cast_slice(input))?,
            output: Buffer::zeroed(rows * columns * size_of::<T>())?,
            scratch: Buffer::zeroed(layer.scratch_bytes(cpu))?,
            layer,
            stage,
            weights,
        })
    }

    fn run(&mut self, cpu: &Cpu) -> Result<()> {
        let operands = Operands { weights: &self.weights, stage: self.stage, tail: None };
        Ok(self.layer.run(cpu, &operands, &self.input, black_box(&mut self.output), &mut self.scratch)?)
    }
}
