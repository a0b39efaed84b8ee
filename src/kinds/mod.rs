//! What the signatures of many operations share: the kind of a reduction, and the selectors that say which elements count.
//!
//! All of it is built on the hooks of a [`Signature`], so the registry and the dispatcher know none of it.

mod ranges;
mod selectors;

pub(crate) use ranges::{END, LEAVES_AXIS, MAX_TOTAL, START, USUAL_LENGTH, leaves_axis};
pub(crate) use selectors::{DROP_OUT_OF_RANGE, GROUPS, KEYS, MASK, WEIGHTING, WEIGHTS};

use crate::error::{Error, Result};
use crate::registry::{AxisUse, Kind, Order, Signature};

impl Kind {
    /// Inputs that are broadcast to one shape, and reduced over the call's axes. The operation then also takes `keepdims`,
    /// `skip_nan`, a dtype, a mask, groups and ranges.
    #[allow(non_upper_case_globals, reason = "kinds read as the variants of an enum")]
    pub const Reduction: Self = Self { name: "reduction", complete: Signature::reducing };
}

impl Signature {
    /// Adds to this signature what every operation of `Kind::Reduction` takes.
    fn reducing(mut self) -> Self {
        if self.axes == AxisUse::None {
            self = self.over_axes(..);
        }
        self.broadcasts = self.per_output.is_none();
        (self.streams, self.converts_elements, self.notes.reduces) = (true, true, true);
        self.with_keepdims().with_skip_nan().selecting(MASK).grouping().ranging()
    }

    /// Adds an optional input with one value for each output of a reduction. A caller may leave the reduced axes out of its
    /// shape, and algorithms get it with those kept.
    pub(crate) fn per_output_input(self, name: &'static str) -> Self {
        Self { per_output: Some(name), ..self.optional_input(name).settling(check_per_output) }
    }
}

/// Checks the input that has a value for each output, if the order has it, and gives it extent 1 on the
/// reduced axes.
fn check_per_output(order: &mut Order<'_>) -> Result<()> {
    let (options, name) = (&order.options, order.entry.signature.per_output.unwrap_or_default());
    let Some(position) = options.position(name) else { return Ok(()) };
    let is_given = |other: &&str| options.position(other).is_some();
    if let Some(other) = [WEIGHTS, KEYS, START].into_iter().find(is_given) {
        return Err(order.entry.invalid(format!("it takes no `{other}` beside a given {name}")));
    }
    let (shape, mut values) = (order.inputs[0].shape(), order.inputs[position].clone());
    if values.shape() == options.axes.reduce(shape, false) {
        values = options.axes.iter().try_fold(values, |all, axis| all.unsqueeze(axis as isize))?;
    }
    Error::check_shape("the given mean", &options.axes.reduce(shape, true), values.shape())?;
    values.round_to_its_dtype();
    order.inputs[position] = values;
    Ok(())
}
