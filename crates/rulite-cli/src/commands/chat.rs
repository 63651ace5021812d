//! `rulite chat`

use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use rulite_lm::{Answer, Container, Conversation, Ending, Message, Role};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use serde_json::{Value, json};

use crate::language;
use crate::settings::Settings;
use crate::terminal::{self, escaped, note};

/// The most bytes in a prompt or a file of messages: some millions of tokens.
const LONGEST_TEXT: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(mut_arg("threads", |threads| threads.default_value("auto")))]
pub(crate) struct Arguments {
    /// A .litertlm file, or a language model's .task bundle
    #[arg(value_name = "MODEL", value_hint = ValueHint::FilePath)]
    path: PathBuf,
    /// Answer this and end; `-` stands for standard input [default: talk in the terminal, or answer what is piped in]
    prompt: Vec<String>,
    /// Instructions for the whole conversation
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Start from a JSON list of {"role", "content"}, and answer it if the last is the user's
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    messages: Option<PathBuf>,
    /// Continue the prompt as plain text, without the chat template
    #[arg(long, conflicts_with_all = ["system", "messages"])]
    raw: bool,
    /// End an answer after this many tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// 0 always takes the likeliest token [default: the file's, or 0]
    #[arg(long, value_name = "T")]
    temperature: Option<f32>,
    /// Choose among this many of the likeliest tokens
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// Choose among the fewest tokens whose probabilities add up to this
    #[arg(long, value_name = "P")]
    top_p: Option<f32>,
    /// Make random choices repeatable
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Hold at most this many tokens, in the smallest of the file's caches that can
    #[arg(long, value_name = "N")]
    context_length: Option<usize>,
    /// Print each answer as one JSON object, with its token ids
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub(crate) fn execute(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let mut messages = Vec::from_iter(arguments.system.iter().map(|text| Message::new(Role::System, text)));
    if let Some(path) = &arguments.messages {
        messages.extend(read_messages(path).with_context(|| format!("cannot read {}", path.display()))?);
    }
    let is_asked = messages.last().is_some_and(|last| last.role == Role::User);
    let prompt = prompt(&arguments.prompt, !is_asked && !io::stdin().is_terminal())?;

    let load =
        || language::load(&Container::from_file(&arguments.path)?, &arguments.settings, arguments.context_length);
    let mut chat = load().with_context(|| format!("cannot load {}", arguments.path.display()))?.conversation()?;
    chat.messages = messages;
    arguments.adjust_sampling(&mut chat);
    match prompt {
        Some(prompt) => arguments.answer(&mut chat, &prompt, out),
        None if is_asked => arguments.write(chat.reply()?, out),
        None => arguments.talk(&mut chat, out),
    }
}

impl Arguments {
    fn adjust_sampling(&self, Conversation { sampling, .. }: &mut Conversation) {
        if sampling.temperature == 0.0 && (self.top_k.is_some() || self.top_p.is_some()) {
            sampling.temperature = 1.0;
        }
        sampling.temperature = self.temperature.unwrap_or(sampling.temperature);
        sampling.top_k = self.top_k.or(sampling.top_k);
        sampling.top_p = self.top_p.unwrap_or(sampling.top_p);
        sampling.seed = self.seed.or(sampling.seed);
        sampling.max_tokens = self.max_tokens;
    }

    fn talk(&self, chat: &mut Conversation, out: &mut dyn Write) -> Result<()> {
        let (canceller, mut editor, start) = (chat.canceller(), DefaultEditor::new()?, chat.messages.clone());
        ctrlc::set_handler(move || canceller.cancel())?;
        note("Ctrl-C ends an answer, /clear starts afresh, and Ctrl-D leaves");
        loop {
            let line = match editor.readline("> ") {
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return Ok(()),
                line => line?,
            };
            editor.add_history_entry(&line)?;
            match line.trim() {
                "" => {}
                "/clear" => chat.messages.clone_from(&start),
                _ => match self.answer(chat, &line, out) {
                    Err(error) if error.is::<rulite_lm::Error>() => terminal::report(&error.to_string()),
                    written => written?,
                },
            }
        }
    }

    fn answer(&self, chat: &mut Conversation, prompt: &str, out: &mut dyn Write) -> Result<()> {
        self.write(if self.raw { chat.complete(prompt)? } else { chat.send(prompt)? }, out)
    }

    fn write(&self, mut answer: Answer<'_>, out: &mut dyn Write) -> Result<()> {
        if self.json {
            answer.try_for_each(|piece| piece.map(drop))?;
            let stopped = answer.ending() == Some(Ending::Stop);
            let report = json!({ "prompt_ids": answer.prompt_ids(), "ids": answer.ids(), "text": answer.text(), "stopped": stopped });
            return Ok(writeln!(out, "{}", terminal::escaped_json(&report.to_string()))?);
        }
        let written = answer.try_for_each(|piece| {
            // Line breaks and tabs cannot steer a terminal.
            for part in piece?.split_inclusive(['\n', '\t']) {
                let text = part.trim_end_matches(['\n', '\t']);
                write!(out, "{}{}", escaped(text), &part[text.len()..])?;
            }
            anyhow::Ok(out.flush()?)
        });
        writeln!(out)?;
        written
    }
}

/// The words of the command line, or standard input.
fn prompt(words: &[String], is_piped: bool) -> Result<Option<String>> {
    if words.is_empty() && !is_piped {
        return Ok(None);
    }
    let input = || read_text(io::stdin()).context("cannot read standard input");
    let words = if words.is_empty() { &["-".to_owned()] } else { words };
    let parts = words.iter().map(|word| if word == "-" { input() } else { Ok(word.clone()) });
    let prompt = parts.collect::<Result<Vec<_>>>()?.join(" ");
    ensure!(!prompt.trim().is_empty(), "the prompt is empty; give one as an argument, or pipe it in");
    Ok(Some(prompt))
}

fn read_text(source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(LONGEST_TEXT + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= LONGEST_TEXT,
        "it has more than {}; shorten it",
        terminal::size(LONGEST_TEXT as usize)
    );
    let (text, _, is_broken) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_broken, "it is not UTF-8 text; save it as that");
    Ok(text.trim_end_matches(['\r', '\n']).replace("\r\n", "\n"))
}

fn read_messages(path: &Path) -> Result<Vec<Message>> {
    let list = serde_json::from_str(&read_text(std::fs::File::open(path)?)?).context("it is not JSON")?;
    let Value::Array(list) = list else {
        bail!(r#"it must be a list such as [{{"role": "user", "content": "Hello"}}]"#)
    };
    let message = |(message, number): (&Value, usize)| {
        let text = |key| message[key].as_str().with_context(|| format!("message {number} needs a string {key:?}"));
        Ok(Message::new(text("role")?.parse()?, text("content")?))
    };
    list.iter().zip(1..).map(message).collect()
}
