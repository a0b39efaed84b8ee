//! What weights stand for, which decides the divisor of a variance.

use crate::extend::{FromValue, Options, Param, Parameter, Signature};
use crate::kinds::{WEIGHTING, WEIGHTS};
use crate::ops::reduce::DDOF;
use crate::registry::{Order, enum_words};
use crate::{DType, Error, Expr, Result};
use std::fmt;
use std::str::FromStr;

/// What the caller has said that the weights stand for. In a checked call, it is set only for reliabilities.
pub(crate) static STATED_WEIGHTING: Param<Option<Weighting>> =
    Param::new(|| Parameter::word(WEIGHTING, Weighting::WORDS).optional());

/// What [weights](crate::Reduce::weights) stand for. By name, it is the parameter `weighting`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Weighting {
    /// How often each element occurred, as NumPy's `fweights`. A variance divides by Σw − ddof.
    Frequency,
    /// How far each element is to be trusted, as NumPy's `aweights`. A variance divides by Σw − ddof Σw² ÷ Σw.
    Reliability,
}

enum_words!(Weighting: Frequency "frequency", Reliability "reliability");

impl Signature {
    /// Takes weights, with the parameters `ddof` and `weighting`. With `needs_kind`, a call whose result depends on
    /// what its weights stand for has to say that.
    pub(in crate::ops) fn with_weighted_variance(self, needs_kind: bool) -> Self {
        let mut signature = self.with_weights().parameter(&DDOF).parameter(&STATED_WEIGHTING);
        if needs_kind {
            signature = signature.settling(|order| {
                Weighting::check_known(kind_in(order), DDOF.of(&order.options), order.entry.name())
            });
        }
        // Any algorithm that takes weights can count, so only reliabilities have to be declared.
        signature.settling(|order| {
            if kind_in(order) != Some(Weighting::Reliability) {
                order.options.parameters.remove(WEIGHTING);
            }
            Ok(())
        })
    }
}

fn kind_in(order: &Order<'_>) -> Option<Weighting> {
    let weights = order.options.selector(WEIGHTS).map(|at| order.inputs[at].dtype());
    Weighting::of(weights, STATED_WEIGHTING.of(&order.options))
}

impl Weighting {
    /// What weights of this dtype stand for, given what the caller has `said`. It is `None` for
    /// float weights of which nothing was said.
    pub(crate) fn of(weights: Option<DType>, said: Option<Self>) -> Option<Self> {
        match weights {
            Some(dtype) if dtype.is_float() => said,
            Some(_) => said.or(Some(Self::Frequency)),
            None => Some(Self::Frequency),
        }
    }

    /// Refuses a variance whose value depends on a `kind` of weights that is not known.
    pub(crate) fn check_known(kind: Option<Self>, ddof: u32, operation: &str) -> Result<()> {
        const CAUSE: &str = "float weights may be counts or reliabilities, whose variances differ; \
            set `weighting` to `frequency` or `reliability`, or ddof to 0";
        if kind.is_none() && ddof != 0 { Err(Error::invalid(operation, CAUSE)) } else { Ok(()) }
    }

    /// The kind of weights of two partial results that are merged. It is an error if they disagree.
    pub(crate) fn joined(ours: Option<Self>, theirs: Option<Self>) -> Result<Option<Self>> {
        if let Some((ours, theirs)) = ours.zip(theirs).filter(|(ours, theirs)| ours != theirs) {
            let cause = format!("it is {ours} already, and cannot be {theirs} too");
            return Err(Error::invalid(WEIGHTING, cause));
        }
        Ok(ours.or(theirs))
    }
}

impl fmt::Display for Weighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

/// Takes what `Display` gives, such as `reliability`.
impl FromStr for Weighting {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        Self::from_value(&word.into()).ok_or_else(|| {
            Error::invalid(WEIGHTING, format!("`{word}` is not frequency or reliability"))
        })
    }
}

impl Options {
    /// What the call's weights stand for. Reliabilities reach only the algorithms that
    /// [honour](crate::extend::Guarantees::honours) the parameter `weighting`.
    pub fn weighting(&self) -> Weighting {
        STATED_WEIGHTING.of(self).unwrap_or(Weighting::Frequency)
    }
}

/// The degrees of freedom of a weighted variance, as an expression.
pub(crate) struct Freedom {
    pub(crate) divisor: Expr,
    /// The derivative of the divisor by each weight, unless that is 1.
    slopes: Option<Expr>,
}

impl Freedom {
    /// The degrees of freedom for weights that add up to `total`. For reliabilities it calls
    /// `weights`, which gives the weights and their weighted mean Σw² ÷ Σw.
    pub(crate) fn new(
        total: Expr,
        options: &Options,
        weights: impl FnOnce() -> Result<[Expr; 2]>,
    ) -> Result<Self> {
        let ddof = DDOF.of(options);
        if options.weighting() == Weighting::Frequency {
            return Ok(Self { divisor: (total - ddof).maximum(0), slopes: None });
        }
        let [weights, mean] = weights()?;
        let slopes = (&mean - weights * 2) / &total * ddof + 1;
        Ok(Self { divisor: (total - mean * ddof).maximum(0), slopes: Some(slopes) })
    }

    /// `values` times the derivative of the divisor by each weight.
    pub(crate) fn by_weights(&self, values: impl Into<Expr>) -> Expr {
        match &self.slopes {
            Some(slopes) => values.into() * slopes,
            None => values.into(),
        }
    }
}
