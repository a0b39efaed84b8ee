//! The dispatcher's reasoning, for people.

use crate::error::Error;
use crate::launch::Variant;
use crate::registry::{Suitability, Timing};
use std::fmt;

/// What settled the choice of an algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// It had the best score.
    Score,
    /// The profile timed it as the fastest, or found nothing clearly faster than the best scored.
    Profile,
    /// It was pinned.
    Pin,
}

/// Every candidate for a call, with its score or its reason to refuse. It prints as a table.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(super) call: String,
    pub(super) candidates: Vec<(String, Suitability)>,
    pub(super) chosen: Result<String, Error>,
    pub(super) variant: Variant,
    pub(super) timings: Vec<Timing>,
    pub(super) decision: Decision,
}

impl Explanation {
    /// The candidates' names and answers, in the order of their registration.
    pub fn candidates(&self) -> impl Iterator<Item = (&str, Suitability)> {
        self.candidates.iter().map(|(name, suitability)| (name.as_str(), *suitability))
    }

    /// The algorithm that would run, if any would.
    pub fn chosen(&self) -> Option<&str> {
        self.chosen.as_deref().ok()
    }

    /// The algorithm that would run.
    ///
    /// # Errors
    /// The error that running the call would give, if none would.
    pub fn into_choice(self) -> Result<String, Error> {
        self.chosen
    }

    /// The variant of it.
    pub fn variant(&self) -> Variant {
        self.variant
    }

    /// What the loaded profile has for calls like this one: wrong candidates, and then the fastest first.
    pub fn timings(&self) -> &[Timing] {
        &self.timings
    }

    /// What settled it.
    pub fn decision(&self) -> Decision {
        self.decision
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.call)?;
        let width = self.candidates().map(|(name, _)| name.len()).max().unwrap_or(0);
        for (name, suitability) in self.candidates() {
            let mark = if self.chosen() == Some(name) { '*' } else { ' ' };
            match suitability {
                Ok(score) => writeln!(f, "{mark} {name:width$}  {score}")?,
                Err(reason) => writeln!(f, "{mark} {name:width$}  unsuitable: {reason}")?,
            }
        }
        for Timing { algorithm, variant, time, noise, .. } in &self.timings {
            match time {
                Some(time) => {
                    writeln!(f, "timed: {time:>9.1?} ± {noise:<8.1?} {algorithm}{variant}")?
                }
                None => writeln!(f, "found wrong: {algorithm}{variant}")?,
            }
        }
        match (&self.chosen, self.decision) {
            (Ok(name), Decision::Profile) => write!(f, "chosen by profile: {name}{}", self.variant),
            (Ok(name), Decision::Score) => write!(f, "chosen by score: {name}"),
            (Ok(name), Decision::Pin) => write!(f, "chosen by pin: {name}{}", self.variant),
            (Err(error), _) => write!(f, "none chosen: {error}"),
        }
    }
}
