//! A benchmark of what is not kernel time: the first result, the host's share of a small call, and how
//! time and scratch grow with size.

use std::time::{Duration, Instant};
use vkarray::tune::{Calls, Tuner};
use vkarray::{Array, Context, DType, Result};

/// Fewer than fill a batch, so that none is submitted while the clock runs.
const CALLS: u32 = 50;

fn median(runs: usize, mut time: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    let mut times = (0..runs).map(|_| time()).collect::<Result<Vec<_>>>()?;
    Ok(*times.select_nth_unstable(runs / 2).1)
}

fn main() -> Result<()> {
    let start = Instant::now();
    let gpu = Context::new()?;
    let x = gpu.array(&[0.5f32; 1024], [1024])?;
    x.sum(..)?.item::<f32>()?;
    println!("first result: {:.0?}", start.elapsed());

    let calls: [(&str, &dyn Fn() -> Result<Array>); 2] =
        [("x + 1", &|| (&x + 1.0).eval()), ("sum", &|| x.sum(..))];
    for (name, call) in calls {
        let each = median(2001, || {
            gpu.sync().and_then(|()| call())?;
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| call().map(drop))?;
            Ok(start.elapsed() / CALLS)
        })?;
        let planning = median(2001, || {
            let start = Instant::now();
            gpu.warm_up(|| (0..CALLS).try_for_each(|_| call().map(drop)))?;
            Ok(start.elapsed() / CALLS)
        })?;
        println!(
            "{name}: {each:.2?} to plan and record, and {planning:.2?} with no call to the driver"
        );
    }

    let square = gpu.ones([300, 200], DType::F32)?;
    let requests = [
        gpu.request("mul").operand(&square).operand(2.5),
        gpu.request("sum").operand(&square).reduce(0),
        gpu.request("var").operand(&square).reduce(1),
    ];
    let (_, calls) =
        Calls::watch(&gpu, || requests.iter().try_for_each(|request| request.run().map(drop)))?;
    Tuner::new(&gpu).run(&calls)?.profile.load(&gpu);
    for request in &requests {
        let each = median(101, || {
            let start = Instant::now();
            request.choose_repeatedly(5000).map(|()| start.elapsed() / 5000)
        })?;
        let explanation = request.explain()?;
        println!(
            "choosing by {:?} among {}: {each:?}",
            explanation.decision(),
            explanation.candidates().count()
        );
    }

    for (operation, axis) in [("sum", 0), ("sum", 1), ("var", 0), ("var", 1)] {
        let [small, large] = [3000, 30_000].map(|rows| gpu.ones([rows, 1000], DType::F32));
        let (small, large) = (small?, large?);
        let time = |x: &Array| {
            let start = Instant::now();
            x.reduce(operation, axis).and_then(|_| gpu.sync()).map(|()| start.elapsed())
        };
        let growth = median(21, || time(&large))?.div_duration_f64(median(21, || time(&small))?);
        let before = gpu.counters();
        time(&large)?;
        let scratch = (gpu.counters() - before).scratch_bytes as f64 / (4 * large.len()) as f64;
        println!(
            "{operation} of axis {axis}, ten times the rows: {growth:.1} times the time, with {:.2}% of scratch",
            100.0 * scratch
        );
    }
    Ok(())
}
