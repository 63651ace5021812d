//! Mesa's software Vulkan driver will do. Without any, `cargo xtask test` leaves out the tests that have this module's
//! name in theirs.

mod buffers;
mod failures;
mod layers;
mod networks;
mod operators;

/// `cargo xtask test` runs this one first, and reads its message.
/// `cargo xtask test` leaves out the others if this fails.
#[test]
fn there_is_a_driver() {
    assert!(!matches!(rulite_gpu::Gpu::new().adapter(), Err(rulite_gpu::Error::NoAdapter(_))));
}

#[test]
fn there_is_one() {
    assert_eq!(rulite_gpu::Gpu::new().adapter().err(), None);
}
