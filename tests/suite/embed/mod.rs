//! The library on a host's device.

mod embedding;
mod formats;
mod images;
mod recorded_reads;
mod storage_images;
mod wrapping;
