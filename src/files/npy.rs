//! NumPy's `.npy` format.

use super::{Cause, Header, Unsupported, recognition};
use crate::array::Array;
use crate::dtype::DType;
use npyz::{Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::io::{Read, Write};

/// The longest header text that is read. A real header, even of rank 8, takes under 300 bytes.
const MAX_HEADER_BYTES: u32 = 1 << 16;
/// The latest offset at which the data can start: the magic, the version and the header's length
/// take up to 12 bytes, and the header follows.
pub(super) const MAX_DATA_START: u64 = 12 + MAX_HEADER_BYTES as u64;
pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// Reads the header at the start of `file`, and returns it with the offset of the data. It leaves
/// `file` at that offset.
pub(super) fn read_header(file: &mut impl Read) -> Result<(Header, u64), Cause> {
    let bytes = header_bytes(file)?;
    // Keep only the first line of a syntax error, since the rest quotes the whole header.
    let header = NpyHeader::from_reader(&bytes[..])
        .map_err(|error| unreadable(error.to_string().lines().next().unwrap_or_default()))?;
    let (dtype, is_big_endian) = element_type(&header.dtype())?;
    let shape = header.shape().iter().map(|&extent| usize::try_from(extent));
    let row_major = Header::new(shape.collect::<Result<_, _>>()?, dtype)?;
    let is_column_major = header.order() != Order::C;
    Ok((Header { is_big_endian, is_column_major, ..row_major }, bytes.len() as u64))
}

/// Reads everything before the data, and checks that it is safe to give to npyz. Given the file
/// itself, npyz would allocate whatever header length that claims, up to 4 GiB.
fn header_bytes(file: &mut impl Read) -> Result<Vec<u8>, Cause> {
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
        None => return Err(recognition::not_npy(&start)),
    };
    let len = length.iter().rfold(0, |len, &byte| len << 8 | u32::from(byte));
    if len > MAX_HEADER_BYTES {
        return Err(unreadable(&format!("its header of {len} bytes is above {MAX_HEADER_BYTES}")));
    }
    let mut text = take(len)?;
    // Python 2 wrote an extent as `2L`, which npyz cannot parse.
    for at in 1..text.len() {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
    check_header(&String::from_utf8_lossy(&text))?;
    Ok([start, length, text].concat())
}

/// Refuses a header that npyz would stall or overflow on, and names the dtypes that it might call a
/// syntax error.
///
/// A limit on the size is not enough: 120 bytes of nested brackets would take its parser years, and
/// two large extents overflow its product of the shape.
fn check_header(text: &str) -> Result<(), Cause> {
    let refuse = |cause: &str| Err(Unsupported(cause.to_owned()).into());
    let descr = text.split_once("descr").map_or("", |(_, rest)| rest);
    let descr = descr.trim_start_matches(['\'', '"', ':', ' ']);
    if descr.starts_with('[') {
        return refuse("its dtype is structured; save one real or bool array instead");
    }
    let descr = descr.split(['\'', '"']).next().unwrap_or_default();
    for (code, kind) in [("M8", "dates"), ("m8", "durations")] {
        if descr.trim_start_matches(['<', '>']).starts_with(code) {
            let cause = format!("its dtype '{descr}' is one of {kind}; save them as int64 instead");
            return refuse(&cause);
        }
    }
    if descr.starts_with("|O") {
        let advice = "save a real or bool array instead";
        return refuse(&format!("it holds pickled objects, which are never loaded; {advice}"));
    }
    // The parser's time doubles with each level of brackets. A plain array has only two: its dict
    // and its shape.
    if text.matches(['{', '[', '(']).count() > 2 {
        return Err(unreadable("its header is nested"));
    }
    let shape = text.split(['(', '[']).nth(1).and_then(|rest| rest.split([')', ']']).next());
    let mut extents = shape.unwrap_or_default().split(',').map(str::trim).filter(|e| !e.is_empty());
    // An extent of 0 counts as 1: the array is then empty, but its strides are still products of
    // the other extents.
    let size = extents.try_fold(1u64, |size, e| size.checked_mul(e.parse::<u64>().ok()?.max(1)));
    size.map(drop)
        .ok_or_else(|| unreadable("its shape is not whole numbers with a product below 2^64"))
}

pub(super) fn unreadable(cause: &str) -> Cause {
    format!("not a readable .npy file: {cause}").into()
}

/// Our dtype for the `declared` one, and whether the file is big-endian.
fn element_type(declared: &npyz::DType) -> Result<(DType, bool), Unsupported> {
    let refusal = |kind| {
        let descr = declared.descr();
        Unsupported(format!("its dtype {descr} is {kind}; save one real or bool array instead"))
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

/// Writes `array` as a little-endian, row-major `.npy` file. It never flushes `out`, because a flush
/// tells the `.npz` writer that an entry is complete.
pub(super) fn write(array: &Array, out: &mut dyn Write) -> Result<(), Cause> {
    let (dtype, data) = (array.dtype(), super::bytes_to_save(array)?);
    let kind = match dtype {
        DType::BF16 => return Err("NumPy has no bf16".into()),
        DType::Bool => 'b',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed_integer() => 'i',
        _ => 'u',
    };
    let byte_order = if dtype.size() == 1 { '|' } else { '<' };
    let descr = npyz::DType::Plain(format!("{byte_order}{kind}{}", dtype.size()).parse()?);
    let shape: Vec<_> = array.shape().iter().map(|&extent| extent as u64).collect();
    let header = WriteOptions::new_header_only().dtype(descr).shape(&shape);
    Ok(header.writer(out).write_header_only()?.write_all(&data)?)
}
