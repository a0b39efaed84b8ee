//! Failures, and the exit status of each.

use crate::file::FileError;
use crate::text::printable;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use vkarray::Error;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Library(#[from] Error),
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot print: {0}")]
    Printing(#[from] io::Error),
    #[error("wrong results from: {0}")]
    WrongResults(String),
    #[cfg(feature = "mpi")]
    #[error("{0}")]
    Rank(String),
}

impl Failure {
    /// Prints one line, and gives 2 for a wrong call and 1 for anything else.
    pub(crate) fn report(self) -> ExitCode {
        let status = match &self {
            // Whoever reads the output has seen enough.
            Self::Printing(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Self::Library(
                Error::NoLoader { .. }
                | Error::NoDevice { .. }
                | Error::MissingFeature { .. }
                | Error::OutOfMemory { .. }
                | Error::TooLarge { .. }
                | Error::File { .. }
                | Error::UnsupportedElements { .. }
                | Error::DeviceLost
                | Error::Vulkan { .. }
                | Error::AlgorithmFailed { .. }
                | Error::InvalidShader { .. },
            ) => 1,
            Self::Library(_) | Self::Usage(_) => 2,
            Self::File(_) | Self::Printing(_) | Self::WrongResults(_) => 1,
            #[cfg(feature = "mpi")]
            Self::Rank(_) => 1,
        };
        self.print();
        ExitCode::from(status)
    }

    pub(crate) fn print(&self) {
        let message = self.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        let advice = match self {
            Self::Library(Error::UnknownOperation { .. }) => "; `vkarray info` lists them all",
            Self::Library(Error::UnknownAlgorithm { .. }) => "; `vkarray info OP` lists them all",
            Self::Library(Error::IndexOutOfRange { operation }) if operation.contains("take") => {
                " (--param fill=VALUE)"
            }
            Self::Library(Error::IndexOutOfRange { .. } | Error::KeyOutOfRange { .. }) => {
                " (--drop-out-of-range)"
            }
            Self::Library(Error::BadRanges { cause, .. }) if cause.contains("max_total") => {
                " (--param max_total=N)"
            }
            _ => "",
        };
        note(format_args!("vkarray: {}{advice}", printable(&message)));
    }
}

/// Prints a line on standard error. If nobody reads that, the work goes on and keeps its status.
pub(crate) fn note(line: impl Display) {
    // In one write, so that the lines of several processes do not mix.
    drop(io::stderr().write_all(format!("{line}\n").as_bytes()));
}
