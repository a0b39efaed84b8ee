//! The operations behind partial statistics. They pass ledgers, which mean nothing to other
//! algorithms, so they have a registry of their own.

use super::exact::{self, Addends};
use super::{DDOF, GIVEN_MEAN, Statistic, add_accumulator};
use crate::extend::{Input, Kind, Operation, Options, Signature};
use crate::ops::NAMESPACE;
use crate::ops::elementwise::register_map;
use crate::{DType, Registry, Result};

/// From elements to their ledgers.
pub(crate) const OPEN: &str = "partial";
/// From the word-by-word sums of ledgers, along the last axis, to ledgers again.
pub(crate) const CARRY: &str = "carry";

struct LedgerOperation {
    name: &'static str,
    addends: Addends,
    statistic: Option<Statistic>,
}

/// Adds [`OPEN`], [`CARRY`], and `sum`, `mean`, `var` and `std` of ledgers to an empty registry, for these
/// addends.
pub(crate) fn register(registry: &mut Registry, addends: Addends) -> Result<()> {
    registry.in_namespace(NAMESPACE, register_map)?;
    let statistics = [Statistic::Sum, Statistic::Mean, Statistic::Var, Statistic::Std];
    let finishers = statistics.map(|statistic| (statistic.name(), Some(statistic)));
    for (name, statistic) in [(OPEN, None), (CARRY, None)].into_iter().chain(finishers) {
        registry.add_operation(LedgerOperation { name, addends, statistic })?;
        add_accumulator(registry, name, move |call| {
            Ok(exact::accumulator(call, addends, name != OPEN, statistic))
        })?;
    }
    Ok(())
}

impl Operation for LedgerOperation {
    fn name(&self) -> &str {
        self.name
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).with_weights().per_output_input(GIVEN_MEAN).parameter(&DDOF)
    }

    fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
        let mut shape = options.axes.reduce(input.shape(), options.keepdims);
        shape.extend(self.statistic.is_none().then(|| self.addends.stored_words()));
        Ok((
            shape,
            self.statistic.map_or(DType::U32, |statistic| {
                statistic.result_dtype(self.addends.common_dtype())
            }),
        ))
    }
}
