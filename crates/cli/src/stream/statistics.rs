//! Streams the reductions that a [`Partial`] gives, and the quantiles.

use super::blocks::Chunk;
use super::{Block, Plan, Results, Stream, name_of};
use crate::call::{Call, Companions, Given};
use crate::failure::Failure;
use vkarray::{Array, Expr, Partial, Quantile, QuantileSearch, Reduce};

impl Plan {
    /// A [`Partial`] takes up to 1 KiB for each line.
    pub(crate) const PARTIAL: Self = Self {
        whole_lines: usize::MAX,
        gathered_lines: 1 << 15,
        passes: 1,
        lists_come_last: false,
    };

    /// A search takes 4 KiB for each line and q.
    pub(crate) fn quantiles(qs: usize, passes: usize) -> Self {
        Self { gathered_lines: (1 << 11) / qs.max(1), passes, ..Self::PARTIAL }
    }
}

pub(super) fn run(
    call: &Call<'_>,
    stream: &mut Stream<'_>,
    results: &Results,
) -> Result<Vec<Array>, Failure> {
    let (name, options) = (name_of(call), call.options);
    let is_quantile = matches!(name, "median" | "quantile");
    let qs = options.parameter("q").unwrap_or(vec![0.5]);
    let method = options
        .parameter::<String>("method")
        .map(|word| word.parse())
        .transpose()?
        .unwrap_or_default();
    let plan = if is_quantile {
        Plan::quantiles(qs.len(), options.dtype.unwrap_or(stream.dtype()).size())
    } else {
        Plan::PARTIAL
    };
    let plan = Plan { lists_come_last: !is_quantile, ..plan };
    let elements = |x: &Array| call.operand(0, Given::Array(x.clone()));
    stream.by_blocks(plan, results, |block| {
        if let Some(chunk) = block.whole() {
            return Ok(call
                .request(vec![Given::Array(chunk.x.clone())], &chunk.companions)
                .run_all()?);
        }
        if is_quantile {
            let search = Quantiles::new(
                block,
                Quantile::at(&qs[..]).method(method),
                call.reduce(&Companions::default()),
            );
            return Ok(vec![search.finish(block, |chunk| {
                Ok((elements(&chunk.x), call.reduce(&chunk.companions)))
            })?]);
        }
        let mut mean = None;
        let own = block.fold(|partial, chunk| {
            mean = chunk.companions.get("mean").cloned();
            add_to_partial(partial, elements(&chunk.x), call.reduce(&chunk.companions))
        })?;
        let partial = block.team.all_reduce(block.gpu(), own)?;
        let names = if results.len() > 1 { call.signature().result_names() } else { &[name][..] };
        Ok(names
            .iter()
            .map(|name| finish(&partial, name, mean.as_ref()))
            .collect::<Result<_, _>>()?)
    })
}

pub(crate) fn add_to_partial(
    partial: Option<Partial>,
    elements: Expr,
    reduce: Reduce,
) -> vkarray::Result<Partial> {
    let Some(mut partial) = partial else { return elements.partial(reduce) };
    partial.add_with(elements, reduce).map(|()| partial)
}

fn finish(partial: &Partial, statistic: &str, mean: Option<&Array>) -> vkarray::Result<Array> {
    match (statistic, mean) {
        ("count", _) => partial.count(),
        ("sum", _) => partial.sum(),
        ("mean", _) => partial.mean(),
        ("var", None) => partial.var(),
        ("std", None) => partial.std(),
        ("var", Some(mean)) => partial.var_about(mean),
        ("std", Some(mean)) => partial.std_about(mean),
        ("mean_var", _) => {
            partial.mean().and_then(|mean| mean.context().stack(-1, [&mean, &partial.var()?]))
        }
        ("min", _) => partial.min(),
        ("max", _) => partial.max(),
        (other, _) => Err(vkarray::Error::invalid(other, "it cannot be streamed")),
    }
}

/// A block's quantiles, whose search can share its first passes with other statistics.
pub(crate) struct Quantiles {
    /// For a block that is one chunk, which needs no search.
    direct: Option<(Quantile, Reduce)>,
    search: QuantileSearch,
    found: Option<Array>,
}

impl Quantiles {
    pub(crate) fn new(block: &Block<'_, '_>, q: Quantile, reduce: Reduce) -> Self {
        Self {
            direct: block.whole().map(|_| (q.clone(), reduce.clone())),
            search: QuantileSearch::new(q, reduce),
            found: None,
        }
    }

    pub(crate) fn add(&mut self, elements: Expr, selection: Reduce) -> vkarray::Result<()> {
        match self.direct.take() {
            Some((q, reduce)) => self.found = Some(elements.quantile(q, reduce)?),
            None if self.found.is_none() => self.search.add_with(elements, selection)?,
            None => {}
        }
        Ok(())
    }

    pub(crate) fn end_pass(&mut self, block: &Block<'_, '_>) -> Result<(), Failure> {
        if self.found.is_none() {
            self.found = block.team.end_pass(&mut self.search)?;
        }
        Ok(())
    }

    /// Makes the passes that are left.
    pub(crate) fn finish(
        mut self,
        block: &mut Block<'_, '_>,
        elements: impl Fn(&Chunk) -> vkarray::Result<(Expr, Reduce)>,
    ) -> Result<Array, Failure> {
        loop {
            if let Some(found) = self.found {
                return Ok(found);
            }
            block
                .pass(|chunk| elements(chunk).and_then(|(x, selection)| self.add(x, selection)))?;
            self.end_pass(block)?;
        }
    }
}
