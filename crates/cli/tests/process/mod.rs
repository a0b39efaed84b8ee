//! Starts processes that the settings of whoever runs the tests do not change.

use std::ffi::OsStr;
use std::process::{Command, Stdio};

/// A profile would change the choices of algorithms, and the loader's log would add lines to standard error.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_remove("VKARRAY_PROFILE").env_remove("VK_LOADER_DEBUG").stdin(Stdio::null());
    command
}
