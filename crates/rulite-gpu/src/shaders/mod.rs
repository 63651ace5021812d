//! Compute shaders, each a WGSL file and a function that fits it to a node.
//!
//! What changes a shader's shape is written into its source. Sizes are parameters, in the uniform `p`, so that a model
//! needs few pipelines. A file works on `V`, which is `WIDTH` floats, has a function `run(group, thread)`, and hands
//! each result to `store(index, value)`, where the epilogue is.

mod gemm;
mod lanes;
mod movement;
mod window;

use std::fmt::Display;

pub(crate) use self::gemm::{Left, Product, gemm};
pub(crate) use self::lanes::{Reducer, reduce, softmax};
pub(crate) use self::movement::{Margin, choose, copy, interpolate, pad, place};
pub(crate) use self::window::{Images, Window, spread, window};
use crate::program::Value;
use crate::view::View;

/// The largest workgroup, which every WebGPU device allows.
pub(crate) const MOST_THREADS: usize = 256;

/// The workgroup of shaders whose threads do not work together.
const LONE_THREADS: usize = 64;

/// Drivers reset a device whose shader runs for long, and Mesa's software driver ends loops silently after 65,535
/// rounds.
pub(crate) const MOST_ROUNDS: usize = 60_000;

/// A shader that lacks only its epilogue and its output.
#[derive(Clone)]
pub(crate) struct Shader {
    source: String,
    parameters: Vec<(String, u32)>,
    bindings: Vec<Binding>,
    width: usize,
    threads: usize,
    groups: usize,
    /// A bound on the rounds of all loops in one thread.
    rounds: usize,
    copied: Option<Value>,
}

#[derive(Clone)]
pub(crate) enum Binding {
    Value(Value),
    Table(Vec<u32>),
}

/// All that one dispatch needs. The parameters are binding 0, and the rest follow.
pub(crate) struct Launch {
    pub(crate) source: String,
    pub(crate) parameters: Vec<u32>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) groups: u32,
}

/// One elementwise function in an epilogue.
#[derive(Clone)]
pub(crate) struct Stage {
    /// WGSL in `a` and `b`, which may call `functions.wgsl`.
    formula: &'static str,
    operand: Option<Operand>,
    /// Whether the operand is `a`, and the result so far `b`.
    is_swapped: bool,
}

#[derive(Clone)]
pub(crate) enum Operand {
    Number(f32),
    Value(Value, View),
}

impl Stage {
    pub(crate) fn unary(formula: &'static str) -> Self {
        Self { formula, operand: None, is_swapped: false }
    }

    pub(crate) fn binary(formula: &'static str, b: Operand) -> Self {
        Self { formula, operand: Some(b), is_swapped: false }
    }

    pub(crate) fn swapped(self, is_swapped: bool) -> Self {
        Self { is_swapped, ..self }
    }

    pub(crate) fn input(&self) -> Option<Value> {
        if let Some(Operand::Value(value, _)) = self.operand { Some(value) } else { None }
    }
}

/// The widest vector that divides runs of this many elements.
fn width_for(run: usize) -> usize {
    if run.is_multiple_of(4) { 4 } else { 1 }
}

impl Shader {
    fn new(source: &str, width: usize, threads: usize, groups: usize) -> Self {
        let (parameters, bindings) = (Vec::new(), Vec::new());
        Self { source: source.to_owned(), parameters, bindings, width, threads, groups, rounds: 0, copied: None }
    }

    /// A shader with a function `each(index)`, called in a thread of its own for each of `count` indices.
    fn for_each(source: &str, width: usize, count: usize) -> Self {
        let mut shader = Self::new(source, width, LONE_THREADS, count.div_ceil(LONE_THREADS));
        shader.line(include_str!("each.wgsl"));
        shader.sizes([("count", count)]);
        shader
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = Value> {
        self.bindings.iter().filter_map(|binding| if let Binding::Value(value) = binding { Some(*value) } else { None })
    }

    pub(crate) fn binding_count(&self) -> usize {
        self.bindings.len()
    }

    pub(crate) fn rounds(&self) -> usize {
        self.rounds
    }

    /// The value whose first elements it stores in order, if it does nothing else.
    pub(crate) fn copied(&self) -> Option<Value> {
        self.copied
    }

    fn line(&mut self, text: impl Display) {
        self.source += &format!("{text}\n");
    }

    fn constant(&mut self, name: &str, value: usize) {
        self.line(format_args!("const {name} = {value}u;"));
    }

    /// Defines `p.NAME` for each.
    fn sizes<const N: usize>(&mut self, sizes: [(&str, usize); N]) {
        self.parameters.extend(sizes.map(|(name, size)| (name.to_owned(), size as u32)));
    }

    /// A parameter without a name, and the WGSL that reads it.
    fn word(&mut self, word: u32) -> String {
        let name = format!("word{}", self.parameters.len());
        self.parameters.push((name.clone(), word));
        format!("p.{name}")
    }

    /// Defines a function `NAME()` that gives this number.
    fn number(&mut self, name: &str, number: f32) {
        let bits = self.word(number.to_bits());
        self.line(format_args!("fn {name}() -> f32 {{ return bitcast<f32>({bits}); }}"));
    }

    fn bind(&mut self, name: &str, access: &str, element: &str, binding: Binding) {
        self.bindings.push(binding);
        let slot = self.bindings.len();
        self.line(format_args!("@group(0) @binding({slot}) var<storage, {access}> {name}: array<{element}>;"));
    }

    /// Defines an array `NAME` of such elements.
    fn input(&mut self, name: &str, element: &str, value: Value) {
        self.bind(name, "read", element, Binding::Value(value));
    }

    /// Defines an array `NAME` of such elements, made of these words.
    fn table(&mut self, name: &str, element: &str, words: impl Iterator<Item = u32>) {
        self.bind(name, "read", element, Binding::Table(words.collect()));
    }

    /// Defines a function `NAME(index)` that gives the place which `view` takes at that index.
    fn locator(&mut self, name: &str, view: &View) {
        let View { offset, axes } = view.simplified();
        let mut body = format!("var rest = index; var place = {};", self.word(offset as u32));
        for (position, axis) in axes.iter().enumerate().rev() {
            // A negative stride wraps around, and so does the sum.
            let stride = self.word(axis.stride as u32);
            body += &match position {
                0 => format!(" place += rest * {stride};"),
                _ => format!(" place += rest % {0} * {stride}; rest /= {0};", self.word(axis.len as u32)),
            };
        }
        self.line(format_args!("fn {name}(index: u32) -> u32 {{ {body} return place; }}"));
    }

    /// Defines a function `NAME(index)` that gives that `V` of what `view` takes from `value`.
    fn reader(&mut self, name: &str, value: Value, view: &View) {
        let (array, locate) = (format!("{name}_elements"), format!("{name}_place"));
        let at = |index: &str| format!("{array}[{locate}({index})]");
        let (element, view, read) = match (view.over_vectors(self.width), view.without_repeats(self.width)) {
            (Some(vectors), _) => ("V", vectors, at("index")),
            (_, Some(once)) => ("f32", once, at("index")),
            _ => {
                let lanes = (0..self.width).map(|lane| at(&format!("WIDTH * index + {lane}u")));
                ("f32", view.clone(), Vec::from_iter(lanes).join(", "))
            }
        };
        self.input(&array, element, value);
        self.locator(&locate, &view);
        self.line(format_args!("fn {name}(index: u32) -> V {{ return V({read}); }}"));
    }

    fn define_store(&mut self, epilogue: &[Stage]) {
        let mut body = String::new();
        for (position, Stage { formula, operand, is_swapped }) in epilogue.iter().enumerate() {
            let name = format!("operand{position}");
            let operand = match operand {
                None => "x".to_owned(),
                Some(Operand::Number(number)) => {
                    self.number(&name, *number);
                    format!("V({name}())")
                }
                Some(Operand::Value(value, view)) => {
                    self.reader(&name, *value, view);
                    format!("{name}(index)")
                }
            };
            let (a, b) = if *is_swapped { (&*operand, "x") } else { ("x", &*operand) };
            body += &format!("    {{ let a = {a}; let b = {b}; x = {formula}; }}\n");
        }
        self.line(format_args!(
            "fn store(index: u32, value: V) {{\n    var x = value;\n{body}    output[index] = x;\n}}"
        ));
    }

    pub(crate) fn finish(mut self, epilogue: &[Stage], output: Value) -> Launch {
        self.define_store(epilogue);
        self.bind("output", "read_write", "V", Binding::Value(output));
        self.sizes([("groups", self.groups)]);
        self.constant("WIDTH", self.width);
        self.constant("THREADS", self.threads);
        self.line(if self.width == 4 { include_str!("vectors.wgsl") } else { include_str!("scalars.wgsl") });
        self.line(concat!(include_str!("main.wgsl"), include_str!("functions.wgsl")));
        let (names, parameters): (Vec<_>, _) = std::mem::take(&mut self.parameters).into_iter().unzip();
        self.line(format_args!("struct Parameters {{ {}: u32 }}", names.join(": u32, ")));
        Launch { source: self.source, parameters, bindings: self.bindings, groups: self.groups as u32 }
    }
}
