//! The methods that sort, search and take quantiles.

mod options;
mod quantile;
mod search;
mod sort;

pub use options::{Quantile, Sort, TopK};
