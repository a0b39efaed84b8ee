//! Doing the host's share of calls ahead of time: capturing and compiling them, and building their pipelines.

mod compile;
mod sequence;
mod warm_up;

pub(crate) use compile::Passes;
pub use sequence::Sequence;
pub use warm_up::WarmUp;
