//! Reads one array of a file, whole or in parts.

use super::{Cause, Header, blame, npz, shared::SharedFile};
use crate::array::{Array, Context};
use crate::dtype::DType;
use crate::error::{Error, Result};
use std::io::{BufReader, Read};
use std::ops::Range;

/// An array in a file, whose header has been read.
pub struct StoredArray {
    /// What errors call the array: `FILE`, or `FILE:NAME` for an array in an archive.
    pub(super) label: String,
    pub(super) header: Header,
    pub(super) data: Data,
}

/// Where an array's bytes are.
pub(super) enum Data {
    /// The bytes lie in `file` from offset `start`, and can be read in any order.
    Plain { file: SharedFile, start: u64, has_trailing_bytes: bool },
    /// The bytes are in an entry of an `.npz` file, whose checksum has not been compared yet.
    Zipped(npz::Entry),
}

impl StoredArray {
    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The dtype that the elements have once they are read. Floats of 8 bits become f16.
    pub fn dtype(&self) -> DType {
        self.header.dtype
    }

    /// Whether the array is in Fortran's order, where neighbours along the first axis are
    /// neighbours in the file.
    pub fn is_column_major(&self) -> bool {
        self.header.is_column_major
    }

    /// Whether a `.npy` file goes on after the array, which is no error.
    pub fn has_trailing_bytes(&self) -> bool {
        matches!(self.data, Data::Plain { has_trailing_bytes: true, .. })
    }

    /// Reads the whole array, and uploads it.
    ///
    /// # Errors
    /// [`Error::File`], or there is no room on the device.
    pub fn read(&mut self, gpu: &Context) -> Result<Array> {
        self.read_part(gpu, &self.shape().iter().map(|&extent| 0..extent).collect::<Vec<_>>())
    }

    /// Uploads the elements within a range of each axis.
    ///
    /// For the first part of an array in an `.npz` file, all of it is read, to compare its checksum. If it is deflated, it
    /// is then kept in a temporary file.
    ///
    /// # Errors
    /// As for [`Self::read`], or the ranges are not within the shape.
    pub fn read_part(&mut self, gpu: &Context, ranges: &[Range<usize>]) -> Result<Array> {
        let (mut shape, mut ranges, dtype) = (self.shape().to_vec(), ranges.to_vec(), self.dtype());
        let is_within =
            |(range, &extent): (&Range<usize>, _)| range.start <= range.end && range.end <= extent;
        if ranges.len() != shape.len() || !ranges.iter().zip(&shape).all(is_within) {
            let cause = format!("the ranges {ranges:?} are not within shape {shape:?}");
            return Err(Error::invalid("read_part", cause));
        }
        if self.is_column_major() {
            shape.reverse();
            ranges.reverse();
        }
        let read = self.bytes_of(&shape, &ranges, gpu.device().max_allocation());
        let mut bytes = read.map_err(|cause| blame(&self.label, cause))?;
        if self.header.is_big_endian {
            bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
        }
        if let Some(narrow) = self.header.narrow {
            narrow.widen(&mut bytes);
        }
        let array =
            gpu.array_from_bytes(&bytes, ranges.iter().map(Range::len).collect::<Vec<_>>(), dtype)?;
        Ok(if self.is_column_major() { array.transpose() } else { array })
    }

    /// Reads the elements within `ranges` as they are stored, into a vector with the capacity to
    /// widen them. Fails if they would take more than `limit` bytes. `shape` and `ranges` have the
    /// slowest axis first.
    fn bytes_of(
        &mut self,
        shape: &[usize],
        ranges: &[Range<usize>],
        limit: u64,
    ) -> Result<Vec<u8>, Cause> {
        let (size, all) = (self.header.stored_size(), self.header.bytes());
        let count = ranges.iter().map(Range::len).product::<usize>() as u128;
        let (len, room) = (count * size as u128, count * self.dtype().size() as u128);
        if room > limit.into() {
            let largest = format!("this device's largest allocation of {limit}");
            return Err(format!("its {room} bytes are above {largest}").into());
        }
        let mut bytes = Vec::new();
        let no_room = |_| format!("there is no room for its {room} bytes");
        bytes.try_reserve_exact(room as usize).map_err(no_room)?;
        match &mut self.data {
            Data::Plain { file, start, .. } => {
                bytes.resize(len as usize, 0);
                // Short runs that lie close together share a read.
                let (mut file, mut position) = (BufReader::new(file.at(*start)), 0);
                let mut read = |first: usize, run: &mut [u8]| {
                    let at = first as i64 * size as i64;
                    file.seek_relative(at - position)?;
                    position = at + run.len() as i64;
                    file.read_exact(run)
                };
                read_runs(&mut read, shape, ranges, 0, &mut bytes)?;
            }
            Data::Zipped(entry) if len == all => entry.copy(len as u64, &mut bytes)?,
            Data::Zipped(entry) => {
                let (file, start) = entry.unpack(all as u64)?;
                self.data = Data::Plain { file, start, has_trailing_bytes: false };
                return self.bytes_of(shape, ranges, limit);
            }
        }
        Ok(bytes)
    }
}

/// Fills `bytes` with the elements within `ranges`, by one call of `read` for each run of them that
/// is contiguous in the file. `read` gets the index of the run's first element, and the bytes to
/// fill.
///
/// Each level of recursion fixes the index along one axis. `shape` and `ranges` are those of the
/// remaining axes, and `before` is the number of elements in the file before the slice that they
/// span.
fn read_runs(
    read: &mut impl FnMut(usize, &mut [u8]) -> std::io::Result<()>,
    shape: &[usize],
    ranges: &[Range<usize>],
    before: usize,
    bytes: &mut [u8],
) -> std::io::Result<()> {
    let Some((range, inner)) = ranges.split_first().filter(|_| !bytes.is_empty()) else {
        return read(before, bytes);
    };
    let stride: usize = shape[1..].iter().product();
    if inner.iter().map(Range::len).product::<usize>() == stride {
        return read(before + range.start * stride, bytes);
    }
    let mut slices = range.clone().zip(bytes.chunks_mut(bytes.len() / range.len()));
    slices.try_for_each(|(index, bytes)| {
        read_runs(read, &shape[1..], inner, before + index * stride, bytes)
    })
}

impl std::fmt::Debug for StoredArray {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("StoredArray").field(&self.label).field(&self.header).finish()
    }
}
