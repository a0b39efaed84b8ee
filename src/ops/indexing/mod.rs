//! Operations that move elements. But for adding floats, they give the same bits on every device.

mod compress;
mod join;
mod pad;
mod scatter;
mod summing;
mod take;
mod tally;
mod windows;

pub use pad::Padding;
pub use scatter::Combine;

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    take::register(registry)?;
    scatter::register(registry)?;
    join::register(registry)?;
    pad::register(registry)?;
    windows::register(registry)?;
    compress::register(registry)
}
