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

fn running_sums(x: &[f32], columns: usize) -> Vec<f64> {
    let mut sums: Vec<f64> = x.iter().map(|&x| x.into()).collect();
    for at in columns..sums.len() {
        sums[at] += sums[at - columns];
    }
    sums
}
