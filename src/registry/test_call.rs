//! A made-up call, before it has any data.

use super::{Options, Value};
use crate::dtype::{DType, Scalar};
use std::ops::Range;

/// The description of a call that is about to be given made-up data. An input that it does not have
/// reads as an f32 of rank 0, and setting one does nothing.
#[derive(Clone, Debug)]
pub struct TestCall {
    pub(crate) inputs: Vec<TestInput>,
    pub(crate) options: Options,
    /// The answers of [`Self::extent`], in order. The kit fills in the first ones beforehand, to steer the call.
    pub(crate) extents: Vec<usize>,
    /// How many of `extents` have been asked for.
    extents_asked: usize,
    state: u64,
    /// The shape that was asked for, if this is a plain call. No reference is computed for one, so it may have any size.
    pub(crate) plain_shape: Option<Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TestInput {
    pub(crate) shape: Vec<usize>,
    pub(crate) dtype: DType,
    pub(crate) number: Option<Scalar>,
    pub(crate) is_sorted: bool,
    /// Whether the last two axes are to hold the kinds of matrix that factorisations find hard.
    pub(crate) has_matrices: bool,
}

impl TestInput {
    pub(crate) fn array(shape: &[usize], dtype: DType) -> Self {
        Self { shape: shape.to_vec(), dtype, number: None, is_sorted: false, has_matrices: false }
    }
}

impl TestCall {
    pub(crate) fn new(inputs: Vec<TestInput>, options: Options, seed: u64) -> Self {
        Self {
            inputs,
            options,
            extents: Vec::new(),
            extents_asked: 0,
            state: seed,
            plain_shape: None,
        }
    }

    /// `limit`, which keeps the call small enough for its host reference; or no limit, if the call is plain.
    pub(crate) fn for_reference(&self, limit: usize) -> usize {
        if self.plain_shape.is_some() { usize::MAX } else { limit }
    }

    /// The number of inputs.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// The shape of an input.
    pub fn shape(&self, input: usize) -> &[usize] {
        self.inputs.get(input).map_or(&[], |input| &input.shape)
    }

    /// The dtype of an input.
    pub fn dtype(&self, input: usize) -> DType {
        self.inputs.get(input).map_or(DType::F32, |input| input.dtype)
    }

    /// The call's axes and parameters.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Gives an input another shape. The first keeps its rank, if the operation takes axes.
    pub fn set_shape(&mut self, input: usize, shape: impl Into<Vec<usize>>) {
        if let Some(input) = self.inputs.get_mut(input) {
            input.shape = shape.into();
        }
    }

    /// Gives an input another dtype.
    pub fn set_dtype(&mut self, input: usize, dtype: DType) {
        if let Some(input) = self.inputs.get_mut(input) {
            input.dtype = dtype;
        }
    }

    /// Makes an input this host number.
    pub fn set_number(&mut self, input: usize, number: impl Into<Scalar>) {
        if let Some(input) = self.inputs.get_mut(input) {
            input.number = Some(number.into());
        }
    }

    /// Has the conformance kit give an input its elements in rising order, with NaNs last.
    pub fn set_sorted(&mut self, input: usize) {
        if let Some(input) = self.inputs.get_mut(input) {
            input.is_sorted = true;
        }
    }

    /// Has the conformance kit fill an input with matrices that are positive definite, badly scaled, nearly singular, of low rank or not finite.
    pub(crate) fn set_matrices(&mut self, input: usize) {
        if let Some(input) = self.inputs.get_mut(input) {
            input.has_matrices = true;
        }
    }

    /// Sets a parameter.
    pub fn set_parameter(&mut self, name: &str, value: impl Into<Value>) {
        self.options = std::mem::take(&mut self.options).with_parameter(name, value);
    }

    /// Leaves a parameter at its default.
    pub fn unset_parameter(&mut self, name: &str) {
        self.options.parameters.remove(name);
    }

    /// Leaves out the inputs after the first `count`, which must be optional.
    pub fn keep_inputs(&mut self, count: usize) {
        self.inputs.truncate(count);
    }

    /// An extent that the first input's shape does not have, such as the columns of a product. It is `usual`, unless the
    /// conformance kit is trying a length on purpose, or is making a failing call smaller.
    pub fn extent(&mut self, usual: usize) -> usize {
        if self.extents_asked == self.extents.len() {
            self.extents.push(*self.plain_shape.iter().flatten().last().unwrap_or(&usual));
        }
        self.extents_asked += 1;
        self.extents[self.extents_asked - 1]
    }

    /// A number in `range` that follows from the check's seed, or its start if it is empty. A plain call gets the middle one.
    pub fn pick(&mut self, range: Range<usize>) -> usize {
        if self.plain_shape.is_some() {
            return range.start + range.len() / 2;
        }
        // A linear congruential step, whose high bits are random enough to vary a test.
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        range.start + ((u128::from(self.state) * range.len() as u128) >> 64) as usize
    }
}
