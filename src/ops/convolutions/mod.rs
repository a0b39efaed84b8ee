//! `conv` and `conv_transpose`. A transposed convolution is several plain ones, so the two share all their algorithms.

mod algorithms;
mod convolution;
mod direct;
mod geometry;
mod methods;
mod operation;
mod over_patches;
mod pieces;
mod reference;
pub(super) mod rules;
mod tuning;
mod windows;
mod winograd;

pub use methods::Conv;

use crate::{Registry, Result};

/// Which of the two operations a call is of.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Direction {
    Plain,
    Transposed,
}

impl Direction {
    fn name(self) -> &'static str {
        if self == Self::Plain { "conv" } else { "conv_transpose" }
    }
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for direction in [Direction::Plain, Direction::Transposed] {
        registry.add_operation(direction)?;
        algorithms::register(registry, direction)?;
    }
    Ok(())
}
