//! A benchmark of the dispatcher's choices, with and without a profile, on random calls that the profile was not made on.
//!
//! Usage: `choices PROFILE.json [--as-gpu] [--thorough] [--own] [--budget=SECONDS] [--calls=N] [--seed=N] [FAMILY]...`
//!
//! If the profile does not exist, the standard sweep makes it, or with `--thorough` that of each operation, each within the budget.
//! With `--own`, each call is itself tuned first. With `--as-gpu`, the device passes for a discrete GPU, so that a CPU driver gets the wrong scores.

mod calls;

use calls::{FAMILIES, Maker};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use vkarray::tune::{Calls, Profile, Tuner};
use vkarray::{Context, DeviceKind, Explanation, Request, Restrictions, Sequence};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The rounds that find the best candidate, that compare the choices with it, and that confirm a loss.
const HEATS: usize = 3;
const ROUNDS: usize = 7;
const CONFIRMING_ROUNDS: usize = 31;
/// A profile harms a call that it makes this many times as slow.
const HARM: f64 = 1.1;
/// A default that takes this many times as long as the best is listed.
const NOTABLE: f64 = 1.3;

/// One call's times, over that of its best candidate.
struct Outcome {
    untuned: f64,
    tuned: f64,
}

/// The median of each one's time over that of the first in the same round. After the first round, those that are three times behind stop.
fn ratios(gpu: &Context, sequences: &mut [&mut Sequence], rounds: usize) -> Result<Vec<f64>> {
    let count = sequences.len();
    let mut time = |at: usize, repeats: u32| -> Result<f64> {
        let start = Instant::now();
        (0..repeats).try_for_each(|_| sequences[at].replay())?;
        gpu.sync()?;
        Ok(start.elapsed().as_secs_f64() / f64::from(repeats))
    };
    let mut first = Vec::new();
    for at in 0..count {
        // A driver may compile at the first run.
        first.push(time(at, 1).and_then(|_| time(at, 1))?);
    }
    let lead = first.iter().copied().fold(f64::INFINITY, f64::min);
    let mut all: Vec<_> = first.iter().map(|own| vec![own / first[0]]).collect();
    for _ in 1..rounds {
        let mut unit = 1.0;
        for at in (0..count).filter(|&at| at == 0 || rounds > HEATS || first[at] < 3.0 * lead) {
            let own = time(at, (1e-3 / first[at]).clamp(1.0, 16.0) as u32)?;
            unit = if at == 0 { own } else { unit };
            all[at].push(own / unit);
        }
    }
    let median = |mut own: Vec<f64>| {
        own.sort_by(f64::total_cmp);
        own[own.len() / 2]
    };
    Ok(all.into_iter().map(median).collect())
}

/// Times the call with each candidate, and then the best of those afresh beside the two choices. It prints what is notable.
fn judge(gpu: &Context, profile: &Profile, request: &Request<'_>, shown: &str) -> Result<Outcome> {
    let captured =
        |request: &Request<'_>| gpu.capture(|| request.run_all()).map(|(_, sequence)| sequence);
    profile.load_across_drivers(gpu);
    let (by_profile, mut tuned) = (request.explain()?, captured(request)?);
    Profile::unload(gpu);
    let (by_score, mut untuned) = (request.explain()?, captured(request)?);
    // The stricter levels make the same walks with more work.
    let is_rival = |name: &&str| {
        !["exact-", "compensated-", "two-pass"].iter().any(|start| name.starts_with(start))
    };
    let names: Vec<_> =
        by_score.distinct().filter_map(|twins| twins.into_iter().find(is_rival)).collect();
    let pinned = names.iter().map(|name| captured(&request.clone().algorithm(*name)));
    let mut candidates = pinned.collect::<vkarray::Result<Vec<_>>>()?;
    let heats = ratios(gpu, &mut Vec::from_iter(&mut candidates), HEATS)?;
    let best = (0..heats.len()).min_by(|&a, &b| heats[a].total_cmp(&heats[b])).unwrap_or(0);

    // Choices that record the same commands take the same time.
    let by_best = request.clone().algorithm(names[best]).explain()?;
    let is_same = |a: &Explanation, b: &Explanation| {
        (a.chosen(), a.variant()) == (b.chosen(), b.variant())
            || (a.plan().is_some() && a.plan() == b.plan())
    };
    let mut rivals = [&mut untuned, &mut tuned, &mut candidates[best]];
    let mut time = |rounds| -> Result<(f64, f64)> {
        let finals = ratios(gpu, &mut rivals, rounds)?;
        let tuned = if is_same(&by_profile, &by_score) { 1.0 } else { finals[1] };
        let best = if best == 0 {
            1.0
        } else if is_same(&by_best, &by_profile) {
            tuned
        } else {
            finals[2]
        };
        Ok((tuned, best.min(tuned).min(1.0)))
    };
    let (mut tuned, mut least) =
        if best == 0 && is_same(&by_profile, &by_score) { (1.0, 1.0) } else { time(ROUNDS)? };
    if tuned / least > HARM {
        (tuned, least) = time(CONFIRMING_ROUNDS)?;
    }
    let call = by_score.to_string().lines().next().unwrap_or_default().to_owned();
    let chosen = format!("{}{}", by_profile.chosen().unwrap_or_default(), by_profile.variant());
    if tuned > HARM {
        println!("HARM {tuned:.2}: {call}; {shown}: {chosen} in place of {}", names[0]);
    } else if tuned.max(1.0) / least > NOTABLE
        && (gpu.device().kind() == DeviceKind::Cpu || tuned / least > NOTABLE)
    {
        println!(
            "{call}; {shown}: {} takes {:.2} and {chosen} {:.2} times as long as {}",
            names[0],
            1.0 / least,
            tuned / least,
            names[best]
        );
    }
    Ok(Outcome { untuned: 1.0 / least, tuned: tuned / least })
}

fn summarize(name: &str, outcomes: &[&Outcome]) {
    let of = |ratio: fn(&Outcome) -> f64| {
        let ratios = || outcomes.iter().map(|outcome| ratio(outcome));
        (
            (ratios().map(f64::ln).sum::<f64>() / outcomes.len() as f64).exp(),
            ratios().fold(0.0, f64::max),
        )
    };
    let ((untuned, worst), (tuned, tuned_worst), (_, harm)) =
        (of(|own| own.untuned), of(|own| own.tuned), of(|own| own.tuned / own.untuned));
    let recovered = if untuned > HARM {
        format!("{:.0}%", 100.0 * (untuned - tuned) / (untuned - 1.0))
    } else {
        String::new()
    };
    println!(
        "| {name} | {} | {untuned:.2}, {worst:.2} | {tuned:.2}, {tuned_worst:.2} | {harm:.2} | {recovered} |",
        outcomes.len()
    );
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (path, options) = arguments
        .split_first()
        .ok_or("usage: choices PROFILE.json [--as-gpu] [--thorough] [--own] [--budget=SECONDS] [--calls=N] [--seed=N] [FAMILY]...")?;
    let has = |word: &str| options.iter().any(|own| own == word);
    let number = |name: &str, usual| {
        options.iter().find_map(|own| own.strip_prefix(name)).map_or(Ok(usual), str::parse::<u64>)
    };
    let restrictions = if has("--as-gpu") {
        Restrictions::new().kind(DeviceKind::DiscreteGpu)
    } else {
        Restrictions::new()
    };
    let gpu = Context::builder().restrict(restrictions).build()?;
    let is_any_named = FAMILIES.iter().any(|(family, _)| has(family));
    if !std::fs::exists(path)? {
        let named = FAMILIES.iter().filter(|(family, _)| has(family) || !is_any_named);
        let operations =
            BTreeSet::from_iter(named.flat_map(|(_, own)| *own).filter(|&&name| name != "grouped"));
        let sweeps = match has("--thorough") {
            true => operations.into_iter().map(|name| Calls::family(&gpu, name)).collect(),
            false => vec![Calls::standard(&gpu)],
        };
        let (mut profile, budget) =
            (Profile::default(), Duration::from_secs(number("--budget=", 100)?));
        for calls in sweeps.into_iter().collect::<vkarray::Result<Vec<_>>>()? {
            let outcome = Tuner::new(&gpu).budget(budget).run(&calls)?;
            println!("tuned {} of {} classes", calls.len() - outcome.skipped, calls.len());
            profile.merge(outcome.profile);
        }
        std::fs::write(path, profile.to_json())?;
    }
    let mut profile = Profile::from_json(&std::fs::read_to_string(path)?)?;
    let (mut outcomes, seed) = (Vec::new(), number("--seed=", 0)?);
    for (turn, (family, operations)) in (0..number("--calls=", 304)?).zip(FAMILIES.iter().cycle()) {
        if has(family) || !is_any_named {
            let (request, shown) =
                Maker { gpu: &gpu, rng: fastrand::Rng::with_seed(seed << 32 | turn) }
                    .call(operations)?;
            if has("--own") {
                profile.merge(Tuner::new(&gpu).run(&Calls::of(&request)?)?.profile);
            }
            outcomes.push((family, judge(&gpu, &profile, &request, &shown)?));
            gpu.release_spare_memory();
        }
    }
    println!(
        "| family | calls | untuned: mean, worst | tuned: mean, worst | tuned ÷ untuned, at worst | loss recovered |"
    );
    for (name, _) in FAMILIES.iter().filter(|(family, _)| has(family) || !is_any_named) {
        summarize(
            name,
            &Vec::from_iter(
                outcomes.iter().filter(|(family, _)| *family == name).map(|(_, outcome)| outcome),
            ),
        );
    }
    summarize("all", &Vec::from_iter(outcomes.iter().map(|(_, outcome)| outcome)));
    Ok(())
}
