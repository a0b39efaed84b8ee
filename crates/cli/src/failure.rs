//! Failures, and the exit status of each.

use std::io::{self, Write};
use std::process::ExitCode;
use vkarray::Error;
use vkarray_cli::file::FileError;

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
                | Error::DeviceLost
                | Error::Vulkan { .. }
                | Error::AlgorithmFailed { .. }
                | Error::InvalidShader { .. },
            ) => 1,
            Self::Library(_) | Self::Usage(_) => 2,
            Self::File(_) | Self::Printing(_) | Self::WrongResults(_) => 1,
        };
        let message = self.to_string();
        // With standard error closed too, the status is all that is left to say it with.
        drop(writeln!(
            io::stderr(),
            "vkarray: {}",
            message.split_whitespace().collect::<Vec<_>>().join(" ")
        ));
        ExitCode::from(status)
    }
}
