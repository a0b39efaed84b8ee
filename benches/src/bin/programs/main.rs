//! Times whole programs, in their natural spelling and captured, beside twins that are shaders written by hand for that one job.
//!
//! `--json` prints a line of JSON for each. Any other argument picks the programs whose names contain it, and `--explain` shows their kernels.

mod natural;
mod twins;

use vkarray::{Array, Context};
use vkarray_benches::median_times;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TURNS: usize = 15;
/// The greatest difference between the two results, as a share of the twin's largest element.
const TOLERANCE: f32 = 1e-3;

/// A program with its inputs.
struct Program {
    name: &'static str,
    inputs: fn(&Context) -> vkarray::Result<Vec<Array>>,
    ours: fn(&[Array]) -> vkarray::Result<Vec<Array>>,
}

fn agree(ours: &[Array], theirs: &[Array]) -> Result<bool> {
    let mut all = ours.len() == theirs.len();
    for (ours, theirs) in ours.iter().zip(theirs) {
        let (ours, theirs) = (ours.to_vec::<f32>()?, theirs.to_vec::<f32>()?);
        let largest = theirs.iter().fold(0.0f32, |most, own| most.max(own.abs()));
        all &= largest > 0.0
            && ours.len() == theirs.len()
            && ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() <= TOLERANCE * largest);
    }
    Ok(all)
}

fn main() -> Result<()> {
    let (flags, wanted): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let (gpu, has) = (Context::new()?, |flag| flags.iter().any(|own| own == flag));
    for Program { name, inputs, ours } in
        natural::PROGRAMS.iter().filter(|own| wanted.iter().all(|word| own.name.contains(word)))
    {
        let inputs = inputs(&gpu)?;
        let (results, mut compiled) = gpu.capture(|| ours(&inputs))?;
        gpu.compile_captures(false);
        let (_, mut plain) = gpu.capture(|| ours(&inputs))?;
        gpu.compile_captures(true);
        let (expected, mut twin) = twins::capture(&gpu, name, &inputs, &results)?;
        let [ours, by_hand, uncompiled] = median_times(
            &gpu,
            TURNS,
            [&mut || compiled.replay(), &mut || twin.replay(), &mut || plain.replay()],
        )?;
        let (correct, dispatches) = (agree(&results, &expected)?, compiled.explain().dispatches());
        if has("--json") {
            println!(
                r#"{{"program":"{name}","ours_us":{ours:.0},"by_hand_us":{by_hand:.0},"uncompiled_us":{uncompiled:.0},"dispatches":{dispatches},"correct":{correct}}}"#
            );
        } else {
            let (ratio, before, verdict) =
                (ours / by_hand, uncompiled / by_hand, if correct { "" } else { ", and WRONG" });
            println!(
                "{name}: the twin takes {by_hand:.0} µs; ours {ratio:.2} times that in {dispatches} dispatches, and {before:.2} with the compiler off{verdict}"
            );
        }
        if has("--explain") {
            println!("{}\n", compiled.explain());
        }
    }
    Ok(())
}
