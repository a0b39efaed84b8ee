//! An algorithm's answer to "would you take this call?". Giving one allocates nothing.

use super::Call;
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::{Input, Operand};
use crate::link::{Needs, Shortfall};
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
pub struct Reason(pub(crate) Cause);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Stated(&'static str),
    /// What is the case with the operand at this position.
    Operand(usize, &'static str),
    /// The input at this position has this dtype.
    DType(usize, DType),
    Lacks(Shortfall),
    /// The call has this selector or parameter.
    Untaken(&'static str),
    /// The call has the argument of this name, and the algorithm honours only those listed.
    Undeclared(&'static str, &'static [&'static str]),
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
    pub(crate) const NO_FLOAT64: Self = Self::new("the device has no f64 in hardware");

    /// A reason that states what is the case, such as "the rows are too short".
    pub const fn new(text: &'static str) -> Self {
        Self(Cause::Stated(text))
    }
}

impl From<Shortfall> for Reason {
    fn from(shortfall: Shortfall) -> Self {
        if shortfall.is_float64() { Self::NO_FLOAT64 } else { Self(Cause::Lacks(shortfall)) }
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

    /// Every input's elements have one of these dtypes. The reason names the first that do not.
    pub fn each_dtype(self, dtypes: &[DType]) -> Self {
        let other = self
            .call
            .inputs()
            .iter()
            .enumerate()
            .find(|(_, input)| !dtypes.contains(&input.dtype()));
        other.map_or(self, |(position, input)| {
            self.check(false, Reason(Cause::DType(position, input.dtype())))
        })
    }

    /// The first input's elements have one of these dtypes. It says nothing of the others, as [`Self::each_dtype`] does.
    pub fn dtype(self, dtypes: &[DType]) -> Self {
        self.require(dtypes.contains(&self.call.input().dtype()), "it does not take this dtype")
    }

    /// The first input has this many axes.
    pub fn rank(self, rank: usize) -> Self {
        self.require(self.call.input().shape().len() == rank, "it does not take this rank")
    }

    /// The operands and the outputs are row-major with no gaps, and no operand is broadcast.
    pub fn contiguous(self) -> Self {
        self.contiguous_except(|_| false)
    }

    /// As [`Self::contiguous`], but passing over the operands for which `exempt` holds.
    pub fn contiguous_except(self, exempt: impl Fn(&Operand) -> bool) -> Self {
        let fills = |input: &Input, operand: &Operand| {
            let len: usize = input.shape().iter().product();
            operand.layout().len() == len && operand.layout().is_contiguous()
        };
        let is_dense = |output: &Operand| output.layout().is_contiguous();
        let passes = |input: &Input, operand: &Operand| exempt(operand) || fills(input, operand);
        self.each_operand_of(passes, "is broadcast or not contiguous")
            .require(self.call.outputs().iter().all(is_dense), "the output is not contiguous")
    }

    /// A [`Kernel`](crate::launch::Kernel) that binds its own buffers, and so is never split, can
    /// bind the operands and the outputs.
    pub fn unsplit(self) -> Self {
        let fits = |operand: &Operand| {
            !operand.is_stored() || operand.is_within_binding_range(self.call.device())
        };
        // The dispatcher copies the images of other calls.
        let is_elementwise = self.call.signature().is_elementwise;
        let output_too_large = "the output is larger than a binding, and the call cannot be split";
        self.each_operand(|operand| !(is_elementwise && operand.is_image()), "is an image")
            .each_operand(fits, "is larger than a binding, and the call cannot be split")
            .require(self.call.outputs().iter().all(fits), output_too_large)
    }

    /// The device has the features, the shared memory and the workgroup size that a kernel `needs`.
    pub fn can_run(self, needs: Needs) -> Self {
        let check = |()| needs.check(self.call.device()).map_err(Reason::from);
        Self { verdict: self.verdict.and_then(check), ..self }
    }

    /// `holds` for every operand of every input. The reason reads "operand N `otherwise`".
    pub fn each_operand(self, holds: impl Fn(&Operand) -> bool, otherwise: &'static str) -> Self {
        self.each_operand_of(|_, operand| holds(operand), otherwise)
    }

    fn each_operand_of(self, holds: impl Fn(&Input, &Operand) -> bool, flaw: &'static str) -> Self {
        if self.verdict.is_err() {
            return self;
        }
        let inputs = self.call.inputs.iter();
        let mut all = inputs.flat_map(|input| std::iter::repeat(input).zip(input.operands()));
        let flawed = all.position(|(input, operand)| !holds(input, operand));
        flawed.map_or(self, |position| self.check(false, Reason(Cause::Operand(position, flaw))))
    }

    /// Ends the chain.
    ///
    /// # Errors
    /// The reason of the first check that failed.
    pub fn score(self, score: Score) -> Suitability {
        self.verdict.map(|()| score)
    }

    pub(crate) fn verdict(self) -> Result<(), Reason> {
        self.verdict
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
        match self.0 {
            Cause::Lacks(shortfall) => write!(f, "{shortfall}"),
            Cause::Stated(text) => f.write_str(text),
            Cause::DType(position, dtype) => {
                write!(f, "it does not take {dtype} as input {position}")
            }
            Cause::Untaken(selector) => write!(f, "it takes no `{selector}`"),
            Cause::Operand(position, text) => write!(f, "operand {position} {text}"),
            Cause::Undeclared(name, []) => {
                write!(f, "it does not take `{name}`, nor any parameter")
            }
            Cause::Undeclared(name, honoured) => {
                write!(f, "it does not take `{name}`, only: {}", honoured.join(", "))
            }
        }
    }
}
