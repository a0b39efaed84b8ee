//! The workloads that are one call of an operation which is neither a map nor a plain reduction.

use super::Floor;
use vkarray::{Array, DType, Request, Result};

/// A call, and the same on the host.
#[derive(Debug)]
pub(super) struct General {
    pub(super) operation: &'static str,
    pub(super) takes_axis: bool,
    /// Unless arithmetic takes the time.
    pub(super) floor: Option<Floor>,
    /// If it takes random u32 words too, of the input's shape: the greatest that one may be.
    pub(super) greatest_word: Option<u32>,
    /// That in which the device has those.
    pub(super) word_dtype: DType,
    /// Makes its second operand from the input, if that is neither the words nor the input's first row.
    pub(super) second: Option<fn(&Array) -> Result<Array>>,
    /// Makes an element of the input from one that is uniform.
    pub(super) element: fn(f32) -> f32,
    /// Gives a request its operands, of the input and the words, and any axis but the first.
    pub(super) complete: for<'a> fn(Request<'a>, &Array, &Array) -> Request<'a>,
    /// The result that is checked, and whether it may differ by rounding.
    pub(super) checked: usize,
    pub(super) rounds: bool,
    /// An error is relative to the result, or to this if that is more.
    pub(super) least_scale: f64,
    /// Of the input, the words, and the extent of the last axis.
    pub(super) on_host: fn(&[f32], &[u32], usize) -> Vec<f64>,
}

pub(super) const CUMSUM: General = General {
    operation: "cumsum",
    takes_axis: true,
    floor: Some(Floor::Map),
    greatest_word: None,
    word_dtype: DType::U32,
    second: None,
    element: |x| x,
    complete: |request, x, _| request.operand(x),
    checked: 0,
    rounds: true,
    least_scale: 0.0,
    on_host: |x, _, _| running_sums(x, 1),
};

pub(super) const CUMSUM_OF_COLUMNS: General =
    General { on_host: |x, _, columns| running_sums(x, columns), ..CUMSUM };

pub(super) const COMPRESS: General = General {
    operation: "compress",
    complete: |request, x, _| request.operand(x).operand(x.less(0.5)),
    rounds: false,
    on_host: |x, _, len| {
        let kept = x.iter().filter(|&&x| x < 0.5).map(|&x| f64::from(x));
        kept.chain(std::iter::repeat(0.0)).take(len).collect()
    },
    ..CUMSUM
};

pub(super) const TAKE: General = General {
    operation: "take",
    greatest_word: Some(super::table::FLAT as u32 - 1),
    complete: |request, x, indices| request.operand(x).operand(indices),
    on_host: |x, indices, _| indices.iter().map(|&at| x[at as usize].into()).collect(),
    ..COMPRESS
};

pub(super) const SORT: General = General {
    operation: "sort",
    greatest_word: Some(u32::MAX),
    complete: |request, _, keys| request.operand(keys),
    on_host: |_, keys, _| sorted(keys, keys.len()),
    ..COMPRESS
};

/// Its values are the input's, which move as u32 would.
pub(super) const SORT_PAIRS: General = General {
    operation: "sort_by_key",
    complete: |request, x, keys| request.operand(keys).operand(x),
    checked: 1,
    on_host: |x, keys, _| {
        let mut order: Vec<_> = (0..keys.len()).collect();
        order.sort_by_key(|&at| keys[at]);
        order.into_iter().map(|at| x[at].into()).collect()
    },
    ..SORT
};

pub(super) const SORT_ROWS: General = General {
    operation: "sort",
    complete: |request, x, _| request.operand(x).axis(1),
    on_host: |x, _, columns| sorted(x, columns),
    ..COMPRESS
};

const BEST: usize = 100;

pub(super) const TOP_K: General = General {
    operation: "top_k",
    floor: Some(Floor::Read),
    complete: |request, x, _| request.operand(x).parameter("k", BEST),
    on_host: |x, _, len| sorted(x, len).into_iter().rev().take(BEST).collect(),
    ..COMPRESS
};

pub(super) const MEDIAN: General = General {
    operation: "median",
    complete: |request, x, _| request.operand(x),
    on_host: |x, _, len| {
        let middle =
            sorted(x, len)[(len - 1) / 2..=len / 2].iter().sum::<f64>() / (2 - len % 2) as f64;
        vec![(middle as f32).into()]
    },
    ..TOP_K
};

const BINS: usize = 256;

pub(super) const HISTOGRAM: General = General {
    operation: "histogram",
    complete: |request, x, _| request.operand(x).parameter("bins", BINS).parameter("range", [0, 1]),
    on_host: |x, _, _| {
        let mut counts = vec![0.0; BINS];
        x.iter().for_each(|&x| counts[(x * BINS as f32) as usize] += 1.0);
        counts
    },
    ..TOP_K
};

/// Nine in ten fall in one bin.
pub(super) const SKEWED_HISTOGRAM: General =
    General { element: |x| if x < 0.9 { 0.5 + x / 300.0 } else { (x - 0.9) * 9.9 }, ..HISTOGRAM };

const GROUPS: usize = 100;

pub(super) const GROUP_MEAN: General = General {
    operation: "mean",
    greatest_word: Some(GROUPS as u32 - 1),
    complete: |request, x, keys| request.operand(x).by(keys, GROUPS),
    rounds: true,
    on_host: |x, keys, _| means(x, keys, GROUPS),
    ..TOP_K
};

/// It has its mask as bool.
pub(super) const MASKED_MEAN: General = General {
    greatest_word: Some(1),
    word_dtype: DType::Bool,
    complete: |request, x, mask| request.operand(x).mask(mask),
    on_host: |x, mask, _| means(x, mask, 2).split_off(1),
    ..GROUP_MEAN
};

/// Of the input with itself.
pub(super) const MATMUL: General = General {
    operation: "matmul",
    takes_axis: false,
    floor: None,
    complete: |request, x, _| request.operand(x).operand(x),
    on_host: |x, _, side| x.chunks(side).flat_map(|row| combination(row, x)).collect(),
    ..CUMSUM
};

/// The vector is the input's first row.
pub(super) const MATRIX_VECTOR: General = General {
    floor: Some(Floor::Read),
    complete: |request, x, row| request.operand(x).operand(row),
    on_host: |x, _, side| {
        let dot = |row: &[f32]| row.iter().zip(x).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
        x.chunks(side).map(dot).collect()
    },
    ..MATMUL
};

pub(super) const VECTOR_MATRIX: General = General {
    complete: |request, x, row| request.operand(row).operand(x),
    on_host: |x, _, side| combination(&x[..side], x),
    ..MATRIX_VECTOR
};

pub(super) const COV: General = General {
    operation: "cov",
    floor: Some(Floor::Read),
    // Most are near zero, and their errors follow the variances.
    least_scale: 1.0 / 12.0,
    on_host: |x, _, columns| {
        let count = (x.len() / columns) as f64;
        let (sums, mut products) =
            (combination(&vec![1.0; x.len() / columns], x), vec![0.0; columns * columns]);
        for row in x.chunks(columns) {
            for (totals, &a) in products.chunks_mut(columns).zip(row) {
                totals
                    .iter_mut()
                    .zip(row)
                    .for_each(|(total, &b)| *total += f64::from(a) * f64::from(b));
            }
        }
        let centred =
            |(at, product): (usize, f64)| product - sums[at / columns] * sums[at % columns] / count;
        products.into_iter().enumerate().map(|pair| centred(pair) / (count - 1.0)).collect()
    },
    ..CUMSUM
};

pub(super) const UNIFORM: General = General {
    operation: "uniform",
    takes_axis: false,
    complete: |request, x, _| request.parameter("shape", x.len()),
    on_host: |x, _, _| {
        (0..x.len() as u32 / 4)
            .flat_map(philox)
            .map(|word| f64::from(word >> 8) / f64::from(1 << 24))
            .collect()
    },
    ..COMPRESS
};

pub(super) const SOFTMAX: General = General {
    operation: "softmax",
    complete: |request, x, _| request.operand(x).axis(1),
    on_host: |x, _, columns| {
        let of_row = |row: &[f32]| {
            let powers: Vec<_> = row.iter().map(|&x| f64::from(x).exp()).collect();
            let total: f64 = powers.iter().sum();
            powers.into_iter().map(move |power| power / total)
        };
        x.chunks(columns).flat_map(of_row).collect()
    },
    ..CUMSUM
};

pub(super) const STANDARDIZE: General = General {
    operation: "standardize",
    least_scale: 1.0,
    on_host: |x, _, columns| {
        let of_row = |row: &[f32]| {
            let (mean, deviation) = moments(row, 0.0);
            row.iter().map(|&x| (f64::from(x) - mean) / deviation).collect::<Vec<_>>()
        };
        x.chunks(columns).flat_map(of_row).collect()
    },
    ..SOFTMAX
};

/// The standard deviation is checked.
pub(super) const SUMMARY: General = General {
    operation: "summary",
    floor: Some(Floor::Read),
    checked: 2,
    on_host: |x, _, _| vec![moments(x, 1.0).1],
    ..CUMSUM
};

/// The mean and the standard deviation.
fn moments(x: &[f32], ddof: f64) -> (f64, f64) {
    let (values, count) = (|| x.iter().map(|&x| f64::from(x)), x.len() as f64);
    let mean = values().sum::<f64>() / count;
    (mean, (values().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - ddof)).sqrt())
}

/// A block of stream 0 under seed 0.
fn philox(number: u32) -> [u32; 4] {
    (0..10u32).fold([number, 0, 0, 0], |[a, b, c, d], round| {
        let (first, second) = (0xd251_1f53 * u64::from(a), 0xcd9e_8d57 * u64::from(c));
        let key = [0x9e37_79b9, 0xbb67_ae85].map(|step| round.wrapping_mul(step));
        [
            (second >> 32) as u32 ^ b ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ d ^ key[1],
            first as u32,
        ]
    })
}

/// The sum of the rows of `matrix`, each times its factor.
fn combination(factors: &[f32], matrix: &[f32]) -> Vec<f64> {
    let mut totals = vec![0.0; matrix.len() / factors.len()];
    for (&factor, row) in factors.iter().zip(matrix.chunks(totals.len())) {
        totals
            .iter_mut()
            .zip(row)
            .for_each(|(total, &x)| *total += f64::from(factor) * f64::from(x));
    }
    totals
}

fn means(x: &[f32], keys: &[u32], groups: usize) -> Vec<f64> {
    let mut totals = vec![(0.0, 0.0); groups];
    for (&x, &key) in x.iter().zip(keys) {
        let (sum, count) = &mut totals[key as usize];
        (*sum, *count) = (*sum + f64::from(x), *count + 1.0);
    }
    totals.into_iter().map(|(sum, count)| sum / count).collect()
}

fn sorted<T: Copy + Into<f64>>(x: &[T], columns: usize) -> Vec<f64> {
    let mut all: Vec<f64> = x.iter().map(|&x| x.into()).collect();
    all.chunks_mut(columns).for_each(|row| row.sort_unstable_by(f64::total_cmp));
    all
}

fn running_sums(x: &[f32], columns: usize) -> Vec<f64> {
    let mut sums: Vec<f64> = x.iter().map(|&x| x.into()).collect();
    for at in columns..sums.len() {
        sums[at] += sums[at - columns];
    }
    sums
}
