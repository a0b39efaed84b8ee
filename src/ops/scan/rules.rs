//! The derivative rules of the scans. Each derivative is a running sum, or a recurrence `d = factor
//! * d + weight * seed`.

use super::{EXCLUSIVE, REVERSE, Scan};
use crate::autodiff::{Rule, Rules, Site};
use crate::{DType, Expr, Result};

/// The steps of a derivative's recurrence.
struct Steps {
    factors: Expr,
    weights: Expr,
    /// Whether each element enters the scan at all. It is `None` if all do.
    enters: Option<Expr>,
    /// Whether a factor of 0 cuts off all before it, and is no mere zero among the elements.
    restarts: bool,
}

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    let of_sum = Rule::new()
        .forward(|site, seed| {
            Ok(unless_skipped(site, seed.clone(), 0).cumsum(like(site, false))?.into())
        })
        .backward(|site, seed| Ok(unless_skipped(site, seed.cumsum(like(site, true))?.into(), 0)));
    let listed = [
        ("cumsum", of_sum.clone().selecting()),
        ("cumprod", of_steps(of_product).marking(of_sum.clone())),
        ("logcumsumexp", of_steps(of_logarithm).marking(of_sum)),
        ("recurrence", of_steps(of_recurrence).marking(of_steps(marking_recurrence))),
    ];
    for (name, rule) in listed {
        let rule = rule.dropping_if(|edge| edge.has_options(|options| EXCLUSIVE.of(options)));
        rules.add(name, rule);
    }
    rules.add("cummax", of_steps(|site| of_extreme(site, false)).selecting());
    rules.add("cummin", of_steps(|site| of_extreme(site, true)).selecting());
}

fn of_steps(linearise: fn(&Site) -> Result<Steps>) -> Rule {
    Rule::new()
        .forward(move |site, seed| {
            let steps = linearise(site)?;
            let terms = site.marked(steps.weighted(seed));
            Ok(terms.recurrence(steps.factors, like(site, false))?.into())
        })
        .backward(move |site, seed| {
            let (steps, back) = (linearise(site)?, in_order(site, true).exclusive());
            if EXCLUSIVE.of(site.options()) {
                let later = seed.recurrence(&steps.factors, back)?;
                return Ok(is_last(site)?.select(0, steps.weighted(&later.into())));
            }
            let later = site.marked(steps.carried(seed)).recurrence(&steps.factors, back)?;
            Ok(steps.weighted(&(seed + later)))
        })
}

impl Steps {
    fn weighted(&self, seed: &Expr) -> Expr {
        let term = &self.weights * seed;
        if let Some(enters) = &self.enters { enters.select(term, 0) } else { term }
    }

    /// `seed` times the factors. A finite seed is multiplied even by a factor of 0, so that the
    /// product has a derivative by that factor.
    fn carried(&self, seed: &Expr) -> Expr {
        let product = seed * &self.factors;
        let is_cut_off = || self.factors.equal(0).and(!seed.is_finite());
        if self.restarts { is_cut_off().select(0, product) } else { product }
    }
}

fn of_product(site: &Site) -> Result<Steps> {
    let x = unless_skipped(site, site.arguments()[0].clone(), 1);
    let weights = x.cumprod(in_order(site, false).exclusive())?.into();
    Ok(Steps { factors: x, weights, enters: is_kept(site), restarts: false })
}

/// The steps of `cummin` or `cummax`: a result follows the last element that was as good as any
/// before it.
fn of_extreme(site: &Site, is_least: bool) -> Result<Steps> {
    let (x, before) = (site.arguments()[0].stop_gradient(), in_order(site, false).exclusive());
    let before = if site.options().skip_nan { before.skip_nan() } else { before };
    let leads =
        if is_least { x.less_equal(x.cummin(before)?) } else { x.greater_equal(x.cummax(before)?) };
    let leads = if site.options().skip_nan { leads } else { leads.or(x.is_nan()) };
    let factors = (!&leads).cast(x.dtype()?);
    Ok(Steps { factors, weights: 1.into(), enters: Some(leads), restarts: true })
}

/// The steps of `logcumsumexp`, in which each element takes its share of the sum from those before
/// it. The results are rounded too coarsely to give that, so the sums are formed again, each
/// relative to the greatest element so far.
fn of_logarithm(site: &Site) -> Result<Steps> {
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
    let (factors, weights) = (earlier / &sum, own / sum);
    Ok(Steps { factors, weights, enters: is_kept(site), restarts: false })
}

fn of_recurrence(site: &Site) -> Result<Steps> {
    let [x, factors] =
        [0, 1].map(|at| site.number(at).map_or_else(|| site.arguments()[at].clone(), Expr::from));
    let weights = match site.position() {
        0 => 1.into(),
        _ => x.recurrence(&factors, in_order(site, false).exclusive())?.into(),
    };
    Ok(Steps { factors, weights, enters: None, restarts: true })
}

/// The steps that carry marks through a recurrence, as far as the next factor of 0.
fn marking_recurrence(site: &Site) -> Result<Steps> {
    let factors = match site.number(1) {
        Some(number) => u8::from(number.to_f64() != 0.0).into(),
        None => site.arguments()[1].not_equal(0).cast(site.result().dtype()?),
    };
    Ok(Steps { factors, weights: 1.into(), enters: None, restarts: true })
}

/// Whether each element is the last that the scan meets, which is in no exclusive result.
fn is_last(site: &Site) -> Result<Expr> {
    let mut line = site.result().shape()?[site.axis()..].to_vec();
    line[1..].fill(1);
    let last = if REVERSE.of(site.options()) { 0 } else { line[0] - 1 };
    Ok(site.result().context()?.indices(&line).equal(last))
}

/// Whether each element is not skipped, if any can be.
fn is_kept(site: &Site) -> Option<Expr> {
    site.options().skip_nan.then(|| !site.arguments()[0].is_nan())
}

fn unless_skipped(site: &Site, value: Expr, neutral: i32) -> Expr {
    if let Some(is_kept) = is_kept(site) { is_kept.select(value, neutral) } else { value }
}

/// A scan along the call's axis at its accuracy level, in the call's direction or `against` it.
fn in_order(site: &Site, against: bool) -> Scan {
    let scan = Scan::along(site.axis() as isize).accuracy(site.options().accuracy);
    if REVERSE.of(site.options()) == against { scan } else { scan.reverse() }
}

/// [`in_order`], and exclusive if the call is.
fn like(site: &Site, against: bool) -> Scan {
    let scan = in_order(site, against);
    if EXCLUSIVE.of(site.options()) { scan.exclusive() } else { scan }
}
