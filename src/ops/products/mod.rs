//! `matmul`, `dot`, `cov` and `cor`. All but `dot` can multiply in tiles; a covariance does so on centred expressions.

mod centred;
mod correlation;
mod covariance;
pub(super) mod covariance_rules;
mod dot;
pub(super) mod matmul;
mod methods;
mod multiply;
mod narrow_types;
pub(crate) mod observations;
pub(crate) mod pairs;
pub(super) mod patches;
mod plan;
mod quantised;
mod reference;
pub(super) mod rules;
mod strategy;
mod sums;
mod tuning;
mod unpack;

pub(crate) use correlation::exact_correlations;
pub(super) use matmul::as_matrices;
pub(super) use multiply::{Product, cheap_to_read, transposing};
pub(super) use plan::Sizes;
pub(super) use reference::{sampled, sum_of_products, sum_of_products_as};
pub(super) use strategy::Strategy;
pub(super) use sums::{arithmetic, may_be_exact, meeting, result_dtype, tiles_would_spill};

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    dot::register(registry)?;
    matmul::register(registry)?;
    narrow_types::register(registry)?;
    quantised::register(registry)?;
    unpack::register(registry)?;
    covariance::register(registry)
}
