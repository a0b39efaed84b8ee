//! The derivative rules of the softmaxes and the norms. Each multiplies by its Jacobian in one
//! kernel, `row_slope`. That has no rule of its own, so a derivative that is being differentiated
//! in turn is spelt out in reductions instead.

use super::norms::{EPS, SCALE, SHIFT};
use super::slopes::JACOBIAN;
use super::{Norm, Slope};
use crate::autodiff::{Rule, Rules, Site, reshaped};
use crate::extend::Autodiff;
use crate::ops::indexing::summed_to;
use crate::{Array, Expr, Reduce, Result};

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    let at_result =
        |slope| move |site: &Site, seed: &Expr| times_jacobian(slope, site, site.result(), seed);
    let of_rows = || Rule::new().marking(Rule::new().forward(mark_result).backward(mark_argument));
    let of_softmax = |push, pull| of_rows().forward(at_result(push)).backward(at_result(pull));
    rules.add("softmax", of_softmax(Slope::Softmax, Slope::Softmax));
    rules.add("log_softmax", of_softmax(Slope::LogSoftmaxForward, Slope::LogSoftmax));
    for slope in [Slope::Standardize, Slope::RmsNorm] {
        let rule = of_rows()
            .finite_if(|edge| edge.has_options(|options| options.position(SHIFT) == Some(edge.at)))
            .forward(move |site, seed| push(slope, site, seed))
            .backward(move |site, seed| pull(slope, site, seed))
            .backward_together(move |site, seed| pull_together(slope, site, seed));
        rules.add(slope.word(), rule);
    }
}

/// Marks the results that an argument moves: an element moves its whole row, and a scale or a shift
/// only the elements that it meets.
fn mark_result(site: &Site, marks: &Expr) -> Result<Expr> {
    if site.position() > 0 {
        return Ok(marks.clone());
    }
    marks.sum(Reduce::over(site.axes()).keepdims()).map(Expr::from)
}

fn mark_argument(site: &Site, marks: &Expr) -> Result<Expr> {
    match site.position() {
        0 => mark_result(site, marks),
        position => summed_to(marks.clone(), site.arguments()[position].shape()?),
    }
}

fn eps(site: &Site) -> f64 {
    EPS.of(site.options())
}

/// The elements in the dtype of the arithmetic, which a scale may have widened.
fn elements(site: &Site) -> Result<Expr> {
    Ok(site.arguments()[0].cast(site.result().dtype()?))
}

fn scaled(site: &Site, values: &Expr) -> Expr {
    let Some(scale) = site.options().position(SCALE) else { return values.clone() };
    site.number(scale).map_or_else(|| values * &site.arguments()[scale], |number| values * number)
}

/// The normalised elements, before the scale and the shift.
fn unit(slope: Slope, site: &Site) -> Result<Expr> {
    let norm = Norm::over(site.axes()).eps(eps(site));
    let norm = if site.options().skip_nan { norm.skip_nan() } else { norm };
    // Integers are centred before they are rounded.
    let x =
        site.wide_integers(0).map_or_else(|| elements(site), |integers| Ok(integers.clone()))?;
    let unit = if slope == Slope::Standardize { x.standardize(norm)? } else { x.rms_norm(norm)? };
    Ok(kept(site, unit.into()))
}

/// `values` with zeros for the elements that `skip_nan` leaves out.
fn kept(site: &Site, values: Expr) -> Expr {
    if site.options().skip_nan { site.arguments()[0].is_nan().select(0, values) } else { values }
}

fn push(slope: Slope, site: &Site, seed: &Expr) -> Result<Expr> {
    Ok(match site.position() {
        0 => scaled(site, &times_jacobian(slope, site, &elements(site)?, seed)?),
        _ if site.is_by(SCALE) => unit(slope, site)? * seed,
        _ => seed.clone(),
    })
}

fn pull(slope: Slope, site: &Site, seed: &Expr) -> Result<Expr> {
    if site.position() == 0 {
        return times_jacobian(slope, site, &elements(site)?, &site.marked(scaled(site, seed)));
    }
    let shares =
        if site.is_by(SCALE) { site.marked(seed * unit(slope, site)?) } else { seed.clone() };
    summed_to(shares, site.arguments()[site.position()].shape()?)
}

/// All gradients from one kernel, if the call is a layer norm: its rows are the last axes, and its
/// scale and any shift have one value for each place in a row.
fn pull_together(slope: Slope, site: &Site, seed: &Expr) -> Result<Option<Vec<Expr>>> {
    let (arguments, shape) = (site.arguments(), site.result().shape()?);
    let (outer, row) = shape.split_at(shape.len() - site.options().axes.iter().count());
    let is_like_a_row = |argument: &Expr| {
        argument.shape().is_ok_and(|own| {
            own.ends_with(row) && own[..own.len() - row.len()].iter().all(|&extent| extent == 1)
        })
    };
    let is_layer = site.options().axes.iter().all(|axis| axis >= outer.len())
        && arguments[1..].iter().all(is_like_a_row);
    // The kernel would add the NaNs of a row that nobody reads to the scale's gradient.
    if !is_layer
        || site.named(SCALE).is_none()
        || site.marks.is_some()
        || site.options().skip_nan
        || site.wide_integers(0).is_some()
        || row.is_empty()
        || arguments.iter().chain([seed]).any(|argument| argument.mode() != Autodiff::None)
    {
        return Ok(None);
    }
    let matrix = [outer, row].map(|extents| extents.iter().product());
    let stored = |x: &Expr, shape: &[usize]| reshaped(&x.stored()?, shape);
    let request = site.result().context()?.request("vkarray::norm_slopes");
    let request = request.operand(stored(&arguments[0], &matrix)?).operand(stored(seed, &matrix)?);
    let request = request.operand(stored(&arguments[1], &matrix[1..])?);
    let slopes = request.with(&JACOBIAN, slope).with(&EPS, eps(site)).run_all()?;
    let shaped = |(slope, argument): (&Array, &Expr)| Ok(slope.reshape(argument.shape()?)?.into());
    slopes.iter().zip(arguments).map(shaped).collect::<Result<_>>().map(Some)
}

fn times_jacobian(slope: Slope, site: &Site, at: &Expr, seed: &Expr) -> Result<Expr> {
    if at.mode().with(seed.mode()) == Autodiff::None && !site.options().skip_nan {
        let request = at.context()?.request("vkarray::row_slope").operand(at).operand(seed);
        let request = request.reduce(site.axes()).with(&JACOBIAN, slope).with(&EPS, eps(site));
        return Ok(request.run()?.into());
    }
    let over = || Reduce::over(site.axes()).keepdims();
    match slope {
        Slope::Softmax => Ok(at * (seed - at.dot(seed, over())?)),
        Slope::LogSoftmax => Ok(seed - at.exp() * seed.sum(over())?),
        Slope::LogSoftmaxForward => Ok(seed - at.exp().dot(seed, over())?),
        Slope::Standardize | Slope::RmsNorm => spelt_out_norm(slope, site, at, seed),
    }
}

/// The Jacobian of a norm at `x` times `seed`, in reductions.
fn spelt_out_norm(slope: Slope, site: &Site, x: &Expr, seed: &Expr) -> Result<Expr> {
    let rows = Reduce::over(site.axes()).keepdims();
    let over = if site.options().skip_nan { rows.clone().mask(x.equal(x)) } else { rows.clone() };
    let (x, seed, unit) =
        (kept(site, x.clone()), kept(site, seed.stretched(x.shape()?)), unit(slope, site)?);
    // A power of two that brings the row near 1, where no square overflows or vanishes.
    let (root_of_eps, limit) = (eps(site).sqrt(), -x.dtype()?.float_format().1);
    let size = x.stop_gradient().abs().max(rows.mask(true))?.maximum(root_of_eps);
    let factor = (-size.log2().floor()).clamp(-limit, limit).exp2().eval()?;
    let (centred, squares) = match slope {
        Slope::Standardize => {
            (&seed - seed.mean(over.clone())?, (x * &factor).var(over.clone().ddof(0))?)
        }
        _ => (seed, (x * &factor).square().mean(over.clone())?),
    };
    let inverse = (squares + (&factor * root_of_eps).square()).rsqrt();
    Ok(kept(site, (&centred - &unit * (&centred * &unit).mean(over)?) * inverse * factor))
}
