//! Smoke in two dimensions, by Stam's stable fluids, with bloom and with no shader. A frame is captured once and replayed.
//!
//! Usage: smoke [PICTURE.png]

mod smoke_on_host;

use std::{error::Error, fs::File, path::Path, path::PathBuf};
use vkarray::Interpolation::{Area, Linear};
use vkarray::{Array, Context, DType, Expr, Padding::Edge, Result};

const SIDE: usize = 128;
const FRAMES: usize = 150;
const JACOBI_ROUNDS: usize = 20;
/// The upward acceleration for each unit of smoke, in cells for each frame squared.
const BUOYANCY: f32 = 0.025;
/// The share of the smoke that is left after a frame.
const FADING: f32 = 0.994;
const BLOOM_THRESHOLD: f32 = 0.8;
const BLOOM_SIGMA: f64 = 2.0;

/// A fluid in a closed box. Each field is [rows, columns, channels], and a vector is (down, right).
struct Fluid {
    velocity: Array,
    pressure: Array,
    /// Red, green and blue.
    smoke: Array,
}

/// What three nozzles add in each frame.
struct Nozzles {
    push: Array,
    smoke: Array,
}

impl Nozzles {
    fn new(gpu: &Context) -> Result<Self> {
        let places = gpu.array(&[0.88f32, 0.2, 0.92, 0.52, 0.8, 0.82], [3, 2])? * SIDE as f32;
        let pushes = gpu.array(&[-0.1f32, 0.22, -0.15, -0.02, -0.05, -0.25], [3, 2])?;
        let colours = gpu.array(&[0.7f32, 0.2, 0.03, 0.1, 0.55, 0.2, 0.06, 0.22, 0.8], [3, 3])?;
        let offsets = gpu.coordinates([SIDE, SIDE], DType::F32).eval()?.unsqueeze(2)? - places;
        let weights = (offsets.square().sum(-1)? / -16.0).exp().eval()?;
        Ok(Self { push: weights.matmul(&pushes)?, smoke: weights.matmul(&colours)? })
    }
}

/// The central difference of `field` along `direction`.
fn slope(field: &Array, [down, right]: [isize; 2]) -> Expr {
    (field.shift([-down, -right], Edge) - field.shift([down, right], Edge)) * 0.5
}

impl Fluid {
    fn at_rest(gpu: &Context) -> Result<Self> {
        let field = |channels| gpu.zeros([SIDE, SIDE, channels], DType::F32)?.copy();
        Ok(Self { velocity: field(2)?, pressure: field(1)?, smoke: field(3)? })
    }

    /// Carries the fields along the flow, and then takes out of the flow what would compress it.
    fn step(&self, nozzles: &Nozzles, axes: &[Array; 2]) -> Result<()> {
        let origins =
            || self.smoke.context().coordinates([SIDE, SIDE], DType::F32) - &self.velocity;
        let smoke =
            (self.smoke.sample(origins(), Linear, Edge) * FADING + &nozzles.smoke).eval()?;
        let lift = smoke.sum(-1)?.unsqueeze(2)? * BUOYANCY * &axes[0];
        let flow = (self.velocity.sample(origins(), Linear, 0.0) + &nozzles.push - lift).eval()?;

        let divergence =
            (slope(&flow.slice(2, ..1)?, [1, 0]) + slope(&flow.slice(2, 1..)?, [0, 1])).eval()?;
        let mut pressure = self.pressure.clone();
        for _ in 0..JACOBI_ROUNDS {
            let beside = |by: [isize; 2]| pressure.shift(by, Edge);
            let around = beside([1, 0]) + beside([-1, 0]) + beside([0, 1]) + beside([0, -1]);
            pressure = ((around - &divergence) * 0.25).eval()?;
        }
        let gradient = slope(&pressure, [1, 0]) * &axes[0] + slope(&pressure, [0, 1]) * &axes[1];
        self.velocity.assign(flow - gradient)?;
        self.pressure.assign(&pressure)?;
        self.smoke.assign(&smoke)
    }

    /// The smoke with a glow around its brightest parts, in colours from 0 to 1.
    fn glowing(&self) -> Result<Array> {
        let bright = (&self.smoke - BLOOM_THRESHOLD).maximum(0.0);
        let glow = bright.resize([SIDE / 4; 2], Area)?.gaussian(BLOOM_SIGMA, Edge)?;
        let light = glow.resize([SIDE; 2], Linear)? + &self.smoke;
        (1.0 - (-light).exp()).eval()
    }
}

fn save(colours: &Array, path: &Path) -> Result<(), Box<dyn Error>> {
    let side = 4 * SIDE;
    let bytes = (colours.resize([side; 2], Linear)?.pow(0.8) * 255.0).round().cast(DType::U8);
    let mut encoder = png::Encoder::new(File::create(path)?, side as u32, side as u32);
    encoder.set_color(png::ColorType::Rgb);
    Ok(encoder.write_header()?.write_image_data(&bytes.to_vec::<u8>()?)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Context::new()?;
    let (fluid, nozzles) = (Fluid::at_rest(&gpu)?, Nozzles::new(&gpu)?);
    let axes = [gpu.array(&[1f32, 0.0], [2])?, gpu.array(&[0f32, 1.0], [2])?];
    let (colours, mut frame) =
        gpu.capture(|| fluid.step(&nozzles, &axes).and_then(|()| fluid.glowing()))?;
    for _ in 1..FRAMES {
        frame.replay()?;
    }

    // Turbulence magnifies rounding errors, so the host starts from the last frame but one.
    let expected = smoke_on_host::next_frame(&fluid, &nozzles)?;
    let before = gpu.counters();
    frame.replay()?;
    gpu.flush()?;
    let dispatches = (gpu.counters() - before).dispatches;
    let actual = [&fluid.velocity, &fluid.pressure, &colours];
    for ((name, actual), expected) in
        ["velocity", "pressure", "colours"].into_iter().zip(actual).zip(expected)
    {
        let error = expected.relative_distance(actual)?;
        println!("{name}: within {error:.1e} of the host's");
        assert!(error < 2e-5);
    }

    let path = std::env::args_os()
        .nth(1)
        .map_or_else(|| std::env::temp_dir().join("smoke.png"), PathBuf::from);
    save(&colours, &path)?;
    println!("{FRAMES} frames of {dispatches} dispatches each; the last is in {}", path.display());
    Ok(())
}
