//! `Explanation`: which algorithm a call would get, and why.

use super::by_profile::Shown;
use crate::error::{Error, Result};
use crate::launch::{Plan, Variant};
use crate::registry::{Suitability, Timing};
use std::cmp::Reverse;

/// What settled the choice of an algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// The candidate had the best score.
    Score,
    /// The profile timed the candidate as the fastest, or found nothing clearly faster than the best scored.
    Profile,
    /// The call or the registry pinned the candidate.
    Pin,
}

/// Every candidate for a call, with its score or its reason to refuse. It prints as a short table,
/// and with `{:#}` as one that names every algorithm and every variant.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(super) call: String,
    pub(super) candidates: Vec<Verdict>,
    pub(super) chosen: Result<String, Error>,
    pub(super) variant: Variant,
    pub(super) profile: Shown,
    pub(super) decision: Decision,
    /// Whether the scores alone would have chosen the same candidate.
    pub(super) is_best_scored: bool,
    pub(super) plan: Option<Plan>,
}

/// One candidate's answer to the call.
#[derive(Clone, Debug)]
pub(super) struct Verdict {
    pub(super) name: String,
    pub(super) suitability: Suitability,
    pub(super) plan: Option<Plan>,
    /// Whether the candidate takes the call, but offers the tuner no variant to time.
    pub(super) is_reserve: bool,
    /// The variants with values, if the candidate takes the call, and is the chosen one or an extension's.
    pub(super) variants: Vec<Variant>,
}

impl Explanation {
    /// The candidates' names and answers. Of two with equal scores, the later is preferred.
    pub fn candidates(&self) -> impl Iterator<Item = (&str, Suitability)> {
        self.candidates.iter().map(|candidate| (candidate.name.as_str(), candidate.suitability))
    }

    /// The suitable candidates, from the best score down, with twins together: those whose
    /// [plans](Plan) are equal.
    pub fn distinct(&self) -> impl Iterator<Item = Vec<&str>> {
        self.groups().into_iter().map(|twins| twins.iter().map(|twin| &*twin.name).collect())
    }

    /// What the chosen algorithm would record, if it [may be rehearsed](crate::extend::Algorithm::may_rehearse)
    /// and takes no more than a thousand dispatches.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
    }

    /// Whether something else would run if no profile were loaded.
    pub fn is_changed_by_profile(&self) -> bool {
        self.decision != Decision::Pin && (!self.is_best_scored || !self.variant.is_plain())
    }

    /// The suitable candidates from the best score down, grouped by their plans.
    pub(super) fn groups(&self) -> Vec<Vec<&Verdict>> {
        // Reversed, since among equal scores the candidate that was registered last wins.
        let mut ranked: Vec<_> = self.candidates.iter().rev().collect();
        ranked.retain(|candidate| candidate.suitability.is_ok());
        ranked.sort_by_key(|candidate| Reverse(candidate.suitability.ok()));
        let mut groups = Vec::<Vec<&Verdict>>::new();
        for candidate in ranked {
            let is_twin = |other: &Verdict| other.plan.is_some() && other.plan == candidate.plan;
            match groups.iter_mut().find(|twins| is_twin(twins[0])) {
                Some(twins) => twins.push(candidate),
                None => groups.push(vec![candidate]),
            }
        }
        groups
    }

    /// The name of the candidate that would run, if any would. It is a valid pin.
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

    /// The values that the chosen candidate runs with. Its level and its shape are in its name.
    pub fn variant(&self) -> Variant {
        self.variant.clone()
    }

    /// What the loaded profile has for this call's class, or else for the nearest: wrong candidates, and then the fastest first.
    pub fn timings(&self) -> &[Timing] {
        &self.profile.timings
    }

    /// What settled the choice.
    pub fn decision(&self) -> Decision {
        self.decision
    }
}
