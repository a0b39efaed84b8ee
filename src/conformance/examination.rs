//! Checks one candidate: on directed calls, and then on random ones.

use super::case::Case;
use super::coverage::Tally;
use super::trial::{self, Outcome};
use super::{Check, Failure, shrinking};
use crate::array::Context;
use crate::kinds::{KEYS, START};
use crate::registry::Signature;
use fastrand::Rng;

/// An algorithm may suit as few as one generated call in this many.
const TRIES_PER_CASE: usize = 400;
/// A check of fewer cases tries as long as one of this many, since some algorithms take very few calls.
const FEWEST_CASES_TRIED: usize = 8;
/// The directed calls start from the best of this many random ones that the candidate takes.
const STARTING_POINTS: usize = 24;
/// A reference may allow any result on all but one call in this many.
const VACUOUS_PER_CASE: usize = 20;

/// Is told of each random case that was judged, and whether it passed.
type Note<'a> = &'a mut dyn FnMut(&Case, bool);

/// One candidate's check, while it runs.
pub(super) struct Examination<'a> {
    pub(super) gpu: &'a Context,
    pub(super) signature: &'a Signature,
    pub(super) tally: &'a mut Tally,
    /// Why the last call that was not judged was not.
    refusal: String,
    /// The calls for which the reference has allowed any result.
    vacuous: usize,
}

impl<'a> Examination<'a> {
    /// Checks the one candidate that `check` names, and counts its calls in `tally`.
    pub(super) fn run(
        gpu: &Context,
        check: &Check,
        tally: &mut Tally,
        note: Note<'_>,
    ) -> Result<(), Failure> {
        let registry = gpu.registry();
        let signature = registry
            .signature(&check.operation)
            .map_err(|error| check.failure("any call", error))?;
        let mut examination =
            Examination { gpu, signature, tally, refusal: String::new(), vacuous: 0 };
        match &check.repeated {
            Some(code) => {
                let unknown = || {
                    check.failure(
                        "any call",
                        format!("`{code}` is not the code of a call of this operation"),
                    )
                };
                examination.judge(check, &Case::from_code(code, signature).ok_or_else(unknown)?)?;
            }
            None => examination.generate(check, note)?,
        }
        let problem = match examination.vacuous {
            _ if examination.tally.calls > 0 => return Ok(()),
            0 => format!("it was refused: {}", examination.refusal),
            _ => "the reference allows any result, so nothing was checked".to_owned(),
        };
        Err(Failure { refused: true, ..check.failure("every call", problem) })
    }

    fn generate(&mut self, check: &Check, note: Note<'_>) -> Result<(), Failure> {
        // Directed calls share their pipelines, so they find most faults sooner.
        if check.is_thorough {
            self.directed(check)?;
        }
        let mut passed = 0;
        for case in self.random_cases(check, check.cases) {
            let verdict = self.judge(check, &case);
            if !matches!(verdict, Ok(false)) {
                note(&case, verdict.is_ok());
            }
            passed += usize::from(verdict?);
            if passed == check.cases || self.vacuous / VACUOUS_PER_CASE >= check.cases {
                break;
            }
        }
        // An algorithm that has refused every call may be one that takes only calls with groups, or with ranges.
        let lacks_selectors = !self.signature.notes.knows_selection && check.selector.is_none();
        for selector in [KEYS, START]
            .into_iter()
            .filter(|own| lacks_selectors && self.signature.selectors.contains(own))
        {
            if self.tally.calls + self.vacuous == 0 {
                let refusal = self.refusal.clone();
                self.generate(&Check { selector: Some(selector), ..check.clone() }, note)?;
                self.refusal = refusal;
            }
        }
        Ok(())
    }

    /// As many random cases as it may take to find `wanted` that the candidate takes.
    fn random_cases<'c>(
        &self,
        check: &'c Check,
        wanted: usize,
    ) -> impl Iterator<Item = Case> + use<'a, 'c> {
        let (mut rng, signature) = (Rng::with_seed(check.seed), self.signature);
        let tries = wanted.max(FEWEST_CASES_TRIED).saturating_mul(TRIES_PER_CASE);
        std::iter::from_fn(move || Case::generate(&mut rng, signature, check)).take(tries)
    }

    /// Some random cases that the candidate takes. None is run.
    pub(super) fn starting_points(&self, check: &Check) -> Vec<Case> {
        let is_taken = |case: &Case| trial::describe(self.gpu, check, case).is_some();
        self.random_cases(check, 1).filter(is_taken).take(STARTING_POINTS).collect()
    }

    /// Runs one case, and says whether it counts as passed. One that fails is made as small as it can be.
    pub(super) fn judge(&mut self, check: &Check, case: &Case) -> Result<bool, Failure> {
        let (outcome, traits) = trial::run_for_coverage(self.gpu, check, case);
        match outcome {
            Outcome::Passed => {
                self.tally.note_passed(traits);
                return Ok(true);
            }
            Outcome::Failed(fault) => {
                return Err(shrinking::explained(
                    self.gpu,
                    check,
                    self.signature,
                    case.clone(),
                    fault,
                ));
            }
            Outcome::Refused(reason) => {
                self.tally.note_refused(traits, &reason);
                self.refusal = reason;
            }
            // What the predicate said is of more use than why some made-up call had no meaning.
            Outcome::Invalid(cause) if !self.tally.has_refusals() => self.refusal = cause,
            Outcome::Invalid(_) => {}
            Outcome::Vacuous => self.vacuous += 1,
        }
        Ok(false)
    }
}
