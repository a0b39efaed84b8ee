//! Algorithms with axes of variants: pinned, searched and benchmarked. Times come from an injected clock.

use crate::device::kernels::named::kernel;
use crate::support::{Gpu, gpu, read, restricted};
use std::time::Duration;
use vkarray::DType::F32;
use vkarray::extend::{AlgorithmBuilder, Family, Score, Statistic, Variant, Walk};
use vkarray::tune::{Calls, Candidate, Profile, Tuner};
use vkarray::{Error, Request};

/// Adds to `neg` an algorithm whose variant with a workgroup of 4 is wrong.
fn negating(gpu: &Gpu) -> Request<'_> {
    let kernel = kernel("grid_1d", "layout(local_size_x = 8, local_size_x_id = 0) in; VKA_INPUT(float, x); VKA_OUTPUT(float, y);
        void main() { vka_set(y, vka_invocation(), vka_at(x, vka_invocation()) * (gl_WorkGroupSize.x == 4 ? 1.0 : -1.0)); }");
    let family = Family::new().axis("local_size_x", [2, 4, 8, 256]);
    let algorithm = || {
        AlgorithmBuilder::new("mine")
            .suitability(|_| Ok(Score::Bad))
            .variants(family.variants()?)
            .launching(kernel.clone())
    };
    gpu.configure(|registry| registry.add_algorithm("neg", algorithm()?)).unwrap();
    gpu.request("neg").operand(gpu.vector(&[1.0f32, 2.0, 3.0]))
}

#[test]
fn a_variant_is_pinned_by_its_name_if_it_is_listed_and_the_device_can_run_it() {
    let gpu = restricted(|r| r.max_group_size(128));
    let request = negating(&gpu);
    assert_eq!(
        read::<f32>(request.clone().algorithm("mine local_size_x=2").run()),
        [-1.0, -2.0, -3.0]
    );
    gpu.configure(|registry| registry.pin("neg", "mine local_size_x=4")).unwrap();
    assert_eq!(read::<f32>(request.run()), [1.0, 2.0, 3.0]);
    assert!(request.explain().unwrap().to_string().ends_with("chosen by pin: mine local_size_x=4"));
    for (pin, words) in [
        (
            "mine local_size_x=3",
            "each of which has a value on each of the axes local_size_x = 2, 4, 8, 256",
        ),
        ("mine local_size_x=256", "its workgroup is [256, 1, 1]"),
        (
            "broadcast ROWS=2",
            "each of which has a value on each of the axes doublings = -2, 2; group = ",
        ),
    ] {
        let error = request.clone().algorithm(pin).run().unwrap_err();
        assert!(
            matches!(&error, Error::UnsuitableAlgorithm { reason, .. } if reason.contains(words)),
            "{error}"
        );
    }
    let of_a_walk = request.algorithm("broadcast-wide group=64").explain().unwrap();
    assert_eq!(of_a_walk.plan().unwrap().group_size(), 64);
}

#[test]
fn a_wrong_variant_is_never_timed_and_one_beyond_the_device_is_left_out() {
    let gpu = restricted(|r| r.max_group_size(128));
    let request = negating(&gpu);
    let clock = |own: &Candidate, _| {
        assert_ne!(own.variant.value("local_size_x"), Some(4));
        // Its default is the slowest of all, and one of its variants the fastest.
        Duration::from_millis(if own.algorithm != "mine" {
            5
        } else if own.variant == Variant::default() {
            99
        } else {
            1
        })
    };
    let outcome = Tuner::new(&gpu)
        .budget(Duration::MAX)
        .clock(clock)
        .run(&Calls::of(&request).unwrap())
        .unwrap();
    let rejected: Vec<_> = outcome.rejected.iter().map(ToString::to_string).collect();
    assert!(
        matches!(&rejected[..], [only] if only.starts_with("neg/mine local_size_x=4 is wrong")),
        "{rejected:?}"
    );
    outcome.profile.load(&gpu);
    assert!(
        request.explain().unwrap().to_string().ends_with("chosen by profile: mine local_size_x=2")
    );

    let benchmark = request.benchmark().unwrap();
    let own = benchmark.measurements().iter().filter(|own| own.timing.algorithm == "mine");
    let mut shown: Vec<_> =
        own.map(|own| (own.timing.variant.value("local_size_x"), own.problem.is_some())).collect();
    shown.sort_unstable();
    assert_eq!(shown, [(None, false), (Some(2), false), (Some(4), true)]);
}

#[test]
fn a_family_of_hundreds_is_searched_and_its_winner_stored_by_name() {
    let gpu = gpu();
    // Each variant has a plan of its own, in the size of its scratch, and all share one pipeline.
    let family = ["a", "b", "c", "d"]
        .into_iter()
        .fold(Family::new(), |family, axis| family.axis(axis, 0..5));
    let algorithm = || {
        let variants = AlgorithmBuilder::new("many")
            .suitability(|_| Ok(Score::Bad))
            .variants(family.variants().unwrap());
        let prepared = variants.prepare(|preparation| {
            let number =
                preparation.call().variant().values().fold(1, |all, (_, value)| 5 * all + value);
            preparation.dense_output().and(preparation.scratch(32 * number as u64))
        });
        prepared.record(|call, encoder| {
            encoder.reduce(call, &Statistic::Sum.accumulator(call), Walk::new(4))
        })
    };
    gpu.configure(|registry| registry.add_algorithm("sum", algorithm())).unwrap();
    let request = gpu.request("sum").operand(gpu.ones([64], F32).unwrap());
    let clock = |own: &Candidate, _| {
        let off = [("a", 3), ("b", 0), ("c", 4), ("d", 1)]
            .map(|(axis, best)| own.variant.value(axis).map_or(9, |value| value.abs_diff(best)));
        Duration::from_millis(1 + off.iter().sum::<u64>())
    };
    let outcome = Tuner::new(&gpu)
        .budget(Duration::MAX)
        .clock(clock)
        .run(&Calls::of(&request).unwrap())
        .unwrap();
    let json = outcome.profile.to_json();
    assert!(
        (20..100).contains(&json.matches(r#""values""#).count()) && json.contains(r#""version":3"#),
        "{json}"
    );
    Profile::from_json(&json).unwrap().load(&gpu);
    assert_eq!(request.explain().unwrap().variant().to_string(), " a=3 b=0 c=4 d=1");
}

#[test]
fn the_stored_sample_with_named_values_opens_whole() {
    const VERSION_3: &str = include_str!("../../samples/profile-v3.json");
    let profile = Profile::from_json(VERSION_3).unwrap();
    assert_eq!(profile.to_json(), VERSION_3);
    let class = profile.classes().next().unwrap();
    assert_eq!(class.winner().unwrap().variant.to_string(), " COLUMNS=4 ROWS=4 local_size_x=8");
    assert!(class.log2_batch == 2 && class.device.ends_with("on Sample processor"));
}

#[test]
fn a_family_that_makes_no_sense_is_refused() {
    let rows = || Family::new().axis("ROWS", [1, 2]);
    for (family, words) in [
        (rows().axis("ROWS", [3]), "`ROWS` is named twice"),
        (rows().axis("two words", [3]), "not by one word"),
        (rows().only(["COLUMNS"], |_| true), "`COLUMNS`, which is no axis"),
        (rows().only(["ROWS"], |[rows]| rows > 2), "no combination"),
        (rows().axis("endless", 0i64..), "above the limit of 65536"),
    ] {
        let error = family.variants().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
