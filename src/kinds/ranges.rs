//! Ranges: the selectors that give each output its own stretch of the call's one axis.

use super::KEYS;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::launch::Input;
use crate::layout::{Shape, broadcast};
use crate::registry::{Call, Guarantees, Options, Order, Param, Parameter, Signature};

/// The names of the inputs that have each range's first index, and the index after its last.
pub(crate) const START: &str = "start";
pub(crate) const END: &str = "end";

/// The bound on the total length of the ranges. A checked call has it if and only if it has ranges.
pub(crate) static MAX_TOTAL: Param<Option<usize>> = Param::new(|| {
    Parameter::integer("max_total").within(0.0..=f64::INFINITY).optional().implied().trying([0; 0])
});

/// What the default bound allows each output, beside the input's length for each line.
pub(crate) const USUAL_LENGTH: usize = 256;
/// The most that the lines add to the default bound, unless an array has more elements. A call's dispatches follow its bound, and all pairs of a
/// million points would take thousands.
const MOST_OF_LINES: usize = u32::MAX as usize;

/// The cause of [`Error::BadRanges`] for a range that [leaves its axis](leaves_axis).
pub(crate) const LEAVES_AXIS: &str = "a range with an index out of range";

/// Whether the range from `start` to `end` has an index that is not on an axis of `extent`.
pub(crate) fn leaves_axis([start, end]: [Scalar; 2], extent: usize) -> bool {
    let (start, end) = (start.to_integer(), end.to_integer());
    start < end && (start < 0 || end > extent as i128)
}

impl Signature {
    /// Takes ranges. The call's one axis then stays in each result, with an entry for each range.
    pub(super) fn ranging(self) -> Self {
        if self.selectors.contains(&START) {
            return self;
        }
        self.selecting(START).selecting(END).parameter(&MAX_TOTAL).settling(align)
    }
}

/// Checks the ranges, and gives them the results' shape. The other inputs are broadcast with them on the other axes.
fn align(order: &mut Order<'_>) -> Result<()> {
    let (entry, options) = (order.entry, &order.options);
    let positions = match [START, END].map(|name| options.selector(name)) {
        [Some(start), Some(end)] => [start, end],
        [None, None] if MAX_TOTAL.of(options).is_none() => return Ok(()),
        [None, None] => {
            return Err(
                entry.invalid("`max_total` bounds ranges, and there is no `start` and `end`")
            );
        }
        _ => return Err(entry.invalid("the inputs `start` and `end` go together")),
    };
    let axes = Vec::from_iter(options.axes.iter());
    let &[axis] = &axes[..] else {
        return Err(entry.invalid(format!("ranges take one axis, and were given {}", axes.len())));
    };
    if options.selector(KEYS).is_some() {
        return Err(entry.invalid("it takes either groups or ranges"));
    }
    let [start, end] = positions.map(|at| &order.inputs[at]);
    if let Some(dtype) =
        [start.dtype(), end.dtype()].into_iter().find(|&own| own.is_float() || own == DType::Bool)
    {
        return Err(Error::unsupported(
            entry.name(),
            dtype,
            "the starts and ends of ranges must be integers; `cast` them",
        ));
    }
    Error::check_shape("the ends of the ranges", start.shape(), end.shape())?;

    let (elements, given) = (order.inputs[0].shape(), start.shape());
    let is_vector = given.len() == 1;
    let own = if is_vector {
        options.axes.line_shape(&vec![given[0]; elements.len()])
    } else {
        given.into()
    };
    let results = broadcast(entry.name(), &options.axes.reduce(elements, true), &own)
        .ok()
        .filter(|_| own.len() == elements.len());
    let results = results.ok_or_else(|| {
        entry.invalid(format!("ranges of shape {given:?} must be a vector, or match shape {elements:?} on every axis but {axis}"))
    })?;
    let mut lines = Shape::from_slice(&results);
    lines[axis] = elements[axis];
    crate::layout::check_shape(&lines)?;
    for (position, input) in order.inputs.iter_mut().enumerate() {
        *input = match positions.contains(&position) {
            true if is_vector => input.clone().laid_along(axis, &results)?,
            true => input.clone().broadcast_to(&results)?,
            false => input.clone().broadcast_to(&lines)?,
        };
    }

    let count = |shape: &[usize]| shape.iter().product::<usize>();
    let of_lines = count(&lines).min(MOST_OF_LINES.max(order.inputs[0].most_distinct()));
    let usual = count(&results)
        .saturating_mul(USUAL_LENGTH)
        .saturating_add(of_lines)
        .min(i64::MAX as usize);
    let bound = MAX_TOTAL.of(&order.options).unwrap_or(usual);
    order.options.parameters.set(MAX_TOTAL.name(), bound.into());
    order.options.keepdims = true;
    Ok(())
}

impl Options {
    /// The bound on the total length of the call's ranges, if it has any.
    pub(crate) fn max_total(&self) -> Option<usize> {
        self.selector(START).and_then(|_| MAX_TOTAL.of(self))
    }
}

impl Call<'_> {
    /// The starts and the ends of the ranges, in the shape of the outputs of a reduction.
    pub(crate) fn ranges(&self) -> Option<[&Input; 2]> {
        let [start, end] = [START, END].map(|name| self.inputs.get(self.options().selector(name)?));
        Some([start?, end?])
    }
}

impl Guarantees {
    /// The algorithm honours a call's [ranges](Call::ranges).
    pub(crate) fn takes_ranges(self) -> Self {
        self.taking(START).taking(END)
    }
}
