//! The derivative rules of both convolutions. Each is linear in each operand, and its gradient by the input is the other one.

use super::Direction;
use super::geometry::{DILATION, GROUPS, Geometry, OUTPUT_PADDING, PADDING, STRIDE, SpatialAxis};
use crate::autodiff::{Rule, Rules, Site};
use crate::ops::common::span;
use crate::{Expr, Reduce, Request, Result};

const BIAS: usize = 2;

pub(in crate::ops) fn add_to(rules: &mut Rules) {
    for direction in [Direction::Plain, Direction::Transposed] {
        let rule = Rule::new()
            .forward(move |site, seed| push(direction, site, seed))
            .backward(move |site, seed| pull(direction, site, seed));
        rules.add(direction.name(), rule);
    }
}

fn geometry(direction: Direction, site: &Site) -> Result<Geometry> {
    Geometry::new(
        direction,
        [site.arguments()[0].shape()?, site.arguments()[1].shape()?],
        site.options(),
    )
}

/// Starts a convolution with the groups and the level of the one at `site`.
fn request(direction: Direction, site: &Site, [x, weights]: [Expr; 2]) -> Result<Request<'_>> {
    let name =
        if direction == Direction::Plain { "vkarray::conv" } else { "vkarray::conv_transpose" };
    let request = site.result().context()?.request(name).operand(x).operand(weights);
    Ok(request.accuracy(site.options().accuracy).with(&GROUPS, GROUPS.of(site.options())))
}

/// [`request`] with the strides, the padding and the dilations too.
fn request_alike(direction: Direction, site: &Site, operands: [Expr; 2]) -> Result<Request<'_>> {
    Ok([&STRIDE, &PADDING, &DILATION]
        .into_iter()
        .fold(request(direction, site, operands)?, |request, own| {
            request.with(own, own.of(site.options()))
        }))
}

fn push(direction: Direction, site: &Site, seed: &Expr) -> Result<Expr> {
    if site.position() == BIAS {
        return Ok(
            (2..site.result().shape()?.len()).fold(seed.clone(), |bias, _| bias.unsqueeze(-1))
        );
    }
    let operands =
        [0, 1].map(|at| if at == site.position() { seed } else { &site.arguments()[at] }.clone());
    let mut request = request_alike(direction, site, operands)?;
    if direction == Direction::Transposed {
        request = request.with(&OUTPUT_PADDING, OUTPUT_PADDING.of(site.options()));
    }
    request.run().map(Expr::from)
}

fn pull(direction: Direction, site: &Site, seed: &Expr) -> Result<Expr> {
    let (geometry, x) = (geometry(direction, site)?, &site.arguments()[0]);
    let operands = [seed.clone(), site.arguments()[1].clone()];
    match (site.position(), direction) {
        (BIAS, _) => {
            let others = Vec::from_iter(span(0..seed.shape()?.len()).filter(|&axis| axis != 1));
            seed.sum(Reduce::over(others).accuracy(site.options().accuracy)).map(Expr::from)
        }
        _ if seed.shape()?.contains(&0) => {
            seed.context()?.splat(0, [], seed.dtype()?).map(Expr::from)
        }
        (0, Direction::Plain) => {
            // The stride may have left some last elements over, which no window has.
            let left_over = |axis: &SpatialAxis| {
                (axis.inputs + axis.padding[0] + axis.padding[1] - axis.reach() as usize)
                    % axis.stride
            };
            let request = request_alike(Direction::Transposed, site, operands)?;
            request
                .with(&OUTPUT_PADDING, Vec::from_iter(geometry.axes.iter().map(left_over)))
                .run()
                .map(Expr::from)
        }
        (0, Direction::Transposed) => {
            let longer = Expr::from(request_alike(Direction::Plain, site, operands)?.run()?);
            Ok((2..)
                .zip(&geometry.axes)
                .fold(longer, |own, (at, axis)| own.slice(at, span(0..axis.inputs))))
        }
        (_, Direction::Plain) => pull_weights(site, &geometry, [x, seed]),
        (_, Direction::Transposed) => pull_weights(site, &geometry, [seed, x]),
    }
}

/// The cotangent of the weights: the convolution of `windowed`, which the taps lie on, with `other` as its weights. The images take the
/// place of the channels, and the strides that of the dilations.
fn pull_weights(site: &Site, geometry: &Geometry, [windowed, other]: [&Expr; 2]) -> Result<Expr> {
    let (mut windowed, groups, mut padding) =
        (windowed.clone(), geometry.groups, [Vec::new(), Vec::new()]);
    for (at, axis) in (2..).zip(&geometry.axes) {
        let spanned = (other.shape()?[at] - 1) * axis.stride + axis.reach() as usize;
        let before = axis.padding[0].min(spanned);
        let kept = windowed.shape()?[at].min(spanned - before);
        windowed = windowed.slice(at as isize, span(0..kept));
        padding[0].push(before);
        padding[1].push(spanned - before - kept);
    }
    let shape = windowed.shape()?.to_vec();
    let (images, channels, spatial) = (shape[0], shape[1] / groups, &shape[2..]);
    let order = Vec::from_iter([2, 1, 0].into_iter().chain(span(3..shape.len() + 1)));
    let mut source =
        windowed.reshape([&[images, groups, channels], spatial].concat()).permute(order);
    if groups > 1 && images > 1 {
        // No view joins the groups and the images into one axis.
        source = source.eval()?.into();
    }
    let source = source.reshape([&[channels, groups * images], spatial].concat());
    let request = request(Direction::Plain, site, [source, other.swap_axes(0, 1)])?
        .with(&STRIDE, Vec::from_iter(geometry.axes.iter().map(|axis| axis.dilation)))
        .with(&DILATION, Vec::from_iter(geometry.axes.iter().map(|axis| axis.stride)))
        .with(&PADDING, padding.concat());
    Ok(request.run()?.swap_axes(0, 1)?.into())
}
