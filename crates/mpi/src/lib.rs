#![doc = include_str!("../README.md")]

mod ranks;
mod tree;

pub use ranks::Ranks;
pub use {mpi, vkarray};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what its fields are")]
pub enum Error {
    /// This rank's own failure.
    #[error(transparent)]
    Library(#[from] vkarray::Error),
    /// What all ranks are told when one fails, or differs from another.
    #[error("rank {rank} failed: {cause}")]
    RankFailed { rank: usize, cause: String },
    /// The ranks of an intercommunicator can reach only those of its other group.
    #[error("the communicator is an intercommunicator; `merge` its two groups first")]
    Intercommunicator,
}
