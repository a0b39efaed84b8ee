//! The built-in statistics: their results' dtypes, and their accumulators.

use super::exact::{self, Addends};
use super::{DDOF, GIVEN_MEAN, reference, weighted};
use crate::Accuracy::{self, Compensated, Exact};
use crate::DType::{self, Bool, F64, I64, U64};
use crate::extend::functions::{ADD, SUB};
use crate::extend::{
    Accumulator, Call, Class, Estimate, Input, Kind, Operation, Options, Reason, Shader, Signature,
};
use crate::kinds::WEIGHTS;
use crate::link::built_in;
use crate::ops::common::{is_cpu, line_length, of};
use crate::{Error, Result, Scalar};
use Statistic::{
    All, Any, Argmax, Argmin, CountNonzero, Max, Mean, MeanVar, Min, Prod, Std, Sum, Var,
};

/// The shaders of a float sum. Like each pair here, one is for f32 and one for f64.
pub(in crate::ops) static SUM: [Shader; 2] =
    [built_in!("reduce/sum_f32"), built_in!("reduce/sum_f64")];
static MEAN: [Shader; 2] = [built_in!("reduce/mean_f32"), built_in!("reduce/mean_f64")];
static MOMENTS: [Shader; 2] = [built_in!("reduce/moments_f32"), built_in!("reduce/moments_f64")];
static DEVIATIONS: [Shader; 2] =
    [built_in!("reduce/deviations_f32"), built_in!("reduce/deviations_f64")];
static PRODUCT: [Shader; 2] = [built_in!("reduce/product_f32"), built_in!("reduce/product_f64")];
static WRAPPING: Shader = built_in!("reduce/wrapping");
static INTEGER_MEAN: Shader = built_in!("reduce/integer_mean");
static COUNT: Shader = built_in!("reduce/count");
static EXTREME: Shader = built_in!("reduce/extreme");

/// The cost of finishing an integer mean, which finds its 55 bits one at a time.
const LONG_DIVISION_COST: u32 = 512;

/// Why a sum of integers refuses the variants of the higher accuracy levels.
pub(in crate::ops) const ALREADY_EXACT: Reason =
    Reason::new("integers are summed exactly without it");

/// A built-in reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the `Array` method of the same name")]
pub enum Statistic {
    Sum,
    Prod,
    Mean,
    Var,
    Std,
    MeanVar,
    Min,
    Max,
    Argmin,
    Argmax,
    Any,
    All,
    CountNonzero,
}

impl Statistic {
    pub(crate) const ALL: [Self; 13] =
        [Sum, Prod, Mean, Var, Std, MeanVar, Min, Max, Argmin, Argmax, Any, All, CountNonzero];

    /// The name of its operation.
    pub fn name(self) -> &'static str {
        match self {
            Sum => "sum",
            Prod => "prod",
            Mean => "mean",
            Var => "var",
            Std => "std",
            MeanVar => "mean_var",
            Min => "min",
            Max => "max",
            Argmin => "argmin",
            Argmax => "argmax",
            Any => "any",
            All => "all",
            CountNonzero => "count_nonzero",
        }
    }

    /// The accumulator that the built-in algorithms use for the call, for an algorithm that only
    /// wants to walk memory another way.
    pub fn accumulator(self, call: &Call<'_>) -> Accumulator {
        let (dtype, options) = (call.input().dtype().arithmetic(), call.options());
        let real = if dtype.is_float() { dtype } else { F64 };
        let wide = if dtype.is_signed_integer() { I64 } else { U64 };
        let exact = |shader, input, result| Accumulator::new(shader, input, result).meeting(Exact);
        match self {
            Sum if dtype.is_float() => of_floats(&SUM, real, real),
            Mean if dtype.is_float() => of_floats(&MEAN, real, real),
            // A product has one bound, and so refuses no level.
            Prod if dtype.is_float() => of_floats(&PRODUCT, real, real).meeting(Exact),
            Sum | Prod => exact(&WRAPPING, wide, wide).constant("PRODUCT", self == Prod),
            Mean => exact(&INTEGER_MEAN, wide, F64)
                .constant("SIGNED", wide == I64)
                .finishing(LONG_DIVISION_COST),
            Var | Std if call.named(GIVEN_MEAN).is_some() => self.deviations(call),
            Var | Std | MeanVar => {
                of_floats(&MOMENTS, if dtype.is_float() { real } else { wide }, real)
                    .constant("ROOT", self == Std)
                    .constant("WITH_MEAN", self == MeanVar)
                    .constant("INTEGERS", !dtype.is_float())
                    .constant("SIGNED", wide == I64)
                    .results(if self == MeanVar { 2 } else { 1 })
                    .honours(&["ddof"])
                    .argument(DDOF.of(options))
            }
            Min | Max | Argmin | Argmax => {
                let position = matches!(self, Argmin | Argmax);
                exact(&EXTREME, dtype, if position { I64 } else { dtype })
                    .constant("LEAST", matches!(self, Min | Argmin))
                    .constant("POSITION", position)
                    .constant("WIDE", dtype.size() == 8)
                    .constant("SIGNED", dtype.is_signed_integer())
                    .constant("FLOAT", dtype.is_float())
                    .constant("FAR_END", self.far_end(call))
                    .constant("LONG_LINES", position && position_of_nothing(call) == i64::MIN)
                    .positions(position)
            }
            Any | All | CountNonzero => {
                exact(&COUNT, dtype, if self == CountNonzero { I64 } else { Bool })
                    .constant("ZEROS", self == All)
                    .constant("COUNTS", self == CountNonzero)
                    .constant("WIDE", dtype.size() == 8)
                    .constant("FLOAT", dtype.is_float())
            }
        }
    }

    /// The accumulator of a variance, or of its root, about a mean that is known.
    pub(super) fn deviations(self, call: &Call<'_>) -> Accumulator {
        let (real, mean) =
            (Mean.result_dtype(call.input().dtype()).arithmetic(), call.named(GIVEN_MEAN));
        let real = mean.and_then(|mean| real.promote(mean.dtype())).unwrap_or(real);
        let mut accumulator = of_floats(&DEVIATIONS, real, real).constant("ROOT", self == Std);
        accumulator.takes_mean = mean.is_some();
        accumulator.argument(DDOF.of(call.options())).honours(&["ddof", GIVEN_MEAN])
    }

    /// The extreme of no elements, as `FAR_END` in `glsl/reduce/extreme.comp`, which takes small
    /// dtypes widened to 32 bits.
    fn far_end(self, call: &Call<'_>) -> u32 {
        let (greatest, least) = match call.input().dtype() {
            DType::I8 => (i8::MAX as u32, i8::MIN as u32),
            DType::I16 => (i16::MAX as u32, i16::MIN as u32),
            _ => (0, 0),
        };
        if self == Min { greatest } else { least }
    }

    /// The levels that have an accumulator of their own, in calls with groups or ranges, or without.
    pub(in crate::ops) fn levels(self, is_grouped: bool) -> &'static [Accuracy] {
        match self {
            // A compensated variance needs a given mean, which does not go with groups.
            Var | Std if is_grouped => &[Exact],
            Sum | Mean | Var | Std => &[Compensated, Exact],
            MeanVar => &[Exact],
            _ => &[],
        }
    }

    /// The accumulator for the level of the call's variant.
    pub(in crate::ops) fn at_level(self, call: &Call<'_>) -> Result<Accumulator, Reason> {
        let sums_integers = matches!(self, Sum | Mean) && !call.input().dtype().is_float();
        let lacks_mean = matches!(self, Var | Std) && call.named(GIVEN_MEAN).is_none();
        let on_ledgers = || exact::accumulator(call, Addends::of(call), false, Some(self));
        match call.variant().level {
            Some(Exact) if sums_integers && call.weights().is_none() => Err(ALREADY_EXACT),
            Some(Exact) => Ok(exact::in_limbs(call, self).unwrap_or_else(on_ledgers)),
            Some(Compensated) if sums_integers => Err(ALREADY_EXACT),
            Some(Compensated) if lacks_mean => Err(Reason::new("no mean is given")),
            Some(Compensated) => {
                Ok(self.accumulator(call).constant("COMPENSATED", true).meeting(Compensated))
            }
            _ => Ok(self.accumulator(call)),
        }
    }

    /// The result's dtype for elements of `dtype`.
    pub(crate) fn result_dtype(self, dtype: DType) -> DType {
        match self {
            Argmin | Argmax | CountNonzero => I64,
            Any | All => Bool,
            Min | Max => dtype,
            _ if dtype.is_float() => dtype,
            Sum | Prod if dtype.is_signed_integer() || dtype == Bool => I64,
            Sum | Prod => U64,
            Mean | Var | Std | MeanVar => F64,
        }
    }
}

/// `elements - mean`, in floats that are at least as wide as the variance.
pub(super) fn deviations(elements: &Input, mean: &Input) -> Result<Input> {
    let is_wide = |input: &Input| input.dtype().size() == 8 && !input.dtype().is_float();
    let cast = |input: &Input, dtype| input.clone().cast(dtype);
    match (is_wide(elements), is_wide(mean)) {
        (false, _) => {
            of(&SUB, [&cast(elements, Mean.result_dtype(elements.dtype()).arithmetic()), mean])
        }
        (true, false) => of(&SUB, [elements, &cast(mean, F64)]),
        // The difference of two 64-bit integers may overflow. The differences of their high words
        // and of their low words each fit an f64.
        (true, true) => {
            let low = |x: &Input| cast(x, DType::U32);
            let high = |x: &Input| of(&SUB, [x, &low(x)]).map(|high| high.cast(F64));
            let of_highs = of(&SUB, [&high(elements)?, &high(mean)?])?;
            of(&ADD, [&of_highs, &of(&SUB, [&low(elements).cast(F64), &low(mean).cast(F64)])?])
        }
    }
}

/// What `argmin` and `argmax` give where no element counts: a number that is no index of a line, from either end.
pub(super) fn position_of_nothing(call: &Call<'_>) -> i64 {
    let length = line_length(call);
    if length <= i32::MAX as usize { i32::MIN.into() } else { i64::MIN }
}

/// The accumulator of the shader for `real`, from a pair that is compiled for f32 and for f64.
pub(in crate::ops) fn of_floats(
    pair: &'static [Shader; 2],
    input: DType,
    real: DType,
) -> Accumulator {
    Accumulator::new(&pair[usize::from(real == F64)], input, real)
}

impl Operation for Statistic {
    fn name(&self) -> &str {
        Self::name(*self)
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    /// Tags the exact sums that run in limbs on a GPU, and the variances that do on a CPU. There the length decides between two
    /// kernels, whose timings say nothing of each other.
    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let class = Class::of(call)?;
        let has_two =
            call.options().accuracy == Exact && is_cpu(call) != matches!(self, Sum | Mean);
        let in_limbs = has_two && exact::in_limbs(call, *self).is_some();
        Some(if in_limbs { class.tagged("limbs") } else { class })
    }

    fn signature(&self) -> Signature {
        let mut signature = Signature::new(["x"]).with_mask().at_any_magnitude();
        signature.notes.averages = matches!(self, Mean | Var | Std);
        match self {
            Sum | Mean => signature.with_weights(),
            Var | Std => signature.per_output_input(GIVEN_MEAN).with_weighted_variance(true),
            MeanVar => signature.parameter(&DDOF),
            _ => signature,
        }
    }

    fn neutral_element(&self) -> Option<Scalar> {
        match self {
            Sum => Some(0.into()),
            Prod => Some(1.into()),
            _ => None,
        }
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let x = &inputs[0];
        let is_empty = options.axes.count(x.shape()) == 0 && options.selector_count() == 0;
        if matches!(self, Min | Max | Argmin | Argmax) && is_empty {
            let operation = Self::name(*self).to_owned();
            return Err(Error::EmptyReduction { operation, shape: x.shape().to_vec() });
        }
        let mut shape = options.axes.reduce(x.shape(), options.keepdims);
        shape.extend((*self == MeanVar).then_some(2));
        let weights = options.selector(WEIGHTS).map(|at| inputs[at].dtype());
        Ok(vec![(shape, self.result_dtype(Addends::new(x.dtype(), weights).common_dtype()))])
    }

    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        reference::expect(*self, call, elements, |position| position)
    }

    fn reference_among(
        &self,
        call: &Call<'_>,
        elements: &[Estimate],
        positions: &[usize],
    ) -> Vec<Estimate> {
        if call.weights().is_some() {
            return vec![weighted::expect(*self, call, elements)];
        }
        reference::expect(*self, call, elements, |at| positions[at])
    }
}
