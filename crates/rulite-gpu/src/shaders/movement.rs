//! Shaders that take each result from one place in their input, or from between four.

use super::{Binding, Shader, width_for};
use crate::program::Value;
use crate::view::{View, count};

/// `OUTSIDE` in WGSL.
const OUTSIDE: u32 = u32::MAX;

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

/// Along each of the first axes of `shape`, each place of the result comes from the one in `sources`. Where there is none,
/// the result is `filler`.
pub(crate) fn remap(input: Value, shape: &[usize], sources: &[Vec<Option<usize>>], filler: f32) -> Shader {
    let run = count(&shape[sources.len()..]);
    let width = width_for(run);
    let (mut table, mut vectors) = (Vec::new(), run / width);
    for (axis, sources) in sources.iter().enumerate().rev() {
        let stride = count(&shape[axis + 1..]) / width;
        table.push(sources.len() as u32);
        table.extend(sources.iter().map(|source| source.map_or(OUTSIDE, |place| (place * stride) as u32)));
        vectors = vectors.saturating_mul(sources.len());
    }
    let mut shader = Shader::for_each(include_str!("remap.wgsl"), width, vectors);
    shader.sizes([("axes", sources.len()), ("run", run / width)]);
    shader.number("filler", filler);
    shader.input("input", "V", input);
    shader.bind("table", "read", "u32", Binding::Table(table));
    shader
}

/// A row or column of a resized image, as a mixture of two of the input's.
pub(crate) struct Tap {
    pub(crate) lower: usize,
    pub(crate) upper: usize,
    pub(crate) upper_weight: f32,
}

/// Bilinear resizing of NHWC images to these rows and columns.
pub(crate) fn interpolate(input: Value, shape: [usize; 4], [rows, columns]: &[Vec<Tap>; 2]) -> Shader {
    let [batch, height, width, channels] = shape;
    let vectors = channels / width_for(channels);
    let threads = count(&[batch, rows.len(), columns.len(), vectors]);
    let mut shader = Shader::for_each(include_str!("interpolate.wgsl"), width_for(channels), threads);
    shader.sizes([("height", height), ("width", width), ("vectors", vectors)]);
    shader.sizes([("output_height", rows.len()), ("output_width", columns.len())]);
    shader.input("input", "V", input);
    let words = |tap: &Tap| [tap.lower as u32, tap.upper as u32, tap.upper_weight.to_bits()];
    shader.bind("taps", "read", "Tap", Binding::Table(rows.iter().chain(columns).flat_map(words).collect()));
    shader
}
