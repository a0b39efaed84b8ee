//! The algorithms that every accumulator gets: a strategy for each way that elements lie in memory,
//! bands of rows, a tree of subgroups, and one for virtual input. Variances also get one in two
//! passes.

use super::plan::{self, Strategy};
use super::{Elements, GIVEN_MEAN, Statistic, grouped, ranged, tuning};
use crate::extend::{
    Accumulator, Algorithm, AlgorithmBuilder, Call, Direction, Encoder, Feature, Input,
    KernelShape, Operand, Reason, Score, Suitability, Variant, Walk,
};
use crate::launch::Geometry;
use crate::ops::kernel_shape::variants_of_streams;
use crate::ops::skeleton::{Way, Work, fusing};
use crate::{Accuracy, Registry, Result};
use std::sync::Arc;

/// Rows much longer than [`tuning::SHORT_ROW`] are still right, but hopelessly uncoalesced.
const LONGEST_SHORT_ROW: usize = 4 * tuning::SHORT_ROW;
/// The workgroup size for a virtual input, where each invocation computes one output.
const VIRTUAL_GROUP: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
enum Walker {
    Plain(Strategy),
    /// For a CPU: a workgroup reads a band of rows from left to right.
    Bands,
    /// For a CPU: a workgroup reads a few rows at a time from left to right, and keeps its states in scratch.
    Streams,
    /// For a GPU: the best strategy's wide walk, whose teams merge by shuffles.
    SubgroupTree,
    Virtual,
}

/// The dispatcher asks the last first, and so `subgroup-tree` only if nothing else suits the call well.
const WALKERS: [(&str, Walker); 10] = [
    ("subgroup-tree", Walker::SubgroupTree),
    ("strided", Walker::Plain(Strategy::Strided)),
    ("whole", Walker::Plain(Strategy::Whole)),
    ("long-rows", Walker::Plain(Strategy::LongRows)),
    ("short-rows", Walker::Plain(Strategy::ShortRows)),
    ("columns", Walker::Plain(Strategy::Columns)),
    ("tall", Walker::Plain(Strategy::Tall)),
    ("bands", Walker::Bands),
    ("streams", Walker::Streams),
    ("virtual", Walker::Virtual),
];

/// Registers every built-in way of walking a reduction for `operation`, around the accumulator that
/// `select` gives for a call. They take masks, groups and ranges too.
///
/// # Errors
/// [`Error::UnknownOperation`](crate::Error::UnknownOperation) or [`Error::DuplicateName`](crate::Error::DuplicateName).
pub fn add_accumulator(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    register(registry, operation, [&[], &[]], select)
}

/// [`add_accumulator`] for a `select` that also has an accumulator for some higher accuracy levels.
pub(super) fn register(
    registry: &mut Registry,
    operation: &str,
    [grouped_levels, plain_levels]: [&'static [Accuracy]; 2],
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let (select, promised) = (Arc::new(select), fusing().takes_mask());
    let [for_groups, for_ranges] = [select.clone(), select.clone()];
    let by_groups = Work::of(grouped_levels, promised.takes_groups(), move |call| for_groups(call));
    by_groups.register(registry, operation, &grouped::GROUPINGS)?;
    Work::of(grouped_levels, promised.takes_ranges(), move |call| for_ranges(call)).register(
        registry,
        operation,
        &ranged::RANGINGS,
    )?;
    Work::of(plain_levels, promised.takes_epilogue(), move |call| select(call))
        .register(registry, operation, &WALKERS)
}

impl Way<Accumulator> for Walker {
    fn has_shapes(self) -> bool {
        matches!(self, Self::Plain(_))
    }

    fn top_score(self) -> Score {
        match self {
            Self::Virtual => Score::Excellent,
            Self::SubgroupTree => Score::Good,
            _ => Score::VeryGood,
        }
    }

    fn fit(self, call: &Call<'_>, work: &Work<Accumulator>) -> Suitability {
        match self {
            Self::Plain(strategy) => fit_plain(strategy, call),
            Self::Bands | Self::Streams => {
                let score = if self == Self::Bands { fit_bands(call) } else { fit_streams(call) }?;
                // Ledgers are too large for an invocation to hold a span of them.
                let is_too_large = score > Score::NotGood && (work.select)(call)?.has_ledger();
                Ok(if is_too_large { Score::NotGood } else { score })
            }
            // It scores below the tree in shared memory, until a profile finds it faster.
            Self::SubgroupTree => {
                let can_shuffle = call.device().has(Feature::SubgroupShuffle);
                call.validate()
                    .require(can_shuffle, "the device has no subgroup-shuffle")
                    .require(self.walk(call).has_teams(), "each output has only one invocation")
                    .score(KernelShape::Wide.grade(call, Score::Good))
            }
            Self::Virtual => {
                let of_mean = mean_apart(call).map_or(&[][..], Input::operands).as_ptr_range();
                let is_alike = |operand: &Operand| {
                    operand.is_virtual() || of_mean.contains(&std::ptr::from_ref(operand))
                };
                call.validate().each_operand(is_alike, "is not virtual").score(Score::Excellent)
            }
        }
    }

    fn variants(self, call: &Call<'_>) -> Vec<Variant> {
        match self {
            Self::Plain(_) => KernelShape::of(call).variants(),
            Self::Bands => KernelShape::Narrow.variants(),
            Self::Streams => variants_of_streams(tuning::STREAMS),
            Self::SubgroupTree => KernelShape::Wide.variants(),
            Self::Virtual => Vec::new(),
        }
    }

    fn stores_once(self, call: &Call<'_>, work: &Work<Accumulator>) -> bool {
        self == Self::Virtual
            && mean_apart(call).is_none()
            && (work.select)(call).is_ok_and(|accumulator| accumulator.results == 1)
    }

    fn record(self, call: &Call<'_>, work: Accumulator, encoder: &mut Encoder<'_>) -> Result<()> {
        let walk = self.walk(call);
        encoder.share_out_results(call, &work, |encoder, call| encoder.reduce(call, &work, walk))
    }
}

impl Walker {
    fn walk(self, call: &Call<'_>) -> Walk {
        let geometry = || call.geometry();
        let best = || Strategy::of(geometry());
        match self {
            Self::Plain(strategy) => strategy.walk(KernelShape::of(call), geometry()),
            Self::Bands => plan::bands(geometry()),
            Self::Streams => plan::streams(geometry()),
            Self::SubgroupTree => best().walk(KernelShape::Wide, geometry()).shuffling(true),
            Self::Virtual => virtual_walk(),
        }
    }
}

/// The call's given mean, if the walk does not read it: the exact level subtracts it only when it
/// rounds each output.
fn mean_apart<'c>(call: &'c Call<'_>) -> Option<&'c Input> {
    call.named(GIVEN_MEAN).filter(|_| call.variant().level == Some(Accuracy::Exact))
}

fn fit_bands(call: &Call<'_>) -> Suitability {
    let geometry @ Geometry { kept_axis, reduced, .. } = call.geometry();
    let is_wide = kept_axis.stride == 1 && kept_axis.extent > tuning::VECTOR_OF_QUADS;
    let stored = call.operands().iter().filter(|operand| !operand.is_scalar());
    let widest = stored.map(|operand| operand.dtype().size()).max();
    let pays = plan::bands_pay(geometry, widest.unwrap_or(0));
    call.validate()
        .require(is_wide && reduced > 1, "it takes the columns of a wide matrix")
        .score(KernelShape::Narrow.grade(call, if pays { Score::VeryGood } else { Score::NotGood }))
}

fn fit_streams(call: &Call<'_>) -> Suitability {
    fit_bands(call)?;
    // Where the processor does fetch ahead of a kernel, bands take as little as half the time.
    let pays = call.device().quirks().defeats_prefetchers && plan::streams_pay(call.geometry());
    let score = if pays { Score::VeryGood } else { Score::NotGood };
    Ok(KernelShape::Narrow.grade(call, score))
}

fn fit_plain(strategy: Strategy, call: &Call<'_>) -> Suitability {
    let geometry @ Geometry { outputs, reduced, .. } = call.geometry();
    let graded = |score| Ok(KernelShape::of(call).grade(call, score));
    let refusal = match strategy {
        Strategy::Whole if outputs != 1 => "there is not exactly one output",
        Strategy::LongRows if reduced <= 1 => "there are no rows to reduce",
        Strategy::ShortRows if reduced > LONGEST_SHORT_ROW => "the rows are too long",
        Strategy::Columns if outputs <= 1 => "there is at most one output",
        Strategy::Tall if outputs > tuning::FEW_OUTPUTS => "there are too many outputs",
        _ if strategy == Strategy::of(geometry) => return graded(Score::VeryGood),
        Strategy::Strided => return graded(Score::Okay),
        _ => return graded(Score::Bad),
    };
    Err(Reason::new(refusal))
}

/// The walk that the scores would choose for a reduction of the call's first input.
pub(in crate::ops) fn usual_walk(call: &Call<'_>) -> Walk {
    let geometry = call.geometry();
    if fit_streams(call) == Ok(Score::VeryGood) {
        return plan::streams(geometry);
    }
    if fit_bands(call) == Ok(Score::VeryGood) {
        return plan::bands(geometry);
    }
    Strategy::of(geometry).walk(KernelShape::usual(call.device()), geometry)
}

pub(super) fn virtual_walk() -> Walk {
    Walk::new(VIRTUAL_GROUP).direction(Direction::Repeat)
}

/// The algorithm for `var` or `std` that takes the mean first, and then the squared deviations from it.
///
/// It reads the input twice, so it takes twice the time of the one-pass accumulator. In return, with
/// both passes compensated, it meets [`Accuracy::Compensated`].
pub(super) fn two_pass(statistic: Statistic) -> impl Algorithm {
    AlgorithmBuilder::new("two-pass")
        .suitability(|call| {
            let dtype = call.input().dtype();
            // Its cost, unlike that of the exact algorithms, does not depend on the data.
            let asked = call.options().accuracy == Accuracy::Compensated
                && !call.operands().iter().all(Operand::is_virtual);
            let is_held = dtype.is_float() || dtype.size() < 8;
            call.validate()
                .require(call.named(GIVEN_MEAN).is_none(), "the mean is already known")
                .require(is_held, "subtracting a mean would round 64-bit integers")
                .score(if asked { Score::Excellent } else { Score::NotGood })
        })
        .guarantees(fusing().accuracy(Accuracy::Compensated).honours(&["ddof"]))
        .digest_by(move |call| {
            Statistic::Mean.accumulator(call).digest() ^ statistic.deviations(call).digest()
        })
        .may_rehearse()
        .record(move |call, encoder| {
            let mut options = call.options().unpinned().without_parameters();
            // The mean of half floats stays in f32.
            let real = Statistic::Mean.result_dtype(call.input().dtype().arithmetic());
            (options.accuracy, options.keepdims, options.dtype) =
                (Accuracy::Compensated, true, Some(real));
            let mean = encoder.call("vkarray::mean", call.input().clone(), &options, None)?;
            let about_mean = statistic.deviations(call).and_input(real).constant("RECENTRE", true);
            let accumulator = about_mean.constant("COMPENSATED", true);
            let (elements, output) = (Elements::of(call), call.output());
            elements.reduce(&accumulator, Some(&mean.into()), Some(output), encoder).map(drop)
        })
}
