//! One request to compute something, as operations and algorithms see it.

use super::{Autodiff, Kind, Operation, Reason, Validator};
use crate::device::Capabilities;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Accumulator, Accuracy, Geometry, Input, Operand, Reduction, Variant};
use crate::layout::AxisSet;
use crate::program::Estimate;
use smallvec::SmallVec;
use std::{cell::Cell, cell::OnceCell, fmt};

/// What a variance is taken about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Centre {
    /// The mean of the elements.
    #[default]
    Computed,
    /// Zero: the elements are deviations from a mean that the caller gave.
    Given,
    /// The mean of the elements, which is known to be small beside their spread. It is right to
    /// treat this as `Computed`.
    NearZero,
}

/// The settings of a call. An operation reads those that apply to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The axes to reduce.
    pub axes: AxisSet,
    /// Whether reduced axes stay, with extent 1.
    pub keepdims: bool,
    /// What a variance subtracts from the count; by default, 1.
    pub ddof: u32,
    /// What a variance is taken about.
    pub centre: Centre,
    /// At [`Accuracy::Exact`], a given mean, with the reduced axes kept. Subtracting it would round,
    /// so it comes apart from the elements.
    pub mean: Option<Operand>,
    /// Whether NaNs are left out.
    pub skip_nan: bool,
    /// The least that the algorithm must promise.
    pub accuracy: Accuracy,
    /// The modes of differentiation that the algorithm must support.
    pub autodiff: Autodiff,
    /// The dtype to store, in place of the operation's own.
    pub dtype: Option<DType>,
    /// The algorithm to use, in place of the dispatcher's choice.
    pub algorithm: Option<String>,
    /// The variant of that algorithm.
    pub variant: Variant,
}

impl Default for Options {
    fn default() -> Self {
        let (axes, centre, accuracy, autodiff, variant) = Default::default();
        Self {
            axes,
            keepdims: false,
            ddof: 1,
            centre,
            mean: None,
            skip_nan: false,
            accuracy,
            autodiff,
            dtype: None,
            algorithm: None,
            variant,
        }
    }
}

impl Options {
    /// The same without a pin, for a call that an algorithm makes for its own ends.
    #[must_use]
    pub fn unpinned(&self) -> Self {
        Self { algorithm: None, variant: Variant::default(), ..self.clone() }
    }
}

/// An accumulator's level and whether it needs f64, or why there is none.
pub(crate) type Answer = Result<(Accuracy, bool), Reason>;

/// An operation with its input, its options and its output, on a device.
#[derive(Clone)]
pub struct Call<'a> {
    pub(crate) operation: &'a dyn Operation,
    device: &'a Capabilities,
    input: Input,
    options: &'a Options,
    pub(crate) output: Operand,
    pub(crate) scratch: SmallVec<[Operand; 1]>,
    pub(crate) variant: Variant,
    geometry: OnceCell<Geometry>,
    /// The last answer of [`Self::shared_answer`], with its key.
    answer: Cell<Answer>,
    answer_key: Cell<usize>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        operation: &'a dyn Operation,
        device: &'a Capabilities,
        input: Input,
        options: &'a Options,
        output: Option<&Operand>,
    ) -> Result<Self> {
        if (options.centre != Centre::Computed || options.mean.is_some()) && !operation.takes_mean()
        {
            return Err(Error::invalid(operation.name(), "it takes no mean; var and std do"));
        }
        let (shape, dtype) = operation.result(&input, options)?;
        let expected = options.dtype.unwrap_or(dtype);
        let what = "the output";
        let output = match output {
            None => Operand::pending(&shape, expected)?,
            Some(given) if given.shape() != shape => {
                return Err(Error::ShapeMismatch {
                    what,
                    expected: shape,
                    actual: given.shape().to_vec(),
                });
            }
            Some(given) if given.dtype != expected => {
                return Err(Error::DTypeMismatch { what, expected, actual: given.dtype });
            }
            Some(given) => given.clone(),
        };
        Ok(Self {
            operation,
            device,
            input,
            options,
            output,
            scratch: SmallVec::new(),
            variant: Variant::default(),
            geometry: OnceCell::new(),
            answer: Cell::new(Ok(Default::default())),
            answer_key: Cell::new(0),
        })
    }

    /// The operation's name.
    pub fn operation(&self) -> &str {
        self.operation.name()
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Capabilities {
        self.device
    }

    /// The elements to store, or to reduce.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The operands of the input.
    pub fn operands(&self) -> &[Operand] {
        self.input.operands()
    }

    /// The settings.
    pub fn options(&self) -> &Options {
        self.options
    }

    /// Where the result goes. Until preparation allocates it, this is a dense layout with no buffer.
    pub fn output(&self) -> &Operand {
        &self.output
    }

    /// Whether the output has its buffer: before preparation, whether the caller gave one.
    pub fn has_output(&self) -> bool {
        self.output.buffer().is_some()
    }

    /// The scratch that preparation asked for, in that order, as u32.
    pub fn scratch(&self) -> &[Operand] {
        &self.scratch
    }

    /// The variant that a profile or a pin chose. [`Encoder::map`](crate::extend::Encoder::map) and
    /// [`Encoder::reduce`](crate::extend::Encoder::reduce) apply it.
    pub fn variant(&self) -> Variant {
        self.variant
    }

    /// Lets a run of algorithms with the same `key`, which is not 0, work an answer out once.
    pub(crate) fn shared_answer(&self, key: usize, work_out: impl FnOnce() -> Answer) -> Answer {
        if self.answer_key.replace(key) != key {
            self.answer.set(work_out());
        }
        self.answer.get()
    }

    /// How the input lies in memory, relative to the reduced axes.
    pub fn geometry(&self) -> Geometry {
        *self.geometry.get_or_init(|| Geometry::new(&self.input, self.options.axes))
    }

    /// Starts a chain of checks that ends in a [`Suitability`](super::Suitability).
    pub fn validate(&self) -> Validator<'_> {
        Validator::new(self)
    }

    pub(crate) fn reference(&self, elements: &[Estimate]) -> Vec<Estimate> {
        self.operation.reference(self, elements)
    }

    pub(crate) fn forget_answers(&mut self) {
        self.geometry.take();
        self.answer_key.take();
    }

    pub(crate) fn take_input(&mut self) -> Input {
        self.forget_answers();
        std::mem::replace(&mut self.input, Input::empty())
    }

    pub(crate) fn set_input(&mut self, input: Input) {
        self.forget_answers();
        self.input = input;
    }

    pub(crate) fn reduction<'s>(&'s self, accumulator: &'s Accumulator) -> Reduction<'s> {
        let Options { axes, skip_nan, .. } = *self.options;
        let centre = self.options.mean.as_ref();
        let inputs = std::slice::from_ref(&self.input);
        Reduction { inputs, axes, skip_nan, accumulator, output: &self.output, centre }
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} {:?}", self.operation(), self.input.dtype(), self.input.shape())?;
        if self.operation.kind() == Kind::Reduction {
            write!(f, " over axes {:?}", self.options.axes.iter().collect::<Vec<_>>())?;
        }
        write!(f, " -> {} {:?}", self.output.dtype, self.output.shape())
    }
}
