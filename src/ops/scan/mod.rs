//! Scans. Most take the accumulator of the matching reduction, and all share the ways of walking memory.

mod algorithms;
mod encode;
mod methods;
mod operation;
mod options;
mod plan;
mod reference;
mod rules;
mod tuning;

pub use algorithms::{add_one_pass_scan, add_prefixed_scan, add_scan};
pub use options::Scan;
pub(super) use plan::long_line;

use crate::ops::reduce::Statistic::{Max, Min, Prod, Sum};
use crate::{Registry, Result};
use operation::{Logcumsumexp, Recurrence, Running};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for (name, statistic) in [("cumsum", Sum), ("cumprod", Prod), ("cummax", Max), ("cummin", Min)]
    {
        let running = Running { name, statistic };
        registry.add_operation(running)?;
        // Of two equal scores the later wins, so the cheaper level comes last.
        if statistic == Sum {
            add_prefixed_scan(registry, name, "exact-", operation::exact_sum)?;
            add_prefixed_scan(registry, name, "compensated-", |call| Sum.compensated(call))?;
        }
        add_scan(registry, name, move |call| Ok(running.accumulator(call)))?;
        if matches!(statistic, Sum | Prod) {
            add_one_pass_scan(registry, name, move |call| Ok(running.accumulator(call)))?;
        }
    }
    registry.add_operation(Logcumsumexp)?;
    add_scan(registry, "logcumsumexp", |call| Ok(Logcumsumexp::accumulator(call)))?;
    registry.add_operation(Recurrence)?;
    add_scan(registry, "recurrence", |call| Ok(Recurrence::accumulator(call)))?;
    rules::register(registry)
}
