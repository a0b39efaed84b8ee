//! Each pattern that the compiler fuses, by its dispatches and its memory.

use super::{assert_close, assert_one_kernel, assert_runs_in, data, run};
use crate::support::{both_kinds, floats, gpu, read};
use vkarray::{Array, DType, Expr, Padding, Reduce, Result};

fn rows() -> Reduce {
    Reduce::over(-1).keepdims()
}

#[test]
fn a_linear_layer_is_one_kernel() {
    for gpu in both_kinds() {
        let [x, weights, bias] =
            [&[70, 24][..], &[24, 24], &[24]].map(|shape| data(&gpu, shape, 1));
        assert_one_kernel(&gpu, || {
            ((x.matmul(&weights)? + &bias).eval()?.gelu().eval()? + &x).eval()
        });
    }
}

#[test]
fn rows_scaled_by_their_extremes_are_one_kernel() {
    for gpu in both_kinds() {
        for shape in [[3000, 5], [300, 130]] {
            let x = data(&gpu, &shape, 2);
            assert_one_kernel(&gpu, || {
                let (least, greatest) = (x.min(rows())?, x.max(rows())?);
                ((&x - &least) / (greatest - least + 1)).eval()
            });
        }
    }
}

#[test]
fn statistics_of_the_same_rows_are_one_kernel() {
    for gpu in both_kinds() {
        let x = data(&gpu, &[300, 70], 3);
        assert_one_kernel(&gpu, || ((x.max(1)? - x.mean(1)?) / x.std(1)?).eval());
        assert_one_kernel(&gpu, || (x.sum(1)? * x.min(1)? + x.var(1)?).eval());
        assert_one_kernel(&gpu, || ((&x - x.mean(rows())?) / x.std(rows())?).eval());

        let (kept, _, took) = run(&gpu, || Ok([x.sum(rows())?, x.max(1)?, x.var(1)?]));
        assert_eq!([took.dispatches, took.allocations], [1, 3]);
        for (kept, alone) in kept.iter().zip([x.sum(rows()), x.max(1), x.var(1)]) {
            assert_close(&floats(kept), &floats(&alone.unwrap()), 1e-6, "a kept statistic");
        }
    }
}

#[test]
fn a_transform_with_its_perspective_divide_is_one_kernel() {
    for gpu in both_kinds() {
        let (points, matrix) = (data(&gpu, &[50_000, 4], 4), data(&gpu, &[4, 4], 5));
        assert_one_kernel(&gpu, || {
            let clip = points.matmul(&matrix)?;
            (clip.slice(1, ..3)? / clip.slice(1, 3..)?).eval()
        });
    }
}

#[test]
fn a_padded_maximum_pool_is_one_kernel() {
    for gpu in both_kinds() {
        let image = data(&gpu, &[16, 57, 64], 6);
        for (step, padding) in [(2, f32::NEG_INFINITY.into()), (1, Padding::Edge)] {
            assert_one_kernel(&gpu, || {
                let padded = image.pad(1, [1, 1], padding)?.pad(2, [1, 1], padding)?;
                padded.windows(1, 3, step)?.windows(2, 3, step)?.max([3, 4])
            });
        }
    }
}

#[test]
fn a_stack_of_twelve_expressions_is_one_kernel() {
    let gpu = gpu();
    let (angles, scales) = (data(&gpu, &[20_000], 7), data(&gpu, &[20_000], 8));
    assert_one_kernel(&gpu, || {
        let turned = [angles.sin(), angles.cos()];
        gpu.stack(-1, (0..12).map(|at| &turned[at % 2] * &scales + at as i32))
    });
}

#[test]
fn all_pairs_of_points_store_nothing_for_each_pair() {
    for gpu in both_kinds() {
        let points = data(&gpu, &[300, 3], 9);
        let program = || {
            let apart = (points.unsqueeze(0)? - points.unsqueeze(1)?).eval()?;
            let pull = (apart.square().sum(rows())? + 0.5).approx_rsqrt().eval()?;
            (&apart * pull).sum(1)
        };
        let (forces, sequence, took) = run(&gpu, program);
        assert_close(&floats(&forces), &floats(&program().unwrap()), 1e-5, sequence.explain());
        assert!(took.allocated_bytes < 300 * 300, "{}", sequence.explain());
    }
}

#[test]
fn reductions_scans_and_row_maps_take_epilogues() {
    for gpu in both_kinds() {
        let (x, offsets) = (data(&gpu, &[37, 50], 10), data(&gpu, &[50], 11));
        assert_one_kernel(&gpu, || (x.square().sum(1)?.sqrt() + x.index(1, 0)?).eval());
        assert_one_kernel(&gpu, || (x.argmax(1)? * 2).cast(DType::I32).eval());
        assert_one_kernel(&gpu, || (x.cumsum(1)? * &offsets).eval());
        assert_one_kernel(&gpu, || (x.softmax(1)? * &offsets).transpose().eval());
        assert_one_kernel(&gpu, || (x.dot(&offsets, -1)? + 1).eval());

        // The epilogue runs in the dispatch that merges the parts.
        let long = data(&gpu, &[40_000, 7], 12);
        for axes in [Reduce::over(0), Reduce::over(..)] {
            let alone = run(&gpu, || long.sum(axes.clone())).2.dispatches;
            assert_runs_in(alone, &gpu, || {
                (long.sum(axes.clone())? * 3 + long.index(0, 5)?.index(0, 1)?).eval()
            });
        }
    }
}

#[test]
fn parts_are_written_straight_into_their_places() {
    let gpu = gpu();
    let (x, weights) = (data(&gpu, &[40, 30], 13), data(&gpu, &[30, 20], 14));
    let parts = || Ok([x.matmul(&weights)?, x.cumsum(1)?, (&x * 2).eval()?]);
    assert_eq!(assert_runs_in(3, &gpu, || gpu.concat(1, parts()?)).allocations, 1);
    assert_one_kernel(&gpu, || {
        let stacked = gpu.stack(0, [&x + 1, &x * 2, x.square()])?;
        (stacked.index(0, 2)? - stacked.index(0, 0)?).eval()
    });
}

#[test]
fn products_of_one_factor_are_one_kernel() {
    for gpu in both_kinds() {
        let (x, bias) = (data(&gpu, &[70, 20], 15), data(&gpu, &[66], 16));
        let weights = [17, 18, 19].map(|seed| data(&gpu, &[20, 66], seed));
        let products = || {
            Ok([
                (x.matmul(&weights[0])? + &bias).eval()?,
                x.matmul(&weights[1])?,
                x.matmul(&weights[2])?.relu().eval()?,
            ])
        };
        let (together, sequence, took) = run(&gpu, products);
        assert_eq!([took.dispatches, took.allocations], [1, 3], "{}", sequence.explain());
        assert!(together.iter().map(floats).eq(products().unwrap().iter().map(floats)));
    }
}

#[test]
fn independent_maps_are_one_kernel_and_equal_or_unused_calls_are_none() {
    let gpu = gpu();
    let (x, y) = (data(&gpu, &[9, 31], 20), data(&gpu, &[9, 31], 21));
    let (_, _, took) = run(&gpu, || Ok([x.exp().eval()?, (&y * 2).eval()?, (&x - &y).eval()?]));
    assert_eq!([took.dispatches, took.allocations], [1, 3]);

    let alone = run(&gpu, || x.sort(1)).2.dispatches;
    assert_runs_in(alone + 1, &gpu, || (x.sort(1)? + x.sort(1)?.flip(1)?).eval());
    let (_, sequence, took) = run(&gpu, || x.sort(1)?.cumsum(0).map(drop));
    assert_eq!([took.dispatches, took.allocations], [0, 0]);
    assert!(
        sequence.explain().to_string().ends_with("nothing uses their results: 0 sort, 1 cumsum")
    );
}

#[test]
fn a_costly_result_is_stored_and_the_explanation_says_why() {
    let gpu = gpu();
    let (column, row) = (data(&gpu, &[500, 1], 22), data(&gpu, &[400], 23));
    let (_, sequence, took) = run(&gpu, || (column.erf().eval()? * &row).eval());
    let text = sequence.explain().to_string();
    assert!(
        took.dispatches == 2
            && text
                .contains("calls: 0 erf\n  not fused further: computing it again would cost more"),
        "{text}"
    );
    assert_one_kernel(&gpu, || (column.copy()? * &row).eval());
}

#[test]
fn temporaries_share_memory_and_a_map_writes_over_one_that_dies() {
    let gpu = gpu();
    let (x, bytes) = (data(&gpu, &[256, 64], 24), 256 * 64 * 4);
    let scanned =
        |x: &Array| (0..10).try_fold(x.clone(), |x, round| (x.cumsum(round % 2)? * 0.01).eval());
    let (_, sequence, _) = run(&gpu, || scanned(&x));
    assert!(sequence.explain().temporary_bytes() < 3 * bytes, "{}", sequence.explain());

    // No kernel has room for two of these, so each is a dispatch.
    let long = |x: Array| (0..5).fold(Expr::from(x), |x, _| x.sin()).eval();
    let took = assert_runs_in(4, &gpu, || (0..4).try_fold(x.clone(), |x, _| long(x)));
    assert_eq!([took.allocations, took.allocated_bytes], [1, bytes]);
}

#[test]
fn independent_calls_share_their_barriers() {
    let gpu = gpu();
    let inputs = [25, 26, 27, 28].map(|seed| data(&gpu, &[20, 30], seed));
    let program =
        || inputs.iter().map(|x| x.cumsum(1)?.softmax(1)?.cumsum(1)).collect::<Result<Vec<_>>>();
    let (results, _, took) = run(&gpu, program);
    assert!(took.dispatches == 12 && took.barriers <= 3, "{took:?}");
    assert!(results.iter().map(floats).eq(program().unwrap().iter().map(floats)));
}

#[test]
fn lerp_is_exact_at_its_ends_and_axes_can_be_swapped() {
    let gpu = gpu();
    let (start, weights) =
        (gpu.vector(&[0.1f32, 1e8, -3.0, 0.7]), gpu.vector(&[0.0f32, 1.0, 0.75, 0.3]));
    assert_eq!(
        read::<f32>(start.lerp(0.7f32, &weights).eval()),
        [0.1, 0.7, 0.7 - (3.7 - 3.7 * 0.75), 0.7]
    );
    let halves = start.cast(DType::F16).lerp(1, 0.5);
    assert_eq!(halves.dtype(), Ok(DType::F16));

    let cube = gpu.array(&[0, 1, 2, 3, 4, 5], [1, 2, 3]).unwrap();
    assert_eq!(read::<i32>(cube.swap_axes(-1, 1)), [0, 3, 1, 4, 2, 5]);
    assert_eq!((&cube + 1).swap_axes(0, 2).shape(), Ok(&[3, 2, 1][..]));
    assert!(cube.swap_axes(0, 3).is_err() && (&cube + 1).swap_axes(-4, 0).eval().is_err());
}
