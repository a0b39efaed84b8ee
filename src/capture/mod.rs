//! Doing the host's share of calls ahead of time: capturing and compiling them, and building their pipelines. Conditions and loops on the
//! device are captures too.

mod compile;
mod control;
mod sequence;
mod warm_up;

pub(crate) use compile::Passes;
pub use sequence::Sequence;
pub use warm_up::WarmUp;
