//! What a reduction computes, apart from how it walks memory.

use crate::dtype::DType;
use crate::launch::Accuracy;
use crate::link::{Shader, linked_digest};
use smallvec::SmallVec;

/// A shader that defines start, add, merge and finish, and includes `<vkarray/skeletons.glsl>`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Accumulator {
    pub(super) shader: &'static Shader,
    pub(super) input: DType,
    pub(super) result: DType,
    pub(super) constants: SmallVec<[(&'static str, u32); 10]>,
    pub(super) results: u32,
    pub(super) positions: bool,
    pub(super) argument: u32,
    pub(super) ledger: Option<Ledger>,
    accuracy: Accuracy,
    float64: bool,
}

/// For a total that is too large for registers. The walks add to a ledger per output, in scratch that
/// starts as zeros, and another kernel settles each ledger into its results.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ledger {
    pub(crate) words: u32,
    /// The most loop passes that adding one element takes.
    pub(crate) passes: u32,
    pub(crate) settle: &'static Shader,
}

impl Accumulator {
    /// Elements are converted to `input` for it, and what it finishes is converted from `result`.
    pub fn new(shader: &'static Shader, input: DType, result: DType) -> Self {
        let (constants, accuracy) = Default::default();
        Self {
            shader,
            input,
            result,
            constants,
            results: 1,
            positions: false,
            argument: 0,
            ledger: None,
            accuracy,
            float64: false,
        }
    }

    /// Sets a specialization constant, by its GLSL name.
    pub fn constant(mut self, name: &'static str, value: impl Into<u32>) -> Self {
        self.constants.push((name, value.into()));
        self
    }

    /// Finishes this many values per output, from 1 to 8, along an extra last axis.
    pub fn results(self, results: u32) -> Self {
        Self { results: results.clamp(1, 8), ..self }
    }

    /// Makes `vka_position` give each element's index.
    pub fn positions(self, positions: bool) -> Self {
        Self { positions, ..self }
    }

    /// Sets what `vka_argument` gives. A new value builds no pipeline.
    pub fn argument(self, argument: u32) -> Self {
        Self { argument, ..self }
    }

    /// States the level that it meets.
    pub fn meeting(self, accuracy: Accuracy) -> Self {
        Self { accuracy, ..self }
    }

    /// States whether it does f64 arithmetic.
    pub fn float64(self, float64: bool) -> Self {
        Self { float64, ..self }
    }

    pub(crate) fn on_ledger(self, ledger: Ledger, results: u32) -> Self {
        Self { ledger: Some(ledger), results, ..self }
    }

    /// The values that it finishes per output.
    pub fn result_count(&self) -> u32 {
        self.results
    }

    /// A hash of the code that [`Encoder::reduce`](crate::extend::Encoder::reduce) runs for it.
    pub fn digest(&self) -> u64 {
        linked_digest([self.shader].into_iter().chain(self.ledger.map(|ledger| ledger.settle)))
    }

    /// The level that it meets.
    pub fn accuracy(&self) -> Accuracy {
        self.accuracy
    }

    /// Whether it needs a device with f64.
    pub fn needs_float64(&self) -> bool {
        self.float64
    }
}
