//! The operations behind partial statistics. They pass ledgers, which mean nothing to other
//! algorithms, so they have a registry of their own.

use super::exact::{self, Source, stored_words};
use super::{Statistic, add_prefixed_accumulator};
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::Input;
use crate::program::Estimate;
use crate::registry::{Call, Kind, Operation, Options, Registry};

/// From elements to their ledgers.
pub(crate) const OPEN: &str = "partial";
/// From the word-by-word sums of ledgers, along the last axis, to ledgers again.
pub(crate) const CARRY: &str = "carry";

struct LedgerOperation {
    name: &'static str,
    /// That of the elements.
    dtype: DType,
    statistic: Option<Statistic>,
}

/// With [`OPEN`], [`CARRY`], and `sum`, `mean`, `var` and `std` of ledgers, for elements of `dtype`.
pub(crate) fn registry(dtype: DType) -> Result<Registry> {
    let mut registry = Registry::empty();
    crate::ops::elementwise::register_map(&mut registry)?;
    let statistics = [Statistic::Sum, Statistic::Mean, Statistic::Var, Statistic::Std];
    let finishers = statistics.map(|statistic| (statistic.name(), Some(statistic)));
    for (name, statistic) in [(OPEN, None), (CARRY, None)].into_iter().chain(finishers) {
        let source = if name == OPEN { Source::Elements } else { Source::Stored(dtype) };
        registry.add_operation(LedgerOperation { name, dtype, statistic })?;
        add_prefixed_accumulator(&mut registry, name, "exact-", move |call| {
            Ok(exact::accumulator(call, source, statistic))
        })?;
    }
    Ok(registry)
}

impl Operation for LedgerOperation {
    fn name(&self) -> &str {
        self.name
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    fn takes_mean(&self) -> bool {
        self.statistic.is_some_and(|statistic| statistic.takes_mean())
    }

    fn result(&self, input: &Input, options: &Options) -> Result<(Vec<usize>, DType)> {
        let mut shape = options.axes.reduce(input.shape(), false);
        shape.extend(self.statistic.is_none().then(|| stored_words(self.dtype)));
        Ok((
            shape,
            self.statistic.map_or(DType::U32, |statistic| statistic.result_dtype(self.dtype)),
        ))
    }

    /// No request can name these operations, so nothing asks.
    fn reference(&self, _: &Call<'_>, _: &[Estimate]) -> Vec<Estimate> {
        Vec::new()
    }
}
