//! The rules of the built-in reductions.

use crate::array::{Array, Expr, Reduce};
use crate::autodiff::{Rule, Site, add_rule};
use crate::error::Result;
use crate::registry::Registry;

/// The seed times the derivative of a result by each element.
type Product = fn(&Site, &Expr) -> Result<Expr>;

const RULES: &[(&str, Product)] = &[
    ("sum", |site, seed| {
        Ok(if site.is_by_weights() { seed * &site.arguments()[0] } else { weighted(site, seed) })
    }),
    ("prod", |site, seed| Ok(seed * product_of_others(site)?)),
    ("mean", of_mean),
    ("var", of_variance),
    ("std", of_deviation),
    ("mean_var", |site, seed| [of_mean, of_variance][site.plane()](site, seed)),
    ("min", of_min),
    ("max", of_max),
    ("min_max", |site, seed| [of_min, of_max][site.result_position()](site, seed)),
    // The count, which comes first, is no float.
    ("summary", |site, seed| {
        [of_mean, of_deviation, of_min, of_max][site.result_position() - 1](site, seed)
    }),
    ("logsumexp", of_logsumexp),
];

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    RULES.iter().try_for_each(|&(name, product)| add_rule(registry, name, Rule::pointwise(product)))
}

fn weighted(site: &Site, x: &Expr) -> Expr {
    site.weights().map_or_else(|| x.clone(), |weights| x * weights)
}

fn of_mean(site: &Site, seed: &Expr) -> Result<Expr> {
    Ok(if site.is_by_weights() { seed * deviation(site)? } else { weighted(site, seed) }
        / site.count()?)
}

fn of_variance(site: &Site, seed: &Expr) -> Result<Expr> {
    Ok(seed * half_slope_of_variance(site)? * 2)
}

/// Constant data is a kink, as zero is for `abs`.
fn of_deviation(site: &Site, seed: &Expr) -> Result<Expr> {
    let result = site.result();
    Ok(seed * half_slope_of_variance(site)? / result.equal(0).select(f64::INFINITY, result))
}

/// A large result was rounded coarsely, and the sum of the shares takes that out again.
fn of_logsumexp(site: &Site, seed: &Expr) -> Result<Expr> {
    let shares = (&site.arguments()[0] - site.result()).exp();
    Ok(seed * &shares / shares.sum(site.reduce())?)
}

fn of_min(site: &Site, seed: &Expr) -> Result<Expr> {
    of_extreme(site, seed, |x, over| x.min(over))
}

fn of_max(site: &Site, seed: &Expr) -> Result<Expr> {
    of_extreme(site, seed, |x, over| x.max(over))
}

fn of_extreme(
    site: &Site,
    seed: &Expr,
    reduce: fn(&Expr, Reduce) -> Result<Array>,
) -> Result<Expr> {
    let x = &site.arguments()[0];
    // A result that was rounded to a half float may equal no element.
    let result =
        &if site.is_rounded() { reduce(x, site.reduce())?.into() } else { site.result().clone() };
    let extreme = x.equal(result).or(x.is_nan().and(result.is_nan()));
    let ties = extreme.count_nonzero(site.plain_reduce())?.cast(result.dtype()?);
    Ok(extreme.select(seed / ties, 0))
}

fn half_slope_of_variance(site: &Site) -> Result<Expr> {
    let (deviation, freedom) = (deviation(site)?, (site.count()? - site.options().ddof).maximum(0));
    if !site.is_by_weights() {
        return Ok(weighted(site, &deviation) / freedom);
    }
    let variance = site.arguments()[0].var(site.reduce().ddof(site.options().ddof))?;
    Ok((deviation.square() - variance) / (freedom * 2))
}

fn deviation(site: &Site) -> Result<Expr> {
    let x = &site.arguments()[0];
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

fn product_of_others(site: &Site) -> Result<Expr> {
    let x = &site.arguments()[0];
    let x = if site.options().skip_nan { x.is_nan().select(1, x) } else { x.clone() };
    let (zero, over) = (x.equal(0), site.plain_reduce());
    let (zeros, nonzero) = (zero.count_nonzero(over.clone())?, zero.select(1, &x));
    // The one other zero is kept as a term, so that the second derivative is right too.
    let other_zero = zero.select(&x, 0).sum(over.clone())? - &x;
    let rest = nonzero.prod(over.clone())?;
    let at_zero = &rest * zeros.equal(1).select(1, zeros.equal(2).select(other_zero, 0));
    let product = if site.is_rounded() { x.prod(over)?.into() } else { site.result().clone() };
    Ok(zero.select(at_zero, product / nonzero))
}
