//! Writes an `.npz` file to any stream, with each entry's size and checksum in front of its data, as NumPy does.
//!
//! Readers that cannot seek, such as Java's `ZipInputStream`, have no other way to find where a stored entry ends.

use crate::array::Array;
use crate::files::{Cause, npy};
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use zip::{CompressionMethod, ZIP64_BYTES_THR, ZipWriter, write::SimpleFileOptions};

pub(in crate::files) fn write(arrays: &[(&str, &Array)], out: &mut dyn Write) -> Result<(), Cause> {
    let mut held = HeldBack { out: Some(out), held: Cursor::default(), sent: 0 };
    let mut zip = ZipWriter::new(&mut held);
    zip.set_flush_on_finish_file(true);
    for (name, array) in arrays {
        let bytes = (array.len() as u64).saturating_mul(array.dtype().size() as u64);
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(bytes >= ZIP64_BYTES_THR - npy::MAX_DATA_START);
        zip.start_file(format!("{name}.npy"), options)?;
        npy::write(array, &mut zip)?;
    }
    Ok(zip.finish()?.flush()?)
}

/// Lets the zip writer seek on a stream that cannot. It holds back all that is written until the
/// next flush, which comes after each entry. So the zip writer can go back and fill in that entry's
/// size and checksum.
struct HeldBack<'a> {
    /// The real stream, or `None` once writing to it has failed. The zip writer tries again when it
    /// is dropped, and would print a second failure to standard error.
    out: Option<&'a mut dyn Write>,
    held: Cursor<Vec<u8>>,
    /// How many bytes have gone to `out`, which is the position of the start of `held`.
    sent: u64,
}

impl Write for HeldBack<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.get_mut().try_reserve(bytes.len())?;
        self.held.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(out) = self.out.take() {
            out.write_all(self.held.get_ref())?;
            self.sent += std::mem::take(&mut self.held).into_inner().len() as u64;
            self.out = Some(out);
        }
        Ok(())
    }
}

/// The zip writer flushes after each entry only if its stream can be read too.
impl Read for HeldBack<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.held.read(into)
    }
}

impl Seek for HeldBack<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let to = match to {
            SeekFrom::Start(at) if at < self.sent => return Err(io::ErrorKind::NotSeekable.into()),
            SeekFrom::Start(at) => SeekFrom::Start(at - self.sent),
            relative => relative,
        };
        Ok(self.sent + self.held.seek(to)?)
    }
}
