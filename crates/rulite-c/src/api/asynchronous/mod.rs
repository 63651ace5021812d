//! Asynchronous execution. The caller and the backend agree on buffers between themselves; rulite only passes calls on.

mod attributes;
mod interop;
mod kernel;
mod runner;
mod task;
