//! Mesa's software Vulkan driver will do. Without any, `cargo xtask test` leaves out the tests that have this module's
//! name in theirs.

mod buffers;
mod failures;
mod layers;
mod networks;
mod operators;

/// `cargo xtask test` runs this one first, and reads its message.
#[test]
fn there_is_one() {
    assert_eq!(rulite_gpu::Gpu::new().adapter().err(), None);
}
