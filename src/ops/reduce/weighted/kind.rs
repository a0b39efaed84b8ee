//! What weights stand for, which decides the divisor of a variance.

use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::extend::{Options, Parameter};
use std::{fmt, str::FromStr};

/// The name of the parameter.
pub(crate) const WEIGHTING: &str = "weighting";
const WORDS: &[&str] = &["frequency", "reliability"];

/// What [weights](crate::Reduce::weights) stand for. By name, it is the parameter `weighting`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Weighting {
    /// How often each element occurred, as NumPy's `fweights`. A variance divides by Σw − ddof.
    Frequency,
    /// How far each element is to be trusted, as NumPy's `aweights`. A variance divides by Σw − ddof Σw² ÷ Σw.
    Reliability,
}

impl Weighting {
    /// For an operation whose result depends on the kind. Given a default, it is for one that only accepts it.
    pub(crate) fn parameter() -> Parameter {
        Parameter::word(WEIGHTING, WORDS).optional()
    }

    /// The kind of weights of this dtype, of which the caller has `said` this. None if it is open.
    pub(crate) fn of(weights: Option<DType>, said: Option<Self>) -> Option<Self> {
        match weights {
            Some(dtype) if dtype.is_float() => said,
            Some(_) => said.or(Some(Self::Frequency)),
            None => Some(Self::Frequency),
        }
    }

    /// Refuses a variance that depends on a `kind` which is open.
    pub(crate) fn check_known(kind: Option<Self>, ddof: u32, operation: &str) -> Result<()> {
        const CAUSE: &str = "float weights may be counts or reliabilities, whose variances differ; \
            set `weighting` to `frequency` or `reliability`, or ddof to 0";
        if kind.is_none() && ddof != 0 { Err(Error::invalid(operation, CAUSE)) } else { Ok(()) }
    }

    /// The kind of weights of which both hold.
    pub(crate) fn joined(ours: Option<Self>, theirs: Option<Self>) -> Result<Option<Self>> {
        match ours.zip(theirs).filter(|(ours, theirs)| ours != theirs) {
            Some((ours, theirs)) => Err(Error::invalid(
                WEIGHTING,
                format!("it is {ours} already, and cannot be {theirs} too"),
            )),
            None => Ok(ours.or(theirs)),
        }
    }
}

impl fmt::Display for Weighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(WORDS[*self as usize])
    }
}

/// Takes what `Display` gives, such as `reliability`.
impl FromStr for Weighting {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let found =
            [Self::Frequency, Self::Reliability].into_iter().find(|kind| kind.to_string() == word);
        found.ok_or_else(|| {
            Error::invalid(WEIGHTING, format!("`{word}` is not frequency or reliability"))
        })
    }
}

impl Options {
    /// What the call's weights stand for. Reliabilities reach only the algorithms that
    /// [honour](crate::extend::Guarantees::honours) the parameter `weighting`.
    pub fn weighting(&self) -> Weighting {
        self.stated_weighting().unwrap_or(Weighting::Frequency)
    }

    pub(crate) fn stated_weighting(&self) -> Option<Weighting> {
        let (_, word) = self.parameters().find(|&(name, _)| name == WEIGHTING)?;
        word.to_string().parse().ok()
    }
}
