//! The derivative rules of `histogram` and `bincount`, which are linear in their weights and constant in all else.

use super::histogram::GIVEN_EDGES;
use crate::array::Expr;
use crate::autodiff::{Rule, Rules, Site, reshaped};
use crate::dtype::DType::{I64, U64};
use crate::error::Result;
use crate::kinds::WEIGHTS;
use crate::ops::indexing::summed_to;
use crate::ops::order::SearchSide;

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    for (name, full_name) in
        [("histogram", "vkarray::histogram"), ("bincount", "vkarray::bincount")]
    {
        let rule =
            Rule::new().forward(move |site, seed| push(full_name, site, seed)).backward(pull);
        rules.add(name, rule.selecting().varying_only_with(WEIGHTS));
    }
}

fn push(name: &str, site: &Site, seed: &Expr) -> Result<Expr> {
    let gpu = seed.context()?;
    if site.result_position() > 0 {
        return Ok(gpu.splat(0, site.result().shape()?, site.result().dtype()?)?.into());
    }
    let mut request = site.request(name)?.operand(site.given(0).stop_gradient()).weights(seed);
    if let Some(edges) = site.named(GIVEN_EDGES) {
        request = request.input(GIVEN_EDGES, edges.stop_gradient());
    }
    let request = if site.results().len() > 1 { request.reduce(site.axes()) } else { request };
    Ok(request.run_all()?.swap_remove(0).into())
}

fn pull(site: &Site, seed: &Expr) -> Result<Expr> {
    let (gpu, x, own) =
        (seed.context()?, site.given(0).stop_gradient(), site.arguments()[1].shape()?);
    if site.result_position() > 0 {
        return Ok(gpu.splat(0, own, seed.dtype()?)?.into());
    }
    let (seed, mut keys, mut lines) = (seed.stored()?, x.clone(), Vec::new());
    let bins = seed.shape()[seed.rank() - 1] as u64;
    if let Some(edges) = site.results().get(1) {
        let (edges, x) = (edges.stop_gradient().stored()?, x.cast(edges.dtype()?));
        let is_within = x.less_equal(edges.index(0, -1)?);
        keys = is_within.select(edges.slice(0, ..-1)?.searchsorted(&x, SearchSide::Right) - 1, -1);
        lines = site.options().axes.reduce(x.shape()?, true);
    }
    let places = gpu.indices(&lines).cast(I64) * bins + keys.cast(I64);
    let places = keys.cast(U64).less(bins).select(places, i64::MAX);
    summed_to(reshaped(&seed, &[seed.len()])?.take_or(0, places, 0), own)
}
