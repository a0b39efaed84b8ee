//! The rules of the built-in operations: a file for each family.

mod counting;
mod covariance;
mod elementwise;
mod freedom;
mod indexing;
mod joining;
mod order;
mod products;
mod reduce;
mod rows;
mod scan;

use crate::error::Result;
use crate::registry::Registry;

/// It comes before any extension, so the plain names are still the built-in ones.
pub(crate) fn add_built_in_rules(registry: &mut Registry) -> Result<()> {
    elementwise::register(registry)?;
    reduce::register(registry)?;
    rows::register(registry)?;
    scan::register(registry)?;
    indexing::register(registry)?;
    order::register(registry)?;
    counting::register(registry)?;
    products::register(registry)?;
    covariance::register(registry)?;
    joining::register(registry)
}
