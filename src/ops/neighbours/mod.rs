//! Operations that read each element's neighbours: `shift`, `filter`, `gaussian`, `sample` and `resize`.

mod coordinates;
mod filter;
mod filtering;
mod footprint;
mod gaussian;
mod images;
mod means;
mod methods;
mod resize;
mod resizing;
pub(super) mod rules;
mod sample;
mod shift;
mod sliding;
mod tiles;
mod tuning;
mod windows;

pub(super) use coordinates::is_sampling;

use crate::extend::{AxisSet, Options, TestCall};
use crate::launch::MAX_BORDERED;
use crate::registry::{Order, enum_words};
use crate::{Error, Registry, Result};

/// How [`sample`](crate::Array::sample) and [`resize`](crate::Array::resize) find a value between elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// A blend of the elements around it, each weighted by its nearness.
    #[default]
    Linear,
    /// The nearest element, and of two the later.
    Nearest,
    /// For `resize`: the mean of the elements that a result covers, each weighted by its overlap.
    Area,
}

enum_words!(Interpolation: Linear "linear", Nearest "nearest", Area "area");

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    shift::register(registry)?;
    filter::register(registry)?;
    gaussian::register(registry)?;
    sample::register(registry)?;
    resize::register(registry)
}

/// The first `count` axes of an array of `rank`. `what` there are that many of, for the error.
fn first_axes(operation: &str, (count, what): (usize, &str), rank: usize) -> Result<AxisSet> {
    let cause = || format!("it has {count} {what}, and the array has only {rank} axes");
    if count <= rank { Ok(AxisSet::all(count)) } else { Err(Error::invalid(operation, cause())) }
}

/// Gives an order that names no axes the first ones: one for each of `count` things, which the error calls `what`.
fn settle_axes(order: &mut Order<'_>, (count, what): (usize, &str)) -> Result<()> {
    let (named, rank) = (order.options.axes.iter().count(), order.inputs[0].shape().len());
    if named == 0 {
        order.options.axes = first_axes(order.entry.name(), (count, what), rank)?;
    } else if named != count {
        return Err(order.entry.invalid(format!("it has {count} {what}, for {named} axes")));
    }
    Ok(())
}

/// Each axis of a call with its own among `values`, or with the only one.
fn with_axes<T: Copy>(values: Vec<T>, options: &Options) -> Vec<(usize, T)> {
    options.axes.iter().zip(values.iter().copied().cycle()).collect()
}

fn check_extent(extent: usize) -> Result<()> {
    Error::check_limit(
        "the extent of an axis whose neighbours are read",
        extent as u128,
        MAX_BORDERED as u64,
    )
}

/// The axes of a test call. If it names none, they are the first two, or as many as there are.
fn tried_axes(call: &TestCall) -> Vec<usize> {
    let named = Vec::from_iter(call.options().axes.iter());
    if named.is_empty() { (0..call.shape(0).len().min(2)).collect() } else { named }
}
