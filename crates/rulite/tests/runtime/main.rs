//! The interpreter as a user meets it, on small models written for the purpose.

mod allocator;
mod asynchronous;
mod buffer_handles;
mod contexts;
mod control_flow;
mod custom_operators;
mod delegates;
mod dynamic_shapes;
mod files;
mod interface;
mod layers;
mod limits;
mod links;
mod memory;
mod models;
mod placement;
mod pools;
mod random_graphs;
mod saved_state;
mod state;
mod updates;
