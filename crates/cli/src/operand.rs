//! Arrays that the command line names, as `FILE` or `FILE:NAME`. The file `-` is standard input.

use crate::call::Given;
use crate::failure::{Failure, note};
use crate::file::{self, FileError, STANDARD_INPUT};
use crate::team::Team;
use crate::text::printable;
use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use vkarray::files::{ArrayFile, Format, StoredArray};
use vkarray::{Array, Context, Result, Scalar};

/// The file, and the name that follows it. Both may have colons, so the file is the longest part of `text` that exists.
pub(crate) fn split(text: &Path) -> (&Path, Option<&str>) {
    let whole = text.to_str().filter(|_| !text.exists()).unwrap_or_default();
    // The space kept `-:NAME` from being taken for an option.
    let whole = whole.strip_prefix(' ').filter(|rest| rest.starts_with("-:")).unwrap_or(whole);
    let ways = || {
        whole.match_indices(':').map(|(at, _)| (Path::new(&whole[..at]), Some(&whole[at + 1..])))
    };
    let is_there =
        |path: &Path| path == Path::new(STANDARD_INPUT) || (path.exists() && !path.is_dir());
    (ways().rfind(|(path, _)| is_there(path)))
        // If no part exists, the extension tells which is the missing file.
        .or_else(|| ways().find(|(path, _)| Format::of_path(path).is_some()))
        .unwrap_or((text, None))
}

/// The files of one command. A pipe can be read only once, so it is kept for any other array that is taken from it.
pub(crate) struct Inputs<'a> {
    team: &'a Team,
    pipes: HashMap<PathBuf, ArrayFile>,
    latest: Option<ArrayFile>,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(team: &'a Team) -> Self {
        Self { team, pipes: HashMap::new(), latest: None }
    }

    /// The array that `FILE` or `FILE:NAME` stands for.
    pub(crate) fn array(&mut self, text: &Path) -> Result<Source, Failure> {
        let (path, name) = split(text);
        let file = self.file(path)?;
        let stored = if let Some(name) = name { file.array(name)? } else { file.only_array()? };
        Ok(Source::new(path, stored))
    }

    /// The file at `path`, which has at least one array.
    pub(crate) fn file(&mut self, path: &Path) -> Result<&mut ArrayFile, Failure> {
        let open = || -> Result<ArrayFile, Failure> {
            let handle = file::open(path).map_err(|error| FileError::new(path, error))?;
            let file = ArrayFile::from_file(handle, file::label(path))?;
            if file.names().is_empty() {
                return Err(FileError::new(file::label(path), "it holds no array").into());
            }
            Ok(file)
        };
        if !file::is_read_once(path) {
            return Ok(self.latest.insert(open()?));
        }
        if !matches!(self.team, Team::Alone) {
            return Err(Failure::Usage(
                "--mpi does not apply: ranks cannot share a pipe or standard input".to_owned(),
            ));
        }
        Ok(match self.pipes.entry(path.to_owned()) {
            Entry::Occupied(kept) => kept.into_mut(),
            Entry::Vacant(place) => place.insert(open()?),
        })
    }
}

/// An array whose header has been read.
pub(crate) struct Source {
    pub(crate) stored: StoredArray,
}

impl Source {
    /// Warns if the file at `path` goes on after the array.
    pub(crate) fn new(path: &Path, stored: StoredArray) -> Self {
        let source = Self { stored };
        if source.stored.has_trailing_bytes() {
            let (path, bytes) = (file::label(path).to_string_lossy(), source.bytes());
            note(format_args!(
                "vkarray: warning: {} goes on after the {bytes} bytes of data that its header declares",
                printable(&path)
            ));
        }
        source
    }

    pub(crate) fn bytes(&self) -> u128 {
        self.stored.shape().iter().product::<usize>() as u128 * self.stored.dtype().size() as u128
    }

    pub(crate) fn upload(&mut self, gpu: &Context) -> Result<Array> {
        self.stored.read(gpu)
    }

    /// A virtual array of its shape and dtype, which has a call checked before anything is read.
    pub(crate) fn stand_in(&self, gpu: &Context) -> Result<Array> {
        gpu.splat(0, self.stored.shape(), self.stored.dtype())
    }
}

/// An operand that has not been read.
pub(crate) enum Opened {
    File(Source),
    Number(Scalar),
}

impl Opened {
    pub(crate) fn upload(&mut self, gpu: &Context) -> Result<Given> {
        match self {
            Self::File(source) => source.upload(gpu).map(Given::Array),
            Self::Number(number) => Ok(Given::Number(*number)),
        }
    }
}
