//! Arrays that the command line names, as `FILE` or `FILE:NAME`.

use crate::call::Given;
use crate::failure::note;
use crate::text::printable;
use std::path::{Path, PathBuf};
use vkarray::files::{ArrayFile, Format, StoredArray};
use vkarray::{Array, Context, Result, Scalar};

/// An array whose header has been read.
pub(crate) struct Source {
    pub(crate) stored: StoredArray,
    path: PathBuf,
}

/// The file, and the name that follows it. A file that has all of `text` as its own name comes first.
pub(crate) fn split(text: &Path) -> (&Path, Option<&str>) {
    let whole = text.to_str().filter(|_| !text.exists()).unwrap_or_default();
    let is_archive =
        |&at: &usize| Format::of_path(&whole[..at]).is_some_and(|format| format != Format::Npy);
    match whole.match_indices(':').map(|(at, _)| at).find(is_archive) {
        Some(at) => (Path::new(&whole[..at]), Some(&whole[at + 1..])),
        None => (text, None),
    }
}

impl Source {
    pub(crate) fn open(text: &Path) -> Result<Self> {
        let (path, name) = split(text);
        let mut file = ArrayFile::open(path)?;
        Ok(Self::new(
            path,
            if let Some(name) = name { file.array(name)? } else { file.only_array()? },
        ))
    }

    pub(crate) fn new(path: &Path, stored: StoredArray) -> Self {
        let source = Self { stored, path: path.to_owned() };
        if source.stored.can_seek() {
            source.warn_of_excess();
        }
        source
    }

    pub(crate) fn bytes(&self) -> u128 {
        self.stored.shape().iter().product::<usize>() as u128 * self.stored.dtype().size() as u128
    }

    pub(crate) fn upload(&mut self, gpu: &Context) -> Result<Array> {
        let array = self.stored.read(gpu)?;
        if !self.stored.can_seek() {
            self.warn_of_excess();
        }
        Ok(array)
    }

    /// A virtual array of its shape and dtype, which has a call checked before anything is read.
    pub(crate) fn stand_in(&self, gpu: &Context) -> Result<Array> {
        gpu.splat(0, self.stored.shape(), self.stored.dtype())
    }

    fn warn_of_excess(&self) {
        if self.stored.has_trailing_bytes() {
            let (path, bytes) = (self.path.to_string_lossy(), self.bytes());
            note(format_args!(
                "vkarray: warning: {} goes on after the {bytes} bytes of data that its header declares",
                printable(&path)
            ));
        }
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
