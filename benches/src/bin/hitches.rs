//! Measures what could stall a frame that culls, sorts, reduces and multiplies particles, and whether its profile adds up.
//!
//! Usage: `MESA_SHADER_CACHE_DISABLE=true hitches [first|counts|profile]...`. With no word, all three are run.
//! - `first`: the first frame after a warm-up, over a later one.
//! - `counts`: the pipelines built, and the slowest frame, as the count takes 200 random steps from 1 to a million after a warm-up.
//! - `profile`: the sum of a profile's device times, over the time for which the frame was waited for.

use std::error::Error;
use std::time::{Duration, Instant};
use vkarray::{Array, Context, DType, Result, Sort, WarmUp};

const MOST: usize = 1_000_000;
const STEPS: usize = 200;
/// A frame's time is the least or the median of this many.
const TURNS: usize = 7;
/// Short frames take turns for this long, as their times vary more.
const PATIENCE: Duration = Duration::from_millis(80);

struct Particles {
    gpu: Context,
    positions: Array,
    camera: Array,
}

impl Particles {
    fn new() -> Result<Self> {
        let gpu = Context::new()?;
        let positions = gpu.random(1).normal([MOST, 3], DType::F32).eval()?;
        let camera = gpu.array(&[1.0f32, 0.0, 0.0, 0.0, 0.8, -0.6, 0.0, 0.6, 0.8], [3, 3])?;
        gpu.sync().map(|()| Self { gpu, positions, camera })
    }

    fn frame(&self, count: usize) -> Result<[Array; 4]> {
        let (gpu, positions) = (&self.gpu, self.positions.slice(0, ..count as isize)?);
        let seen = gpu.scope("transform", || positions.matmul(&self.camera))?;
        let depth = seen.index(1, 2)?;
        let visible = gpu.scope("cull", || depth.greater(0.25).nonzero())?;
        let order = gpu.scope("sort", || depth.argsort(Sort::along(0).descending()))?;
        gpu.scope("statistics", || {
            Ok([visible.values().clone(), order, seen.mean(0)?, seen.transpose().matmul(&seen)?])
        })
    }

    fn time(&self, count: usize) -> Result<Duration> {
        let (start, _results) = (Instant::now(), self.frame(count)?);
        self.gpu.sync().map(|()| start.elapsed())
    }

    fn median_time(&self, count: usize) -> Result<Duration> {
        (0..TURNS).map(|_| self.time(count)).collect::<Result<_>>().map(vkarray_benches::median)
    }
}

fn first_frame() -> Result<()> {
    for count in [100, 1000, 100_000, MOST] {
        let (particles, start) = (Particles::new()?, Instant::now());
        particles.gpu.warm_up(|| particles.frame(count))?;
        let (warming, first, later) =
            (start.elapsed(), particles.time(count)?, particles.median_time(count)?);
        let ratio = first.div_duration_f64(later);
        println!(
            "{count} particles: warming up takes {warming:.2?}, the first frame {first:.2?} and a later one {later:.2?}: {ratio:.2}"
        );
    }
    Ok(())
}

fn changing_counts() -> Result<()> {
    let (warm, building, start) = (Particles::new()?, Particles::new()?, Instant::now());
    let warm_up = WarmUp::new(&warm.gpu).sizes(1..=MOST, |count| warm.frame(count))?;
    let (listing, pipelines) = (start.elapsed(), warm_up.remaining());
    warm_up.build()?;
    println!(
        "listing {pipelines} pipelines takes {listing:.2?}, and building them {:.2?}",
        start.elapsed() - listing
    );

    // The counts are even in their logarithms, so that small ones are tried too.
    let (mut rng, before, mut worst) = (fastrand::Rng::new(), warm.gpu.counters(), (0.0, 0));
    let mut counts: Vec<_> =
        (2..STEPS).map(|_| (MOST as f64).powf(rng.f64()) as usize).chain([1, MOST]).collect();
    counts.sort_unstable();
    for count in counts {
        building.time(count)?;
        let (mut least, start) = ([Duration::MAX; 2], Instant::now());
        for _ in (0..).take_while(|&turn| turn < TURNS || start.elapsed() < PATIENCE) {
            least = [least[0].min(warm.time(count)?), least[1].min(building.time(count)?)];
        }
        let ratio = least[0].div_duration_f64(least[1]);
        worst = if ratio > worst.0 { (ratio, count) } else { worst };
    }
    let (built, (ratio, count)) = ((warm.gpu.counters() - before).pipelines, worst);
    println!(
        "{STEPS} counts build {built} pipelines. Over the time with no warm-up, the worst is {ratio:.2}, at {count}"
    );
    Ok(())
}

fn profile() -> Result<()> {
    let particles = Particles::new()?;
    let plain = particles.median_time(MOST)?;
    let profiler = particles.gpu.profiler()?;
    let waited = particles.time(MOST)?;
    let timeline = profiler.stop()?.wait()?;
    let (sum, ratio) = (timeline.device_time(), timeline.device_time().div_duration_f64(waited));
    println!(
        "{timeline}\n\nThe times add up to {sum:.2?} of the {waited:.2?} waited for: {ratio:.2}. With no profiler, a frame takes {plain:.2?}"
    );
    Ok(())
}

fn main() -> std::result::Result<(), Box<dyn Error>> {
    let words = Vec::from_iter(std::env::args().skip(1));
    let parts: [(_, fn() -> _); 3] =
        [("first", first_frame), ("counts", changing_counts), ("profile", profile)];
    if let Some(word) = words.iter().find(|word| parts.iter().all(|(name, _)| name != word)) {
        return Err(format!("`{word}` is none of `first`, `counts` and `profile`").into());
    }
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| word == name);
    Ok(parts.iter().filter(|(name, _)| is_wanted(name)).try_for_each(|(_, run)| run())?)
}
