//! Keeps what comes through a pipe, so that it can be read like any file: in parts, and more than once.

use super::{Cause, Format, npy, shared::SharedFile};
use std::io::{self, Read, Seek, SeekFrom};
use tempfile::SpooledTempFile;

/// A pipe's bytes are kept in memory up to this many, and beyond that in a temporary file.
const MAX_BYTES_IN_MEMORY: usize = 64 << 20;

/// Copies `pipe` to a file that can seek. A `.npy` stream is read only as far as its array goes,
/// and any other to its end.
pub(super) fn keep(mut pipe: impl Read, format: Format) -> Result<SharedFile, Cause> {
    let mut kept = SpooledTempFile::new(MAX_BYTES_IN_MEMORY);
    let mut append = |kept: &mut SpooledTempFile, most: u64| {
        io::copy(&mut pipe.by_ref().take(most), kept).map_err(|error| {
            format!("cannot copy it to {}: {error}", tempfile::env::temp_dir().display())
        })
    };
    let mut rest = u64::MAX;
    if format == Format::Npy {
        let taken = append(&mut kept, npy::MAX_DATA_START)?;
        kept.rewind()?;
        let (header, start) = npy::read_header(&mut kept)?;
        kept.seek(SeekFrom::End(0))?;
        // Read just one byte beyond the array. That shows whether the pipe goes on, which it may do
        // for ever.
        let wanted = u128::from(start) + header.bytes() + 1;
        rest = u64::try_from(wanted).unwrap_or(u64::MAX).saturating_sub(taken);
    }
    append(&mut kept, rest)?;
    Ok(SharedFile::new(kept)?)
}
