//! The levels of accuracy.

use crate::error::{Error, Result};
use std::{fmt, str::FromStr};

/// How close sums, means and variances come to the true value. A later level promises all that
/// an earlier one does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Accuracy {
    /// A sum is within 32 ε Σ|x|, and a variance within 256 ε of itself.
    #[default]
    Fast,
    /// A sum S is within ε |S| + n ε² Σ|x|, and a variance within 4 ulp.
    Compensated,
    /// The true value, rounded once.
    Exact,
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Parses the name that `Display` gives, such as `exact`.
impl FromStr for Accuracy {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = [Self::Fast, Self::Compensated, Self::Exact]
            .into_iter()
            .find(|level| level.to_string() == name);
        found.ok_or_else(|| {
            Error::invalid("accuracy", format!("`{name}` is not fast, compensated or exact"))
        })
    }
}
