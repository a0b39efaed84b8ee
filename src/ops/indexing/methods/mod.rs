//! The methods that take, scatter, compress and join elements.

mod compress;
mod join;
mod scatter;
mod scatter_options;
mod take;
mod windows;

pub use scatter_options::Scatter;
