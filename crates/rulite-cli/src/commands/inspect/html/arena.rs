//! Draws each stretch of the arena as a box: its offsets upward, its steps to the right.

use std::io::{self, Write};

use rulite::internal::Subgraph;
use rulite::{ArenaSlot, Interpreter, StepProfile};

use super::{markup, text};
use crate::terminal::{escaped, size};

/// The plot area, and the margin for its labels.
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 340.0;
const MARGIN: f64 = 64.0;

const LEGEND: &str = "<p class=legend><i class=tensor></i>tensor <i class=shared></i>reused in place \
    <i class=scratch></i>working memory";

pub(super) fn write(
    out: &mut dyn Write,
    subgraph: &Subgraph,
    interpreter: &Interpreter,
    steps: &[StepProfile],
) -> io::Result<()> {
    let slots = interpreter.arena_slots();
    let Some(top) = slots.iter().map(|slot| slot.offset + slot.bytes).max() else { return Ok(()) };
    let x = |step: usize| WIDTH * step as f64 / steps.len() as f64;
    let y = |offset: usize| HEIGHT * (1.0 - offset as f64 / top as f64);

    writeln!(out, "<h2>Arena</h2>")?;
    writeln!(out, "<p>{} Point at a box for its name, or click it for its step.</p>", text::arena(interpreter))?;
    let delegate =
        if steps.iter().any(|step| step.is_delegated) { " <i class=delegated></i>on the delegate" } else { "" };
    writeln!(out, "{LEGEND}{delegate}</p>")?;
    writeln!(out, r#"<svg viewBox="-{MARGIN} -12 {} {}" role="img">"#, WIDTH + MARGIN + 12.0, HEIGHT + 58.0)?;
    for offset in ticks(top + 1, 6) {
        let (y, label) = (y(offset), size(offset));
        writeln!(out, r#"<path d="M0 {y:.1}H{WIDTH}"/><text x="-8" y="{y:.1}" class="offset">{label}</text>"#)?;
    }
    for step in ticks(steps.len(), 20) {
        writeln!(out, r#"<text x="{:.1}" y="{}">{step}</text>"#, x(step) + x(1) / 2.0, HEIGHT + 24.0)?;
    }
    writeln!(out, r#"<text x="{}" y="{}">step</text>"#, WIDTH / 2.0, HEIGHT + 42.0)?;
    for (position, _) in steps.iter().enumerate().filter(|(_, step)| step.is_delegated) {
        let (left, upper) = (x(position), HEIGHT + 3.0);
        writeln!(out, r#"<rect class="delegated" x="{left:.2}" y="{upper}" width="{:.2}" height="7"/>"#, x(1))?;
    }
    for &ArenaSlot { tensor, offset, bytes, first_step, last_step, .. } in &slots {
        let (class, name) = match tensor {
            Some(index) => {
                ("tensor", format!("tensor {index} {}", subgraph.tensors.get(index).map_or("", |tensor| &tensor.name)))
            }
            None => ("scratch", "working memory".to_owned()),
        };
        let (left, upper) = (x(first_step), y(offset + bytes));
        writeln!(
            out,
            r##"<a href="#step{first_step}"><rect class="{class}" x="{left:.2}" y="{upper:.2}" width="{:.2}" height="{:.2}"><title>{}: {} at {offset}, steps {first_step} to {last_step}</title></rect></a>"##,
            x(last_step + 1) - left,
            y(offset) - upper,
            markup(&escaped(&name)),
            size(bytes),
        )?;
    }
    writeln!(out, "</svg>")
}

/// At most `most` round numbers below `end`, evenly spaced from zero.
fn ticks(end: usize, most: usize) -> impl Iterator<Item = usize> {
    let least = end.div_ceil(most).max(1);
    let power = 10usize.pow(least.ilog10());
    let spacing = [1, 2, 5].map(|digit| digit * power).into_iter().find(|&round| round >= least);
    (0..end).step_by(spacing.unwrap_or(10 * power))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round() {
        assert!(ticks(3, 20).eq([0, 1, 2]));
        assert!(ticks(32_769, 6).eq([0, 10_000, 20_000, 30_000]));
        assert!(ticks(64, 20).eq((0..=60).step_by(5)));
    }
}
