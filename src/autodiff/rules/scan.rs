//! The rules of the scans. Each derivative is a running sum, or a recurrence `d = factor * d + weight * seed`.

use crate::array::{Array, Expr, Scan};
use crate::autodiff::{Rule, Site, add_rule};
use crate::dtype::DType;
use crate::error::Result;
use crate::registry::Registry;

/// Gives the factors and the weights.
type Linearise = fn(&Site) -> Result<(Expr, Expr)>;

const RULES: &[(&str, Linearise)] = &[
    ("cumprod", of_product),
    ("cummax", |site| of_extreme(site, |x, scan| x.cummax(scan), |x, best| x.greater_equal(best))),
    ("cummin", |site| of_extreme(site, |x, scan| x.cummin(scan), |x, best| x.less_equal(best))),
    ("logcumsumexp", of_logarithm),
    ("recurrence", of_recurrence),
];

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let of_sum = Rule::new()
        .forward(|site, seed| {
            Ok(unless_skipped(site, seed.clone(), 0).cumsum(like(site, false))?.into())
        })
        .backward(|site, seed| Ok(unless_skipped(site, seed.cumsum(like(site, true))?.into(), 0)));
    add_rule(registry, "cumsum", of_sum)?;
    RULES.iter().try_for_each(|&(name, linearise)| {
        let rule = Rule::new()
            .forward(move |site, seed| {
                let (factors, weights) = linearise(site)?;
                Ok((weights * seed).recurrence(factors, like(site, false))?.into())
            })
            .backward(move |site, seed| {
                let (factors, weights) = linearise(site)?;
                let back = in_order(site, true).exclusive();
                if flag(site, "exclusive") {
                    return Ok(weights * seed.recurrence(factors, back)?);
                }
                Ok(weights * (seed + (seed * &factors).recurrence(&factors, back)?))
            });
        add_rule(registry, name, rule)
    })
}

fn of_product(site: &Site) -> Result<(Expr, Expr)> {
    let x = unless_skipped(site, site.arguments()[0].clone(), 1);
    let before = x.cumprod(in_order(site, false).exclusive())?;
    Ok((x, unless_skipped(site, before.into(), 0)))
}

/// A result follows the last element that was as good as any before it.
fn of_extreme(
    site: &Site,
    scan: fn(&Expr, Scan) -> Result<Array>,
    is_as_good: fn(&Expr, &Array) -> Expr,
) -> Result<(Expr, Expr)> {
    let (x, before) = (site.arguments()[0].stop_gradient(), in_order(site, false).exclusive());
    let leads = if site.options().skip_nan {
        is_as_good(&x, &scan(&x, before.skip_nan())?)
    } else {
        is_as_good(&x, &scan(&x, before)?).or(x.is_nan())
    };
    Ok(((!&leads).cast(x.dtype()?), leads.cast(x.dtype()?)))
}

/// Each element takes its share of the sum from those before it. The results are rounded too coarsely to give that, so
/// the sums are formed again, each relative to the greatest element so far.
fn of_logarithm(site: &Site) -> Result<(Expr, Expr)> {
    let (x, nothing) = (&site.arguments()[0], f64::NEG_INFINITY);
    let x = if site.options().skip_nan { x.is_nan().select(nothing, x) } else { x.clone() };
    let far = if x.dtype()? == DType::F64 { f64::MAX } else { f32::MAX.into() };
    let (x, before) = (x.minimum(far), || in_order(site, false).exclusive());
    let top_before = x.stop_gradient().cummax(before())?;
    let top = x.stop_gradient().maximum(&top_before).maximum(-far);
    let (own, factors) = ((&x - &top).exp(), (top_before - top).exp());
    let earlier = own.recurrence(&factors, before())? * factors;
    // The greatest element adds 1, unless all are -∞.
    let sum = &earlier + &own;
    let sum = sum.equal(0).select(1, &sum);
    Ok((earlier / &sum, own / sum))
}

fn of_recurrence(site: &Site) -> Result<(Expr, Expr)> {
    let [x, factors] =
        [0, 1].map(|at| site.number(at).map_or_else(|| site.arguments()[at].clone(), Expr::from));
    if site.position() == 0 {
        return Ok((factors, 1.into()));
    }
    let before = x.recurrence(&factors, in_order(site, false).exclusive())?;
    Ok((factors, before.into()))
}

fn unless_skipped(site: &Site, value: Expr, neutral: i32) -> Expr {
    if site.options().skip_nan {
        site.arguments()[0].is_nan().select(neutral, value)
    } else {
        value
    }
}

fn flag(site: &Site, name: &str) -> bool {
    site.options().parameter(name) == Ok(true)
}

/// Along the call's axis at its level, in its order or `against` that.
fn in_order(site: &Site, against: bool) -> Scan {
    let scan = Scan::along(site.axis() as isize).accuracy(site.options().accuracy);
    if flag(site, "reverse") == against { scan } else { scan.reverse() }
}

/// The same, and exclusive if the call is.
fn like(site: &Site, against: bool) -> Scan {
    let scan = in_order(site, against);
    if flag(site, "exclusive") { scan.exclusive() } else { scan }
}
