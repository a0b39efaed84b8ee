//! The parameters of a convolution, and the checks of its shapes.

use super::Direction;
use crate::extend::{Options, Param, Parameter};
use crate::{Error, Result};

/// The most elements of a spatial axis with its padding, since kernels count places in 31 bits.
const MAX_EXTENT: usize = 1 << 30;

fn sizes(name: &'static str, usual: i32) -> Parameter {
    Parameter::integer(name).list().within(0.0..=MAX_EXTENT as f64).default([usual])
}

pub(super) static STRIDE: Param<Vec<usize>> = Param::new(|| sizes("stride", 1));
pub(super) static PADDING: Param<Vec<usize>> = Param::new(|| sizes("padding", 0));
pub(super) static DILATION: Param<Vec<usize>> = Param::new(|| sizes("dilation", 1));
pub(super) static OUTPUT_PADDING: Param<Vec<usize>> = Param::new(|| sizes("output_padding", 0));
pub(super) static GROUPS: Param<usize> =
    Param::new(|| Parameter::integer("groups").within(1.0..=f64::INFINITY).default(1));

/// One spatial axis of a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct SpatialAxis {
    /// The extents of the input, of the weights and of the result.
    pub(super) inputs: usize,
    pub(super) taps: usize,
    pub(super) results: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    /// Before the first element and after the last. A transposed convolution cuts this much off its result.
    pub(super) padding: [usize; 2],
}

/// The sizes of a valid call.
#[derive(Clone, Debug)]
pub(super) struct Geometry {
    pub(super) images: usize,
    pub(super) groups: usize,
    /// The channels of one group: of the input, and of the result.
    pub(super) channels: [usize; 2],
    pub(super) axes: Vec<SpatialAxis>,
}

impl SpatialAxis {
    /// The elements from a window's first tap to its last.
    pub(super) fn reach(self) -> u128 {
        (self.taps as u128 - 1) * self.dilation as u128 + 1
    }
}

impl Geometry {
    pub(super) fn new(
        direction: Direction,
        [x, weights]: [&[usize]; 2],
        options: &Options,
    ) -> Result<Self> {
        let refuse = |cause: String| Err(Error::invalid(direction.name(), cause));
        if !(3..=5).contains(&x.len()) || weights.len() != x.len() {
            let wanted = "both need two axes and then the same one to three spatial axes";
            return refuse(format!(
                "the input has shape {x:?} and the weights {weights:?}; {wanted}"
            ));
        }
        let (groups, count) = (GROUPS.of(options), x.len() - 2);
        let (taken, channels) = match direction {
            Direction::Plain => {
                (weights[1].saturating_mul(groups), [weights[1], weights[0] / groups])
            }
            Direction::Transposed => (weights[0], [weights[0] / groups, weights[1]]),
        };
        if let Some(odd) = [x[1], weights[0]].into_iter().find(|own| !own.is_multiple_of(groups)) {
            return refuse(format!("{odd} channels do not divide into {groups} groups"));
        }
        if x[1] != taken {
            return refuse(format!(
                "the input has {} channels, and weights of shape {weights:?} in {groups} groups take {taken}",
                x[1]
            ));
        }
        let for_each_axis = |parameter: &Param<Vec<usize>>, most: usize| {
            let values = parameter.of(options);
            if ![1, count, most].contains(&values.len()) {
                let cause = format!(
                    "`{}` has {} values, for {count} spatial axes",
                    parameter.name(),
                    values.len()
                );
                return Err(Error::invalid(direction.name(), cause));
            }
            Ok(Vec::from_iter(values.iter().copied().cycle().take(most)))
        };
        let (strides, dilations) =
            (for_each_axis(&STRIDE, count)?, for_each_axis(&DILATION, count)?);
        let (paddings, extras) =
            (for_each_axis(&PADDING, 2 * count)?, for_each_axis(&OUTPUT_PADDING, count)?);
        let mut axes = Vec::new();
        for at in 0..count {
            let (inputs, taps, padding) =
                (x[at + 2], weights[at + 2], [paddings[at], paddings[count + at]]);
            let axis = SpatialAxis {
                inputs,
                taps,
                results: 0,
                stride: strides[at],
                dilation: dilations[at],
                padding,
            };
            match results_along(direction, axis, extras[at])? {
                Ok(results) => axes.push(SpatialAxis { results, ..axis }),
                Err(cause) => return refuse(format!("on axis {}, {cause}", at + 2)),
            }
        }
        Ok(Self { images: x[0], groups, channels, axes })
    }

    pub(super) fn result_shape(&self) -> Vec<usize> {
        let spatial = self.axes.iter().map(|axis| axis.results);
        [self.images, self.channels[1].saturating_mul(self.groups)]
            .into_iter()
            .chain(spatial)
            .collect()
    }

    /// The most products that one result is the sum of.
    pub(super) fn terms(&self) -> usize {
        self.axes.iter().fold(self.channels[0], |all, axis| all.saturating_mul(axis.taps))
    }
}

/// The result's extent on `axis`, or why it has none.
fn results_along(
    direction: Direction,
    axis: SpatialAxis,
    extra: usize,
) -> Result<Result<usize, String>> {
    let SpatialAxis { inputs, taps, stride, dilation, padding: [before, after], .. } = axis;
    if let Some((name, _)) = [("stride", stride), ("dilation", dilation), ("kernel's extent", taps)]
        .into_iter()
        .find(|own| own.1 == 0)
    {
        return Ok(Err(format!("the {name} is 0, and must be at least 1")));
    }
    let (reach, padding) = (axis.reach(), before as u128 + after as u128);
    let whole = match direction {
        Direction::Plain => inputs as u128 + padding,
        Direction::Transposed => {
            inputs.saturating_sub(1) as u128 * stride as u128 + reach + extra as u128
        }
    };
    Error::check_limit(
        "the extent of a convolution's axis, with its padding,",
        whole,
        MAX_EXTENT as u64,
    )?;
    Ok(match direction {
        Direction::Plain if reach > whole => {
            Err(format!("the kernel spans {reach} elements, and the padded input has only {whole}"))
        }
        Direction::Plain => Ok((whole - reach) as usize / stride + 1),
        _ if extra >= stride.max(dilation) => Err(format!(
            "`output_padding` is {extra}, and must be below the stride, {stride}, or the dilation, {dilation}"
        )),
        _ if inputs == 0 => Err("the input is empty".to_owned()),
        _ if padding > whole => {
            Err(format!("the padding takes {padding} elements off a result of only {whole}"))
        }
        _ => Ok((whole - padding) as usize),
    })
}
