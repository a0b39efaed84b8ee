//! `row_slope`: the product of a row operation's Jacobian with a seed, in one pass. Their derivative rules call it.

use super::norms::{EPS, eps, normalise, normalised, normalising, real, results};
use super::{add_row_map, by_rows};
use crate::extend::functions::{EXP, MUL, SUB};
use crate::extend::{Call, Estimate, Param, Parameter, Reason, RowMap, Signature, TestCall};
use crate::ops::common::of;
use crate::ops::definition::Definition;
use crate::ops::reduce::{FAST_VARIANCE, SUM, epsilon, exact_sum, of_floats};
use crate::registry::enum_words;
use crate::{Accuracy, Registry, Result};
use std::ops::RangeInclusive;

pub(super) static JACOBIAN: Param<Slope> = Param::new(|| Parameter::word("of", Slope::WORDS));

/// The values that tests may use. Which infinities cancel would depend on the order of the sums.
pub(super) const FINITE: RangeInclusive<f64> = -6e4..=6e4;

/// Which Jacobian to multiply by. The Jacobians of the softmaxes are taken at their results, and the others at their inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Slope {
    #[default]
    Softmax,
    /// The backward product of `log_softmax`, whose Jacobian is the only one that is not symmetric.
    LogSoftmax,
    LogSoftmaxForward,
    Standardize,
    RmsNorm,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature =
        Signature::new(["x", "seed"]).over_axes(-1).parameter(&JACOBIAN).parameter(&EPS);
    let results = |inputs: &[_], _: &_| results("row_slope", inputs);
    let definition = Definition::new("row_slope", signature, results, references);
    registry.add_operation(Definition { valid_values, ..definition })?;
    add_row_map(registry, "row_slope", |call| {
        let rows = JACOBIAN.of(call.options()).row_map(call);
        rows.map_err(|_| Reason::new("its inputs do not go together"))
    })
}

enum_words!(Slope: Softmax "softmax", LogSoftmax "log_softmax", LogSoftmaxForward "log_softmax_forward", Standardize "standardize", RmsNorm "rms_norm");

impl Slope {
    fn is_logarithm(self) -> bool {
        matches!(self, Self::LogSoftmax | Self::LogSoftmaxForward)
    }

    fn row_map(self, call: &Call<'_>) -> Result<RowMap> {
        let (real, centres) = (real(call), self == Self::Standardize);
        let x = call.input().clone().cast(real);
        let x = if self.is_logarithm() { of(&EXP, [&x])? } else { x };
        let seed = call.inputs()[1].clone().cast(real).broadcast_to(x.shape())?;
        let (sum, products) = (of_floats(&SUM, real, real), of(&MUL, [&x, &seed])?);
        let (accumulator, inputs) = match self {
            Self::Softmax | Self::LogSoftmaxForward => (sum, vec![products]),
            Self::LogSoftmax => (sum, vec![seed.clone()]),
            Self::Standardize | Self::RmsNorm => {
                let moments = normalising(real, real, eps(call)).constant("ABOUT_ZERO", !centres);
                let with_seed = moments.constant("WITH_SEED", true).and_input(real);
                (with_seed.results(6), vec![x.clone(), seed.clone()])
            }
        };
        let accumulator = accumulator.meeting(Accuracy::Exact).honours(&["of", "eps"]);
        Ok(RowMap::new(accumulator, inputs, move |results| match self {
            Self::Softmax => of(&MUL, [&x, &of(&SUB, [&seed, &results[0]])?]),
            Self::LogSoftmax => of(&SUB, [&seed, &of(&MUL, [&x, &results[0]])?]),
            Self::LogSoftmaxForward => of(&SUB, [&seed, &results[0]]),
            Self::Standardize | Self::RmsNorm => {
                let centred = if centres { of(&SUB, [&seed, &results[4]])? } else { seed.clone() };
                let along = of(&MUL, [&normalise(&x, centres, results)?, &results[5]])?;
                let across = of(&SUB, [&centred, &along])?;
                of(&MUL, [&of(&MUL, [&across, &results[3]])?, &results[0]])
            }
        }))
    }

    /// The product for one row on the host. Every Jacobian gives `outer * (seed - Σ_k u_k (v_k ·
    /// seed))`. Each value comes with the sum of the magnitudes of its terms, which its error follows.
    pub(super) fn on_host(self, x: &[f64], seed: &[f64], eps: f64) -> Vec<(f64, f64)> {
        let (ones, powers) = (vec![1.0; x.len()], x.iter().map(|x| x.exp()).collect::<Vec<_>>());
        let (unit, factor) = normalised(x, self == Self::Standardize, eps);
        let means =
            |values: &[f64]| values.iter().map(|value| value / x.len() as f64).collect::<Vec<_>>();
        let (outer, terms) = match self {
            Self::Softmax => (x.to_vec(), vec![(&ones, x.to_vec())]),
            Self::LogSoftmax => (ones.clone(), vec![(&powers, ones.clone())]),
            Self::LogSoftmaxForward => (ones.clone(), vec![(&ones, powers.clone())]),
            Self::Standardize => {
                (vec![factor; x.len()], vec![(&ones, means(&ones)), (&unit, means(&unit))])
            }
            Self::RmsNorm => (vec![factor; x.len()], vec![(&unit, means(&unit))]),
        };
        // A norm's sums are taken about the mean, which gives each element an error that does not vanish with it.
        let slack = f64::from(matches!(self, Self::Standardize | Self::RmsNorm));
        let mut sums: Vec<_> = seed.iter().map(|&seed| (seed, seed.abs())).collect();
        for (u, v) in terms {
            let pairs = || v.iter().zip(seed);
            let dot = exact_sum(pairs().map(|(v, seed)| v * seed));
            let sizes = pairs().map(|(v, seed)| (v.abs() + slack / x.len() as f64) * seed.abs());
            let sizes: f64 = sizes.sum();
            for ((value, size), u) in sums.iter_mut().zip(u) {
                *value -= u * dot;
                *size += (u.abs() + slack) * sizes;
            }
        }
        sums.iter().zip(outer).map(|((value, size), by)| (by * value, by.abs() * size)).collect()
    }
}

fn valid_values(call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
    let is_logarithm = input == 0 && JACOBIAN.of(call.options()).is_logarithm();
    Some(if is_logarithm { -30.0..=0.0 } else { FINITE })
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let error = FAST_VARIANCE * epsilon(real(call));
    by_rows(call, inputs, real(call), |rows| {
        let results = JACOBIAN.of(call.options()).on_host(&rows[0], &rows[1], eps(call));
        results.into_iter().map(|(value, size)| (value, error * size)).collect()
    })
}
