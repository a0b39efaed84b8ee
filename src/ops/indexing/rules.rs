//! The rules of the operations that take indices or a mask.

use super::scatter::COMBINE;
use crate::array::{Expr, Reduce};
use crate::autodiff::{Rule, Site, add_rule, reshaped};
use crate::dtype::DType::{I64, U32};
use crate::error::Result;
use crate::launch::Indexing;
use crate::ops::indexing::Combine;
use crate::ops::reduce::is_same;
use crate::ops::scan::Scan;
use crate::registry::Registry;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for (indexing, scatter) in
        [(Indexing::Slices, "scatter"), (Indexing::Elements, "scatter_along_axis")]
    {
        let forward = Rule::new().forward(move |site, seed| Ok(taken(site, indexing, seed, 0)));
        // Integers are scattered by atomics, where floats may have to be sorted.
        let marking = move |site: &Site, marks: &Expr| {
            pull_take(site, indexing, &marks.not_equal(0).cast(U32))
        };
        let of_take = forward
            .clone()
            .backward(move |site, seed| pull_take(site, indexing, seed))
            .marking(forward.backward(marking))
            .dropping_if(|_| true)
            .finite_if(|_| true);
        add_rule(registry, indexing.name(), of_take)?;
        let of_scatter = Rule::new()
            .forward(move |site, seed| push_scatter(site, indexing, seed))
            .backward(move |site, seed| pull_scatter(site, indexing, seed));
        add_rule(registry, scatter, of_scatter.selecting())?;
    }
    let of_compress = Rule::new()
        .forward(|site, seed| {
            Ok(seed.compress(site.axis() as isize, &site.arguments()[1])?.values().into())
        })
        .backward(|site, seed| {
            let is_kept = site.arguments()[1].not_equal(0);
            let slots = is_kept.select(is_kept.cumsum(Scan::along(0).exclusive())?, i64::MAX);
            Ok(seed.take_or(site.axis() as isize, slots, 0))
        });
    add_rule(registry, "compress", of_compress.selecting().constant_in(1))
}

/// What the call's indices take from `source`.
fn taken(site: &Site, indexing: Indexing, source: &Expr, fill: i32) -> Expr {
    source.taken(indexing, site.axis() as isize, &site.arguments()[1], Some(fill.into()))
}

/// `values` added to zeros of `shape`, at `indices`.
fn added(
    site: &Site,
    indexing: Indexing,
    shape: &[usize],
    [indices, values]: [Expr; 2],
) -> Result<Expr> {
    let zeros = Expr::from(values.context()?.splat(0, shape, values.dtype()?)?);
    Ok(zeros.scattered(indexing, site.axis() as isize, [indices, values], Combine::Add)?.into())
}

fn pull_take(site: &Site, indexing: Indexing, seed: &Expr) -> Result<Expr> {
    let (own, indices, axis) = (site.arguments()[0].shape()?, &site.arguments()[1], site.axis());
    let mut shape = if indexing == Indexing::Slices { own } else { seed.shape()? }.to_vec();
    if indexing == Indexing::Elements {
        // The source may have been broadcast along the other axes.
        shape[axis] = own[axis];
        return summed_to(added(site, indexing, &shape, [indices.clone(), seed.clone()])?, own);
    }
    shape[axis] = indices.shape()?.iter().product();
    let [indices, values] =
        [reshaped(&indices.stored()?, &shape[axis..=axis])?, reshaped(&seed.stored()?, &shape)?];
    added(site, indexing, own, [indices.into(), values.into()])
}

fn push_scatter(site: &Site, indexing: Indexing, seed: &Expr) -> Result<Expr> {
    if COMBINE.of(site.options()) == Combine::Add {
        let terms = [site.arguments()[1].clone(), seed.clone()];
        return if site.position() == 0 {
            Ok(seed.clone())
        } else {
            added(site, indexing, site.result().shape()?, terms)
        };
    }
    let (winners, ranks) = winners(site, indexing)?;
    if site.position() == 0 {
        return Ok(winners.less(0).select(seed, 0));
    }
    let won = seed.stretched(ranks.shape()?).take_along_axis_or(site.axis() as isize, &winners, 0);
    Ok(winners.less(0).select(0, won))
}

fn pull_scatter(site: &Site, indexing: Indexing, seed: &Expr) -> Result<Expr> {
    let own = site.arguments()[2].shape()?;
    if COMBINE.of(site.options()) == Combine::Add {
        return if site.position() == 0 {
            Ok(seed.clone())
        } else {
            summed_to(taken(site, indexing, seed, 0), own)
        };
    }
    let (winners, ranks) = winners(site, indexing)?;
    if site.position() == 0 {
        return Ok(winners.less(0).select(seed, 0));
    }
    let shares =
        taken(site, indexing, &winners, -1).equal(ranks).select(taken(site, indexing, seed, 0), 0);
    summed_to(shares, own)
}

/// Along the axes on which an argument of shape `own` was broadcast.
pub(in crate::ops) fn summed_to(shares: Expr, own: &[usize]) -> Result<Expr> {
    let full = shares.shape()?;
    let extra = full.len() - own.len();
    let repeated: Vec<_> = (0..full.len())
        .filter(|&axis| axis < extra || own[axis - extra] != full[axis])
        .map(|axis| axis as isize)
        .collect();
    if repeated.is_empty() {
        return Ok(shares);
    }
    Ok(reshaped(&shares.sum(Reduce::over(repeated))?, own)?.into())
}

/// For each element of a scatter's result, the index along the axis of the last value that it equals, or -1 if
/// it is the base's. And that index for each value.
fn winners(site: &Site, indexing: Indexing) -> Result<(Expr, Expr)> {
    let (result, axis, gpu) =
        (site.result().stop_gradient(), site.axis(), site.result().context()?);
    let landed = taken(site, indexing, &result, 0);
    let shape = landed.shape()?;
    let along: Vec<_> =
        (axis..shape.len()).map(|other| if other == axis { shape[axis] } else { 1 }).collect();
    let ranks = gpu.indices(&along).cast(I64).stretched(shape);
    let candidates = match COMBINE.of(site.options()) {
        Combine::Replace => ranks.clone(),
        _ => is_same(&landed, &site.arguments()[2].cast(result.dtype()?)).select(&ranks, -1),
    };
    let none = Expr::from(gpu.splat(-1, result.shape()?, I64)?);
    let winners = none.scattered(
        indexing,
        axis as isize,
        [site.arguments()[1].clone(), candidates],
        Combine::Max,
    )?;
    Ok((winners.into(), ranks))
}
