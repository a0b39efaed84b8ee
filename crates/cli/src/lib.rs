//! What the `vkarray` command shares with its benchmarks. It is not a stable interface.

pub mod workloads;
