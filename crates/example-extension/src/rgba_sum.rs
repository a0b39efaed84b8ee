//! An algorithm for `sum` that takes one shape: the four channels of each of N pixels.

use vkarray::extend::{AlgorithmBuilder, Kernel, Score, Shader, Usage};
use vkarray::{DType, Registry, Result, include_shader};

// SAFETY: the predicate admits only aligned, contiguous [N, 4] input, and index i touches row i.
static SHADER: Shader = unsafe { include_shader!("rgba_sum") };

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let kernel = Kernel::for_each_index(&SHADER, &[Usage::Read, Usage::Write])?.costing(4);
    let algorithm = AlgorithmBuilder::new("rgba")
        .suitability(|call| {
            let (pixels, options) = (&call.operands()[0], call.options());
            let per_pixel = matches!(pixels.shape(), [_, 4]) && options.axes.iter().eq([1]);
            call.validate()
                .require(per_pixel, "it only adds up the rows of an N x 4 array")
                .each_dtype(&[DType::F32])
                .require(call.output().dtype() == DType::F32, "the result is not f32")
                .require(!options.skip_nan, "it cannot skip NaN")
                .require(pixels.layout().offset() % 4 == 0, "the pixels are not aligned")
                .contiguous()
                .unsplit()
                .score(Score::Perfect)
        })
        .digest(SHADER.digest())
        .record(move |call, encoder| {
            let pixels = &call.operands()[0];
            let rows = pixels.shape()[0] as u64;
            encoder.for_each_index(&kernel, 0..rows, &[pixels, call.output()], &[])
        });
    registry.add_algorithm("sum", algorithm)
}
