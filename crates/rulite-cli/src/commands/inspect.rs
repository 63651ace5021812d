//! `rulite inspect`

mod bundle;
mod html;
mod json;
mod language;
mod text;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Write;

use anyhow::Result;
use rulite::metadata::FileKind;
use rulite::{EntryPoint, Interpreter, Model, StepProfile};

use crate::cures::with_flags;
use crate::published::Published;
use crate::settings::Settings;
use crate::source::{Opened, Source};
use crate::terminal::{self, note};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print a self-contained web page, with drawings of the graph and the arena
    #[arg(long, conflicts_with = "json")]
    html: bool,
    /// List the steps, each with the reason that it is no part of the one before
    #[arg(long, conflicts_with_all = ["json", "html"])]
    why: bool,
    #[command(flatten)]
    settings: Settings,
}

impl Arguments {
    fn title(&self) -> String {
        self.source.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

pub(crate) fn execute(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    if !arguments.html
        && !arguments.why
        && let Some(container) = arguments.source.language_model()?
    {
        return language::write(out, &container, arguments);
    }
    let model = match arguments.source.open_any()? {
        Opened::Model(model) => model,
        Opened::Bundle(bundle) => return bundle::write(out, &bundle, arguments),
    };
    let entry_point = arguments.source.entry_point(&model)?;
    let builder = arguments.settings.builder(&model, entry_point)?;
    let findings = Findings {
        model: &model,
        entry_point,
        published: Published::of(&model),
        attached_files: model
            .attached_files()
            .map_err(note)
            .ok()
            .flatten()
            .map_or(Vec::new(), |all| all.files().collect()),
        operators: operators(&model),
        interpreter: builder.clone().build().ok(),
        obstacles: builder.obstacles().iter().map(|obstacle| obstacle.worded(with_flags).to_string()).collect(),
    };
    if arguments.json {
        terminal::write_json(out, &json::report(&findings))?;
    } else if arguments.html {
        html::write(out, &arguments.title(), &findings)?;
    } else {
        text::write(out, &findings, arguments.why)?;
    }
    Ok(())
}

struct Findings<'a> {
    model: &'a Model,
    entry_point: &'a EntryPoint,
    published: Published<'a>,
    /// Names and sizes.
    attached_files: Vec<(String, u64)>,
    /// The most used first.
    operators: Vec<(String, Uses)>,
    interpreter: Option<Interpreter>,
    /// Another signature may have some even if there is an interpreter.
    obstacles: Vec<String>,
}

impl Findings<'_> {
    /// The Cargo features that bring the model's operators.
    fn features(&self) -> BTreeSet<&'static str> {
        let nodes = rulite::internal::lowered(self.model).subgraphs.iter().flat_map(|subgraph| &subgraph.nodes);
        HashSet::<_>::from_iter(nodes.map(|node| &node.op))
            .into_iter()
            .filter_map(rulite::internal::feature_for)
            .collect()
    }

    /// Those of the entry point's own subgraph.
    fn steps(&self) -> Vec<StepProfile> {
        let steps = self.interpreter.iter().flat_map(Interpreter::profile);
        steps.filter(|step| step.subgraph == self.entry_point.subgraph()).collect()
    }
}

#[derive(Default)]
struct Uses {
    nodes: usize,
    versions: BTreeSet<u32>,
}

fn operators(model: &Model) -> Vec<(String, Uses)> {
    let mut by_name = BTreeMap::<_, Uses>::new();
    for node in rulite::internal::lowered(model).subgraphs.iter().flat_map(|subgraph| &subgraph.nodes) {
        let uses = by_name.entry(node.op.to_string()).or_default();
        uses.nodes += 1;
        uses.versions.insert(node.version);
    }
    let mut operators = Vec::from_iter(by_name);
    operators.sort_by_key(|(_, uses)| std::cmp::Reverse(uses.nodes));
    operators
}

fn file_kind_name(kind: FileKind) -> &'static str {
    match kind {
        FileKind::Description => "description",
        FileKind::AxisLabels => "labels",
        FileKind::ValueLabels => "value labels",
        FileKind::ScoreCalibration => "score calibration",
        FileKind::Vocabulary => "vocabulary",
        _ => "file",
    }
}

/// A metadata entry's value, if it is a short text such as `min_runtime_version`.
fn short_text(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?.trim_end_matches('\0');
    (text.len() <= 80 && !text.contains(char::is_control)).then_some(text)
}
