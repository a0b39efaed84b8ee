//! What is computed.

use super::{Call, Class, Options, Signature, TestCall};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::Input;
use crate::program::{Estimate, Function};
use std::ops::RangeInclusive;

/// How an operation's results depend on its inputs. Each kind but the last is a short way to describe
/// a common case of the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// One function of each element. It can be split anywhere.
    Function(&'static Function),
    /// Any expression of each element. It can be split anywhere.
    Map,
    /// Inputs that are broadcast to one shape, and reduced over the call's axes. It can be split
    /// along the kept axes, and along the reduced ones by merging states.
    Reduction,
    /// A general operation that gets its inputs stored and not broadcast, as the operands of one
    /// [`Input`] with the shape and the dtype of the first. Host numbers arrive as bool, i64, u64 or
    /// f64. It is tuned only if it gives a [`class`](Operation::class).
    Whole {
        /// The number of operands.
        arity: usize,
    },
    /// Anything that a [`Signature`] can describe. Each input has its own shape and dtype, and may be
    /// an expression. Host numbers arrive as bool, i64, u64 or f64.
    General,
}

/// Says what is computed; its [`Algorithm`](super::Algorithm)s say how.
///
/// | kind | what to implement, beside `name` |
/// |---|---|
/// | general | `signature`, `results` and `references` |
/// | a reduction | `kind`, `result` and `reference`; `signature` if it has parameters or more inputs |
pub trait Operation: Send + Sync + 'static {
    /// The name that it is called by.
    fn name(&self) -> &str;

    /// How its results depend on its inputs.
    fn kind(&self) -> Kind {
        Kind::General
    }

    /// Its inputs, parameters and results. The registry asks once. The default has the inputs of its
    /// kind, and one result.
    fn signature(&self) -> Signature {
        Signature::of_kind(self.kind())
    }

    /// Whether it has the optional second input that [`Options::mean`] mirrors.
    fn takes_mean(&self) -> bool {
        false
    }

    /// For a reduction, an element that changes no result, if there is one. It stands in for a NaN
    /// that is to be skipped where floats are [converted](crate::Reduce::dtype) to integers. With none,
    /// the reduction gets those integers as f64, among which the NaNs stay.
    fn neutral_element(&self) -> Option<Scalar> {
        None
    }

    /// The shape and the dtype of each result. They must not depend on the device. The inputs and
    /// the parameters have been checked against the signature. The default gives [`Self::result`].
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
        let _ = (input, options);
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
        let _ = (call, inputs);
        None
    }

    /// What the host expects for one output of a reduction or of an elementwise operation, from the
    /// elements that go into it: those of each input in turn, in row-major order. It gives a value for
    /// each result, or several for a result with an extra last axis.
    ///
    /// A [`Kind::Whole`] gets all its operands' elements, one operand after another, and gives all
    /// of its result.
    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        let _ = (call, elements);
        Vec::new()
    }

    /// [`Self::reference`] for a call with a [selection](Options::selection). It gets the elements that count for the
    /// output, followed by their weights if there are any, and the position of each in its line.
    fn reference_among(
        &self,
        call: &Call<'_>,
        elements: &[Estimate],
        positions: &[usize],
    ) -> Vec<Estimate> {
        let _ = positions;
        self.reference(call, elements)
    }

    /// Makes a call that the conformance kit has generated valid. It starts with all its inputs of
    /// one shape, and with parameters from [`Parameter::trying`](super::Parameter::trying).
    fn test_call(&self, call: &mut TestCall) {
        let _ = call;
    }

    /// The values that the kit and the tuner may make up for an input, if not all will do.
    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        let _ = (call, input);
        None
    }

    /// The calls that share their timings with this one, or `None` if it is not to be tuned.
    fn class(&self, call: &Call<'_>) -> Option<Class> {
        if call.signature().stores_inputs() { None } else { Class::of(call) }
    }
}
