//! The derivative rules of `matmul` and `dot`, which are linear in each factor.

use super::multiply::last_two;
use crate::array::{Array, Expr, Reduce};
use crate::autodiff::{Rule, Rules, Site, reshaped};
use crate::error::Result;
use crate::layout::broadcast;
use crate::ops::indexing::summed_to;

/// For each side of a product, the axis that it does not sum over. A vector lacks that one.
const OUTER: [isize; 2] = [-2, -1];

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    let of_matmul = Rule::new().forward(push_matmul).backward(pull_matmul);
    let marking = Rule::new().forward(mark_product).backward(mark_factor);
    rules.add("matmul", of_matmul.marking(marking));
    let of_dot = Rule::new().forward(push_dot).backward(pull_dot);
    let marking =
        Rule::new().forward(|site, marks| Ok(marks.sum(over(site))?.into())).backward(spread);
    rules.add("dot", of_dot.marking(marking));
}

/// The product of `a` and `b`, at the level of the call that is differentiated.
pub(in crate::ops) fn matmul(site: &Site, a: impl Into<Expr>, b: impl Into<Expr>) -> Result<Array> {
    let request = site.result().context()?.request("vkarray::matmul");
    request.operand(a).operand(b).accuracy(site.options().accuracy).run()
}

fn is_vector(site: &Site, side: usize) -> bool {
    site.arguments()[side].shape().is_ok_and(|shape| shape.len() == 1)
}

/// `value`, which is shaped as the factors on `sides` or as their product, with the axes that vectors among those lack.
fn as_matrix(site: &Site, value: &Expr, sides: &[usize]) -> Expr {
    let vectors = sides.iter().rev().filter(|&&side| is_vector(site, side));
    vectors.fold(value.clone(), |value, &side| value.unsqueeze(OUTER[side]))
}

/// The `other` factor of a product whose seed stands on `side`, with zeros in the lines that meet none of the seed's
/// `marks`.
fn where_met(other: Expr, marks: &Expr, side: usize) -> Result<Expr> {
    let (rank, shape) = (marks.shape()?.len() as isize, other.shape()?);
    let is_shared =
        |axis: &isize| shape.len().checked_add_signed(*axis).is_none_or(|axis| shape[axis] == 1);
    let axes: Vec<_> = (-rank..-2).filter(is_shared).chain([OUTER[side]]).collect();
    Ok(marks.sum(Reduce::over(axes).keepdims())?.swap_axes(-1, -2)?.select(other, 0))
}

fn push_matmul(site: &Site, seed: &Expr) -> Result<Expr> {
    let (own, side) = (site.position(), 1 - site.position());
    let mut other = site.arguments()[side].clone();
    if let Some(marks) = &site.marks {
        let marks = as_matrix(site, marks, &[own]);
        let met = where_met(as_matrix(site, &other, &[side]), &marks, own)?;
        let is_vector = is_vector(site, side);
        other = if is_vector { reshaped(&met.stored()?, other.shape()?)?.into() } else { met };
    }
    if own == 0 { matmul(site, seed, other) } else { matmul(site, other, seed) }.map(Expr::from)
}

fn pull_matmul(site: &Site, seed: &Expr) -> Result<Expr> {
    let (own, side) = (site.position(), 1 - site.position());
    let other = site.arguments()[side].stored()?;
    let other = if other.rank() == 1 { other.unsqueeze(OUTER[side])? } else { other };
    let (seed, mut other) = (as_matrix(site, seed, &[0, 1]), Expr::from(other.swap_axes(-1, -2)?));
    if let Some(marks) = &site.marks {
        other = where_met(other, &as_matrix(site, marks, &[0, 1]), own)?;
    }
    let factors = if own == 0 { [seed, other] } else { [other, seed] };
    let shape = site.arguments()[own].shape()?;
    // The batch axes of a shared left factor's seed lie apart from its inner axis, so joining them takes copies.
    let len = |factor: &Expr| factor.shape().map(|shape| shape.iter().product::<usize>());
    let ([_, inner], [_, columns]) =
        (last_two(factors[0].shape()?).1, last_two(factors[1].shape()?).1);
    let product = (len(&factors[0])? / inner.max(1)).saturating_mul(columns);
    if own == 1 || product > len(&factors[0])? + len(&factors[1])? {
        let [left, right] = with_batches_inside(factors, last_two(shape).0)?;
        return Ok(reshaped(&matmul(site, left, right)?, shape)?.into());
    }
    let shares = matmul(site, &factors[0], &factors[1])?;
    let shares = if is_vector(site, own) { shares.squeeze(OUTER[own])? } else { shares };
    summed_to(shares.into(), shape)
}

/// The `factors` of a product that is to be summed along the batch axes which `kept` lacks, or has with extent 1. Those
/// axes join the inner one, so that the product sums them itself, and is no larger than its sum.
fn with_batches_inside(factors: [Expr; 2], kept: &[usize]) -> Result<[Expr; 2]> {
    let batches =
        broadcast("matmul", last_two(factors[0].shape()?).0, last_two(factors[1].shape()?).0)?;
    let (rank, lacking) = (batches.len(), batches.len() - kept.len());
    let is_summed =
        |&axis: &usize| batches[axis] != 1 && (axis < lacking || kept[axis - lacking] == 1);
    let (summed, others): (Vec<_>, Vec<_>) = (0..rank).partition(is_summed);
    if summed.is_empty() {
        return Ok(factors);
    }
    // The inner axis is the last of the left factor, and the one before that of the right.
    let joined = |factor: &Expr, [before, inner, after]: [&[usize]; 3]| -> Result<Expr> {
        let factor = factor.stored()?;
        let factor = (factor.rank()..rank + 2).try_fold(factor, |factor, _| factor.unsqueeze(0))?;
        let extents =
            |axes: &[usize]| Vec::from_iter(axes.iter().map(|&axis| factor.shape()[axis]));
        let [before, inner] = [[&others, before].concat(), [&summed, inner].concat()];
        let shape =
            [extents(&before), vec![extents(&inner).iter().product()], extents(after)].concat();
        let order: Vec<_> =
            before.iter().chain(&inner).chain(after).map(|&axis| axis as isize).collect();
        Ok(reshaped(&factor.permute(order)?, &shape)?.into())
    };
    let [first, last] = [[rank], [rank + 1]];
    Ok([joined(&factors[0], [&first, &last, &[]])?, joined(&factors[1], [&[], &first, &last])?])
}

/// A line of the product is marked if any of the factor's line is.
fn mark_product(site: &Site, marks: &Expr) -> Result<Expr> {
    let (own, side) = (site.position(), 1 - site.position());
    let over = match (is_vector(site, own), is_vector(site, side)) {
        (true, _) => Reduce::all(),
        (false, true) => Reduce::over(OUTER[side]),
        (false, false) => Reduce::over(OUTER[side]).keepdims(),
    };
    marks.sum(over).map(Expr::from)
}

/// A line of the factor is marked if any of the product's line is.
fn mark_factor(site: &Site, marks: &Expr) -> Result<Expr> {
    let own = site.position();
    if is_vector(site, own) {
        return marks.sum(..).map(Expr::from);
    }
    let mut lines = site.arguments()[own].shape()?.to_vec();
    let inner = lines.len() - 1 - own;
    lines[inner] = 1;
    summed_to(as_matrix(site, marks, &[0, 1]), &lines)
}

fn over(site: &Site) -> Reduce {
    let over = Reduce::over(site.axes()).accuracy(site.options().accuracy);
    if site.options().keepdims { over.keepdims() } else { over }
}

fn push_dot(site: &Site, seed: &Expr) -> Result<Expr> {
    let seed = seed.stretched(site.arguments()[0].shape()?);
    let other = site.marked(site.arguments()[1 - site.position()].clone());
    seed.dot(other, over(site)).map(Expr::from)
}

/// Gives each element of a `dot` the value that its sum has in `of_sums`.
fn spread(site: &Site, of_sums: &Expr) -> Result<Expr> {
    let kept = site.options().axes.reduce(site.arguments()[0].shape()?, true);
    reshaped(&of_sums.stored()?, &kept).map(Expr::from)
}

fn pull_dot(site: &Site, seed: &Expr) -> Result<Expr> {
    let shares = spread(site, seed)? * &site.arguments()[1 - site.position()];
    Ok(shares.stretched(site.arguments()[0].shape()?))
}
