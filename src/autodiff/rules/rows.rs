//! The rules of the softmaxes and the norms. Each multiplies by its Jacobian in one kernel, `row_slope`. That has no
//! rule of its own, so a derivative that is being differentiated in turn is spelt out in reductions instead.

use super::indexing::summed_to;
use crate::array::{Expr, Norm, Reduce};
use crate::autodiff::{Rule, Site, add_rule};
use crate::error::Result;
use crate::ops::rows::Slope;
use crate::registry::{Autodiff, Registry};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let at_result =
        |slope| move |site: &Site, seed: &Expr| times_jacobian(slope, site, site.result(), seed);
    add_rule(
        registry,
        "softmax",
        Rule::new().forward(at_result(Slope::Softmax)).backward(at_result(Slope::Softmax)),
    )?;
    add_rule(
        registry,
        "log_softmax",
        Rule::new()
            .forward(at_result(Slope::LogSoftmaxForward))
            .backward(at_result(Slope::LogSoftmax)),
    )?;
    for slope in [Slope::Standardize, Slope::RmsNorm] {
        let rule = Rule::new()
            .forward(move |site, seed| push(slope, site, seed))
            .backward(move |site, seed| pull(slope, site, seed));
        add_rule(registry, slope.word(), rule)?;
    }
    Ok(())
}

fn eps(site: &Site) -> f64 {
    site.options().parameter("eps").unwrap_or(0.0)
}

/// In the dtype of the arithmetic, which a scale may have widened.
fn elements(site: &Site) -> Result<Expr> {
    Ok(site.arguments()[0].cast(site.result().dtype()?))
}

fn scaled(site: &Site, values: &Expr) -> Expr {
    match site.number(1) {
        Some(number) => values * number,
        None => site.arguments().get(1).map_or_else(|| values.clone(), |scale| values * scale),
    }
}

/// Before the scale and the shift.
fn unit(slope: Slope, site: &Site) -> Result<Expr> {
    let (x, norm) = (elements(site)?, Norm::over(site.axes()).eps(eps(site)));
    Ok(if slope == Slope::Standardize { x.standardize(norm)? } else { x.rms_norm(norm)? }.into())
}

fn push(slope: Slope, site: &Site, seed: &Expr) -> Result<Expr> {
    Ok(match site.position() {
        0 => scaled(site, &times_jacobian(slope, site, &elements(site)?, seed)?),
        1 => unit(slope, site)? * seed,
        _ => seed.clone(),
    })
}

fn pull(slope: Slope, site: &Site, seed: &Expr) -> Result<Expr> {
    match site.position() {
        0 => times_jacobian(slope, site, &elements(site)?, &scaled(site, seed)),
        1 => summed_to(seed * unit(slope, site)?, site.arguments()[1].shape()?),
        _ => summed_to(seed.clone(), site.arguments()[2].shape()?),
    }
}

fn times_jacobian(slope: Slope, site: &Site, at: &Expr, seed: &Expr) -> Result<Expr> {
    if at.mode().with(seed.mode()) == Autodiff::None {
        let request = at
            .context()?
            .request("vkarray::row_slope")
            .operand(at)
            .operand(seed)
            .reduce(site.axes());
        return Ok(request.parameter("of", slope.word()).parameter("eps", eps(site)).run()?.into());
    }
    let over = || Reduce::over(site.axes()).keepdims();
    let less_along_unit = |seed: Expr, squares| {
        let unit = unit(slope, site)?;
        Ok((&seed - &unit * (&seed * &unit).mean(over())?)
            * (Expr::from(squares) + eps(site)).rsqrt())
    };
    match slope {
        Slope::Softmax => Ok(at * (seed - at.dot(seed, over())?)),
        Slope::LogSoftmax => Ok(seed - at.exp() * seed.sum(over())?),
        Slope::LogSoftmaxForward => Ok(seed - at.exp().dot(seed, over())?),
        Slope::Standardize => less_along_unit(seed - seed.mean(over())?, at.var(over().ddof(0))?),
        Slope::RmsNorm => less_along_unit(seed.clone(), at.square().mean(over())?),
    }
}
