//! A galaxy of particles: stepped, culled, compacted and sorted by depth.

use vkarray::{Array, Context, DType, Expr, Random, Result, Sort};

pub(crate) const NEAR: f32 = 0.25;
const TIME_STEP: f32 = 0.0004;
const JITTER: f32 = 0.002;
/// The square of the radius within which the pull grows with the distance.
const CORE: f32 = 0.02;
const CAMERA_DISTANCE: f32 = 1.25;
const CAMERA_TILT: f32 = 0.62;
const FOCAL_LENGTH: f32 = 1.9;

pub(crate) struct Particles {
    position: Array,
    velocity: Array,
    seed: Array,
    camera: [Array; 2],
    /// Light and size.
    pub(crate) looks: Array,
    /// x and y on the screen, each times the depth, and then the depth.
    pub(crate) projected: Array,
    /// The numbers of the visible particles, rising, and the same from back to front.
    pub(crate) list: Array,
    pub(crate) order: Array,
}

impl Particles {
    pub(crate) fn new(gpu: &Context, count: usize, aspect: f32) -> Result<Self> {
        let mut random = gpu.random(7);
        let mut draw = |sigma: f32| random.normal([count], DType::F32) * sigma;
        let radius = (draw(0.48).abs() + 0.004).eval()?;
        let arm = gpu.random(8).integers(0..2, [count], DType::U8).cast(DType::F32)
            * std::f32::consts::PI;
        let angle = (arm + (&radius + 0.06).log() * 3.1 + draw(0.3)).eval()?;
        let (cos, sin, bulge) = (angle.cos(), angle.sin(), (&radius * -7.0).exp());
        let scatter = bulge.clone() * 3.0 + 1.0;
        let across =
            [&radius * cos.clone(), gpu.zeros([count], DType::F32)?.into(), &radius * sin.clone()];
        let position = gpu.stack(-1, across.map(|along| along + draw(0.014) * scatter.clone()))?;
        let speed = &radius / (radius.square() + CORE).sqrt();
        let velocity = gpu.stack(-1, [sin * speed.clone(), draw(0.01), -cos * speed])?;

        let (warmth, light) =
            ((&radius * -3.5).exp(), (draw(1.1).exp() * (bulge * 5.0 + 0.6)).eval()?);
        let channel = |cool: f32, warm: f32| (warmth.clone() * (warm - cool) + cool) * &light;
        let size = draw(0.3).exp() * 0.0035;
        let looks =
            gpu.stack(-1, [channel(0.12, 1.3), channel(0.33, 0.62), channel(1.0, 0.1), size])?;

        let ((sin, cos), f) = (CAMERA_TILT.sin_cos(), FOCAL_LENGTH);
        let turn =
            gpu.array(&[f / aspect, 0.0, 0.0, 0.0, f * cos, -sin, 0.0, f * sin, cos], [3, 3])?;
        Ok(Self {
            position,
            velocity,
            seed: gpu.array(&[0u32], [])?,
            camera: [turn, gpu.array(&[0.0, 0.2, CAMERA_DISTANCE], [3])?],
            looks,
            projected: gpu.zeros([count, 3], DType::F32)?,
            list: gpu.zeros([count], DType::U32)?,
            order: gpu.zeros([count], DType::U32)?,
        })
    }

    /// Moves them on by a frame. The number of visible ones goes to `count`, and never leaves the device.
    pub(crate) fn advance(&self, count: &Array) -> Result<()> {
        let gpu = self.position.context();
        gpu.scope("step", || self.step())?;
        gpu.scope("cull", || self.cull(count))?;
        gpu.scope("sort", || self.sort(count))
    }

    fn step(&self) -> Result<()> {
        let Self { position, velocity, seed, .. } = self;
        seed.add_in_place(1)?;
        let jitter = Random::seeded_by(seed).normal(position.shape(), DType::F32) * JITTER;
        let pull = position / (position.square().sum(1)?.unsqueeze(1)? + CORE);
        let faster = velocity - pull * TIME_STEP + jitter;
        position
            .context()
            .eval_all_into([position + faster.clone() * TIME_STEP, faster], [position, velocity])
    }

    fn cull(&self, count: &Array) -> Result<()> {
        let Self { position, camera: [turn, shift], projected, list, .. } = self;
        projected.assign(position.matmul(turn)? + shift)?;
        let (x, y, depth) =
            (projected.index(1, 0)?, projected.index(1, 1)?, projected.index(1, 2)?);
        let is_visible: Expr = x.abs().maximum(y.abs()).less(&depth) & depth.greater(NEAR);
        is_visible.nonzero_into(list, count)
    }

    fn sort(&self, count: &Array) -> Result<()> {
        let Self { projected, list, order, .. } = self;
        order.assign(list)?;
        let back_to_front = Sort::along(0).descending().count(count);
        projected.index(1, 2)?.take(0, list).eval()?.sort_by_key_in_place(order, back_to_front)
    }
}
