//! Reductions. A statistic is an accumulator; the strategies for walking memory are shared by all.

mod algorithms;
mod encode;
pub(super) mod exact;
pub(super) mod exponentials;
mod grouped;
mod methods;
pub(crate) mod partial;
mod passes;
mod plan;
mod rational;
mod reference;
mod rules;
mod statistic;
mod summary;
mod summary_results;
mod tuning;
mod two_pass;
pub(super) mod weighted;

pub(super) use algorithms::usual_walk;
pub use algorithms::{add_accumulator, add_prefixed_accumulator};
pub(crate) use exact::{Addends, LedgerParts};
pub(super) use passes::Elements;
pub(super) use rational::Scaled;
pub(super) use reference::{
    FAST_VARIANCE, epsilon, exact_sum, exponent_of, running_products, sum_of, sum_tolerance,
};
pub(super) use rules::is_same;
pub use statistic::Statistic;
pub(super) use statistic::{SUM, of_floats};
pub use summary_results::Summary;
pub(crate) use weighted::WEIGHTING;
pub use weighted::Weighting;
pub(crate) use weighted::ambiguous_weights;

use crate::extend::Call;
use crate::{Registry, Result};
use std::sync::Arc;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for statistic in Statistic::ALL {
        let name = statistic.name();
        registry.add_operation(statistic)?;
        // Of two equal scores the later wins, so the cheaper level comes last.
        if statistic.has_levels() {
            add_prefixed_accumulator(registry, name, "exact-", move |call| statistic.exact(call))?;
        }
        let compensated = move |call: &Call<'_>| statistic.compensated(call);
        match statistic {
            Statistic::Sum | Statistic::Mean => {
                add_prefixed_accumulator(registry, name, "compensated-", compensated)?
            }
            // These need a given mean, which does not go with groups.
            Statistic::Var | Statistic::Std => {
                algorithms::add_walks(
                    registry,
                    name,
                    "compensated-",
                    &(Arc::new(compensated) as Arc<_>),
                )?;
            }
            _ => {}
        }
        add_accumulator(registry, name, move |call| Ok(statistic.accumulator(call)))?;
        if matches!(statistic, Statistic::Var | Statistic::Std) {
            registry.add_algorithm(name, two_pass::TwoPass(statistic))?;
        }
        if statistic.takes_weights() {
            registry.add_algorithm(name, weighted::by_sums(statistic))?;
        }
    }
    summary::register(registry)?;
    exponentials::register(registry)?;
    rules::register(registry)
}
