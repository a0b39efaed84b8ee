//! Element functions, and an expression as a straight-line program. Nothing here touches a device.

#[cfg(test)]
pub(crate) mod arbitrary;
mod cut;
mod estimate;
mod function;
mod mixed;
mod nodes;
mod time;

pub(crate) use cut::{MAX_STORES, Room, Segment, cut, segments};
pub use estimate::Estimate;
pub(crate) use estimate::Estimator;

pub use function::{Function, Typing};
pub(crate) use function::{MAX_ARITY, Reference, Term};
pub(crate) use mixed::{MIXED, Mixed};
pub(crate) use nodes::{Node, Program};
pub(crate) use time::Float64Slowness;
