//! `histogram` and `bincount`. Both find a key for each element, and then count the keys or sum weights by them.

mod bincount;
mod counters;
mod edges;
mod histogram;
mod reference;
mod tuning;

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    bincount::register(registry)?;
    histogram::register(registry)
}
