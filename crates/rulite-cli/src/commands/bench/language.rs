//! The speed at which a language model reads and writes.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use rulite_lm::Container;
use serde_json::json;

use super::{Arguments, micros, resident_bytes};
use crate::language;
use crate::terminal::{self, Table, counted, size, time};

#[derive(clap::Args)]
#[command(next_help_heading = "Language models")]
pub(super) struct Lengths {
    /// Read this many tokens [default: 256, or half the context]
    #[arg(long, value_name = "N")]
    prefill: Option<usize>,
    /// Then make this many, whatever the stop tokens [default: 128, or a quarter of the context]
    #[arg(long, value_name = "N")]
    decode: Option<usize>,
}

impl Lengths {
    pub(super) fn are_given(&self) -> bool {
        self.prefill.is_some() || self.decode.is_some()
    }
}

pub(super) fn execute(arguments: &Arguments, container: &Container, out: &mut dyn Write) -> Result<()> {
    let Arguments { lengths, settings, .. } = arguments;
    ensure!(
        !arguments.profile && arguments.trace.is_none(),
        "profiles and traces are of one signature; pass --signature decode"
    );
    let (resident_before, start) = (resident_bytes("VmRSS:"), Instant::now());
    let model = language::load(container, settings, None)?;
    let (mut decoder, context) = (model.decoder()?, model.context_length());
    let vocabulary = decoder.logits(&[0])?.len().max(1);
    let startup = start.elapsed();

    let (prefill, decode) =
        (lengths.prefill.unwrap_or(256.min(context / 2)), lengths.decode.unwrap_or(128.min(context / 4)));
    ensure!(prefill > 0 && decode > 0, "--prefill and --decode must be 1 or more");
    ensure!(
        prefill.saturating_add(decode) <= context,
        "the model's context holds {context} tokens; lower --prefill or --decode"
    );
    let mut random = fastrand::Rng::with_seed(0);
    let mut tokens = Vec::from_iter((0..prefill).map(|_| random.usize(..vocabulary) as u32));
    // A warm-up, which is then forgotten.
    decoder.read(&tokens)?;
    decoder.read(&[])?;

    let start = Instant::now();
    decoder.read(&tokens)?;
    let (reading, start) = (start.elapsed(), Instant::now());
    let mut next = 0;
    for _ in 0..decode {
        tokens.push(next);
        next = rulite_lm::Sampling::GREEDY.choose(decoder.logits(&tokens)?, 0.0).unwrap_or(0);
    }
    let rates = [prefill as f64 / reading.as_secs_f64(), decode as f64 / start.elapsed().as_secs_f64()];
    let memory = resident_bytes("VmHWM:").zip(resident_before).map(|(peak, before)| peak.saturating_sub(before));

    if arguments.json {
        let report = json!({
            "prefill_tokens_per_s": rates[0], "decode_tokens_per_s": rates[1], "prefill": prefill, "decode": decode,
            "startup_us": micros(startup), "memory_bytes": memory, "isa": settings.isa().name(), "threads": settings.threads,
        });
        return Ok(terminal::write_json(out, &report)?);
    }
    let mut table = Table::new(&["", ">", ""]);
    table.row(&[&"prefill", &format!("{:.0} tokens/s", rates[0]), &format!("reading {prefill}")]);
    table.row(&[&"decode", &format!("{:.1} tokens/s", rates[1]), &format!("then making {decode}")]);
    table.row(&[&"start-up", &time(startup), &"from opening the file to the first token"]);
    if let Some(memory) = memory {
        table.row(&[&"memory", &size(memory), &"at its peak"]);
    }
    table.row(&[&"CPU", &settings.isa(), &counted(settings.threads.get(), "thread")]);
    Ok(write!(out, "{table}")?)
}
