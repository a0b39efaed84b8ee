//! Profiles in files.

use crate::failure::Failure;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use vkarray::{Context, tune::Profile};
use vkarray_cli::file::{Cause, FileError};

#[derive(clap::Args)]
pub(crate) struct ProfileOption {
    /// Choose algorithms by the timings that `tune` saved here [default: $VKARRAY_PROFILE]
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

impl ProfileOption {
    pub(crate) fn load(&self, gpu: &Context) -> Result<(), Failure> {
        let from_environment =
            || std::env::var_os("VKARRAY_PROFILE").filter(|path| !path.is_empty());
        let Some(path) = self.profile.clone().or_else(|| from_environment().map(PathBuf::from))
        else {
            return Ok(());
        };
        if read(&path)?.load(gpu) == 0 {
            writeln!(
                std::io::stderr(),
                "vkarray: ignoring {}, which is for another device or driver",
                path.display()
            )?;
        }
        Ok(())
    }
}

pub(crate) fn read(path: &Path) -> Result<Profile, FileError> {
    let parse = || -> Result<Profile, Cause> {
        let mut json = String::new();
        std::fs::File::open(path)?.take(Profile::MAX_BYTES as u64 + 1).read_to_string(&mut json)?;
        Ok(Profile::from_json(&json)?)
    };
    parse().map_err(|cause| FileError::new(path, cause))
}
