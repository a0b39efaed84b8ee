//! Times each pattern that the compiler of captures fuses, over its time with the compiler off; and what compiling costs the host.
//!
//! An argument picks the lines whose names contain it.

use std::time::Instant;
use vkarray::{Array, Context, DType, Reduce, Result};

/// The sizes of the patterns' inputs, in elements.
const SIZES: [usize; 3] = [1 << 12, 1 << 18, 10 << 18];
const TURNS: usize = 9;

/// A program, with its name. It is given two vectors of as many elements.
type Pattern = (&'static str, fn(&Array, &Array) -> Result<Array>);

fn rows(x: &Array, length: usize) -> Result<Array> {
    x.reshape([x.len() / length, length])
}

fn square(x: &Array, side: usize) -> Result<Array> {
    x.slice(0, ..(side * side) as isize)?.reshape([side, side])
}

fn linear(x: &Array, y: &Array, width: usize) -> Result<Array> {
    let (x, weights) = (rows(x, width)?, square(y, width)?);
    ((x.matmul(&weights)? + weights.index(0, 0)?).gelu() + x).eval()
}

fn pool(x: &Array, step: usize) -> Result<Array> {
    let padded =
        x.reshape([x.len() / 4096, 64, 64])?.pad(1, [1, 1], f32::MIN)?.pad(2, [1, 1], f32::MIN)?;
    padded.windows(1, 3, step)?.windows(2, 3, step)?.max([3, 4])
}

fn scaled(x: Array) -> Result<Array> {
    let (least, greatest) =
        (x.min(Reduce::over(1).keepdims())?, x.max(Reduce::over(1).keepdims())?);
    ((x - &least) / (greatest - least)).eval()
}

const PATTERNS: [Pattern; 18] = [
    ("a chain of maps", |x, y| (((x * y).eval()? + x).eval()?.abs().eval()? - y).eval()),
    ("a map and its sum", |x, y| rows(&(x * y).eval()?, 256)?.sum(1)),
    ("a linear layer of 8", |x, y| linear(x, y, 8)),
    ("a linear layer of 64", |x, y| linear(x, y, 64)),
    ("three products of one factor", |x, y| {
        let product = |first| rows(x, 32)?.matmul(square(&y.slice(0, first..)?, 32)?);
        (product(0)? * product(1024)? + product(2048)?).eval()
    }),
    ("rows of 4 scaled by their extremes", |x, _| scaled(rows(x, 4)?)),
    ("rows of 256 scaled by their extremes", |x, _| scaled(rows(x, 256)?)),
    ("three statistics of rows", |x, _| {
        rows(x, 256).and_then(|x| ((x.max(1)? - x.mean(1)?) / x.std(1)?).eval())
    }),
    ("three statistics of columns", |x, _| {
        rows(x, 256).and_then(|x| (x.max(0)? - x.sum(0)? / x.min(0)?).eval())
    }),
    ("lengths of vectors", |x, _| rows(x, 4)?.square().sum(1)?.sqrt().eval()),
    ("cosines of vectors", |x, y| {
        let (x, y) = (rows(x, 4)?, rows(y, 4)?);
        (x.dot(&y, -1)? / (x.dot(&x, -1)? * y.dot(&y, -1)?).sqrt()).eval()
    }),
    ("a scan and a map", |x, y| (rows(x, 256)?.cumsum(1)? * rows(y, 256)?).eval()),
    ("a softmax and a map", |x, y| (rows(x, 256)?.softmax(1)? * rows(y, 256)?).eval()),
    ("a transform and its divide", |x, y| {
        rows(x, 4)?
            .matmul(square(y, 4)?)
            .and_then(|clip| (clip.slice(1, ..3)? / clip.slice(1, 3..)?).eval())
    }),
    ("a padded pool with a step of 1", |x, _| pool(x, 1)),
    ("a padded pool with a step of 2", |x, _| pool(x, 2)),
    ("a stack of twelve", |x, y| {
        let turned = [x.sin(), x.cos()];
        x.context().stack(-1, (0..12).map(|at| &turned[at % 2] * y + at as i32))
    }),
    ("maps of one array", |x, y| {
        let [sum, product] = [(x + y).eval()?, (x * y).eval()?];
        sum.dot(&product, -1).and_then(|first| (first + sum.max(..)? + product.min(..)?).eval())
    }),
];

fn least_seconds(turns: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..turns).try_fold(f64::MAX, |least, _| {
        let start = Instant::now();
        work().map(|()| least.min(start.elapsed().as_secs_f64()))
    })
}

/// The time of a replay of `program`, over that with the compiler off.
fn share_of_time(gpu: &Context, program: impl Fn() -> Result<Array>) -> Result<f64> {
    let (mut sequences, mut least) = (Vec::new(), [f64::MAX; 2]);
    for is_on in [false, true] {
        gpu.compile_captures(is_on);
        sequences.push(gpu.capture(&program)?.1);
    }
    for at in (0..2).cycle().take(2 * TURNS) {
        least[at] =
            least[at].min(least_seconds(1, || sequences[at].replay().and_then(|()| gpu.sync()))?);
    }
    Ok(least[1] / least[0])
}

/// Makes `count` calls, of which every fourth is no map.
fn long_program(x: &Array, count: usize, number: f32) -> Result<Array> {
    (0..count / 4).try_fold(x.clone(), |x, _| {
        let centred = (&x - x.mean(Reduce::over(1).keepdims())?).eval()?;
        ((centred * number).eval()?.tanh() + x).eval()
    })
}

fn host_costs(gpu: &Context) -> Result<()> {
    let (x, mut number) = (gpu.ones([32, 32], DType::F32)?, 0.0);
    for count in [100, 10_000, 100_000] {
        let mut each = |is_on, change| {
            gpu.compile_captures(is_on);
            let capture = || {
                number += change;
                gpu.capture(|| long_program(&x, count, number)).map(drop)
            };
            least_seconds(3.max(5000 / count), capture).map(|seconds| 1e6 * seconds / count as f64)
        };
        let (off, anew, again) = (each(false, 0.0)?, each(true, 1.0)?, each(true, 0.0)?);
        let chain = least_seconds(3, || {
            gpu.capture(|| (0..count).try_fold(x.clone(), |x, _| (x * (number + 1.0)).eval()))
                .map(|_| number += 1.0)
        })?;
        println!(
            "capturing {count} calls takes for each: {off:.2} µs with the compiler off, {anew:.2} compiled anew, {again:.2} again, and {:.2} in one chain of maps",
            1e6 * chain / count as f64
        );
    }
    Ok(())
}

/// Prints the host's time for each call of a frame that is captured afresh, written into a command buffer and submitted.
fn frame_costs(gpu: &Context) -> Result<()> {
    let x = gpu.ones([32, 32], DType::F32)?;
    let unfusable = || (0..100).try_for_each(|_| x.add_in_place(1)).map(|()| x.clone());
    let programs: [(_, &dyn Fn() -> Result<Array>); 2] =
        [("fused", &|| long_program(&x, 100, 2.0)), ("not fused", &unfusable)];
    for (name, program) in programs {
        let mut least = [f64::MAX; 2];
        for at in (0..2).cycle().take(400) {
            gpu.compile_captures(at == 1);
            let frame = || gpu.capture(program)?.1.replay().and_then(|()| gpu.flush().map(drop));
            least[at] = least[at].min(least_seconds(1, frame)?);
            gpu.sync()?;
        }
        let [off, on] = least.map(|seconds| 1e4 * seconds);
        println!(
            "a frame of 100 calls that are {name} takes for each: {off:.2} µs with the compiler off, and {on:.2} with it on"
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let (gpu, wanted) = (Context::new()?, std::env::args().nth(1).unwrap_or_default());
    let vectors =
        |size| gpu.eval_all([1, 2].map(|seed| gpu.random(seed).uniform([size], DType::F32)));
    let inputs = SIZES.into_iter().map(vectors).collect::<Result<Vec<_>>>()?;
    for (name, pattern) in PATTERNS.iter().filter(|(name, _)| name.contains(&wanted)) {
        let shares = inputs.iter().map(|[x, y]| share_of_time(&gpu, || pattern(x, y)));
        println!("{name:40}{:.2?}", shares.collect::<Result<Vec<_>>>()?);
    }
    if "capturing".contains(&wanted) {
        host_costs(&gpu)?;
        frame_costs(&gpu)?;
    }
    Ok(())
}
