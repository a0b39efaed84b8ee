//! `row_slope`: the product of a row operation's Jacobian with a seed, in one pass. Their derivative rules call it.

use super::norms::{
    EPS, check_shapes, common_dtype, eps, normalise, normalised, normalising, real,
};
use super::{add_row_map, by_rows};
use crate::extend::functions::{EXP, MUL, SUB};
use crate::extend::{
    Call, Estimate, Input, Operation, Options, Parameter, Reason, RowMap, Signature, TestCall,
};
use crate::ops::common::of;
use crate::ops::reduce::{FAST_VARIANCE, SUM, epsilon, exact_sum, of_floats};
use crate::registry::{Param, enum_words};
use crate::{Accuracy, DType, Registry, Result};
use std::ops::RangeInclusive;

pub(super) static JACOBIAN: Param<Slope> = Param::new(|| Parameter::word("of", Slope::WORDS));

/// Which Jacobian. Those of the softmaxes are taken at their results, and the others at their inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Slope {
    #[default]
    Softmax,
    /// The only one that is not symmetric: this is for the backward mode.
    LogSoftmax,
    LogSoftmaxForward,
    Standardize,
    RmsNorm,
}

struct RowSlope;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(RowSlope)?;
    add_row_map(registry, "row_slope", |call| {
        JACOBIAN
            .of(call.options())
            .row_map(call)
            .map_err(|_| Reason::new("its inputs do not go together"))
    })
}

enum_words!(Slope: Softmax "softmax", LogSoftmax "log_softmax", LogSoftmaxForward "log_softmax_forward", Standardize "standardize", RmsNorm "rms_norm");

impl Slope {
    fn row_map(self, call: &Call<'_>) -> Result<RowMap> {
        let (real, centres) = (real(call), self == Self::Standardize);
        let (x, seed) = (
            call.input().clone().cast(real),
            call.inputs()[1].clone().cast(real).broadcast_to(call.input().shape())?,
        );
        let x = if matches!(self, Self::LogSoftmax | Self::LogSoftmaxForward) {
            of(&EXP, [&x])?
        } else {
            x
        };
        let (sum, products) = (of_floats(&SUM, real, real), of(&MUL, [&x, &seed])?);
        let (accumulator, inputs) = match self {
            Self::Softmax | Self::LogSoftmaxForward => (sum, vec![products]),
            Self::LogSoftmax => (sum, vec![seed.clone()]),
            Self::Standardize | Self::RmsNorm => {
                let accumulator =
                    normalising(real, real, eps(call)).constant("ABOUT_ZERO", !centres);
                (
                    accumulator.constant("WITH_SEED", true).and_input(real).results(6),
                    vec![x.clone(), seed.clone()],
                )
            }
        };
        let less =
            |a: &Input, factor: &Input, other: &Input| of(&SUB, [a, &of(&MUL, [factor, other])?]);
        Ok(RowMap::new(
            accumulator.meeting(Accuracy::Exact).honours(&["of", "eps"]),
            inputs,
            move |results| match self {
                Self::Softmax => of(&MUL, [&x, &of(&SUB, [&seed, &results[0]])?]),
                Self::LogSoftmax => less(&seed, &x, &results[0]),
                Self::LogSoftmaxForward => of(&SUB, [&seed, &results[0]]),
                Self::Standardize | Self::RmsNorm => {
                    let centred =
                        if centres { of(&SUB, [&seed, &results[4]])? } else { seed.clone() };
                    let across = less(&centred, &normalise(&x, centres, results)?, &results[5])?;
                    of(&MUL, [&of(&MUL, [&across, &results[3]])?, &results[0]])
                }
            },
        ))
    }

    /// Each is `outer * (seed - Σ_k u_k (v_k · seed))`, and its error follows the sizes of those terms.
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
        let dots = terms.iter().map(|(_, v)| {
            let sizes =
                v.iter().zip(seed).map(|(v, seed)| (v.abs() + slack / x.len() as f64) * seed.abs());
            (exact_sum(v.iter().zip(seed).map(|(v, seed)| v * seed)), sizes.sum::<f64>())
        });
        let dots: Vec<_> = dots.collect();
        let one = |at: usize| {
            let (value, size) = terms.iter().zip(&dots).fold(
                (seed[at], seed[at].abs()),
                |(value, size), ((u, _), (dot, sizes))| {
                    (value - u[at] * dot, size + (u[at].abs() + slack) * sizes)
                },
            );
            (outer[at] * value, outer[at].abs() * size)
        };
        (0..x.len()).map(one).collect()
    }
}

impl Operation for RowSlope {
    fn name(&self) -> &str {
        "row_slope"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x", "seed"]).over_axes(-1).parameter(&JACOBIAN).parameter(&EPS)
    }

    fn results(&self, inputs: &[Input], _: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        check_shapes(self.name(), inputs)?;
        Ok(vec![(inputs[0].shape().to_vec(), common_dtype(inputs))])
    }

    /// Which infinities cancel depends on the order of the sums.
    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        let is_logarithm = input == 0
            && matches!(JACOBIAN.of(call.options()), Slope::LogSoftmax | Slope::LogSoftmaxForward);
        Some(if is_logarithm { -30.0..=0.0 } else { -6e4..=6e4 })
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        by_rows(call, inputs, real(call), |rows| {
            let results = JACOBIAN.of(call.options()).on_host(&rows[0], &rows[1], eps(call));
            results
                .into_iter()
                .map(|(value, size)| (value, FAST_VARIANCE * epsilon(real(call)) * size))
                .collect()
        })
    }
}
