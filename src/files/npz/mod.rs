//! NumPy's `.npz` format: a zip archive of `.npy` files.

mod writing;

pub(super) use writing::write;

use super::{Cause, Header, Unsupported, npy, shared::SharedFile};
use std::collections::HashSet;
use std::io::{self, Read, Write};
use zip::{CompressionMethod, ZipArchive, read::ZipFile};

/// The most bytes that may be read to find and list the entries. It is enough for 65536 of them.
const MAX_DIRECTORY_BYTES: u64 = 32 << 20;
/// The highest ratio that deflate can reach. An entry that claims a higher one is damaged.
const MAX_DEFLATION: u64 = 1032;

/// An open `.npz` file. Clones share the file and its directory, and read independently.
#[derive(Clone)]
pub(super) struct Archive {
    zip: ZipArchive<SharedFile>,
    file: SharedFile,
}

/// An array in an archive.
pub(super) struct Entry {
    archive: Archive,
    index: usize,
    /// The length of the entry's `.npy` header, which the data follows.
    header_bytes: u64,
}

impl Archive {
    /// Reads the directory, and returns the archive with the name and the entry index of each
    /// array. Other entries are ignored, but an archive that has only such entries is an error.
    pub(super) fn open(file: SharedFile) -> Result<(Self, Vec<(String, usize)>), Cause> {
        // Without a budget, the zip crate would search all of a damaged file, and again for each
        // thing in it that looks like a directory.
        let zip = file.within_budget(MAX_DIRECTORY_BYTES, || ZipArchive::new(file.clone()));
        let mut zip =
            zip.map_err(|error| format!("the zip archive is cut short or damaged: {error}"))?;
        let names = array_names(&mut zip);
        if names.is_empty() && !zip.is_empty() {
            return Err("it is a zip archive that holds no array: no entry is a .npy file".into());
        }
        Ok((Self { zip, file }, names))
    }

    /// Reads the header of the array in entry `index`, and checks the sizes that the entry claims
    /// before anything is allocated for it.
    pub(super) fn entry(mut self, index: usize) -> Result<(Header, Entry), Cause> {
        let mut entry = self.zip.by_index(index)?;
        let (size, packed) = (entry.size(), entry.compressed_size());
        let growth =
            if entry.compression() == CompressionMethod::Stored { 1 } else { MAX_DEFLATION };
        if packed > self.file.len() || size > packed.saturating_mul(growth) {
            let cause = format!("it cannot hold the {size} bytes that it claims");
            return Err(format!("the archive is damaged: {cause}").into());
        }
        let (header, header_bytes) = match npy::read_header(&mut entry) {
            Err(cause) if cause.is::<Unsupported>() => {
                // The dtype may be unsupported only because the entry is damaged. Read to the end,
                // where the zip crate compares the checksum, so that damage is reported as damage.
                io::copy(&mut entry.take(size), &mut io::sink())?;
                return Err(cause);
            }
            other => other?,
        };
        let (present, needed) = (size.saturating_sub(header_bytes), header.bytes());
        if u128::from(present) != needed {
            let cause = format!("it has {present} bytes of data, and its shape takes {needed}");
            return Err(format!("it is damaged: {cause}").into());
        }
        drop(entry);
        Ok((header, Entry { archive: self, index, header_bytes }))
    }
}

/// The name and the entry index of each array. As in NumPy, an array is an entry that ends in
/// `.npy` or begins with that format's magic, and its name drops the suffix.
fn array_names(zip: &mut ZipArchive<SharedFile>) -> Vec<(String, usize)> {
    let mut entries: Vec<_> = zip.file_names().map(str::to_owned).zip(0..).collect();
    let has_magic = |mut entry: ZipFile<'_, SharedFile>| {
        let mut start = [0; npy::MAGIC.len()];
        entry.read_exact(&mut start).is_ok() && start == npy::MAGIC
    };
    entries.retain(|(name, at)| name.ends_with(".npy") || zip.by_index(*at).is_ok_and(has_magic));
    // Beside the entry `x`, the entry `x.npy` keeps its suffix.
    let names = entries.iter().map(|(name, _)| name.as_str());
    let bare: HashSet<_> = names.filter(|name| !name.ends_with(".npy")).collect();
    let shorten = |(name, index): &(String, usize)| {
        let stem = name.strip_suffix(".npy").filter(|stem| !bare.contains(stem));
        (stem.unwrap_or(name).to_owned(), *index)
    };
    entries.iter().map(shorten).collect()
}

impl Entry {
    /// Copies the array's `len` bytes of data to `out`. Fails unless the entry ends there and its
    /// checksum is right.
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

    /// Compares the checksum, and returns a plain file and the offset in it of the array's `len`
    /// bytes, so that they can be read in any order. Deflated data is inflated into a temporary
    /// file.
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
