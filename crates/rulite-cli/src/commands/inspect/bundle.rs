//! The models in a bundle of several.

use std::io::Write;

use anyhow::Result;
use rulite::{Bundle, Port};
use serde_json::{Value, json};

use super::{Arguments, html, json};
use crate::cures::with_flags;
use crate::terminal::{self, Table, listed, size, tensor_type};

const ADVICE: &str = "Pass --member with one of these to see more of it, or to run it.";

pub(super) fn write(out: &mut dyn Write, bundle: &Bundle, arguments: &Arguments) -> Result<()> {
    let (mut table, mut members) = (Table::new(&["member", ">size", "inputs", "outputs"]), Vec::new());
    for (name, bytes) in bundle.members() {
        let model = bundle.model(Some(&name)).map_err(|error| error.worded(with_flags).to_string());
        let sides = model.as_ref().map_or([&[][..]; 2], |model| [model.main().inputs(), model.main().outputs()]);
        let obstacle = model.as_ref().err();
        let [inputs, outputs] = sides.map(|ports| listed(ports.iter().map(Port::info).map(tensor_type)));
        table.row(&[&name, &size(bytes as usize), obstacle.unwrap_or(&inputs), &outputs]);
        let [inputs, outputs] = sides.map(json::ports);
        members.push(json!({ "name": name, "bytes": bytes, "inputs": inputs, "outputs": outputs, "obstacles": obstacle.into_iter().cloned().collect::<Value>() }));
    }
    if arguments.json {
        terminal::write_json(out, &json!({ "members": members }))?;
    } else if arguments.html {
        html::begin(out, &arguments.title())?;
        html::table(out, &table)?;
        writeln!(out, "<p>{ADVICE}</p>")?;
    } else {
        writeln!(out, "{table}\n{ADVICE}")?;
    }
    Ok(())
}
