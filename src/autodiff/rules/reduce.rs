//! The rules of the built-in reductions.

use crate::array::Expr;
use crate::autodiff::Site;
use crate::error::Result;

/// `seed` times the derivative of a result by each element, if the reduction has a rule.
pub(crate) fn product(name: &str, site: &Site, seed: &Expr) -> Result<Option<Expr>> {
    let result = site.result();
    Ok(Some(match (name, site.plane()) {
        ("sum", _) => seed.clone(),
        ("mean", _) | ("mean_var", 0) => seed / site.count()?,
        ("var" | "mean_var", _) => seed * half_slope_of_variance(site)? * 2,
        // Constant data is a kink, as zero is for `abs`.
        ("std", _) => {
            seed * half_slope_of_variance(site)? / result.equal(0).select(f64::INFINITY, result)
        }
        ("min" | "max", _) => {
            let x = &site.arguments()[0];
            // A result that was rounded to a half float may equal no element.
            let result = &if site.is_rounded() {
                x.reduce(name, site.reduce())?.into()
            } else {
                result.clone()
            };
            let extreme = x.equal(result).or(x.is_nan().and(result.is_nan()));
            let ties = extreme.count_nonzero(site.plain_reduce())?.cast(result.dtype()?);
            extreme.select(seed / ties, 0)
        }
        ("prod", _) => seed * product_of_others(site)?,
        _ => return Ok(None),
    }))
}

fn half_slope_of_variance(site: &Site) -> Result<Expr> {
    let x = &site.arguments()[0];
    // Zeros in place of NaNs, which would otherwise come back through a second derivative.
    let clean = if site.options().skip_nan { x.is_nan().select(0, x) } else { x.clone() };
    let deviation = match site.arguments().get(1) {
        Some(mean) if site.position() == 1 => mean - clean,
        Some(mean) => clean - mean,
        None => clean - x.mean(site.reduce())?,
    };
    Ok(deviation / (site.count()? - site.options().ddof).maximum(0))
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
    let whole = if site.is_rounded() { x.prod(over)?.into() } else { site.result().clone() };
    Ok(zero.select(at_zero, whole / nonzero))
}
