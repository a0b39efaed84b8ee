//! The cost of f64 in software, beside f64 in hardware on the same device.

use vkarray::{Array, Context, DType, Error, Restrictions, Result};
use vkarray_benches::medians_in_turns;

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
        let times = medians_in_turns(TURNS, &mut both.each_ref(), |x| work(x)?.context().sync())?;
        let (hard, soft) = (times[0], times[1]);
        println!(
            "{name:7} {hard:9.0} µs in hardware, {soft:9.0} in software: {:.1} times",
            soft / hard
        );
    }
    Ok(())
}
