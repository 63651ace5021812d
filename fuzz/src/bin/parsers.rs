//! Any bytes as the options of a custom operator, and as the NumPy files that the program takes.

#![no_main]

#[path = "../../../crates/rulite-cli/src/npy.rs"]
mod npy;
#[path = "../../../crates/rulite-cli/src/number.rs"]
#[expect(dead_code, reason = "`npy` uses a part of it")]
mod number;

use std::hint::black_box;
use std::io::Cursor;

use rulite::operator::FlexBuffer;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    flexbuffer(bytes);
    arrays(bytes);
});

fn flexbuffer(bytes: &[u8]) {
    let mut pending = Vec::from_iter(FlexBuffer::parse(bytes));
    // A value may contain itself.
    for _ in 0..64 {
        let Some(value) = pending.pop() else { break };
        black_box((value.as_i64(), value.as_f64(), value.as_bool(), value.as_bytes(), value.element(usize::MAX)));
        let keys = value.keys().into_iter().flat_map(|keys| keys.elements().take(4));
        pending.extend(keys.filter_map(|key| value.get(key.as_str()?)).chain(value.elements().take(4)));
    }
}

/// Whatever can be read can be written, and then reads back in the same shape.
fn arrays(bytes: &[u8]) {
    let arrays = match bytes {
        [b'P', b'K', ..] => npy::read_archive(Cursor::new(bytes)).unwrap_or_default(),
        _ => Vec::from_iter(npy::read(&mut &bytes[..], bytes.len() as u64).map(|array| (String::new(), array))),
    };
    for (_, array) in arrays {
        let mut file = Vec::new();
        npy::write_archive(&mut file, &[("array".into(), array.view())]).expect("it can be written");
        let again = npy::read_archive(Cursor::new(file)).expect("it can be read again");
        assert_eq!(again[0].1.shape(), array.shape());
    }
}
