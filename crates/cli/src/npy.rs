//! NumPy's `.npy` files.

use npyz::{Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use std::error::Error;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use vkarray::{Array, Context, DType, Element, f16};

/// A header of rank 8 takes under 300 bytes.
const MAX_HEADER_BYTES: u64 = 1 << 16;

type Cause = Box<dyn Error>;

/// What is wrong with a file, after its name.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: Cause,
}

/// Uploads a file of any real or bool dtype, byte order and memory order.
///
/// # Errors
/// The file cannot be read, is damaged, has another dtype, or is too large for the device.
pub fn read(gpu: &Context, path: &Path) -> Result<Array, FileError> {
    parse(gpu, path).map_err(|cause| FileError { path: path.to_owned(), cause })
}

/// Replaces the file in one step, so that a failure leaves the old one whole.
///
/// # Errors
/// The file cannot be written, or NumPy does not have the dtype.
pub fn write(array: &Array, path: &Path) -> Result<(), FileError> {
    replace(array, path).map_err(|cause| FileError { path: path.to_owned(), cause })
}

fn parse(gpu: &Context, path: &Path) -> Result<Array, Cause> {
    let mut file = BufReader::new(File::open(path)?);
    let header = NpyHeader::from_reader(file.by_ref().take(MAX_HEADER_BYTES))
        .map_err(|error| format!("not a readable .npy file: {error}"))?;
    let (dtype, swapped) = element_type(&header.dtype())?;
    let mut shape = header
        .shape()
        .iter()
        .map(|&extent| usize::try_from(extent))
        .collect::<Result<Vec<_>, _>>()?;
    // A virtual array checks the shape without allocating it.
    let needed = gpu.splat(0, &shape, dtype)?.len() as u128 * dtype.size() as u128;
    let limit = gpu.device().max_allocation();
    if needed > limit.into() {
        return Err(format!(
            "its {needed} bytes are above this device's largest allocation of {limit}"
        )
        .into());
    }

    let mut bytes = Vec::new();
    file.take(needed as u64).read_to_end(&mut bytes)?;
    if (bytes.len() as u128) < needed {
        return Err(format!(
            "the file is cut short: it has {} of {needed} bytes of data",
            bytes.len()
        )
        .into());
    }
    if swapped {
        bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::C {
        return Ok(gpu.array_from_bytes(&bytes, shape, dtype)?);
    }
    shape.reverse();
    Ok(gpu.array_from_bytes(&bytes, shape, dtype)?.transpose())
}

/// The dtype, and whether the file is big-endian.
fn element_type(declared: &npyz::DType) -> Result<(DType, bool), String> {
    let refusal = |kind| {
        format!("its dtype {} is {kind}; save one real or bool array instead", declared.descr())
    };
    let npyz::DType::Plain(plain) = declared else { return Err(refusal("structured")) };
    let bits = 8 * plain.size_field().min(64);
    let name = match plain.type_char() {
        TypeChar::Bool => "bool".to_owned(),
        TypeChar::Int => format!("i{bits}"),
        TypeChar::Uint => format!("u{bits}"),
        TypeChar::Float => format!("f{bits}"),
        TypeChar::Complex => return Err(refusal("complex")),
        _ => return Err(refusal("not numeric")),
    };
    Ok((name.parse().map_err(|_| refusal("too wide"))?, plain.endianness() == Endianness::Big))
}

fn replace(array: &Array, path: &Path) -> Result<(), Cause> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Created like any file, so that it gets the usual permissions.
    let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    let out = &mut BufWriter::new(temporary.as_file());
    match array.dtype() {
        DType::Bool => serialize::<bool>(array, out),
        DType::I8 => serialize::<i8>(array, out),
        DType::I16 => serialize::<i16>(array, out),
        DType::I32 => serialize::<i32>(array, out),
        DType::I64 => serialize::<i64>(array, out),
        DType::U8 => serialize::<u8>(array, out),
        DType::U16 => serialize::<u16>(array, out),
        DType::U32 => serialize::<u32>(array, out),
        DType::U64 => serialize::<u64>(array, out),
        DType::F16 => serialize::<f16>(array, out),
        DType::F32 => serialize::<f32>(array, out),
        DType::F64 => serialize::<f64>(array, out),
        other => Err(format!("NumPy has no {other}; use --dtype f32, or print the result").into()),
    }?;
    out.flush()?;
    temporary.as_file().sync_all()?;
    Ok(std::fs::rename(temporary.path(), path)?)
}

fn serialize<T: Element + npyz::AutoSerialize>(
    array: &Array,
    out: &mut impl Write,
) -> Result<(), Cause> {
    let shape: Vec<_> = array.shape().iter().map(|&extent| extent as u64).collect();
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(array.to_vec::<T>()?)?;
    Ok(writer.finish()?)
}
