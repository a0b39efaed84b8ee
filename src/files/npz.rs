//! NumPy's `.npz` format: a zip archive of `.npy` files.

use super::{Cause, Header, npy, shared::SharedFile};
use crate::array::Array;
use std::io::{self, Read, Seek, Write};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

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
    /// With the names of its arrays, and the index of each. As in NumPy, other files in it are passed over.
    pub(super) fn open(file: SharedFile) -> Result<(Self, Vec<(String, usize)>), Cause> {
        // The crate would search all of a damaged file, and again for each thing that looks like a directory.
        let zip = file.within_budget(MAX_DIRECTORY_BYTES, || ZipArchive::new(file.clone()));
        let zip =
            zip.map_err(|error| format!("the zip archive is cut short or damaged: {error}"))?;
        let name =
            |index| Some((zip.name_for_index(index)?.strip_suffix(".npy")?.to_owned(), index));
        let names = (0..zip.len()).filter_map(name).collect();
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
        let (header, header_bytes) = npy::read_header(&mut entry)?;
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
        file.rewind()?;
        Ok((SharedFile::new(file)?, 0))
    }
}

pub(super) fn write(arrays: &[(&str, &Array)], out: &mut dyn Write) -> Result<(), Cause> {
    let mut zip = ZipWriter::new_stream(out);
    let stored =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, array) in arrays {
        zip.start_file(format!("{name}.npy"), stored)?;
        let mut entry = io::BufWriter::new(&mut zip);
        npy::write(array, &mut entry)?;
        entry.flush()?;
    }
    zip.finish()?;
    Ok(())
}
