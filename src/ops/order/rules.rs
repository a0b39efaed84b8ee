//! The rules of the sorts and of the quantiles.

use super::quantile::{Q, qs};
use crate::array::{Array, Expr, Reduce, Request};
use crate::autodiff::{Rule, Site, add_rule, reshaped};
use crate::dtype::DType::I64;
use crate::error::Result;
use crate::ops::indexing::Combine;
use crate::registry::Registry;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for name in ["sort", "sort_by_key"] {
        let rule = of_moves(sort_order).dropping_if(|edge| edge.at != edge.result_position());
        add_rule(registry, name, rule)?;
    }
    add_rule(
        registry,
        "top_k",
        of_moves(|site| {
            let positions = site.results()[1].cast(I64);
            Ok(positions.less(0).select(i64::MAX, &positions))
        }),
    )?;
    for name in ["median", "quantile"] {
        add_rule(
            registry,
            name,
            Rule::new()
                .forward(push_quantile)
                .backward(pull_quantile)
                .selecting()
                .dropping_if(|edge| edge.is_backward()),
        )?;
    }
    Ok(())
}

/// For an operation each of whose results has elements of the argument at its position, from where `order` says.
fn of_moves(order: fn(&Site) -> Result<Expr>) -> Rule {
    let zeros_like = |x: &Expr| x.context()?.splat(0, x.shape()?, x.dtype()?).map(Expr::from);
    let is_moved = |site: &Site| site.position() == site.result_position();
    Rule::new()
        .selecting()
        .forward(move |site, seed| {
            if !is_moved(site) {
                return zeros_like(site.result());
            }
            Ok(seed.take_along_axis_or(site.axis() as isize, order(site)?, 0))
        })
        .backward(move |site, seed| {
            let zeros = zeros_like(&site.arguments()[site.position()])?;
            if !is_moved(site) {
                return Ok(zeros);
            }
            let seed = seed.cast(zeros.dtype()?);
            Ok(zeros
                .scatter_along_axis(site.axis() as isize, order(site)?, seed, Combine::Replace)?
                .into())
        })
}

/// A call on the site's first argument, with its parameters.
fn like<'a>(site: &'a Site, operation: &'a str) -> Result<Request<'a>> {
    Ok(site.request(operation)?.operand(site.arguments()[0].stop_gradient()))
}

fn sort_order(site: &Site) -> Result<Expr> {
    let count = site.arguments().get(site.results().len());
    let request = count.into_iter().fold(like(site, "vkarray::argsort")?, Request::operand);
    Ok(request.axis(site.axis() as isize).run()?.into())
}

/// The derivative of each quantile by each element, with a first axis for the q. Equal elements share equally.
fn shares(site: &Site) -> Result<(Expr, Reduce)> {
    let request = like(site, "vkarray::quantile_neighbours")?.with(&Q, qs(site.options()));
    let neighbours = request.reduce(site.reduce()).run_all()?;
    let over =
        Reduce::over(site.options().axes.iter().map(|axis| axis as isize + 1).collect::<Vec<_>>())
            .keepdims();
    let (x, dtype) = (site.arguments()[0].stop_gradient(), neighbours[2].dtype());
    let share = |neighbour: &Array, weight: Expr| -> Result<Expr> {
        let is_it = site
            .is_selected()
            .into_iter()
            .fold(x.equal(neighbour), |is_it, is_selected| is_it.and(is_selected));
        let ties = is_it.count_nonzero(over.clone())?;
        Ok(is_it.select(weight / ties.cast(dtype), 0))
    };
    Ok((
        share(&neighbours[0], 1 - &neighbours[2])?
            + share(&neighbours[1], (&neighbours[2]).into())?,
        over,
    ))
}

fn push_quantile(site: &Site, seed: &Expr) -> Result<Expr> {
    let (shares, over) = shares(site)?;
    let sums = shares.equal(0).select(0, &shares * seed).sum(over)?;
    Ok(reshaped(&sums, site.result().shape()?)?.into())
}

fn pull_quantile(site: &Site, seed: &Expr) -> Result<Expr> {
    let (shares, _) = shares(site)?;
    let kept = site.options().axes.reduce(site.arguments()[0].shape()?, true);
    let seed = reshaped(&seed.stored()?, &[&shares.shape()?[..1], &kept].concat())?;
    Ok(shares.equal(0).select(0, &shares * seed).sum(0)?.into())
}
