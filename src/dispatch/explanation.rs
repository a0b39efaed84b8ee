//! The dispatcher's reasoning, for people.

use crate::error::Error;
use crate::launch::{Plan, Variant};
use crate::registry::{Suitability, Timing};
use std::cmp::Reverse;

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

/// Every candidate for a call, with its score or its reason to refuse. It prints as a short table,
/// and with `{:#}` as one that names every algorithm.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(super) call: String,
    pub(super) candidates: Vec<Candidate>,
    pub(super) chosen: Result<String, Error>,
    pub(super) variant: Variant,
    pub(super) timings: Vec<Timing>,
    pub(super) decision: Decision,
    pub(super) plan: Option<Plan>,
}

#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) name: String,
    pub(super) suitability: Suitability,
    pub(super) plan: Option<Plan>,
    /// Whether it takes the call, but offers nothing to time.
    pub(super) is_reserve: bool,
}

impl Explanation {
    /// The candidates' names and answers, in the order of their registration.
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
        let best_scored = self.distinct().next().map(|twins| twins[0]);
        self.decision != Decision::Pin
            && self.chosen.is_ok()
            && (self.chosen() != best_scored || self.variant != Variant::default())
    }

    pub(super) fn groups(&self) -> Vec<Vec<&Candidate>> {
        // Of equal scores, the last registered wins.
        let mut ranked: Vec<_> = self.candidates.iter().rev().collect();
        ranked.retain(|candidate| candidate.suitability.is_ok());
        ranked.sort_by_key(|candidate| Reverse(candidate.suitability.ok()));
        let mut groups = Vec::<Vec<&Candidate>>::new();
        for candidate in ranked {
            let is_twin = |other: &Candidate| other.plan.is_some() && other.plan == candidate.plan;
            match groups.iter_mut().find(|twins| is_twin(twins[0])) {
                Some(twins) => twins.push(candidate),
                None => groups.push(vec![candidate]),
            }
        }
        groups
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
