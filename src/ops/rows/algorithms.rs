//! The algorithms that every row map gets.

use super::tuning::*;
use crate::extend::{Call, Encoder, Reason, RowMap, Score, Suitability, Variant, Walk};
use crate::launch::Geometry;
use crate::launch::KernelShape;
use crate::ops::reduce::usual_walk;
use crate::ops::skeleton::{Way, Work, fusing};
use crate::{Registry, Result};

#[derive(Clone, Copy, PartialEq)]
enum Keeping {
    /// The row stays in its team's registers.
    Held,
    /// The team reads the row again, from a cache.
    Reread,
    /// A reduction, and then a map.
    Separate,
}

/// Registers every built-in way of reducing and mapping rows for `operation`, around what `select` gives for a call.
/// The rows lie along the call's axes, and the result has the shape of its first input. The accumulator says
/// which parameters and optional inputs are [honoured](crate::extend::Accumulator::honours).
///
/// # Errors
/// [`Error::UnknownOperation`](crate::Error::UnknownOperation) or [`Error::DuplicateName`](crate::Error::DuplicateName).
pub fn add_row_map(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<RowMap, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let work = Work {
        select: Box::new(select),
        accumulator: RowMap::accumulator,
        levels: &[],
        promised: fusing(),
    };
    work.register(
        registry,
        operation,
        &[("separate", Keeping::Separate), ("reread", Keeping::Reread), ("held", Keeping::Held)],
    )
}

/// The quads of a row.
fn steps(Geometry { reduced, reduced_axis, .. }: Geometry) -> usize {
    let columns = reduced_axis.extent.max(1);
    reduced / columns * columns.div_ceil(4)
}

impl Way<RowMap> for Keeping {
    fn has_shapes(self) -> bool {
        self != Self::Separate
    }

    fn fit(self, call: &Call<'_>, _: &Work<RowMap>) -> Suitability {
        let (geometry @ Geometry { outputs, reduced, reduced_axis, .. }, shape) =
            (call.geometry(), KernelShape::of(call));
        let largest_team = WIDE_GROUP.min(call.device().max_group_size() as usize);
        let fits = match (self, shape) {
            (Self::Separate, _) => return Ok(Score::Okay),
            (Self::Held, KernelShape::Wide) => steps(geometry) <= BLOCK * largest_team,
            (Self::Held, KernelShape::Narrow) => steps(geometry) <= BLOCK,
            (Self::Reread, KernelShape::Wide) => reduced <= MAX_WIDE_ROW,
            (Self::Reread, KernelShape::Narrow) => reduced <= MAX_NARROW_ROW,
        };
        // Along columns, neighbours in memory belong to different rows, so only a reduction of its own reads them well.
        let is_compact =
            reduced <= MAX_SCATTERED_ROW || reduced_axis.stride <= geometry.kept_axis.stride;
        let score = match self {
            _ if !is_compact || (reduced > MAX_LONE_ROW && outputs < BUSY_ROWS) => Score::Bad,
            Self::Held => Score::VeryGood,
            _ => Score::Good,
        };
        call.validate().require(fits, "the rows are too long").score(shape.grade(call, score))
    }

    fn variants(self, call: &Call<'_>) -> Vec<Variant> {
        if self == Self::Reread {
            KernelShape::of(call).variants()
        } else {
            vec![Variant::default()]
        }
    }

    fn record(self, call: &Call<'_>, rows: RowMap, encoder: &mut Encoder<'_>) -> Result<()> {
        if self != Self::Separate
            && encoder.try_map_rows(call, &rows, walk(call).holding(self == Self::Held))?
        {
            return Ok(());
        }
        encoder.map_rows_separately(call, &rows, usual_walk(call))
    }
}

/// The walk of a kernel that both reduces and maps each row.
fn walk(call: &Call<'_>) -> Walk {
    let geometry = call.geometry();
    let steps = steps(geometry).max(1);
    let walk = match KernelShape::of(call) {
        KernelShape::Wide => Walk::new(WIDE_GROUP as u32)
            .team(steps.div_ceil(BLOCK).next_power_of_two().min(WIDE_GROUP) as u32),
        KernelShape::Narrow => Walk::new(NARROW_GROUP as u32)
            .rounds((NARROW_STEPS / steps).min(geometry.outputs / (NARROW_GROUP * NARROW_GROUPS))),
    };
    walk.block(steps.min(BLOCK) as u32)
}
