//! Replaces a file atomically: writes a temporary file beside it, and renames that over it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The longest chain of paths to follow: the first, and the 40 links that Linux allows.
const MAX_LINKS: usize = 41;

/// A temporary file that is to take the place of another. Dropping it deletes it, and leaves the old
/// file whole. It is public only for the `vkarray` command, and is not a stable interface.
#[derive(Debug)]
pub struct Replacement {
    temporary: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    /// Creates the temporary file for `path`, which need not exist. If `path` is a symbolic link, the
    /// link stays and the file that it leads to is replaced.
    ///
    /// # Errors
    /// The links form a loop, or no file can be created in the folder.
    pub fn begin(path: &Path) -> io::Result<Self> {
        // `canonicalize` would fail for a link whose target does not exist yet.
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let chain = std::iter::successors(Some(std::path::absolute(path)?), follow);
        let target = chain.take(MAX_LINKS).find(|step| !step.is_symlink());
        let target = target.ok_or_else(|| io::Error::other("it is a loop of links"))?;
        // `create_new` gives the usual permissions, where `tempfile` alone would make a private file.
        let temporary = tempfile::Builder::new()
            .make_in(target.parent().unwrap_or(&target), |path| File::create_new(path))?;
        Ok(Self { temporary, target })
    }

    /// The temporary file's path, for a handler of Ctrl-C to delete, since no destructor runs then.
    pub fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// Has `fill` write the new contents, and puts them in place with the old file's permissions.
    ///
    /// # Errors
    /// `fill` fails, or the file cannot be written or renamed.
    pub fn finish<E: From<io::Error>>(
        self,
        fill: impl FnOnce(&File) -> Result<(), E>,
    ) -> Result<(), E> {
        let file = self.temporary.as_file();
        if let Ok(replaced) = self.target.metadata() {
            file.set_permissions(replaced.permissions())?;
        }
        fill(file)?;
        file.sync_all()?;
        Ok(std::fs::rename(self.temporary.path(), self.target)?)
    }
}
