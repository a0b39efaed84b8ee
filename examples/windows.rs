//! Pooling, a moving average and a convolution, each as a reduction of a view. No window is stored.

use vkarray::autodiff::grad;
use vkarray::{Array, Context, DType, Padding, Result};

/// The greatest of each `size` × `size` tile of an image.
fn max_pool(image: &Array, size: usize) -> Result<Array> {
    image.windows(0, size, size)?.windows(1, size, size)?.max([2, 3])
}

/// The mean of each element and the `size − 1` before it. The first stands in for those that are missing.
fn moving_average(signal: &Array, size: usize) -> Result<Array> {
    signal.pad(0, [size - 1, 0], Padding::Edge)?.windows(0, size, 1)?.mean(1)
}

/// As in neural networks: the filter is not flipped, and stays inside the image.
fn convolve(image: &Array, filter: &Array) -> Result<Array> {
    let patches = image.windows(0, filter.shape()[0], 1)?.windows(1, filter.shape()[1], 1)?;
    (patches * filter).sum([2, 3])
}

fn main() -> Result<()> {
    let gpu = Context::new()?;
    let image = gpu.array(&(0..16).collect::<Vec<u8>>(), [4, 4])?.cast(DType::F32).eval()?;
    let filter = gpu.array(&[1.0f32, 0.0, 0.0, 2.0], [2, 2])?;
    let show = |name: &str, result: Array, expected: &[f32]| -> Result<()> {
        println!("{name}\n{result}");
        assert_eq!(result.to_vec::<f32>()?, expected);
        Ok(())
    };
    show("pooled", max_pool(&image, 2)?, &[5.0, 7.0, 13.0, 15.0])?;
    show("averaged", moving_average(&image.index(1, 0)?, 2)?, &[0.0, 2.0, 6.0, 10.0])?;
    show(
        "convolved",
        convolve(&image, &filter)?,
        &[10.0, 13.0, 16.0, 22.0, 25.0, 28.0, 34.0, 37.0, 40.0],
    )?;

    let [by_image, by_filter] =
        grad([&image, &filter], |[image, filter]| convolve(&image, &filter)?.sum(..))?;
    // A weight's gradient is the sum of the pixels that it meets, and a pixel's that of the weights.
    show("gradient of the filter", by_filter, &[45.0, 54.0, 81.0, 90.0])?;
    let expected =
        [[1.0, 1.0, 1.0, 0.0], [1.0, 3.0, 3.0, 2.0], [1.0, 3.0, 3.0, 2.0], [0.0, 2.0, 2.0, 2.0]];
    show("gradient of the image", by_image, expected.as_flattened())
}
