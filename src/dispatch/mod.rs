//! Takes a call from its inputs to its commands. It knows no particular operation.

mod choice;
mod dispatcher;
mod encoder;
mod explanation;
mod kernels;
mod recording;
mod staging;

pub use encoder::Encoder;
pub use explanation::{Decision, Explanation};
