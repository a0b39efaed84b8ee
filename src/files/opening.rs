//! Opens a file of any of the formats, and finds its arrays.

use super::stored::{Data, StoredArray};
use super::{
    Cause, Format, Header, blame, npy, npz, pipe, recognition, shared::SharedFile, tensors,
};
use crate::array::{Array, Context};
use crate::error::{Error, Result};
use safetensors::tensor::Metadata;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

/// Loads the only array of a `.npy`, `.npz` or `.safetensors` file.
///
/// # Errors
/// [`Error::File`] or [`Error::UnsupportedElements`]; [`Error::UnknownArray`] if it has several; or there is no room on the device.
pub fn load(gpu: &Context, path: impl AsRef<Path>) -> Result<Array> {
    ArrayFile::open(path)?.only_array()?.read(gpu)
}

/// Loads all the arrays of a file, by name.
///
/// # Errors
/// [`Error::File`] or [`Error::UnsupportedElements`], or there is no room on the device.
pub fn load_all(gpu: &Context, path: impl AsRef<Path>) -> Result<BTreeMap<String, Array>> {
    let mut file = ArrayFile::open(path)?;
    let names = file.names().to_vec();
    names.into_iter().map(|name| Ok((name.clone(), file.array(&name)?.read(gpu)?))).collect()
}

/// An open file, whose arrays have not been read. Its format is told from its contents.
pub struct ArrayFile {
    /// What errors call the file.
    label: String,
    names: Vec<String>,
    contents: Contents,
}

enum Contents {
    Npy(SharedFile),
    /// The archive, and the entry index of each array by name.
    Npz(npz::Archive, HashMap<String, usize>),
    /// The file, its parsed header, and the offset at which its data starts.
    Safetensors(SharedFile, Metadata, u64),
}

impl ArrayFile {
    /// Reads the list of arrays. A pipe is read to its end, into a temporary file if it is long.
    ///
    /// # Errors
    /// [`Error::File`], also for a zip archive whose entries are all something other than arrays.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|error| blame(path.display(), error.into()))?;
        Self::from_file(file, path)
    }

    /// [`Self::open`] for a file that is open already, such as standard input. It is read from its current position, and
    /// `name` stands for its path.
    ///
    /// # Errors
    /// As for [`Self::open`].
    pub fn from_file(file: File, name: impl AsRef<Path>) -> Result<Self> {
        let (name, label) = (name.as_ref(), name.as_ref().display().to_string());
        let (contents, names) = Contents::open(file, name).map_err(|cause| blame(&label, cause))?;
        Ok(Self { label, names, contents })
    }

    /// The names of its arrays, in the order in which they are stored. A `.npy` file's array has the file's name, less the
    /// extension.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Reads the header of one array.
    ///
    /// # Errors
    /// [`Error::UnknownArray`]; [`Error::UnsupportedElements`] if it has no real or bool dtype; or [`Error::File`] if it is
    /// damaged.
    pub fn array(&mut self, name: &str) -> Result<StoredArray> {
        let label = match self.contents {
            Contents::Npy(_) => self.label.clone(),
            _ => format!("{}:{}", self.label, name.escape_debug()),
        };
        let opened = match &mut self.contents {
            Contents::Npz(archive, indices) => indices.get(name).map(|&index| {
                archive.clone().entry(index).map(|(header, entry)| (header, Data::Zipped(entry)))
            }),
            Contents::Safetensors(file, metadata, start) => metadata.info(name).map(|info| {
                let start = *start + info.data_offsets.0 as u64;
                let data = Data::Plain { file: file.clone(), start, has_trailing_bytes: false };
                tensors::header(info).map(|header| (header, data))
            }),
            _ if self.names != [name] => None,
            Contents::Npy(file) => Some(open_npy(file)),
        };
        let (header, data) =
            opened.ok_or_else(|| self.lacks(Some(name)))?.map_err(|cause| blame(&label, cause))?;
        Ok(StoredArray { label, header, data })
    }

    /// [`Self::array`] for a file that has just one.
    ///
    /// # Errors
    /// As for [`Self::array`]. [`Error::UnknownArray`] also if the file has no array, or several.
    pub fn only_array(&mut self) -> Result<StoredArray> {
        let [name] = &self.names[..] else { return Err(self.lacks(None)) };
        self.array(&name.clone())
    }

    /// The error for an array that is not in the file. `wanted` is `None` if the only array was
    /// asked for.
    fn lacks(&self, wanted: Option<&str>) -> Error {
        let (file, known) = (self.label.clone(), self.names.clone());
        Error::UnknownArray { file, wanted: wanted.map(str::to_owned), known }
    }
}

/// The header of a .npy file, and where its elements lie.
fn open_npy(file: &SharedFile) -> Result<(Header, Data), Cause> {
    let (header, start) = npy::read_header(&mut file.at(0))?;
    let present = file.len().saturating_sub(start);
    super::check_length(present, header.bytes())?;
    let has_trailing_bytes = u128::from(present) > header.bytes();
    Ok((header, Data::Plain { file: file.clone(), start, has_trailing_bytes }))
}

impl Contents {
    /// Recognises the format of `file`, and returns its contents with the names of its arrays.
    fn open(mut file: File, path: &Path) -> Result<(Self, Vec<String>), Cause> {
        let is_whole_file = file.metadata()?.is_file() && file.stream_position()? == 0;
        let mut start = Vec::new();
        (&file).take(recognition::START_BYTES).read_to_end(&mut start)?;
        let format = recognition::format_of(&start, Format::of_path(path))?;
        let file = if is_whole_file {
            SharedFile::new(file)?
        } else {
            pipe::keep(start.as_slice().chain(file), format)?
        };
        match format {
            Format::Npy => {
                let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                Ok((Self::Npy(file), vec![stem]))
            }
            Format::Npz => {
                let (archive, indices) = npz::Archive::open(file)?;
                let names = indices.iter().map(|(name, _)| name.clone()).collect();
                Ok((Self::Npz(archive, indices.into_iter().collect()), names))
            }
            Format::Safetensors => {
                let (metadata, start) = tensors::read_metadata(file.clone())?;
                let names = metadata.offset_keys();
                Ok((Self::Safetensors(file, metadata, start), names))
            }
        }
    }
}

impl std::fmt::Debug for ArrayFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ArrayFile").field(&self.label).field(&self.names).finish()
    }
}
