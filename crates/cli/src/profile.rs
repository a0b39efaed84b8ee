//! Profiles in files, and `vkarray profile`.

use crate::failure::{Failure, note};
use crate::file::{self, Cause, FileError};
use crate::{chart, summary};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use vkarray::{Context, tune::Profile};

/// The most unknown names of a profile that a note spells out.
const MAX_NAMED: usize = 6;

#[derive(clap::Args)]
pub(crate) struct ProfileOption {
    /// Choose algorithms by the timings that `tune` saved here [default: $VKARRAY_PROFILE]
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Show {
    /// A profile that `tune` saved, on any device
    #[arg(value_name = "PROFILE.json")]
    path: PathBuf,
    /// Also draw which algorithm wins over the sizes
    #[arg(long, value_name = "OUT.svg")]
    svg: Option<PathBuf>,
}

impl Show {
    pub(crate) fn execute(&self, out: &mut impl Write) -> Result<(), Failure> {
        let classes: Vec<_> = read(&self.path)?.classes().collect();
        if let Some(path) = &self.svg {
            file::replace(path, |out| Ok(svg::write(out, &chart::draw(&classes))?))?;
        }
        Ok(summary::print_table(&classes, out)?)
    }
}

impl ProfileOption {
    /// Takes the profile that `VKARRAY_PROFILE` names, unless the option has named one.
    pub(crate) fn default_to_environment(&mut self) {
        let named = std::env::var_os("VKARRAY_PROFILE").filter(|path| !path.is_empty());
        self.profile = self.profile.take().or(named.map(PathBuf::from));
    }

    pub(crate) fn load(&self, gpu: &Context) -> Result<(), Failure> {
        let Some(path) = &self.profile else { return Ok(()) };
        let (loaded, path) = (read(path)?.load_across_drivers(gpu), file::label(path).display());
        if loaded.classes == 0 {
            note(format_args!("vkarray: ignoring {path}, which is for another device or driver"));
        }
        if !loaded.unknown.is_empty() {
            let named = Vec::from_iter(loaded.unknown.iter().take(MAX_NAMED).map(String::as_str))
                .join(", ");
            let more = loaded.unknown.len().checked_sub(MAX_NAMED).filter(|&more| more > 0);
            let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
            note(format_args!(
                "vkarray: not using the timings in {path} of what is unknown here: {named}{more}"
            ));
        }
        Ok(())
    }
}

pub(crate) fn read(path: &Path) -> Result<Profile, FileError> {
    let parse = || -> Result<Profile, Cause> {
        let (file, limit) = (file::open(path)?, Profile::MAX_BYTES as u64);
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
    parse().map_err(|cause| FileError::new(file::label(path), cause))
}
