//! Choosing, extending, checking and tuning algorithms.

mod encoder;
mod errors;
mod extensions;
mod general;
mod kit;
mod names;
mod selection;
mod tuning;
