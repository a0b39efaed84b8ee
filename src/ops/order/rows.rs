//! Sorts short lines, many at once, in one dispatch.

use super::keys::Keys;
use super::moves::staged;
use super::sort::Sorting;
use super::tuning::{BITONIC_SHARE, MAX_BITONIC, MAX_RANKED, MAX_RANKED_ON_GPU};
use crate::extend::{Call, Kernel, Operation, Score, Shader, Suitability};
use crate::link::built_in;
use crate::ops::common::{binding_room, is_cpu, moving};
use crate::{DType, Registry, Result};

static RANKING: Shader = built_in!("order/ranking");
static BITONIC: Shader = built_in!("order/bitonic");

/// Of an element: its comparisons.
const COST: u32 = 300;

pub(super) fn register(registry: &mut Registry, sorting: Sorting) -> Result<()> {
    let ranking = moving("ranking").digest(RANKING.digest()).suitability(|call| {
        let pays = is_cpu(call) || length(call) <= MAX_RANKED_ON_GPU;
        suitability(call, &RANKING, MAX_RANKED, if pays { Score::Excellent } else { Score::Okay })
    });
    let ranking = ranking.record(move |call, encoder| {
        let keys = Keys::of(call.input().dtype(), call.options());
        let quads = length(call).div_ceil(4).next_power_of_two() as u32;
        let kernel = keys.kernel(&RANKING)?.constant("QUADS", quads)?.costing(COST);
        staged(sorting, call, encoder, |moves, encoder| {
            encoder
                .launch(&kernel, moves.launch(call.options().axes, false).params(&keys.params(&[])))
        })
    });
    registry.add_algorithm(sorting.name(), ranking)?;

    let bitonic = moving("bitonic").digest(BITONIC.digest()).suitability(|call| {
        suitability(
            call,
            &BITONIC,
            MAX_BITONIC,
            if is_cpu(call) { Score::NotGood } else { Score::VeryGood },
        )
    });
    let bitonic = bitonic.record(move |call, encoder| {
        let keys = Keys::of(call.input().dtype(), call.options());
        let crew = length(call).div_ceil(BITONIC_SHARE).next_power_of_two() as u32;
        staged(sorting, call, encoder, |moves, encoder| {
            let launch = moves.launch(call.options().axes, false).invocations_per_line(crew);
            encoder.launch(&keys.kernel(&BITONIC)?.costing(COST), launch.params(&keys.params(&[])))
        })
    });
    registry.add_algorithm(sorting.name(), bitonic)
}

fn length(call: &Call<'_>) -> usize {
    call.options().axes.count(call.input().shape())
}

fn suitability(
    call: &Call<'_>,
    shader: &'static Shader,
    longest: usize,
    score: Score,
) -> Suitability {
    let fits = length(call) <= longest.min(binding_room(call.device(), DType::U64));
    let checks = call
        .validate()
        .require(call.named("count").is_none(), "it does not take `count`")
        .require(fits, "a line is too long for it");
    Kernel::linked(shader).map_or(checks, |kernel| checks.can_run(kernel.needs())).score(score)
}
