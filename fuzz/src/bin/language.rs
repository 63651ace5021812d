//! Any bytes as a language model's file, which then answers a message.

#![no_main]

use rulite::{FilePart, Interpreter, Limits};
use rulite_lm::{Container, LanguageModel, Result};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    answer(bytes).ok();
});

fn answer(bytes: &[u8]) -> Result<()> {
    let container = Container::new(&FilePart::from_bytes(bytes.to_vec()))?;
    let builder = LanguageModel::builder().threads(1);
    let builder =
        builder.interpreters(|graph| Ok(Interpreter::builder(graph).limits(Limits::default().with_memory(64 << 20))));
    let mut chat = builder.from_container(&container)?.conversation()?;
    chat.sampling.max_tokens = Some(4);
    // A graph may loop for ever.
    let (mut answer, mut steps) = (chat.send("cab é")?, 0..10_000);
    while answer.next_while(|| steps.next().is_some()).transpose()?.is_some() {}
    Ok(())
}
