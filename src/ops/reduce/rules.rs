//! The rules of the built-in reductions.

use super::DDOF;
use super::weighted::Freedom;
use crate::array::{Array, Expr, Reduce};
use crate::autodiff::{Edge, Rule, Site, add_rule};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::kinds::WEIGHTS;
use crate::registry::Registry;

/// The seed times the derivative of a result by each element.
type Product = fn(&Site, &Expr) -> Result<Expr>;

type Extreme = fn(&Expr, Reduce) -> Result<Array>;
/// Which extreme the result at a position is, if any.
type Which = fn(usize) -> Option<Extreme>;

const MIN: Extreme = |x, over| x.min(over);
const MAX: Extreme = |x, over| x.max(over);

const RULES: &[(&str, Product)] = &[
    ("sum", |site, seed| {
        Ok(if site.is_by_weights() { seed * &site.arguments()[0] } else { weighted(site, seed) })
    }),
    ("prod", |site, seed| Ok(seed * product_of_others(site)?)),
    ("mean", of_mean),
    ("var", of_variance),
    ("std", of_deviation),
    ("mean_var", |site, seed| [of_mean, of_variance][site.plane()](site, seed)),
    ("logsumexp", of_logsumexp),
];

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for &(name, product) in RULES {
        let mut rule = Rule::pointwise(product);
        if ["sum", "mean"].contains(&name) {
            rule = rule
                .finite_if(|edge| edge.has_options(|options| options.selector(WEIGHTS).is_none()));
        }
        add_rule(registry, name, rule)?;
    }
    let extremes: [(_, Which); 3] = [
        ("min", |_| Some(MIN)),
        ("max", |_| Some(MAX)),
        ("min_max", |position| Some([MIN, MAX][position])),
    ];
    for (name, which) in extremes {
        add_rule(
            registry,
            name,
            with_extremes(which).dropping_if(|edge| edge.is_backward()).finite_if(|_| true),
        )?;
    }
    let drops =
        |edge: &Edge<'_>| edge.is_backward() && in_summary(edge.result_position()).is_some();
    add_rule(registry, "summary", with_extremes(in_summary).dropping_if(drops))
}

/// A summary has a count, which is no float, a mean, a deviation, and then the extremes.
fn in_summary(position: usize) -> Option<Extreme> {
    [None, None, None, Some(MIN), Some(MAX)][position]
}

/// For a reduction whose results are extremes, where `which` says so, and otherwise those of a summary.
fn with_extremes(which: Which) -> Rule {
    let product = move |site: &Site, seed: &Expr| match which(site.result_position()) {
        Some(extreme) => {
            let is_extreme = is_extreme(site, extreme)?;
            let ties = is_extreme.count_nonzero(site.plain_reduce())?.cast(site.result().dtype()?);
            Ok(is_extreme.select(seed / ties, 0))
        }
        None => [of_mean, of_deviation][site.result_position() - 1](site, seed),
    };
    let marking = move |site: &Site, marks: &Expr| match which(site.result_position()) {
        Some(extreme) => Ok(is_extreme(site, extreme)?.select(marks, 0)),
        None => Ok(marks.clone()),
    };
    Rule::pointwise(product).marking(Rule::pointwise(marking))
}

fn weighted(site: &Site, x: &Expr) -> Expr {
    site.weights().map_or_else(|| x.clone(), |weights| x * weights)
}

fn of_mean(site: &Site, seed: &Expr) -> Result<Expr> {
    Ok(if site.is_by_weights() {
        seed * deviation(site, &elements(site)?)?
    } else {
        weighted(site, seed)
    } / site.count()?)
}

fn of_variance(site: &Site, seed: &Expr) -> Result<Expr> {
    let (x, freedom) = (elements(site)?, freedom(site)?);
    if !site.is_by_weights() {
        return Ok(seed * by_elements(site, deviation(site, &x)?, &freedom) * 2);
    }
    let variance = x.var(site.reduce().ddof(DDOF.of(site.options())))?;
    Ok(seed * (deviation(site, &x)?.square() - freedom.by_weights(variance)) / freedom.divisor)
}

/// Deviations are divided by the result before they meet anything else, as their squares or products may be out of
/// range. Constant data is a kink, as zero is for `abs`.
fn of_deviation(site: &Site, seed: &Expr) -> Result<Expr> {
    let (x, freedom) = (elements(site)?, freedom(site)?);
    let scores = |result: &Expr| {
        Ok::<_, Error>(deviation(site, &x)? / result.equal(0).select(f64::INFINITY, result))
    };
    if !site.is_by_weights() {
        return Ok(seed * by_elements(site, scores(site.result())?, &freedom));
    }
    // The call's own result may have been rounded to a half float.
    let result = x.std(site.reduce().ddof(DDOF.of(site.options())))?.into();
    Ok(seed
        * ((scores(&result)?.square() - freedom.by_weights(1)) * (result / (freedom.divisor * 2))))
}

/// A large result was rounded coarsely, and the sum of the shares takes that out again.
fn of_logsumexp(site: &Site, seed: &Expr) -> Result<Expr> {
    let shares = (&site.arguments()[0] - site.result()).exp();
    Ok(seed * &shares / shares.sum(site.reduce())?)
}

fn is_extreme(site: &Site, extreme: Extreme) -> Result<Expr> {
    let x = &site.arguments()[0];
    // A result that was rounded to a half float may equal no element.
    let result =
        if site.is_rounded() { extreme(x, site.reduce())?.into() } else { site.result().clone() };
    Ok(is_same(x, &result))
}

/// Whether they are equal, or both NaN.
pub(in crate::ops) fn is_same(x: &Expr, y: &Expr) -> Expr {
    x.equal(y).or(x.is_nan().and(y.is_nan()))
}

fn freedom(site: &Site) -> Result<Freedom> {
    Freedom::new(site.count()?, site.options(), || {
        let x = &site.arguments()[0];
        let weights = site.weights().map_or(1.into(), Expr::clone).stretched(x.shape()?);
        let kept = if site.options().skip_nan { x.is_nan().select(0, &weights) } else { weights };
        Ok([kept.clone(), kept.mean(site.plain_reduce().weights(&kept))?.into()])
    })
}

/// Each deviation times its weight over the divisor. That quotient is small, where the other product may overflow.
fn by_elements(site: &Site, deviations: Expr, freedom: &Freedom) -> Expr {
    match site.weights() {
        Some(weights) => deviations * (weights / &freedom.divisor),
        None => deviations / &freedom.divisor,
    }
}

/// The elements, but for an offset. Wide integers are centred before they are rounded: by the given mean, which takes
/// them as they are, or by their own in f64.
fn elements(site: &Site) -> Result<Expr> {
    let Some(integers) = site.wide_integers(0) else { return Ok(site.arguments()[0].clone()) };
    let Some(weights) = site.weights() else { return Ok(integers.clone()) };
    let mean =
        integers.mean(site.plain_reduce().weights(weights.stop_gradient().cast(DType::F64)))?;
    Ok((integers - mean).cast(site.result().dtype()?))
}

/// Of the [`elements`] `x`.
fn deviation(site: &Site, x: &Expr) -> Result<Expr> {
    // Zeros in place of NaNs, which would otherwise come back through a second derivative.
    let clean = if site.options().skip_nan { x.is_nan().select(0, x) } else { x.clone() };
    let clean = site
        .is_selected()
        .into_iter()
        .fold(clean, |clean, is_selected| is_selected.select(clean, 0));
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

/// The product over each element, but for where that quotient would be wrong: at a zero, an infinity or a NaN, and if the
/// product has left the range of floats. So two elements of each line get a product of their own. The pivot is the one most
/// to blame: the least in magnitude if the product is small, and else the greatest. The other is the least of the rest, which
/// may be a zero beside an infinity, or a second zero, whose own derivative is not zero.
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

    let least_normal =
        if x.dtype()? == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    let is_ordinary = |x: &Expr| x.is_finite().and(x.not_equal(0));
    let is_in_range = product.is_finite().and(product.abs().greater_equal(least_normal));
    let is_lost = is_ordinary(&pivot).and(!is_in_range);
    // Any further zero, infinity or NaN has its like among the others, and so changes at most their sign.
    let divisor = is_ordinary(&x).select(&x, x.less(0).select(-1, 1).cast(x.dtype()?));
    let of_rest = is_lost.select(&of_pivot * (pivot / &divisor), product / divisor);
    Ok(is_pivot.select(of_pivot, is_second.select(of_second, of_rest)))
}
