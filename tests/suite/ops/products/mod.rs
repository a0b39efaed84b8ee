//! Matrix products and covariances.

mod covariances;
mod matmul;
