//! `matmul`, `dot`, `cov` and `cor`. All but `dot` can multiply in tiles; a covariance does so on centred expressions.

mod centred;
mod correlation;
mod covariance;
mod covariance_rules;
mod dot;
mod matmul;
mod methods;
mod multiply;
pub(crate) mod observations;
pub(crate) mod pairs;
mod plan;
mod reference;
mod rules;
mod strategy;
mod sums;
mod tuning;

pub(crate) use correlation::exact_correlations;

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    dot::register(registry)?;
    matmul::register(registry)?;
    covariance::register(registry)?;
    rules::register(registry)?;
    covariance_rules::register(registry)
}
