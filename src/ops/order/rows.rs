//! Sorts short lines, many at once, in one dispatch.

use super::keys::Keys;
use super::moves::{slots, staged};
use super::sort::Sorting;
use super::tuning::{BITONIC_SHARE, MAX_BITONIC, MAX_RANKED, MAX_RANKED_ON_GPU};
use crate::extend::{Call, Encoder, Kernel, Operation, Score, Shader, Suitability};
use crate::link::built_in;
use crate::ops::common::{binding_room, is_cpu, line_length, moving};
use crate::{DType, Registry, Result};

static RANKING: Shader = built_in!("order/ranking");
static BITONIC: Shader = built_in!("order/bitonic");

/// The cost of all the comparisons of one element.
const COST: u32 = 300;

#[derive(Clone, Copy)]
enum ShortSort {
    /// One invocation holds a line, and counts the keys that come before each.
    Ranking,
    /// The invocations of a workgroup run a bitonic network on a line.
    Bitonic,
}

pub(super) fn register(registry: &mut Registry, sorting: Sorting) -> Result<()> {
    for (name, sort) in [("ranking", ShortSort::Ranking), ("bitonic", ShortSort::Bitonic)] {
        let algorithm = moving(name)
            .digest(sort.shader().digest())
            .suitability(move |call| sort.suitability(call))
            .record(move |call, encoder| sort.record(sorting, call, encoder));
        registry.add_algorithm(sorting.name(), algorithm)?;
    }
    Ok(())
}

impl ShortSort {
    fn shader(self) -> &'static Shader {
        if matches!(self, Self::Ranking) { &RANKING } else { &BITONIC }
    }

    fn suitability(self, call: &Call<'_>) -> Suitability {
        let (len, is_cpu) = (line_length(call), is_cpu(call));
        let (longest, score) = match self {
            Self::Ranking if is_cpu || len <= MAX_RANKED_ON_GPU => (MAX_RANKED, Score::Excellent),
            Self::Ranking => (MAX_RANKED, Score::Okay),
            Self::Bitonic => (MAX_BITONIC, if is_cpu { Score::NotGood } else { Score::VeryGood }),
        };
        let fits = len <= longest.min(binding_room(call.device(), DType::U64));
        call.validate()
            .require(call.named("count").is_none(), "it does not take `count`")
            .require(fits, "a line is too long for it")
            .can_launch(Kernel::linked(self.shader()))
            .score(score)
    }

    fn record(self, sorting: Sorting, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
        let shares_of = |share| line_length(call).div_ceil(share).next_power_of_two() as u32;
        let keys = Keys::of(call);
        let kernel = keys.kernel(self.shader())?.costing(COST);
        let (kernel, invocations) = match self {
            Self::Ranking => (kernel.constant("QUADS", shares_of(4))?, 1),
            Self::Bitonic => (kernel, shares_of(BITONIC_SHARE)),
        };
        staged(sorting, call, encoder, |moves, encoder| {
            let launch = slots(&moves, call.options().axes, false).params(&keys.params(&[]));
            encoder.launch(&kernel, launch.invocations_per_line(invocations))
        })
    }
}
