//! Runs the built program as a user does.

#![cfg(test)]

mod chat;
mod delegates;
#[cfg(feature = "images")]
mod drawings;
#[cfg(feature = "images")]
mod images;
mod inputs;
mod many;
mod reports;
mod sandbox;
#[cfg(feature = "sound")]
mod sound;
#[cfg(all(feature = "images", feature = "sound"))]
mod surface;
mod tables;
mod usage;
