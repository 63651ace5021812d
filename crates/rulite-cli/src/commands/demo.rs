//! `rulite demo`: reads handwritten digits with an embedded model, which `demo/train.py` makes.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use rulite::{Interpreter, Isa, Model};

use super::bench::sorted_times;
use crate::terminal::{BOLD, size, time};

const MODEL: &[u8] = include_bytes!("../../demo/digits.tflite");

/// A picture of each digit from 0 to 9, none of which the model was trained on.
const PICTURES: &[[u8; SIDE * SIDE]] = include_bytes!("../../demo/samples.bin").as_chunks().0;

const SIDE: usize = 8;
const FULL_INK: f32 = 16.0;

pub(crate) fn execute(out: &mut dyn Write) -> Result<()> {
    let model = Model::from_bytes(MODEL)?;
    let mut interpreter = Interpreter::new(&model)?;

    writeln!(out, "An int8 convolutional network of {} reads digits that it has never seen:\n", size(MODEL.len()))?;
    for pictures in PICTURES.chunks(4).take(2) {
        for y in 0..SIDE {
            let rows: Vec<_> = pictures.iter().map(|picture| shaded(&picture[y * SIDE..][..SIDE])).collect();
            writeln!(out, "{}", rows.join("  ").trim_end())?;
        }
        let mut answers = String::new();
        for picture in pictures {
            let (digit, score) = classify(&mut interpreter, picture)?;
            answers += &format!("{:^16}  ", format!("{digit} ({:.1}%)", 100.0 * score));
        }
        writeln!(out, "{BOLD}{}{BOLD:#}\n", answers.trim_end())?;
    }

    let times = sorted_times(&mut interpreter, Duration::from_millis(100))?;
    let median = time(Duration::from_secs_f32(times[times.len() / 2]));
    writeln!(out, "Each took {median} on one thread ({}).", Isa::detect())?;
    writeln!(out, "The pictures are from the UCI handwritten digits of E. Alpaydin and C. Kaynak.")?;
    Ok(writeln!(out, "For a model of your own, start with `rulite inspect MODEL.tflite`.")?)
}

/// The likeliest digit, and its probability.
fn classify(interpreter: &mut Interpreter, picture: &[u8]) -> Result<(usize, f32)> {
    for (input, &ink) in interpreter.input_mut::<f32>(0)?.iter_mut().zip(picture) {
        *input = f32::from(ink) / FULL_INK;
    }
    interpreter.invoke()?;
    let scores = interpreter.output::<f32>(0)?.iter().copied();
    scores.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).context("the model gave no scores")
}

fn shaded(row: &[u8]) -> String {
    row.iter().map(|&ink| ["  ", "░░", "▒▒", "▓▓", "██"][usize::from(ink + 2) / 4]).collect()
}
