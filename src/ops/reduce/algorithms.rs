//! The algorithms that every accumulator gets: each strategy in both kernel shapes, bands of rows, a
//! tree of subgroups, and one for virtual input.

use super::plan::{self, Strategy};
use super::tuning;
use crate::extend::{
    Accumulator, Algorithm, Autodiff, Call, Direction, Encoder, Feature, Geometry, Guarantees,
    Operand, Preparation, Reason, Score, Suitability, Variant, Walk,
};
use crate::ops::{NAMESPACE, common::is_cpu, kernel_shape::KernelShape};
use crate::{Error, Registry, Result};
use std::sync::Arc;

/// Rows much longer than [`tuning::SHORT_ROW`] are still right, but hopelessly uncoalesced.
const LONGEST_SHORT_ROW: usize = 4 * tuning::SHORT_ROW;
/// A dense output of a virtual input is computed an element per invocation.
const VIRTUAL_GROUP: u32 = 64;

pub(super) type Select = dyn Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Plain(Strategy, KernelShape),
    /// For a CPU: a workgroup reads a band of rows from left to right.
    Bands,
    /// For a GPU: the best strategy's wide walk, whose teams merge by shuffles.
    SubgroupTree,
    Virtual,
}

struct Skeleton {
    name: String,
    way: Way,
    select: Arc<Select>,
    /// Whether it is one of several families, each for its own accuracy.
    prefixed: bool,
}

/// Registers every built-in way of walking a reduction for `operation`, around the accumulator that
/// `select` gives for a call. They take masks and groups too.
///
/// # Errors
/// [`Error::UnknownOperation`] or [`Error::DuplicateName`].
pub fn add_accumulator(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    add_prefixed_accumulator(registry, operation, "", select)
}

/// The same for a further accumulator of one operation, such as a more accurate one. Its algorithms'
/// names start with `prefix`.
///
/// # Errors
/// As for [`add_accumulator`].
pub fn add_prefixed_accumulator(
    registry: &mut Registry,
    operation: &str,
    prefix: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let select: Arc<Select> = Arc::new(select);
    super::grouped::register(registry, operation, prefix, &select)?;
    add_walks(registry, operation, prefix, &select)
}

/// Those that take no groups.
pub(super) fn add_walks(
    registry: &mut Registry,
    operation: &str,
    prefix: &str,
    select: &Arc<Select>,
) -> Result<()> {
    let mut add = |name: &str, way| {
        let (name, select) = (format!("{prefix}{name}"), select.clone());
        let skeleton = Skeleton { name, way, select, prefixed: !prefix.is_empty() };
        // So that a walk which a later release adds yields to the operation's own algorithms.
        registry.in_namespace(NAMESPACE, |registry| registry.add_algorithm(operation, skeleton))
    };
    // First, so that a call which a later one suits better never has to ask it.
    add("subgroup-tree", Way::SubgroupTree)?;
    let strategies = [
        ("strided", Strategy::Strided),
        ("whole", Strategy::Whole),
        ("long-rows", Strategy::LongRows),
        ("short-rows", Strategy::ShortRows),
        ("columns", Strategy::Columns),
        ("tall", Strategy::Tall),
    ];
    for (name, strategy) in strategies {
        for shape in KernelShape::BOTH {
            add(&shape.name(name), Way::Plain(strategy, shape))?;
        }
    }
    add("bands", Way::Bands)?;
    add("virtual", Way::Virtual)
}

impl Skeleton {
    fn setup(&self, call: &Call<'_>) -> Result<(Accumulator, Walk)> {
        let refused = |reason: Reason| Error::AlgorithmFailed {
            name: self.name.clone(),
            cause: reason.to_string(),
        };
        Ok(((self.select)(call).map_err(refused)?, self.way.walk(call)))
    }

    fn promise(&self, call: &Call<'_>) -> Result<Guarantees, Reason> {
        promise(&self.select, call)
    }
}

/// What the call's accumulator promises, if the device can run it. All its walks agree on that.
pub(super) fn promise(select: &Arc<Select>, call: &Call<'_>) -> Result<Guarantees, Reason> {
    call.shared_guarantees(Arc::as_ptr(select).addr(), || {
        let accumulator = select(call)?;

        accumulator.needs().check(call.device())?;
        let promised =
            of_any_walk().accuracy(accumulator.accuracy()).honours(accumulator.honoured());
        Ok(if accumulator.is_weighted() { promised.takes_weights() } else { promised })
    })
}

impl Way {
    fn walk(self, call: &Call<'_>) -> Walk {
        let geometry = || call.geometry();
        match self {
            Self::Plain(strategy, shape) => strategy.walk(shape, geometry()),
            Self::Bands => plan::bands(geometry()),
            Self::SubgroupTree => {
                Strategy::of(geometry()).walk(KernelShape::Wide, geometry()).shuffling(true)
            }
            Self::Virtual => virtual_walk(),
        }
    }

    fn shape(self) -> Option<KernelShape> {
        match self {
            Self::Plain(_, shape) => Some(shape),
            Self::Bands => Some(KernelShape::Narrow),
            Self::SubgroupTree => Some(KernelShape::Wide),
            Self::Virtual => None,
        }
    }

    fn fit(self, call: &Call<'_>) -> Suitability {
        match self {
            Self::Plain(strategy, shape) => Ok(shape.grade(call, Self::fit_plain(strategy, call)?)),
            Self::Bands => {
                let Geometry { kept_axis, reduced, .. } = call.geometry();
                let is_wide = kept_axis.stride == 1 && kept_axis.extent > tuning::VECTOR_OF_QUADS;
                let stored = call.operands().iter().filter(|operand| !operand.is_scalar());
                let widest = stored.map(|operand| operand.dtype().size()).max();
                let pays = plan::bands_pay(call.geometry(), widest.unwrap_or(0));
                let score = if pays { Score::VeryGood } else { Score::NotGood };
                call.validate()
                    .require(is_wide && reduced > 1, "it takes the columns of a wide matrix")
                    .score(KernelShape::Narrow.grade(call, score))
            }
            // Below the tree in shared memory, until a profile finds it faster.
            Self::SubgroupTree => call
                .validate()
                .require(
                    call.device().has(Feature::SubgroupShuffle),
                    "the device has no subgroup-shuffle",
                )
                .require(self.walk(call).has_teams(), "each output has only one invocation")
                .score(KernelShape::Wide.grade(call, Score::Good)),
            Self::Virtual => call
                .validate()
                .each_operand(Operand::is_virtual, "is not virtual")
                .score(Score::Excellent),
        }
    }

    fn fit_plain(strategy: Strategy, call: &Call<'_>) -> Suitability {
        let geometry = call.geometry();
        let refuse = |reason| Err(Reason::new(reason));
        match strategy {
            Strategy::Whole if geometry.outputs != 1 => {
                return refuse("there is not exactly one output");
            }
            Strategy::LongRows if geometry.reduced <= 1 => {
                return refuse("there are no rows to reduce");
            }
            Strategy::ShortRows if geometry.reduced > LONGEST_SHORT_ROW => {
                return refuse("the rows are too long");
            }
            Strategy::Columns if geometry.outputs <= 1 => {
                return refuse("there is at most one output");
            }
            Strategy::Tall if geometry.outputs > tuning::FEW_OUTPUTS => {
                return refuse("there are too many outputs");
            }
            _ => {}
        }
        Ok(match strategy {
            _ if strategy == Strategy::of(geometry) => Score::VeryGood,
            Strategy::Strided => Score::Okay,
            _ => Score::Bad,
        })
    }
}

impl Algorithm for Skeleton {
    fn name(&self) -> &str {
        &self.name
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        let score = self.way.fit(call).and_then(|score| self.promise(call).map(|_| score))?;
        // Such states are too large for an invocation to hold a span of them.
        let is_crowded = self.way == Way::Bands && (self.select)(call)?.has_ledger();
        Ok(if is_crowded { score.min(Score::NotGood) } else { score })
    }

    fn top_score(&self) -> Score {
        match self.way {
            Way::Virtual => Score::Excellent,
            Way::SubgroupTree => Score::Good,
            _ => Score::VeryGood,
        }
    }

    fn guarantees(&self, call: &Call<'_>) -> Guarantees {
        self.way.fit(call).and_then(|_| self.promise(call)).unwrap_or_else(|_| of_any_walk())
    }

    /// The same walk with more accuracy than was asked is never faster.
    fn variants(&self, call: &Call<'_>) -> Vec<Variant> {
        let excessive = self.prefixed
            && self.promise(call).is_ok_and(|promised| promised.level() > call.options().accuracy);
        self.way.shape().filter(|_| !excessive).map(KernelShape::variants).unwrap_or_default()
    }

    fn digest(&self, call: &Call<'_>) -> u64 {
        (self.select)(call).map_or(0, |accumulator| accumulator.digest())
    }

    fn may_rehearse(&self) -> bool {
        true
    }

    fn prepare(&self, preparation: &mut Preparation<'_, '_>) -> Result<()> {
        let call = preparation.call();
        let all_alike = self.way == Way::Virtual
            && call.options().mean.is_none()
            && self.setup(call)?.0.result_count() == 1;
        if all_alike { preparation.virtual_output() } else { preparation.dense_output() }
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let (accumulator, walk) = self.setup(call)?;
        encoder.share_out_results(call, &accumulator, |encoder, call| {
            encoder.reduce(call, &accumulator, walk)
        })
    }
}

/// The walk that the scores would choose for a reduction of the call's first input.
pub(in crate::ops) fn usual_walk(call: &Call<'_>) -> Walk {
    let shape = if is_cpu(call) { KernelShape::Narrow } else { KernelShape::Wide };
    let in_bands = Way::Bands.fit(call) == Ok(Score::VeryGood);
    if in_bands { Way::Bands } else { Way::Plain(Strategy::of(call.geometry()), shape) }.walk(call)
}

pub(super) fn virtual_walk() -> Walk {
    Walk::new(VIRTUAL_GROUP).direction(Direction::Repeat)
}

pub(super) fn of_any_walk() -> Guarantees {
    Guarantees::default().autodiff(Autodiff::Both).takes_expressions().takes_mask()
}
