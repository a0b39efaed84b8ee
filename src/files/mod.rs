//! Arrays in `.npy`, `.npz` and `.safetensors` files. This needs the feature `files`.
//!
//! ```
//! use vkarray::files;
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("model.safetensors");
//! let gpu = vkarray::Context::new()?;
//! let (weights, bias) = (gpu.array(&[1.0f32, 2.0], [1, 2])?, gpu.array(&[3.0f32], [1])?);
//! files::save_all(&path, &[("weights", &weights), ("bias", &bias)])?;
//!
//! let all = files::load_all(&gpu, &path)?;
//! assert_eq!(all["bias"].to_vec::<f32>()?, [3.0]);
//!
//! let mut stored = files::ArrayFile::open(&path)?.array("weights")?;
//! assert_eq!(stored.read_part(&gpu, &[0..1, 1..2])?.to_vec::<f32>()?, [2.0]);
//! # Ok::<(), vkarray::Error>(())
//! ```

mod float8;
mod npy;
mod npz;
mod opening;
mod pipe;
mod recognition;
mod replacement;
mod saving;
mod shared;
mod stored;
mod tensors;

pub use opening::{ArrayFile, load, load_all};
#[doc(hidden)]
pub use replacement::Replacement;
pub use saving::{Format, save, save_all};
pub use stored::StoredArray;

use crate::dtype::DType;
use crate::error::Error;
use float8::Float8;

/// What is wrong with a file, without its name. [`blame`] adds that, and makes it an [`Error`].
type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The [`Cause`] for an array whose elements no dtype holds, such as strings. Unlike other causes,
/// it does not mean that the file is damaged.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unsupported(String);

/// How an array is stored in a file, whatever the file's format.
#[derive(Clone, Debug)]
struct Header {
    shape: Vec<usize>,
    dtype: DType,
    /// The 8-bit float format of the elements in the file, if they are widened to `dtype` as they
    /// are read.
    narrow: Option<Float8>,
    is_big_endian: bool,
    is_column_major: bool,
}

impl Header {
    /// The header of a little-endian, row-major array. Fails if no array can have that shape.
    fn new(shape: Vec<usize>, dtype: DType) -> Result<Self, Cause> {
        crate::layout::check_shape(&shape).map_err(|error| error.to_string())?;
        Ok(Self { shape, dtype, narrow: None, is_big_endian: false, is_column_major: false })
    }

    /// The bytes that one element takes in the file.
    fn stored_size(&self) -> usize {
        if self.narrow.is_some() { 1 } else { self.dtype.size() }
    }

    /// The bytes that all the elements take in the file.
    fn bytes(&self) -> u128 {
        self.shape.iter().product::<usize>() as u128 * self.stored_size() as u128
    }
}

/// Turns `cause` into an error that names `file`. A cause that is already an [`Error`], such as a
/// failure of the device, is passed on unchanged.
fn blame(file: impl std::fmt::Display, cause: Cause) -> Error {
    let file = file.to_string();
    match cause.downcast() {
        Ok(own) => *own,
        Err(cause) if cause.is::<Unsupported>() => {
            Error::UnsupportedElements { file, cause: cause.to_string() }
        }
        Err(cause) => Error::File { file, cause: cause.to_string() },
    }
}

/// Fails if a file has fewer bytes of data `present` than its header makes `needed`.
fn check_length(present: u64, needed: u128) -> Result<(), Cause> {
    let cause = || format!("the file is cut short: it has {present} of {needed} bytes of data");
    if u128::from(present) < needed { Err(cause().into()) } else { Ok(()) }
}

/// The bytes of `array` for a file. A wrapped buffer may hold any nonzero byte for `true`, but readers expect 1.
fn bytes_to_save(array: &crate::array::Array) -> crate::error::Result<Vec<u8>> {
    let mut bytes = array.to_bytes()?;
    if array.dtype() == DType::Bool {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(bytes)
}
