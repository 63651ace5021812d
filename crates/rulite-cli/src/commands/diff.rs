//! `rulite diff`

mod gap;

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueHint};
use rulite::internal::Subgraph;
use rulite::{EntryPoint, Model, Port, Tensor};
use serde_json::{Value, json};

use self::gap::Gap;
use crate::input::Inputs;
use crate::number::{self, Number};
use crate::settings::Settings;
use crate::source::Source;
use crate::terminal::{self, BOLD, Table, counted, escaped};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The model to compare it with, such as its quantized form [default: itself]
    #[arg(value_hint = ValueHint::FilePath)]
    other: Option<PathBuf>,
    /// The relative error above which two tensors have parted
    #[arg(long, value_name = "X", default_value_t = 0.0, value_parser = tolerance)]
    tolerance: f64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// "How to run" flags for the second run, in place of the first's
    #[arg(last = true, value_name = "FLAGS", required_unless_present = "other")]
    second: Vec<String>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    settings: Settings,
}

/// No error is above NaN, so with that any two models would agree.
fn tolerance(text: &str) -> Result<f64> {
    text.parse().ok().filter(|&tolerance| tolerance >= 0.0).context("it must be a number from 0 up, such as 0.05")
}

#[derive(Parser)]
#[command(name = "rulite diff MODEL --", no_binary_name = true)]
struct Second {
    #[command(flatten)]
    settings: Settings,
}

/// A tensor of the first model, against its counterpart.
struct Layer<'a> {
    node: usize,
    operator: String,
    name: &'a str,
    gap: Gap,
}

pub(crate) fn execute(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let Arguments { source, settings, second, .. } = arguments;
    let other_settings = if second.is_empty() { settings.clone() } else { Second::parse_from(second).settings };
    let other_source = arguments.other.as_ref().map_or_else(|| source.clone(), |path| source.with_path(path));
    let (model, other_model) = (source.open()?, other_source.open()?);
    let (entry_point, other_entry_point) = (source.entry_point(&model)?, other_source.entry_point(&other_model)?);

    let inputs = arguments.inputs.read()?.fit(&model, entry_point)?;
    let other_inputs = same_values(&inputs, entry_point.inputs(), other_entry_point.inputs())?;
    let run = |settings: &Settings, model, entry_point, inputs| {
        let mut settings = settings.clone();
        settings.preserve_all_tensors = true;
        let mut interpreter = settings.interpreter(model, entry_point, inputs)?;
        interpreter.invoke()?;
        anyhow::Ok(interpreter)
    };
    let first = run(settings, &model, entry_point, &inputs).context("the first run failed")?;
    let second =
        run(&other_settings, &other_model, other_entry_point, &other_inputs).context("the second run failed")?;

    let graph = subgraph(&model, entry_point);
    let partners = partners([graph, subgraph(&other_model, other_entry_point)], [entry_point, other_entry_point]);
    let results = graph
        .nodes
        .iter()
        .enumerate()
        .flat_map(|(index, node)| node.outputs.iter().map(move |&tensor| (index, tensor)));
    let layer = |(node, tensor): (usize, usize)| {
        // A tensor inside a delegate's subset cannot be read.
        let gap = Gap::between(first.tensor(tensor).ok()?, second.tensor(*partners.get(&tensor)?).ok()?);
        Some(Layer { node, operator: graph.nodes[node].op.to_string(), name: &graph.tensors[tensor].name, gap })
    };
    let layers: Vec<_> = results.filter_map(layer).collect();
    ensure!(!layers.is_empty(), "the two runs have no tensor in common");

    let parting = layers.iter().find(|layer| layer.gap.relative > arguments.tolerance);
    let rise = largest_rise(&layers).filter(|_| parting.is_some());
    if arguments.json {
        let report = json!({
            "first_difference": parting.map(json), "largest_rise": rise.map(json),
            "tensors": Value::from_iter(layers.iter().map(json)),
        });
        return Ok(terminal::write_json(out, &report)?);
    }
    let mut table = Table::new(&[">node", "operator", ">relative error", ">largest gap", "tensor"]);
    for Layer { node, operator, name, gap } in &layers {
        table.row(&[node, operator, &Number::Float(gap.relative), &Number::Float(gap.largest), &brief(name)]);
    }
    let verdict = match parting {
        Some(Layer { node, operator, name, .. }) => {
            format!("They part at node {node} ({operator}), in {:?}.", brief(name))
        }
        None => format!("All {} tensors agree.", layers.len()),
    };
    writeln!(out, "{table}\n{BOLD}{}{BOLD:#}", escaped(&verdict))?;
    if let Some(Layer { node, operator, .. }) = rise {
        writeln!(out, "The error rises most at node {node} ({operator}).")?;
    }
    Ok(())
}

/// The layer whose error is furthest above all that came before it.
fn largest_rise<'a, 'm>(layers: &'a [Layer<'m>]) -> Option<&'a Layer<'m>> {
    let (mut worst, mut rise, mut found) = (0.0, 0.0, None);
    for layer in layers {
        if layer.gap.relative - worst > rise {
            (rise, found) = (layer.gap.relative - worst, Some(layer));
        }
        worst = layer.gap.relative.max(worst);
    }
    found
}

/// The converter joins the names of all that it fused with semicolons. The first says enough.
fn brief(name: &str) -> &str {
    name.split_once(';').map_or(name, |(first, _)| first)
}

fn json(Layer { node, operator, name, gap }: &Layer<'_>) -> Value {
    json!({ "node": node, "operator": operator, "name": name, "relative_error": gap.relative, "largest_gap": gap.largest })
}

fn subgraph<'m>(model: &'m Model, entry_point: &EntryPoint) -> &'m Subgraph {
    &rulite::internal::lowered(model).subgraphs[entry_point.subgraph()]
}

/// Inputs for the `other` ports that stand for the same real values.
fn same_values(inputs: &[Tensor], ports: &[Port], other: &[Port]) -> Result<Vec<Tensor>> {
    ensure!(
        ports.len() == other.len(),
        "one model takes {} and the other {}",
        counted(ports.len(), "input"),
        other.len()
    );
    let convert = |(input, (port, other)): (&Tensor, (&Port, &Port))| {
        let [info, wanted] = [port, other].map(|port| port.info().with_shape(input.shape()));
        let input = input.clone().with_quantization(info.quantization.clone());
        match number::reals(input.view()).filter(|_| info != wanted) {
            Some(mut reals) => number::from_reals(wanted, &mut reals),
            None => Ok(input.clone()),
        }
    };
    inputs.iter().zip(ports.iter().zip(other)).map(convert).collect()
}

/// The counterpart of each tensor of the first graph: an output by its position, any other by its name.
/// Where a name repeats, as an empty one does, its uses are paired in order.
fn partners(
    [graph, other]: [&Subgraph; 2],
    [entry_point, other_entry_point]: [&EntryPoint; 2],
) -> HashMap<usize, usize> {
    fn results(graph: &Subgraph) -> impl DoubleEndedIterator<Item = (&str, usize)> {
        graph.nodes.iter().flat_map(|node| &node.outputs).map(|&tensor| (&*graph.tensors[tensor].name, tensor))
    }
    let mut waiting = HashMap::<_, Vec<_>>::new();
    results(other).rev().for_each(|(name, tensor)| waiting.entry(name).or_default().push(tensor));
    let by_name = results(graph).filter_map(|(name, tensor)| Some((tensor, waiting.get_mut(name)?.pop()?)));
    let outputs = entry_point.outputs().iter().zip(other_entry_point.outputs());
    by_name.chain(outputs.map(|(port, other)| (port.tensor(), other.tensor()))).collect()
}
