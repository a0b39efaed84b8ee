//! Shows that time does not depend much on the data, and grows no faster than the job.

use vkarray::{Array, Combine, Context, DType, Reduce, Result};
use vkarray_benches::medians_in_turns;

const LEN: usize = 1 << 22;
const RUNS: usize = 7;

/// Of elements, and of random indices into them.
type Call = fn(&Array, &Array) -> Result<Array>;

const ORDERING: [(&str, Call); 5] = [
    ("sort", |x, _| x.sort(0)),
    ("sort_by_key", |x, at| Ok(x.sort_by_key(at, 0)?.1)),
    ("sort of rows of 64", |x, _| x.reshape([x.len() / 64, 64])?.sort(1)),
    ("top_k", |x, _| Ok(x.top_k(100, 0)?.0)),
    ("median", |x, _| x.median(0)),
];

const OTHERS: [(&str, Call); 5] = [
    ("cumsum", |x, _| x.cumsum(0)),
    ("compress", |x, _| Ok(x.compress(0, x.less(0.5))?.values().clone())),
    ("take", |x, at| x.take(0, at).eval()),
    ("histogram", |x, _| Ok(x.histogram(256)?.0)),
    ("sum by as many groups", |x, at| x.sum(Reduce::over(0).by(at, x.len()))),
];

/// The time of each input over that of the first. They take turns, and the medians count.
fn ratios(call: Call, inputs: &[(&Array, &Array)]) -> Result<Vec<f64>> {
    let times =
        medians_in_turns(RUNS, &mut inputs.to_vec(), |(x, at)| call(x, at)?.context().sync())?;
    Ok(times[1..].iter().map(|own| own / times[0]).collect())
}

fn main() -> Result<()> {
    let (gpu, mut rng) = (Context::new()?, fastrand::Rng::with_seed(1));
    let mut pair = |len: usize| -> Result<(Array, Array)> {
        let (x, at): (Vec<_>, Vec<_>) =
            (0..len).map(|_| (rng.f32(), rng.u32(..len as u32))).unzip();
        Ok((gpu.array(&x, [len])?, gpu.array(&at, [len])?))
    };
    let ((x, at), small, large) = (pair(LEN)?, pair(LEN / 2)?, pair(5 * LEN)?);
    let specials = gpu.array(
        &[0.0, -0.0, 1e-40, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 1.0],
        [8],
    )?;
    let patterns = [
        x.clone(),
        x.sort(0)?,
        x.sort(vkarray::Sort::along(0).descending())?,
        gpu.full(0.5, [LEN], DType::F32)?,
        (&x * 5).floor().eval()?,
        specials.take(0, &at % 8).eval()?,
    ];
    println!(
        "time over that of random data: sorted, reversed, constant, few values, special values"
    );
    for (name, call) in ORDERING {
        println!("{name}: {:.2?}", ratios(call, &patterns.each_ref().map(|x| (x, &at)))?);
    }

    println!("\ntime of ten times the elements");
    for (name, call) in ORDERING.into_iter().chain(OTHERS) {
        println!("{name}: {:.1}", ratios(call, &[(&small.0, &small.1), (&large.0, &large.1)])?[0]);
    }

    let (distinct, one) =
        (gpu.indices([LEN]).cast(DType::U32).eval()?, gpu.zeros([LEN], DType::U32)?);
    let ratio =
        ratios(|x, at| x.scatter(0, at, x, Combine::Add), &[(&x, &distinct), (&x, &one)])?[0];
    println!("\nadding floats to one index, over adding them to distinct ones: {ratio:.2}");
    Ok(())
}
