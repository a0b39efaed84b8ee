//! Random numbers. Each element is a function of its index, a seed and a stream, so an array of them is an expression.

mod draw;
mod generator;
mod operation;
mod philox;

pub use generator::Random;
pub(super) use operation::register;
