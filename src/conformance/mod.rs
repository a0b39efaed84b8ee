//! Checks an algorithm against its operation's host reference, over generated calls.
//!
//! ```
//! use vkarray::{Context, conformance::Check};
//!
//! let gpu = Context::new()?;
//! Check::new("mean").algorithm("columns-narrow").cases(5).run(&gpu)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod case;
mod data;
mod derivatives;
mod indices;
mod limit;
mod placing;
mod report;
mod trial;
mod verify;

pub(crate) use data::{POISON, Valid, poison, random_bytes};
pub use derivatives::RuleCheck;
pub(crate) use limit::Limit;
pub use limit::Progress;
pub use report::{Report, Verdict};
pub(crate) use trial::mismatch;
pub use verify::Verification;

use crate::array::Context;
use crate::dtype::DType;
use crate::error::Result;
use crate::kinds::KEYS;
use case::Case;
use trial::Outcome;

/// Why a trial failed: an error of the library, or words on a wrong result.
type Problem = Box<dyn std::error::Error>;

/// An algorithm may suit as few as one generated call in this many.
const TRIES_PER_CASE: usize = 400;
/// A check of fewer cases tries as long as one of this many, since some algorithms take very few calls.
const FEWEST_CASES_TRIED: usize = 8;
/// A reference may allow any result on all but one call in this many.
const VACUOUS_PER_CASE: usize = 20;

/// A run of generated calls through each algorithm of an operation, or through one.
///
/// The calls vary in rank, extents, dtypes, views, broadcasting, options, parameters, fused functions and data,
/// special values included. Most write into a poisoned view of a larger array, of which no other byte may
/// change. Some have indices or keys out of range, and exactly those must be reported. Calls that the algorithm
/// refuses do not count, nor do those for which the reference allows any result.
#[derive(Clone, Debug)]
#[must_use]
pub struct Check {
    operation: String,
    algorithm: Option<String>,
    cases: usize,
    seed: u64,
    dtypes: Vec<DType>,
    shapes: Vec<Vec<usize>>,
    /// Whether every call has groups, as the algorithm takes no other.
    is_grouped: bool,
}

/// A call that an algorithm got wrong, made as small as it could be.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{check} fails on {call}: {problem}")]
pub struct Failure {
    check: String,
    call: String,
    problem: String,
    /// The algorithm took none of the generated calls.
    refused: bool,
}

impl Check {
    /// Checks every algorithm of the operation of this name.
    pub fn new(operation: &str) -> Self {
        Self {
            operation: operation.to_owned(),
            algorithm: None,
            cases: 50,
            seed: 0,
            dtypes: DType::all().collect(),
            shapes: Vec::new(),
            is_grouped: false,
        }
    }

    /// Checks only the candidate of this name, such as `exact-columns-wide`. Any other name of an algorithm,
    /// such as `columns`, has each of the candidates that it reaches checked.
    pub fn algorithm(self, name: &str) -> Self {
        Self { algorithm: Some(name.to_owned()), ..self }
    }

    /// Sets the number of calls for each algorithm. The default is 50.
    pub fn cases(self, cases: usize) -> Self {
        Self { cases: cases.max(1), ..self }
    }

    /// Generates other calls. The same seed always gives the same ones.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Generates only these dtypes.
    pub fn dtypes(self, dtypes: &[DType]) -> Self {
        Self { dtypes: dtypes.to_vec(), ..self }
    }

    /// Generates this shape in place of random ones. Call it again for more.
    pub fn shape(mut self, shape: impl Into<Vec<usize>>) -> Self {
        self.shapes.push(shape.into());
        self
    }

    /// Runs the calls, and returns how many were taken.
    ///
    /// # Errors
    /// An algorithm gave a wrong result or an error, or wrote outside its output; or none took a call.
    pub fn run(&self, gpu: &Context) -> Result<usize, Failure> {
        let (registry, mut passed) = (gpu.registry(), 0);
        let unknown = |error| self.failure("any call", error);
        let entry = registry.entry(&self.operation).map_err(unknown)?;
        let mut names = registry.candidates(&self.operation).map_err(unknown)?;
        if let Some(name) = self.algorithm.as_ref().filter(|name| names.contains(name)) {
            names = vec![name.clone()];
        } else if let Some(name) = &self.algorithm {
            let reached = entry.reached_by(entry.pin_for(name).map_err(unknown)?);
            names = reached.map(|candidate| entry.name_of(candidate)).collect();
        }
        let mut refusal = self.failure("any call", "it has no algorithm");
        for name in names {
            match self.clone().algorithm(&name).run_one(gpu, &mut |_, _| {}) {
                Ok(cases) => passed += cases,
                Err(failure) if failure.refused => refusal = failure,
                Err(failure) => return Err(failure),
            }
        }
        if passed > 0 { Ok(passed) } else { Err(refusal) }
    }

    /// Checks the one candidate that [`Self::algorithm`] names. `note` is told of each case that was judged, and
    /// whether it passed.
    fn run_one(&self, gpu: &Context, note: &mut dyn FnMut(&Case, bool)) -> Result<usize, Failure> {
        let registry = gpu.registry();
        let unknown = |error| self.failure("any call", error);
        let signature = registry.signature(&self.operation).map_err(unknown)?;
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let (mut passed, mut vacuous, mut refusal) = (0, 0, String::new());
        for _ in 0..self.cases.max(FEWEST_CASES_TRIED).saturating_mul(TRIES_PER_CASE) {
            let Some(case) = Case::generate(&mut rng, signature, self) else { break };
            let outcome = trial::run(gpu, self, &case);
            if let Outcome::Passed | Outcome::Failed(_) = outcome {
                note(&case, matches!(outcome, Outcome::Passed));
            }
            match outcome {
                Outcome::Passed if passed + 1 == self.cases => return Ok(self.cases),
                Outcome::Passed => passed += 1,
                Outcome::Refused(reason) => refusal = reason,
                Outcome::Vacuous if vacuous / VACUOUS_PER_CASE >= self.cases => break,
                Outcome::Vacuous => vacuous += 1,
                Outcome::Failed(problem) => return Err(self.shrink(gpu, case, problem)),
            }
        }
        if passed > 0 {
            return Ok(passed);
        }
        // An algorithm that has refused every call may be one that takes only calls with groups.
        let lacks_groups = !signature.notes.knows_selection && !self.is_grouped;
        if vacuous == 0 && lacks_groups && signature.selectors.contains(&KEYS) {
            let grouped = Self { is_grouped: true, ..self.clone() }.run_one(gpu, note);
            if !grouped.as_ref().is_err_and(|failure| failure.refused) {
                return grouped;
            }
        }
        let problem = match vacuous {
            0 => format!("it was refused: {refusal}"),
            _ => "the reference allows any result, so nothing was checked".to_owned(),
        };
        Err(Failure { refused: true, ..self.failure("every call", problem) })
    }

    /// Simplifies a failing case for as long as it still fails.
    fn shrink(&self, gpu: &Context, mut case: Case, mut problem: String) -> Failure {
        let fails = |simpler: Case| match trial::run(gpu, self, &simpler) {
            Outcome::Failed(problem) => Some((simpler, problem)),
            _ => None,
        };
        while let Some(smaller) = case.simplifications().into_iter().find_map(fails) {
            (case, problem) = smaller;
        }
        self.failure(&case.to_string(), problem)
    }

    fn failure(&self, call: &str, problem: impl ToString) -> Failure {
        let algorithm = self.algorithm.as_deref().unwrap_or("*");
        let check = format!("{}/{algorithm} (seed {})", self.operation, self.seed);
        Failure { check, call: call.to_owned(), problem: problem.to_string(), refused: false }
    }
}
