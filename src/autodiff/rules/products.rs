//! The rules of `matmul` and `dot`, which are linear in each factor.

use super::indexing::summed_to;
use crate::array::{Array, Expr, Reduce};
use crate::autodiff::graph::reshaped;
use crate::autodiff::{Rule, Site, add_rule};
use crate::error::Result;
use crate::registry::Registry;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    add_rule(registry, "matmul", Rule::new().forward(push_matmul).backward(pull_matmul))?;
    add_rule(registry, "dot", Rule::new().forward(push_dot).backward(pull_dot))
}

/// At the level of the call that is differentiated.
pub(super) fn matmul(site: &Site, a: impl Into<Expr>, b: impl Into<Expr>) -> Result<Array> {
    let request = site.result().context()?.request("vkarray::matmul");
    request.operand(a).operand(b).accuracy(site.options().accuracy).run()
}

fn push_matmul(site: &Site, seed: &Expr) -> Result<Expr> {
    let mut factors = [&site.arguments()[0], &site.arguments()[1]];
    factors[site.position()] = seed;
    matmul(site, factors[0], factors[1]).map(Expr::from)
}

fn pull_matmul(site: &Site, seed: &Expr) -> Result<Expr> {
    let (shapes, mut seed) =
        ([site.arguments()[0].shape()?, site.arguments()[1].shape()?], seed.stored()?);
    // The axis that a vector lacks, as a matrix: a column has no last one, and a row none before that.
    let lacking = [-2, -1];
    for side in [1, 0].into_iter().filter(|&side| shapes[side].len() == 1) {
        seed = seed.unsqueeze(lacking[side])?;
    }
    let (own, side) = (site.position(), 1 - site.position());
    let other = site.arguments()[side].stored()?;
    let other = if other.rank() == 1 { other.unsqueeze(lacking[side])? } else { other };
    let other =
        other.permute((0..other.rank() as isize - 2).chain([-1, -2]).collect::<Vec<_>>())?;
    let shares = if own == 0 { matmul(site, seed, other)? } else { matmul(site, other, seed)? };
    summed_to(
        if shapes[own].len() == 1 { shares.squeeze(lacking[own])? } else { shares }.into(),
        shapes[own],
    )
}

fn push_dot(site: &Site, seed: &Expr) -> Result<Expr> {
    let over = Reduce::over(site.axes()).accuracy(site.options().accuracy);
    let seed = seed.stretched(site.arguments()[0].shape()?);
    let other = &site.arguments()[1 - site.position()];
    seed.dot(other, if site.options().keepdims { over.keepdims() } else { over }).map(Expr::from)
}

fn pull_dot(site: &Site, seed: &Expr) -> Result<Expr> {
    let shape = site.arguments()[0].shape()?;
    let seed = reshaped(&seed.stored()?, &site.options().axes.reduce(shape, true))?;
    Ok((seed * &site.arguments()[1 - site.position()]).stretched(shape))
}
