//! Tells a file's format from its first bytes, and names what it is if that is none of ours.

use super::{Cause, Format, npy, tensors};

/// How many bytes of a file are enough to recognise it.
pub(super) const START_BYTES: u64 = 64;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// The format of a file that begins with `start`. `named` is the format that its extension
/// suggests, which matters only for `.safetensors`.
pub(super) fn format_of(start: &[u8], named: Option<Format>) -> Result<Format, Cause> {
    let is_named_safetensors = named == Some(Format::Safetensors);
    match start {
        [] => Err("the file is empty; it was cut short, or never written".into()),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Format::Npz),
        _ if start.starts_with(npy::MAGIC) || npy::MAGIC.starts_with(start) => Ok(Format::Npy),
        // `.safetensors` has no signature: it begins with the length of its JSON header, as a u64.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Ok(Format::Safetensors),
        [_, _, _, _, 0, 0, 0, 0, ..] if is_named_safetensors => Ok(Format::Safetensors),
        _ if start.starts_with(LFS_POINTER) => {
            Err("it is a Git LFS pointer, and not the file itself; fetch that with `git lfs pull`"
                .into())
        }
        _ if is_named_safetensors => other_format(start)
            .map_or(Ok(Format::Safetensors), |cause| Err(tensors::unreadable(&cause))),
        _ => Err(not_npy(start)),
    }
}

/// The error for what should be a `.npy` file, and begins with `start` instead.
pub(super) fn not_npy(start: &[u8]) -> Cause {
    npy::unreadable(other_format(start).as_deref().unwrap_or("it does not begin as one"))
}

/// Says what a file that begins with `start` is instead, such as a PNG image or text, if that can
/// be told.
fn other_format(start: &[u8]) -> Option<String> {
    if let Some(format) = infer::get(start) {
        return Some(format!("it is a {} file", format.extension().to_uppercase()));
    }
    let without_mark = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    // Look only at the first 8 bytes: further on, even a table of numbers may have a heading that
    // is not in ASCII.
    let is_letter = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let advice = "it is text, such as CSV; convert it with numpy.loadtxt and numpy.save";
    without_mark.iter().take(8).all(is_letter).then(|| advice.to_owned())
}
