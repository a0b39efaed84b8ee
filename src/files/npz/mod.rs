//! NumPy's `.npz` format: a zip archive of `.npy` files.

mod writing;

pub(super) use writing::write;

use super::{Cause, Header, Unsupported, npy, shared::SharedFile};
use std::collections::HashSet;
use std::io::{self, Read, Write};
use zip::{CompressionMethod, ZipArchive};

/// What may be read to find and list the entries. It is enough for 65536 of them.
const MAX_DIRECTORY_BYTES: u64 = 32 << 20;
/// No deflated data is more times smaller than its original.
const MAX_DEFLATION: u64 = 1032;

#[derive(Clone)]
pub(super) struct Archive {
    zip: ZipArchive<SharedFile>,
    file: SharedFile,
}

/// An array in an archive.
pub(super) struct Entry {
    archive: Archive,
    index: usize,
    header_bytes: u64,
}

impl Archive {
    /// With the names of its arrays, and the index of each. Entries that are no arrays are passed over, unless all are such.
    pub(super) fn open(file: SharedFile) -> Result<(Self, Vec<(String, usize)>), Cause> {
        // The crate would search all of a damaged file, and again for each thing that looks like a directory.
        let zip = file.within_budget(MAX_DIRECTORY_BYTES, || ZipArchive::new(file.clone()));
        let mut zip =
            zip.map_err(|error| format!("the zip archive is cut short or damaged: {error}"))?;
        let names = array_names(&mut zip);
        if names.is_empty() && !zip.is_empty() {
            return Err("it is a zip archive that holds no array: no entry is a .npy file".into());
        }
        Ok((Self { zip, file }, names))
    }

    pub(super) fn entry(mut self, index: usize) -> Result<(Header, Entry), Cause> {
        let mut entry = self.zip.by_index(index)?;
        let (size, packed) = (entry.size(), entry.compressed_size());
        let growth =
            if entry.compression() == CompressionMethod::Stored { 1 } else { MAX_DEFLATION };
        if packed > self.file.len() || size > packed.saturating_mul(growth) {
            return Err(format!(
                "the archive is damaged: it cannot hold the {size} bytes that it claims"
            )
            .into());
        }
        let (header, header_bytes) = match npy::read_header(&mut entry) {
            Err(cause) if cause.is::<Unsupported>() => {
                // Damage can change a dtype too. Only the checksum, which is compared at the entry's end, tells that apart.
                io::copy(&mut entry.take(size), &mut io::sink())?;
                return Err(cause);
            }
            other => other?,
        };
        let (present, needed) = (size.saturating_sub(header_bytes), header.bytes());
        if u128::from(present) != needed {
            return Err(format!(
                "it is damaged: it has {present} bytes of data, and its shape takes {needed}"
            )
            .into());
        }
        drop(entry);
        Ok((header, Entry { archive: self, index, header_bytes }))
    }
}

/// The name and the index of each entry that ends in `.npy`, or that begins as such a file does, which NumPy reads too.
fn array_names(zip: &mut ZipArchive<SharedFile>) -> Vec<(String, usize)> {
    let mut entries: Vec<_> = zip.file_names().map(str::to_owned).zip(0..).collect();
    entries.retain(|(name, index)| {
        let mut start = [0; npy::MAGIC.len()];
        name.ends_with(".npy")
            || zip
                .by_index(*index)
                .is_ok_and(|mut entry| entry.read_exact(&mut start).is_ok() && start == npy::MAGIC)
    });
    // Beside the entry `x`, the entry `x.npy` keeps its suffix.
    let bare: HashSet<_> = entries
        .iter()
        .map(|(name, _)| name.as_str())
        .filter(|name| !name.ends_with(".npy"))
        .collect();
    let shorten = |(name, index): &(String, usize)| {
        let stem = name.strip_suffix(".npy").filter(|stem| !bare.contains(stem));
        (stem.unwrap_or(name).to_owned(), *index)
    };
    entries.iter().map(shorten).collect()
}

impl Entry {
    /// Copies the `len` bytes of its data, and fails unless those are all and their checksum is right.
    pub(super) fn copy(&mut self, len: u64, out: &mut impl Write) -> Result<(), Cause> {
        let mut entry =
            io::BufReader::with_capacity(1 << 18, self.archive.zip.by_index(self.index)?);
        io::copy(&mut entry.by_ref().take(self.header_bytes), &mut io::sink())?;
        super::check_length(io::copy(&mut entry.by_ref().take(len), out)?, len.into())?;
        if entry.read(&mut [0])? > 0 {
            return Err("the archive is damaged: the array is longer than it claims".into());
        }
        Ok(())
    }

    /// The checked data as part of a plain file, with where it starts. Deflated data goes into a temporary file.
    pub(super) fn unpack(&mut self, len: u64) -> Result<(SharedFile, u64), Cause> {
        let entry = self.archive.zip.by_index(self.index)?;
        let start = entry.data_start().filter(|_| entry.compression() == CompressionMethod::Stored);
        drop(entry);
        if let Some(start) = start {
            self.copy(len, &mut io::sink())?;
            return Ok((self.archive.file.clone(), start + self.header_bytes));
        }
        let mut file = tempfile::tempfile()
            .map_err(|error| format!("cannot make a temporary file to inflate it into: {error}"))?;
        self.copy(len, &mut file)?;
        Ok((SharedFile::new(file)?, 0))
    }
}
