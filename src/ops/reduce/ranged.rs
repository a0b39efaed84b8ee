//! The algorithms that every accumulator gets for ranges.

use super::tuning::{go_across_lines, long_ranges, short_ranges};
use crate::DType::{I64, U32, U64};
use crate::extend::functions::{ADD, GREATER, MINIMUM, MUL, SELECT};
use crate::extend::{
    Accumulator, Call, Encoder, Function, Input, KernelShape, Options, Reason, Score, Shader,
    Suitability,
};
use crate::kinds::{LEAVES_AXIS, USUAL_LENGTH, leaves_axis};
use crate::launch::{Joiner, RangePlan, RangeTile, RangeWalks};
use crate::link::built_in;
use crate::ops::common::{along, along_axis, axis, line_length, number, of, resized, span};
use crate::ops::skeleton::{Way, Work};
use crate::{Axes, Error, Result, Scalar};

static SHADER: Shader = built_in!("reduce/ranges");
static SHADERS: [&Shader; 1] = [&SHADER];

static RANGE_IN_TILE: Function =
    Function::fixed("range_in_tile", (&[I64, I64, U64, U32], U64), &SHADERS, |x, _| {
        let [start, end] =
            [0, 1].map(|at| (x[at].to_integer() - x[2].to_integer()).clamp(0, x[3].to_integer()));
        Scalar::Integer(start | (end - start).max(0) << 32)
    })
    .costing(6);
static RANGE_LENGTH: Function =
    Function::fixed("range_length", (&[I64, I64], U64), &SHADERS, |x, _| {
        Scalar::Integer((x[1].to_integer() - x[0].to_integer()).max(0))
    })
    .costing(2);
static FAULT_OF_RANGE: Function =
    Function::fixed("fault_of_range", (&[I64, I64, U64, U32], U32), &SHADERS, |x, _| {
        if leaves_axis([x[0], x[1]], x[2].to_integer() as usize) { x[3] } else { 0.into() }
    })
    .costing(3);
static PLACES_OF_RANGE: Function =
    Function::fixed("places_of_range", (&[U64, U32, U32], U64), &SHADERS, |x, _| {
        let length = x[0].to_integer() >> 32;
        Scalar::Integer(if length < x[1].to_integer() { 0 } else { length.max(x[2].to_integer()) })
    });

/// The cause of [`Error::BadRanges`] for ranges that pass their bound.
const TOO_LONG: &str = "ranges whose total length is above their bound; raise it with `max_total`";

/// The longest line for `ranges-short`, which cuts it into tiles of its longest range.
const LONGEST_SHORT_LINE: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ranging {
    /// Each range goes to one invocation, or to a small team.
    Short,
    /// The elements of all ranges are dealt out evenly.
    Long,
    /// The device takes each range in the way that suits its length, and skips the second way if no range is long.
    Mixed,
}

pub(super) const RANGINGS: [(&str, Ranging); 3] = [
    ("ranges-mixed", Ranging::Mixed),
    ("ranges-long", Ranging::Long),
    ("ranges-short", Ranging::Short),
];

impl Call<'_> {
    fn range_count(&self) -> usize {
        self.ranges().map_or(0, |[start, _]| start.shape().iter().product())
    }

    /// The length that the ranges would have if they shared the largest array evenly, within their bound. An expression over all pairs has far more
    /// elements than its ranges take.
    fn typical_length(&self) -> usize {
        let total = self.input().most_distinct().min(self.options().max_total().unwrap_or(0));
        (total / self.range_count().max(1)).min(line_length(self))
    }

    /// Ranges of the typical length that are spread over the axis, for timing the call without its data.
    #[cfg(feature = "tune")]
    pub(crate) fn even_ranges(&self) -> Result<Option<[Input; 2]>> {
        let Some([own, _]) = self.ranges() else { return Ok(None) };
        let (axis, shape, length) = (axis(self.options()), own.shape(), self.typical_length());
        let step = (line_length(self) - length) / shape[axis].saturating_sub(1).max(1);
        let start = of(&MUL, [&along(axis, shape[axis], shape.len())?, &number(step as u64, U64)])?
            .broadcast_to(shape)?;
        Ok(Some([start.clone(), of(&ADD, [&start, &number(length as u64, U64)])?]))
    }
}

impl Way<Accumulator> for Ranging {
    fn has_shapes(self) -> bool {
        false
    }

    fn fit(self, call: &Call<'_>, work: &Work<Accumulator>) -> Suitability {
        call.ranges().ok_or(Reason::new("there are no ranges"))?;
        // Beside the inputs are the scratch and the output.
        let accumulator = (work.select)(call)?;
        let others =
            usize::from(call.mask().is_some()) + 1 + usize::from(!accumulator.has_ledger());
        let has_room = accumulator.inputs.len() + others <= call.device().max_bindings() as usize;
        call.validate()
            .require(has_room, "the device binds too few arrays")
            .require(
                self != Self::Short || line_length(call) <= LONGEST_SHORT_LINE,
                "a range may be too long",
            )
            .score(if self == Self::usual(call) { Score::VeryGood } else { Score::Okay })
    }

    fn record(self, call: &Call<'_>, work: Accumulator, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.share_out_results(call, &work, |encoder, call| {
            encoder.reduce_ranges(call, &work, self)
        })
    }
}

impl Ranging {
    /// The way that the scores would choose.
    pub(super) fn usual(call: &Call<'_>) -> Self {
        let shape = KernelShape::usual(call.device());
        if line_length(call) <= USUAL_LENGTH {
            Self::Short
        } else if super::tuning::are_long(shape, call.typical_length(), call.range_count()) {
            Self::Long
        } else {
            Self::Mixed
        }
    }

    fn walks(self, call: &Call<'_>) -> RangeWalks {
        let (shape, geometry) = (KernelShape::usual(call.device()), call.geometry());
        let lies_along = geometry.reduced_axis.stride <= geometry.kept_axis.stride;
        let longest =
            if self == Self::Short { line_length(call) } else { 4 * call.typical_length() };
        let short = short_ranges(
            shape,
            [call.typical_length(), longest.max(USUAL_LENGTH)],
            call.range_count(),
            lies_along,
        );
        RangeWalks {
            short: (self != Self::Long).then_some(short),
            long: (self != Self::Short).then_some(long_ranges(shape)),
            max_total: call.options().max_total().unwrap_or(0),
        }
    }
}

impl Encoder<'_> {
    /// Reduces each range of the call into its output, with the call's mask and weights, and reports the ranges that are wrong.
    fn reduce_ranges(
        &mut self,
        call: &Call<'_>,
        accumulator: &Accumulator,
        way: Ranging,
    ) -> Result<()> {
        let ranges = call
            .ranges()
            .ok_or_else(|| Error::invalid(call.operation(), "the call has no ranges"))?;
        let mut ranges = signed(ranges)?;
        let (mut axis, length, (mut inputs, accumulator)) =
            (axis(call.options()), line_length(call), call.to_reduce(accumulator));
        // An empty line gets one element, which no range reaches.
        for input in inputs.iter_mut().filter(|_| length == 0) {
            *input = number(0, input.dtype()).broadcast_to(&resized(input.shape(), axis, 1))?;
        }
        self.fit(&mut inputs, 1 + usize::from(!accumulator.has_ledger()))?;
        self.with_results_together(call, &accumulator, |encoder, output| {
            let (mut walked, walks) = (output.clone(), way.walks(call));
            if go_across_lines(ranges[0].shape(), axis) {
                for input in inputs.iter_mut().chain(&mut ranges) {
                    *input = input.clone().permute(to_front(axis, input.shape().len()))?;
                }
                (walked, axis) = (output.permute(to_front(axis, output.shape().len()))?, 0);
            }
            let (first, shape) = (walked.slice(axis as isize, ..1)?, ranges[0].shape());
            let options =
                Options { skip_nan: call.options().skip_nan, ..along_axis(axis, shape.len())? };
            let reduction = super::encode::reduction(&inputs, &options, &accumulator, &first);
            let plan = RangePlan::new(
                reduction,
                (shape, walked.layout.strides()[axis]),
                walks,
                call.typical_length(),
                encoder.device(),
            )?;
            encoder.record_tiles(call, &plan, &ranges, way)?;
            encoder.note_filled(output);
            Ok(())
        })
    }

    fn record_tiles(
        &mut self,
        call: &Call<'_>,
        plan: &RangePlan<'_>,
        ranges: &[Input; 2],
        way: Ranging,
    ) -> Result<()> {
        let scratch = self.launcher.scratch(plan.scratch_bytes())?;

        // Short ranges cannot pass the bound, so the check of their total can be skipped with the long ones.
        let within_bound = |longest: usize| {
            longest.saturating_mul(call.range_count()) <= call.options().max_total().unwrap_or(0)
        };
        let mut needs_check = !within_bound(line_length(call));
        if needs_check
            && !(plan.is_whole() && way == Ranging::Mixed && within_bound(plan.shortest_long() - 1))
        {
            self.check_total(call, ranges)?;
            needs_check = false;
        }
        for tile in plan.tiles()? {
            let [has_long, packed, places] = tile.pairs(&scratch)?;
            let own = self.in_tile(call, ranges, &tile)?;
            self.map_into(own.clone(), &packed.reshape(own.shape())?)?;
            self.skeleton(&[], |launcher, commands| {
                plan.record_start(&tile, (launcher, &scratch), commands)
            })?;
            let long = |encoder: &mut Self| {
                if needs_check {
                    encoder.check_total(call, ranges)?;
                }
                let [shortest, fewest] =
                    [plan.shortest_long(), plan.fewest_places()].map(|own| number(own as u64, U32));
                encoder.call(
                    "vkarray::cumsum",
                    of(&PLACES_OF_RANGE, [&packed.into(), &shortest, &fewest])?,
                    &along_axis(0, 1)?,
                    Some(&places),
                )?;
                encoder.skeleton(&[], |launcher, commands| {
                    plan.record_long(&tile, (launcher, &scratch), commands)
                })
            };
            if way == Ranging::Long {
                long(self)?;
            } else if tile.may_have_long() {
                let commands = self.aside(long)?;
                self.gate(has_long.into(), vec![(1..=1, commands)], None)?;
            }
            self.skeleton(&[], |launcher, commands| {
                plan.record_end(&tile, (launcher, &scratch), commands)
            })?;
        }
        Ok(())
    }

    /// The ranges of the outputs of `tile`, cut to its columns. In the first tile of those outputs, computing them reports any that leaves the axis.
    fn in_tile(&self, call: &Call<'_>, ranges: &[Input; 2], tile: &RangeTile) -> Result<Input> {
        let part = |whole: &Input| {
            (0..)
                .zip(&tile.outputs)
                .try_fold(whole.clone(), |part, (axis, own)| part.slice(axis, span(own.clone())))
        };
        let (start, end, length) = (part(&ranges[0])?, part(&ranges[1])?, line_length(call));
        let [first, count] = [
            number(tile.columns.start as u64, U64),
            number(tile.columns.len().min(length) as u64, U32),
        ];
        // Both steps share the starts and the ends, which may be costly.
        let mut joiner = Joiner::new(start.shape());
        let ends = [&start, &end].map(|own| joiner.copy_whole(own));
        let mut apply = |function, numbers: [Input; 2], dtype| {
            let numbers = numbers.map(|own| joiner.copy_whole(&own));
            joiner.apply(function, &[ends, numbers].concat(), dtype)
        };
        let own = apply(&RANGE_IN_TILE, [first, count], U64);
        let Some(word) = self.fault_word()?.filter(|_| tile.is_first()) else {
            return Ok(joiner.finish(&mut [own]));
        };
        let fault = apply(
            &FAULT_OF_RANGE,
            [number(length as u64, U64), self.code_of(call, LEAVES_AXIS)],
            U32,
        );
        let mut both = joiner.finish(&mut [own, fault]);
        both.push_report(own, fault, &word);
        Ok(both)
    }

    /// Reports `ranges` that are longer in all than the call's bound.
    fn check_total(&mut self, call: &Call<'_>, [start, end]: &[Input; 2]) -> Result<()> {
        let Some(word) = self.fault_word()? else { return Ok(()) };
        // A range that is longer than the axis has been reported as leaving it.
        let lengths = of(
            &MINIMUM,
            [&of(&RANGE_LENGTH, [start, end])?, &number(line_length(call) as u64, U64)],
        )?;
        let total = self.call(
            "vkarray::sum",
            lengths,
            &Options::over(Axes::from(..).resolve(start.shape().len())?),
            None,
        )?;
        let is_over = of(
            &GREATER,
            [&total.into(), &number(call.options().max_total().unwrap_or(0) as u64, U64)],
        )?;
        let fault = of(&SELECT, [&is_over, &self.code_of(call, TOO_LONG), &number(0, U32)])?;
        self.report_apart(&fault, fault.last_node(), &word)
    }

    fn code_of(&self, call: &Call<'_>, cause: &'static str) -> Input {
        number(
            self.launcher
                .device()
                .fault_code(Error::BadRanges { operation: call.operation().to_owned(), cause }),
            U32,
        )
    }
}

/// The order of `rank` axes that has `axis` first.
fn to_front(axis: usize, rank: usize) -> Vec<isize> {
    [axis].into_iter().chain((0..rank).filter(|&own| own != axis)).map(|own| own as isize).collect()
}

/// The starts and the ends as i64. Those that are too large for that stay past every axis, and their range stays empty or not.
fn signed([start, end]: [&Input; 2]) -> Result<[Input; 2]> {
    let as_i64 = |places: Input| if places.dtype() == I64 { places } else { places.cast(I64) };
    let limited = |places: &Input, most: i64| match places.dtype() {
        U64 => of(&MINIMUM, [places, &number(most, U64)]).map(as_i64),
        _ => Ok(as_i64(places.clone())),
    };
    let (own_start, own_end) = (limited(start, i64::MAX - 1)?, limited(end, i64::MAX)?);
    if [start.dtype(), end.dtype()] != [U64; 2] {
        return Ok([own_start, own_end]);
    }
    let own_end = of(&SELECT, [&of(&GREATER, [end, start])?, &own_end, &own_start])?;
    Ok([own_start, own_end])
}
