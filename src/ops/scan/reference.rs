//! The scans on the host, with the error that each level allows a prefix.

use crate::extend::{Call, Estimate};
use crate::ops::elementwise::reference::extreme;
use crate::ops::reduce::exponentials::{self, Exponentials};
use crate::ops::reduce::{Scaled, Statistic, epsilon, running_products, sum_tolerance};
use crate::{Accuracy, DType, Scalar};
use std::cmp::Ordering;

/// `prefixes` gets one line of each input, in the scan's order. It gives the result of no elements, and
/// then that up to each one.
pub(super) fn scan(
    call: &Call<'_>,
    inputs: &[Vec<Estimate>],
    prefixes: impl Fn(&[Vec<Scalar>]) -> Vec<Estimate>,
) -> Vec<Estimate> {
    let flag = |name| call.options().parameter(name) == Ok(true);
    let mut results = inputs[0].clone();
    for mut line in call.options().axes.lines(call.input().shape()) {
        if flag("reverse") {
            line.reverse();
        }
        let values = |input: &Vec<Estimate>| line.iter().map(|&at| input[at].value()).collect();
        let all = prefixes(&inputs.iter().map(values).collect::<Vec<_>>());
        for (&at, &result) in line.iter().zip(&all[usize::from(!flag("exclusive"))..]) {
            results[at] = result;
        }
    }
    results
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
        Statistic::Prod if dtype.is_float() => products(&kept(1.0), dtype.arithmetic()),
        Statistic::Sum => wrapping(0, i128::wrapping_add),
        Statistic::Prod => wrapping(1, i128::wrapping_mul),
        _ => {
            let is_least = statistic == Statistic::Min;
            let (side, far) = if is_least {
                (Ordering::Less, f64::INFINITY)
            } else {
                (Ordering::Greater, f64::NEG_INFINITY)
            };
            let of_nothing = match dtype {
                DType::Bool => is_least.into(),
                _ if call.options().parameter("exclusive") == Ok(true) => {
                    Scalar::Float(far).cast(dtype)
                }
                _ => f64::NAN.into(),
            };
            let step = |best: Option<Scalar>, x| match best {
                _ if is_skipped(x) => best,
                _ => Some(extreme(best.unwrap_or(x), x, side)),
            };
            running(None, line, step)
                .map(|best| Estimate::exact(best.unwrap_or(of_nothing)))
                .collect()
        }
    }
}

/// Each step rounds twice, and an error fades with the factors as a value does.
pub(super) fn recurrence(x: &[Scalar], factors: &[Scalar], real: DType) -> Vec<Estimate> {
    let pairs: Vec<_> = x
        .iter()
        .zip(factors)
        .map(|(x, by)| (x.cast(real).to_f64(), by.cast(real).to_f64()))
        .collect();
    let step = |(y, size, error): (f64, f64, f64), (x, factor): (f64, f64)| {
        let carry = |value: f64| if value == 0.0 || factor == 0.0 { 0.0 } else { factor * value };
        let size = carry(size).abs() + x.abs();
        (carry(y) + x, size, carry(error).abs() + 2.0 * epsilon(real) * size + least_normal(real))
    };
    running((0.0, 0.0, 0.0), &pairs, step).map(|(y, _, error)| within(y, error)).collect()
}

pub(super) fn logarithms(call: &Call<'_>, line: &[Scalar]) -> Vec<Estimate> {
    let real = exponentials::real(call);
    let step = |all: Exponentials, x: Scalar| match x.cast(real).to_f64() {
        x if x.is_nan() && call.options().skip_nan => all,
        x => all.and(x),
    };
    running(Exponentials::NONE, line, step).map(|all| all.logarithm(real)).collect()
}

fn sums(call: &Call<'_>, line: &[f64]) -> Vec<Estimate> {
    let (accuracy, real) = (call.options().accuracy, call.input().dtype().arithmetic());
    let is_exact = accuracy == Accuracy::Exact;
    let format = Some(call.output().dtype()).filter(|dtype| is_exact && dtype.is_float());
    let finite: Vec<_> = line.iter().map(|&x| if x.is_finite() { x } else { 0.0 }.into()).collect();
    let sums = Scaled::new(&finite, None).map(|all| all.running_sums(format.unwrap_or(DType::F64)));
    let unbounded = running(0.0, line, |sum, x| if x.is_finite() { sum } else { sum + x });
    let magnitudes = running(0.0, line, |sum, x| sum + x.abs());
    let estimate = |(count, ((sum, unbounded), magnitude)): (usize, ((f64, f64), f64))| {
        let tolerance = sum_tolerance(accuracy, epsilon(real), (sum, count, magnitude));
        within(sum + unbounded, if is_exact { 0.0 } else { tolerance })
    };
    sums.into_iter().flatten().zip(unbounded).zip(magnitudes).enumerate().map(estimate).collect()
}

fn products(line: &[f64], real: DType) -> Vec<Estimate> {
    [Estimate::exact(1.0)].into_iter().chain(running_products(line.iter().copied(), real)).collect()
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

/// NaN and the infinities have no neighbourhood.
fn within(value: f64, tolerance: f64) -> Estimate {
    if value.is_finite() { Estimate::within(value, tolerance) } else { Estimate::exact(value) }
}

fn least_normal(real: DType) -> f64 {
    libm::scalbn(1.0, real.float_format().1)
}
