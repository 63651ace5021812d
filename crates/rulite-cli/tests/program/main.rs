//! Runs the built program as a user does.

#![cfg(test)]

mod chat;
mod delegates;
#[cfg(feature = "images")]
mod images;
mod inputs;
mod reports;
mod sandbox;
#[cfg(feature = "images")]
mod surface;
mod usage;
