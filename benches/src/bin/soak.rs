//! Makes a million mixed calls, and fails if the host's or the device's memory grows. Linux only.
//!
//! Usage: `soak [CALLS]`

use std::error::Error;
use vkarray::{Accuracy, Array, Context, DType, Reduce, autodiff::grad};

const REPORTS: usize = 10;
/// What the allocators' own fragmentation may add, from the first half of the run to the second.
const SLACK: f64 = 1.05;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn resident_bytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
    Ok(1024 * line.trim_end_matches("kB").trim().parse::<u64>()?)
}

/// One call of some kind, on `x` of ones. The result may replace it.
fn call(gpu: &Context, rng: &mut fastrand::Rng, x: &Array) -> Result<Option<Array>> {
    let axis = rng.isize(0..2);
    let fresh = |rng: &mut fastrand::Rng| [rng.usize(8..64), 4 * rng.usize(5..40)];
    match rng.u8(..22) {
        0 => return Ok(Some(gpu.ones(fresh(rng), DType::F32)?)),
        1 => {
            let shape = fresh(rng);
            return Ok(Some(gpu.array(&vec![1.0f32; shape[0] * shape[1]], shape)?));
        }
        2 => return Ok(Some((x.sqrt() * 2.0 - x).eval()?)),
        3 => drop(x.var(axis)?),
        4 => drop(x.transpose().argmax(axis)?),
        5 => x.mul_in_place(1.0)?,
        6 => x.write(&vec![1.0f32; x.len()])?,
        7 => drop(x.sum(Reduce::all().accuracy(Accuracy::Exact))?),
        8 => drop(grad(x, |x| x.square().mean(..))?),
        9 => gpu.capture(|| x.mean(axis))?.1.replay()?,
        10 => drop(x.mean(axis)?.read_back::<f32>()?),
        11 => x.sum(7).err().map(drop).ok_or("axis 7 was taken")?,
        12 => drop(x.cumsum(axis)?),
        13 => x.sort_in_place(axis)?,
        14 => drop(x.median(axis)?),
        15 => drop(x.greater(0).nonzero()?),
        16 => drop(x.histogram(16)?),
        17 => {
            drop(x.mean(Reduce::over(0).by(x.index(1, 0)?.cast(DType::U8), 3).drop_out_of_range())?)
        }
        18 => drop(x.matmul(x.transpose())?),
        19 => drop((x + gpu.random(rng.u64(..)).uniform(x.shape(), DType::F32)).softmax(axis)?),
        20 => return Ok(Some(x.take(axis, gpu.indices([x.shape()[axis as usize]])).eval()?)),
        _ if x.sum(..)?.item::<f32>()? == x.len() as f32 => {}
        _ => return Err("a sum is wrong".into()),
    }
    Ok(None)
}

fn main() -> Result<()> {
    let calls: usize = std::env::args().nth(1).map_or(Ok(1_000_000), |calls| calls.parse())?;
    let (gpu, mut rng) = (Context::new()?, fastrand::Rng::with_seed(1));
    let mut arrays =
        (0..32).map(|_| gpu.ones([8, 20], DType::F32)).collect::<vkarray::Result<Vec<_>>>()?;
    let mut peaks = [[0u64; 2]; 2];
    println!("{:>9} {:>9} {:>11} {:>9}", "calls", "host KiB", "device KiB", "pipelines");
    for report in 0..REPORTS {
        let mut device = 0;
        for _ in 0..calls / REPORTS {
            let at = rng.usize(..arrays.len());
            if let Some(new) = call(&gpu, &mut rng, &arrays[at])? {
                arrays[at] = new;
            }
            device = gpu.memory_used().max(device);
        }
        let (host, done) = (resident_bytes()?, (report + 1) * (calls / REPORTS));
        println!("{done:9} {:9} {:11} {:9}", host >> 10, device >> 10, gpu.counters().pipelines);
        let half = &mut peaks[2 * report / REPORTS];
        *half = [half[0].max(host), half[1].max(device)];
    }
    let grew = |which: usize| peaks[1][which] as f64 > SLACK * peaks[0][which] as f64;
    if grew(0) || grew(1) { Err("memory grew".into()) } else { Ok(()) }
}
