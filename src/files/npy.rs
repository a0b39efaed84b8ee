//! NumPy's `.npy` format.

use super::{Cause, Header, Unsupported, recognition};
use crate::array::Array;
use crate::dtype::{DType, Element};
use half::f16;
use npyz::{Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use std::io::{Read, Write};

/// A header of rank 8 takes under 300 bytes.
const MAX_HEADER_BYTES: u32 = 1 << 16;
/// No data starts later than this: the header follows the magic, the version and its own length.
pub(super) const MAX_DATA_START: u64 = 12 + MAX_HEADER_BYTES as u64;
pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// With its own length. It leaves `file` where the data starts.
pub(super) fn read_header(file: &mut impl Read) -> Result<(Header, u64), Cause> {
    let bytes = header_bytes(file)?;
    // After its first line, a syntax error quotes the whole header.
    let header = NpyHeader::from_reader(&bytes[..])
        .map_err(|error| unreadable(error.to_string().lines().next().unwrap_or_default()))?;
    let (dtype, is_big_endian) = element_type(&header.dtype())?;
    let shape = header
        .shape()
        .iter()
        .map(|&extent| usize::try_from(extent))
        .collect::<Result<Vec<_>, _>>()?;
    Ok((
        Header {
            is_big_endian,
            is_column_major: header.order() != Order::C,
            ..Header::new(shape, dtype)?
        },
        bytes.len() as u64,
    ))
}

/// npyz would allocate whatever length the file claims.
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
    // Python 2 wrote an extent as `2L`.
    for at in 1..text.len() {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
    check_header(&String::from_utf8_lossy(&text))?;
    Ok([start, length, text].concat())
}

/// Refuses what npyz would stall or overflow on.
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
            return refuse(&format!(
                "its dtype '{descr}' is one of {kind}; save them as int64 instead"
            ));
        }
    }
    if descr.starts_with("|O") {
        return refuse(
            "it holds pickled objects, which are never loaded; save a real or bool array instead",
        );
    }
    // The parser's time doubles with each level. A plain array has only its dict and its shape.
    if text.matches(['{', '[', '(']).count() > 2 {
        return Err(unreadable("its header is nested"));
    }
    let shape = text.split(['(', '[']).nth(1).and_then(|rest| rest.split([')', ']']).next());
    let mut extents = shape.unwrap_or_default().split(',').map(str::trim).filter(|e| !e.is_empty());
    // A zero does not excuse the others, since the strides are their products.
    let size = extents.try_fold(1u64, |size, e| size.checked_mul(e.parse::<u64>().ok()?.max(1)));
    size.map(drop)
        .ok_or_else(|| unreadable("its shape is not whole numbers with a product below 2^64"))
}

pub(super) fn unreadable(cause: &str) -> Cause {
    format!("not a readable .npy file: {cause}").into()
}

/// The dtype, and whether the file is big-endian.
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

pub(super) fn write(array: &Array, out: &mut dyn Write) -> Result<(), Cause> {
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
        other => Err(format!("NumPy has no {other}").into()),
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
