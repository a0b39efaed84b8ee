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
        // A rename would put a plain file in the place of a pipe, a device or a link.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return write_to(&File::options().write(true).open(path)?, fill);
        }
        let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Created like any file, so that it gets the usual permissions.
        let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        write_to(temporary.as_file(), fill)?;
        temporary.as_file().sync_all()?;
        Ok(std::fs::rename(temporary.path(), path)?)
    };
    write().map_err(|cause| FileError::new(path, cause))
}

fn write_to(
    file: &File,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), Cause>,
) -> Result<(), Cause> {
    let mut out = BufWriter::new(file);
    fill(&mut out)?;
    Ok(out.flush()?)
}
