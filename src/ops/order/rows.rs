//! Sorts short lines, many at once, in one dispatch.

use super::keys::{DIGIT_BITS, Keys};
use super::moves::{slots, staged};
use super::sort::Sorting;
use super::tuning::*;
use crate::extend::{Call, Encoder, Kernel, Operation, Score, Shader, Suitability};
use crate::link::built_in;
use crate::ops::common::{binding_room, is_cpu, line_length, moving};
use crate::{DType, Registry, Result};

static RANKING: Shader = built_in!("order/ranking");
static RANKING_BLOCKS: Shader = built_in!("order/ranking_blocks");
static BITONIC: Shader = built_in!("order/bitonic");

/// The cost of all the comparisons of one element.
const COST: u32 = 300;

#[derive(Clone, Copy)]
enum ShortSort {
    /// One invocation holds a line, and counts the keys that come before each.
    Ranking,
    /// Each invocation does that for a block of a line.
    RankingBlocks,
    /// The invocations of a workgroup run a bitonic network on a line.
    Bitonic,
}

pub(super) fn register(registry: &mut Registry, sorting: Sorting) -> Result<()> {
    let sorts = [
        ("ranking", ShortSort::Ranking),
        ("ranking-blocks", ShortSort::RankingBlocks),
        ("bitonic", ShortSort::Bitonic),
    ];
    for (name, sort) in sorts {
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
        match self {
            Self::Ranking => &RANKING,
            Self::RankingBlocks => &RANKING_BLOCKS,
            Self::Bitonic => &BITONIC,
        }
    }

    fn suitability(self, call: &Call<'_>) -> Suitability {
        let (len, is_cpu) = (line_length(call), is_cpu(call));
        let (longest, score) = match self {
            Self::Ranking if is_cpu || len <= MAX_RANKED_ON_GPU => (MAX_RANKED, Score::Excellent),
            Self::Ranking => (MAX_RANKED, Score::Okay),
            Self::RankingBlocks if is_cpu && blocks_pay(call) => {
                (MAX_RANKED_IN_BLOCKS, Score::VeryGood)
            }
            Self::RankingBlocks => (MAX_RANKED_IN_BLOCKS, Score::Bad),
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
        let len = line_length(call);
        let shares_of = |share| len.div_ceil(share).next_power_of_two() as u32;
        let keys = Keys::of(call);
        let kernel = keys.kernel(self.shader())?.costing(COST);
        let (kernel, invocations) = match self {
            Self::Ranking => (kernel.constant("QUADS", shares_of(4))?, 1),
            Self::RankingBlocks => {
                (kernel.costing(COST + 2 * len as u32), len.div_ceil(RANKED_BLOCK) as u32)
            }
            Self::Bitonic => (kernel, shares_of(BITONIC_SHARE)),
        };
        staged(sorting, call, encoder, |moves, encoder| {
            let in_quads = matches!(self, Self::RankingBlocks);
            let launch = slots(&moves, call.options().axes, in_quads).params(&keys.params(&[]));
            encoder.launch(&kernel, launch.invocations_per_line(invocations))
        })
    }
}

/// Whether ranking in blocks beats a CPU's radix sort, whose time grows with the bits of the keys.
fn blocks_pay(call: &Call<'_>) -> bool {
    let (len, keys) = (line_length(call), Keys::of(call));
    // Comparing two words takes twice as long.
    let passes = keys.bits.div_ceil(DIGIT_BITS) as usize / keys.dtype.size().div_ceil(4);
    let comparisons = call.input().shape().iter().product::<usize>().saturating_mul(len);
    len <= PAYING_RANKED_IN_BLOCKS * passes / 4 || comparisons <= FEW_COMPARISONS * passes / 4
}
