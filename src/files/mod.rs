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

mod npy;
mod npz;
mod opening;
mod saving;
mod shared;
mod stored;
mod tensors;

pub use opening::{ArrayFile, load, load_all};
pub use saving::{Format, save, save_all};
pub use stored::StoredArray;

use crate::dtype::DType;
use crate::error::Error;

/// What is wrong with a file.
type Cause = Box<dyn std::error::Error + Send + Sync>;

/// How an array is stored.
#[derive(Clone, Debug)]
struct Header {
    shape: Vec<usize>,
    dtype: DType,
    is_big_endian: bool,
    is_column_major: bool,
}

impl Header {
    fn new(shape: Vec<usize>, dtype: DType) -> Result<Self, Cause> {
        crate::layout::check_shape(&shape).map_err(|error| error.to_string())?;
        Ok(Self { shape, dtype, is_big_endian: false, is_column_major: false })
    }

    fn bytes(&self) -> u128 {
        self.shape.iter().product::<usize>() as u128 * self.dtype.size() as u128
    }
}

/// A failure of the device stays what it is.
fn blame(file: impl std::fmt::Display, cause: Cause) -> Error {
    cause.downcast().map_or_else(
        |cause| Error::File { file: file.to_string(), cause: cause.to_string() },
        |own| *own,
    )
}

fn check_length(present: u64, needed: u128) -> Result<(), Cause> {
    if u128::from(present) < needed {
        return Err(
            format!("the file is cut short: it has {present} of {needed} bytes of data").into()
        );
    }
    Ok(())
}
