//! The derivative rules of the built-in reductions.
//!
//! Each function `of_…` gives the seed times the derivative of a result by each element, or by each weight.
//! The seed is the tangent or the cotangent that is being passed on, and the `Site` says which call, argument
//! and result are meant. `autodiff/reach.rs` explains marks, which `marking`, `dropping_if` and `finite_if`
//! concern.

use super::DDOF;
use super::weighted::Freedom;
use crate::autodiff::{Edge, Rule, Rules, Site};
use crate::kinds::WEIGHTS;
use crate::{Array, DType, Expr, Reduce, Result};

/// Computes the minimum or the maximum of an expression.
type Extreme = fn(&Expr, Reduce) -> Result<Array>;
/// For each result of a reduction, which extreme it is, if any.
type Extremes = &'static [Option<Extreme>];

const MIN: Option<Extreme> = Some(|x, over| x.min(over));
const MAX: Option<Extreme> = Some(|x, over| x.max(over));
/// The results of `summary`: the count, which has no derivative, the mean, the standard deviation, and the
/// two extremes.
const SUMMARY: Extremes = &[None, None, None, MIN, MAX];

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    // Without weights, the slopes of `sum` and `mean` are finite whatever the data.
    let is_plain = |edge: &Edge<'_>| edge.has_options(|own| own.selector(WEIGHTS).is_none());
    let of_mean_var = |site: &Site, seed: &Expr| [of_mean, of_variance][site.plane()](site, seed);
    let of_extremes =
        |all| with_extremes(all).dropping_if(|edge| edge.is_backward()).finite_if(|_| true);
    let drops = |edge: &Edge<'_>| edge.is_backward() && SUMMARY[edge.result_position()].is_some();
    let listed = [
        ("sum", Rule::pointwise(of_sum).finite_if(is_plain)),
        ("prod", Rule::pointwise(|site, seed| Ok(seed * product_of_others(site)?))),
        ("mean", Rule::pointwise(of_mean).finite_if(is_plain)),
        ("var", Rule::pointwise(of_variance)),
        ("std", Rule::pointwise(of_deviation)),
        ("mean_var", Rule::pointwise(of_mean_var)),
        ("logsumexp", Rule::pointwise(of_logsumexp)),
        ("min", of_extremes(&[MIN])),
        ("max", of_extremes(&[MAX])),
        ("min_max", of_extremes(&[MIN, MAX])),
        ("summary", with_extremes(SUMMARY).dropping_if(drops)),
    ];
    for (name, rule) in listed {
        rules.add(name, rule);
    }
}

/// The rule of a reduction with extremes among its results, at the positions that `which` names. The elements
/// that tie for an extreme share its derivative equally. Any other result is the mean or the standard
/// deviation of `summary`.
fn with_extremes(which: Extremes) -> Rule {
    let product = move |site: &Site, seed: &Expr| match which[site.result_position()] {
        Some(extreme) => {
            let is_extreme = is_extreme(site, extreme)?;
            let ties = is_extreme.count_nonzero(site.plain_reduce())?.cast(site.result().dtype()?);
            Ok(is_extreme.select(seed / ties, 0))
        }
        None => [of_mean, of_deviation][site.result_position() - 1](site, seed),
    };
    let marking = move |site: &Site, marks: &Expr| match which[site.result_position()] {
        Some(extreme) => Ok(is_extreme(site, extreme)?.select(marks, 0)),
        None => Ok(marks.clone()),
    };
    Rule::pointwise(product).marking(Rule::pointwise(marking))
}

/// `x` times the call's weights, if it has any.
fn weighted(site: &Site, x: &Expr) -> Expr {
    site.weights().map_or_else(|| x.clone(), |weights| x * weights)
}

fn of_sum(site: &Site, seed: &Expr) -> Result<Expr> {
    Ok(if site.is_by_weights() { seed * &site.arguments()[0] } else { weighted(site, seed) })
}

fn of_mean(site: &Site, seed: &Expr) -> Result<Expr> {
    if site.is_by_weights() {
        return Ok(seed * deviation(site, &elements(site)?)? / site.count()?);
    }
    Ok(weighted(site, seed) / site.count()?)
}

fn of_variance(site: &Site, seed: &Expr) -> Result<Expr> {
    let (x, freedom) = (elements(site)?, freedom(site)?);
    if !site.is_by_weights() {
        return Ok(seed * by_elements(site, deviation(site, &x)?, &freedom) * 2);
    }
    let variance = x.var(site.reduce().ddof(DDOF.of(site.options())))?;
    Ok(seed * (deviation(site, &x)?.square() - freedom.by_weights(variance)) / freedom.divisor)
}

/// The derivative of `std`. Deviations from the mean are divided by the result first, as their squares or
/// products may be out of range. Where the result is 0 there is no derivative, and 0 is given, as for `abs`
/// at zero.
fn of_deviation(site: &Site, seed: &Expr) -> Result<Expr> {
    let (x, freedom) = (elements(site)?, freedom(site)?);
    let scores = |result: &Expr| -> Result<Expr> {
        Ok(deviation(site, &x)? / result.equal(0).select(f64::INFINITY, result))
    };
    if !site.is_by_weights() {
        return Ok(seed * by_elements(site, scores(site.result())?, &freedom));
    }
    // The call's own result may have been rounded to a half float.
    let result = x.std(site.reduce().ddof(DDOF.of(site.options())))?.into();
    Ok(seed
        * ((scores(&result)?.square() - freedom.by_weights(1)) * (result / (freedom.divisor * 2))))
}

/// The derivative of `logsumexp`, which is exp(x − result). These shares should add up to 1, but a large
/// result was rounded coarsely. Dividing by their sum takes that error out again.
fn of_logsumexp(site: &Site, seed: &Expr) -> Result<Expr> {
    let shares = (&site.arguments()[0] - site.result()).exp();
    Ok(seed * &shares / shares.sum(site.reduce())?)
}

/// Whether each element equals the `extreme` of its line.
fn is_extreme(site: &Site, extreme: Extreme) -> Result<Expr> {
    let x = &site.arguments()[0];
    // A result that was rounded to a half float may equal no element.
    let result =
        if site.is_rounded() { extreme(x, site.reduce())?.into() } else { site.result().clone() };
    Ok(is_same(x, &result))
}

/// Whether `x` and `y` are equal, or both NaN.
pub(in crate::ops) fn is_same(x: &Expr, y: &Expr) -> Expr {
    x.equal(y).or(x.is_nan().and(y.is_nan()))
}

/// The degrees of freedom that the call's variance is divided by.
fn freedom(site: &Site) -> Result<Freedom> {
    Freedom::new(site.count()?, site.options(), || {
        let x = &site.arguments()[0];
        let weights = site.weights().map_or(1.into(), Expr::clone).stretched(x.shape()?);
        let kept = if site.options().skip_nan { x.is_nan().select(0, &weights) } else { weights };
        Ok([kept.clone(), kept.mean(site.plain_reduce().weights(&kept))?.into()])
    })
}

/// Each deviation times its weight, over the variance's divisor. The weight is divided first, because a
/// deviation times a weight may overflow.
fn by_elements(site: &Site, deviations: Expr, freedom: &Freedom) -> Expr {
    match site.weights() {
        Some(weights) => deviations * (weights / &freedom.divisor),
        None => deviations / &freedom.divisor,
    }
}

/// The call's elements, possibly shifted by a constant for each line, which changes no deviation. Integers of
/// 32 or 64 bits would lose digits if they were cast to floats before a mean is subtracted. So without
/// weights they stay integers, and with weights their mean in f64 is subtracted before the cast.
fn elements(site: &Site) -> Result<Expr> {
    let Some(integers) = site.wide_integers(0) else { return Ok(site.arguments()[0].clone()) };
    let Some(weights) = site.weights() else { return Ok(integers.clone()) };
    let mean =
        integers.mean(site.plain_reduce().weights(weights.stop_gradient().cast(DType::F64)))?;
    Ok((integers - mean).cast(site.result().dtype()?))
}

/// The deviations of `x`, which comes from [`elements`], from the given mean or else from its own.
fn deviation(site: &Site, x: &Expr) -> Result<Expr> {
    // Zeros in place of NaNs, which would otherwise come back through a second derivative.
    let mut clean = if site.options().skip_nan { x.is_nan().select(0, x) } else { x.clone() };
    if let Some(is_selected) = site.is_selected() {
        clean = is_selected.select(clean, 0);
    }
    Ok(match site.arguments().get(1) {
        Some(mean) if site.position() == 1 => mean - clean,
        Some(mean) => clean - mean,
        None => {
            // The mean was rounded, and what that dropped is the mean of the deviations from it.
            let mean = x.mean(site.reduce())?;
            clean - &mean - (x - &mean).mean(site.reduce())?
        }
    })
}

/// For each element, the product of the others on its line. That is the whole product over the
/// element, except at a zero, an infinity or a NaN, or if the product has left the range of floats.
/// So two elements of each line get a product of their own. The pivot is the least in magnitude if
/// the product is small, and else the greatest. The second is the least of the rest: a zero beside
/// an infinity, or a second zero, whose own derivative is not zero.
fn product_of_others(site: &Site) -> Result<Expr> {
    let (x, over) = (&site.arguments()[0], || site.plain_reduce());
    let x = if site.options().skip_nan { x.is_nan().select(1, x) } else { x.clone() };
    let product = if site.is_rounded() { x.prod(over())?.into() } else { site.result().clone() };

    let mut line = vec![1; x.shape()?.len()];
    for axis in site.options().axes.iter() {
        line[axis] = x.shape()?[axis];
    }
    let (places, size) = (x.context()?.indices(&line).cast(DType::I64), x.stop_gradient().abs());
    let is_pivot = places.equal(product.abs().less(1).select(-&size, &size).argmax(over())?);
    let is_second = places.equal(is_pivot.select(f64::INFINITY, size).argmin(over())?);
    let without = |is_it: &Expr| is_it.select(1, &x).prod(over());
    let (of_pivot, of_second) = (without(&is_pivot)?, without(&is_second)?);
    let pivot = Expr::from(is_pivot.select(&x, 0).sum(over())?);

    let least_normal = super::least_normal(x.dtype()?.arithmetic());
    let is_ordinary = |x: &Expr| x.is_finite().and(x.not_equal(0));
    let is_in_range = product.is_finite().and(product.abs().greater_equal(least_normal));
    let is_lost = is_ordinary(&pivot).and(!is_in_range);
    // Any further zero, infinity or NaN has its like among the others, and so changes at most their sign.
    let divisor = is_ordinary(&x).select(&x, x.less(0).select(-1, 1).cast(x.dtype()?));
    let of_rest = is_lost.select(&of_pivot * (pivot / &divisor), product / divisor);
    Ok(is_pivot.select(of_pivot, is_second.select(of_second, of_rest)))
}
