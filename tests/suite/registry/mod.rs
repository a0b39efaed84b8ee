//! Choosing, extending, checking and tuning algorithms.

mod errors;
mod extensions;
mod kit;
mod selection;
mod tuning;
