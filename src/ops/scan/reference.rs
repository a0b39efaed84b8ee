//! The scans on the host, with the error that each level allows a prefix.

use super::{EXCLUSIVE, REVERSE};
use crate::extend::{Call, Estimate};
use crate::ops::common::float_output;
use crate::ops::elementwise::reference::extreme;
use crate::ops::reduce::exponentials::{self, Exponentials};
use crate::ops::reduce::{
    Scaled, Statistic, bounded, epsilon, far_end, least_normal, running_products, sum_tolerance,
};
use crate::{Accuracy, DType, Scalar};
use std::cmp::Ordering;

/// Builds a reference line by line. `prefixes` gets one line of each input, in the scan's order. It
/// gives the result of no elements, and then the result up to each element.
pub(super) fn by_lines(
    call: &Call<'_>,
    inputs: &[Vec<Estimate>],
    prefixes: impl Fn(&[Vec<Scalar>]) -> Vec<Estimate>,
) -> Vec<Vec<Estimate>> {
    let first = usize::from(!EXCLUSIVE.of(call.options()));
    let mut results = inputs[0].clone();
    for mut line in call.options().axes.lines(call.input().shape()) {
        if REVERSE.of(call.options()) {
            line.reverse();
        }
        let values = |input: &Vec<Estimate>| line.iter().map(|&at| input[at].value()).collect();
        let all = prefixes(&inputs.iter().map(values).collect::<Vec<_>>());
        for (&at, &result) in line.iter().zip(&all[first..]) {
            results[at] = result;
        }
    }
    vec![results]
}

pub(super) fn prefixes(statistic: Statistic, call: &Call<'_>, line: &[Scalar]) -> Vec<Estimate> {
    let dtype = call.input().dtype();
    let is_skipped = |x: Scalar| call.options().skip_nan && x.to_f64().is_nan();
    let kept = |neutral: f64| -> Vec<_> {
        line.iter().map(|&x| if is_skipped(x) { neutral } else { x.to_f64() }).collect()
    };
    let wrapping = |start, step: fn(i128, i128) -> i128| {
        let wide = statistic.result_dtype(dtype);
        let all = running(start, line, |total, x| step(total, x.to_integer()));
        all.map(|total| Estimate::exact(Scalar::Integer(total).cast(wide))).collect()
    };
    match statistic {
        Statistic::Sum if dtype.is_float() => sums(call, &kept(0.0)),
        Statistic::Prod if dtype.is_float() => {
            let products = running_products(kept(1.0).into_iter(), dtype.arithmetic());
            [Estimate::exact(1.0)].into_iter().chain(products).collect()
        }
        Statistic::Sum => wrapping(0, i128::wrapping_add),
        Statistic::Prod => wrapping(1, i128::wrapping_mul),
        _ => {
            let is_least = statistic == Statistic::Min;
            let side = if is_least { Ordering::Less } else { Ordering::Greater };
            let has_end = dtype == DType::Bool || EXCLUSIVE.of(call.options());
            let of_nothing = if has_end { far_end(is_least, dtype) } else { f64::NAN.into() };
            let step = |best: Option<Scalar>, x| match best {
                _ if is_skipped(x) => best,
                _ => Some(extreme(best.unwrap_or(x), x, side)),
            };
            let extremes = running(None, line, step);
            extremes.map(|best| Estimate::exact(best.unwrap_or(of_nothing))).collect()
        }
    }
}

/// The recurrence over a line of elements and a line of factors. Each step rounds twice, and an
/// error fades with the factors as a value does.
pub(super) fn recurrence(lines: &[Vec<Scalar>], real: DType) -> Vec<Estimate> {
    let floats = |input: usize| lines[input].iter().map(|x| x.cast(real).to_f64());
    let pairs: Vec<_> = floats(0).zip(floats(1)).collect();
    let step = |(y, size, error): (f64, f64, f64), (x, factor): (f64, f64)| {
        let carry = |value: f64| if value == 0.0 || factor == 0.0 { 0.0 } else { factor * value };
        let size = carry(size).abs() + x.abs();
        (carry(y) + x, size, carry(error).abs() + 2.0 * epsilon(real) * size + least_normal(real))
    };
    running((0.0, 0.0, 0.0), &pairs, step).map(|(y, _, error)| bounded(y, error)).collect()
}

pub(super) fn logarithms(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let real = exponentials::real(call);
    let step = |all: Exponentials, x: Scalar| match x.cast(real).to_f64() {
        x if x.is_nan() && call.options().skip_nan => all,
        x => all.and(x),
    };
    by_lines(call, inputs, |line| {
        running(Exponentials::NONE, &line[0], step).map(|all| all.logarithm(real)).collect()
    })
}

fn sums(call: &Call<'_>, line: &[f64]) -> Vec<Estimate> {
    let (accuracy, real) = (call.options().accuracy, call.input().dtype().arithmetic());
    let is_exact = accuracy == Accuracy::Exact;
    let format = if is_exact { float_output(call) } else { DType::F64 };
    let finite: Vec<_> = line.iter().map(|&x| if x.is_finite() { x } else { 0.0 }.into()).collect();
    let sums = Scaled::new(&finite, None).map(|all| all.running_sums(format));
    let unbounded = running(0.0, line, |sum, x| if x.is_finite() { sum } else { sum + x });
    let magnitudes = running(0.0, line, |sum, x| sum + x.abs());
    let estimate = |(count, ((sum, unbounded), magnitude)): (usize, ((f64, f64), f64))| {
        let tolerance = sum_tolerance(accuracy, epsilon(real), (sum, count, magnitude));
        bounded(sum + unbounded, if is_exact { 0.0 } else { tolerance })
    };
    sums.into_iter().flatten().zip(unbounded).zip(magnitudes).enumerate().map(estimate).collect()
}

/// `start`, and the state after each element.
fn running<S: Copy, T: Copy>(
    start: S,
    line: &[T],
    step: impl Fn(S, T) -> S,
) -> impl Iterator<Item = S> {
    let mut elements = line.iter();
    std::iter::successors(Some(start), move |&state| elements.next().map(|&x| step(state, x)))
}
