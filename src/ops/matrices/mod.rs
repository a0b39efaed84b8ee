//! Batches of small matrices, and the lengths and cross products of vectors.

pub(crate) mod chain;
mod cross;
mod lengths;
mod methods;
mod on_host;
mod operation;
mod reference;
pub(super) mod rules;
mod team;

pub use methods::Svd;

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    operation::register(registry)?;
    chain::register(registry)?;
    cross::register(registry)?;
    lengths::register(registry)
}
