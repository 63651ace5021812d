//! Any bytes as the options of a custom operator.

#![no_main]

use std::hint::black_box;

use rulite::operator::FlexBuffer;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut pending = Vec::from_iter(FlexBuffer::parse(bytes));
    // A value may contain itself.
    for _ in 0..64 {
        let Some(value) = pending.pop() else { break };
        black_box((value.as_i64(), value.as_f64(), value.as_bool(), value.as_bytes(), value.element(usize::MAX)));
        let keys = value.keys().into_iter().flat_map(|keys| keys.elements().take(4));
        pending.extend(keys.filter_map(|key| value.get(key.as_str()?)).chain(value.elements().take(4)));
    }
});
