//! Chooses a call's algorithm.

use super::algorithm::guarded;
use super::{Algorithm, Call, Entry, Kind, Reason, Suitability};
use crate::error::{Error, Result};
use crate::launch::Operand;

impl Entry {
    /// The algorithm named `pin`, or else the best scored; of equals, the last registered.
    pub(super) fn choose(&self, call: &Call<'_>, pin: Option<&str>) -> Result<&dyn Algorithm> {
        let operation = || call.operation().to_owned();
        if let Some(name) = pin {
            let algorithm = self.algorithms[self.position(name)?].as_ref();
            return self.judge(algorithm, call)?.map(|_| algorithm).map_err(
                |reason| match reason {
                    Reason::NO_FLOAT64 => Error::no_float64(call.operation()),
                    _ => Error::UnsuitableAlgorithm {
                        operation: operation(),
                        name: name.to_owned(),
                        reason: reason.to_string(),
                    },
                },
            );
        }
        let mut best = None;
        for algorithm in &self.algorithms {
            if let Ok(score) = self.judge(algorithm.as_ref(), call)?
                && best.is_none_or(|(leading, _)| score >= leading)
            {
                best = Some((score, algorithm.as_ref()));
            }
        }
        if let Some((_, algorithm)) = best {
            return Ok(algorithm);
        }
        let verdicts = self.verdicts(call)?;
        if verdicts.iter().any(|(_, verdict)| *verdict == Err(Reason::NO_FLOAT64)) {
            return Err(Error::no_float64(call.operation()));
        }
        let reasons = verdicts
            .iter()
            .filter_map(|(name, verdict)| Some(format!("{name}: {}", verdict.err()?)));
        Err(Error::NoAlgorithm { operation: operation(), reasons: reasons.collect() })
    }

    fn judge(&self, algorithm: &dyn Algorithm, call: &Call<'_>) -> Result<Suitability> {
        if self.disabled.iter().any(|name| name == algorithm.name()) {
            return Ok(Err(Reason::new("it is disabled")));
        }
        ask_as_received(algorithm, call)
    }

    pub(super) fn verdicts(&self, call: &Call<'_>) -> Result<Vec<(String, Suitability)>> {
        self.algorithms
            .iter()
            .map(|a| Ok((a.name().to_owned(), self.judge(a.as_ref(), call)?)))
            .collect()
    }
}

/// Whether the call's input has to be stored before `algorithm` can reduce it.
pub(super) fn needs_evaluation(algorithm: &dyn Algorithm, call: &Call<'_>) -> bool {
    call.operation.kind() == Kind::Reduction
        && call.input().is_computed()
        && !algorithm.guarantees(call).takes_expressions
}

/// What the algorithm says of the call as it would receive it, held to the accuracy asked for.
fn ask_as_received(algorithm: &dyn Algorithm, call: &Call<'_>) -> Result<Suitability> {
    let ask = |call: &Call<'_>| {
        let score = algorithm.suitability(call)?;
        let asked = call.options().accuracy;
        let enough = asked == Default::default() || algorithm.guarantees(call).accuracy >= asked;
        if enough { Ok(score) } else { Err(Reason::new("it is less accurate than the call asks")) }
    };
    guarded(algorithm, || {
        if !needs_evaluation(algorithm, call) {
            return Ok(ask(call));
        }
        let mut evaluated = call.clone();
        evaluated.set_input(
            Operand::pending(call.input().shape(), call.input().dtype().arithmetic())?.into(),
        );
        Ok(ask(&evaluated))
    })
}
