//! The findings as one page, with no script and nothing to fetch.

use std::io::{self, Write};

use rulite::{ArenaSlot, Interpreter, StepProfile};

use super::{Findings, text};
use crate::terminal::{Table, escaped, listed, size, tensor_type};

const STYLE: &str = include_str!("page.css");

/// The drawing's plot area, and the margin for its labels.
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 360.0;
const MARGIN: f64 = 70.0;

pub(super) fn write(out: &mut dyn Write, title: &str, findings: &Findings<'_>) -> io::Result<()> {
    let title = markup(&escaped(title));
    writeln!(
        out,
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{STYLE}</style>
<h1>{title}</h1>"#
    )?;
    for obstacle in &findings.obstacles {
        writeln!(out, r#"<p class="obstacle">{}</p>"#, markup(&escaped(obstacle)))?;
    }
    text::tables(findings).iter().try_for_each(|each| table(out, each, ""))?;

    let Some(interpreter) = &findings.interpreter else { return Ok(()) };
    let mut steps = interpreter.profile();
    steps.retain(|step| step.subgraph == findings.entry_point.subgraph());
    arena(out, findings, interpreter, &steps)?;
    writeln!(out, "<h2>Steps</h2>\n<p>A step of several nodes is a fusion, or a delegate's partition.</p>")?;
    table(out, &step_table(&steps), "step")
}

fn step_table(steps: &[StepProfile]) -> Table {
    let mut table = Table::new(&[">step", "operator", "nodes", "reads", "writes", ">constants", ">multiply-adds"]);
    for (position, step) in steps.iter().enumerate() {
        let inputs = |wanted| {
            step.inputs.iter().zip(&step.constant_inputs).filter_map(move |(info, &is)| (is == wanted).then_some(info))
        };
        let constants = size(inputs(true).filter_map(|info| info.byte_len().ok()?).sum());
        let reads = listed(inputs(false).map(tensor_type));
        let (nodes, outputs) = (listed(&step.sources), listed(step.outputs.iter().map(tensor_type)));
        let work = if step.multiply_adds > 0 { step.multiply_adds.to_string() } else { String::new() };
        table.row(&[&position, &step.operator, &nodes, &reads, &outputs, &constants, &work]);
    }
    table
}

/// Unless `anchor` is empty, each row can be linked to by that and its position.
fn table(out: &mut dyn Write, table: &Table, anchor: &str) -> io::Result<()> {
    let cells = |tag: &str, cells: &mut dyn Iterator<Item = &str>| -> String {
        let cell =
            |(cell, (_, is_right))| format!("<{tag}{}>{}", if is_right { " class=right" } else { "" }, markup(cell));
        cells.zip(table.columns()).map(cell).collect()
    };
    writeln!(out, "<table>")?;
    if table.has_headings() {
        writeln!(out, "<tr>{}", cells("th", &mut table.columns().map(|(heading, _)| heading)))?;
    }
    for (position, row) in table.rows().iter().enumerate() {
        let id = if anchor.is_empty() { String::new() } else { format!(" id={anchor}{position}") };
        writeln!(out, "<tr{id}>{}", cells("td", &mut row.iter().map(String::as_str)))?;
    }
    writeln!(out, "</table>")
}

/// Each stretch of the arena as a box: its offsets upward, its steps to the right.
fn arena(
    out: &mut dyn Write,
    findings: &Findings<'_>,
    interpreter: &Interpreter,
    steps: &[StepProfile],
) -> io::Result<()> {
    let slots = interpreter.arena_slots();
    let Some(top) = slots.iter().map(|slot| slot.offset + slot.bytes).max() else { return Ok(()) };
    let x = |step: usize| WIDTH * step as f64 / steps.len() as f64;
    let y = |offset: usize| HEIGHT * (1.0 - offset as f64 / top as f64);
    let tensors = &rulite::internal::lowered(findings.model).subgraphs[findings.entry_point.subgraph()].tensors;

    writeln!(out, "<h2>Arena</h2>\n<p>{}", text::arena(interpreter))?;
    writeln!(
        out,
        "Tensors are blue and working memory is orange; point at a box for its name, or click it for its step.</p>"
    )?;
    writeln!(out, r#"<svg viewBox="-{MARGIN} -12 {} {}" role="img">"#, WIDTH + MARGIN + 20.0, HEIGHT + 52.0)?;
    for quarter in 0..=4 {
        let (offset, step) = (top / 4 * quarter, steps.len() * quarter / 4);
        writeln!(
            out,
            r#"<path d="M0 {0:.1}H{WIDTH}"/><text x="-8" y="{0:.1}" class="offset">{1}</text>"#,
            y(offset),
            size(offset)
        )?;
        writeln!(out, r#"<text x="{:.1}" y="{}">{step}</text>"#, x(step), HEIGHT + 18.0)?;
    }
    writeln!(out, r#"<text x="{}" y="{}">step</text>"#, WIDTH / 2.0, HEIGHT + 36.0)?;
    for &ArenaSlot { tensor, offset, bytes, first_step, last_step, .. } in &slots {
        let (class, name) = match tensor {
            Some(index) => {
                ("tensor", format!("tensor {index} {}", tensors.get(index).map_or("", |tensor| &tensor.name)))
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

/// Text for between tags. No attribute holds text from a model.
fn markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
