//! Sorts, selections and quantiles.

mod quantiles;
mod sorts;
