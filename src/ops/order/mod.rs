//! Sorts, searches, `top_k`, `unique` and quantiles. All compare the bits of elements, so every device gives the same
//! result.

mod best;
mod counting;
mod descent;
mod keys;
mod method;
mod methods;
mod moves;
mod options;
mod quantile;
mod radix;
mod rows;
pub(super) mod rules;
mod search;
mod selection;
mod sort;
mod top_k;
mod tuning;
mod unique;

pub(crate) use descent::Descent;
pub use method::QuantileMethod;
pub use options::{Quantile, Sort, TopK};
pub use search::SearchSide;

pub(super) use search::positions_in;
pub(super) use sort::BITS;

pub(super) use keys::format;
pub(crate) use keys::in_order;

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    sort::register(registry)?;
    top_k::register(registry)?;
    quantile::register(registry)?;
    search::register(registry)?;
    unique::register(registry)
}
