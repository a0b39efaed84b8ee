//! Reductions. A statistic is an accumulator; the strategies for walking memory are shared by all.

mod algorithms;
mod encode;
pub(super) mod exact;
pub(super) mod exponentials;
mod grouped;
pub(super) mod joint;
mod methods;
pub(crate) mod partial;
mod passes;
mod plan;
mod ranged;
mod rational;
mod reference;
pub(super) mod rules;
pub(super) mod short;
mod statistic;
mod summary;
mod tuning;
pub(super) mod weighted;

pub use algorithms::add_accumulator;
pub(super) use algorithms::usual_walk;
pub(super) use encode::each_result;
pub(crate) use exact::{Addends, LedgerParts};
pub(crate) use methods::{DDOF, GIVEN_MEAN};
pub(super) use passes::Elements;
pub(super) use rational::Scaled;
pub(super) use reference::{
    FAST_VARIANCE, bounded, centred, epsilon, exact_sum, exponent_of, far_end, least_normal,
    running_products, sum_of, sum_tolerance,
};
pub(super) use rules::is_same;
pub use statistic::Statistic;
pub(super) use statistic::{ALREADY_EXACT, SUM, of_floats};
pub use summary::Summary;
pub(crate) use weighted::STATED_WEIGHTING;
pub use weighted::Weighting;

use crate::{Registry, Result};
use Statistic::{Mean, Std, Sum, Var};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for statistic in Statistic::ALL {
        let name = statistic.name();
        registry.add_operation(statistic)?;
        let levels = [true, false].map(|is_grouped| statistic.levels(is_grouped));
        algorithms::register(registry, name, levels, move |call| statistic.at_level(call))?;
        if matches!(statistic, Var | Std) {
            registry.add_algorithm(name, algorithms::two_pass(statistic))?;
        }
        if matches!(statistic, Sum | Mean | Var | Std) {
            registry.add_algorithm(name, weighted::by_sums(statistic))?;
        }
    }
    summary::register(registry)?;
    exponentials::register(registry)
}
