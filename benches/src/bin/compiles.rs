//! Times the compiling of every kernel that the registry's operations choose by default, and prints the median and the slowest.
//!
//! Usage: `MESA_SHADER_CACHE_DISABLE=true compiles [WORD...] > compiles.csv`. A word is an operation or a dtype. Of a kind that no word names,
//! all are taken. The variable keeps Mesa from reusing what an earlier process compiled.

use std::error::Error;
use std::time::Duration;
use vkarray::conformance::PlainCall;
use vkarray::{Context, DType, WarmUp};

/// Shapes, each with the axis to work along. Between them they reach each default walk. An operation on single elements gets only the first two.
const SHAPES: [(&[usize], isize); 8] = [
    (&[1024, 1024], 1),
    (&[37, 501], 1),
    (&[1024, 1024], 0),
    (&[1023, 1023], 1),
    (&[1 << 20], 0),
    (&[1 << 18, 3], 0),
    (&[1 << 18, 3], 1),
    (&[1 << 14, 64], 1),
];
/// A call with a larger input or result is left out, such as the covariances of a million variables.
const MAX_ELEMENTS: usize = 1 << 24;

struct Compiled {
    time: Duration,
    kernel: String,
    call: String,
}

/// The pipelines of the call, or `None` if the operation refuses it.
fn pipelines_of(
    gpu: &Context,
    operation: &str,
    dtype: DType,
    (shape, axis): (&[usize], isize),
) -> Option<WarmUp> {
    let call = PlainCall::new(gpu, operation, shape, dtype, axis).ok()?;
    let results = call
        .request(gpu, |input| gpu.splat(false, &input.shape, input.dtype))
        .ok()?
        .shapes_and_dtypes()
        .ok()?;
    let mut shapes =
        results.iter().map(|(shape, _)| shape).chain(call.inputs.iter().map(|input| &input.shape));
    let is_small = shapes.all(|shape| shape.iter().product::<usize>() <= MAX_ELEMENTS);
    let calls = || call.request(gpu, |input| gpu.zeros(&input.shape, input.dtype))?.run_all();
    is_small.then(|| WarmUp::new(gpu).calls(calls).ok())?
}

/// Builds the pipelines that do not exist yet. Each takes its time on the host, and on lavapipe also that of its first dispatch.
fn build(gpu: &Context, warm_up: &WarmUp, call: &str) -> vkarray::Result<Vec<Compiled>> {
    let profiler = gpu.profiler()?;
    warm_up.build()?;
    let timeline = profiler.stop()?.wait()?;
    let mut on_device = timeline.commands.iter().filter_map(|command| command.device_time);
    let compiled = timeline.builds.iter().map(|build| Compiled {
        time: build.host_time + on_device.next().unwrap_or_default(),
        kernel: build.kernel.clone(),
        call: call.to_owned(),
    });
    Ok(compiled.collect())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (words, gpu) = (Vec::from_iter(std::env::args().skip(1)), Context::new()?);
    let (registry, mut dtypes, mut operations) = (gpu.registry(), Vec::new(), Vec::new());
    for word in &words {
        match word.parse::<DType>() {
            Ok(dtype) => dtypes.push(dtype),
            Err(_) => operations.push(registry.signature(word).map(|_| word.as_str())?),
        }
    }
    let dtypes = if dtypes.is_empty() { DType::all().collect() } else { dtypes };
    let operations = if operations.is_empty() { registry.operations() } else { operations };

    println!("seconds,kernel,call");
    let mut all = Vec::new();
    for (&dtype, &operation) in
        dtypes.iter().flat_map(|dtype| operations.iter().map(move |name| (dtype, name)))
    {
        let shapes =
            if registry.signature(operation)?.is_elementwise() { &SHAPES[..2] } else { &SHAPES };
        for &(shape, axis) in shapes {
            let Some(warm_up) = pipelines_of(&gpu, operation, dtype, (shape, axis)) else {
                continue;
            };
            for compiled in
                build(&gpu, &warm_up, &format!("{operation} of {dtype} {shape:?} along {axis}"))?
            {
                println!(
                    "{:.3},{},\"{}\"",
                    compiled.time.as_secs_f64(),
                    compiled.kernel,
                    compiled.call
                );
                all.push(compiled);
            }
        }
    }
    all.sort_by_key(|compiled| compiled.time);
    let Compiled { time, kernel, call } = all.last().ok_or("no call was valid")?;
    eprintln!(
        "{} kernels: the median takes {:.0?}, and the slowest {time:.2?} ({kernel}, for {call})",
        all.len(),
        all[all.len() / 2].time
    );
    Ok(())
}
