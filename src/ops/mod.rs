//! The built-in operations. They are written against the registry's public API, but for the
//! ledgers of the exact level and two shortcuts that only save time.

mod combinatorics;
pub(crate) mod elementwise;
mod kernel_shape;
pub(crate) mod reduce;

use crate::error::Result;
use crate::registry::Registry;

/// A registry with every built-in operation and algorithm.
pub(crate) fn built_in() -> Result<Registry> {
    let mut registry = Registry::empty();
    elementwise::register(&mut registry)?;
    reduce::register(&mut registry)?;
    combinatorics::register(&mut registry)?;
    Ok(registry)
}
