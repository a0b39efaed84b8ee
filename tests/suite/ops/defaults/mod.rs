//! Calls that must be right, or be refused, with no option set. Every driver runs these.

mod gradients;
mod indices;
mod integers;
mod magnitudes;
mod replays;
mod soft_float64;
mod weights;
