//! `matmul` and `dot`.

use crate::ops::reduce::exact::{F32, F64};
use crate::support::{
    Gpu, assert_same, both_kinds, floats, gpu, pinned, plan, read, restricted, sampled, seed,
    thinned,
};
use fastrand::Rng;
use num_rational::BigRational;
use vkarray::autodiff::grad;
use vkarray::{Accuracy, Array, DType, DeviceKind, Error, Reduce, Request, Slice};

#[derive(Clone, Copy, Debug, Hash)]
enum Form {
    Dense,
    Transposed,
    Sliced,
    Broadcast,
}

const FORMS: [Form; 4] = [Form::Dense, Form::Transposed, Form::Sliced, Form::Broadcast];

/// Whole numbers from -8 to 8, as a view and in row-major order.
fn matrix(
    gpu: &Gpu,
    rng: &mut Rng,
    [rows, columns]: [usize; 2],
    form: Form,
    dtype: DType,
) -> (Array, Vec<i64>) {
    let stored = match form {
        Form::Dense => [rows, columns],
        Form::Transposed => [columns, rows],
        Form::Sliced => [rows + 1, 2 * columns],
        Form::Broadcast => {
            if rng.bool() {
                [1, columns]
            } else {
                [rows, 1]
            }
        }
    };
    let values: Vec<_> = (0..stored[0] * stored[1]).map(|_| rng.i64(-8..=8)).collect();
    let bytes: Vec<_> = values
        .iter()
        .flat_map(|&value| match dtype {
            DType::F32 => (value as f32).to_le_bytes().to_vec(),
            DType::F64 => (value as f64).to_le_bytes().to_vec(),
            _ => vec![value as u8],
        })
        .collect();
    let array = gpu.array_from_bytes(&bytes, stored, dtype).unwrap();
    let view = match form {
        Form::Dense => Ok(array),
        Form::Transposed => Ok(array.transpose()),
        Form::Sliced => array.slice(0, 1..).unwrap().slice(1, Slice::from(..).step(-2)),
        Form::Broadcast => array.broadcast_to([rows, columns]),
    };
    let at = |row: usize, column: usize| match form {
        Form::Transposed => column * rows + row,
        Form::Sliced => (row + 2) * 2 * columns - 1 - 2 * column,
        _ => row % stored[0] * stored[1] + column % stored[1],
    };
    (
        view.unwrap(),
        (0..rows * columns).map(|index| values[at(index / columns, index % columns)]).collect(),
    )
}

fn product(left: &[i64], right: &[i64], inner: usize) -> Vec<f64> {
    let columns = right.len() / inner;
    let element = |row: &[i64], column| {
        row.iter().zip(right.iter().skip(column).step_by(columns)).map(|(a, b)| a * b).sum::<i64>()
            as f64
    };
    left.chunks(inner)
        .flat_map(|row| (0..columns).map(move |column| element(row, column)))
        .collect()
}

fn matmul<'a>(gpu: &'a Gpu, a: &Array, b: &Array) -> Request<'a> {
    gpu.request("matmul").operand(a).operand(b)
}

/// Whether `algorithm` takes dense f32 of any size. `ops::quantised` and `ops::matrices` give the others what they are for.
fn takes_f32(algorithm: &str) -> bool {
    !["cooperative", "dot-products", "quantised", "tiny"].contains(&algorithm)
}

fn whole_numbers(gpu: &Gpu, salt: &str, one_in: u64) {
    for algorithm in gpu.algorithms("matmul") {
        let mixes = FORMS.into_iter().flat_map(|left| FORMS.map(|right| [left, right]));
        for forms in mixes.filter(|forms| thinned(one_in, (&algorithm, forms, salt))) {
            let mut rng = Rng::with_seed(seed((&algorithm, forms, salt)));
            let dtype = [DType::F32, DType::F32, DType::F32, DType::F64, DType::I8][rng.usize(..5)];

            // The roundings are those of a tile, whose sizes are powers of two, or of the slabs and sums along the inner axis.
            let most = if algorithm == "exact-sums" { 4 } else { 7 };
            let [rows, columns, inner] =
                [(); 3].map(|()| (1 << rng.u32(2..=most)) + rng.usize(..3) - 1);
            let (a, left) = matrix(gpu, &mut rng, [rows, inner], forms[0], dtype);
            let (b, right) = matrix(gpu, &mut rng, [inner, columns], forms[1], dtype);
            let Some(result) = pinned(&matmul(gpu, &a, &b), &algorithm) else {
                assert!(
                    dtype != DType::F32 || !takes_f32(&algorithm),
                    "{algorithm} refuses {forms:?}"
                );
                continue;
            };
            assert!(
                floats(&result) == product(&left, &right, inner),
                "{algorithm}, {forms:?}, {dtype}, {rows} × {inner} × {columns}"
            );
        }
    }
}

#[test]
fn every_algorithm_equals_integer_arithmetic() {
    whole_numbers(&gpu(), "plain", 8);
}

#[test]
fn every_algorithm_equals_integer_arithmetic_in_small_bindings() {
    whole_numbers(
        &restricted(|r| r.max_binding_range(16384).kind(DeviceKind::DiscreteGpu)),
        "small",
        16,
    );
}

#[test]
fn a_large_matrix_takes_a_vector_on_either_side() {
    let (gpu, mut rng, side) = (gpu(), Rng::with_seed(seed("vectors")), 531);
    let (a, elements) = matrix(&gpu, &mut rng, [side, side], Form::Dense, DType::F32);
    let (row, factors) = (a.index(0, 0).unwrap(), &elements[..side]);
    assert_same(a.matmul(&row), &product(&elements, factors, side));
    assert_same(row.matmul(&a), &product(factors, &elements, side));
}

#[test]
fn a_large_product_equals_integer_arithmetic() {
    let (gpu, mut rng, [rows, inner, columns]) =
        (gpu(), Rng::with_seed(seed("large")), [385, 389, 391]);
    let [(a, left), (b, right)] = [[rows, inner], [inner, columns]]
        .map(|shape| matrix(&gpu, &mut rng, shape, Form::Dense, DType::F32));
    assert!(floats(&a.matmul(&b).unwrap()) == product(&left, &right, inner));
}

#[test]
fn every_size_of_tile_gives_the_same_whole_numbers() {
    let (gpu, mut rng) = (gpu(), Rng::with_seed(seed("variants")));
    let [(a, left), (b, right)] =
        [[67, 20], [20, 131]].map(|shape| matrix(&gpu, &mut rng, shape, Form::Dense, DType::F32));
    let (request, expected) = (matmul(&gpu, &a, &b), product(&left, &right, 20));
    let variants =
        [("tiles-wide", -1), ("tiles-wide", -2), ("tiles-narrow", -1), ("tiles-narrow", -2)];
    for (algorithm, doublings) in variants.into_iter().filter(|key| thinned(2, key)) {
        let variant = vkarray::extend::Variant::default().with_doublings(doublings);
        assert_same(request.clone().algorithm(algorithm).variant(variant).run(), &expected);
    }
}

/// The roundings of a constant all lean one way.
#[test]
fn a_long_inner_axis_keeps_the_bound() {
    let (gpu, inner) = (gpu(), 300_001);
    let a = gpu.full(1.1f32, [2, inner], DType::F32).unwrap();
    let sum = f64::from(1.1f32).powi(2) * inner as f64;
    let epsilon = f64::from(f32::EPSILON);
    for algorithm in gpu
        .algorithms("matmul")
        .into_iter()
        .filter(|name| name != "exact-sums" && takes_f32(name) && sampled(name))
    {
        let bound = if algorithm == "compensated-sums" {
            1.0 + inner as f64 * epsilon
        } else {
            32.0 + (inner as f64).sqrt()
        };
        for result in floats(&pinned(&matmul(&gpu, &a, &a.transpose()), &algorithm).unwrap()) {
            assert!(
                (result - sum).abs() <= bound * epsilon * sum,
                "{algorithm} gives {result}, not {sum}"
            );
        }
    }
}

#[test]
fn known_faults() {
    let gpu = gpu();
    let nearly_one = gpu.full(1.0 + 2f32.powi(-20), [64, 64], DType::F32).unwrap();
    let identity = gpu
        .array(&(0..64 * 64).map(|at| f32::from(at % 65 == 0)).collect::<Vec<_>>(), [64, 64])
        .unwrap();
    let empty = [[2, 0], [0, 3]].map(|shape| gpu.zeros(shape, DType::F32).unwrap());
    for algorithm in
        gpu.algorithms("matmul").into_iter().filter(|name| takes_f32(name) && sampled(name))
    {
        assert_eq!(
            floats(&pinned(&matmul(&gpu, &nearly_one, &identity), &algorithm).unwrap()),
            [1.0 + 2f64.powi(-20); 64 * 64]
        );
        let output = gpu.full(f32::NAN, [2, 3], DType::F32).unwrap();
        matmul(&gpu, &empty[0], &empty[1]).algorithm(algorithm).run_into(&output).unwrap();
        assert_eq!(floats(&output), [0.0; 6]);
    }
    // What cancels is kept above `Fast`: the square is 1 + 2^-11 + 2^-24.
    let (a, b) = (
        gpu.vector(&[1.0 + 2f32.powi(-12), -1.0]),
        gpu.vector(&[1.0 + 2f32.powi(-12), 1.0 + 2f32.powi(-11)]),
    );
    for level in [Accuracy::Compensated, Accuracy::Exact] {
        assert_same(a.dot(&b, Reduce::over(0).accuracy(level)), &[2f64.powi(-24)]);
    }
    let bytes = gpu.vector(&[100i8, 100]);
    assert_eq!(read::<i64>(bytes.matmul(&bytes)), [20_000]);
}

#[test]
fn exact_products_are_the_nearest_to_the_rationals() {
    let gpu = restricted(|r| r.without_float64());
    for format in [F32, F64] {
        let (mut rng, [side, inner]) = (Rng::with_seed(seed(("products", format.0))), [12, 20]);
        let rows: Vec<_> = (0..side).map(|_| format.row(&mut rng, inner)).collect();
        let x = format.upload(&gpu, &rows);
        let result = matmul(&gpu, &x, &x.transpose()).accuracy(Accuracy::Exact).run().unwrap();
        for (at, bits) in format.download(&result).into_iter().enumerate() {
            let sum = rows[at / side]
                .iter()
                .zip(&rows[at % side])
                .map(|(&a, &b)| format.units(a) * format.units(b))
                .sum();
            assert!(
                format.is_nearest(bits, &BigRational::new(sum, format.one()), 1),
                "{} at {at}",
                format.0
            );
        }
    }
}

#[test]
fn vectors_and_batches_follow_numpy() {
    let gpu = gpu();
    let ones = |shape: &[usize]| gpu.ones(shape, DType::F32).unwrap();
    let cases: [[&[usize]; 3]; 6] = [
        [&[3], &[3], &[]],
        [&[3], &[2, 3, 4], &[2, 4]],
        [&[2, 4, 3], &[3], &[2, 4]],
        [&[5, 1, 2, 3], &[4, 3, 2], &[5, 4, 2, 2]],
        [&[0, 2, 3], &[3, 2], &[0, 2, 2]],
        [&[2, 2, 2, 2, 2, 2, 2, 3], &[3, 2], &[2, 2, 2, 2, 2, 2, 2, 2]],
    ];
    for [a, b, shape] in cases {
        let (a, b) = (ones(a), ones(b));
        let result = a.matmul(&b).unwrap();
        assert_eq!((result.shape(), floats(&result)), (shape, vec![3.0; result.len()]));
        // Each element of a meets as many of b.
        let gradient = grad(&a, |a| a.matmul(&b)?.sum(..)).unwrap();
        assert_eq!(floats(&gradient), vec![(3 * result.len() / a.len().max(1)) as f64; a.len()]);
    }
}

#[test]
fn shapes_that_do_not_go_together_are_both_named() {
    let gpu = gpu();
    let cases: [[&[usize]; 2]; 3] = [[&[2, 3], &[4, 5]], [&[2, 1, 3], &[4, 3, 5]], [&[], &[3]]];
    for [a, b] in cases {
        let [x, y] = [a, b].map(|shape| gpu.zeros(shape, DType::F32).unwrap());
        assert!(
            matches!(x.matmul(&y), Err(Error::Incompatible { left, right, .. }) if left == a && right == b)
        );
    }
    assert!(matches!(
        gpu.vector(&[1u64]).matmul(gpu.vector(&[-1i8])),
        Err(Error::Promotion { .. })
    ));
    let huge = gpu.splat(1.0, [2, 1 << 60], DType::F32).unwrap();
    assert!(matches!(huge.matmul(huge.transpose()), Err(Error::TooLarge { .. })));
}

#[test]
fn each_shape_gets_the_algorithm_that_is_made_for_it() {
    for (gpu, tiles) in both_kinds().iter().zip(["tiles-narrow", "tiles-wide"]) {
        let cases = [
            ([300, 300, 300], tiles),
            ([300, 50, 1], "sums"),
            ([1, 300, 50], "sums"),
            ([4096, 1024, 1], "sums"),
            ([3, 100_000, 3], "long-inner"),
            ([100_000, 4, 4], "small"),
        ];
        for ([rows, inner, columns], algorithm) in cases {
            let [a, b] = [[rows, inner], [inner, columns]]
                .map(|shape| gpu.zeros(shape, DType::F32).unwrap());
            assert_eq!(matmul(gpu, &a, &b).explain().unwrap().chosen(), Some(algorithm));
        }
    }
}

#[test]
fn a_long_product_is_split_to_fit_the_budget() {
    let gpu = restricted(|r| r.kind(DeviceKind::IntegratedGpu));
    for [rows, inner, columns] in [[4096, 4096, 4096], [64, 1 << 24, 64]] {
        let [a, b] = [[rows, inner], [inner, columns]]
            .map(|shape| gpu.splat(1.0, shape, DType::F32).unwrap());
        let least = (rows * inner * columns) as u64 / gpu.device().max_work();
        let dispatches = plan(&matmul(&gpu, &a, &b)).dispatches() as u64;
        assert!(
            (least..=8 * least).contains(&dispatches),
            "{dispatches} dispatches, for {least} budgets"
        );
    }
}

#[test]
fn an_expression_is_stored_only_if_many_tiles_read_it() {
    let gpu = gpu();
    let x = gpu.zeros([512, 512], DType::F32).unwrap();
    let scratch =
        |b: &Array| plan(&gpu.request("matmul").operand(x.exp()).operand(b)).scratch_bytes();
    assert_eq!((scratch(&x.slice(1, ..16).unwrap()), scratch(&x)), (0, 4 * 512 * 512));
}

#[test]
fn a_benchmark_checks_a_sample_of_a_large_result() {
    let gpu = gpu();
    let x = gpu.zeros([130, 130], DType::F32).unwrap();
    for request in [matmul(&gpu, &x, &x), gpu.request("cov").operand(&x)] {
        let benchmark = request.algorithm("small").benchmark().unwrap();
        assert!(benchmark.measurements().iter().all(|candidate| candidate.problem.is_none()));
    }
}
