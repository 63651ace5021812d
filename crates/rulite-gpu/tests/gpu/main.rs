//! The GPU delegate against the CPU. These need an adapter; Mesa's software Vulkan driver will do.

mod buffers;
mod failures;
mod layers;
mod net;
mod networks;
mod operators;
