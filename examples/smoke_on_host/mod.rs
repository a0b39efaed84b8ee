//! One frame of the smoke in plain loops and f64, for the example to check itself against.

use super::{BLOOM_SIGMA, BLOOM_THRESHOLD, BUOYANCY, FADING, Fluid, JACOBI_ROUNDS, Nozzles};
use itertools::iproduct;
use vkarray::{Array, Result};

/// A square of cells.
pub(crate) struct Field {
    side: i32,
    channels: usize,
    values: Vec<f64>,
}

impl Field {
    fn new(side: i32, channels: usize, value: impl Fn(i32, i32, usize) -> f64) -> Self {
        let values =
            iproduct!(0..side, 0..side, 0..channels).map(|(y, x, channel)| value(y, x, channel));
        Self { side, channels, values: values.collect() }
    }

    fn of(array: &Array) -> Result<Self> {
        let values = array.to_vec::<f32>()?.into_iter().map(f64::from).collect();
        Ok(Self { side: array.shape()[0] as i32, channels: array.shape()[2], values })
    }

    /// Outside the square, it is the value at the edge.
    fn at(&self, y: i32, x: i32, channel: usize) -> f64 {
        let [y, x] = [y, x].map(|own| own.clamp(0, self.side - 1));
        self.values[(y * self.side + x) as usize * self.channels + channel]
    }

    /// The central difference of a channel along `axis`.
    fn slope(&self, (y, x, channel): (i32, i32, usize), axis: usize) -> f64 {
        let [down, right] = [[1, 0], [0, 1]][axis];
        (self.at(y + down, x + right, channel) - self.at(y - down, x - right, channel)) / 2.0
    }

    /// The largest difference from `array`, as a share of the largest value.
    pub(crate) fn relative_distance(&self, array: &Array) -> Result<f64> {
        let differences =
            self.values.iter().zip(Self::of(array)?.values).map(|(own, its)| (own - its).abs());
        let largest = self.values.iter().map(|own| own.abs()).fold(0.0, f64::max);
        Ok(differences.max_by(f64::total_cmp).unwrap_or(f64::NAN) / largest)
    }
}

fn bilinear([y, x]: [f64; 2], value: impl Fn(i32, i32) -> f64) -> f64 {
    let around =
        |at: f64| [at.floor(), at.floor() + 1.0].map(|own| (own as i32, 1.0 - (at - own).abs()));
    iproduct!(around(y), around(x)).map(|((y, a), (x, b))| a * b * value(y, x)).sum()
}

/// The velocity, the pressure and the colours after one more step.
pub(crate) fn next_frame(fluid: &Fluid, nozzles: &Nozzles) -> Result<[Field; 3]> {
    let (velocity, old_smoke) = (Field::of(&fluid.velocity)?, Field::of(&fluid.smoke)?);
    let (push, added, side) =
        (Field::of(&nozzles.push)?, Field::of(&nozzles.smoke)?, velocity.side);
    let origin = |y, x| [f64::from(y) - velocity.at(y, x, 0), f64::from(x) - velocity.at(y, x, 1)];
    let smoke = Field::new(side, 3, |y, x, colour| {
        bilinear(origin(y, x), |y, x| old_smoke.at(y, x, colour)) * f64::from(FADING)
            + added.at(y, x, colour)
    });
    let flow = Field::new(side, 2, |y, x, axis| {
        let is_inside = |y, x| (0..side).contains(&y) && (0..side).contains(&x);
        let carried =
            bilinear(
                origin(y, x),
                |y, x| if is_inside(y, x) { velocity.at(y, x, axis) } else { 0.0 },
            );
        let lift = (0..3).map(|colour| smoke.at(y, x, colour)).sum::<f64>() * f64::from(BUOYANCY);
        carried + push.at(y, x, axis) - if axis == 0 { lift } else { 0.0 }
    });

    let divergence =
        Field::new(side, 1, |y, x, _| flow.slope((y, x, 0), 0) + flow.slope((y, x, 1), 1));
    let pressure = (0..JACOBI_ROUNDS).fold(Field::of(&fluid.pressure)?, |old, _| {
        Field::new(side, 1, |y, x, _| {
            let around = [(1, 0), (-1, 0), (0, 1), (0, -1)]
                .map(|(down, right)| old.at(y + down, x + right, 0));
            (around.iter().sum::<f64>() - divergence.at(y, x, 0)) / 4.0
        })
    });
    let velocity =
        Field::new(side, 2, |y, x, axis| flow.at(y, x, axis) - pressure.slope((y, x, 0), axis));
    Ok([velocity, pressure, glowing(&smoke)])
}

fn glowing(smoke: &Field) -> Field {
    let bright = Field::new(smoke.side / 4, 3, |y, x, colour| {
        let cells = iproduct!(4 * y..4 * y + 4, 4 * x..4 * x + 4);
        cells
            .map(|(y, x)| (smoke.at(y, x, colour) - f64::from(BLOOM_THRESHOLD)).max(0.0))
            .sum::<f64>()
            / 16.0
    });
    let radius = (4.0 * BLOOM_SIGMA + 0.5) as i32;
    let taps = || iproduct!(-radius..=radius, -radius..=radius);
    let weight = |(y, x): (i32, i32)| (-0.5 * f64::from(y * y + x * x) / BLOOM_SIGMA.powi(2)).exp();
    let total: f64 = taps().map(weight).sum();
    let glow = Field::new(bright.side, 3, |y, x, colour| {
        taps().map(|tap| weight(tap) * bright.at(y + tap.0, x + tap.1, colour)).sum::<f64>() / total
    });
    Field::new(smoke.side, 3, |y, x, colour| {
        let place = [y, x].map(|own| (f64::from(own) + 0.5) / 4.0 - 0.5);
        1.0 - (-bilinear(place, |y, x| glow.at(y, x, colour)) - smoke.at(y, x, colour)).exp()
    })
}
