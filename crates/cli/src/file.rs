//! Errors that name their file, standard input as a file, and writes that are all or nothing.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use vkarray::files::Replacement;

/// The path that stands for standard input, wherever a file is read.
pub(crate) const STANDARD_INPUT: &str = "-";
/// The status of a process that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

/// The latest temporary file, which is gone if its write has ended.
static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);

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

/// Opens a file for reading, or standard input.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    if path != Path::new(STANDARD_INPUT) {
        return File::open(path);
    }
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    handle.map(File::from)
}

/// What messages and tables call a file that is read.
pub(crate) fn label(path: &Path) -> &Path {
    if path == Path::new(STANDARD_INPUT) { Path::new("stdin") } else { path }
}

/// Whether opening the file again would not give its bytes again.
pub(crate) fn is_read_once(path: &Path) -> bool {
    path == Path::new(STANDARD_INPUT) || (is_special(path) && !path.is_dir())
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
        if is_special(path) {
            return write_to(&File::options().write(true).open(path)?, fill);
        }
        begin_replacement(path)?.finish(|file| write_to(file, fill))
    };
    write().map_err(|cause| FileError::new(path, cause))
}

/// Refuses a path that [`replace`] would refuse, so that no long work is lost to it.
///
/// # Errors
/// It names a folder, or no file can be made there.
pub fn check_replaceable(path: &Path) -> Result<(), FileError> {
    let check = || -> Result<(), Cause> {
        let ends_as_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        if path.is_dir() || ends_as_a_folder {
            return Err("it names a folder".into());
        }
        // This also finds a name that is too long.
        if !(path.try_exists()? && is_special(path)) {
            begin_replacement(path)?;
        }
        Ok(())
    };
    check().map_err(|cause| FileError::new(path, cause))
}

/// Whether something other than a plain file is there. A rename would put a plain file in the place of a pipe or a device.
pub(crate) fn is_special(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file())
}

/// Creates the temporary file for `path`, and sees to it that Ctrl-C deletes that file.
fn begin_replacement(path: &Path) -> io::Result<Replacement> {
    // This fails if there is a handler already: ours, or that of a program which then decides.
    drop(ctrlc::set_handler(remove_unfinished_and_exit));
    // Held while the file is made, so that Ctrl-C cannot come between that and its being noted.
    let mut unfinished = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
    let replacement = Replacement::begin(path)?;
    *unfinished = Some(replacement.temporary_path().to_owned());
    Ok(replacement)
}

fn remove_unfinished_and_exit() {
    let unfinished = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
    drop(unfinished.as_ref().map(std::fs::remove_file));
    // `std::process::exit` would run the driver's destructors while its threads are still at work.
    signal_hook::low_level::exit(INTERRUPTED);
}

fn write_to(
    file: &File,
    fill: impl FnOnce(&mut dyn Write) -> Result<(), Cause>,
) -> Result<(), Cause> {
    let mut out = BufWriter::new(file);
    fill(&mut out)?;
    Ok(out.flush()?)
}
