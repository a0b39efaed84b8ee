//! Operations that move elements. But for adding floats, they give the same bits on every device.

mod compress;
mod counted;
mod first;
pub(super) mod join;
mod methods;
pub(super) mod pad;
pub(super) mod rules;
mod scatter;
mod sparse;
mod take;
mod tally;
mod windows;

pub(super) use counted::as_count;
pub use counted::{Counted, Unique};
pub use methods::Scatter;
pub(super) use rules::summed_to;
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
