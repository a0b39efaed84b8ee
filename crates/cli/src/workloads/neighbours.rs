//! The workloads that read neighbours. Their images are square, and their borders are `edge`.

use super::general::{CUMSUM, General};
use vkarray::{Array, DType, Expr, Padding};

/// The kernel is the input's first nine elements.
pub(super) const FILTER: General = General {
    operation: "filter",
    takes_axis: false,
    complete: |request, x, row| {
        request.operand(x).operand(Expr::from(row).slice(0, 0..9).reshape([3, 3]))
    },
    on_host: |x, _, side| {
        let taps =
            Vec::from_iter((0..9).map(|tap| ([tap / 3 - 1, tap % 3 - 1], x[tap as usize].into())));
        filtered(&wide(x), side, &taps)
    },
    ..CUMSUM
};

const CROSS: [([isize; 2], f64); 5] =
    [([0, 0], -4.0), ([1, 0], 1.0), ([-1, 0], 1.0), ([0, 1], 1.0), ([0, -1], 1.0)];

pub(super) const LAPLACIAN: General = General {
    operation: "map",
    least_scale: 1.0,
    complete: |request, x, _| {
        let [centre, around @ ..] = CROSS.map(|(by, _)| x.shift(by, Padding::Edge));
        request.operand(around.into_iter().fold(centre * -4, |all, own| all + own))
    },
    on_host: |x, _, side| filtered(&wide(x), side, &CROSS),
    ..FILTER
};

pub(super) const GAUSSIAN: General = General {
    operation: "gaussian",
    complete: |request, x, _| request.operand(x).parameter("sigma", 1),
    on_host: |x, _, channels| {
        let height = |distance: isize| (-0.5 * (distance * distance) as f64).exp();
        let (total, side) = ((-4..=4).map(height).sum::<f64>(), (x.len() / channels).isqrt());
        let taps = |step: [isize; 2]| {
            Vec::from_iter((-4..=4).map(|at| (step.map(|own| own * at), height(at) / total)))
        };
        filtered(&filtered(&wide(x), side, &taps([1, 0])), side, &taps([0, 1]))
    },
    ..FILTER
};

/// Each pixel's place is moved by up to 8, along two triangular waves.
pub(super) const SAMPLE: General = General {
    operation: "sample",
    second: Some(|x| {
        let places = x.context().coordinates(x.shape(), DType::I32);
        let phases = (&places + places.flip(-1) * 2) % 2048;
        (places.cast(DType::F32) + ((phases - 1024).abs() - 512).cast(DType::F32) / 64).eval()
    }),
    complete: |request, x: &Array, places| request.operand(x).operand(places),
    least_scale: 0.01,
    on_host: |x, _, side| {
        let moved = |own: usize, other: usize| {
            own as f64 + ((own + 2 * other) as f64 % 2048.0 - 1024.0).abs() / 64.0 - 8.0
        };
        let sides = |place: f64| {
            [
                (place.floor(), 1.0 - (place - place.floor())),
                (place.floor() + 1.0, place - place.floor()),
            ]
        };
        let at = |index: usize| {
            let [rows, columns] =
                [moved(index / side, index % side), moved(index % side, index / side)].map(sides);
            let element = |row: f64, column: f64| {
                f64::from(x[(row as usize).min(side - 1) * side + (column as usize).min(side - 1)])
            };
            rows.iter()
                .flat_map(|&(row, a)| columns.map(|(column, b)| a * b * element(row, column)))
                .sum()
        };
        (0..x.len()).map(at).collect()
    },
    ..FILTER
};

/// Each side is halved.
pub(super) const RESIZE: General = General {
    operation: "resize",
    complete: |request, x, _| request.operand(x).parameter("shape", [x.shape()[0] / 2; 2]),
    on_host: |x, _, channels| {
        let side = (x.len() / channels).isqrt();
        let taps = |result: usize| {
            let all = (2 * result..).zip([1.0, 3.0, 3.0, 1.0]);
            all.filter_map(move |(next, weight)| {
                next.checked_sub(1).filter(|&at| at < side).map(|at| (at, weight))
            })
        };
        let at = |index: usize| {
            let (pixel, mut sums) = (index / channels, [0.0; 2]);
            for ((row, a), (column, b)) in taps(pixel / (side / 2))
                .flat_map(|row| taps(pixel % (side / 2)).map(move |column| (row, column)))
            {
                sums = [
                    sums[0]
                        + a * b * f64::from(x[(row * side + column) * channels + index % channels]),
                    sums[1] + a * b,
                ];
            }
            sums[0] / sums[1]
        };
        (0..x.len() / 4).map(at).collect()
    },
    ..FILTER
};

fn wide(x: &[f32]) -> Vec<f64> {
    x.iter().map(|&own| own.into()).collect()
}

/// The sums of the pixels at some distances down and across, each with a weight.
fn filtered(x: &[f64], side: usize, taps: &[([isize; 2], f64)]) -> Vec<f64> {
    let (channels, near) =
        (x.len() / (side * side), |at: usize, by| at.saturating_add_signed(by).min(side - 1));
    let at = |index: usize| {
        let (row, column) = (index / channels / side, index / channels % side);
        let source = |[down, across]: [isize; 2]| {
            x[(near(row, down) * side + near(column, across)) * channels + index % channels]
        };
        taps.iter().map(|&(by, weight)| weight * source(by)).sum()
    };
    (0..x.len()).map(at).collect()
}
