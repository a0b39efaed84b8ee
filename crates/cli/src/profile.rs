//! Profiles in files.

use crate::failure::{Failure, note};
use std::fs::File;
use std::io::Read;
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
            let path = path.display();
            note(format_args!("vkarray: ignoring {path}, which is for another device or driver"));
        }
        Ok(())
    }
}

pub(crate) fn read(path: &Path) -> Result<Profile, FileError> {
    let parse = || -> Result<Profile, Cause> {
        let (file, limit) = (File::open(path)?, Profile::MAX_BYTES as u64);
        let mut bytes = Vec::new();
        // A pipe does not tell its length, so the read is limited too.
        if file.metadata()?.len() > limit
            || file.take(limit + 1).read_to_end(&mut bytes)? > Profile::MAX_BYTES
        {
            return Err(format!("it is longer than the {limit} bytes that a profile can be").into());
        }
        let json = String::from_utf8(bytes).map_err(|_| "a profile must be saved as UTF-8")?;
        Ok(Profile::from_json(&json)?)
    };
    parse().map_err(|cause| FileError::new(path, cause))
}
