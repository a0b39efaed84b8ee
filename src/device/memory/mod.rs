//! Device memory: its blocks, their reuse and shared ownership, and moving bytes in and out.

pub(super) mod block;
pub(super) mod buffer;
mod formats;
pub(super) mod image;
pub(super) mod mailbox;
mod mapping;
pub(super) mod pool;
pub(super) mod ranking;
pub(super) mod transfer;
mod writes;
