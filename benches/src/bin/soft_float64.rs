//! The cost of f64 in software, beside f64 in hardware on the same device.

use std::time::{Duration, Instant};
use vkarray::{Array, Context, DType, Error, Restrictions, Result};

const SIDE: usize = 1024;
const TURNS: usize = 9;

type Work = fn(&Array) -> Result<Array>;

const WORKS: [(&str, Work); 8] = [
    ("add", |x| (x + 0.1).eval()),
    ("mul", |x| (x * x).eval()),
    ("div", |x| (1.0 / x).eval()),
    ("sqrt", |x| x.sqrt().eval()),
    ("exp", |x| x.exp().eval()),
    ("sum", |x| x.sum(..)),
    ("var", |x| x.var(..)),
    ("matmul", |x| x.slice(0, ..32)?.matmul(x)),
];

fn main() -> Result<()> {
    let hardware = Context::new()?;
    if !hardware.device().has_float64() {
        return Err(Error::invalid(
            "soft_float64",
            "the device has no f64 in hardware to compare with",
        ));
    }
    let software = Context::builder().restrict(Restrictions::new().without_float64()).build()?;
    let data =
        |gpu: &Context| ((gpu.indices([SIDE, SIDE]) % 1009).cast(DType::F64) / 1009 + 0.5).eval();
    let both = [data(&hardware)?, data(&software)?];

    for (name, work) in WORKS {
        let mut times = [[Duration::ZERO; TURNS]; 2];
        for turn in 0..TURNS {
            for (times, x) in times.iter_mut().zip(&both) {
                let start = Instant::now();
                work(x).and_then(|_| x.context().sync())?;
                times[turn] = start.elapsed();
            }
        }
        let [hard, soft] = times.map(|mut times| *times.select_nth_unstable(TURNS / 2).1);
        println!(
            "{name:7} {hard:9.2?} in hardware, {soft:9.2?} in software: {:.1} times",
            soft.div_duration_f64(hard)
        );
    }
    Ok(())
}
