//! The `.safetensors` format.

use super::{Cause, Float8, Header, Unsupported, shared::SharedFile};
use crate::array::Array;
use crate::dtype::DType;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo, TensorView};
use std::io::{Read, Write};

/// The longest JSON header that is read. It has room for over 100000 arrays, and is parsed within a
/// second.
const MAX_HEADER_BYTES: u64 = 16 << 20;
/// A parser's error is cut to this length, since it may quote any amount of the header.
const MAX_CAUSE_LETTERS: usize = 120;
/// The key of the header's free-form metadata, which no array may have as its name.
const RESERVED_NAME: &str = "__metadata__";

/// The 8-bit floats, which are read as f16 and never written.
const NARROW_DTYPES: [(Float8, Dtype); 4] = [
    (Float8::E4M3, Dtype::F8_E4M3),
    (Float8::E5M2, Dtype::F8_E5M2),
    (Float8::E4M3_FNUZ, Dtype::F8_E4M3FNUZ),
    (Float8::E5M2_FNUZ, Dtype::F8_E5M2FNUZ),
];

/// Reads the JSON header, and returns it with the offset at which the data starts. The
/// `safetensors` crate's own reader would need the whole file in memory.
pub(super) fn read_metadata(mut file: SharedFile) -> Result<(Metadata, u64), Cause> {
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|_| unreadable("it is cut short in its header"))?;
    let (length, most) = (u64::from_le_bytes(length), MAX_HEADER_BYTES.min(file.len() - 8));
    if length > most {
        return Err(unreadable(&format!("its header claims {length} bytes, and can have {most}")));
    }
    let mut text = vec![0; length as usize];
    file.read_exact(&mut text)?;
    let metadata: Metadata = serde_json::from_slice(&text)
        .map_err(|error| unreadable(&format!("{:.MAX_CAUSE_LETTERS$}", error.to_string())))?;
    let (present, needed) = (file.len() - 8 - length, metadata.data_len());
    if present != needed as u64 {
        let cause = format!("it has {present} bytes of data, and its header declares {needed}");
        return Err(unreadable(&cause));
    }
    Ok((metadata, 8 + length))
}

pub(super) fn unreadable(cause: &str) -> Cause {
    format!("not a readable .safetensors file: {cause}").into()
}

/// The header of one array. Fails if no dtype holds its elements.
pub(super) fn header(info: &TensorInfo) -> Result<Header, Cause> {
    if let Some((narrow, _)) = NARROW_DTYPES.into_iter().find(|&(_, theirs)| theirs == info.dtype) {
        return Ok(Header { narrow: Some(narrow), ..Header::new(info.shape.clone(), DType::F16)? });
    }
    // The format's names are ours in upper case.
    let name = info.dtype.to_string();
    let unsupported =
        |_| Unsupported(format!("vkarray has no dtype {name}; save it as BF16 or F32"));
    let dtype = name.to_lowercase().parse().map_err(unsupported)?;
    Header::new(info.shape.clone(), dtype)
}

pub(super) fn write(arrays: &[(&str, &Array)], out: &mut dyn Write) -> Result<(), Cause> {
    let contents = arrays
        .iter()
        .map(|(_, array)| super::bytes_to_save(array))
        .collect::<Result<Vec<_>, _>>()?;
    let mut views = Vec::new();
    for (&(name, array), bytes) in arrays.iter().zip(&contents) {
        if name == RESERVED_NAME {
            return Err(format!("the format keeps the name {name} for itself").into());
        }
        // `Dtype` can be parsed from its name only through serde.
        let dtype = serde_json::from_value(array.dtype().name().to_uppercase().into())?;
        views.push((name, TensorView::new(dtype, array.shape().to_vec(), bytes)?));
    }
    Ok(out.write_all(&safetensors::serialize(views, None)?)?)
}
