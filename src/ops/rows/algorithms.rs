//! The algorithms that every row map gets.

use super::tuning::*;
use crate::extend::{
    Accumulator, Call, Encoder, KernelShape, Operand, Options, Reason, RowMap, Score, Suitability,
    Variant, Walk,
};
use crate::launch::{Epilogue, Geometry, RowPlan};
use crate::ops::common::quads;
use crate::ops::reduce::{each_result, usual_walk};
use crate::ops::skeleton::{Way, Work, fusing};
use crate::registry::Inputs;
use crate::{Error, Registry, Result};
use std::sync::Arc;

/// Where a row is kept between its reduction and its map.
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
    let ways =
        [("separate", Keeping::Separate), ("reread", Keeping::Reread), ("held", Keeping::Held)];
    let select = Box::new(select);
    let promised = fusing().takes_epilogue();
    Work { select, accumulator: RowMap::accumulator, levels: &[], promised }
        .register(registry, operation, &ways)?;
    Arc::make_mut(&mut registry.entry_mut(operation)?.signature).notes.maps_rows = true;
    Ok(())
}

impl Way<RowMap> for Keeping {
    fn has_shapes(self) -> bool {
        self != Self::Separate
    }

    fn fit(self, call: &Call<'_>, _: &Work<RowMap>) -> Suitability {
        self.suitability(call)
    }

    fn variants(self, call: &Call<'_>) -> Vec<Variant> {
        match self {
            Self::Reread => KernelShape::of(call).variants(),
            _ => vec![Variant::default()],
        }
    }

    fn record(self, call: &Call<'_>, rows: RowMap, encoder: &mut Encoder<'_>) -> Result<()> {
        if self != Self::Separate
            && encoder.try_map_rows(call, &rows, walk(call).holding(self == Self::Held))?
        {
            return Ok(());
        }
        reduce_then_map(call, &rows, encoder)
    }
}

impl Keeping {
    fn suitability(self, call: &Call<'_>) -> Suitability {
        let Geometry { outputs, reduced, kept_axis, reduced_axis, .. } = call.geometry();
        let (shape, steps) = (KernelShape::of(call), quads(reduced, reduced_axis.extent));
        let largest_team = WIDE_GROUP.min(call.device().max_group_size() as usize);
        let fits = match (self, shape) {
            (Self::Separate, _) => return Ok(Score::Okay),
            (Self::Held, KernelShape::Wide) => steps <= BLOCK * largest_team,
            (Self::Held, KernelShape::Narrow) => steps <= BLOCK,
            (Self::Reread, KernelShape::Wide) => reduced <= MAX_WIDE_ROW,
            (Self::Reread, KernelShape::Narrow) => reduced <= MAX_NARROW_ROW,
        };
        // Along columns, neighbours in memory belong to different rows, so only a reduction of its own reads them well; unless a
        // CPU has them all in a cache.
        let spread = reduced.saturating_mul(1 << reduced_axis.stride.max(1).trailing_zeros());
        let is_cached = shape == KernelShape::Narrow
            && outputs.saturating_mul(reduced) <= MAX_CACHED
            && spread <= MAX_CACHED_SPREAD;
        let is_compact =
            is_cached || reduced <= MAX_SCATTERED_ROW || reduced_axis.stride <= kept_axis.stride;
        let is_idle = shape == KernelShape::Wide && reduced > MAX_LONE_ROW && outputs < BUSY_ROWS;
        let score = match self {
            _ if !is_compact || is_idle => Score::Bad,
            Self::Held => Score::VeryGood,
            _ => Score::Good,
        };
        call.validate().require(fits, "the rows are too long").score(shape.grade(call, score))
    }
}

/// Computes `rows` in two steps, which works for rows of any length.
fn reduce_then_map(call: &Call<'_>, rows: &RowMap, encoder: &mut Encoder<'_>) -> Result<()> {
    let (axes, accumulator) = (call.options().axes, rows.accumulator());
    let planes = encoder.planes(&axes.reduce(call.output().shape(), false), accumulator)?;
    let walk = call.variant().apply(usual_walk(call));
    encoder.reduce_into(&rows.inputs, call.options(), accumulator, walk, &planes)?;
    let with_axes = |plane: Operand| plane.with_layout(plane.layout.with_axes(axes)).into();
    let results: Vec<_> = each_result(&planes, accumulator)?.into_iter().map(with_axes).collect();
    encoder.map_into(rows.mapped(&results)?, call.output())
}

/// The walk of a kernel that both reduces and maps each row.
fn walk(call: &Call<'_>) -> Walk {
    let Geometry { outputs, reduced, reduced_axis, .. } = call.geometry();
    let steps = quads(reduced, reduced_axis.extent).max(1);
    let walk = match KernelShape::of(call) {
        KernelShape::Wide => Walk::new(WIDE_GROUP as u32)
            .team(steps.div_ceil(BLOCK).next_power_of_two().min(WIDE_GROUP) as u32),
        KernelShape::Narrow => Walk::new(NARROW_GROUP as u32)
            .rounds((NARROW_STEPS / steps).min(outputs / (NARROW_GROUP * NARROW_GROUPS))),
    };
    walk.block(steps.min(BLOCK) as u32)
}

impl Encoder<'_> {
    /// Computes `rows` along the call's axes into its output, in one kernel. A team of the walk takes each row.
    ///
    /// It records nothing and gives false if a row is too long for that, or spans more than a binding; or if the
    /// kernel would bind or compute too much.
    ///
    /// # Errors
    /// The shapes do not go together, or the kernel cannot be built.
    pub fn try_map_rows(&mut self, call: &Call<'_>, rows: &RowMap, walk: Walk) -> Result<bool> {
        let output = call.output();
        if output.layout.is_empty() {
            return Ok(true);
        }
        let (walk, detour) =
            (call.variant().apply(walk), self.detour(call, output.dtype(), false)?);
        if !self.map_rows_into(call.options(), rows, walk, detour.as_ref().unwrap_or(output))? {
            return Ok(false);
        }
        self.end_detour(call, detour).map(|()| true)
    }

    /// Runs the reduction of `call` and an `epilogue` that maps its rows as one kernel, or fails if two would do better.
    pub(in crate::ops) fn map_rows_with(
        &mut self,
        call: &Call<'_>,
        accumulator: Accumulator,
        inputs: Inputs,
        epilogue: &Epilogue,
    ) -> Result<()> {
        let (map, output) = (epilogue.clone(), &epilogue.outputs[0]);
        let rows = RowMap::new(accumulator, inputs, move |results| map.of(results));
        let suits =
            |keeping: &Keeping| keeping.suitability(call).is_ok_and(|score| score > Score::Okay);
        let best = [Keeping::Held, Keeping::Reread].into_iter().find(suits);
        match best.map(|keeping| walk(call).holding(keeping == Keeping::Held)) {
            Some(walk) if self.map_rows_into(call.options(), &rows, walk, output)? => {
                self.note_filled(call.output());
                Ok(())
            }
            _ => Err(Error::invalid("an epilogue", "its rows do not suit one kernel")),
        }
    }

    /// [`Self::try_map_rows`] into any `output`.
    fn map_rows_into(
        &mut self,
        options: &Options,
        rows: &RowMap,
        walk: Walk,
        output: &Operand,
    ) -> Result<bool> {
        let finishing =
            output.epilogue()?.map(|own| (own.outputs[0].clone(), rows.followed_by(own)));
        let (target, rows) =
            finishing.as_ref().map_or((output, rows), |(target, rows)| (target, rows));
        let plan =
            RowPlan::new(rows, (options.axes, options.skip_nan), walk, target, self.device())?;
        let Some(plan) = plan else { return Ok(false) };
        self.skeleton(&[output], |launcher, commands| plan.record(launcher, commands))
            .map(|()| true)
    }
}
