//! The algorithms that every scan gets: a strategy for each way that its lines lie in memory, and one pass for a GPU.
//! They run on the methods of [`Encoder`] at the end, which other algorithms can use too.

use super::plan::{ONE_PASS_PART, Strategy};
use super::tuning::{MIN_BANDED_COLUMNS, MIN_PART, STREAMS};
use super::{EXCLUSIVE, REVERSE};
use crate::extend::{
    Accumulator, Call, Encoder, Guarantees, Input, KernelShape, Operand, Reason, Score,
    Suitability, Variant, Walk,
};
use crate::launch::{Geometry, Scan, ScanPlan};
use crate::ops::kernel_shape::variants_of_streams;
use crate::ops::skeleton::{Way, Work, fusing};
use crate::registry::Inputs;
use crate::{Error, Registry, Result};

/// The ways that suit any accumulator.
pub(super) const WAYS: [(&str, Strategy); 4] = [
    ("rows", Strategy::Rows),
    ("columns", Strategy::Columns),
    ("streams", Strategy::Streams),
    ("parts", Strategy::Parts),
];

/// Registers every built-in way of walking a scan for `operation`, whose signature is
/// [`scanning`](crate::extend::Signature::scanning), around the accumulator that `select` gives for a call.
///
/// They honour `exclusive` and `reverse`. An accumulator that [honours](Accumulator::honours) more
/// names those two as well.
///
/// # Errors
/// [`Error::UnknownOperation`](crate::Error::UnknownOperation) or [`Error::DuplicateName`](crate::Error::DuplicateName).
pub fn add_scan(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    Work::of(&[], promised(), select).register(registry, operation, &WAYS)
}

/// What every built-in way of walking a scan promises.
pub(super) fn promised() -> Guarantees {
    fusing().takes_epilogue().honours(&["exclusive", "reverse"])
}

impl Way<Accumulator> for Strategy {
    fn has_shapes(self) -> bool {
        !matches!(self, Self::OnePass | Self::Streams)
    }

    fn variants(self, call: &Call<'_>) -> Vec<Variant> {
        match self {
            Self::Streams => variants_of_streams(STREAMS),
            Self::OnePass => vec![Variant::default()],
            _ => KernelShape::of(call).variants(),
        }
    }

    fn top_score(self) -> Score {
        if self == Self::OnePass { Score::Excellent } else { Score::VeryGood }
    }

    fn fit(self, call: &Call<'_>, work: &Work<Accumulator>) -> Suitability {
        let geometry @ Geometry { outputs, reduced, kept_axis, .. } = call.geometry();
        // Scores `self` highest where the layout calls for `usual`.
        let graded = |shape: KernelShape, usual| {
            let is_best = Self::of(shape, geometry) == usual;
            Ok(shape.grade(call, if is_best { self.top_score() } else { Score::Bad }))
        };
        Err(Reason::new(match self {
            Self::Columns if outputs <= 1 => "there is at most one line",
            Self::Streams if kept_axis.stride != 1 || kept_axis.extent < MIN_BANDED_COLUMNS => {
                "it takes the columns of a wide matrix"
            }
            Self::Streams => return graded(KernelShape::Narrow, self),
            Self::Parts if reduced <= 4 * MIN_PART => "a line is shorter than a part",
            Self::OnePass if reduced <= ONE_PASS_PART => "a workgroup takes a whole line",
            Self::OnePass if !(work.select)(call)?.is_restorable() => {
                "its result depends on the order of merging"
            }
            Self::OnePass => return graded(KernelShape::Wide, Self::Parts),
            _ => return graded(KernelShape::of(call), self),
        }))
    }

    fn record(self, call: &Call<'_>, work: Accumulator, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.scan(call, &work, self.walk(KernelShape::of(call), call.geometry()))
    }
}

/// A skeleton's bindings beside those of its inputs: its scratch and its output.
const OTHER_BINDINGS: usize = 2;

impl Encoder<'_> {
    /// Scans the call's inputs along its one axis, into its output. It honours `skip_nan`, and the flags
    /// `exclusive` and `reverse` if the operation has them. This takes any layout, dtype and size.
    ///
    /// The walk goes [along](crate::extend::Direction::Along) each line, or with any other direction takes
    /// neighbouring lines side by side. A line of more [steps](Walk::steps) than its team takes is scanned in parts.
    ///
    /// # Errors
    /// The accumulator's shader does not include `<vkarray/scans.glsl>`, the output does not have the
    /// inputs' shape, or there is no room for scratch.
    pub fn scan(&mut self, call: &Call<'_>, accumulator: &Accumulator, walk: Walk) -> Result<()> {
        let (options, output, mut inputs) = (call.options(), call.output(), call.inputs.clone());
        if options.axes.iter().count() != 1 {
            return Err(Error::invalid(call.operation(), "a scan takes one axis"));
        }
        if output.layout.is_empty() {
            return Ok(());
        }
        if accumulator.fills_a_kernel(self.device()) {
            for input in inputs.iter_mut().filter(|input| input.work() > 0) {
                *input = self.store_unrounded(input.clone())?.into();
            }
        }
        self.fit(&mut inputs, OTHER_BINDINGS)?;

        let walk = call.variant().apply(walk);
        let detour = self.detour(call, accumulator.result, !walk.goes_along())?;
        let output = detour.as_ref().unwrap_or(output);
        let epilogue =
            output.epilogue()?.map(|own| own.in_kernel(1, accumulator.result)).transpose()?;
        let scan = Scan {
            epilogue: epilogue.as_ref(),
            inputs: &inputs,
            axes: options.axes,
            exclusive: EXCLUSIVE.of(options),
            reverse: REVERSE.of(options),
            skip_nan: options.skip_nan,
            accumulator,
            output: Some(output),
        };
        let plan = ScanPlan::new(scan, walk, self.device())?;
        self.skeleton(&[output], |launcher, commands| plan.record(launcher, commands))?;
        self.end_detour(call, detour)
    }

    /// Stores the `values` at which `mask` is not zero, in row-major order, at the start of `output`, and
    /// zeros after them. `count` gets their number. Within one binding, that takes three dispatches.
    ///
    /// # Errors
    /// The two inputs differ in shape; `output` is not a vector with as many elements, or `count` one of
    /// rank 0; or one of those overlaps an input.
    pub fn compact(
        &mut self,
        values: Input,
        mask: Input,
        output: &Operand,
        count: &Operand,
        walk: Walk,
    ) -> Result<()> {
        let mut inputs: Inputs = [mask, values].into_iter().collect();
        let len: usize = inputs[0].shape().iter().product();
        for (what, operand, expected) in
            [("the output", output, vec![len]), ("the count", count, vec![])]
        {
            Error::check_shape(what, &expected, operand.shape())?;
            let is_read =
                inputs.iter().flat_map(Input::operands).any(|input| input.may_overlap(operand));
            if operand.buffer().is_none() || operand.layout.has_repeats() || is_read {
                return Err(Error::NotWritable);
            }
        }
        if len == 0 {
            return self.map_into(Operand::number(0, count.dtype).into(), count);
        }
        self.fit(&mut inputs, OTHER_BINDINGS)?;
        self.skeleton(&[output, count], |launcher, commands| {
            launcher.compact(&inputs, (output, count), walk, commands)
        })
    }
}
