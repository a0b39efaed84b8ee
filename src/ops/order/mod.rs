//! Sorts, and what follows from an order. They compare the bits of elements, so every device gives the same result.

mod counting;
mod descent;
mod keys;
mod method;
mod methods;
mod moves;
mod quantile;
mod radix;
mod reference;
mod rows;
mod rules;
mod search;
mod selection;
mod sort;
mod top_k;
mod tuning;
mod unique;

pub(crate) use descent::Descent;
pub use method::QuantileMethod;
pub use methods::{Quantile, Sort, TopK};
pub(crate) use reference::in_order;
pub use search::SearchSide;
pub(crate) use search::positions_in;
pub(super) use sort::BITS;

pub(super) use keys::format;

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    sort::register(registry)?;
    top_k::register(registry)?;
    quantile::register(registry)?;
    search::register(registry)?;
    unique::register(registry)?;
    rules::register(registry)
}
