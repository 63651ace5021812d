//! Operators that put elements around, or between, those of their input.

use rulite_graph::Options;
use rulite_graph::options::{MirrorPadMode, MirrorPadOptions, StablehloPadOptions};
use rulite_tensor::Shape;

use super::Eval;
use super::arguments::{List, margins, per_axis};
use super::layout::{Layout, Origin};
use super::window::Window;
use crate::error::ensure;
use crate::shapes::size;
use crate::{PrepareNode, Result};

/// Each mirrored axis triples the pieces of the output.
const MOST_MIRRORED_AXES: usize = 8;

/// How one axis is padded. A negative edge crops.
#[derive(Clone, Copy)]
struct Spacing {
    before: i64,
    after: i64,
    between: usize,
}

impl Spacing {
    /// The size that an axis of `dim` elements comes to. No term exceeds 2^31, so nothing overflows.
    fn padded(self, dim: usize) -> i64 {
        self.before + dim as i64 + dim.saturating_sub(1) as i64 * self.between as i64 + self.after
    }
}

pub(super) fn pad(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(2..=3, 1)?;
    let filler = match node.optional_input(2) {
        Some(value) => {
            let (given, needed) = (value.quantization.affine(), node.output(0)?.quantization.affine());
            let agree = given == needed || value.dtype.bits() > Some(16);
            ensure!(agree, "the padding value is quantized as {given:?}, but the output as {needed:?}");
            Origin::scalar(node, "padding value", 2)?
        }
        None => Origin::zero_point(node)?,
    };
    let margins = margins(node, "padding", 1, node.input(0)?.shape.rank())?;
    let spacing = |[before, after]: [usize; 2]| Spacing { before: before as i64, after: after as i64, between: 0 };
    space_out(node, &margins.into_iter().map(spacing).collect::<List<_>>(), filler)
}

pub(super) fn dilate(node: &mut PrepareNode<'_>, _: &Options) -> Result<Eval> {
    node.expect(3..=3, 1)?;
    let mut spacings = List::new();
    for dilation in per_axis(node, "list of dilations", 1, node.input(0)?.shape.rank())?.iter() {
        ensure!(dilation >= 1, "a dilation is {dilation}, but must be at least 1");
        spacings.push(Spacing { before: 0, after: 0, between: size("dilation", dilation)? - 1 });
    }
    space_out(node, &spacings, Origin::scalar(node, "padding value", 2)?)
}

pub(super) fn stablehlo_pad(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let StablehloPadOptions { edge_padding_low: low, edge_padding_high: high, interior_padding, .. } = options.get();
    let (input, lens) = (node.input(0)?, [low.len(), high.len(), interior_padding.len()]);
    ensure!(lens == [input.shape.rank(); 3], "the paddings have {lens:?} entries for shape {}", input.shape);
    let mut spacings = List::new();
    for ((before, after), between) in low.into_iter().zip(high).zip(interior_padding) {
        let in_range = i32::try_from(before).and(i32::try_from(after)).is_ok();
        ensure!(in_range, "the edge paddings are {before} and {after}, but must fit in 32 bits");
        spacings.push(Spacing { before, after, between: size("interior padding", between)? });
    }
    let filler = Origin::scalar(node, "padding value", 1)?;
    if spacings.iter().zip(&*input.shape).any(|(spacing, &dim)| spacing.padded(dim) <= 0) {
        // LiteRT then empties every dimension.
        return Layout::new(node, 0, input.dtype, vec![0; spacings.len()])?.into_eval(node);
    }
    space_out(node, &spacings, filler)
}

fn space_out(node: &mut PrepareNode<'_>, spacings: &[Spacing], filler: Origin) -> Result<Eval> {
    let input = node.input(0)?;
    let axes = || spacings.iter().copied().zip(input.shape.iter().copied());
    let shape = axes().map(|(spacing, dim)| size("padded size", spacing.padded(dim))).collect::<Result<Shape>>()?;
    let mut layout = Layout::new(node, 0, input.dtype, &shape)?;

    // Without gaps inside, only the margins need filling.
    let is_solid = spacings.iter().all(|spacing| spacing.between == 0);
    if !is_solid {
        layout.fill(filler, &layout.whole())?;
    }
    let (mut from, mut to) = (Window::whole(&input.shape), layout.whole());
    for (axis, (Spacing { before, after, between }, dim)) in axes().enumerate() {
        let step = between + 1;
        let cropped = |edge: i64| (edge.min(0).unsigned_abs() as usize).div_ceil(step);
        let len = dim.saturating_sub(cropped(before) + cropped(after));
        let start = (before + (cropped(before) * step) as i64).min(shape[axis] as i64) as usize;
        if is_solid {
            layout.fill(filler, &to.clone().narrow(axis, 0, start))?;
            layout.fill(filler, &to.clone().narrow(axis, start + len, shape[axis] - start - len))?;
        }
        (from, to) = (from.narrow(axis, cropped(before), len), to.pick(axis, start, len, step as isize));
    }
    layout.copy(Origin::Input(0), &from, &to)?;
    layout.into_eval(node)
}

pub(super) fn mirror_pad(node: &mut PrepareNode<'_>, options: &Options) -> Result<Eval> {
    node.expect(2..=2, 1)?;
    let input = node.input(0)?;
    let margins = margins(node, "padding", 1, input.shape.rank())?;
    let mirrored = margins.iter().filter(|&&margins| margins != [0, 0]).count();
    ensure!(
        mirrored <= MOST_MIRRORED_AXES,
        "it pads {mirrored} axes, but at most {MOST_MIRRORED_AXES} can be mirrored"
    );
    let padded = |([before, after], dim): (&[usize; 2], &usize)| dim.saturating_add(before + after);
    let mut layout =
        Layout::new(node, 0, input.dtype, margins.iter().zip(&*input.shape).map(padded).collect::<Shape>())?;

    // A reflection does not repeat the element at the edge.
    let skipped = usize::from(options.get::<MirrorPadOptions>().mode == MirrorPadMode::Reflect);
    let mut pieces = vec![(Window::whole(&input.shape), layout.whole())];
    for (axis, (&[before, after], &dim)) in margins.iter().zip(&*input.shape).enumerate() {
        let (widest, most) = (before.max(after), dim.saturating_sub(skipped));
        ensure!(widest <= most, "axis {axis} is padded by {widest}, but has only {most} elements to mirror");
        let parts = [
            ((before + skipped).saturating_sub(1), -1, 0, before),
            (0, 1, before, dim),
            (most.saturating_sub(1), -1, before + dim, after),
        ];
        let cut = |(from, to): (Window, Window)| {
            let parts = parts.into_iter().filter(|&(.., len)| len > 0);
            parts.map(move |(first, step, start, len)| {
                (from.clone().pick(axis, first, len, step), to.clone().narrow(axis, start, len))
            })
        };
        pieces = pieces.into_iter().flat_map(cut).collect();
    }
    pieces.iter().try_for_each(|(from, to)| layout.copy(Origin::Input(0), from, to))?;
    layout.into_eval(node)
}
