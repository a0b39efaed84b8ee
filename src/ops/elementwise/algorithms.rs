//! The elementwise algorithms. All but `row-broadcast` share one skeleton, which the launcher
//! specialises to the operands: contiguous ones collapse to a single axis that needs no index
//! arithmetic, and scalars are read once into registers.

use super::repeated_row::RepeatedRow;
use super::tuning;
use crate::extend::{
    Algorithm, Autodiff, Call, Encoder, Guarantees, Kind, Operand, Preparation, Reason, Score,
    Suitability, Variant, Walk, map_digest,
};
use crate::ops::kernel_shape::KernelShape;
use crate::{Accuracy, Registry, Result};

#[derive(Clone, Copy, PartialEq)]
enum Accepts {
    /// Any layouts.
    Broadcast,
    /// An operand that repeats from row to row.
    RowBroadcast,
    /// Dense operands of the output's shape.
    Contiguous,
    /// Those, and at least one scalar.
    ScalarBroadcast,
    /// Nothing but virtual arrays and numbers: one element is computed, and the result is virtual.
    Virtual,
}

struct Map {
    name: String,
    accepts: Accepts,
    shape: KernelShape,
}

pub(super) fn register(registry: &mut Registry, operation: &str) -> Result<()> {
    let kinds = [
        ("broadcast", Accepts::Broadcast),
        ("row-broadcast", Accepts::RowBroadcast),
        ("contiguous", Accepts::Contiguous),
        ("scalar-broadcast", Accepts::ScalarBroadcast),
    ];
    let is_unary =
        matches!(registry.operation(operation)?.kind(), Kind::Function(f) if f.arity() == 1);
    for (name, accepts) in kinds {
        if is_unary && accepts == Accepts::RowBroadcast {
            continue;
        }
        for shape in KernelShape::BOTH {
            registry.add_algorithm(operation, Map { name: shape.name(name), accepts, shape })?;
        }
    }
    let (name, shape) = ("virtual".to_owned(), KernelShape::Narrow);
    registry.add_algorithm(operation, Map { name, accepts: Accepts::Virtual, shape })
}

impl Algorithm for Map {
    fn name(&self) -> &str {
        &self.name
    }

    fn suitability(&self, call: &Call<'_>) -> Suitability {
        let checks = call.validate();
        let graded = |score| self.shape.grade(call, score);
        match self.accepts {
            Accepts::Broadcast => checks.score(graded(Score::Okay)),
            Accepts::RowBroadcast => {
                let row = RepeatedRow::of(call)
                    .ok_or(Reason::new("no operand repeats from row to row"))?;
                let pays = tuning::holding_pays(self.shape, row, call.output().layout().len());
                checks.score(graded(if pays { Score::Okay } else { Score::NotGood }))
            }
            Accepts::Contiguous => checks.contiguous().score(graded(Score::VeryGood)),
            Accepts::ScalarBroadcast => checks
                .require(
                    call.operands().iter().any(Operand::is_scalar),
                    "no operand is a scalar or virtual",
                )
                .contiguous_except(Operand::is_scalar)
                .score(graded(Score::VeryGood)),
            Accepts::Virtual => checks
                .each_operand(Operand::is_virtual, "is not virtual")
                .require(!call.has_output(), "the caller's output is dense")
                .score(Score::Excellent),
        }
    }

    fn top_score(&self) -> Score {
        match self.accepts {
            Accepts::Broadcast | Accepts::RowBroadcast => Score::Okay,
            Accepts::Contiguous | Accepts::ScalarBroadcast => Score::VeryGood,
            Accepts::Virtual => Score::Excellent,
        }
    }

    /// The levels are about accumulating, and there is none here.
    fn guarantees(&self, _: &Call<'_>) -> Guarantees {
        Guarantees::default().accuracy(Accuracy::Exact).autodiff(Autodiff::Both).takes_expressions()
    }

    fn variants(&self, _: &Call<'_>) -> Vec<Variant> {
        self.shape.variants()
    }

    fn digest(&self, _: &Call<'_>) -> u64 {
        map_digest()
    }

    fn may_rehearse(&self) -> bool {
        true
    }

    fn prepare(&self, preparation: &mut Preparation<'_, '_>) -> Result<()> {
        match self.accepts {
            Accepts::Virtual => preparation.virtual_output(),
            _ => preparation.dense_output(),
        }
    }

    fn record(&self, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let walk = match self.accepts {
            Accepts::Virtual => Walk::new(1),
            Accepts::RowBroadcast => tuning::bands(self.shape, call.output().layout().len()),
            _ => tuning::walk(self.shape, call.output().layout().len()),
        };
        encoder.map(call, walk)
    }
}
