//! Writes arrays.

use super::{Cause, Replacement, blame, npy, npz, tensors};
use crate::array::Array;
use crate::dtype::DType;
use crate::error::{Error, Result};
use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::path::Path;

/// A format of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's `.npy`, for one array.
    Npy,
    /// NumPy's `.npz`, for arrays by name. They are written without compression.
    Npz,
    /// `.safetensors`, for arrays by name. It is the only one of these formats that has bf16.
    Safetensors,
}

/// Saves one array in the format that the extension names. In an archive, it has the name `arr_0`, as in NumPy.
///
/// # Errors
/// As for [`save_all`].
pub fn save(path: impl AsRef<Path>, array: &Array) -> Result<()> {
    save_all(path, &[("arr_0", array)])
}

/// Saves arrays by name, in the format that the extension names. The file is replaced in one step, so a failure leaves the
/// old one whole.
///
/// # Errors
/// [`Error::File`], or as for [`Format::check`].
pub fn save_all(path: impl AsRef<Path>, arrays: &[(&str, &Array)]) -> Result<()> {
    let path = path.as_ref();
    let replace = || -> Result<(), Cause> {
        let format =
            Format::of_path(path).ok_or("its extension must be .npy, .npz or .safetensors")?;
        format.check(arrays)?;
        Replacement::begin(path)?.finish(|file| format.encode(arrays, file))
    };
    replace().map_err(|cause| blame(path.display(), cause))
}

impl Format {
    /// The format that the extension of `path` names, in upper or lower case.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let extension = path.as_ref().extension()?;
        let mut formats = [Self::Npy, Self::Npz, Self::Safetensors].into_iter();
        formats.find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }

    /// Refuses what this format cannot hold.
    ///
    /// # Errors
    /// An array is bf16 and the format is one of NumPy's; two arrays have the same name; or the
    /// format is `.npy` and there is not exactly one array.
    pub fn check(self, arrays: &[(&str, &Array)]) -> Result<()> {
        let mut names = HashSet::new();
        let has_bf16 = arrays.iter().any(|(_, array)| array.dtype() == DType::BF16);
        let cause = if let Some((name, _)) = arrays.iter().find(|(name, _)| !names.insert(name)) {
            format!("two arrays have the name {name:?}")
        } else if self == Self::Npy && arrays.len() != 1 {
            format!("a .npy file holds one array, not {}", arrays.len())
        } else if self != Self::Safetensors && has_bf16 {
            "NumPy has no bf16; convert it to f32, or save it as .safetensors".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::invalid("save", cause))
    }

    /// Writes the bytes of a file of this format to any stream. For `.npy`, the array's name is
    /// ignored.
    ///
    /// # Errors
    /// As for [`save_all`].
    pub fn write(self, arrays: &[(&str, &Array)], out: impl Write) -> Result<()> {
        self.check(arrays)?;
        self.encode(arrays, out)
            .map_err(|cause| blame(format_args!("cannot write .{}", self.extension()), cause))
    }

    fn encode(self, arrays: &[(&str, &Array)], out: impl Write) -> Result<(), Cause> {
        let out = &mut BufWriter::new(out);
        match self {
            Self::Npy => arrays.iter().try_for_each(|(_, array)| npy::write(array, out))?,
            Self::Npz => npz::write(arrays, out)?,
            Self::Safetensors => tensors::write(arrays, out)?,
        }
        Ok(out.flush()?)
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Npy => "npy",
            Self::Npz => "npz",
            Self::Safetensors => "safetensors",
        }
    }
}
