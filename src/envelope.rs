//! The envelope around the library's own binary formats, which lets a reader detect damage and
//! newer versions.
//!
//! It is a tag of 8 bytes, a `u32` version, the `u64` length of the contents, the contents, and a
//! CRC-32 of all that. Numbers are little-endian.

use crate::error::{Error, Result};

const HEADER_BYTES: usize = 20;
const CHECKSUM_BYTES: usize = 4;

/// One binary format, such as that of a saved pipeline cache.
pub(crate) struct Format {
    /// What errors call data of this format.
    pub(crate) name: &'static str,
    pub(crate) tag: [u8; 8],
    /// The version that is written, and the newest that is read.
    pub(crate) version: u32,
}

impl Format {
    /// Joins the parts of `contents`, and puts them in an envelope.
    pub(crate) fn seal(&self, contents: &[&[u8]]) -> Vec<u8> {
        let length: u64 = contents.iter().map(|part| part.len() as u64).sum();
        let mut bytes =
            [&self.tag[..], &self.version.to_le_bytes(), &length.to_le_bytes()].concat();
        contents.iter().for_each(|part| bytes.extend_from_slice(part));
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The contents of the envelope `bytes`. Fails if it is of another format or a newer version,
    /// or is damaged.
    pub(crate) fn open<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |n, &byte| n << 8 | u64::from(byte));
        if bytes.len() < HEADER_BYTES + CHECKSUM_BYTES || bytes[..8] != self.tag {
            return Err(self.invalid("its header is missing"));
        }
        let (sealed, checksum) = bytes.split_at(bytes.len() - CHECKSUM_BYTES);
        let (version, length) = (number(&sealed[8..12]), number(&sealed[12..HEADER_BYTES]));
        if version > self.version.into() {
            return Err(Error::NewerFormat {
                what: self.name.to_owned(),
                version,
                supported: self.version,
            });
        }
        if length != (sealed.len() - HEADER_BYTES) as u64 {
            return Err(self.invalid("it has been cut short, or added to"));
        }
        if number(checksum) != u64::from(crc32fast::hash(sealed)) {
            return Err(self.invalid("its checksum is wrong"));
        }
        Ok(&sealed[HEADER_BYTES..])
    }

    /// The error for data of this format that is wrong because of `cause`.
    pub(crate) fn invalid(&self, cause: impl Into<String>) -> Error {
        Error::InvalidData { what: self.name.to_owned(), cause: cause.into() }
    }
}
