//! The algorithms that every accumulator gets: a strategy for each way that elements lie in memory, bands of rows, a
//! tree of subgroups, and one for virtual input.

use super::plan::{self, Strategy};
use super::{GIVEN_MEAN, grouped, tuning};
use crate::device::Feature;
use crate::dispatch::Encoder;
use crate::error::Result;
use crate::launch::{
    Accumulator, Accuracy, Direction, Geometry, Input, KernelShape, Operand, Variant, Walk,
};
use crate::ops::skeleton::{Way, Work, fusing};
use crate::registry::{Call, Reason, Registry, Score, Suitability};
use std::sync::Arc;

/// Rows much longer than [`tuning::SHORT_ROW`] are still right, but hopelessly uncoalesced.
const LONGEST_SHORT_ROW: usize = 4 * tuning::SHORT_ROW;
/// A dense output of a virtual input is computed an element per invocation.
const VIRTUAL_GROUP: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
enum Walker {
    Plain(Strategy),
    /// For a CPU: a workgroup reads a band of rows from left to right.
    Bands,
    /// For a GPU: the best strategy's wide walk, whose teams merge by shuffles.
    SubgroupTree,
    Virtual,
}

/// The dispatcher asks the last first, and so `subgroup-tree` only if nothing else suits the call well.
const WALKERS: [(&str, Walker); 9] = [
    ("subgroup-tree", Walker::SubgroupTree),
    ("strided", Walker::Plain(Strategy::Strided)),
    ("whole", Walker::Plain(Strategy::Whole)),
    ("long-rows", Walker::Plain(Strategy::LongRows)),
    ("short-rows", Walker::Plain(Strategy::ShortRows)),
    ("columns", Walker::Plain(Strategy::Columns)),
    ("tall", Walker::Plain(Strategy::Tall)),
    ("bands", Walker::Bands),
    ("virtual", Walker::Virtual),
];

/// Registers every built-in way of walking a reduction for `operation`, around the accumulator that
/// `select` gives for a call. They take masks and groups too.
///
/// # Errors
/// [`Error::UnknownOperation`](crate::Error::UnknownOperation) or [`Error::DuplicateName`](crate::Error::DuplicateName).
pub fn add_accumulator(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let select = Arc::new(select);
    let for_groups = select.clone();
    grouped::register(registry, operation, &[], move |call| for_groups(call))?;
    register(registry, operation, &[], move |call| select(call))
}

/// Registers the ways that take no groups. `select` also has an accumulator for each of `levels`.
pub(super) fn register(
    registry: &mut Registry,
    operation: &str,
    levels: &'static [Accuracy],
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    Work::of(levels, fusing().takes_mask(), select).register(registry, operation, &WALKERS)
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
            Self::Plain(strategy) => {
                Ok(KernelShape::of(call).grade(call, fit_plain(strategy, call)?))
            }
            Self::Bands => {
                let score = fit_bands(call)?;
                // Ledgers are too large for an invocation to hold a span of them.
                Ok(if score > Score::NotGood && (work.select)(call)?.has_ledger() {
                    Score::NotGood
                } else {
                    score
                })
            }
            // It scores below the tree in shared memory, until a profile finds it faster.
            Self::SubgroupTree => call
                .validate()
                .require(
                    call.device().has(Feature::SubgroupShuffle),
                    "the device has no subgroup-shuffle",
                )
                .require(self.walk(call).has_teams(), "each output has only one invocation")
                .score(KernelShape::Wide.grade(call, Score::Good)),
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
            Self::SubgroupTree => KernelShape::Wide.variants(),
            Self::Virtual => Vec::new(),
        }
    }

    fn stores_once(self, call: &Call<'_>, work: &Work<Accumulator>) -> bool {
        self == Self::Virtual
            && mean_apart(call).is_none()
            && (work.select)(call).is_ok_and(|accumulator| accumulator.result_count() == 1)
    }

    fn record(
        self,
        call: &Call<'_>,
        accumulator: Accumulator,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let walk = self.walk(call);
        encoder.share_out_results(call, &accumulator, |encoder, call| {
            encoder.reduce(call, &accumulator, walk)
        })
    }
}

impl Walker {
    fn walk(self, call: &Call<'_>) -> Walk {
        let geometry = || call.geometry();
        match self {
            Self::Plain(strategy) => strategy.walk(KernelShape::of(call), geometry()),
            Self::Bands => plan::bands(geometry()),
            Self::SubgroupTree => {
                Strategy::of(geometry()).walk(KernelShape::Wide, geometry()).shuffling(true)
            }
            Self::Virtual => virtual_walk(),
        }
    }
}

/// A given mean that no walk reads, because the exact level takes it only when it settles each output.
fn mean_apart<'c>(call: &'c Call<'_>) -> Option<&'c Input> {
    call.named(GIVEN_MEAN).filter(|_| call.variant().level == Some(Accuracy::Exact))
}

fn fit_bands(call: &Call<'_>) -> Suitability {
    let geometry @ Geometry { kept_axis, reduced, .. } = call.geometry();
    let is_wide = kept_axis.stride == 1 && kept_axis.extent > tuning::VECTOR_OF_QUADS;
    let stored = call.operands().iter().filter(|operand| !operand.is_scalar());
    let widest = stored.map(|operand| operand.dtype().size()).max();
    let score = if plan::bands_pay(geometry, widest.unwrap_or(0)) {
        Score::VeryGood
    } else {
        Score::NotGood
    };
    call.validate()
        .require(is_wide && reduced > 1, "it takes the columns of a wide matrix")
        .score(KernelShape::Narrow.grade(call, score))
}

fn fit_plain(strategy: Strategy, call: &Call<'_>) -> Suitability {
    let geometry @ Geometry { outputs, reduced, .. } = call.geometry();
    let refusal = match strategy {
        Strategy::Whole if outputs != 1 => "there is not exactly one output",
        Strategy::LongRows if reduced <= 1 => "there are no rows to reduce",
        Strategy::ShortRows if reduced > LONGEST_SHORT_ROW => "the rows are too long",
        Strategy::Columns if outputs <= 1 => "there is at most one output",
        Strategy::Tall if outputs > tuning::FEW_OUTPUTS => "there are too many outputs",
        _ if strategy == Strategy::of(geometry) => return Ok(Score::VeryGood),
        Strategy::Strided => return Ok(Score::Okay),
        _ => return Ok(Score::Bad),
    };
    Err(Reason::new(refusal))
}

/// The walk that the scores would choose for a reduction of the call's first input.
pub(in crate::ops) fn usual_walk(call: &Call<'_>) -> Walk {
    let geometry = call.geometry();
    if fit_bands(call) == Ok(Score::VeryGood) {
        return plan::bands(geometry);
    }
    Strategy::of(geometry).walk(KernelShape::usual(call.device()), geometry)
}

pub(super) fn virtual_walk() -> Walk {
    Walk::new(VIRTUAL_GROUP).direction(Direction::Repeat)
}
