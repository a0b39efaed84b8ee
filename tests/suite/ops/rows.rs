//! What takes one pass: the softmaxes, the norms and the summaries.

use crate::support::{
    Gpu, assert_conforms, assert_same, both_kinds, floats, gpu, sampled, seed, shader, traffic,
};
use vkarray::DType::{F32, U32};
use vkarray::autodiff::{grad, jvp, vjp};
use vkarray::extend::{
    Accumulator, Input, Operation, Options, RowMap, Signature, add_row_map, functions,
};
use vkarray::{Array, DType, Error, Norm, Reduce, Result};

const ROW_MAPS: [&str; 4] = ["softmax", "log_softmax", "standardize", "rms_norm"];
const INF: f32 = f32::INFINITY;

#[track_caller]
fn assert_close(actual: Result<Array>, expected: &[f64]) {
    let actual = floats(&actual.unwrap());
    let is_close = |(a, e): (&f64, &f64)| a == e || (a - e).abs() < 2e-6 * e.abs();
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
        "{actual:?}"
    );
}

fn noise(gpu: &Gpu, shape: [usize; 2], offset: f32) -> Array {
    let mut rng = fastrand::Rng::with_seed(seed((shape, offset.to_bits())));
    let values: Vec<_> = (0..shape[0] * shape[1]).map(|_| offset + 20.0 * rng.f32()).collect();
    gpu.array(&values, shape).unwrap()
}

#[test]
fn known_faults_nothing_overflows_or_cancels() {
    for gpu in both_kinds() {
        let pairs = gpu.array(&[-INF, -INF, INF, 1.0, 1000.0, 1000.0], [3, 2]).unwrap();
        let (low, high, sum) = (f64::NEG_INFINITY, f64::INFINITY, 1000.0 + 2f64.ln());
        assert_close(pairs.logsumexp(1), &[low, high, sum]);
        assert_close(pairs.logcumsumexp(1), &[low, low, high, high, 1000.0, sum]);
        assert_close(gpu.vector(&[25.0f32, 0.0]).log_softmax(0), &[-1.388_794_4e-11, -25.0]);
        let far = gpu.vector(&[50_000.0f32, 50_002.0, 50_007.0]);
        assert_close(
            far.standardize(Norm::over(0).eps(1e-5)),
            &[-1.019_048_7, -0.339_682_9, 1.358_731_7],
        );
    }
}

#[test]
fn rows_of_any_length_keep_their_bounds_at_an_offset() {
    for (kind, gpu) in both_kinds().iter().enumerate() {
        for shape in [[70, 1], [70, 3], [70, 1000], [65, 4097], [1, 1_000_000]] {
            let x = noise(gpu, shape, 1e5);
            for name in ROW_MAPS
                .into_iter()
                .chain(["logsumexp"])
                .filter(|name| sampled((name, kind, shape)))
            {
                assert_conforms(&gpu.request(name).operand(&x).axis(1));
            }
        }
    }
}

#[test]
fn a_row_that_is_mostly_masked_shares_everything_among_the_rest() {
    for gpu in both_kinds() {
        let mut logits = vec![-INF; 2 * 3000];
        (logits[1777], logits[2999]) = (-1e30, -1e30);
        let x = gpu.array(&logits, [2, 3000]).unwrap();
        let mut expected = [[0.0; 3000], [f64::NAN; 3000]].concat();
        (expected[1777], expected[2999]) = (0.5, 0.5);
        assert_same(x.softmax(1), &expected);
    }
}

#[test]
fn a_short_row_is_one_dispatch_that_allocates_only_its_result() {
    for gpu in both_kinds() {
        for (length, name) in
            [1, 3, 1000, 4096].into_iter().flat_map(|length| ROW_MAPS.map(|name| (length, name)))
        {
            let x = gpu.ones([64, length], F32).unwrap();
            let plan = gpu.request(name).operand(&x).explain().unwrap().plan().unwrap().clone();
            assert_eq!((plan.dispatches(), plan.scratch_bytes()), (1, 0), "{name} of {length}");
        }
        let (x, row) = (noise(&gpu, [64, 4096], 0.0), gpu.ones([4096], F32).unwrap());
        let before = gpu.counters();
        (&x * 2).standardize(Norm::over(1).scale(&row).shift(&row)).unwrap();
        let used = gpu.counters() - before;
        assert_eq!(
            (used.dispatches, used.allocations, used.allocated_bytes),
            (1, 1, 4 * 64 * 4096)
        );
    }
}

#[test]
fn memory_is_read_once_or_for_a_long_row_twice() {
    for gpu in both_kinds() {
        for (names, shape, times) in [
            (&ROW_MAPS[..], [256, 4096], 2.0),
            (&ROW_MAPS, [1, 1 << 20], 3.0),
            (&["logsumexp", "min_max", "summary"], [1, 1 << 20], 1.0),
        ] {
            let x = gpu.ones(shape, F32).unwrap();
            for name in names {
                let moved = traffic(&gpu.request(name).operand(&x), &x);
                assert!(
                    (times..1.05 * times).contains(&moved),
                    "{name} of {shape:?} moves {moved}"
                );
            }
        }
    }
}

#[test]
fn bad_options_are_named_and_empty_rows_are_not_bad() {
    let gpu = gpu();
    let (x, empty) = (gpu.ones([2, 3], F32).unwrap(), gpu.ones([2, 0], F32).unwrap());
    for eps in [-1e-5, f64::NAN] {
        let error = x.rms_norm(Norm::over(1).eps(eps)).unwrap_err();
        assert!(error.to_string().contains("eps"), "{error}");
    }
    let [short, tall] = [&[2][..], &[4, 1, 3]].map(|shape| gpu.ones(shape, F32).unwrap());
    for norm in [Norm::over(1).scale(&short), Norm::over(1).shift(&tall)] {
        assert!(matches!(x.standardize(norm), Err(Error::Incompatible { .. })));
    }
    for name in ROW_MAPS {
        assert_eq!(gpu.request(name).operand(&empty).run().unwrap().shape(), [2, 0]);
    }
    assert_same(empty.logsumexp(1), &[f64::NEG_INFINITY; 2]);
}

#[test]
fn summaries_take_a_mask_and_groups() {
    for gpu in both_kinds() {
        let x = gpu.vector(&[1.0, 7.0, f32::NAN, 3.0, 5.0]);
        let over = || Reduce::over(0).by(gpu.vector(&[0, 2, 0, 0, 0]), 3).mask(!x.is_nan());
        let (summary, nan) = (x.summary(over()).unwrap(), f64::NAN);
        let parts = [summary.count(), summary.mean(), summary.std(), summary.min(), summary.max()];
        let expected =
            [[3.0, 0.0, 1.0], [3.0, nan, 7.0], [2.0, nan, nan], [1.0, nan, 7.0], [5.0, nan, 7.0]];
        parts
            .into_iter()
            .zip(expected)
            .for_each(|(part, expected)| assert_same(Ok(part.clone()), &expected));
        assert_same(x.min_max(over()).map(|both| both.1), &expected[4]);
        let first = [1.0, 3.0, 5.0].map(f64::exp).iter().sum::<f64>().ln();
        assert_close(x.logsumexp(over()), &[first, f64::NEG_INFINITY, 7.0]);
    }
}

#[test]
fn a_derivative_is_one_more_dispatch_and_can_be_differentiated_in_turn() {
    let gpu = gpu();
    let (x, direction) = (gpu.vector(&[0.0, 3f32.ln()]), gpu.vector(&[1.0f32, 0.0]));
    let before = gpu.counters();
    let slopes = jvp(&x, &direction, |x| x.softmax(0)).map(|both| both.1);
    assert_eq!((gpu.counters() - before).dispatches, 2);
    assert_close(slopes, &[0.1875, -0.1875]);
    // The second derivative of ln p0 by x0 is -p0 p1.
    let gradient = |x: Array| grad(&x, |x| x.log_softmax(0)?.index(0, 0));
    assert_close(jvp(&x, &direction, gradient).map(|both| both.1), &[-0.1875, 0.1875]);
}

#[test]
fn the_shares_of_a_running_logarithm_survive_an_offset() {
    let x = gpu().vector(&[-INF, 0.0, 1e8, 1e8, -INF, 1e8]);
    let third = 1.0 / 3.0;
    assert_close(
        grad(&x, |x| x.logcumsumexp(0)?.index(0, -1)),
        &[0.0, 0.0, third, third, 0.0, third],
    );
}

#[test]
fn the_gradients_of_a_layer_come_from_one_pass_and_agree_with_the_forward_mode() {
    for (gpu, name) in
        both_kinds().iter().flat_map(|gpu| ["standardize", "rms_norm"].map(|name| (gpu, name)))
    {
        let shaped = |shape: &[usize], offset| {
            noise(gpu, [1, shape.iter().product()], offset).reshape(shape).unwrap()
        };
        let shapes = [&[3, 23, 2, 301][..], &[2, 301], &[1, 2, 301]];
        let [inputs, tangents] =
            [1000.0, -10.0].map(|offset| shapes.map(|shape| shaped(shape, offset)));
        let layer = |inputs: Vec<Array>| {
            inputs
                .iter()
                .fold(gpu.request(name).reduce([2, 3]), |request, input| request.operand(input))
                .run()
        };
        let (seed, pullback) = (shaped(shapes[0], -5.0), vjp(&inputs[..], layer).unwrap().1);
        let before = gpu.counters();
        let gradients = pullback.apply(&seed).unwrap();
        assert!((gpu.counters() - before).allocated_bytes < 6 * seed.len() as u64);
        for (at, gradient) in gradients.iter().enumerate() {
            let alone = |input| layer([&inputs[..at], &[input], &inputs[at + 1..]].concat());
            let pushed = jvp(&inputs[at], &tangents[at], alone).unwrap().1;
            let dot = |a: &Array, b: &Array| {
                floats(a).iter().zip(floats(b)).map(|(a, b)| a * b).sum::<f64>()
            };
            let (forward, backward) = (dot(&pushed, &seed), dot(gradient, &tangents[at]));
            assert_eq!(gradient.shape(), shapes[at]);
            assert!(
                (forward - backward).abs() < 1e-4 * forward.abs(),
                "{name} {at}: {forward} {backward}"
            );
        }
    }
}

/// Keeps the bits of each element that no other in its row cancels.
struct OddBits;

const PARITY: &str = "#version 450
#include <vkarray/accumulator.glsl>
struct State { uint parity; };
State start() { return State(0u); }
void add(inout State state, const Bits x) { state.parity ^= x.x; }
void merge(inout State state, const State other) { state.parity ^= other.parity; }
Bits finish(const State state, const uint result) { return Bits(state.parity, 0); }
#include <vkarray/skeletons.glsl>
";

impl Operation for OddBits {
    fn name(&self) -> &str {
        "odd_bits"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).over_axes(-1)
    }

    fn result(&self, input: &Input, _: &Options) -> Result<(Vec<usize>, DType)> {
        Ok((input.shape().to_vec(), U32))
    }
}

#[test]
fn an_extension_gets_every_way_from_an_accumulator_and_a_function() {
    let (gpu, shader) = (gpu(), shader(PARITY));
    gpu.configure(|registry| {
        registry.add_operation(OddBits)?;
        add_row_map(registry, "odd_bits", move |call| {
            Ok(RowMap::of(
                Accumulator::new(shader, U32, U32),
                call.input().clone(),
                &functions::BIT_AND,
            ))
        })
    })
    .unwrap();
    let words: Vec<u32> = (1..=9 * 13u32).map(|at| at.wrapping_mul(0x9e37_79b9)).collect();
    let of_row = |row: &[u32]| {
        row.iter().map(|x| x & row.iter().fold(0, |a, b| a ^ b)).map(f64::from).collect::<Vec<_>>()
    };
    let expected: Vec<_> = words.chunks(13).flat_map(of_row).collect();
    let request = gpu.request("odd_bits").operand(gpu.array(&words, [9, 13]).unwrap());
    assert_eq!(gpu.algorithms("odd_bits").len(), 5);
    for way in gpu.algorithms("odd_bits") {
        assert_same(request.clone().algorithm(&way).run(), &expected);
    }
}
