//! Errors that name their file, and writes that are all or nothing.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

/// What went wrong.
pub type Cause = Box<dyn Error + Send + Sync>;

/// What is wrong with a file, after its name.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: Cause,
}

impl FileError {
    /// Blames the file at `path`.
    pub fn new(path: &Path, cause: impl Into<Cause>) -> Self {
        Self { path: path.to_owned(), cause: cause.into() }
    }
}

/// Replaces the file in one step, so that a failure leaves the old one whole.
///
/// # Errors
/// The file cannot be written, or `fill` fails.
pub fn replace(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), Cause>,
) -> Result<(), FileError> {
    let write = || -> Result<(), Cause> {
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Created like any file, so that it gets the usual permissions.
        let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let out = &mut BufWriter::new(temporary.as_file());
        fill(out)?;
        out.flush()?;
        temporary.as_file().sync_all()?;
        Ok(std::fs::rename(temporary.path(), path)?)
    };
    write().map_err(|cause| FileError::new(path, cause))
}
