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

pub use algorithms::add_scan;
pub use options::Scan;
pub(super) use options::{EXCLUSIVE, REVERSE};
pub(super) use plan::long_line;

use crate::launch::Accuracy;
use crate::ops::reduce::Statistic::{Max, Min, Prod, Sum};
use crate::{Registry, Result};
use operation::{Logcumsumexp, Recurrence, Running};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for (name, statistic) in [("cumsum", Sum), ("cumprod", Prod), ("cummax", Max), ("cummin", Min)]
    {
        let running = Running { name, statistic };
        registry.add_operation(running)?;
        algorithms::register(registry, name, statistic.levels(false), move |call| {
            match call.variant().level {
                Some(Accuracy::Exact) => operation::exact_sum(call),
                Some(Accuracy::Compensated) => statistic.at_level(call),
                _ => Ok(running.accumulator(call)),
            }
        })?;
        if matches!(statistic, Sum | Prod) {
            algorithms::register_one_pass(registry, name, move |call| {
                Ok(running.accumulator(call))
            })?;
        }
    }
    registry.add_operation(Logcumsumexp)?;
    add_scan(registry, "logcumsumexp", |call| Ok(Logcumsumexp::accumulator(call)))?;
    registry.add_operation(Recurrence)?;
    add_scan(registry, "recurrence", |call| Ok(Recurrence::accumulator(call)))?;
    rules::register(registry)
}
