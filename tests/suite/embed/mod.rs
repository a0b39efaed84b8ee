//! The library on a host's device.

mod embedding;
mod wrapping;
