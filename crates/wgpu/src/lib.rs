#![doc = include_str!("../README.md")]

mod context;
mod failure;
mod formats;
mod handles;
mod resources;
mod submitter;

pub use context::WgpuContext;
pub use {vkarray, wgpu};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Embedding;
