//! The derivative rules of the operations that read neighbours.

use super::gaussian::Bell;
use super::{Interpolation, resize, sample, shift};
use crate::autodiff::{Rule, Rules, Site, reshaped};
use crate::extend::{Indexing, Input};
use crate::launch::Stretch;
use crate::ops::border::{MODE_OR_CONSTANT, MODE_OR_EDGE, folded_back};
use crate::ops::common::{around, resized, span};
use crate::{Combine, DType, Expr, MAX_RANK, Padding, Reduce, Request, Result};

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    let of_shift = Rule::new().backward(pull_shift).forward(|site, seed| {
        let mut by = vec![0; seed.shape()?.len()];
        shift::stretches(seed.shape()?, site.options())
            .iter()
            .for_each(|own| by[own.axis] = -own.first);
        Ok(seed.shift(by, Padding::of(&MODE_OR_CONSTANT, site.options()).of_tangent()))
    });
    rules.add("shift", of_shift.selecting());

    let of_filter = Rule::new().forward(|site, seed| {
        let (x, kernel) = (&site.arguments()[0], &site.arguments()[1]);
        let request = again(site, "vkarray::filter")?;
        let request = match site.position() {
            0 => request.operand(seed).operand(kernel).with(&crate::ops::border::VALUE, 0),
            _ => request.operand(x).operand(seed),
        };
        Ok(request.run()?.into())
    });
    let backward = |site: &Site, seed: &Expr| {
        if site.position() == 0 { pull_filtered(site, seed) } else { pull_kernel(site, seed) }
    };
    rules.add("filter", of_filter.backward(backward));

    let blurred = |site: &Site, seed: &Expr, padding: Padding| {
        Ok(again(site, "vkarray::gaussian")?.operand(seed).padding(padding).run()?.into())
    };
    let of_gaussian = Rule::new()
        .forward(move |site, seed| blurred(site, seed, padding(site).of_tangent()))
        .backward(move |site, seed| {
            if !matches!(padding(site), Padding::Edge | Padding::Reflect) {
                // Under the other borders, any two elements have the same weight in each other's results.
                return blurred(site, seed, padding(site).of_tangent());
            }
            let rims = Vec::from_iter(
                Bell::all(site.options()).iter().map(|bell| (bell.axis, [bell.radius; 2])),
            );
            folded_all(site, blurred(site, &with_rims(seed, &rims, 0.into())?, 0.into())?, &rims)
        });
    rules.add("gaussian", of_gaussian.selecting().dropping_if(|_| false));

    let of_resize = Rule::new()
        .backward(pull_resize)
        .forward(|site, seed| Ok(again(site, "vkarray::resize")?.operand(seed).run()?.into()));
    rules.add("resize", of_resize.selecting());

    let of_sample = Rule::new().forward(push_sample).backward(|site, seed| match site.position() {
        0 => pull_samples(site, seed),
        _ => pull_coordinates(site, seed),
    });
    // Marks follow the data by its own weights, and reach the coordinates of every point that has any.
    let marking = Rule::new()
        .forward(|site, marks| {
            if site.position() == 0 {
                push_sample(site, marks)
            } else {
                beside_channels(site, marks.sum(-1)?.into())
            }
        })
        .backward(|site, marks| {
            if site.position() == 0 {
                pull_samples(site, marks)
            } else {
                Ok(of_channels(site, marks)?.unsqueeze(-1))
            }
        });
    rules.add(
        "sample",
        of_sample.marking(marking).dropping_if(|edge| edge.at == 0).finite_if(|edge| edge.at == 0),
    );
}

/// Starts a call with the axes, the parameters and the level of the one at `site`.
fn again<'a>(site: &'a Site, operation: &'a str) -> Result<Request<'a>> {
    Ok(site.request(operation)?.reduce(Reduce::over(site.axes()).accuracy(site.options().accuracy)))
}

fn padding(site: &Site) -> Padding {
    Padding::of(&MODE_OR_EDGE, site.options())
}

/// An axis, with a number of elements before it and after it.
type Rim = (usize, [usize; 2]);

fn with_rims(x: &Expr, rims: &[Rim], padding: Padding) -> Result<Expr> {
    rims.iter().try_fold(x.clone(), |x, &(axis, lengths)| {
        Ok(x.pad(axis as isize, lengths, padding)?.into())
    })
}

/// Adds what `seed` has in its `rims` to the elements that the border took them from.
fn folded_all(site: &Site, seed: Expr, rims: &[Rim]) -> Result<Expr> {
    rims.iter().try_fold(seed, |seed, &rim| {
        folded_back(&seed, rim, padding(site), site.options().accuracy)
    })
}

fn pull_shift(site: &Site, seed: &Expr) -> Result<Expr> {
    let (padding, mut seed) = (shift::padding(site.options()), seed.clone());
    for Stretch { axis, first, .. } in
        shift::stretches(site.arguments()[0].shape()?, site.options())
    {
        seed = if let Padding::Constant(_) | Padding::Wrap = padding {
            seed.shift([&vec![0; axis][..], &[first]].concat(), padding.of_tangent())
        } else {
            // The seed, with zeros for the elements of the axis that it does not reach.
            let [before, after] = [(-first).max(0) as usize, first.max(0) as usize];
            let whole = with_rims(&seed, &[(axis, [after, before])], 0.into())?;
            folded_back(&whole, (axis, [before, after]), padding, site.options().accuracy)?
        };
    }
    Ok(seed)
}

/// The elements that a filter reads beyond the ends of each of its axes.
fn rims_of_filter(site: &Site) -> Result<Vec<Rim>> {
    let taps = site.arguments()[1].shape()?;
    Ok(site
        .options()
        .axes
        .iter()
        .zip(taps)
        .map(|(axis, taps)| (axis, [taps / 2, taps.saturating_sub(1) / 2]))
        .collect())
}

/// The cotangent of a filter's data: the seed's full correlation with the reversed kernel, whose rims are folded back.
fn pull_filtered(site: &Site, seed: &Expr) -> Result<Expr> {
    let rims = rims_of_filter(site)?;
    let reversed = (0..rims.len())
        .fold(site.arguments()[1].clone(), |kernel, axis| kernel.flip(axis as isize));
    let turned =
        Vec::from_iter(rims.iter().map(|&(axis, [before, after])| (axis, [after, before])));
    let full = again(site, "vkarray::filter")?
        .operand(with_rims(seed, &turned, 0.into())?)
        .operand(reversed)
        .padding(0.into());
    folded_all(site, full.run()?.into(), &rims)
}

/// The cotangent of a filter's kernel: for each tap, the sum of the seed times the elements under that tap.
fn pull_kernel(site: &Site, seed: &Expr) -> Result<Expr> {
    // An empty axis has no border to repeat.
    let padding = if seed.shape()?.contains(&0) { 0.into() } else { padding(site) };
    let padded = with_rims(&site.arguments()[0], &rims_of_filter(site)?, padding)?;
    under_taps(site, padded, seed, &site.axes())
}

fn under_taps(site: &Site, padded: Expr, seed: &Expr, axes: &[isize]) -> Result<Expr> {
    let (shape, rank) = (seed.shape()?, seed.shape()?.len());
    let taps = |axis: isize| {
        Ok::<_, crate::Error>(padded.shape()?[axis as usize] + 1 - shape[axis as usize])
    };
    if let [first, later @ ..] = axes
        && rank + axes.len() > MAX_RANK
    {
        // The windows would have too many axes, so the taps of one axis are taken one at a time.
        let at = |tap| {
            under_taps(
                site,
                padded.slice(*first, span(tap..tap + shape[*first as usize])),
                seed,
                later,
            )
        };
        return Ok(seed
            .context()?
            .stack(0, (0..taps(*first)?).map(at).collect::<Result<Vec<_>>>()?)?
            .into());
    }
    let (mut windows, mut seed) = (padded.clone(), seed.clone());
    for &axis in axes {
        (windows, seed) = (windows.windows(axis, taps(axis)?, 1), seed.unsqueeze(-1));
    }
    Ok(windows
        .dot(seed, Reduce::over(Vec::from_iter(span(0..rank))).accuracy(site.options().accuracy))?
        .into())
}

fn pull_resize(site: &Site, seed: &Expr) -> Result<Expr> {
    let (gpu, real, mut seed) = (seed.context()?, seed.dtype()?, seed.clone());
    let stored =
        |table: Input| Expr::by_recipe([gpu.indices([1])], move |_, _| Ok(table.clone())).eval();
    for (axis, footprint) in resize::changes_of(site.arguments()[0].shape()?, site.options()) {
        let shape = resized(seed.shape()?, axis, footprint.sources);
        if !resize::blends(site.options()) {
            let (zeros, sources) =
                (Expr::from(gpu.splat(0, &shape, real)?), stored(footprint.nearest()?)?);
            seed = zeros
                .scattered(Indexing::Slices, axis as isize, [sources.into(), seed], Combine::Add)?
                .into();
            continue;
        }
        // Each source gathers from the results that it has a weight in, so nothing is scattered.
        let ([_, heights], [results, own]) =
            (footprint.tables(real)?, footprint.turned().tables(real)?);
        let (totals, results) = (stored(heights)?.sum(1)?, stored(results)?);
        let weights = (stored(own)? / totals.take_or(0, &results, 1)).eval()?.unsqueeze(-1)?;
        let shares =
            reshaped(&seed.stored()?, &around(seed.shape()?, axis))?.take_or(1, results, 0);
        seed = reshaped(&weights.greater(0).select(shares * weights, 0).sum(2)?, &shape)?.into();
    }
    Ok(seed)
}

/// The number of axes that the coordinates address, and the number that are left of the data.
fn addressed(site: &Site) -> Result<[usize; 2]> {
    let count = site.arguments()[1].shape()?.last().copied().unwrap_or(0);
    Ok([count, site.arguments()[0].shape()?.len() - count])
}

/// A value for each point, with an axis of extent 1 for each axis of the channels.
fn beside_channels(site: &Site, of_points: Expr) -> Result<Expr> {
    Ok((0..addressed(site)?[1]).fold(of_points, |own, _| own.unsqueeze(-1)))
}

/// The sum of `values` over each point's channels.
fn of_channels(site: &Site, values: &Expr) -> Result<Expr> {
    match addressed(site)?[1] as isize {
        0 => Ok(values.clone()),
        left => Ok(values
            .sum(Reduce::over(Vec::from_iter(-left..0)).accuracy(site.options().accuracy))?
            .into()),
    }
}

/// The slope of the samples along the addressed `axis`: the difference between the two sides of each point's cell.
fn slope(site: &Site, axis: usize) -> Result<Expr> {
    let (x, coordinates) = (&site.arguments()[0], &site.arguments()[1]);
    let is_it = x.context()?.indices([addressed(site)?[0]]).equal(axis);
    let side = |step: i32| {
        x.sample(
            is_it.select(coordinates.stop_gradient().floor() + step, coordinates),
            Interpolation::Linear,
            padding(site),
        )
    };
    Ok(side(1) - side(0))
}

fn push_sample(site: &Site, seed: &Expr) -> Result<Expr> {
    if site.position() == 0 {
        return Ok(seed.sample(
            &site.arguments()[1],
            sample::METHOD.of(site.options()),
            padding(site).of_tangent(),
        ));
    }
    let mut total = Expr::from(seed.context()?.splat(0, [], site.result().dtype()?)?);
    for axis in (0..addressed(site)?[0]).filter(|_| sample::is_linear(site.options())) {
        let along =
            |of_coordinates: &Expr| beside_channels(site, of_coordinates.index(-1, axis as isize));
        let (term, marks) =
            (slope(site, axis)? * along(seed)?, site.marks.as_ref().map(along).transpose()?);
        total = total + marks.map(|marks| marks.select(&term, 0)).unwrap_or(term);
    }
    Ok(total)
}

fn pull_coordinates(site: &Site, seed: &Expr) -> Result<Expr> {
    if !sample::is_linear(site.options()) {
        return Ok(seed.context()?.splat(0, [], seed.dtype()?)?.into());
    }
    let each = (0..addressed(site)?[0])
        .map(|axis| of_channels(site, &site.marked(slope(site, axis)? * seed)));
    Ok(seed.context()?.stack(-1, each.collect::<Result<Vec<_>>>()?)?.into())
}

/// The cotangent of the data of a `sample`: each point adds its seed to its neighbours, by their weights.
fn pull_samples(site: &Site, seed: &Expr) -> Result<Expr> {
    let (gpu, shape, coordinates) =
        (seed.context()?, site.arguments()[0].shape()?, &site.arguments()[1]);
    let ([count, _], real) = (addressed(site)?, seed.dtype()?);
    let [pixels, channels] =
        [&shape[..count], &shape[count..]].map(|own| own.iter().product::<usize>());
    let points = coordinates.shape()?.iter().product::<usize>() / count;
    let (coordinates, mut values) =
        (coordinates.reshape([points, 1, count]), seed.reshape([points, 1, channels]));

    let (mut corners, mut is_used) = (coordinates.stop_gradient(), Expr::from(true));
    if sample::is_linear(site.options()) && coordinates.dtype()?.is_float() {
        let steps = (gpu.indices([1 << count, 1]) >> gpu.indices([count])) & 1;
        let fractions = corners.is_finite().select(&coordinates - corners.floor(), 0);
        let shares = steps.equal(1).select(&fractions, 1 - &fractions).cast(real);
        let weights =
            (1..count).fold(shares.index(-1, 0), |all, axis| all * shares.index(-1, axis as isize));
        // A weight of 0 may have a slope, so only a seed that is not finite is left out there.
        let weights = weights.unsqueeze(-1);
        values = weights.equal(0).and(!values.is_finite()).select(0, &values) * weights;
        corners = corners.floor() + steps.cast(coordinates.dtype()?);
    }
    if coordinates.dtype()?.is_float() {
        let is_number =
            if padding(site).repeats() { corners.is_finite() } else { !corners.is_nan() };
        is_used = is_number.all(-1)?.into();
    }
    // A place past the last is dropped.
    let nowhere = pixels as u64;
    let border =
        if let Padding::Constant(_) = padding(site) { nowhere.into() } else { padding(site) };
    let whole = if u32::try_from(pixels).is_ok() { DType::U32 } else { DType::U64 };
    let places =
        gpu.indices(&shape[..count]).cast(whole).sample(corners, Interpolation::Nearest, border);
    let places = is_used.select(places, nowhere).eval()?;
    let terms =
        [reshaped(&places, &[places.len()])?.into(), values.reshape([places.len(), channels])];
    let zeros = Expr::from(gpu.splat(0, [pixels, channels], real)?);
    Ok(reshaped(
        &zeros.scattered(Indexing::Slices, 0, terms, Combine::Add.drop_out_of_range())?,
        shape,
    )?
    .into())
}
