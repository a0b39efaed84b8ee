//! The dispatcher's choices, pins and explanations.

use crate::support::{both_kinds, gpu, read, restricted};
use std::collections::BTreeSet;
use vkarray::extend::{Algorithm, Call, Encoder, Score, Statistic, Suitability, Walk};
use vkarray::{Accuracy, DType, Decision, Error, Expr, Reduce, Request, Result, Slice};

fn chosen(request: Request<'_>) -> String {
    request.explain().unwrap().into_choice().unwrap()
}

#[test]
fn every_reduction_candidate_is_chosen_for_some_call() {
    let devices = both_kinds();
    for operation in ["sum", "mean", "var", "std", "max"] {
        let mut winners = BTreeSet::new();
        for gpu in &devices {
            let zeros = |shape: &[usize]| gpu.zeros(shape, DType::F32).unwrap();
            let calls = [
                (zeros(&[5000]), vec![0]),
                (zeros(&[100, 100]), vec![1]),
                (zeros(&[100, 100]), vec![0]),
                (zeros(&[600, 600]), vec![0]),
                (zeros(&[600, 2000]), vec![0]),
                (zeros(&[5000, 3]), vec![1]),
                (zeros(&[5000, 3]), vec![0]),
                (zeros(&[5000]).slice(0, Slice::from(..).step(2)).unwrap(), vec![0]),
                (gpu.splat(1, [5000], DType::F32).unwrap(), vec![0]),
            ];
            for (x, axes) in calls {
                let request = |level| {
                    gpu.request(operation)
                        .operand(&x)
                        .reduce(Reduce::over(&axes[..]).accuracy(level))
                };
                let about_mean = Reduce::over(&axes[..])
                    .mean(&x.mean(Reduce::over(&axes[..]).keepdims()).unwrap());
                let about_mean = gpu
                    .request(operation)
                    .operand(&x)
                    .reduce(about_mean.accuracy(Accuracy::Compensated));
                winners.extend(about_mean.explain().and_then(|found| found.into_choice()));
                winners.insert(chosen(request(Accuracy::Fast)));
                winners.extend([Accuracy::Compensated, Accuracy::Exact].map(request).map(chosen));
            }
            let (x, keys) = (zeros(&[5000]), gpu.zeros([5000], DType::U32).unwrap());
            let mut choose = |reduce| {
                winners.extend(
                    gpu.request(operation)
                        .operand(&x)
                        .reduce(reduce)
                        .explain()
                        .and_then(|found| found.into_choice()),
                )
            };
            choose(Reduce::all().weights(&keys));
            for (groups, level) in itertools::iproduct!(
                [2, 200, 2000],
                [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact]
            ) {
                choose(Reduce::over(0).by(&keys, groups).accuracy(level));
            }
            for ([length, ranges], level) in itertools::iproduct!(
                [[100, 9], [5000, 500], [5000, 1]],
                [Accuracy::Fast, Accuracy::Compensated, Accuracy::Exact]
            ) {
                let ends = keys.slice(0, Slice::of(..ranges)).unwrap();
                let request = gpu
                    .request(operation)
                    .operand(zeros(&[length]))
                    .reduce(Reduce::over(0).within(&ends, &ends).accuracy(level));
                winners.insert(chosen(request));
            }
        }
        // Whether the scores choose streams depends on the driver and the processor. `src/ops/tests.rs` tries both ways.
        let has_streams = winners.iter().any(|name| name.ends_with("streams"));
        // Only a profile chooses these.
        let is_untried = |name: &String| {
            name.ends_with("subgroup-tree")
                || (name.ends_with("streams") && !has_streams)
                || ["exact-groups-masks", "exact-groups-sorted"].contains(&&**name)
                || (["exact-bands", "exact-streams"].contains(&&**name)
                    && ["var", "std"].contains(&operation))
        };
        let all = devices[0].algorithms(operation).into_iter();
        assert_eq!(winners, all.filter(|name| !is_untried(name)).collect());
    }
}

#[test]
fn elementwise_candidates_follow_the_operands_and_the_device() {
    for (gpu, shape) in both_kinds().iter().zip(["narrow", "wide"]) {
        let x = gpu.ones([8, 8], DType::F32).unwrap();
        let (single, splat) =
            (gpu.ones([1], DType::F32).unwrap(), gpu.splat(2, [8, 8], DType::F32).unwrap());
        let choice = |expr: Expr| expr.explain().unwrap().into_choice().unwrap();
        for scalar in [Expr::from(2.0), (&single).into(), (&splat).into()] {
            assert_eq!(choice(&x * &scalar), format!("scalar-broadcast-{shape}"));
            assert_eq!(choice(scalar / &x), format!("scalar-broadcast-{shape}"));
        }
        assert_eq!(choice(&x + x.copy().unwrap()), format!("broadcast-{shape}"));
        assert_eq!(choice(&x + x.transpose()), format!("broadcast-{shape}"));
        assert_eq!(choice(&splat + 1.0), "virtual");
        assert_eq!(gpu.algorithms("add").len(), 7);
    }
}

#[test]
fn virtual_input_takes_constant_time_and_stays_virtual() {
    let gpu = gpu();
    let huge = gpu.splat(2.25, [1 << 20, 1 << 30], DType::F32).unwrap();
    let before = gpu.counters();
    let roots = (huge.sqrt() + 0.5).eval().unwrap();
    let sums = roots.sum(1).unwrap();
    let used = gpu.counters() - before;
    assert_eq!((used.dispatches, used.allocated_bytes), (2, 8));
    assert!(roots.layout().is_virtual() && sums.layout().is_virtual());
    assert_eq!(read::<f32>(sums.index(0, 12345)), [2f32.powi(31)]);
    assert_eq!(read::<f32>(huge.mean(..)), [2.25]);
    assert_eq!(read::<f32>(huge.var(..)), [0.0]);
}

#[test]
fn one_step_is_its_own_operation_and_several_are_a_map() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0]);
    assert!((&x * 2.0).explain().unwrap().to_string().starts_with("mul of f32 [2]"));
    assert!((&x * 2.0 + 1.0).explain().unwrap().to_string().starts_with("map of f32 [2]"));
}

#[test]
fn a_pinned_step_is_cut_out_and_run_alone() {
    let gpu = gpu();
    let x = gpu.vector(&[3.0f32, 8.0]);
    let dispatches = || {
        let before = gpu.counters();
        assert_eq!(read::<f32>(((&x + 1.0).sqrt() * 2.0).sum(..)), [10.0]);
        (gpu.counters() - before).dispatches
    };
    assert_eq!(dispatches(), 1);
    gpu.configure(|registry| registry.pin("sqrt", "broadcast-wide")).unwrap();
    assert_eq!(dispatches(), 3);
    let explanation = x.sqrt().explain().unwrap();
    assert_eq!(
        (explanation.chosen(), explanation.decision()),
        (Some("broadcast-wide"), Decision::Pin)
    );
    gpu.configure(|registry| registry.unpin("sqrt")).unwrap();
    assert_eq!(dispatches(), 1);
}

#[test]
fn an_explanation_gives_every_score_and_reason_and_runs_nothing() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32; 100]);
    let before = gpu.counters();
    let explanation = gpu.request("var").operand(x.sqrt()).explain().unwrap();
    assert_eq!(gpu.counters(), before);
    assert_eq!(explanation.candidates().count(), gpu.algorithms("var").len());
    let text = explanation.to_string();
    assert!(text.contains("* whole-") && text.contains("very good"), "{text}");
    assert!(text.contains("unsuitable: operand 0 is not virtual"), "{text}");
}

/// Takes stored, one-dimensional input only.
struct Plain;

impl Algorithm for Plain {
    fn name(&self) -> &str {
        "plain"
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        call.validate().rank(1).contiguous().score(Score::VeryGood)
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        assert!(call.input().as_operand().is_some());
        encoder.reduce(call, &Statistic::Sum.accumulator(call), Walk::new(1))
    }
}

#[test]
fn the_last_registered_wins_a_tie_and_gets_its_operand_evaluated() {
    let gpu = gpu();
    gpu.configure(|registry| registry.add_algorithm("sum", Plain)).unwrap();
    let x = gpu.vector(&[1.0f32, 2.0]);
    let request =
        gpu.request("sum").operand(&x * 3.0 + x.slice(0, Slice::from(..).step(-1)).unwrap());
    assert_eq!(chosen(request.clone()), "plain");
    assert_eq!(read::<f32>(request.run()), [12.0]);
    // It promises no more than `Fast`.
    assert!(
        chosen(request.reduce(Reduce::all().accuracy(Accuracy::Compensated)))
            .starts_with("compensated")
    );
    assert!(matches!(
        gpu.configure(|registry| registry.add_algorithm("sum", Plain)),
        Err(Error::DuplicateName { .. })
    ));
}

#[test]
fn warm_calls_allocate_nothing_and_are_batched() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32; 1000]);
    let round = || {
        let before = gpu.counters();
        let y = (0..200).fold(x.clone(), |y, _| (y + 1.0).eval().unwrap());
        assert_eq!(read::<f32>(y.mean(..)), [201.0]);
        gpu.counters() - before
    };
    round();
    let warm = round();
    assert_eq!((warm.dispatches, warm.device_allocations, warm.pipelines), (201, 0, 0));
    assert!(warm.submissions <= 5, "{warm:?}");
}

#[test]
fn independent_calls_get_no_barrier_between_them() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32; 100]);
    gpu.sync().unwrap();
    let before = gpu.counters();
    let results: Vec<_> = (0..5).map(|k| (&x * k).eval().unwrap()).collect();
    assert_eq!((gpu.counters() - before).barriers, 0);
    results[3].sum(..).unwrap();
    assert_eq!((gpu.counters() - before).barriers, 1);
}

#[test]
fn forced_staging_stages_both_ways() {
    let gpu = restricted(|r| r.staged_transfers());
    let values: Vec<u32> = (0..5_000_000).collect();
    assert!(gpu.vector(&values).to_vec::<u32>().unwrap() == values);
    assert_eq!(gpu.counters().staged_bytes, 40_000_000);
}

#[test]
fn a_strategy_is_registered_once_and_a_pin_spells_its_level_and_shape() {
    let gpu = gpu();
    let registry = gpu.registry();
    let strategies = registry.algorithms("sum").unwrap();
    assert!(strategies.len() <= 17, "{strategies:?}");
    let sum = gpu.request("sum").operand(gpu.ones([50, 70], DType::F32).unwrap()).reduce(0);
    let pinned = |request: &vkarray::Request<'_>, pin: &str| {
        let request = request.clone().algorithm(pin);
        assert_eq!(read::<f32>(request.run()), [50.0; 70]);
        request.explain().unwrap().into_choice().unwrap()
    };
    for pin in ["columns-wide", "compensated-columns-narrow", "exact-columns-wide"] {
        assert!(!strategies.contains(&pin));
        assert_eq!(pinned(&sum, pin), pin);
    }
    assert!(pinned(&sum, "columns").starts_with("columns-"));
    let exact = sum.accuracy(vkarray::Accuracy::Exact);
    assert!(pinned(&exact, "columns").starts_with("exact-columns-"));
}

#[test]
fn scalar_broadcast_computes_costly_steps_on_scalars_once_and_keeps_the_bits() {
    let gpu = gpu();
    let dispatches = |request: &vkarray::Request<'_>| crate::support::plan(request).dispatches();
    for dtype in [DType::F32, DType::F16] {
        let x = gpu.linspace(-3.0, 3.0, 1 << 18, dtype).unwrap();
        let (time, rate) = (gpu.full(7, [], dtype).unwrap(), gpu.full(0.9, [1], dtype).unwrap());
        let step = |x: &vkarray::Array| x / (1 - rate.pow(&time)) + time.cos() * x;
        let pinned = |x, strategy: &str| {
            gpu.request("map").operand(step(x)).algorithm(format!("{strategy}-narrow"))
        };
        let (hoisting, plain) = (pinned(&x, "scalar-broadcast"), pinned(&x, "broadcast"));
        assert_eq!((dispatches(&hoisting), dispatches(&plain)), (3, 1));
        assert!(hoisting.run().unwrap().to_bytes() == plain.run().unwrap().to_bytes());
        let few = x.slice(0, ..100).unwrap();
        assert_eq!(dispatches(&pinned(&few, "scalar-broadcast")), 1);
    }
}
