//! The graph as a railway: a row for each node in the order of the steps, and a track for each tensor until its last reader.
//!
//! Text keeps its size and edges never cross it, however many nodes there are.

use std::collections::HashMap;
use std::io::{self, Write};

use rulite::StepProfile;
use rulite::internal::Subgraph;

use super::markup;
use crate::terminal::{escaped, listed, tensor_type};

const ROW: usize = 20;
const TRACK: usize = 14;
const TEXT: usize = 860;

/// A tensor that finds no free track is named by its readers instead.
const MOST_TRACKS: usize = 24;

struct Row {
    /// The step that it belongs to.
    step: Option<usize>,
    node: Option<usize>,
    title: String,
    reads: Vec<usize>,
    writes: Vec<usize>,
}

pub(super) fn write(out: &mut dyn Write, subgraph: &Subgraph, steps: &[StepProfile]) -> io::Result<()> {
    let rows = rows(subgraph, steps);
    let Tracks { drawing, stations, off_track, count } = Tracks::lay(&rows);
    let left = TRACK * (count + 1);
    let (width, height) = (left + TEXT, ROW * rows.len() + 2);
    writeln!(
        out,
        "<h2>Graph</h2>\n<p>Data flows down the lines. Each box is one step. Constants, and nodes that only they feed, are left \
         out.</p>\n<div class=graph><svg width={width} height={height} role=img aria-label=\"The graph\">"
    )?;
    let mut top = 1;
    for group in rows.chunk_by(|a, b| a.step == b.step) {
        if let Some(step) = group[0].step {
            let (kind, name) = (if steps[step].is_delegated { "delegated" } else { "step" }, &steps[step].operator);
            let name = if group.len() > 1 { markup(&escaped(name)) } else { String::new() };
            writeln!(
                out,
                "<a href=#step{step}><rect class={kind} x=1 y={} width={} height={} rx=5 /><text class=group x={} y={}>{name} step {step}</text></a>",
                top + 1,
                width - 2,
                ROW * group.len() - 2,
                width - 10,
                top + ROW / 2
            )?;
        }
        top += ROW * group.len();
    }
    write!(out, "{drawing}")?;
    for (position, row) in rows.iter().enumerate() {
        let (x, y) = point(stations[position], position);
        let shown = row.writes.first().or(row.reads.first()).map(|&tensor| tensor_type(&subgraph.tensors[tensor].info));
        let from = |&source: &usize| rows[source].node.map_or("an input".to_owned(), |node| format!("node {node}"));
        let far = off_track
            .get(&position)
            .map(|sources| format!("; also reads {}", listed(sources.iter().take(3).map(from))));
        writeln!(
            out,
            "<circle{} cx={x} cy={y} r=4 /><text class=index x={} y={y}>{}</text><text x={} y={y}>{}</text><text class=type x={} y={y}>{}{}</text>",
            if row.node.is_none() { " class=port" } else { "" },
            left + 34,
            row.node.map(|node| node.to_string()).unwrap_or_default(),
            left + 44,
            markup(&String::from_iter(escaped(&row.title).chars().take(42))),
            left + 370,
            shown.unwrap_or_default(),
            far.unwrap_or_default()
        )?;
    }
    writeln!(out, "</svg></div>")
}

/// Inputs come just before their first reader and outputs just after their writer, so that a cache of many takes few tracks.
fn rows(subgraph: &Subgraph, steps: &[StepProfile]) -> Vec<Row> {
    let (nodes, tensors) = (&subgraph.nodes, &subgraph.tensors);
    let mut step_of = vec![None; nodes.len()];
    for (position, step) in steps.iter().enumerate().rev() {
        step.sources.iter().filter(|&&node| node < nodes.len()).for_each(|&node| step_of[node] = Some(position));
    }
    // A node without a step of its own goes with the first that needs it.
    let (mut needed_by, mut turns) = (vec![usize::MAX; tensors.len()], vec![usize::MAX; nodes.len()]);
    for (index, node) in nodes.iter().enumerate().rev() {
        turns[index] = node.outputs.iter().map(|&it| needed_by[it]).chain(step_of[index]).min().unwrap_or(usize::MAX);
        node.inputs.iter().flatten().for_each(|&it| needed_by[it] = needed_by[it].min(turns[index]));
    }
    let mut order = Vec::from_iter(0..nodes.len());
    order.sort_by_key(|&node| turns[node]);

    let marked = |list: &[usize]| {
        list.iter().fold(vec![false; tensors.len()], |mut marks, &it| {
            marks[it] = true;
            marks
        })
    };
    let (mut is_waiting, is_output) = (marked(&subgraph.inputs), marked(&subgraph.outputs));
    let mut is_constant = Vec::from_iter(tensors.iter().map(|tensor| tensor.constant.is_some() && !tensor.is_variable));
    let port = |side: &str, tensor: usize, step| {
        let (reads, writes) = if side == "input" { (vec![], vec![tensor]) } else { (vec![tensor], vec![]) };
        Row { step, node: None, title: format!("{side} {}", tensors[tensor].name), reads, writes }
    };
    let mut rows: Vec<Row> = Vec::new();
    for index in order {
        let node = &nodes[index];
        let reads = Vec::from_iter(node.inputs.iter().flatten().copied().filter(|&it| !is_constant[it]));
        if reads.is_empty()
            && !node.inputs.is_empty()
            && node.outputs.iter().all(|&it| !is_output[it])
            && node.is_pure(tensors)
        {
            node.outputs.iter().for_each(|&it| is_constant[it] = true);
            continue;
        }
        // What comes between two nodes of a step is in its box.
        let open = rows.last().and_then(|row| row.step).filter(|&step| step == turns[index]);
        rows.extend(reads.iter().filter(|&&it| std::mem::take(&mut is_waiting[it])).map(|&it| port("input", it, open)));
        let step = step_of[index].filter(|&step| step == turns[index]).or(open);
        rows.push(Row { step, node: Some(index), title: node.op.to_string(), reads, writes: node.outputs.to_vec() });
        rows.extend(node.outputs.iter().filter(|&&it| is_output[it]).map(|&it| port("output", it, None)));
    }
    for &input in subgraph.inputs.iter().filter(|&&it| is_waiting[it]) {
        rows.push(port("input", input, None));
        rows.extend(is_output[input].then(|| port("output", input, None)));
    }
    rows
}

struct Tracks {
    drawing: String,
    /// The track of each row's dot.
    stations: Vec<usize>,
    /// For a row, the rows that it reads with no track between them.
    off_track: HashMap<usize, Vec<usize>>,
    count: usize,
}

impl Tracks {
    fn lay(rows: &[Row]) -> Self {
        let writers: HashMap<_, _> =
            rows.iter().enumerate().flat_map(|(at, row)| row.writes.iter().map(move |&it| (it, at))).collect();
        let sources = |at: usize| {
            rows[at].reads.iter().filter_map(|it| writers.get(it).copied()).filter(move |&source| source < at)
        };
        let mut last_readers = Vec::from_iter(0..rows.len());
        (0..rows.len()).for_each(|at| sources(at).for_each(|source| last_readers[source] = at));

        // The row from which each track is free. The last is only ever a station.
        let mut free_from = [0; MOST_TRACKS];
        let mut tracks = Self { drawing: String::new(), stations: Vec::new(), off_track: HashMap::new(), count: 1 };
        for (at, &last_reader) in last_readers.iter().enumerate() {
            let ending =
                sources(at).map(|source| tracks.stations[source]).filter(|&it| free_from.get(it) == Some(&at)).min();
            let station = ending.or_else(|| free_from.iter().position(|&free| free <= at)).unwrap_or(MOST_TRACKS);
            if let Some(free) = free_from.get_mut(station) {
                *free = last_reader;
            }
            tracks.count = tracks.count.max(station + 1);
            tracks.stations.push(station);
            for source in sources(at) {
                let track = tracks.stations[source];
                if track == MOST_TRACKS && source + 1 < at {
                    tracks.off_track.entry(at).or_default().push(source);
                    continue;
                }
                let ((x, from), (to_x, to)) = (point(track, source), point(station, at));
                let (bend, shade) = (to - ROW * 3 / 4, track % 4);
                tracks.drawing += &format!("<path class=t{shade} d=\"M{x} {from}V{bend}Q{x} {to} {to_x} {to}\"/>\n");
            }
        }
        tracks
    }
}

fn point(track: usize, row: usize) -> (usize, usize) {
    (TRACK * (track + 1), 1 + ROW * row + ROW / 2)
}
