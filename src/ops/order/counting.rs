//! The kernels of selection, which finds the keys at some ranks a digit at a time from the highest.

use super::keys::{DIGIT_BITS, DIGITS, Keys, format};
use super::method::{Formula, QuantileMethod};
use super::tuning::{MAX_PIECE, NARROW_STRETCH, WIDE_STRETCH};
use crate::DType::{self, F64, U32, U64};
use crate::extend::functions::SELECT;
use crate::extend::{
    AxisSet, Encoder, Input, Kernel, KernelShape, Launch, Operand, Options, Shader,
};
use crate::link::built_in;
use crate::ops::common::{beside_lines, binding_room, number, words};

use crate::{Capabilities, Error, Result};

static COUNT_WIDE: Shader = built_in!("order/quantile/count_wide");
static COUNT_NARROW: Shader = built_in!("order/quantile/count_narrow");
pub(super) static INTERPOLATE: Shader = built_in!("order/quantile/interpolate");

/// The kernels count in 32 bits, and keep the last few values for positions before the first.
const MAX_LENGTH: u64 = u32::MAX as u64 - 3;
/// The most quantiles that share one read of the elements. The counters of more would not fit every device's shared
/// memory.
const MAX_BATCH: usize = 8;
/// The u64 values that describe one target in `glsl/order/quantile/targets.glsl`.
pub(super) const TARGET_VALUES: usize = 2;
/// The cost of finding a quantile's position, and of interpolating there.
const POSITION_COST: u32 = 400;

/// The settings that all kernels of one call of a quantile share.
#[derive(Clone, Copy)]
pub(super) struct Selector {
    pub(super) keys: Keys,
    pub(super) formula: Formula,
    pub(super) skip_nan: bool,
    /// Whether each quantile is an element, and is given in its own dtype.
    pub(super) keeps_integers: bool,
    /// The shape of the kernel that counts digits.
    pub(super) shape: KernelShape,
    /// How many quantiles one kernel takes; 0 if a binding has no room for the counters of one.
    pub(super) batch: usize,
    /// The most workgroups that count one line.
    pub(super) max_groups: usize,
    /// The most elements of a line that one dispatch counts.
    pub(super) max_piece: usize,
}

pub(super) fn check_length(len: usize) -> Result<()> {
    Error::check_limit("the elements of one quantile", len as u128, MAX_LENGTH)
}

/// `x`, in which the elements that `mask` leaves out are replaced by a value that sorts last.
pub(super) fn masked(x: &Input, mask: Option<&Input>) -> Result<Input> {
    let (Some(mask), dtype) = (mask, x.dtype()) else { return Ok(x.clone()) };
    let last = number(if dtype.is_float() { f64::NAN } else { f64::INFINITY }, dtype);
    Ok(Input::combined(&SELECT, [mask.clone(), x.clone(), last])?.cast(dtype))
}

impl Selector {
    /// The selector for elements of `dtype` that skips no NaN, in the kernel shape that is made for `device`.
    pub(super) fn new(device: &Capabilities, dtype: DType, method: QuantileMethod) -> Self {
        Self {
            keys: Keys::rising(dtype),
            formula: method.formula(),
            skip_nan: false,
            keeps_integers: false,
            shape: KernelShape::usual(device),
            batch: MAX_BATCH.min(binding_room(device, U32) / (2 * DIGITS)),
            max_groups: device.max_groups() as usize,
            max_piece: MAX_PIECE.min(binding_room(device, dtype)),
        }
    }

    pub(super) fn counter_shader(self) -> &'static Shader {
        if self.shape == KernelShape::Wide { &COUNT_WIDE } else { &COUNT_NARROW }
    }
    /// The dtype that the interpolator gives its results in.
    pub(super) fn result_dtype(self) -> DType {
        let elements = self.keys.dtype;
        if self.keeps_integers || elements.is_float() { elements.arithmetic() } else { F64 }
    }

    /// The kernel that counts the digits of this many targets.
    pub(super) fn counter(self, targets: usize) -> Result<Kernel> {
        let rows = targets.next_power_of_two() as u32;
        Ok(self.keys.kernel(self.counter_shader())?.constant("ROWS", rows)?.costing(16 + 2 * rows))
    }

    /// The parameters that `glsl/order/quantile/position.glsl` reads, for the digit at bit `shift`.
    pub(super) fn params(self, qs: &[f64], shift: u32) -> Vec<u32> {
        let known = words(self.keys.mask() >> shift >> DIGIT_BITS << DIGIT_BITS << shift);
        let own = [shift, known[0], known[1], self.skip_nan.into()];
        self.keys.params(&[&own[..], &self.formula.params(qs)].concat())
    }

    pub(super) fn interpolator(self) -> Result<Kernel> {
        let kernel = self.keys.kernel(&INTERPOLATE)?.constant("FORMAT", format(self.keys.dtype))?;
        kernel.costing(POSITION_COST).constant("KEEPS_INTEGERS", self.keeps_integers)
    }

    /// The launch of the interpolator. `results`, `source` and `keeps` have a row for each line.
    pub(super) fn interpolation(
        self,
        qs: &[f64],
        [results, source]: [&Operand; 2],
        keeps: &Input,
    ) -> Launch {
        along_rows()
            .write(results, self.result_dtype())
            .read(source.clone(), source.dtype())
            .read(keeps.clone(), U32)
            .invocations_per_line(qs.len() as u32)
            .params(&self.params(qs, 0))
    }

    /// The launch that adds to `counts` the next digits of the elements whose keys start as `targets` do. Both have a
    /// row for each line.
    pub(super) fn counting(
        self,
        x: &Input,
        axes: AxisSet,
        [targets, counts]: [&Operand; 2],
    ) -> Result<Launch> {
        let stretch = if self.shape == KernelShape::Wide { WIDE_STRETCH } else { NARROW_STRETCH };
        let longest = axes.count(x.shape()).min(self.max_piece);
        // The targets are only read, but a slot that may be written is not cut into pieces with the elements.
        Ok(Launch::along(axes)
            .read_quads(x.clone(), x.dtype())
            .atomic(&beside_lines(counts, x.shape(), axes)?)
            .update(&beside_lines(targets, x.shape(), axes)?, U64)
            .workgroups_per_line(longest.div_ceil(stretch).min(self.max_groups) as u32)
            .pieces(MAX_PIECE))
    }
}

/// A column with the number of elements that `mask` keeps in each line along `axes`.
pub(super) fn count_kept(mask: Input, axes: AxisSet, encoder: &mut Encoder<'_>) -> Result<Input> {
    let counts = encoder.call("vkarray::count_nonzero", mask, &Options::over(axes), None)?;
    Ok(counts.reshape([counts.layout().len(), 1])?.into())
}

/// Starts a launch whose lines are the rows of matrices.
pub(super) fn along_rows() -> Launch {
    Launch::along(AxisSet::from_bits(1 << 1))
}
