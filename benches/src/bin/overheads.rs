//! A benchmark of what is not kernel time: the first result, the host's share of a small call, and how
//! time and scratch grow with size.

use std::cell::Cell;
use std::time::Instant;
use vkarray::tune::{Calls, Tuner};
use vkarray::{Array, Context, DType, Reduce, Result, Scan};
use vkarray_benches::median;

/// Fewer than fill a batch, so that there is one submission, and no wait.
const CALLS: u32 = 50;

fn time_small_calls(
    gpu: &Context,
    name: &str,
    mut calls: impl FnMut() -> Result<()>,
) -> Result<()> {
    let (mut queuing, mut all) = (Vec::new(), Vec::new());
    for _ in 0..2001 {
        gpu.sync()?;
        let start = Instant::now();
        calls()?;
        queuing.push(start.elapsed() / CALLS);
        gpu.flush()?;
        all.push(start.elapsed() / CALLS);
    }
    let [queuing, all] = [queuing, all].map(median);
    println!(
        "{name}: {queuing:.2?} to plan and queue, and {all:.2?} with its share of recording and submitting"
    );
    Ok(())
}

fn main() -> Result<()> {
    let start = Instant::now();
    let gpu = Context::new()?;
    let x = gpu.array(&[0.5f32; 1024], [1024])?;
    x.sum(..)?.item::<f32>()?;
    println!("first result: {:.0?}", start.elapsed());

    // A number that is new each time makes the call a new one.
    let step = Cell::new(0.0);
    let calls: [(&str, &dyn Fn() -> Result<Array>); 7] = [
        ("x + 1", &|| (&x + 1.0).eval()),
        ("sum", &|| x.sum(..)),
        ("var", &|| x.var(0)),
        ("var with the parameter ddof", &|| x.var(Reduce::over(0).ddof(0))),
        ("cumsum", &|| x.cumsum(0)),
        ("cumsum with the parameter reverse", &|| x.cumsum(Scan::along(0).reverse())),
        ("x + a new number", &|| (&x + step.replace(step.get() + 1.0)).eval()),
    ];
    for (name, call) in calls {
        time_small_calls(&gpu, name, || (0..CALLS).try_for_each(|_| call().map(drop)))?;
    }
    // The compiler would make one call of them all.
    gpu.compile_captures(false);
    let ((), mut sequence) = gpu.capture(|| (0..CALLS).try_for_each(|_| x.sum(..).map(drop)))?;
    time_small_calls(&gpu, "a replayed sum", || sequence.replay())?;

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
        let each = median((0..501).map(|_| request.time_to_choose()).collect::<Result<_>>()?);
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
        // Taking turns keeps the smaller input out of the cache, and the machine's noise out of the ratio.
        let turn = |_| Ok(time(&large)?.div_duration_f64(time(&small)?));
        let growth = median((0..21).map(turn).collect::<Result<_>>()?);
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
