//! `histogram` and `bincount`. Both find a key for each element, and then count the keys or sum weights by them.

mod bincount;
mod bins;
mod counters;
mod edges;
mod histogram;
mod methods;
mod reference;
pub(super) mod rules;
mod tuning;

pub use bins::Bins;

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    bincount::register(registry)?;
    histogram::register(registry)
}
