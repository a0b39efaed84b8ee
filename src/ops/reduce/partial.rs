//! The operations behind partial statistics. They pass ledgers, which mean nothing to other
//! algorithms, so they have a registry of their own.

use super::exact::{self, Addends};
use super::{DDOF, GIVEN_MEAN, Statistic, add_accumulator};
use crate::extend::{Input, Options, Signature};
use crate::ops::NAMESPACE;
use crate::ops::definition::Definition;
use crate::ops::elementwise::register_map;
use crate::{DType, Registry, Result};

/// The operation that reduces elements to their ledgers.
pub(crate) const OPEN: &str = "partial";
/// The operation that adds ledgers along the last axis word by word, and propagates the carries.
pub(crate) const CARRY: &str = "carry";

/// Adds [`OPEN`], [`CARRY`], and `sum`, `mean`, `var` and `std` of ledgers to an empty registry, for these
/// addends.
pub(crate) fn register(registry: &mut Registry, addends: Addends) -> Result<()> {
    registry.in_namespace(NAMESPACE, register_map)?;
    let statistics = [Statistic::Sum, Statistic::Mean, Statistic::Var, Statistic::Std];
    let finishers = statistics.map(|statistic| (statistic.name(), Some(statistic)));
    for (name, statistic) in [(OPEN, None), (CARRY, None)].into_iter().chain(finishers) {
        let results = move |inputs: &[Input], options: &Options| {
            let mut shape = options.axes.reduce(inputs[0].shape(), options.keepdims);
            shape.extend(statistic.is_none().then(|| addends.stored_words()));
            let dtype = statistic.map(|statistic| statistic.result_dtype(addends.common_dtype()));
            Ok(vec![(shape, dtype.unwrap_or(DType::U32))])
        };
        let signature =
            Signature::new(["x"]).with_weights().per_output_input(GIVEN_MEAN).parameter(&DDOF);
        registry
            .add_operation(Definition::reduction(name, signature, results, |_, _| Vec::new()))?;
        add_accumulator(registry, name, move |call| {
            Ok(exact::accumulator(call, addends, name != OPEN, statistic))
        })?;
    }
    Ok(())
}
