//! The shortcuts that the launcher takes through memory, each on the layouts that lead to it.

use crate::support::{Gpu, assert_conforms, floats, gpu, pinned, read, restricted, sampled};
use vkarray::{Array, DType, DeviceKind, Error, Slice};

fn as_cpu() -> Gpu {
    restricted(|r| r.kind(DeviceKind::Cpu))
}

/// Small integers with a long period, `skip` elements into their buffer, and their values.
fn pattern(gpu: &Gpu, skip: usize, shape: &[usize], dtype: DType) -> (Array, Vec<f64>) {
    let len = skip + shape.iter().product::<usize>();
    let values: Vec<_> = (0..len).map(|i| (i * i % 251 % 13) as u8).collect();
    let flat = gpu.vector(&values).cast(dtype).eval().unwrap();
    let view = flat.slice(0, skip as isize..).unwrap().reshape(shape).unwrap();
    (view, values[skip..].iter().map(|&value| value.into()).collect())
}

/// Transposed operands are walked in strips, and wide columns in bands.
#[test]
fn strips_and_bands_reach_every_element() {
    let gpu = as_cpu();
    for shape @ [rows, columns] in [[32, 16], [77, 19], [21, 100_003], [9001, 257]] {
        let x = gpu.indices(shape).cast(DType::I32).eval().unwrap();
        let element = |row, column| (row * columns + column) as i64;
        let flipped = x.slice(0, Slice::from(..).step(-1)).unwrap().transpose();
        let expected =
            (0..columns).flat_map(|column| (0..rows).rev().map(move |row| element(row, column)));
        assert!(read::<i64>(flipped.cast(DType::I64).eval()).into_iter().eq(expected), "{shape:?}");
        let sums =
            (0..columns).map(|column| (0..rows).map(|row| element(row, column)).sum::<i64>());
        assert!(read::<i64>(x.sum(0)).into_iter().eq(sums), "{shape:?}");
    }
}

/// Several stretches of columns, several bands, a batch and ragged ends; off the start of a buffer, and in pieces.
#[test]
fn streams_sum_and_scan_every_column_in_each_variant() {
    let variants = ["", " width=32", " doublings=-2", " doublings=1"];
    let shapes = [[1, 19, 8203], [1, 531, 260], [3, 33, 1031]];
    for (turn, (range, shape @ [_, rows, columns])) in
        itertools::iproduct!([u64::MAX, 1 << 17], shapes).enumerate()
    {
        let gpu = restricted(|r| r.max_binding_range(range));
        let (x, mut running) = pattern(&gpu, turn % 2, &shape, DType::F32);
        for at in (0..running.len()).filter(|at| at / columns % rows > 0) {
            running[at] += running[at - columns];
        }
        let last_rows = running.chunks(columns).skip(rows - 1).step_by(rows);
        let sums: Vec<_> = last_rows.flatten().copied().collect();
        let pin = format!("streams{}", variants[turn % variants.len()]);
        for (operation, expected) in [("sum", &sums), ("cumsum", &running)] {
            let result = gpu.request(operation).operand(&x).axis(1).algorithm(&pin).run();
            assert!(floats(&result.unwrap()) == *expected, "{operation}/{pin} on {shape:?}");
        }
    }
}

#[test]
fn a_held_row_meets_every_row_of_every_band() {
    for range in [u64::MAX, 4096] {
        let gpu = restricted(|r| r.max_binding_range(range));
        // The row repeats down the middle axis, and changes along the first if it has that.
        for (shape @ [planes, rows, columns], varies) in [
            ([1, 19, 64], false),
            ([3, 21, 37], true),
            ([2, 1000, 5], true),
            ([1, 22_001, 3], false),
            ([1, 131, 1001], false),
        ] {
            let (x, values) = pattern(&gpu, 0, &shape, DType::F32);
            let (row, biases) = pattern(&gpu, 1, &[planes, 1, columns], DType::F32);
            let bias = |at: usize| {
                biases[at / (rows * columns) * usize::from(varies) * columns + at % columns]
            };
            let expected: Vec<_> = (0..values.len()).map(|at| bias(at) - values[at]).collect();
            for algorithm in ["row-broadcast-narrow", "row-broadcast-wide"] {
                let own = x.copy().unwrap();
                let request = gpu.request("sub").operand(&row).operand(&own).algorithm(algorithm);
                request.run_into(&own).unwrap();
                assert_eq!(floats(&own), expected, "{algorithm} on {shape:?}");
            }
        }
    }
}

#[test]
fn large_columns_and_rows_on_a_cpu_go_to_the_algorithms_made_for_them() {
    let gpu = as_cpu();
    // Which of the two suits a matrix beyond the caches depends on the processor; `src/ops/tests.rs` tests that choice.
    let either = &["streams", "bands"][..];
    for (shape, walks) in
        [([4096, 4096], either), ([4095, 4095], either), ([500, 1001], &["bands"])]
    {
        let x = gpu.zeros(shape, DType::F32).unwrap();
        let by_columns = gpu.request("var").operand(&x).reduce(0).explain().unwrap();
        let with_a_row = (&x + x.index(0, 0).unwrap()).explain().unwrap();
        assert!(walks.contains(&by_columns.chosen().unwrap()), "{by_columns}");
        assert_eq!(with_a_row.chosen(), Some("row-broadcast-narrow"), "{shape:?}");
    }
}

/// Teams within one subgroup, across several, and interleaved; with states of floats, of integers, of
/// doubles, and on a ledger.
#[test]
fn the_subgroup_tree_gives_the_bits_of_the_shared_one() {
    let (gpu, mut rng) = (gpu(), fastrand::Rng::with_seed(5));
    let calls = [
        ("sum", "", DType::F32, [300, 70], 1, "long-rows"),
        ("var", "", DType::F32, [1, 70_001], 1, "whole"),
        ("mean", "", DType::F64, [700, 50], 0, "columns"),
        ("argmax", "", DType::F32, [5000, 2], 0, "tall"),
        ("sum", "exact-", DType::F32, [3, 5000], 1, "long-rows"),
    ];
    for (at, (operation, level, dtype, shape, axis, strategy)) in calls.into_iter().enumerate() {
        if at > 1 && !sampled(at) {
            continue;
        }
        let values: Vec<_> = (0..shape[0] * shape[1]).map(|_| rng.f32() - 0.3).collect();
        let x = gpu.array(&values, shape).unwrap().cast(dtype).eval().unwrap();
        let request = gpu.request(operation).operand(&x).reduce(axis);
        let shuffled = request.clone().algorithm(format!("{level}subgroup-tree"));
        assert_conforms(&shuffled);
        let shared = pinned(&request, &format!("{level}{strategy}-wide")).unwrap();
        assert_eq!(floats(&shuffled.run().unwrap()), floats(&shared), "{request:?}");
    }

    let masked = restricted(|r| r.without_subgroups());
    let x = masked.ones([5000], DType::F32).unwrap();
    let refusal = masked.request("sum").operand(&x).algorithm("subgroup-tree").run().unwrap_err();
    assert!(
        matches!(refusal, Error::UnsuitableAlgorithm { reason, .. } if reason.contains("subgroup"))
    );
}

#[test]
fn quads_are_cut_out_at_every_offset() {
    let gpu = as_cpu();
    for (dtype, skip) in itertools::iproduct!([DType::U8, DType::F16, DType::F32], 1..8) {
        for len in [5, 6, 7, 8, 61] {
            let (x, values) = pattern(&gpu, skip, &[len], dtype);
            assert_eq!(floats(&x.copy().unwrap()), values, "{len} of {dtype} at {skip}");
        }
    }
}

#[test]
fn interleaved_rows_are_told_apart() {
    let gpu = as_cpu();
    for (rows, columns) in itertools::iproduct!([64, 65, 66, 67], 2..=4) {
        let (x, values) = pattern(&gpu, 4, &[rows, columns], DType::F32);
        let sums: Vec<f64> = values.chunks(columns).map(|row| row.iter().sum()).collect();
        assert_eq!(floats(&x.sum(1).unwrap()), sums);
        assert_conforms(&gpu.request("argmax").operand(&x).reduce(1));
    }
}

#[test]
fn folded_lines_keep_their_columns_whatever_is_left_over() {
    for range in [u64::MAX, 100_000] {
        let gpu = restricted(|r| r.kind(DeviceKind::Cpu).max_binding_range(range));
        for (rows, columns) in itertools::iproduct!(20_000..20_004, [2, 3, 37]) {
            let (x, values) = pattern(&gpu, 0, &[rows, columns], DType::F32);
            let sum = |column| values.iter().skip(column).step_by(columns).sum::<f64>();
            assert!(floats(&x.sum(0).unwrap()).into_iter().eq((0..columns).map(sum)));
        }
        let (x, _) = pattern(&gpu, 0, &[9001, 3], DType::F32);
        assert_conforms(&gpu.request("mean_var").operand(&x * 2.0).reduce(0));
    }
}

#[test]
fn a_large_transposed_result_is_stored_in_strips() {
    let gpu = as_cpu();
    for (operation, shape) in
        [("sum", [37, 1, 18]), ("argmin", [48, 3, 21]), ("mean_var", [35, 4, 16])]
    {
        let (x, _) = pattern(&gpu, 0, &shape, DType::F16);
        assert_conforms(&gpu.request(operation).operand(x.transpose()).reduce(1));
    }
}

/// lavapipe is handed pairs of words as doubles, of which these are the ones that arithmetic changes.
#[test]
fn moving_keeps_the_bits_of_subnormals_and_signalling_nans() {
    let words = [1u32, 0, 1, 0x7ff0_0000, 7, 0x8000_0000, 0, 0xfff4_0000];
    assert_eq!(read::<u32>(as_cpu().vector(&words).copy()), words);
}
