//! The general operations and the algorithm for `sub`: checked, differentiated and tuned.

mod support;

use std::time::Duration;
use support::validated;
use vkarray::DType::{F16, F32, I32};
use vkarray::autodiff::grad;
use vkarray::conformance::{Check, RuleCheck};
use vkarray::tune::{Calls, Candidate, Profile, Tuner};
use vkarray::{Context, Decision, Request, Restrictions};

/// So small that calls are split, and expressions cut.
fn tiny() -> Restrictions {
    Restrictions::new().max_binding_range(4096).max_bindings(4).max_groups(3)
}

fn passes(check: Check, gpu: &Context) {
    check.run(gpu).unwrap_or_else(|failure| panic!("{failure}"));
}

/// Tunes `request` with a clock that favours `algorithm`, which must then be right and be chosen.
fn assert_tunes_to(gpu: &Context, request: &Request<'_>, algorithm: &str) {
    let (_, calls) = Calls::watch(gpu, || gpu.warm_up(|| request.run_all())).unwrap();
    let clock = |candidate: &Candidate, _| {
        Duration::from_millis(if candidate.algorithm == algorithm { 1 } else { 9 })
    };
    let outcome = Tuner::new(gpu).clock(clock).run(&calls).unwrap();
    assert!(outcome.rejected.is_empty() && outcome.skipped == 0, "{outcome:?}");
    Profile::from_json(&outcome.profile.to_json()).unwrap().load(gpu);
    let explanation = request.explain().unwrap();
    assert_eq!(explanation.chosen(), Some(algorithm));
    assert_eq!(explanation.timings()[0].algorithm, algorithm);
}

#[test]
fn p_norm_passes_the_kit_with_every_skeleton_and_split() {
    validated(tiny(), |gpu| passes(Check::new("p_norm").dtypes(&[F32, F16]).cases(2), gpu));
}

#[test]
fn p_norm_has_a_gradient_for_both_inputs() {
    validated(Restrictions::new(), |gpu| {
        assert!(RuleCheck::new("p_norm").cases(4).run(gpu).unwrap() > 10);
        let (x, w) =
            (gpu.array(&[3.0f32, -2.0], [2]).unwrap(), gpu.array(&[1.0f32, 4.0], [2]).unwrap());
        let gradients = grad([&x, &w], |[x, w]| gpu.request("p_norm").operand(x).operand(w).run());
        for (gradient, expected) in gradients.unwrap().iter().zip([[0.6, -1.6], [0.9, 0.4]]) {
            let actual = gradient.to_vec::<f32>().unwrap();
            assert!(actual.iter().zip(expected).all(|(a, e)| (a - e).abs() < 1e-5), "{actual:?}");
        }
    });
}

#[test]
fn running_max_passes_the_kit() {
    validated(tiny(), |gpu| passes(Check::new("running_max").dtypes(&[F32, I32]).cases(12), gpu));
}

#[test]
fn running_max_stores_no_expression_and_takes_a_line_of_any_length() {
    validated(Restrictions::new(), |gpu| {
        let x = gpu.arange(0, 100_000, 1, F32).unwrap();
        let before = gpu.counters();
        let results = gpu.request("running_max").operand(&x % 70_001).run_all().unwrap();
        assert_eq!((gpu.counters() - before).allocations, 2);
        let expected = || (0..100_000).map(|index: i64| index.min(70_000));
        assert!(results[0].to_vec::<f32>().unwrap().into_iter().eq(expected().map(|x| x as f32)));
        assert!(results[1].to_vec::<i64>().unwrap().into_iter().eq(expected()));
    });
}

#[test]
fn sub_takes_its_number_on_either_side() {
    validated(Restrictions::new(), |gpu| {
        let x = gpu.array(&[1.0f32, 2.0, 3.0], [3]).unwrap();
        for (difference, expected) in [(10 - &x, [9.0, 8.0, 7.0]), (&x - 10, [-9.0, -8.0, -7.0])] {
            assert_eq!(difference.explain().unwrap().chosen(), Some("either-side"));
            assert_eq!(difference.eval().unwrap().to_vec::<f32>().unwrap(), expected);
        }
        passes(Check::new("sub").algorithm("either-side").dtypes(&[F32]).cases(30), gpu);
    });
}

#[test]
fn each_is_tuned() {
    validated(Restrictions::new(), |gpu| {
        let x = gpu.ones([40, 100], F32).unwrap();
        let norms = gpu.request("p_norm").operand(&x).operand(0.5).parameter("p", 3).axis(1);
        assert_tunes_to(gpu, &norms, "strided-wide");
        assert_eq!(norms.explain().unwrap().decision(), Decision::Profile);
        assert_tunes_to(gpu, &gpu.request("running_max").operand(&x * 2).axis(0), "by-lines");
        assert_tunes_to(gpu, &gpu.request("sub").operand(10).operand(&x), "either-side");
        assert_tunes_to(gpu, &gpu.request("sum").operand(&x).axis(1), "subgroup");
    });
}
