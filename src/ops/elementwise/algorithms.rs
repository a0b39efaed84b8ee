//! The elementwise algorithms. They share one skeleton, which the launcher specialises to the operands: contiguous ones
//! collapse to a single axis that needs no index arithmetic, and scalars are read once into registers.

use super::repeated_row::RepeatedRow;
use super::scalar_steps::costly_scalar_steps;
use super::tuning;
use crate::dispatch::Encoder;
use crate::error::Result;
use crate::launch::{KernelShape, Operand, Variant, Walk, map_digest};
use crate::ops::common::{at_any_level, is_cpu};
use crate::ops::neighbours::is_sampling;
use crate::registry::{
    Algorithm, Call, Guarantees, Preparation, Reason, Registry, Score, Suitability,
};

#[derive(Clone, Copy, PartialEq)]
enum Map {
    /// Takes any layouts.
    Broadcast,
    /// Keeps an operand that repeats from row to row in registers.
    RowBroadcast,
    /// Every operand is dense in the output's shape or is a scalar, and at least one is a scalar. Costly steps that
    /// read only scalars are computed once, by a dispatch of their own.
    ScalarBroadcast,
    /// Every operand is a virtual array or a number, so one element is computed, and the result is virtual.
    Virtual,
    /// A CPU's vector takes several rows side by side. A `sample` then waits for the cache lines of all of them at once.
    RowsAbreast,
}

pub(super) fn register(registry: &mut Registry, operation: &str) -> Result<()> {
    let arity = registry.signature(operation)?.function().map(|function| function.arity());
    let all = [Map::Broadcast, Map::RowBroadcast, Map::ScalarBroadcast, Map::Virtual];
    let useful = if arity == Some(1) { &[Map::Broadcast, Map::Virtual] } else { &all[..] };
    let of_expressions = arity.is_none().then_some(&Map::RowsAbreast);
    useful.iter().chain(of_expressions).try_for_each(|&map| registry.add_algorithm(operation, map))
}

impl Algorithm for Map {
    fn name(&self) -> &str {
        ["broadcast", "row-broadcast", "scalar-broadcast", "virtual", "rows-abreast"]
            [*self as usize]
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        let (checks, shape) = (call.validate(), KernelShape::of(call));
        let graded = |score| shape.grade(call, score);
        let has_scalar = || call.operands().iter().any(Operand::is_scalar);
        match self {
            Self::Broadcast if checks.contiguous().holds() => Ok(graded(Score::VeryGood)),
            Self::Broadcast => Ok(graded(Score::Okay)),
            Self::RowBroadcast => {
                let row = RepeatedRow::of(call)
                    .ok_or(Reason::new("no operand repeats from row to row"))?;
                let pays = tuning::holding_pays(shape, row, call.output().layout().len());
                Ok(graded(if pays { Score::Okay } else { Score::NotGood }))
            }
            Self::ScalarBroadcast => checks
                .require(has_scalar(), "no operand is a scalar or virtual")
                .contiguous_except(Operand::is_scalar)
                .score(graded(Score::VeryGood)),
            Self::Virtual => checks
                .each_operand(Operand::is_virtual, "is not virtual")
                .require(!call.has_output(), "the caller's output is dense")
                .score(Score::Excellent),
            Self::RowsAbreast => {
                let pays = is_cpu(call)
                    && tuning::is_far_from_caches(call.input())
                    && is_sampling(call.input());
                Ok(if pays { Score::Good } else { Score::Terrible })
            }
        }
    }

    fn top_score(&self) -> Score {
        match self {
            Self::RowBroadcast => Score::Okay,
            Self::RowsAbreast => Score::Good,
            Self::Broadcast | Self::ScalarBroadcast => Score::VeryGood,
            Self::Virtual => Score::Excellent,
        }
    }

    fn guarantees(&self, _: &Call<'_>) -> Guarantees {
        Guarantees { only_maps: true, ..at_any_level() }
    }

    fn named_variants(&self) -> Vec<Variant> {
        if matches!(self, Self::Virtual | Self::RowsAbreast) {
            vec![Variant::default()]
        } else {
            KernelShape::both().into()
        }
    }

    fn variants(&self, call: &Call<'_>) -> Vec<Variant> {
        match self {
            Self::RowsAbreast => Vec::from_iter(is_sampling(call.input()).then(Variant::default)),
            _ => KernelShape::of(call).variants(),
        }
    }

    fn digest(&self, _: &Call<'_>) -> u64 {
        map_digest()
    }

    fn may_rehearse(&self) -> bool {
        true
    }

    fn prepare(&self, preparation: &mut Preparation<'_, '_>) -> Result<()> {
        let is_virtual = *self == Self::Virtual;
        if is_virtual { preparation.virtual_output() } else { preparation.dense_output() }
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let (shape, elements) = (KernelShape::of(call), call.output().layout().len());
        let walk = match self {
            Self::Virtual => Walk::new(1),
            Self::RowsAbreast => tuning::rows_abreast(call.output().shape()),
            Self::RowBroadcast => tuning::bands(shape, elements),
            Self::Broadcast | Self::ScalarBroadcast => tuning::walk(shape, elements),
        };
        let min_cost = tuning::min_hoisted_cost(shape, elements);
        if *self == Self::ScalarBroadcast
            && let Some(hoisted) = costly_scalar_steps(call.input(), min_cost)
        {
            let rest = encoder.store_steps(call.input(), &hoisted)?;
            return encoder.map_input(&rest, call.output(), call.variant().apply(walk));
        }
        encoder.map(call, walk)
    }
}
