//! Any bytes as a model file or a bundle: verification, lowering, metadata and attached files.

#![no_main]

use rulite::metadata::Archive;
use rulite::{Interpreter, Model};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(archive) = Archive::from_bytes(file.to_vec()) {
        let archive = archive.with_unpacked_limit(1 << 20);
        archive.files().for_each(|(name, _)| drop(archive.read(&name)));
    }
    match Model::from_bytes(file.to_vec()) {
        Ok(model) => {
            drop((model.metadata(), model.attached_files()));
            let obstacles = Interpreter::builder(&model).limits(rulite_fuzz::limits()).obstacles();
            obstacles.iter().for_each(expect_plain_text);
        }
        Err(error) => expect_plain_text(&error),
    }
});

/// Names from the file end up in messages, and those on terminals.
fn expect_plain_text(error: &rulite::Error) {
    let message = error.to_string();
    assert!(!message.contains(|letter: char| letter.is_control() && letter != '\n'), "{message:?}");
}
