//! Reductions, at every level and by every walk.

mod accuracy;
mod axes;
pub(crate) mod exact;
mod groups;
mod magnitudes;
mod ranges;
mod walks;
