//! Operations that fill an array with the combinations or the permutations of a range of ranks.

mod arrangements;
mod methods;

use super::common::{moving, ranges, span};
use crate::extend::{
    Call, Class, Encoder, Estimate, Input, Kernel, Operation, Options, Score, Shader, Signature,
    Suitability, TestCall, Usage,
};
use crate::link::built_in;

use crate::{DType, Registry, Result};
use arrangements::{Arrangements, count};
use std::sync::LazyLock;

static FILL: Shader = built_in!("combinatorics/fill");

/// The cost of considering one element, which takes several integer divisions.
const COST_PER_ELEMENT: u32 = 40;

#[derive(Clone, Copy, PartialEq)]
enum Listing {
    /// Combinations, whose operands are the numbers n, k, the first rank and the end rank.
    Combinations,
    /// Permutations, whose operands are the numbers n, the first rank and the end rank.
    Permutations,
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for listing in [Listing::Combinations, Listing::Permutations] {
        let by_rank = moving("by-rank").suitability(suitability);
        let by_rank = by_rank.record(move |call, encoder| fill(listing, call, encoder));
        registry.add_operation(listing)?;
        registry.add_algorithm(listing.name(), by_rank)?;
    }
    Ok(())
}

fn suitability(call: &Call<'_>) -> Suitability {
    let row = 4 * call.output().shape()[1] as u64;
    call.validate()
        .require(call.output().layout().is_contiguous(), "the output is not contiguous")
        .require(2 * row <= call.device().max_binding_range(), "a row is too long for a binding")
        .score(Score::Good)
}
/// Fills the output half a binding at a time, which leaves room for the binding's alignment.
fn fill(listing: Listing, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let Arrangements { n, length, ranks, .. } = Arrangements::new(listing, call.inputs())?;
    static KERNEL: LazyLock<Result<Kernel>> =
        LazyLock::new(|| Kernel::for_each_index(&FILL, &[Usage::Write]));
    let kernel = KERNEL.clone()?.costing(COST_PER_ELEMENT * n);
    let most = call.device().max_binding_range() / 2 / (4 * u64::from(length));
    for rows in ranges(call.output().shape()[0], most as usize) {
        let [first, end] = [rows.start, rows.end].map(|row| ranks.start + row as u64);
        let params = [n, length, (listing == Listing::Permutations).into(), first as u32];
        let output = call.output().slice(0, span(rows))?;
        encoder.for_each_index(&kernel, first..end, &[&output], &params)?;
    }
    Ok(())
}

impl Operation for Listing {
    fn name(&self) -> &str {
        if *self == Self::Combinations { "combinations" } else { "permutations" }
    }

    fn signature(&self) -> Signature {
        match self {
            Self::Combinations => Signature::new(["n", "k", "start", "end"]),
            Self::Permutations => Signature::new(["n", "start", "end"]),
        }
    }

    fn test_call(&self, call: &mut TestCall) {
        let n = call.pick(0..if *self == Self::Combinations { 61 } else { 21 });
        let length = if *self == Self::Combinations { call.pick(0..n + 1) } else { n };
        let total = count(*self, n as u64, length as u64).unwrap_or(0);
        let start = call.pick(0..usize::try_from(total).unwrap_or(usize::MAX)) as u64;
        let end = total.min(start + call.pick(0..300) as u64);
        let k = (*self == Self::Combinations).then_some(length as u64);
        for (input, number) in [n as u64].into_iter().chain(k).chain([start, end]).enumerate() {
            call.set_number(input, number);
        }
    }

    fn results(&self, inputs: &[Input], _: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let Arrangements { length, ranks, .. } = Arrangements::new(*self, inputs)?;
        let rows = usize::try_from(ranks.end - ranks.start).unwrap_or(usize::MAX);
        Ok(vec![(vec![rows, length as usize], DType::U32)])
    }

    /// A listing has one algorithm, with nothing to tune.
    fn class(&self, _: &Call<'_>) -> Option<Class> {
        None
    }

    fn reference(&self, call: &Call<'_>, _: &[Estimate]) -> Vec<Estimate> {
        let Ok(all) = Arrangements::new(*self, call.inputs()) else { return Vec::new() };
        all.ranks.clone().flat_map(|rank| all.at(rank)).map(Estimate::exact).collect()
    }
}
