//! Timing one call. Nothing here depends on what the times are.

use super::tuning::idle;
use crate::support::{gpu, read};
use vkarray::DType::{F32, I32};
use vkarray::Error;
use vkarray::extend::Score;
use vkarray::tune::{Calls, Floor};

#[test]
fn each_distinct_candidate_is_checked_and_timed_once() {
    let gpu = gpu();
    gpu.configure(|registry| registry.add_algorithm("mul", idle(Score::Terrible))).unwrap();
    let x = gpu.full(3, [300, 30], I32).unwrap();
    let request = gpu.request("mul").operand(&x).operand(2);
    let (benchmark, explanation) = (request.benchmark().unwrap(), request.explain().unwrap());
    let [right @ .., wrong] = benchmark.measurements() else { panic!("{benchmark}") };
    assert!(wrong.timing.algorithm == "idle" && wrong.timing.time.is_none(), "{benchmark}");
    assert!(benchmark.to_string().contains(wrong.problem.as_ref().unwrap()));

    assert!(right.is_sorted_by_key(|measurement| measurement.timing.time));
    let (right, variants): (Vec<_>, Vec<_>) =
        right.iter().partition(|own| own.timing.variant.values().count() == 0);
    assert_eq!(right.len() + 1, explanation.distinct().count(), "{benchmark}");
    assert!(
        !variants.is_empty()
            && variants.iter().all(|own| explanation.chosen() == Some(&own.timing.algorithm)),
        "{benchmark}"
    );
    for measurement in right {
        let bytes = measurement.gigabytes_per_second.unwrap()
            * measurement.timing.time.unwrap().as_nanos() as f64;
        assert_eq!((bytes.round(), measurement.twins.len()), (2.0 * 4.0 * 9000.0, 1));
        assert!(measurement.floor_ratio.unwrap() > 0.0 && measurement.problem.is_none());
        assert_eq!(
            measurement.is_chosen,
            explanation.chosen() == Some(&measurement.timing.algorithm)
        );
    }
    assert_eq!(x.to_vec::<i32>().unwrap(), [3; 9000]);

    let pinned = request.clone().algorithm("broadcast-wide").benchmark().unwrap();
    assert!(matches!(pinned.measurements(), [only] if only.is_chosen), "{pinned}");
    let refused = request.algorithm("virtual").benchmark();
    assert!(matches!(refused, Err(Error::UnsuitableAlgorithm { .. })));
    let of_numbers = gpu.request("add").operand(1).operand(2).benchmark();
    assert!(of_numbers.unwrap_err().to_string().contains("virtual cannot be timed"));
}

#[test]
fn a_request_is_a_call_to_tune_without_running() {
    let gpu = gpu();
    let (x, before) = (gpu.vector(&[1.0f32; 100]), gpu.counters().dispatches);
    assert_eq!(Calls::of(&gpu.request("sum").operand(&x)).unwrap().len(), 1);
    gpu.sync().unwrap();
    assert_eq!(gpu.counters().dispatches, before);
    let of_nothing_stored = gpu.request("sum").operand(gpu.splat(1, [9], F32).unwrap());
    let huge = gpu.request("neg").operand(x.broadcast_to([1 << 40, 100]).unwrap());
    assert!(matches!(Calls::of(&huge), Err(Error::TooLarge { .. })));
    assert!(matches!(huge.benchmark(), Err(Error::TooLarge { .. })));
    assert!(Calls::of(&of_nothing_stored).unwrap_err().to_string().contains("no class"));
}

#[test]
fn the_floors_move_every_element_and_refuse_what_they_would_overrun() {
    let gpu = gpu();
    let values: Vec<_> = (0..3 * Floor::GRAIN).map(|index| (index % 61) as f32).collect();
    let x = gpu.vector(&values);
    let sums = read::<f32>(Floor::reading(&x).unwrap().run());
    assert_eq!(sums.iter().sum::<f32>(), values.iter().sum::<f32>());
    let doubled = read::<f32>(Floor::mapping(&x).unwrap().run());
    assert!(doubled.into_iter().eq(values.iter().map(|value| 2.0 * value)));

    let grain = Floor::GRAIN as isize;
    let others = [x.slice(0, 1..), x.slice(0, grain..), x.slice(0, ..0), x.cast(I32).eval()];
    for other in others.into_iter().chain([gpu.splat(1, [Floor::GRAIN], F32)]) {
        assert!(Floor::reading(&other.unwrap()).unwrap_err().to_string().contains("a multiple of"));
    }
}
