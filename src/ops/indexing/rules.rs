//! The derivative rules of the operations that move elements.

use super::first::COUNT;
use super::scatter::COMBINE;
use super::windows::{SIZE, STEP};
use super::{Combine, pad};
use crate::DType::{I32, I64, U32, U64};
use crate::autodiff::{Edge, Rule, Rules, Site, reshaped};
use crate::extend::Indexing;
use crate::ops::border::{folded_back, part};
use crate::ops::common::{around, resized};
use crate::ops::reduce::is_same;
use crate::ops::scan::Scan;
use crate::{Expr, Reduce, Result};

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    for indexing in [Indexing::Slices, Indexing::Elements] {
        let forward = Rule::new().forward(move |site, seed| Ok(taken(site, indexing, seed, 0)));
        // Integers are scattered by atomics, where floats may have to be sorted.
        let marking = move |site: &Site, marks: &Expr| {
            pull_take(site, indexing, &marks.not_equal(0).cast(U32))
        };
        let of_take = forward
            .clone()
            .backward(move |site, seed| pull_take(site, indexing, seed))
            .marking(forward.backward(marking))
            .dropping_if(|_| true)
            .finite_if(|_| true);
        rules.add(indexing.name(), of_take);
        let by = move |by_values: fn(&Site, Indexing, &Expr) -> Result<Expr>| {
            move |site: &Site, seed: &Expr| match site.position() {
                0 => by_base(site, indexing, seed),
                _ => by_values(site, indexing, seed),
            }
        };
        let of_scatter = Rule::new().forward(by(push_values)).backward(by(pull_values));
        rules.add(indexing.scatter_name(), of_scatter.selecting());
    }
    let of_compress = Rule::new()
        .forward(|site, seed| {
            Ok(seed.compress(site.axis() as isize, counted(site, 0))?.values().into())
        })
        .backward(|site, seed| {
            let is_kept = counted(site, 0).not_equal(0);
            let slots = is_kept.select(is_kept.cumsum(Scan::along(0).exclusive())?, i64::MAX);
            Ok(seed.take_or(site.axis() as isize, slots, 0))
        });
    rules.add("compress", of_compress.selecting().constant_in(1));
    add_joining(rules);
}

/// The call's indices or its mask, with `otherwise` past any count.
fn counted(site: &Site, otherwise: i64) -> Expr {
    let own = &site.arguments()[1];
    let Some(count) = site.named(COUNT) else { return own.clone() };
    let first = || {
        let wide = if otherwise == 0 { own.clone() } else { own.cast(own.dtype()?.holder()) };
        let is_counted = site
            .result()
            .context()?
            .indices(own.shape()?)
            .less(count.maximum(0).cast(U64).reshape([]));
        Ok(is_counted.select(wide, otherwise))
    };
    first().unwrap_or_else(Expr::failed)
}

/// The call's indices. Those past a count are out of range.
fn indices(site: &Site) -> Expr {
    counted(site, i64::MAX)
}

/// What the call's indices take from `source`.
fn taken(site: &Site, indexing: Indexing, source: &Expr, fill: i32) -> Expr {
    source.taken(indexing, site.axis() as isize, &indices(site), Some(fill.into()))
}

/// `values` added to zeros of `shape`, `at` these indices.
fn added(site: &Site, how: Indexing, shape: &[usize], [at, values]: [Expr; 2]) -> Result<Expr> {
    let zeros = Expr::from(values.context()?.splat(0, shape, values.dtype()?)?);
    Ok(zeros.scattered(how, site.axis() as isize, [at, values], Combine::Add)?.into())
}

fn pull_take(site: &Site, indexing: Indexing, seed: &Expr) -> Result<Expr> {
    let (own, indices, axis) = (site.arguments()[0].shape()?, &site.arguments()[1], site.axis());
    if indexing == Indexing::Elements {
        // The source may have been broadcast along the other axes.
        let shape = resized(seed.shape()?, axis, own[axis]);
        return summed_to(added(site, indexing, &shape, [indices.clone(), seed.clone()])?, own);
    }
    let count = indices.shape()?.iter().product();
    let indices = reshaped(&indices.stored()?, &[count])?;
    let values = reshaped(&seed.stored()?, &resized(own, axis, count))?;
    added(site, indexing, own, [indices.into(), values.into()])
}

/// The derivative of a scatter by its base. It is the same in both directions, as each element moves only itself.
fn by_base(site: &Site, indexing: Indexing, seed: &Expr) -> Result<Expr> {
    if COMBINE.of(site.options()) == Combine::Add {
        return Ok(seed.clone());
    }
    Ok(winners(site, indexing)?.0.less(0).select(seed, 0))
}

fn push_values(site: &Site, indexing: Indexing, seed: &Expr) -> Result<Expr> {
    if COMBINE.of(site.options()) == Combine::Add {
        let terms = [indices(site), seed.clone()];
        return added(site, indexing, site.result().shape()?, terms);
    }
    let (winners, ranks) = winners(site, indexing)?;
    let won = seed.stretched(ranks.shape()?).take_along_axis_or(site.axis() as isize, &winners, 0);
    Ok(winners.less(0).select(0, won))
}

fn pull_values(site: &Site, indexing: Indexing, seed: &Expr) -> Result<Expr> {
    let mut shares = taken(site, indexing, seed, 0);
    if COMBINE.of(site.options()) != Combine::Add {
        let (winners, ranks) = winners(site, indexing)?;
        shares = taken(site, indexing, &winners, -1).equal(ranks).select(shares, 0);
    }
    summed_to(shares, site.arguments()[2].shape()?)
}

/// Sums `shares` along the axes on which an argument of shape `own` was broadcast.
pub(in crate::ops) fn summed_to(shares: Expr, own: &[usize]) -> Result<Expr> {
    let full = shares.shape()?;
    let extra = full.len() - own.len();
    let repeated: Vec<_> = (0..full.len())
        .filter(|&axis| axis < extra || own[axis - extra] != full[axis])
        .map(|axis| axis as isize)
        .collect();
    if repeated.is_empty() {
        return Ok(shares);
    }
    Ok(reshaped(&shares.sum(Reduce::over(repeated))?, own)?.into())
}

/// For each element of a scatter's result, the index along the axis of the last value that it
/// equals, or -1 if it comes from the base. The second expression has each value's own index along
/// the axis.
fn winners(site: &Site, indexing: Indexing) -> Result<(Expr, Expr)> {
    let (result, axis, gpu) =
        (site.result().stop_gradient(), site.axis(), site.result().context()?);
    let landed = taken(site, indexing, &result, 0);
    let shape = landed.shape()?;
    let along = resized(&vec![1; shape.len() - axis], 0, shape[axis]);
    let dtype = if i32::try_from(shape[axis]).is_ok() { I32 } else { I64 };
    let ranks = gpu.indices(&along).cast(dtype).stretched(shape);
    let (candidates, combine) = match COMBINE.of(site.options()) {
        Combine::Replace => (ranks.clone(), Combine::Replace),
        _ => (
            is_same(&landed, &site.arguments()[2].cast(result.dtype()?)).select(&ranks, -1),
            Combine::Max,
        ),
    };
    let none = Expr::from(gpu.splat(-1, result.shape()?, dtype)?);
    let terms = [indices(site), candidates];
    Ok((none.scattered(indexing, axis as isize, terms, combine)?.into(), ranks))
}

/// Adds the rules of joins, padding and windows.
fn add_joining(rules: &mut Rules) {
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
            let (axis, before) = (site.axis() as isize, site.position());
            let after = site.arguments().len() - before - 1;
            Ok(seed.stored()?.unsqueeze(axis)?.pad(axis, [before, after], 0)?.into())
        })
        .backward(|site, seed| {
            Ok(seed.stored()?.index(site.axis() as isize, site.position() as isize)?.into())
        });
    let of_pad = Rule::new().backward(pull_pad).forward(|site, seed| {
        let (padding, lengths) = pad::settings(site.options());
        Ok(seed.pad(site.axis() as isize, lengths, padding.of_tangent())?.into())
    });
    let of_windows = Rule::new().backward(pull_windows).forward(|site, seed| {
        let options = site.options();
        Ok(seed.windows(site.axis() as isize, SIZE.of(options), STEP.of(options)))
    });
    // Each argument reaches the result whole, and moves only its own part of that.
    for (name, rule) in [("concat", of_concat), ("stack", of_stack), ("pad", of_pad)] {
        rules.add(name, rule.selecting().dropping_if(|edge| edge.is_forward()));
    }
    let drops = |edge: &Edge<'_>| edge.is_backward() && has_gaps(edge);
    rules.add("windows", of_windows.selecting().dropping_if(drops));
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

fn pull_pad(site: &Site, seed: &Expr) -> Result<Expr> {
    let (padding, lengths) = pad::settings(site.options());
    folded_back(seed, (site.axis(), lengths), padding, site.options().accuracy)
}

/// The backward rule of `windows`. Each element gathers and sums its seeds from the windows that
/// hold it, so nothing is scattered.
fn pull_windows(site: &Site, seed: &Expr) -> Result<Expr> {
    let (options, axis, shape) = (site.options(), site.axis(), site.arguments()[0].shape()?);
    let (size, step) = (SIZE.of(options), STEP.of(options));
    let (gpu, seed, step) = (seed.context()?, seed.stored()?, step.min(shape[axis]));
    let ([outer, _, inner], windows) = (around(shape, axis), seed.shape()[axis]);
    let by_window = reshaped(&seed, &[outer, windows, inner, size])?.permute([0, 2, 1, 3])?;
    let lines = reshaped(&by_window, &[outer, inner, windows * size])?;

    // A window before the first wraps to a number beyond the last.
    // Dividing one word is far quicker than dividing two.
    let is_short = shape[axis].max(windows.saturating_mul(size)) <= i32::MAX as usize;
    let (dtype, nowhere) = if is_short { (U32, u32::MAX.into()) } else { (U64, u64::MAX) };
    let [element, earlier] = [gpu.indices([shape[axis], 1]), gpu.indices([size.div_ceil(step)])]
        .map(|all| all.cast(dtype));
    let latest = element.floor_div(step as u64);
    let within = element - &latest * step as u64 + &earlier * step as u64;
    let window = latest - earlier;
    let holds = window.less(windows as u64).and(within.less(size as u64));
    let shares = lines.take_or(2, holds.select(window * size as u64 + within, nowhere), 0);
    let totals = shares.sum(Reduce::over(-1).accuracy(options.accuracy))?;
    Ok(reshaped(&totals.permute([0, 2, 1])?, shape)?.into())
}
