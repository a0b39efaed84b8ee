//! The rules of joins, padding and windows.

use super::windows::{SIZE, STEP};
use crate::array::{Array, Expr, Reduce};
use crate::autodiff::{Edge, Rule, Site, Test, add_rule, reshaped};
use crate::error::Result;
use crate::layout::Slice;
use crate::ops::indexing::Padding;
use crate::registry::Registry;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let of_concat = Rule::new()
        .forward(|site, seed| {
            let (before, own) = place_in_concat(site)?;
            let after = site.result().shape()?[site.axis()] - before - own;
            Ok(seed.pad(site.axis() as isize, [before, after], 0)?.into())
        })
        .backward(|site, seed| {
            let (before, own) = place_in_concat(site)?;
            Ok(part(&seed.stored()?, site.axis(), before, own)?.into())
        });
    let of_stack = Rule::new()
        .forward(|site, seed| {
            let (axis, after) =
                (site.axis() as isize, site.arguments().len() - site.position() - 1);
            Ok(seed.stored()?.unsqueeze(axis)?.pad(axis, [site.position(), after], 0)?.into())
        })
        .backward(|site, seed| {
            Ok(seed.stored()?.index(site.axis() as isize, site.position() as isize)?.into())
        });
    let of_pad = Rule::new().backward(pull_pad).forward(|site, seed| {
        let (padding, before, after) = Padding::of(site.options());
        let padding = if let Padding::Constant(_) = padding { 0.into() } else { padding };
        Ok(seed.pad(site.axis() as isize, [before, after], padding)?.into())
    });
    let of_windows = Rule::new().backward(pull_windows).forward(|site, seed| {
        let options = site.options();
        Ok(seed.windows(site.axis() as isize, SIZE.of(options), STEP.of(options)))
    });
    let mut add = |name, rule: Rule, drops: Test| {
        add_rule(registry, name, rule.selecting().dropping_if(drops))
    };
    // Each argument reaches the result whole, and moves only its own part of that.
    for (name, rule) in [("concat", of_concat), ("stack", of_stack), ("pad", of_pad)] {
        add(name, rule, |edge| edge.is_forward())?;
    }
    add("windows", of_windows, |edge| edge.is_backward() && has_gaps(edge))
}

/// Whether an element may lie between two windows, or after the last.
fn has_gaps(edge: &Edge<'_>) -> bool {
    edge.has_options(|options| {
        let [size, step] = [SIZE.of(options), STEP.of(options)];
        let mut extents = options.axes.iter().map(|axis| edge.node.arguments[0].shape[axis]);
        step > size || extents.any(|extent| !(extent - size).is_multiple_of(step))
    })
}

/// Where the argument starts along the axis, and its extent there.
fn place_in_concat(site: &Site) -> Result<(usize, usize)> {
    let extent = |part: &Expr| Ok(part.shape()?[site.axis()]);
    let before = site.arguments()[..site.position()].iter().map(extent).sum::<Result<_>>()?;
    Ok((before, extent(&site.arguments()[site.position()])?))
}

fn part(array: &Array, axis: usize, start: usize, length: usize) -> Result<Array> {
    array.slice(axis as isize, start as isize..(start + length) as isize)
}

fn pull_pad(site: &Site, seed: &Expr) -> Result<Expr> {
    let ((padding, before, after), axis) = (Padding::of(site.options()), site.axis());
    let (seed, shape, along) = (seed.stored()?, site.arguments()[0].shape()?, axis as isize);
    let (extent, level) = (shape[axis], site.options().accuracy);
    let centre = part(&seed, axis, before, extent)?;
    if centre.is_empty() || matches!(padding, Padding::Constant(_)) {
        return Ok(centre.into());
    }
    if padding == Padding::Edge {
        let total = |start, length| {
            part(&seed, axis, start, length)?.sum(Reduce::over(along).keepdims().accuracy(level))
        };
        let first = total(0, before)?.pad(along, [0, extent - 1], 0)?;
        return Ok(centre
            + first
            + total(before + extent, after)?.pad(along, [extent - 1, 0], 0)?);
    }
    // Whole periods, laid on top of each other.
    let period = padding.period(extent);
    let up_to_period = |length: usize| length.next_multiple_of(period) - length;
    let periods = seed.pad(along, [up_to_period(before), up_to_period(extent + after)], 0)?;
    let folded = reshaped(
        &periods,
        &[outer(shape, axis), periods.shape()[axis] / period, period, inner(shape, axis)],
    )?
    .sum(Reduce::over(1).accuracy(level))?;
    let mut total = Expr::from(part(&folded, 1, 0, extent)?);
    if period > extent {
        let mirrored =
            part(&folded, 1, extent, period - extent)?.slice(1, Slice::from(..).step(-1))?;
        total = total + mirrored.pad(1, [1, 1], 0)?;
    }
    Ok(reshaped(&total.stored()?, shape)?.into())
}

/// Each element sums what the windows that hold it were given for it, so nothing is scattered.
fn pull_windows(site: &Site, seed: &Expr) -> Result<Expr> {
    let (options, axis, shape) = (site.options(), site.axis(), site.arguments()[0].shape()?);
    let (size, step) = (SIZE.of(options), STEP.of(options));
    let (gpu, seed, step) = (seed.context()?, seed.stored()?, step.min(shape[axis]));
    let (outer, windows, inner) = (outer(shape, axis), seed.shape()[axis], inner(shape, axis));
    let by_window = reshaped(&seed, &[outer, windows, inner, size])?.permute([0, 2, 1, 3])?;
    let lines = reshaped(&by_window, &[outer, inner, windows * size])?;

    // A window before the first wraps to a number beyond the last.
    let (element, earlier) = (gpu.indices([shape[axis], 1]), gpu.indices([size.div_ceil(step)]));
    let window = element.floor_div(step as u64) - &earlier;
    let within = element % step as u64 + earlier * step as u64;
    let holds = window.less(windows as u64).and(within.less(size as u64));
    let shares = lines.take_or(2, holds.select(window * size as u64 + within, u64::MAX), 0);
    let totals = shares.sum(Reduce::over(-1).accuracy(options.accuracy))?;
    Ok(reshaped(&totals.permute([0, 2, 1])?, shape)?.into())
}

fn outer(shape: &[usize], axis: usize) -> usize {
    shape[..axis].iter().product()
}

fn inner(shape: &[usize], axis: usize) -> usize {
    shape[axis + 1..].iter().product()
}
