//! The derivative rules of the sorts and of the quantiles.

use super::quantile::{Q, qs};
use crate::array::{Array, Expr, Reduce, Request};
use crate::autodiff::{Rule, Rules, Site, reshaped};
use crate::dtype::DType::I64;
use crate::error::Result;
use crate::ops::indexing::Combine;

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    for name in ["sort", "sort_by_key"] {
        let rule = of_moves(sort_order).dropping_if(|edge| edge.at != edge.result_position());
        rules.add(name, rule);
    }
    rules.add("top_k", of_moves(top_order));
    for name in ["median", "quantile"] {
        let rule = Rule::new().forward(push_quantile).backward(pull_quantile).selecting();
        rules.add(name, rule.dropping_if(|edge| edge.is_backward()));
    }
}

/// The rule of an operation that only moves elements: each result takes them from the argument at its own position,
/// at the indices that `order` gives.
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
            let (seed, axis) = (seed.cast(zeros.dtype()?), site.axis() as isize);
            Ok(zeros.scatter_along_axis(axis, order(site)?, seed, Combine::Replace)?.into())
        })
}

/// The positions that `top_k` took. The -1 of a missing element is moved out of range, where it takes no part.
fn top_order(site: &Site) -> Result<Expr> {
    let positions = site.results()[1].cast(I64);
    Ok(positions.less(0).select(i64::MAX, &positions))
}

/// Starts a call of `operation` on the site's first argument, with the site's parameters.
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
    let axes: Vec<_> = site.axes().iter().map(|axis| axis + 1).collect();
    let over = Reduce::over(axes).keepdims();
    let (x, weight) = (site.arguments()[0].stop_gradient(), &neighbours[2]);
    let share = |neighbour: &Array, own_weight: Expr| -> Result<Expr> {
        let is_it = site.is_selected().iter().fold(x.equal(neighbour), |all, kept| all.and(kept));
        let ties = is_it.count_nonzero(over.clone())?;
        Ok(is_it.select(own_weight / ties.cast(weight.dtype()), 0))
    };
    Ok((share(&neighbours[0], 1 - weight)? + share(&neighbours[1], weight.into())?, over))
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
