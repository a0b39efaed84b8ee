//! The 8 × 8 images of handwritten digits in `data/`.

#![allow(dead_code, reason = "each example uses a part")]

use vkarray::{Array, Context, Result};

pub(crate) const IMAGES: usize = 1797;
pub(crate) const PIXELS: usize = 64;
pub(crate) const DIGITS: usize = 10;

/// A row of u8 for each image.
pub(crate) fn pixels(gpu: &Context) -> Result<Array> {
    gpu.array(last(include_bytes!("../../data/digits.npy"), IMAGES * PIXELS), [IMAGES, PIXELS])
}

/// The digit that each shows.
pub(crate) fn labels(gpu: &Context) -> Result<Array> {
    gpu.array(last(include_bytes!("../../data/digit_labels.npy"), IMAGES), [IMAGES])
}

/// The data of a `.npy` file of u8 is its last bytes.
fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len() - count..]
}
