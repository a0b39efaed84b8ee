//! The algorithms that every scan gets: a strategy for each way that its lines lie in memory, and one pass for a GPU.

use super::plan::{self, Strategy};
use super::tuning::MIN_PART;
use crate::dispatch::Encoder;
use crate::error::Result;
use crate::launch::{Accumulator, Accuracy, KernelShape, Variant};
use crate::ops::skeleton::{Way, Work, fusing};
use crate::registry::{Call, Guarantees, Reason, Registry, Score, Suitability};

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
    register(registry, operation, &[], select)
}

/// [`add_scan`] for a `select` that also has an accumulator for each of `levels`.
pub(super) fn register(
    registry: &mut Registry,
    operation: &str,
    levels: &'static [Accuracy],
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let ways =
        [("rows", Strategy::Rows), ("columns", Strategy::Columns), ("parts", Strategy::Parts)];
    Work::of(levels, promised(), select).register(registry, operation, &ways)
}

/// Registers `one-pass`, in which a GPU scans a long line. It takes the calls whose accumulator has
/// `restore`, as `<vkarray/scans.glsl>` describes.
pub(super) fn register_one_pass(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<Accumulator, Reason> + Send + Sync + 'static,
) -> Result<()> {
    Work::of(&[], promised(), select).register(registry, operation, &[("one-pass", OnePass)])
}

fn promised() -> Guarantees {
    fusing().honours(&["exclusive", "reverse"])
}

impl Way<Accumulator> for Strategy {
    fn has_shapes(self) -> bool {
        true
    }

    fn fit(self, call: &Call<'_>, _: &Work<Accumulator>) -> Suitability {
        let (geometry, shape) = (call.geometry(), KernelShape::of(call));
        call.validate()
            .require(self != Self::Columns || geometry.outputs > 1, "there is at most one line")
            .require(
                self != Self::Parts || geometry.reduced > 4 * MIN_PART,
                "a line is shorter than a part",
            )
            .score(shape.grade(
                call,
                if self == Self::of(shape, geometry) { Score::VeryGood } else { Score::Bad },
            ))
    }

    fn variants(self, call: &Call<'_>) -> Vec<Variant> {
        KernelShape::of(call).variants()
    }

    fn record(
        self,
        call: &Call<'_>,
        accumulator: Accumulator,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        encoder.scan(call, &accumulator, self.walk(KernelShape::of(call), call.geometry()))
    }
}

#[derive(Clone, Copy)]
struct OnePass;

impl Way<Accumulator> for OnePass {
    fn has_shapes(self) -> bool {
        false
    }

    fn top_score(self) -> Score {
        Score::Excellent
    }

    fn fit(self, call: &Call<'_>, work: &Work<Accumulator>) -> Suitability {
        let geometry = call.geometry();
        if geometry.reduced <= plan::ONE_PASS_PART {
            return Err(Reason::new("a workgroup takes a whole line"));
        }
        let is_best = Strategy::of(KernelShape::Wide, geometry) == Strategy::Parts;
        call.validate()
            .require(
                (work.select)(call)?.is_restorable(),
                "its result depends on the order of merging",
            )
            .score(
                KernelShape::Wide.grade(call, if is_best { Score::Excellent } else { Score::Bad }),
            )
    }

    fn record(
        self,
        call: &Call<'_>,
        accumulator: Accumulator,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        encoder.scan(call, &accumulator, plan::one_pass())
    }
}
