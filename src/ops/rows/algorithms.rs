//! The algorithms that every row map gets.

use super::tuning::*;
use crate::extend::{
    Algorithm, Autodiff, Call, Encoder, Geometry, Guarantees, Reason, RowMap, Score, Suitability,
    Variant, Walk,
};
use crate::ops::reduce::usual_walk;
use crate::ops::{NAMESPACE, kernel_shape::KernelShape};
use crate::{Error, Registry, Result};
use std::sync::Arc;

type Select = dyn Fn(&Call<'_>) -> Result<RowMap, Reason> + Send + Sync;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// The row stays in its team's registers.
    Held(KernelShape),
    /// The team reads it again, from a cache.
    Reread(KernelShape),
    /// A reduction, and then a map.
    Separate,
}

struct Skeleton {
    name: String,
    way: Way,
    select: Arc<Select>,
}

/// Registers every built-in way of reducing and mapping rows for `operation`, around what `select` gives for a call.
/// The rows lie along the call's axes, and the result has the shape of its first input. The accumulator says
/// which parameters and optional inputs are [honoured](crate::extend::Accumulator::honours).
///
/// # Errors
/// [`Error::UnknownOperation`] or [`Error::DuplicateName`].
pub fn add_row_map(
    registry: &mut Registry,
    operation: &str,
    select: impl Fn(&Call<'_>) -> Result<RowMap, Reason> + Send + Sync + 'static,
) -> Result<()> {
    let select: Arc<Select> = Arc::new(select);
    let in_one_kernel = KernelShape::BOTH.into_iter().flat_map(|shape| {
        [(shape.name("reread"), Way::Reread(shape)), (shape.name("held"), Way::Held(shape))]
    });
    for (name, way) in [("separate".to_owned(), Way::Separate)].into_iter().chain(in_one_kernel) {
        let skeleton = Skeleton { name, way, select: select.clone() };
        registry.in_namespace(NAMESPACE, |registry| registry.add_algorithm(operation, skeleton))?;
    }
    Ok(())
}

/// The quads of a row.
fn steps(Geometry { reduced, reduced_axis, .. }: Geometry) -> usize {
    let columns = reduced_axis.extent.max(1);
    reduced / columns * columns.div_ceil(4)
}

impl Way {
    fn fit(self, call: &Call<'_>) -> Suitability {
        let geometry @ Geometry { outputs, reduced, reduced_axis, .. } = call.geometry();
        let (Self::Held(shape) | Self::Reread(shape)) = self else { return Ok(Score::Okay) };
        let largest_team = WIDE_GROUP.min(call.device().max_group_size() as usize);
        let fits = match self {
            Self::Held(KernelShape::Wide) => steps(geometry) <= BLOCK * largest_team,
            Self::Held(KernelShape::Narrow) => steps(geometry) <= BLOCK,
            _ => reduced <= if shape == KernelShape::Wide { MAX_WIDE_ROW } else { MAX_NARROW_ROW },
        };
        // Along columns, neighbours in memory belong to different rows, so only a reduction of its own reads them well.
        let is_compact =
            reduced <= MAX_SCATTERED_ROW || reduced_axis.stride <= geometry.kept_axis.stride;
        let score = match self {
            _ if !is_compact || (reduced > MAX_LONE_ROW && outputs < BUSY_ROWS) => Score::Bad,
            Self::Held(_) => Score::VeryGood,
            _ => Score::Good,
        };
        call.validate().require(fits, "the rows are too long").score(shape.grade(call, score))
    }

    /// None for separate dispatches.
    fn walk(self, geometry: Geometry) -> Option<Walk> {
        let (Self::Held(shape) | Self::Reread(shape)) = self else { return None };
        let steps = steps(geometry).max(1);
        let walk = match shape {
            KernelShape::Wide => Walk::new(WIDE_GROUP as u32)
                .team(steps.div_ceil(BLOCK).next_power_of_two().min(WIDE_GROUP) as u32),
            KernelShape::Narrow => Walk::new(NARROW_GROUP as u32).rounds(
                (NARROW_STEPS / steps).min(geometry.outputs / (NARROW_GROUP * NARROW_GROUPS)),
            ),
        };
        Some(walk.block(steps.min(BLOCK) as u32).holding(matches!(self, Self::Held(_))))
    }
}

impl Skeleton {
    /// What the call's row map promises, if the device can run it.
    fn promise(&self, call: &Call<'_>) -> Result<Guarantees, Reason> {
        call.shared_guarantees(Arc::as_ptr(&self.select).addr(), || {
            let rows = (self.select)(call)?;
            rows.accumulator().needs().check(call.device())?;
            Ok(of_any_walk()
                .accuracy(rows.accumulator().accuracy())
                .honours(rows.accumulator().honoured()))
        })
    }
}

impl Algorithm for Skeleton {
    fn name(&self) -> &str {
        &self.name
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        self.promise(call).and_then(|_| self.way.fit(call))
    }

    fn top_score(&self) -> Score {
        Score::VeryGood
    }

    fn guarantees(&self, call: &Call<'_>) -> Guarantees {
        self.promise(call).unwrap_or_else(|_| of_any_walk())
    }

    fn variants(&self, _: &Call<'_>) -> Vec<Variant> {
        if let Way::Reread(shape) = self.way { shape.variants() } else { vec![Variant::default()] }
    }

    fn digest(&self, call: &Call<'_>) -> u64 {
        (self.select)(call).map_or(0, |rows| rows.accumulator().digest())
    }

    fn may_rehearse(&self) -> bool {
        true
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let refused = |reason: Reason| Error::AlgorithmFailed {
            name: self.name.clone(),
            cause: reason.to_string(),
        };
        let rows = (self.select)(call).map_err(refused)?;
        match self.way.walk(call.geometry()) {
            Some(walk) if encoder.try_map_rows(call, &rows, walk)? => Ok(()),
            _ => encoder.map_rows_separately(call, &rows, usual_walk(call)),
        }
    }
}

fn of_any_walk() -> Guarantees {
    Guarantees::default().autodiff(Autodiff::Both).takes_expressions()
}
