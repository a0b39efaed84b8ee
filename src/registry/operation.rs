//! What is computed.

use super::{Call, Class, Options, Signature, TestCall};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::Input;
use crate::program::Estimate;
use std::ops::RangeInclusive;

/// A short way to describe a common sort of operation. A kind adds to the operation's [`Signature`] what all
/// operations of that sort share. There are [`Kind::General`] and [`Kind::Reduction`].
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub(crate) name: &'static str,
    pub(crate) complete: fn(Signature) -> Signature,
}

impl Kind {
    /// Anything that a [`Signature`] can describe. Each input has its own shape and dtype, and may be
    /// an expression. Host numbers arrive as bool, i64, u64 or f64.
    #[allow(non_upper_case_globals, reason = "kinds read as the variants of an enum")]
    pub const General: Self = Self { name: "general", complete: |signature| signature };
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// Says what is computed; its [`Algorithm`](super::Algorithm)s say how.
///
/// | kind | what to implement, beside `name` |
/// |---|---|
/// | general | `signature`, `results` and `references` |
/// | a reduction | `kind`, `result` and `reference`; `signature` if it has parameters or more inputs |
#[allow(unused_variables, reason = "the defaults ignore arguments, whose names document them")]
pub trait Operation: Send + Sync + 'static {
    /// The name that the operation is called by.
    fn name(&self) -> &str;

    /// The sort of operation that this is.
    fn kind(&self) -> Kind {
        Kind::General
    }

    /// The inputs, parameters and results. The registry asks once. The default has one input and one result.
    fn signature(&self) -> Signature {
        Signature::new(["x"])
    }

    /// For a reduction, an element that changes no result, if there is one. It stands in for a NaN
    /// that is to be skipped where floats are [converted](crate::Reduce::dtype) to integers. With none,
    /// the reduction gets those integers as f64, among which the NaNs stay.
    fn neutral_element(&self) -> Option<Scalar> {
        None
    }

    /// The shape and the dtype of each result. They must not depend on the device. If the signature is [`with_mask`](Signature::with_mask),
    /// any weights, mask and keys are the last of `inputs`. The inputs and the parameters have been checked against the signature. The default gives [`Self::result`].
    ///
    /// # Errors
    /// Whatever makes the call meaningless.
    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        Ok(vec![self.result(inputs.first().unwrap_or(&Input::empty()), options)?])
    }

    /// [`Self::results`] for one result that follows from the first input.
    ///
    /// # Errors
    /// Whatever makes the call meaningless.
    fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
        Err(Error::invalid(self.name(), "it implements neither `results` nor `result`"))
    }

    /// What the host expects for each element of each result, from the elements of each input. All
    /// are in row-major order, and any weights and mask come last. A reduction gives [`Self::reference`] instead.
    ///
    /// This is for checking algorithms, and never gives a caller a result.
    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        vec![self.reference(call, &inputs.concat())]
    }

    /// For an operation of one result whose [`Self::references`] take far longer than reading its inputs: some elements,
    /// each with its row-major index. Tuning and benchmarks then check only those.
    fn some_references(
        &self,
        call: &Call<'_>,
        inputs: &[Vec<Estimate>],
    ) -> Option<Vec<(usize, Estimate)>> {
        None
    }

    /// What the host expects for one output of a reduction or of an elementwise operation, from the
    /// elements that go into it: those of each input in turn, in row-major order. It gives a value for
    /// each result, or several for a result with an extra last axis.
    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        Vec::new()
    }

    /// [`Self::reference`] for a call with a mask, groups or weights. It gets the elements that count for the
    /// output, followed by their weights if there are any, and the position of each in its line.
    fn reference_among(
        &self,
        call: &Call<'_>,
        elements: &[Estimate],
        positions: &[usize],
    ) -> Vec<Estimate> {
        self.reference(call, elements)
    }

    /// Makes a call that the conformance kit has generated valid. It starts with all its inputs of
    /// one shape, and with parameters from [`Parameter::trying`](super::Parameter::trying).
    fn test_call(&self, call: &mut TestCall) {}

    /// The values that the kit and the tuner may make up for an input, if not all will do.
    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        None
    }

    /// The calls that share their timings with this one, or `None` if it is not to be tuned.
    fn class(&self, call: &Call<'_>) -> Option<Class> {
        Class::of(call)
    }
}
