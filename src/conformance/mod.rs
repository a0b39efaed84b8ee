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
mod code;
mod coverage;
mod data;
mod derivatives;
mod directed;
mod examination;
mod indices;
mod limit;
mod matrices;
mod mismatch;
mod placing;
mod plain;
mod ranges;
mod report;
mod shrinking;
mod trial;
mod verify;

pub use coverage::Coverage;
pub(crate) use data::{POISON, Valid, poison, random_bytes};
pub use derivatives::RuleCheck;
pub(crate) use limit::Limit;
pub use limit::Progress;
pub(crate) use mismatch::first_wrong;
pub use plain::{PlainCall, PlainInput};
pub use report::{Report, Verdict};
pub use verify::Verification;

use crate::array::Context;
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::Variant;
use coverage::Tally;
use examination::Examination;

/// Why a trial failed: an error of the library, or words on a wrong result.
type Problem = Box<dyn std::error::Error>;

/// The random calls of a check, unless it says otherwise. One with fewer is a quick sample.
const USUAL_CASES: usize = 50;

/// A run of generated calls through each algorithm of an operation, or through one.
///
/// Directed calls come first. They change one thing at a time: each dtype, layout, sort of data and value of a
/// parameter; and for each variant, the lengths on both sides of its workgroup, its tiles and its pieces. Then come random calls, which vary
/// in rank, extents, dtypes, views, broadcasting, options, parameters, fused functions and data, special values included.
///
/// Most calls write into a poisoned view of a larger array, of which no other byte may
/// change. Some have indices or keys out of range, and exactly those must be reported. Calls that the algorithm
/// refuses do not count, nor do those for which the reference allows any result.
#[derive(Clone, Debug)]
#[must_use]
pub struct Check {
    operation: String,
    algorithm: Option<String>,
    /// The values that the algorithm runs with.
    variant: Variant,
    cases: usize,
    /// Whether there are directed calls too.
    is_thorough: bool,
    /// The code of the one call to make, in place of all others.
    repeated: Option<String>,
    seed: u64,
    dtypes: Vec<DType>,
    shapes: Vec<Vec<usize>>,
    /// The selector that every call has, as the algorithm takes no other: the keys, or the starts of ranges.
    selector: Option<&'static str>,
}

/// A call that an algorithm got wrong, made as small as it could be. It prints with the first wrong element, the pattern of the wrong
/// ones, and a line of code that repeats the call.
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
            variant: Variant::default(),
            cases: USUAL_CASES,
            is_thorough: true,
            repeated: None,
            seed: 0,
            dtypes: DType::all().collect(),
            shapes: Vec::new(),
            selector: None,
        }
    }

    /// Checks only the candidate of this name, such as `exact-columns-wide`. Any other name of an algorithm,
    /// such as `columns`, has each of the candidates that it reaches checked. With values, as in `tiles ROWS=4`, only that
    /// variant is checked.
    pub fn algorithm(self, name: &str) -> Self {
        Self { algorithm: Some(name.to_owned()), ..self }
    }

    /// Sets the number of random calls for each algorithm. The default is 50. Fewer make a quick sample, with no directed calls, and so no variants.
    pub fn cases(self, cases: usize) -> Self {
        Self { cases: cases.max(1), is_thorough: cases >= USUAL_CASES, ..self }
    }

    /// Generates other calls. The same seed always gives the same ones.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Generates only these dtypes.
    pub fn dtypes(self, dtypes: &[DType]) -> Self {
        Self { dtypes: dtypes.to_vec(), ..self }
    }

    /// Generates this shape in place of random and directed ones. Call it again for more.
    pub fn shape(mut self, shape: impl Into<Vec<usize>>) -> Self {
        self.shapes.push(shape.into());
        self
    }

    /// Makes only the call that a [`Failure`] has printed this code for.
    pub fn repeat(self, code: &str) -> Self {
        Self { repeated: Some(code.to_owned()), ..self }
    }

    /// Runs the calls, and returns what they covered.
    ///
    /// # Errors
    /// An algorithm gave a wrong result or an error, or wrote outside its output; or none took a call.
    pub fn run(&self, gpu: &Context) -> Result<Coverage, Failure> {
        let checks =
            self.of_each_candidate(gpu).map_err(|error| self.failure("any call", error))?;
        let (mut coverage, mut refusal) =
            (Coverage::default(), self.failure("any call", "it has no algorithm"));
        for check in checks {
            let mut tally = Tally::default();
            match Examination::run(gpu, &check, &mut tally, &mut |_, _| {}) {
                Ok(()) => {}
                Err(failure) if failure.refused => refusal = failure,
                Err(failure) => return Err(failure),
            }
            coverage.0.push((check.subject(), tally));
        }
        if coverage.calls() > 0 { Ok(coverage) } else { Err(refusal) }
    }

    /// This check, once for each candidate that it reaches.
    fn of_each_candidate(&self, gpu: &Context) -> Result<Vec<Self>> {
        let registry = gpu.registry();
        let (entry, mut names) =
            (registry.entry(&self.operation)?, registry.candidates(&self.operation)?);
        let mut variant = Variant::default();
        if let Some(text) = &self.algorithm {
            let pinned = entry.pinned_by(text)?;
            let name = if pinned.values.is_plain() { text } else { Variant::split_values(text).0 };
            let reached = entry.reached_by(pinned.pin).map(|candidate| entry.name_of(candidate));
            names = if names.iter().any(|own| own == name) {
                vec![name.to_owned()]
            } else {
                reached.collect()
            };
            variant = pinned.values;
        }
        Ok(names.iter().map(|name| self.clone().algorithm(name).varied(&variant)).collect())
    }

    fn varied(self, variant: &Variant) -> Self {
        Self { variant: variant.clone(), ..self }
    }

    /// The pin of what is checked, such as `tiles ROWS=4`.
    fn pin(&self) -> String {
        format!("{}{}", self.algorithm.as_deref().unwrap_or("*"), self.variant)
    }

    fn subject(&self) -> String {
        format!("{}/{}", self.operation, self.pin())
    }

    fn failure(&self, call: &str, problem: impl ToString) -> Failure {
        let check = format!("{} (seed {})", self.subject(), self.seed);
        Failure { check, call: call.to_owned(), problem: problem.to_string(), refused: false }
    }
}
