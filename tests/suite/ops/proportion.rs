//! A call's dispatches and memory follow its job, and not the size of the arrays around it.

use crate::support::{assert_conforms, both_kinds, gpu, plan, read, restricted};
use vkarray::DType::{F16, F32, F64, I32, I64, U8, U32};
use vkarray::autodiff::{grad, vjp};
use vkarray::conformance::PlainCall;
use vkarray::{
    Accuracy, Array, Combine, Context, Counters, DType, DeviceKind, Expr, Padding, Reduce, Result,
};

fn counted<T>(gpu: &Context, work: impl FnOnce() -> Result<T>) -> (T, Counters) {
    let before = gpu.counters();
    let result = work().unwrap();
    (result, gpu.counters() - before)
}

fn bytes(counts: Counters) -> u64 {
    counts.allocated_bytes + counts.scratch_bytes
}

/// Small whole numbers, whose sums and products are exact.
fn digits(gpu: &Context, shape: &[usize], dtype: DType) -> Array {
    (gpu.random(shape.len() as u64).random_bits(shape) % 7).cast(dtype).eval().unwrap()
}

#[test]
fn a_scatter_in_place_takes_memory_for_its_values_alone() {
    let cases = [
        (Combine::Replace, [4, 5]),
        (Combine::Add, [1 + 3 + 4, 1 + 5]),
        (Combine::Max, [4, 5]),
        (Combine::Min, [1, 1]),
    ];
    for (gpu, dtype) in both_kinds().iter().zip([F32, U8]) {
        for (how, expected) in cases {
            let base = gpu.ones([1 << 18], dtype).unwrap();
            let (at, values) =
                (gpu.vector(&[77, -1, 77, 1 << 18]), gpu.vector(&[3, 5, 4, 9]).cast(dtype));
            let ((), counts) =
                counted(gpu, || base.scatter_in_place(0, &at, values, how.drop_out_of_range()));
            assert!(bytes(counts) < 4096 && counts.dispatches <= 10, "{how:?}: {counts:?}");
            let mut all = vec![1; 1 << 18];
            [all[77], all[(1 << 18) - 1]] = expected;
            assert_eq!(read::<i32>(base.cast(I32).eval()), all, "{how:?} of {dtype}");
        }
    }
}

#[test]
fn few_values_reach_a_base_of_several_bindings() {
    let gpu = restricted(|r| r.max_binding_range(1 << 14));
    let base = digits(&gpu, &[3, 9000], F32);
    let at = gpu.array(&[8999, 0, 4500, 4500, 4500, 4097], [3, 2]).unwrap();
    let request = gpu.request("scatter_along_axis").operand(&base).operand(&at).operand(9).axis(1);
    assert_conforms(&request.parameter("combine", "add").algorithm("few-values"));
}

#[test]
fn the_gradient_of_a_few_rows_is_one_table() {
    let gpu = gpu();
    let (table, rows) = (digits(&gpu, &[4000, 24], F32), gpu.vector(&[5, 3999, 5]));
    let (gradient, counts) = counted(&gpu, || grad(&table, |table| table.take(0, &rows).sum(..)));
    assert!(bytes(counts) < 4 * table.len() as u64 + 8192, "{counts:?}");
    let expected = (0..4000).flat_map(|row| {
        [[0.0, 1.0, 2.0][usize::from(row == 3999) + 2 * usize::from(row == 5)]; 24]
    });
    assert_eq!(gradient.to_vec::<f32>().unwrap(), Vec::from_iter(expected));
}

#[test]
fn the_gradient_of_a_shared_factor_is_not_made_for_each_of_the_batch() {
    let gpu = gpu();
    let cases: [[&[usize]; 2]; 4] = [
        [&[40, 2, 30], &[30, 30]],
        [&[30, 30], &[40, 30, 2]],
        [&[20, 2, 2, 30], &[1, 2, 30, 30]],
        [&[2, 1, 30, 30], &[20, 30, 2]],
    ];
    for (case, [a, b]) in cases.into_iter().enumerate() {
        let (factors, own) = ([a, b].map(|shape| digits(&gpu, shape, F32)), 1 - case % 2);
        let with = |shared: Expr| {
            if own == 0 { shared.matmul(&factors[1]) } else { factors[0].matmul(shared) }
        };
        let (result, pullback) = vjp(&factors[own], |shared| with(shared.into())).unwrap();
        let seed = digits(&gpu, result.shape(), F32);
        let (gradient, counts) = counted(&gpu, || pullback.apply(&seed));
        let inputs = 4 * (seed.len() + factors[0].len() + factors[1].len());
        assert!(bytes(counts) <= inputs as u64, "{a:?} by {b:?}: {counts:?}");

        // The product is linear in the factor, so this holds in any direction.
        let direction =
            (gpu.random(9).random_bits(factors[own].shape()) % 3).cast(F32).eval().unwrap();
        let total = |terms: Expr| terms.cast(F64).sum(..).unwrap().item::<f64>().unwrap();
        assert_eq!(
            total(&gradient * &direction),
            total(with((&direction).into()).unwrap() * &seed)
        );
    }
}

#[test]
fn a_costly_factor_is_stored_and_a_cheap_one_is_not() {
    let gpu = gpu();
    let x = gpu.zeros([64, 200], F32).unwrap();
    let scratch = |factor: Expr, other: &[usize]| {
        let request = gpu.request("matmul").operand(factor).operand(gpu.zeros(other, F32).unwrap());
        plan(&request).scratch_bytes()
    };
    let stored = 4 * x.len() as u64;
    assert!(scratch(x.erf(), &[200, 64]) >= stored && scratch(x.erf(), &[50, 200, 1]) >= stored);
    assert!(scratch(&x * 2, &[200, 64]) < stored);
}

#[test]
fn a_covariance_of_64_bit_integers_is_taken_in_tiles_and_loses_no_digit() {
    let gpu = gpu();
    let small = digits(&gpu, &[3000, 3], I64);
    // The first observation is masked out, and lies far from the others.
    let counts = gpu.indices([3000]).greater(0).eval().unwrap();
    let large =
        counts.unsqueeze(-1).unwrap().select(&small + (i64::MAX - 7), i64::MIN).eval().unwrap();
    let request = gpu.request("cov").operand(&large).mask(&counts);
    assert!(!request.explain().unwrap().chosen().unwrap().contains("exact"));
    let exact = read::<f64>(small.cov(Reduce::over(0).mask(&counts).accuracy(Accuracy::Exact)));
    for (actual, exact) in read::<f64>(request.run()).into_iter().zip(exact) {
        assert!((actual - exact).abs() < 1e-12, "{actual} is not {exact}");
    }
}

#[test]
fn exact_groups_take_no_more_scratch_for_being_more() {
    let gpu = gpu();
    let (x, keys) = (digits(&gpu, &[9], F32), digits(&gpu, &[9], U32));
    let scratch = |groups| {
        let request = gpu.request("var").operand(&x).by(&keys, groups).accuracy(Accuracy::Exact);
        plan(&request).scratch_bytes()
    };
    for groups in [700_000, 7_000_000] {
        assert!(scratch(groups) <= 128 << 20, "{} bytes", scratch(groups));
    }
}

#[test]
fn many_keys_give_the_same_sums_whether_or_not_they_are_sorted() {
    let (gpu, len) = (gpu(), 1usize << 19);
    // One key out of place, at the very end, must be enough to have them sorted.
    for last in [4095u32, 0] {
        let mut keys: Vec<_> = (0..len as u32).map(|at| at / 128).collect();
        keys[len - 1] = last;
        let mut expected = vec![0; 4096];
        keys.iter().enumerate().for_each(|(at, &key)| expected[key as usize] += at as u64);
        let sums = gpu.indices([len]).sum(Reduce::over(0).by(gpu.vector(&keys), 4096));
        assert_eq!(read::<u64>(sums), expected);
    }
}

#[test]
fn a_small_top_k_takes_at_most_four_dispatches() {
    for gpu in both_kinds() {
        let x = (gpu.indices([70_000]) * 7919 % 35_000).cast(F32).eval().unwrap();
        let ((values, positions), counts) = counted(&gpu, || x.top_k(7, 0));
        assert!(counts.dispatches <= 4, "{counts:?}");
        let mut expected: Vec<i64> = (0..70_000).collect();
        expected.sort_by_key(|at| -(at * 7919 % 35_000));
        assert_eq!(positions.to_vec::<i64>().unwrap(), expected[..7]);
        assert_eq!(
            values.to_vec::<f32>().unwrap(),
            [1, 1, 2, 2, 3, 3, 4].map(|below| (35_000 - below) as f32)
        );
    }
}

#[test]
fn rows_of_a_few_hundred_are_sorted_in_one_dispatch() {
    for gpu in both_kinds() {
        let request = gpu.request("argsort").operand(digits(&gpu, &[5, 250], I32)).axis(1);
        assert_eq!(plan(&request).dispatches(), 1);
        assert_conforms(&request);
    }
}

#[test]
fn padding_takes_one_dispatch() {
    for gpu in both_kinds() {
        let x = digits(&gpu, &[60, 70], F32);
        for padding in
            [0.into(), Padding::Edge, Padding::Reflect, Padding::Symmetric, Padding::Wrap]
        {
            assert_eq!(counted(&gpu, || x.pad(1, [2, 3], padding)).1.dispatches, 1);
        }
    }
}

/// Each of `values` becomes a wrapping product of two others, plus the sum of all.
fn mixed<T: Clone>(values: &[T], add: impl Fn(T, T) -> T, mul: impl Fn(T, T) -> T) -> Vec<T> {
    let (total, at) =
        (values.iter().cloned().reduce(&add).unwrap(), |at: usize| values[at % 9].clone());
    (0..9).map(|own| add(mul(at(own + 1), at(own + 4)), total.clone())).collect()
}

/// Nine expressions after so many `rounds` of [`mixed`], with their values. Each has five elements.
fn iterated(gpu: &Context, rounds: usize) -> (Vec<Array>, [Expr; 9], Vec<Vec<u32>>) {
    let start: Vec<Vec<u32>> =
        (0..9).map(|own| (0..5).map(|at| 1 + own * 5 + at).collect()).collect();
    let arrays: Vec<_> = start.iter().map(|values| gpu.array(values, [5]).unwrap()).collect();
    let (mut expressions, mut expected) = (Vec::from_iter(arrays.iter().map(Expr::from)), start);
    let each = |how: fn(u32, u32) -> u32| {
        move |a: Vec<u32>, b: Vec<u32>| a.into_iter().zip(b).map(|(a, b)| how(a, b)).collect()
    };
    for _ in 0..rounds {
        expressions = mixed(&expressions, |a, b| a + b, |a, b| a * b);
        expected = mixed(&expected, each(u32::wrapping_add), each(u32::wrapping_mul));
    }
    (arrays, expressions.try_into().unwrap(), expected)
}

#[test]
fn nine_results_take_as_few_dispatches_as_the_bindings_allow() {
    for (bindings, rounds, most) in [(18, 1, 1), (12, 1, 3), (4, 1, 26 + 9), (20, 30, 3 + 9)] {
        let gpu = restricted(|r| r.max_bindings(bindings));
        let (arrays, expressions, expected) = iterated(&gpu, rounds);
        let in_place = std::array::from_fn(|at| &arrays[at]);
        let (results, counts) = counted(&gpu, || gpu.eval_all(expressions.clone()));
        assert!(counts.dispatches <= most, "{bindings} bindings: {counts:?}");
        gpu.eval_all_into(expressions, in_place).unwrap();
        for outputs in [&results[..], &arrays] {
            assert_eq!(
                Vec::from_iter(outputs.iter().map(|own| own.to_vec::<u32>().unwrap())),
                expected
            );
        }
    }
}

#[test]
fn a_stack_computes_what_its_parts_share_once() {
    let gpu = restricted(|r| r.max_bindings(20));
    let (_, expressions, expected) = iterated(&gpu, 30);
    let (stacked, counts) = counted(&gpu, || gpu.stack(1, expressions));
    assert!(counts.dispatches <= 4, "{counts:?}");
    assert_eq!(stacked.transpose().to_vec::<u32>().unwrap(), expected.concat());
}

#[test]
fn parts_that_share_steps_keep_their_gradients() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0]);
    let gradient = grad(&x, |x| {
        let shared = (0..20).fold(x.square(), |sum, _| sum + &x);
        gpu.stack(0, [&shared * 2, &shared * 3, shared.clone()])?.sum(..)
    });
    assert_eq!(read::<f32>(gradient), [6.0 * 22.0, 6.0 * 24.0]);
}

#[test]
fn exact_variances_of_short_rows_need_no_scratch_and_equal_the_ledgers() {
    let [cpu, other] =
        [DeviceKind::Cpu, DeviceKind::DiscreteGpu].map(|kind| restricted(|r| r.kind(kind)));
    let mut rng = fastrand::Rng::with_seed(40);
    for len in [1, 3, 255] {
        // Each row has its own range of exponents: a narrow one makes the deviations cancel, and a wide one takes every limb.
        let mut row = |_| {
            let (centre, reach) = (rng.u32(..), 1u32 << rng.u32(..32));
            Vec::from_iter((0..len).map(|_| f32::from_bits(centre.wrapping_add(rng.u32(..reach)))))
        };
        let data: Vec<_> = (0..600).flat_map(&mut row).collect();
        for operation in ["var", "std", "mean_var"] {
            let [in_limbs, on_ledgers] = [&cpu, &other].map(|gpu| {
                let x = gpu.array(&data, [600, len]).unwrap();
                let (results, counts) = counted(gpu, || {
                    gpu.request(operation).operand(x).axis(1).accuracy(Accuracy::Exact).run_all()
                });
                let bits =
                    results.iter().flat_map(|result| read::<u32>(result.bitcast(U32).eval()));
                (Vec::from_iter(bits), counts.scratch_bytes)
            });
            assert_eq!(in_limbs.0, on_ledgers.0, "{operation} of rows of {len}");
            assert!(on_ledgers.1 > 0 && (len > 3 || in_limbs.1 == 0));
        }
    }
}

#[test]
fn short_axes_of_large_transposed_views_are_right() {
    let gpu = restricted(|r| r.kind(DeviceKind::Cpu));
    for (shape, axis, dtype) in [
        (&[130, 3, 90][..], 1, F32),
        (&[90, 2, 200], 1, F16),
        (&[3, 11_000], 1, F16),
        (&[200, 1, 170], 1, F32),
    ] {
        let x = digits(&gpu, shape, dtype).transpose();
        for operation in ["cumsum", "softmax"] {
            assert_conforms(&gpu.request(operation).operand(&x).axis(axis));
        }
    }
}

#[test]
fn every_operation_has_an_algorithm_for_the_least_shared_memory() {
    let [least, ample] = [16 << 10, 32 << 10]
        .map(|bytes| restricted(|r| r.kind(DeviceKind::IntegratedGpu).max_shared_memory(bytes)));
    for operation in least.registry().operations() {
        for level in [Accuracy::Fast, Accuracy::Exact] {
            let has_one = |gpu: &Context| {
                let call = PlainCall::new(gpu, operation, &[8, 5000], F32, 1).unwrap();
                let request =
                    call.request(gpu, |input| gpu.zeros(&input.shape, input.dtype)).unwrap();
                request
                    .accuracy(level)
                    .explain()
                    .is_ok_and(|explanation| explanation.chosen().is_some())
            };
            assert_eq!(has_one(&least), has_one(&ample), "{level} {operation}");
        }
    }
}

#[test]
fn several_results_keep_neither_the_terms_of_a_sum_nor_broadcast_steps_at_full_size() {
    let gpu = gpu();
    let (x, row) = (gpu.ones([50, 100], U32).unwrap(), gpu.ones([100], U32).unwrap());
    let sum = (0..300u32).fold(Expr::from(&x), |sum, factor| &x * factor + sum);
    let long_row = (0..900).fold(Expr::from(&row), |sum, _| sum + &row);
    for (expression, expected, arrays) in [(sum, 1 + 299 * 150, 6), (&x * long_row, 901, 3)] {
        let ([own, _], counts) = counted(&gpu, || gpu.eval_all([expression, &x + 1]));
        assert!(bytes(counts) <= arrays * 4 * x.len() as u64, "{counts:?}");
        assert_eq!(own.to_vec::<u32>().unwrap(), [expected; 5000]);
    }
}

#[test]
fn shared_floats_of_integers_are_stacked_in_f64_beside_f64() {
    let gpu = gpu();
    let shared = (gpu.vector(&[10]) / 7).sqrt().log().exp();
    let stacked =
        read::<f64>(gpu.stack(0, [&shared * 2, &shared * 3, gpu.vector(&[0.0f64]).into()]));
    assert!((stacked[0] - 2.0 * (10.0f64 / 7.0).sqrt()).abs() < 1e-14, "{stacked:?}");
}
