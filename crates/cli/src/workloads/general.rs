//! The workloads that are one call of an operation which is neither a map nor a reduction.

use super::Floor;
use vkarray::{Array, Request};

/// A call, and the same on the host.
#[derive(Debug)]
pub(super) struct General {
    pub(super) operation: &'static str,
    pub(super) floor: Floor,
    /// If it takes random u32 words too, of the input's shape: the greatest that one may be.
    pub(super) greatest_word: Option<u32>,
    /// Gives a request its operands, of the input and the words, and any axis but the first.
    pub(super) complete: for<'a> fn(Request<'a>, &Array, &Array) -> Request<'a>,
    /// The result that is checked, and whether it may differ by rounding.
    pub(super) checked: usize,
    pub(super) rounds: bool,
    /// Of the input, the words, and the extent of the last axis.
    pub(super) on_host: fn(&[f32], &[u32], usize) -> Vec<f64>,
}

pub(super) const CUMSUM: General = General {
    operation: "cumsum",
    floor: Floor::Map,
    greatest_word: None,
    complete: |request, x, _| request.operand(x),
    checked: 0,
    rounds: true,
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
    floor: Floor::Read,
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
