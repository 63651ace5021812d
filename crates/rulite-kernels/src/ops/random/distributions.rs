//! RANDOM_UNIFORM, RANDOM_STANDARD_NORMAL and MULTINOMIAL. Each node has a stream that goes on from run to run.

use std::f64::consts::TAU;
use std::hash::{BuildHasher, RandomState};

use rulite_graph::options::RandomOptions;
use rulite_tensor::{DType, Shape};

use super::generators::philox;
use crate::error::ensure;
use crate::shapes::{dims, size};
use crate::types::{Integers, require_type, with_type};
use crate::{EvalNode, Operator, PrepareNode, Result};

/// Numbers are made one after another, and a run cannot be cancelled inside an operator, so each is held to seconds.
const MOST_NUMBERS: usize = 1 << 27;
const MOST_DRAWS: usize = 1 << 24;

#[derive(Clone)]
struct Stream {
    key: u64,
    counter: u128,
}

impl Stream {
    /// Two zero seeds ask for a different stream every time.
    fn new(RandomOptions { seed, seed2, .. }: RandomOptions) -> Self {
        // LiteRT keeps 32 bits of each seed.
        let [key, upper] = match [seed as i32, seed2 as i32] {
            [0, 0] => [0, 1].map(|index| RandomState::new().hash_one(index)),
            seeds => seeds.map(|seed| i64::from(seed).cast_unsigned()),
        };
        Self { key, counter: u128::from(upper) << 64 }
    }

    fn next_block(&mut self) -> [u32; 4] {
        let block = philox(self.key, self.counter);
        self.counter = self.counter.wrapping_add(1);
        block
    }
}

/// A number from zero up to one, with the word's low bits as its fraction.
fn unit(word: u32) -> f32 {
    (word & 0x7F_FFFF) as f32 / 8_388_608.0
}

/// Two independent normal numbers, by Box and Muller's method.
fn normal_pair(first: u32, second: u32) -> [f32; 2] {
    let radius = (-2.0 * unit(first).max(1e-7).ln()).sqrt();
    let (sin, cos) = ((TAU * f64::from(unit(second))) as f32).sin_cos();
    [sin * radius, cos * radius]
}

/// Fills a tensor of a given shape with independent numbers.
pub(super) struct Fill {
    stream: Stream,
    numbers_of: fn([u32; 4]) -> [f32; 4],
}

impl Fill {
    pub(super) fn uniform(options: RandomOptions) -> Self {
        Self { stream: Stream::new(options), numbers_of: |block| block.map(unit) }
    }

    pub(super) fn normal(options: RandomOptions) -> Self {
        let numbers_of = |[a, b, c, d]: [u32; 4]| bytemuck::cast([normal_pair(a, b), normal_pair(c, d)]);
        Self { stream: Stream::new(options), numbers_of }
    }
}

impl Operator for Fill {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(1..=1, 1)?;
        require_type("output", node.output(0)?.dtype, &[DType::F32])?;
        let shape =
            Integers::of(node.value(0)?)?.iter().map(|dim| size("dimension", dim)).collect::<Result<Shape>>()?;
        ensure!(shape.elements() <= MOST_NUMBERS, "the shape is {shape}, but may hold at most {MOST_NUMBERS} numbers");
        node.set_output_shape(0, shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        for numbers in node.output(0)?.into_data::<f32>()?.chunks_mut(4) {
            numbers.copy_from_slice(&(self.numbers_of)(self.stream.next_block())[..numbers.len()]);
        }
        Ok(())
    }
}

/// Draws classes with the probabilities that each row of logits gives them.
pub(super) struct Multinomial(Stream);

impl Multinomial {
    pub(super) fn new(options: RandomOptions) -> Self {
        Self(Stream::new(options))
    }
}

impl Operator for Multinomial {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 1)?;
        let logits = node.input(0)?;
        require_type("tensor of logits", logits.dtype, &[DType::F32])?;
        require_type("output", node.output(0)?.dtype, &[DType::I32, DType::I64])?;
        let [batch, classes] = dims("tensor of logits", &logits.shape)?;
        ensure!(classes > 0, "the logits have shape {}, but need at least one class", logits.shape);
        let [samples] = Integers::of(node.value(1)?)?.exactly("count of samples")?;
        let shape = Shape::from([batch, size("count of samples", samples)?]);
        ensure!(shape.elements() <= MOST_DRAWS, "it would draw {shape} samples, but may draw at most {MOST_DRAWS}");
        node.reserve_scratch::<f64>(classes);
        node.set_output_shape(0, shape)
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let (logits, output) = (node.input(0)?, node.output(0)?);
        let ([batch, classes], [_, samples]) = (dims("input", logits.shape())?, dims("output", output.shape())?);
        let totals = node.scratch().take::<f64>(classes)?;

        // TensorFlow sets aside far more of the stream for each run than it uses.
        let mut stream = self.0.clone();
        self.0.counter = self.0.counter.wrapping_add(batch as u128 * samples.next_multiple_of(4) as u128 * 512);
        let unit =
            |high: u32, low: u32| (u64::from(high & 0xF_FFFF) << 32 | u64::from(low)) as f64 / (1u64 << 52) as f64;
        let mut draws =
            std::iter::repeat_with(|| stream.next_block()).flat_map(|[a, b, c, d]| [unit(a, b), unit(c, d)]);

        with_type!(output.dtype(), T in [i32, i64] => {
            let rows = logits.data::<f32>()?.chunks_exact(classes).zip(output.into_data::<T>()?.chunks_exact_mut(samples));
            for (logits, drawn) in rows {
                let total = running_totals(logits, totals);
                for (class, draw) in drawn.iter_mut().zip(&mut draws) {
                    *class = totals.partition_point(|&so_far| so_far <= draw * total) as T;
                }
            }
            Ok(())
        })
    }
}

/// Sums the classes' weights, of which a logit that is not finite has none, and returns the last sum.
fn running_totals(logits: &[f32], totals: &mut [f64]) -> f64 {
    let highest = f64::from(logits.iter().copied().filter(|logit| logit.is_finite()).fold(f32::MIN, f32::max));
    logits.iter().zip(totals).fold(0.0, |so_far, (&logit, total)| {
        *total = so_far + if logit.is_finite() { (f64::from(logit) - highest).exp() } else { 0.0 };
        *total
    })
}
