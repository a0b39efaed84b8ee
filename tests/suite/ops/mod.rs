//! What the built-in operations compute.

mod accuracy;
mod autodiff;
mod axes;
mod casts;
mod combinatorics;
mod comparisons;
mod conformance;
mod counting;
mod covariances;
mod division;
mod dtypes;
mod exact;
pub(crate) mod functions;
mod fusion;
mod groups;
mod indexing;
mod known_faults;
mod magnitudes;
mod partials;
mod products;
mod programs;
mod quantiles;
mod scans;
mod sorts;
mod views;
mod walks;
mod writes;
