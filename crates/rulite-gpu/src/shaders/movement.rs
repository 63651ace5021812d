//! Shaders that take each result from one place in their input, or from between four.

use rulite::delegate::geometry::Sample;

use super::{Shader, width_for};
use crate::program::Value;
use crate::view::{View, count};

/// What `view` takes from `input`. With an epilogue, this is every elementwise operator.
pub(crate) fn copy(input: Value, view: &View) -> Shader {
    let width = width_for(view.len());
    let mut shader =
        Shader::for_each("fn each(index: u32) { store(index, source(index)); }", width, view.len() / width);
    shader.reader("source", input, view);
    Shader { copied: view.is_in_order().then_some(input), ..shader }
}

/// Puts all of `input` where `destination` walks.
pub(crate) fn place(input: Value, destination: &View) -> Shader {
    let (width, destination) = destination.over_vectors(4).map_or((1, destination.clone()), |vectors| (4, vectors));
    let source = "fn each(index: u32) { store(destination(index), input[index]); }";
    let mut shader = Shader::for_each(source, width, destination.len());
    shader.input("input", "V", input);
    shader.locator("destination", &destination);
    shader
}

/// What surrounds a padded tensor.
#[derive(Clone, Copy)]
pub(crate) enum Margin {
    Filled(f32),
    Mirrored { repeats_edge: bool },
}

/// Grows a tensor to the shape `padded`, with these margins before it along its first axes.
pub(crate) fn pad(input: Value, shape: &[usize], padded: &[usize], before: &[usize], margin: Margin) -> Shader {
    let run = count(&shape[before.len()..]);
    let width = width_for(run);
    let mut shader = Shader::for_each(include_str!("pad.wgsl"), width, count(padded) / width);
    let (filler, is_mirrored, repeats_edge) = match margin {
        Margin::Filled(filler) => (filler, false, 0),
        Margin::Mirrored { repeats_edge } => (0.0, true, u8::from(repeats_edge)),
    };
    shader.line(format_args!("const IS_MIRRORED = {is_mirrored}; const REPEATS_EDGE = {repeats_edge};"));
    shader.sizes([("axes", before.len()), ("run", run / width)]);
    shader.number("filler", filler);
    shader.input("input", "V", input);
    let words = |axis: usize| [padded[axis], before[axis], shape[axis], count(&shape[axis + 1..]) / width];
    shader.table("axes", "Axis", (0..before.len()).rev().flat_map(words).map(|word| word as u32));
    shader
}

/// These rows and columns of NHWC images.
pub(crate) fn choose(input: Value, shape: [usize; 4], [rows, columns]: &[Vec<usize>; 2]) -> Shader {
    let mut shader = resample(include_str!("choose.wgsl"), input, shape, [rows.len(), columns.len()]);
    shader.table("sources", "u32", rows.iter().chain(columns).map(|&source| source as u32));
    shader
}

/// Bilinear resizing of NHWC images to these rows and columns.
pub(crate) fn interpolate(input: Value, shape: [usize; 4], [rows, columns]: &[Vec<Sample>; 2]) -> Shader {
    let mut shader = resample(include_str!("interpolate.wgsl"), input, shape, [rows.len(), columns.len()]);
    let words = |tap: &Sample| [tap.lower as u32, tap.upper as u32, tap.weight.to_bits()];
    shader.table("taps", "Tap", rows.iter().chain(columns).flat_map(words));
    shader
}

fn resample(source: &str, input: Value, shape: [usize; 4], [rows, columns]: [usize; 2]) -> Shader {
    let [batch, height, width, channels] = shape;
    let vectors = channels / width_for(channels);
    let mut shader = Shader::for_each(source, width_for(channels), count(&[batch, rows, columns, vectors]));
    shader.sizes([("height", height), ("width", width), ("vectors", vectors)]);
    shader.sizes([("output_height", rows), ("output_width", columns)]);
    shader.input("input", "V", input);
    shader
}
