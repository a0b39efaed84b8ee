//! The kernels of selection, which finds the keys at some ranks a digit at a time from the highest.

use super::keys::{DIGIT_BITS, DIGITS, Keys, format};
use super::method::Formula;
use super::tuning::{MAX_PIECE, NARROW_STRETCH, WIDE_STRETCH};
use crate::DType::{self, F64, U32, U64};
use crate::extend::functions::SELECT;
use crate::extend::{AxisSet, Input, Kernel, Launch, Operand, Shader};
use crate::launch::KernelShape;
use crate::link::built_in;
use crate::ops::common::{along_axis, beside_lines, binding_room, number, words};
use crate::{Capabilities, Error, Result};

static COUNT_WIDE: Shader = built_in!("order/quantile/count_wide");
static COUNT_NARROW: Shader = built_in!("order/quantile/count_narrow");
pub(super) static INTERPOLATE: Shader = built_in!("order/quantile/interpolate");

/// The kernels count in 32 bits, and keep the last few values for positions before the first.
const MAX_LENGTH: u64 = u32::MAX as u64 - 3;
/// The q that share the reads. The counters of more would not fit every device's shared memory.
const MAX_BATCH: usize = 8;
/// As in `glsl/order/quantile/targets.glsl`.
pub(super) const TARGET_VALUES: usize = 2;
/// Of finding a position, and of interpolating.
const POSITION_COST: u32 = 400;

/// What all the kernels of one call are told.
#[derive(Clone, Copy)]
pub(super) struct Selector {
    pub(super) keys: Keys,
    pub(super) formula: Formula,
    pub(super) skip_nan: bool,
    /// Whether each quantile is an element, and is given in its own dtype.
    pub(super) keeps_integers: bool,
}

pub(super) fn check_length(len: usize) -> Result<()> {
    Error::check_limit("the elements of one quantile", len as u128, MAX_LENGTH)
}

/// The q that one kernel takes.
pub(super) fn batch(device: &Capabilities) -> usize {
    MAX_BATCH.min(binding_room(device, U32) / (2 * DIGITS))
}

pub(super) fn counter_shader(shape: KernelShape) -> &'static Shader {
    if shape == KernelShape::Wide { &COUNT_WIDE } else { &COUNT_NARROW }
}

/// Those that the mask leaves out sort last.
pub(super) fn masked(x: &Input, mask: Option<&Input>) -> Result<Input> {
    let (Some(mask), dtype) = (mask, x.dtype()) else { return Ok(x.clone()) };
    let last = number(if dtype.is_float() { f64::NAN } else { f64::INFINITY }, dtype);
    Ok(Input::combined(&SELECT, [mask.clone(), x.clone(), last])?.cast(dtype))
}

impl Selector {
    /// The dtype that the interpolator gives its results in.
    pub(super) fn result_dtype(self) -> DType {
        let elements = self.keys.dtype;
        if self.keeps_integers || elements.is_float() { elements.arithmetic() } else { F64 }
    }

    pub(super) fn counter(self, shape: KernelShape, targets: usize) -> Result<Kernel> {
        let rows = targets.next_power_of_two() as u32;
        Ok(self.keys.kernel(counter_shader(shape))?.constant("ROWS", rows)?.costing(16 + 2 * rows))
    }

    /// As `glsl/order/quantile/position.glsl` reads them, for the digit at bit `shift`.
    pub(super) fn params(self, qs: &[f64], shift: u32) -> Vec<u32> {
        let known = words(self.keys.mask() >> shift >> DIGIT_BITS << DIGIT_BITS << shift);
        let own = [shift, known[0], known[1], self.skip_nan.into()];
        self.keys.params(&[&own[..], &self.formula.params(qs)].concat())
    }

    pub(super) fn interpolator(self) -> Result<Kernel> {
        self.keys
            .kernel(&INTERPOLATE)?
            .costing(POSITION_COST)
            .constant("FORMAT", format(self.keys.dtype))?
            .constant("KEEPS_INTEGERS", self.keeps_integers)
    }

    /// `results`, `source` and `keeps` have a row for each line.
    pub(super) fn interpolation(
        self,
        qs: &[f64],
        results: &Operand,
        source: Operand,
        keeps: Input,
    ) -> Result<Launch> {
        Ok(Launch::along(along_axis(1, 2)?.axes)
            .write(results, self.result_dtype())
            .read(source.clone(), source.dtype())
            .read(keeps, U32)
            .invocations_per_line(qs.len() as u32)
            .params(&self.params(qs, 0)))
    }
}

/// Adds to `counts` the next digits of the elements whose keys start as `targets` do. Both have a row for each line.
pub(super) fn counting(
    x: &Input,
    axes: AxisSet,
    [targets, counts]: [&Operand; 2],
    shape: KernelShape,
    device: &Capabilities,
) -> Result<Launch> {
    let stretch = if shape == KernelShape::Wide { WIDE_STRETCH } else { NARROW_STRETCH };
    let longest = axes.count(x.shape()).min(MAX_PIECE).min(binding_room(device, x.dtype()));
    let groups = longest.div_ceil(stretch).min(device.max_groups() as usize);
    // A slot that may be written is not cut with the elements.
    Ok(Launch::along(axes)
        .read_quads(x.clone(), x.dtype())
        .atomic(&beside_lines(counts, x.shape(), axes)?)
        .update(&beside_lines(targets, x.shape(), axes)?, U64)
        .workgroups_per_line(groups as u32)
        .pieces(MAX_PIECE))
}
