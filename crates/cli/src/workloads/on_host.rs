//! The layers of the network workloads in plain loops and f64, to check those against. Each takes one image.

pub(super) struct Tensor {
    pub(super) shape: Vec<usize>,
    pub(super) values: Vec<f64>,
}

impl Tensor {
    pub(super) fn new(shape: &[usize], element: impl FnMut() -> f32) -> Self {
        let values =
            std::iter::repeat_with(element).take(shape.iter().product()).map(f64::from).collect();
        Self { shape: shape.to_vec(), values }
    }

    /// One square plane.
    fn channel(&self, at: usize) -> &[f64] {
        &self.values[at * self.shape[2].pow(2)..][..self.shape[2].pow(2)]
    }
}

/// Each place of a result of this `side`, with the place in the source under its `tap` of `taps`, unless that is in the padding.
fn under(
    tap: usize,
    taps: usize,
    stride: usize,
    side: usize,
) -> impl Iterator<Item = (usize, usize)> + Clone {
    let source =
        move |at: usize| (at * stride + tap).checked_sub(taps / 2).filter(|&own| own < side);
    (0..side.div_ceil(stride)).filter_map(move |at| Some((at, source(at)?)))
}

/// Has `add` take each element of `plane` into each of the `results` whose window has it, with the number of its tap.
fn over_windows(
    plane: &[f64],
    (taps, stride): (usize, usize),
    results: &mut [f64],
    add: impl Fn(&mut f64, f64, usize),
) {
    let (side, width) = (plane.len().isqrt(), results.len().isqrt());
    for tap in 0..taps * taps {
        let columns = Vec::from_iter(under(tap % taps, taps, stride, side));
        for (row, y) in under(tap / taps, taps, stride, side) {
            columns.iter().for_each(|&(column, x)| {
                add(&mut results[row * width + column], plane[y * side + x], tap)
            });
        }
    }
}

pub(super) fn conv(x: &Tensor, [weights, bias]: [&Tensor; 2], stride: usize) -> Tensor {
    let (side, [results, sources, taps]) =
        (x.shape[2].div_ceil(stride), [0, 1, 2].map(|axis| weights.shape[axis]));
    let mut values = Vec::new();
    for own in 0..results {
        let (first, mut sums) =
            (own / (results * sources / x.shape[1]) * sources, vec![bias.values[own]; side * side]);
        for source in 0..sources {
            let kernel = weights.channel(own * sources + source);
            over_windows(
                x.channel(first + source),
                (taps, stride),
                &mut sums,
                |sum, element, tap| *sum += element * kernel[tap],
            );
        }
        values.extend(sums);
    }
    Tensor { shape: vec![1, results, side, side], values }
}

/// The greatest of 3 × 3 elements that are not negative, at every other place.
pub(super) fn pool(x: &Tensor) -> Tensor {
    let side = x.shape[2].div_ceil(2);
    let mut pooled = Tensor::new(&[1, x.shape[1], side, side], || 0.0);
    for (at, results) in pooled.values.chunks_mut(side * side).enumerate() {
        over_windows(x.channel(at), (3, 2), results, |most, element, _| *most = most.max(element));
    }
    pooled
}

pub(super) fn mean(x: &Tensor) -> Tensor {
    let means =
        (0..x.shape[1]).map(|at| x.channel(at).iter().sum::<f64>() / x.channel(at).len() as f64);
    Tensor { shape: x.shape[..2].to_vec(), values: means.collect() }
}

/// The product of `x` and the transpose of `weights`.
pub(super) fn linear(x: &Tensor, weights: &Tensor) -> Tensor {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum();
    let values = x
        .values
        .chunks(x.shape[1])
        .flat_map(|row| weights.values.chunks(row.len()).map(move |own| dot(row, own)));
    Tensor { shape: vec![x.shape[0], weights.shape[0]], values: values.collect() }
}
