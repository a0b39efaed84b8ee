//! What the `vkarray` command shares with its benchmarks, its tests and the demo.
//! It is not a stable interface.

#![doc(hidden)]

pub mod file;
pub mod npy;
pub mod stream;
pub mod workloads;
