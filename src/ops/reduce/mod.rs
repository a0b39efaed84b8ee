//! Reductions. A statistic is an accumulator; the strategies for walking memory are shared by all.

mod algorithms;
mod encode;
pub(super) mod exact;
pub(super) mod exponentials;
mod grouped;
mod methods;
mod options;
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

pub use algorithms::add_accumulator;
pub(super) use algorithms::usual_walk;
pub(crate) use exact::{Addends, LedgerParts};
pub(crate) use options::{DDOF, GIVEN_MEAN};
pub(super) use passes::Elements;
pub(super) use rational::Scaled;
pub(super) use reference::{
    FAST_VARIANCE, epsilon, exact_sum, exponent_of, running_products, sum_of, sum_tolerance,
};
pub(super) use rules::is_same;
pub use statistic::Statistic;
pub(super) use statistic::{SUM, of_floats};
pub use summary_results::Summary;
pub(crate) use weighted::STATED_WEIGHTING;
pub use weighted::Weighting;

use crate::extend::Call;
use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for statistic in Statistic::ALL {
        let name = statistic.name();
        registry.add_operation(statistic)?;
        let select = move |call: &Call<'_>| statistic.at_level(call);
        grouped::register(registry, name, statistic.levels(true), select)?;
        algorithms::register(registry, name, statistic.levels(false), select)?;
        if matches!(statistic, Statistic::Var | Statistic::Std) {
            registry.add_algorithm(name, two_pass::two_pass(statistic))?;
        }
        if statistic.takes_weights() {
            registry.add_algorithm(name, weighted::by_sums(statistic))?;
        }
    }
    summary::register(registry)?;
    exponentials::register(registry)?;
    rules::register(registry)
}
