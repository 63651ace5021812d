//! The interpreter as a user meets it, on small models written for the purpose.

mod allocator;
mod control_flow;
mod custom_operators;
mod dynamic_shapes;
mod interface;
mod limits;
mod memory;
mod models;
mod random_graphs;
mod state;
