//! Reductions. A statistic is an accumulator; the strategies for walking memory are shared by all.

mod algorithms;
mod exact;
pub(crate) mod partial;
mod plan;
mod rational;
mod reference;
mod statistic;
mod tuning;
mod two_pass;

pub use algorithms::{add_accumulator, add_prefixed_accumulator};
pub(crate) use exact::stored_words;
pub(super) use rational::Scaled;
pub(super) use reference::{epsilon, sum_tolerance};
pub use statistic::Statistic;

use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for statistic in Statistic::ALL {
        let name = statistic.name();
        registry.add_operation(statistic)?;
        // Of two equal scores the later wins, so the cheaper level comes last.
        if statistic.has_levels() {
            add_prefixed_accumulator(registry, name, "exact-", move |call| statistic.exact(call))?;
        }
        if matches!(statistic, Statistic::Sum | Statistic::Mean | Statistic::Var | Statistic::Std) {
            add_prefixed_accumulator(registry, name, "compensated-", move |call| {
                statistic.compensated(call)
            })?;
        }
        add_accumulator(registry, name, move |call| Ok(statistic.accumulator(call)))?;
        if matches!(statistic, Statistic::Var | Statistic::Std) {
            registry.add_algorithm(name, two_pass::TwoPass)?;
        }
    }
    Ok(())
}
