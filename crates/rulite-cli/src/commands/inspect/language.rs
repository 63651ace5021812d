//! What a language model's file holds.

use std::io::Write;

use anyhow::Result;
use rulite_lm::{Container, LanguageModel, Member, MemberKind};
use serde_json::json;

use super::Arguments;
use crate::cures::explain;
use crate::language;
use crate::terminal::{self, BOLD, Table, escaped, listed, size};

pub(super) fn write(out: &mut dyn Write, container: &Container, arguments: &Arguments) -> Result<()> {
    let model = language::load(container, &arguments.settings, None);
    let obstacle = match &model {
        Ok(model) => model.decoder().err().map(|error| explain(&error.into())),
        Err(error) => Some(explain(error)),
    };
    let (model, members) =
        (model.ok(), Vec::from_iter(container.members().iter().map(|member| (member, signatures(container, member)))));
    if arguments.json {
        let members = Vec::from_iter(members.iter().map(|(member, signatures)| {
            json!({ "name": member.name(), "kind": member.kind().description(), "bytes": member.size(), "signatures": signatures })
        }));
        let sampling = model.as_ref().map(LanguageModel::sampling);
        let report = json!({
            "members": members,
            "context_length": model.as_ref().map(LanguageModel::context_length),
            "vocabulary_size": model.as_ref().map(LanguageModel::vocabulary_size),
            "stops": model.as_ref().map(LanguageModel::stops),
            "sampling": sampling.map(|it| json!({ "temperature": it.temperature, "top_k": it.top_k, "top_p": it.top_p })),
            "obstacles": obstacle.as_slice(),
        });
        return Ok(terminal::write_json(out, &report)?);
    }
    let mut table = Table::new(&["member", "kind", ">size", "signatures"]);
    for (member, signatures) in members {
        table.row(&[&member.name(), &member.kind().description(), &size(member.size() as usize), &listed(signatures)]);
    }
    writeln!(out, "{table}")?;
    if let Some(model) = &model {
        writeln!(out, "{}", facts(model))?;
    }
    match obstacle {
        Some(obstacle) => writeln!(out, "{BOLD}It cannot run:{BOLD:#} {}", escaped(&obstacle))?,
        None => writeln!(out, "`rulite chat` talks to it. --member shows one of its graphs.")?,
    }
    Ok(())
}

fn signatures(container: &Container, member: &Member) -> Vec<String> {
    let graph = (member.kind() == MemberKind::Graph).then(|| container.graph(member.name()).ok()).flatten();
    graph.iter().flat_map(|graph| graph.signatures()).filter_map(|entry| entry.key().map(str::to_owned)).collect()
}

fn facts(model: &LanguageModel) -> Table {
    let (mut table, sampling) = (Table::new(&["", ""]), model.sampling());
    table.row(&[&"context", &format!("{} tokens", model.context_length())]);
    table.row(&[&"vocabulary", &format!("{} tokens", model.vocabulary_size())]);
    table.row(&[
        &"stops",
        &listed(model.stops().iter().map(|stop| format!("{stop:?} {}", model.decode(stop).unwrap_or_default()))),
    ]);
    let top_k = sampling.top_k.map_or(String::new(), |k| format!(", top-k {k}"));
    let random = format!("temperature {}{top_k}, top-p {}", sampling.temperature, sampling.top_p);
    table.row(&[&"sampling", &if sampling.temperature == 0.0 { "greedy" } else { &random }]);
    table
}
