//! A step of heat flow, from a first launch to an operation with variants and a second algorithm.

mod launch;
mod operation;
mod stored_first;
mod workgroups;

pub use launch::diffuse;

use vkarray::{Registry, Result};

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    operation::operation()?.family(workgroups::workgroups()).register(registry)?;
    stored_first::register(registry)
}
