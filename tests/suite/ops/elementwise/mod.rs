//! Element functions and casts, alone and fused.

mod bits;
mod casts;
mod comparisons;
mod division;
pub(crate) mod functions;
mod fusion;
mod several;
