//! Scans. Most take the accumulator of the matching reduction, and all share the ways of walking memory.

mod algorithms;
mod methods;
mod operation;
mod plan;
mod reference;
pub(super) mod rules;
#[cfg(test)]
mod tests;
mod tuning;

pub use algorithms::add_scan;
pub use methods::Scan;
pub(super) use methods::{EXCLUSIVE, REVERSE};
pub(super) use operation::register;
pub(super) use plan::long_line;
