//! `min_max` and `summary`, which give several statistics from one read.

use super::Statistic::{self, Max, Mean, MeanVar, Min, Std};
use super::{DDOF, add_accumulator, of_floats};
use crate::DType::{self, Bool, I64};
use crate::extend::functions::EQUAL;
use crate::extend::{
    Accumulator, AlgorithmBuilder, Call, Encoder, Estimate, Input, Operand, Operation, Options,
    Score, Shader, Signature,
};
use crate::kinds::MASK;
use crate::link::built_in;
use crate::ops::common::{at_any_level, number, of, selectors};
use crate::ops::definition::{Definition, Results};
use crate::{Accuracy, Array, Registry, Result};

static MIN_MAX: Shader = built_in!("reduce/min_max");
static SUMMARY: [Shader; 2] = [built_in!("reduce/summary_f32"), built_in!("reduce/summary_f64")];

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).with_mask().results(["min", "max"]);
    let min_max = Definition::reduction("min_max", signature, min_max_results, |call, elements| {
        expect_each(&[Min, Max], call, elements)
    });
    registry.add_operation(min_max)?;
    add_accumulator(registry, "min_max", |call| Ok(extremes(call.input().dtype())))?;
    let results = ["count", "mean", "std", "min", "max"];
    let signature = MeanVar.signature().with_index_dtype().results(results);
    let summary = Definition::reduction("summary", signature, summary_results, reference);
    registry.add_operation(summary)?;
    let separately = AlgorithmBuilder::new("separately")
        .guarantees(at_any_level().takes_mask().takes_groups().takes_ranges())
        .suitability(|_| Ok(Score::Terrible))
        .may_rehearse();
    registry.add_algorithm("summary", separately.record(one_by_one))?;
    add_accumulator(registry, "summary", |call| {
        let dtype = call.input().dtype();
        let (held, real) = (dtype.holder(), Mean.result_dtype(dtype).arithmetic());
        let moments = of_floats(&SUMMARY, held, real)
            .constant("INTEGERS", !dtype.is_float())
            .constant("SIGNED", held == I64);
        Ok(with_keys(moments, dtype, held)
            .giving(&[I64, real, real, held, held])
            .argument(DDOF.of(call.options()))
            .honours(&["index", "ddof"]))
    })
}

/// The accumulator of the least and the greatest of elements of `dtype`.
pub(super) fn extremes(dtype: DType) -> Accumulator {
    let held = dtype.register();
    with_keys(Accumulator::new(&MIN_MAX, held, held), dtype, held)
        .results(2)
        .meeting(Accuracy::Exact)
}

/// The constants of `glsl/reduce/extremes.glsl`.
pub(super) fn with_keys(accumulator: Accumulator, dtype: DType, held: DType) -> Accumulator {
    accumulator
        .constant("WIDE_KEYS", held.size() == 8)
        .constant("SIGNED_KEYS", dtype.is_signed_integer())
        .constant("FLOAT_KEYS", dtype.is_float())
        .constant("INTEGER_BITS", if dtype == Bool { 1 } else { 8 * dtype.size() as u32 })
}

/// Computes each result by a reduction of its own, as the higher levels need.
fn one_by_one(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, outputs) = (call.input(), call.outputs());
    // Under a mask, the extremes of no elements are no error.
    let is_empty = call.options().axes.count(x.shape()) == 0;
    let mut selectors = Vec::from_iter(selectors(call));
    selectors.extend((is_empty && call.mask().is_none()).then(|| (MASK, number(true, Bool))));
    let mut into = |operation: &str, elements: &Input, outputs: &[_]| {
        let signature = encoder.registry.signature(operation)?;
        let mut options = call.options().unpinned();
        options.parameters.0.retain(|(name, _)| signature.find_parameter(name).is_some());
        options.dtype = outputs.first().map(Operand::dtype);
        let named = selectors.iter().cloned();
        encoder.apply_named(operation, [elements.clone()], named, &options, outputs).map(drop)
    };
    let everywhere = number(true, Bool).broadcast_to(x.shape())?;
    let counts = if call.options().skip_nan { of(&EQUAL, [x, x])? } else { everywhere };
    into("vkarray::count_nonzero", &counts, &outputs[..1])?;
    into("vkarray::mean", x, &outputs[1..2])?;
    into("vkarray::std", x, &outputs[2..3])?;
    into("vkarray::min_max", x, &outputs[3..])
}

fn expect_each(statistics: &[Statistic], call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
    statistics.iter().map(|&statistic| statistic.reference(call, elements)[0]).collect()
}

fn min_max_results(inputs: &[Input], options: &Options) -> Results {
    let (shape, dtype) = Min.results(inputs, options)?.swap_remove(0);
    Ok(vec![(shape, options.dtype.unwrap_or(dtype)); 2])
}

fn summary_results(inputs: &[Input], options: &Options) -> Results {
    let (x, (shape, real)) = (&inputs[0], Mean.results(inputs, options)?.swap_remove(0));
    let count = options.index_dtype(options.axes.count(x.shape()))?;
    Ok([count, real, real, x.dtype(), x.dtype()].map(|dtype| (shape.clone(), dtype)).into())
}

fn reference(call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
    let counts = |x: &&Estimate| !(call.options().skip_nan && x.value().to_f64().is_nan());
    let count = Estimate::exact(elements.iter().filter(counts).count() as u64);
    [vec![count], expect_each(&[MeanVar, Std, Min, Max], call, elements)].concat()
}

/// What [`Array::summary`] gives. Each has the shape of a reduction's result.
#[derive(Clone, Debug)]
pub struct Summary(pub(super) Vec<Array>);

impl Summary {
    /// The number of elements that counted, as i64.
    pub fn count(&self) -> &Array {
        &self.0[0]
    }

    /// The mean, or NaN if no element counted.
    pub fn mean(&self) -> &Array {
        &self.0[1]
    }

    /// The standard deviation, or NaN if too few elements counted.
    pub fn std(&self) -> &Array {
        &self.0[2]
    }

    /// The least element. With none, it is NaN or the dtype's greatest value.
    pub fn min(&self) -> &Array {
        &self.0[3]
    }

    /// The greatest element. With none, it is NaN or the dtype's least value.
    pub fn max(&self) -> &Array {
        &self.0[4]
    }
}
