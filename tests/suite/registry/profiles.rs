//! Where a profile is used and where it is not, and what the sweeps cover. Times come from an injected clock.

use super::tuning::{choice, local_sample, modest, sum_of, tune, without_processor};
use crate::support::{Gpu, gpu};
use std::collections::HashMap;
use std::time::Duration;
use vkarray::tune::{Calls, Candidate, Profile, Tuner};
use vkarray::{DType, Decision, DeviceKind, Error, Request, Restrictions};

fn with_modest() -> Gpu {
    let gpu = gpu();
    gpu.configure(|registry| registry.add_algorithm("sum", modest("modest", 1))).unwrap();
    gpu
}

/// A profile of sums of these lengths. For each, `modest` takes the given percentage of the others' time.
fn profile_of_sums(gpu: &Gpu, sums: &[(usize, u64)]) -> Profile {
    let mut profile = Profile::default();
    for &(len, percent) in sums {
        let clock = |own: &Candidate, _| {
            Duration::from_micros(10 * if own.algorithm == "modest" { percent } else { 100 })
        };
        let calls = Calls::of(&sum_of(gpu, len)).unwrap();
        profile.merge(Tuner::new(gpu).clock(clock).run(&calls).unwrap().profile);
    }
    profile
}

fn is_modest(gpu: &Gpu, len: usize) -> bool {
    choice(&sum_of(gpu, len)).0 == "modest"
}

#[test]
fn an_untimed_class_follows_its_neighbours_only_if_they_agree() {
    let gpu = with_modest();
    // Whether `modest` runs between the two lengths, and two doublings beyond them.
    for (sums, expected) in [
        (&[(64, 50)][..], [false, false]),
        (&[(64, 50), (1024, 150)], [false, false]),
        (&[(64, 150), (1024, 70)], [false, false]),
        (&[(64, 80), (1024, 80)], [true, false]),
        (&[(64, 50), (1024, 50)], [true, true]),
    ] {
        profile_of_sums(&gpu, sums).load(&gpu);
        assert_eq!([256, 4096].map(|len| is_modest(&gpu, len)), expected, "{sums:?}");
        for &(len, percent) in sums {
            assert_eq!(is_modest(&gpu, len), percent < 100, "{sums:?}");
        }
    }
    let shown = sum_of(&gpu, 256).explain().unwrap().to_string();
    assert!(shown.contains("2 classes around this one decide"), "{shown}");
}

#[test]
fn a_call_that_runs_other_code_neither_follows_nor_spoils_the_timings_of_another_kind() {
    let gpu = gpu();
    let var = |len: usize| gpu.request("var").operand(gpu.ones([len], DType::F32).unwrap());
    let about_mean = var(256).input("mean", gpu.ones([], DType::F32).unwrap());
    let other = if choice(&var(64)).0.ends_with("wide") { "whole-narrow" } else { "whole-wide" };
    let profile =
        tune(&gpu, || var(128).run().and(var(512).run()), |own| own.algorithm == other).profile;
    let is_steered = |request: &Request<'_>| request.explain().unwrap().is_changed_by_profile();
    assert_eq!([&about_mean, &var(256)].map(is_steered), [false, true]);
    profile.load(&gpu);
    assert_eq!([&var(256), &about_mean].map(is_steered), [true, false]);
}

#[test]
fn one_tuned_product_steers_neither_a_longer_one_nor_a_batch() {
    let gpu = gpu();
    let product = |batch: usize, inner: usize| -> Request<'_> {
        let ones = |rows, columns| gpu.ones([batch, rows, columns], DType::F32).unwrap();
        gpu.request("matmul").operand(ones(40, inner)).operand(ones(inner, 40))
    };
    let usual = choice(&product(1, 2)).0;
    let is_other =
        |own: &Candidate| own.algorithm != usual && own.variant.values().next().is_none();
    tune(&gpu, || product(1, 2).run(), is_other);
    assert!(product(1, 2).explain().unwrap().is_changed_by_profile());
    for (batch, inner) in [(1, 16), (8, 2)] {
        assert_eq!(choice(&product(batch, inner)).1, Decision::Score);
    }
}

#[test]
fn a_candidate_that_was_only_lucky_at_first_does_not_win() {
    let gpu = with_modest();
    let calls = Calls::of(&sum_of(&gpu, 128)).unwrap();
    // In the first case it drops out of the race after one run. In the second it is lucky in most of the race.
    for (lucky_runs, leader) in [(1, Some("strided-wide")), (4, None)] {
        let mut runs = HashMap::new();
        let clock = |own: &Candidate, _| {
            let run = *runs.entry(format!("{own:?}")).and_modify(|run| *run += 1).or_insert(1);
            Duration::from_millis(match &*own.algorithm {
                "modest" if run <= lucky_runs => 50,
                "modest" => 150,
                name if Some(name) == leader => 10,
                _ => 100,
            })
        };
        Tuner::new(&gpu).clock(clock).run(&calls).unwrap().profile.load(&gpu);
        // Without the leader, the next best would run.
        gpu.configure(|registry| {
            leader.iter().try_for_each(|name| registry.set_enabled("sum", name, false))
        })
        .unwrap();
        assert!(!is_modest(&gpu, 128));
    }
}

#[test]
fn timings_outlive_a_driver_update_with_a_larger_margin_but_not_a_change_of_processor() {
    let gpu = with_modest();
    let json = profile_of_sums(&gpu, &[(64, 50), (4096, 88)]).to_json();
    let version = |version: u32| format!(r#""driver_version":{version}"#);
    let ours = gpu.device().driver_version();
    let older = Profile::from_json(&json.replace(&version(ours), &version(ours ^ 1))).unwrap();
    assert_eq!((older.load(&gpu), is_modest(&gpu, 64)), (0, false));
    let loaded = older.load_across_drivers(&gpu);
    assert_eq!((loaded.classes, loaded.of_other_drivers), (2, 2));
    assert_eq!([64, 4096].map(|len| is_modest(&gpu, len)), [true, false]);
    let shown = sum_of(&gpu, 64).explain().unwrap().to_string();
    assert!(shown.contains("another version of the driver"), "{shown}");

    // A class that this driver has timed too takes its own timings.
    let mut both = profile_of_sums(&gpu, &[(64, 150)]);
    both.merge(older);
    assert_eq!((both.load_across_drivers(&gpu).of_other_drivers, is_modest(&gpu, 64)), (1, false));

    // A CPU driver's timings depend on the processor even while it passes for a GPU.
    let is_cpu = crate::support::builder(|_| Restrictions::new()).build().unwrap().device().kind()
        == DeviceKind::Cpu;
    let classes = |json: &str| Profile::from_json(json).unwrap().load_across_drivers(&gpu).classes;
    assert_eq!(
        classes(&json.replace(r#""processor":""#, r#""processor":"Other "#)),
        if is_cpu { 0 } else { 2 }
    );
    assert_eq!(classes(&without_processor(&json)), 2);
}

#[test]
fn what_a_profile_names_and_the_context_lacks_is_kept_unused_and_said_with_escapes() {
    let gpu = gpu();
    let json = local_sample(&gpu).replace("modest", r"mod\u001b[2Jest").replace("median", "mode");
    let profile = Profile::from_json(&json).unwrap();
    let unknown = profile.load_across_drivers(&gpu).unknown;
    assert!(unknown.contains(r"the algorithm `sum/mod\u{1b}[2Jest`"), "{unknown:?}");
    assert!(unknown.contains("the operation `mode`"), "{unknown:?}");
    let shown = sum_of(&gpu, 128).explain().unwrap().to_string();
    assert!(shown.contains(r"not using the times of") && !shown.contains('\u{1b}'), "{shown}");
    assert_eq!(profile.to_json(), json);

    let json =
        tune(&gpu, || sum_of(&gpu, 128).run(), |own| own.variant.values().eq([("width", 1)]))
            .profile
            .to_json();
    assert!(sum_of(&gpu, 128).explain().unwrap().is_changed_by_profile());
    for (known, edited, said) in [
        (r#""width":1,"#, r#""values":{"depth":1},"#, "depth=1"),
        (r#""accuracy":"fast""#, r#""accuracy":"sloppy""#, "sloppy"),
    ] {
        let profile = Profile::from_json(&json.replace(known, edited)).unwrap();
        let unknown = profile.load_across_drivers(&gpu).unknown;
        assert!(unknown.iter().any(|name| name.contains(said)), "{unknown:?}");
        assert!(!sum_of(&gpu, 128).explain().unwrap().is_changed_by_profile());
        assert!(profile.to_json().contains(edited));
    }
}

#[test]
fn each_family_has_a_sweep_and_the_standard_one_is_smaller_than_all_together() {
    let gpu = gpu();
    let families =
        ["reduce", "scan", "rows", "products", "elementwise", "order", "counting", "indexing"];
    let sizes = families.map(|family| Calls::family(&gpu, family).unwrap().len());
    assert!(!sizes.contains(&0) && Calls::standard(&gpu).unwrap().len() < sizes.iter().sum());
    assert!(Calls::family(&gpu, "var").unwrap().len() < sizes[0]);
    let error = Calls::family(&gpu, "mode").unwrap_err();
    assert!(
        matches!(error, Error::InvalidArgument { .. }) && error.to_string().contains("scan, rows")
    );
}
