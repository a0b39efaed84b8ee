//! An algorithm's answer to "would you take this call?". Giving one allocates nothing.

use super::Call;
use crate::dtype::DType;
use crate::launch::Operand;
use std::fmt;

/// How well an algorithm expects to do, from worst to best. Built-in ones stop at `Excellent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names are the grades")]
pub enum Score {
    Terrible,
    Bad,
    NotGood,
    Okay,
    Good,
    VeryGood,
    Excellent,
    Perfect,
}

/// Why an algorithm does not take a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reason {
    text: &'static str,
    operand: Option<usize>,
}

/// A score, or a refusal.
pub type Suitability = Result<Score, Reason>;

/// Checks of a call, chained. The first that fails gives the reason.
#[derive(Clone, Copy)]
#[must_use]
pub struct Validator<'a> {
    call: &'a Call<'a>,
    verdict: Result<(), Reason>,
}

impl Reason {
    /// The refusal that the dispatcher reports as a missing feature.
    pub const NO_FLOAT64: Self = Self::new("the device has no f64 arithmetic");

    /// A reason that states what is the case, such as "the rows are too short".
    pub const fn new(text: &'static str) -> Self {
        Self { text, operand: None }
    }
}

impl<'a> Validator<'a> {
    pub(crate) fn new(call: &'a Call<'a>) -> Self {
        Self { call, verdict: Ok(()) }
    }

    /// Refuses with `otherwise` unless `condition` holds.
    pub fn require(self, condition: bool, otherwise: &'static str) -> Self {
        self.check(condition, Reason::new(otherwise))
    }

    /// The input has this many operands.
    pub fn arity(self, operands: usize) -> Self {
        self.require(self.call.operands().len() == operands, "the number of operands differs")
    }

    /// The input's elements have one of these dtypes.
    pub fn dtype(self, dtypes: &[DType]) -> Self {
        self.require(dtypes.contains(&self.call.input().dtype()), "it does not take this dtype")
    }

    /// No operand is bool.
    pub fn numeric(self) -> Self {
        self.each_operand(|operand| operand.dtype() != DType::Bool, "is not numeric")
    }

    /// The input has this many axes.
    pub fn rank(self, rank: usize) -> Self {
        self.require(self.call.input().shape().len() == rank, "it does not take this rank")
    }

    /// The operand at `position` is a host number, has one element, or is virtual.
    pub fn scalar(self, position: usize) -> Self {
        let holds = self.call.operands().get(position).is_some_and(Operand::is_scalar);
        self.check(
            holds,
            Reason { text: "is neither a scalar nor virtual", operand: Some(position) },
        )
    }

    /// The operands and the output are row-major with no gaps, and no operand is broadcast.
    pub fn contiguous(self) -> Self {
        self.contiguous_except(|_| false)
    }

    /// As [`Self::contiguous`], but passing over the operands for which `exempt` holds.
    pub fn contiguous_except(self, exempt: impl Fn(&Operand) -> bool) -> Self {
        let len: usize = self.call.input().shape().iter().product();
        let fills =
            |operand: &Operand| operand.layout().len() == len && operand.layout().is_contiguous();
        self.each_operand(
            |operand| exempt(operand) || fills(operand),
            "is broadcast or not contiguous",
        )
        .require(self.call.output().layout().is_contiguous(), "the output is not contiguous")
    }

    /// A whole [`Kernel`](crate::launch::Kernel), which is never split, can bind the operands and
    /// the output.
    pub fn unsplit(self) -> Self {
        let fits = |operand: &Operand| {
            !operand.is_stored() || operand.fits_one_binding(self.call.device())
        };
        self.each_operand(fits, "is larger than a binding, and the call cannot be split").require(
            fits(self.call.output()),
            "the output is larger than a binding, and the call cannot be split",
        )
    }

    /// The device has f64 arithmetic, if `needed`.
    pub fn float64_if(self, needed: bool) -> Self {
        self.check(!needed || self.call.device().has_float64(), Reason::NO_FLOAT64)
    }

    /// `holds` for every operand. The reason reads "operand N `otherwise`".
    pub fn each_operand(self, holds: impl Fn(&Operand) -> bool, otherwise: &'static str) -> Self {
        if self.verdict.is_err() {
            return self;
        }
        let operand = self.call.operands().iter().position(|operand| !holds(operand));
        self.check(operand.is_none(), Reason { text: otherwise, operand })
    }

    /// Ends the chain.
    ///
    /// # Errors
    /// The reason of the first check that failed.
    pub fn score(self, score: Score) -> Suitability {
        self.verdict.map(|()| score)
    }

    pub(crate) fn holds(self) -> bool {
        self.verdict.is_ok()
    }

    fn check(self, condition: bool, reason: Reason) -> Self {
        Self { verdict: self.verdict.and(if condition { Ok(()) } else { Err(reason) }), ..self }
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names =
            ["terrible", "bad", "not good", "okay", "good", "very good", "excellent", "perfect"];
        f.pad(names[*self as usize])
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.operand {
            Some(position) => write!(f, "operand {position} {}", self.text),
            None => f.write_str(self.text),
        }
    }
}
