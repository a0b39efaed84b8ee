//! NumPy's `.npy` files.

use crate::failure::note;
use crate::file::{self, Cause, FileError};
use npyz::{Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use vkarray::{Array, Context, DType, Element, f16};

/// A header of rank 8 takes under 300 bytes.
const MAX_HEADER_BYTES: u32 = 1 << 16;
const MAGIC: &[u8] = b"\x93NUMPY";

/// Uploads a file of any real or bool dtype, byte order and memory order.
///
/// # Errors
/// The file cannot be read, is damaged, has another dtype, or is too large for the device.
pub fn read(gpu: &Context, path: &Path) -> Result<Array, FileError> {
    Source::open(gpu, path)?.upload(gpu)
}

/// Replaces the file in one step, so that a failure leaves the old one whole.
///
/// # Errors
/// The file cannot be written, or NumPy does not have the dtype.
pub fn write(array: &Array, path: &Path) -> Result<(), FileError> {
    file::replace(path, |out| encode(array, out))?;
    if path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("npy")) {
        note(format_args!(
            "vkarray: warning: {} holds .npy data, whatever its name",
            path.display()
        ));
    }
    Ok(())
}

/// Refuses an array that [`write()`] would refuse for its dtype.
///
/// # Errors
/// NumPy does not have it.
pub fn check(array: &Array, path: &Path) -> Result<(), FileError> {
    if array.dtype() == DType::BF16 {
        Err(FileError::new(path, missing(DType::BF16)))
    } else {
        Ok(())
    }
}

fn missing(dtype: DType) -> String {
    format!("NumPy has no {dtype}; use --dtype f32, or print the result")
}

/// A file whose header has been read.
pub struct Source {
    path: PathBuf,
    file: BufReader<File>,
    dtype: DType,
    swapped: bool,
    /// Slowest axis first, which is the reverse of the array's shape if `transposed`.
    pub(crate) stored_shape: Vec<usize>,
    pub(crate) transposed: bool,
    /// Where the data starts, in a file that can seek.
    start: Option<u64>,
}

impl Source {
    /// # Errors
    /// The file cannot be read, is damaged or cut short, or has no real or bool dtype.
    pub fn open(gpu: &Context, path: &Path) -> Result<Self, FileError> {
        Self::parse(gpu, path).map_err(|cause| FileError::new(path, cause))
    }

    /// The size of its data.
    pub fn bytes(&self) -> u128 {
        self.stored_shape.iter().product::<usize>() as u128 * self.dtype.size() as u128
    }

    /// Whether it can be read in pieces, in any order.
    pub fn can_seek(&self) -> bool {
        self.start.is_some()
    }

    /// # Errors
    /// The file is cut short, or is too large for the device.
    pub fn upload(mut self, gpu: &Context) -> Result<Array, FileError> {
        self.read_all(gpu).map_err(|cause| FileError::new(&self.path, cause))
    }

    pub(crate) fn dtype(&self) -> DType {
        self.dtype
    }

    /// The elements in a range of each stored axis, in this machine's byte order.
    pub(crate) fn read_box(&mut self, ranges: &[Range<usize>]) -> Result<Vec<u8>, FileError> {
        let mut bytes = Vec::with_capacity(
            ranges.iter().map(Range::len).product::<usize>() * self.dtype.size(),
        );
        self.read_runs(ranges, 0, &mut bytes).map_err(|cause| FileError::new(&self.path, cause))?;
        Ok(bytes)
    }

    fn parse(gpu: &Context, path: &Path) -> Result<Self, Cause> {
        let mut file = BufReader::new(File::open(path)?);
        let header = read_header(&mut file)?;
        let (dtype, swapped) = element_type(&header.dtype())?;
        let extents = header.shape().iter().map(|&extent| usize::try_from(extent));
        let mut stored_shape = extents.collect::<Result<Vec<_>, _>>()?;
        // A virtual array checks the shape without allocating it.
        gpu.splat(0, &stored_shape, dtype)?;
        let transposed = header.order() != Order::C;
        if transposed {
            stored_shape.reverse();
        }
        let metadata = file.get_ref().metadata()?;
        let start = metadata.is_file().then(|| file.stream_position()).transpose()?;
        let source =
            Self { path: path.to_owned(), file, dtype, swapped, stored_shape, transposed, start };
        if let Some(present) = start.map(|start| metadata.len().saturating_sub(start)) {
            check_length(present, source.bytes())?;
            source.warn_of_excess(u128::from(present) > source.bytes());
        }
        Ok(source)
    }

    fn warn_of_excess(&self, has_excess: bool) {
        if has_excess {
            let (path, bytes) = (self.path.display(), self.bytes());
            note(format_args!(
                "vkarray: warning: {path} goes on after the {bytes} bytes of data that its header declares"
            ));
        }
    }

    fn read_all(&mut self, gpu: &Context) -> Result<Array, Cause> {
        let (needed, limit) = (self.bytes(), gpu.device().max_allocation());
        if needed > limit.into() {
            return Err(format!(
                "its {needed} bytes are above this device's largest allocation of {limit}"
            )
            .into());
        }
        let mut bytes = Vec::new();
        self.append(needed as u64, &mut bytes)?;
        if !self.can_seek() {
            // Only what has arrived is looked at, as the writer of a pipe need not close it.
            self.warn_of_excess(!self.file.buffer().is_empty());
        }
        let array = gpu.array_from_bytes(&bytes, &self.stored_shape, self.dtype)?;
        Ok(if self.transposed { array.transpose() } else { array })
    }

    /// `ranges` are those of the last axes, and `before` counts the elements before their block.
    fn read_runs(
        &mut self,
        ranges: &[Range<usize>],
        before: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Cause> {
        let Some((range, inner)) = ranges.split_first() else {
            return self.append(self.dtype.size() as u64, bytes);
        };
        let stride: usize =
            self.stored_shape[self.stored_shape.len() - inner.len()..].iter().product();
        if inner.iter().map(Range::len).product::<usize>() < stride {
            return range
                .clone()
                .try_for_each(|index| self.read_runs(inner, before + index * stride, bytes));
        }
        let [at, len] = [before + range.start * stride, range.len() * stride]
            .map(|n| (n * self.dtype.size()) as u64);
        self.file.seek(SeekFrom::Start(self.start.unwrap_or_default() + at))?;
        self.append(len, bytes)
    }

    fn append(&mut self, len: u64, bytes: &mut Vec<u8>) -> Result<(), Cause> {
        let before = bytes.len();
        check_length(self.file.by_ref().take(len).read_to_end(bytes)? as u64, len.into())?;
        if self.swapped {
            bytes[before..].chunks_exact_mut(self.dtype.size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

/// Leaves `file` where the data starts. npyz would allocate whatever length the file claims.
fn read_header(file: &mut impl Read) -> Result<NpyHeader, Cause> {
    let mut take = |len: u32| -> Result<Vec<u8>, Cause> {
        let mut bytes = Vec::new();
        let is_complete = file.take(len.into()).read_to_end(&mut bytes)? == len as usize;
        is_complete.then_some(bytes).ok_or_else(|| unreadable("it is cut short in its header"))
    };
    let start = take(8)?;
    let length = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => take(2)?,
        Some([2 | 3, 0]) => take(4)?,
        Some(_) => return Err(unreadable("its version is not 1.0, 2.0 or 3.0")),
        None => return Err(unreadable(&other_format(&start))),
    };
    let len = length.iter().rfold(0, |len, &byte| len << 8 | u32::from(byte));
    if len > MAX_HEADER_BYTES {
        return Err(unreadable(&format!("its header of {len} bytes is above {MAX_HEADER_BYTES}")));
    }
    let mut text = take(len)?;
    // Python 2 wrote an extent as `2L`.
    for at in 1..text.len() {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
    check_header(&String::from_utf8_lossy(&text))?;
    // After its first line, a syntax error quotes the whole header.
    NpyHeader::from_reader(&[start, length, text].concat()[..])
        .map_err(|error| unreadable(error.to_string().lines().next().unwrap_or_default()))
}

/// What a file is that starts with these bytes, and not as a `.npy` file does.
fn other_format(start: &[u8]) -> String {
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let without_mark = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    match infer::get(start).map(|format| format.extension()) {
        Some("zip") => "it is a zip archive, as an .npz file is; unpack it first".to_owned(),
        Some(format) => format!("it is a {} file", format.to_uppercase()),
        None if without_mark.iter().all(is_text) => {
            "it is text, such as CSV; convert it with numpy.loadtxt and numpy.save".to_owned()
        }
        None => "it does not begin as one".to_owned(),
    }
}

/// Refuses what npyz would stall or overflow on.
fn check_header(text: &str) -> Result<(), Cause> {
    let descr = text.split_once("descr").and_then(|(_, rest)| rest.split(['\'', '"']).nth(2));
    for (code, kind) in [("M8", "dates"), ("m8", "durations")] {
        if let Some(descr) =
            descr.filter(|descr| descr.trim_start_matches(['<', '>']).starts_with(code))
        {
            return Err(format!(
                "its dtype '{descr}' is one of {kind}; save them as int64 instead"
            )
            .into());
        }
    }
    // The parser's time doubles with each level. A plain array has only its dict and its shape.
    if text.matches(['{', '[', '(']).count() > 2 {
        let cause = "its header is nested, so its dtype is structured or the file is damaged";
        return Err(format!("{cause}; save one real or bool array instead").into());
    }
    let shape = text.split(['(', '[']).nth(1).and_then(|rest| rest.split([')', ']']).next());
    let mut extents = shape.unwrap_or_default().split(',').map(str::trim).filter(|e| !e.is_empty());
    // A zero does not excuse the others, since the strides are their products.
    let size = extents.try_fold(1u64, |size, e| size.checked_mul(e.parse::<u64>().ok()?.max(1)));
    size.map(drop)
        .ok_or_else(|| unreadable("its shape is not whole numbers with a product below 2^64"))
}

fn unreadable(cause: &str) -> Cause {
    format!("not a readable .npy file: {cause}").into()
}

fn check_length(present: u64, needed: u128) -> Result<(), Cause> {
    if u128::from(present) < needed {
        return Err(
            format!("the file is cut short: it has {present} of {needed} bytes of data").into()
        );
    }
    Ok(())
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

fn encode(array: &Array, out: &mut dyn Write) -> Result<(), Cause> {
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
        other => Err(missing(other).into()),
    }
}

fn serialize<T: Element + npyz::AutoSerialize>(
    array: &Array,
    out: &mut dyn Write,
) -> Result<(), Cause> {
    let shape: Vec<_> = array.shape().iter().map(|&extent| extent as u64).collect();
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(array.to_vec::<T>()?)?;
    Ok(writer.finish()?)
}
