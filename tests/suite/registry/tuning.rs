//! Tuning and profiles. Times come from an injected clock.

use crate::support::{Gpu, gpu, read, seed};
use std::ops::ControlFlow;
use std::time::Duration;
use vkarray::extend::{Algorithm, AlgorithmBuilder, Score, Statistic, Variant, Walk};
use vkarray::tune::{Calls, Candidate, Outcome, Profile, Tuner};
use vkarray::{Accuracy, DType, Decision, Error, Reduce, Request, Result};

/// A right `sum` of even lengths, at the `Fast` level and with the worst score.
pub(super) fn modest(name: &str, digest: u64) -> impl Algorithm + use<> {
    let accumulator = |call: &vkarray::extend::Call<'_>| Statistic::Sum.accumulator(call);
    // No built-in algorithm has groups of 4, so it is nobody's twin.
    AlgorithmBuilder::new(name)
        .suitability(|call| {
            call.validate()
                .require(
                    call.input().shape().last().is_some_and(|length| length % 4 == 0),
                    "ragged",
                )
                .score(Score::Terrible)
        })
        .digest(digest)
        .variants([
            Variant::default(),
            Variant::default().with_group(64).with_doublings(-2).with_width(8),
        ])
        .record(move |call, encoder| encoder.reduce(call, &accumulator(call), Walk::new(4)))
}

pub(super) fn idle(score: Score) -> impl Algorithm {
    AlgorithmBuilder::new("idle").suitability(move |_| Ok(score)).record(|_, _| Ok(()))
}

/// Tunes `work` with a clock by which the candidates that `fast` picks take half the time.
pub(super) fn tune<T>(
    gpu: &Gpu,
    work: impl FnOnce() -> Result<T>,
    fast: impl Fn(&Candidate) -> bool,
) -> Outcome {
    let clock =
        |candidate: &Candidate, _| Duration::from_millis(if fast(candidate) { 1 } else { 2 });
    let outcome = Tuner::new(gpu).clock(clock).run(&Calls::watch(gpu, work).unwrap().1).unwrap();
    assert!(Profile::from_json(&outcome.profile.to_json()).unwrap().load(gpu) > 0);
    outcome
}

pub(super) fn sum_of(gpu: &Gpu, len: usize) -> Request<'_> {
    gpu.request("sum").operand(gpu.ones([len], DType::F32).unwrap())
}

pub(super) fn choice(request: &Request<'_>) -> (String, Decision) {
    let explanation = request.explain().unwrap();
    (explanation.chosen().unwrap().to_owned(), explanation.decision())
}

#[test]
fn a_faster_outside_algorithm_wins_where_it_is_suitable_accurate_enough_and_unchanged() {
    let gpu = gpu();
    gpu.configure(|registry| registry.add_algorithm("sum", modest("modest", 1))).unwrap();
    let (sum, (default, _)) = (sum_of(&gpu, 128), choice(&sum_of(&gpu, 128)));
    tune(&gpu, || sum.run(), |candidate| candidate.algorithm == "modest");
    assert_eq!(
        (choice(&sum), read::<f32>(sum.run())),
        (("modest".to_owned(), Decision::Profile), vec![128.0])
    );
    let shown = sum.explain().unwrap().to_string();
    assert!(shown.contains("1.0ms") && shown.ends_with("chosen by profile: modest"), "{shown}");

    // A call of the tuned class, where the predicate refuses; another class; and a pin.
    assert_eq!(choice(&sum_of(&gpu, 126)).0, default);

    assert_eq!(choice(&sum_of(&gpu, 50_000)), (default.clone(), Decision::Score));
    assert_eq!(choice(&sum.clone().algorithm("strided-wide")).1, Decision::Pin);

    // New code under the old name makes its two timings stale, and the rest stay.
    let timings = sum.explain().unwrap().timings().len();
    gpu.configure(|registry| registry.replace_algorithm("sum", modest("modest", 2))).unwrap();
    assert_eq!(
        (choice(&sum), sum.explain().unwrap().timings().len()),
        ((default, Decision::Profile), timings - 2)
    );

    gpu.configure(|registry| registry.add_algorithm("sum", idle(Score::Perfect))).unwrap();
    assert_eq!(choice(&sum), ("idle".to_owned(), Decision::Score));
    Profile::unload(&gpu);
    assert_eq!(sum.explain().unwrap().timings(), []);
}

#[test]
fn a_fast_wrong_algorithm_is_rejected_before_it_is_timed_whatever_its_score() {
    for score in [Score::Terrible, Score::Perfect] {
        let gpu = gpu();
        gpu.configure(|registry| registry.add_algorithm("sum", idle(score))).unwrap();
        let sum = sum_of(&gpu, 128);
        let fast = |candidate: &Candidate| {
            assert_ne!(candidate.algorithm, "idle");
            false
        };
        let rejected: Vec<_> =
            tune(&gpu, || sum.run(), fast).rejected.iter().map(|r| r.to_string()).collect();
        assert!(
            matches!(&rejected[..], [only] if only.starts_with("sum/idle is wrong on f32 [128]")),
            "{rejected:?}"
        );
        assert_eq!(read::<f32>(sum.run()), [128.0]);
    }
}

#[test]
fn a_profile_never_lowers_accuracy_or_changes_an_exact_result() {
    let gpu = gpu();
    let x = gpu.vector(&[2f32.powi(60), 3.0, -(2f32.powi(60)), 2f32.powi(-20)].repeat(32));
    let sum = gpu.request("sum").operand(&x).reduce(Reduce::all().accuracy(Accuracy::Exact));
    let json = tune(&gpu, || sum.run(), |candidate| candidate.algorithm == "exact-strided-wide")
        .profile
        .to_json();
    let expected = [96.0 + 2f32.powi(-15)];
    assert_eq!(
        (choice(&sum).0, read::<f32>(sum.run())),
        ("exact-strided-wide".to_owned(), expected.to_vec())
    );

    // A profile that was edited to prefer an inexact algorithm, with that one's true hash.
    gpu.configure(|registry| registry.add_algorithm("sum", modest("modest", 0xabc))).unwrap();
    let forged = json.replace(
        r#""timings":["#,
        r#""timings":[{"algorithm":"modest","kernel":"abc","ns":1,"noise_ns":0},"#,
    );
    Profile::from_json(&forged).unwrap().load(&gpu);
    assert_eq!(sum.explain().unwrap().timings()[0].algorithm, "modest");
    assert_eq!(read::<f32>(sum.run()), expected);
}

#[test]
fn a_variant_can_win_and_tuning_leaves_the_users_data_alone() {
    let gpu = gpu();
    let x = gpu.vector(&[1.0f32, 2.0, 3.0]);
    let mut turns = 0;
    let ((), calls) = Calls::watch(&gpu, || gpu.warm_up(|| x.mul_in_place(2))).unwrap();
    // The default is slower only by less than its own noise, so it stays.
    let noisy = |candidate: &Candidate, _| {
        turns += 1;
        Duration::from_millis(if candidate.algorithm == "broadcast-wide" {
            95
        } else {
            80 + turns * 7 % 41
        })
    };
    let doubling = gpu.request("mul").operand(&x).operand(2);
    let default = choice(&doubling).0;
    Tuner::new(&gpu).clock(noisy).run(&calls).unwrap().profile.load(&gpu);
    assert_eq!(choice(&gpu.request("mul").operand(&x).operand(2)), (default, Decision::Profile));

    let scalar_loads = Variant::default().with_width(1);
    tune(&gpu, || (&x * 2).eval(), |candidate| candidate.variant == scalar_loads);
    assert_eq!((&x * 2).explain().unwrap().variant(), scalar_loads);
    x.mul_in_place(2).unwrap();
    assert_eq!(x.to_vec::<f32>().unwrap(), [2.0, 4.0, 6.0]);
}

#[test]
fn budgets_and_cancellation_keep_what_is_finished() {
    let gpu = gpu();
    let [small, large] = [100, 100_000].map(|len| gpu.ones([len], DType::F32).unwrap());
    let (_, calls) = Calls::watch(&gpu, || {
        [&small, &small, &large].map(|x| x.abs().eval()).into_iter().collect::<Result<Vec<_>>>()
    })
    .unwrap();
    let skipped = |tuner: Tuner<'_>| {
        tuner.run(&calls).map(|outcome| (outcome.skipped, outcome.profile.load(&gpu))).unwrap()
    };
    assert_eq!(skipped(Tuner::new(&gpu).budget(Duration::ZERO)), (2, 0));
    assert_eq!(skipped(Tuner::new(&gpu).memory_budget(1 << 20)), (1, 1));
    let cancel = |progress: &vkarray::tune::Progress| {
        if progress.done == 1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    assert_eq!(skipped(Tuner::new(&gpu).progress(cancel)), (1, 1));
}

const VERSION_1: &str = include_str!("../../samples/profile-v1.json");

/// The sample as if it had been made here.
pub(super) fn local_sample(gpu: &Gpu) -> String {
    let device = gpu.device();
    let made_on = format!(
        r#""{}","driver":"{}","driver_version":{}"#,
        device.name(),
        device.driver(),
        device.driver_version()
    );
    VERSION_1.replace(r#""Sample GPU","driver":"Sample driver","driver_version":1"#, &made_on)
}

#[test]
fn a_stored_sample_of_each_version_opens_whole_and_merges() {
    let gpu = gpu();
    let mut profile = Profile::from_json(VERSION_1).unwrap();
    assert_eq!((profile.to_json().as_str(), profile.load(&gpu)), (VERSION_1, 0));
    profile.merge(Profile::from_json(&local_sample(&gpu)).unwrap());
    assert_eq!((profile.load(&gpu), profile.to_json().matches("made_on").count()), (2, 2));

    // Its unknown operation and algorithms are skipped, until one is registered.
    let sum = sum_of(&gpu, 128);
    assert_eq!(choice(&sum).1, Decision::Score);
    gpu.configure(|registry| registry.add_algorithm("sum", modest("modest", 1))).unwrap();
    assert_eq!(
        sum.explain().unwrap().timings()[0].variant,
        Variant::default().with_group(64).with_doublings(-2).with_width(8)
    );
    // So is a variant that the algorithm does not offer.
    Profile::from_json(&local_sample(&gpu).replace(r#""group":64"#, r#""group":0"#))
        .unwrap()
        .load(&gpu);
    assert_eq!(sum.explain().unwrap().timings(), []);
}

/// A profile as the releases wrote it that did not store the processor.
pub(super) fn without_processor(json: &str) -> String {
    let Some((before, rest)) = json.split_once(r#","processor":""#) else { return json.to_owned() };
    before.to_owned() + rest.split_once('"').unwrap().1
}

#[test]
fn timings_of_a_strategy_that_was_merged_into_another_still_steer() {
    let gpu = gpu();
    let x = gpu.ones([4096], DType::F32).unwrap();
    let sum = gpu.request("add").operand(&x).operand(x.copy().unwrap());
    let usual = choice(&sum).0;
    let other = if usual.ends_with("wide") { "broadcast-narrow" } else { "broadcast-wide" };
    let today = tune(&gpu, || sum.run(), |candidate| candidate.algorithm == other).profile;
    let timings = sum.explain().unwrap().timings().to_vec();
    let released = today.to_json().replace("broadcast-", "contiguous-");
    assert!(released.contains("contiguous-wide") && released.contains("contiguous-narrow"));
    for version in [r#""version":1"#, r#""version":2"#] {
        Profile::unload(&gpu);
        assert_eq!(choice(&sum), (usual.clone(), Decision::Score));
        let text = without_processor(&released).replace(r#""version":3"#, version);
        assert_eq!(Profile::from_json(&text).unwrap().load(&gpu), 1);
        assert_eq!(choice(&sum), (other.to_owned(), Decision::Profile));
        assert_eq!(sum.explain().unwrap().timings(), timings);
    }
}

#[test]
fn a_damaged_or_newer_profile_is_refused_and_any_other_is_harmless() {
    let newer = Profile::from_json(r#"{"format":"vkarray-profile","version":4,"anything":[]}"#);
    assert!(matches!(newer, Err(Error::NewerFormat { version: 4, .. })));
    for damaged in
        ["", "{}", &VERSION_1[..300], &VERSION_1.replace(r#""ns":null,"#, ""), &"[".repeat(100_000)]
    {
        assert!(matches!(Profile::from_json(damaged), Err(Error::InvalidData { .. })));
    }
    let (gpu, mut rng) = (gpu(), fastrand::Rng::with_seed(seed("profiles")));
    gpu.configure(|registry| registry.add_algorithm("sum", modest("modest", 1))).unwrap();
    let sum = sum_of(&gpu, 128);
    // With timings of the built-in algorithms too, or the profile would never decide.
    let mut profile = tune(&gpu, || sum.run(), |candidate| candidate.algorithm == "modest").profile;
    let tuned = profile.to_json();
    profile.merge(Profile::from_json(&local_sample(&gpu)).unwrap());
    let (originals, mut decided) = ([tuned, profile.to_json()], 0);
    for _ in 0..2000 {
        let original = &originals[rng.usize(..2)];
        let Ok(mutant) = Profile::from_json(&mutate(original, &mut rng)) else { continue };
        assert_eq!(Profile::from_json(&mutant.to_json()).as_ref(), Ok(&mutant));
        mutant.load(&gpu);
        let explanation = sum.explain().unwrap();
        assert!(explanation.to_string().contains(explanation.chosen().unwrap()));
        decided += usize::from(explanation.decision() == Decision::Profile);
        assert_eq!(read::<f32>(sum.run()), [128.0]);
    }
    assert!(decided > 200, "{decided}");
}

/// Changes one character, or sets a few numbers to the edges of their types.
fn mutate(json: &str, rng: &mut fastrand::Rng) -> String {
    let mut json = json.to_owned();
    if rng.bool() {
        let at = rng.usize(..json.len());
        json.replace_range(at..=at, rng.choice(["", "0", "9", "-", "\"", "}"]).unwrap());
        return json;
    }
    let edges = ["0", "1", "-128", "127", "255", "4294967295", "18446744073709551615", "null"];
    let is_numeral = |c: char| c == '-' || c.is_ascii_digit();
    for _ in 0..rng.usize(1..4) {
        let values = json.match_indices("\":").map(|(at, _)| at + 2);
        let numbers: Vec<_> = values.filter(|&at| json[at..].starts_with(is_numeral)).collect();
        let start = rng.choice(numbers).unwrap();
        let len = json[start..].find(|c| !is_numeral(c)).unwrap();
        json.replace_range(start..start + len, rng.choice(edges).unwrap());
    }
    json
}

#[test]
fn a_profile_tells_each_class_its_winner_and_its_gain() {
    let gpu = gpu();
    gpu.configure(|registry| registry.add_algorithm("sum", modest("modest", 1))).unwrap();
    let (even, ragged) = (sum_of(&gpu, 128), sum_of(&gpu, 5001));
    let default = choice(&even).0;
    let outcome = tune(&gpu, || even.run().and(ragged.run()), |own| own.algorithm == "modest");
    let classes: Vec<_> = outcome.profile.classes().collect();
    let found = classes.iter().map(|class| {
        let name = |timing: Option<&vkarray::Timing>| timing.unwrap().algorithm.clone();
        (
            class.log2_sizes,
            name(class.chosen_by_score()),
            name(class.winner()),
            class.gain().unwrap(),
        )
    });
    assert!(found.eq([
        ([0, 7, 0], default.clone(), "modest".to_owned(), 2.0),
        ([0, 12, 0], default.clone(), default.clone(), 1.0)
    ]));
    assert_eq!((&*classes[0].operation, &*classes[0].kind), ("sum", "f32 along"));

    let unchanged = ragged.explain().unwrap();
    assert!(even.explain().unwrap().is_changed_by_profile() && !unchanged.is_changed_by_profile());
    assert!(unchanged.to_string().contains(&format!("chosen by score: {default}")), "{unchanged}");
}

#[test]
fn watches_that_overlap_on_two_threads_each_see_all_their_calls() {
    let gpu = gpu();
    let (x, turn) = (gpu.vector(&[1.0f32, 2.0]), std::sync::Barrier::new(2));
    let meet = || turn.wait();
    let calls = std::thread::scope(|threads| {
        threads.spawn(|| {
            Calls::watch(&gpu, || Ok([meet(), meet()])).unwrap();
            meet();
        });
        meet();
        let after_the_other_has_ended = || {
            meet();
            meet();
            x.sum(0)
        };
        Calls::watch(&gpu, after_the_other_has_ended).unwrap().1
    });
    assert_eq!(calls.len(), 1);
}
