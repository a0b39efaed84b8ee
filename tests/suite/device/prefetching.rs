//! Calls that are large enough for a CPU driver to prefetch their operands. Each ends where its buffer does.

use crate::support::{floats, gpu};
use vkarray::DType::{F16, F32, F64, I32, U8};
use vkarray::{Array, Context, DType, Padding};

/// Just over the fewest elements that are prefetched.
const LEN: usize = (1 << 21) + 8;

/// The element at an index, which every dtype holds exactly.
fn element(index: usize) -> f64 {
    (index % 101) as f64
}

fn elements(gpu: &Context, len: usize, dtype: DType) -> Array {
    (gpu.indices([len]) % 101).cast(dtype).eval().unwrap()
}

#[track_caller]
fn assert_each(actual: &Array, expected: impl Fn(usize) -> f64) {
    let wrong = floats(actual).into_iter().enumerate().find(|&(at, own)| own != expected(at));
    assert_eq!(wrong, None, "in {}", actual.dtype());
}

/// `scripts/test` runs every test with `subgroup` in its name at each of lavapipe's subgroup sizes.
#[test]
fn each_size_of_element_is_read_and_written_at_any_alignment_and_subgroup_size() {
    let gpu = gpu();
    for dtype in [U8, F16, F32, F64] {
        let x = elements(&gpu, LEN, dtype);
        assert_each(&x, element);
        let (from_the_second, output) =
            (x.slice(0, 1..).unwrap(), gpu.zeros([LEN], dtype).unwrap());
        output.slice(0, 1..).unwrap().assign(&from_the_second + 1).unwrap();
        assert_each(&output, |at| if at == 0 { 0.0 } else { element(at) + 1.0 });
    }
}

#[test]
fn structs_and_shifted_rows_are_read_whole() {
    let gpu = gpu();
    let points = elements(&gpu, 3 * LEN, I32).reshape([LEN, 3]).unwrap();
    let [x, y, z] = [0, 1, 2].map(|field| points.slice(1, field..field + 1).unwrap());
    let total = |at: usize| (3 * at..3 * at + 3).map(element).sum();
    assert_each(&points.sum(1).unwrap(), total);
    assert_each(&(x + y + z).eval().unwrap(), total);

    let image = elements(&gpu, LEN, F32).reshape([LEN / 8, 8]).unwrap();
    let lowered = (image.shift([1, 0], Padding::Edge) + &image).eval().unwrap();
    assert_each(&lowered, |at| element(at.checked_sub(8).unwrap_or(at)) + element(at));
}
