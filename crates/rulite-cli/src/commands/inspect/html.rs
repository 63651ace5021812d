//! The findings as one page, with no script and nothing to fetch.

mod arena;
mod graph;

use std::io::{self, Write};

use rulite::internal::Subgraph;
use rulite::{StepProfile, TensorInfo};

use super::{Findings, text};
use crate::nodes;
use crate::terminal::{Table, amount, escaped, size, tensor_type};

const STYLE: &str = include_str!("html/page.css");

pub(super) fn begin(out: &mut dyn Write, title: &str) -> io::Result<()> {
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
    )
}

pub(super) fn write(out: &mut dyn Write, title: &str, findings: &Findings<'_>) -> io::Result<()> {
    begin(out, title)?;
    for obstacle in &findings.obstacles {
        writeln!(out, r#"<p class="obstacle">{}</p>"#, markup(&escaped(obstacle)))?;
    }
    writeln!(out, "<div class=summary>\n<div>")?;
    text::overview(findings).iter().try_for_each(|each| table(out, each))?;
    writeln!(out, "</div>")?;
    table(out, &text::operators(findings))?;
    writeln!(out, "</div>")?;

    let subgraph = &rulite::internal::lowered(findings.model).subgraphs[findings.entry_point.subgraph()];
    let profile = findings.steps();
    if let Some(interpreter) = &findings.interpreter {
        arena::write(out, subgraph, interpreter, &profile)?;
    }
    graph::write(out, subgraph, &profile)?;
    if findings.interpreter.is_none() {
        return Ok(());
    }
    steps(out, subgraph, &profile)
}

/// Each row can be linked to as `#stepN`.
fn steps(out: &mut dyn Write, subgraph: &Subgraph, steps: &[StepProfile]) -> io::Result<()> {
    writeln!(
        out,
        "<h2>Steps</h2>\n<p>A step of several nodes is a fusion or, in green, a delegate's partition. \
         Nodes that are computed in advance, or only give a tensor another shape, need no step.</p>\n\
         <table class=steps>\n<tr><th class=right>step<th>operator<th>nodes<th>reads<th>writes\
         <th class=right>constants<th class=right>multiply-adds"
    )?;
    for (position, step) in steps.iter().enumerate() {
        let inputs = |wanted| {
            step.inputs.iter().zip(&step.constant_inputs).filter_map(move |(info, &is)| (is == wanted).then_some(info))
        };
        let constants = inputs(true).filter_map(|info| info.byte_len().ok()?).fold(0, usize::saturating_add);
        let constants = if constants > 0 { size(constants) } else { String::new() };
        let work = if step.multiply_adds > 0 { amount(step.multiply_adds) } else { String::new() };
        let mut operator = markup(&escaped(&step.operator));
        if step.sources.len() > 1 || step.is_delegated {
            operator += &format!("<small>{}</small>", markup(&escaped(&nodes::operators(subgraph, &step.sources))));
        }
        writeln!(
            out,
            "<tr id=step{position}{}><td class=right>{position}<td>{operator}<td>{}<td>{}<td>{}\
             <td class=right>{constants}<td class=right>{work}",
            if step.is_delegated { " class=delegated" } else { "" },
            nodes::ranges(&step.sources),
            lines(inputs(false)),
            lines(step.outputs.iter()),
        )?;
    }
    writeln!(out, "</table>")
}

fn lines<'a>(tensors: impl Iterator<Item = &'a TensorInfo>) -> String {
    Vec::from_iter(tensors.map(tensor_type)).join("<br>")
}

pub(super) fn table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let cells = |tag: &str, cells: &mut dyn Iterator<Item = &str>| -> String {
        let cell =
            |(cell, (_, is_right))| format!("<{tag}{}>{}", if is_right { " class=right" } else { "" }, markup(cell));
        cells.zip(table.columns()).map(cell).collect()
    };
    writeln!(out, "<table>")?;
    if table.has_headings() {
        writeln!(out, "<tr>{}", cells("th", &mut table.columns().map(|(heading, _)| heading)))?;
    }
    for row in table.rows() {
        writeln!(out, "<tr>{}", cells("td", &mut row.iter().map(String::as_str)))?;
    }
    writeln!(out, "</table>")
}

/// Text for between tags. No attribute holds text from a model.
fn markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
