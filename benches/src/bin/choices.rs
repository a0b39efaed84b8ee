//! A benchmark of the dispatcher's choices, on 200 random calls that a profile was not made on.
//!
//! Usage: `choices PROFILE.json`

use std::error::Error;
use std::time::Instant;
use vkarray::extend::Variant;
use vkarray::{Context, Request, tune::Profile};

const CALLS: usize = 200;
const ROUNDS: usize = 7;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The median time of each, taking turns. One that is three times behind stops early.
fn times(gpu: &Context, requests: &[Request<'_>]) -> Result<Vec<f64>> {
    let mut sequences = Vec::new();
    for request in requests {
        sequences.push((gpu.capture(|| request.run())?.1, Vec::<f64>::new()));
    }
    let least = |times: &[f64]| times.iter().copied().fold(f64::INFINITY, f64::min);
    for round in 0..=ROUNDS {
        let lead = sequences.iter().map(|(_, times)| least(times)).fold(f64::INFINITY, f64::min);
        for (sequence, times) in
            sequences.iter_mut().filter(|(_, times)| round < 2 || least(times) < 3.0 * lead)
        {
            let (start, repeats) = (Instant::now(), (1e-3 / least(times)).clamp(1.0, 16.0).floor());
            (0..repeats as u32).try_for_each(|_| sequence.replay())?;
            gpu.sync()?;
            times.push(start.elapsed().as_secs_f64() / repeats);
        }
    }
    let median = |(_, mut times): (_, Vec<f64>)| {
        // The first run warms up.
        times[1..].sort_by(f64::total_cmp);
        times[times.len() / 2]
    };
    Ok(sequences.into_iter().map(median).collect())
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).ok_or("usage: choices PROFILE.json")?;
    let (gpu, profile) = (Context::new()?, Profile::from_json(&std::fs::read_to_string(path)?)?);
    let (untuned, mut rng) = (gpu.registry(), fastrand::Rng::with_seed(8));
    if profile.load(&gpu) == 0 {
        return Err("the profile is for another device".into());
    }
    let tuned = gpu.registry();
    let mut ratios = [Vec::new(), Vec::new()];
    for _ in 0..CALLS {
        let (size, share) = (11.0 + 9.0 * rng.f64(), rng.f64());
        let shape = [share, 1.0 - share].map(|share| (size * share).exp2().round() as usize);
        let x =
            gpu.array(&(0..shape[0] * shape[1]).map(|_| rng.f32()).collect::<Vec<_>>(), shape)?;
        let (operation, axis) =
            (["sum", "mean", "var", "add", "mul"][rng.usize(..5)], rng.isize(0..2));
        let request = match operation {
            "add" => gpu.request(operation).operand(&x).operand(x.index(0, 0)?),
            "mul" => gpu.request(operation).operand(&x).operand(2.5),
            _ => gpu.request(operation).operand(&x).reduce(axis),
        };
        let mut candidates = Vec::new();
        let mut choices = Vec::new();
        for registry in [&untuned, &tuned] {
            gpu.configure(|current| {
                current.clone_from(registry);
                Ok(())
            })?;
            let explanation = request.explain()?;
            // The stricter levels make the same walks with more work.
            let rival =
                |name: &str| !name.starts_with("exact-") && !name.starts_with("compensated-");
            let suitable =
                explanation.candidates().filter(|(name, score)| score.is_ok() && rival(name));
            candidates = suitable.map(|(name, _)| (name.to_owned(), Variant::default())).collect();
            choices.push((
                explanation.chosen().ok_or("no algorithm")?.to_owned(),
                explanation.variant(),
            ));
        }
        candidates.extend(choices.last().filter(|choice| !candidates.contains(choice)).cloned());
        let pinned: Vec<_> = candidates
            .iter()
            .map(|(name, variant)| request.clone().algorithm(name).variant(variant.clone()))
            .collect();
        let times = times(&gpu, &pinned)?;
        let best = times.iter().copied().fold(f64::INFINITY, f64::min);
        for (ratios, choice) in ratios.iter_mut().zip(&choices) {
            let time = times
                [candidates.iter().position(|candidate| candidate == choice).ok_or("not timed")?];
            ratios.push((
                time / best,
                format!("{operation} of {shape:?}, axis {axis}, by {}{}", choice.0, choice.1),
            ));
        }
    }
    for (name, mut ratios) in ["untuned", "tuned"].into_iter().zip(ratios) {
        let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / CALLS as f64).exp();
        ratios.sort_by(|a, b| b.0.total_cmp(&a.0));
        println!("{name}: {mean:.3} times the best in geometric mean; the worst are");
        ratios[..4].iter().for_each(|(ratio, call)| println!("  {ratio:.2}: {call}"));
    }
    Ok(())
}
