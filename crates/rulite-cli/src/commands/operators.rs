//! `rulite operators`

use std::io::Write;

use anyhow::Result;
use rulite::OpCode;
use rulite::operator::Registry;
use serde_json::{Value, json};

use crate::terminal::{self, Table};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

pub(crate) fn execute(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let registry = Registry::builtin();
    let row = |op: &OpCode| {
        let kind = if matches!(op, OpCode::Builtin(_)) { "builtin" } else { "custom" };
        Some((kind, op.to_string(), registry.versions(op)?.into_inner()))
    };
    let mut rows: Vec<_> = registry.operators().filter_map(row).collect();
    rows.sort();

    if arguments.json {
        let rows = rows.iter().map(|(kind, name, (lowest, highest))| json!({ "name": name, "kind": kind, "lowest_version": lowest, "highest_version": highest }));
        return Ok(terminal::write_json(out, &Value::from_iter(rows))?);
    }
    let mut table = Table::new(&["operator", "kind", "versions"]);
    for (kind, name, (lowest, highest)) in &rows {
        table.row(&[name, kind, &if lowest == highest { lowest.to_string() } else { format!("{lowest}-{highest}") }]);
    }
    Ok(write!(out, "{table}")?)
}
