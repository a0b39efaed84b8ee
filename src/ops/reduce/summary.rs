//! `min_max` and `summary`, which give several statistics from one read.

use super::Statistic::{self, Max, Mean, MeanVar, Min, Std};
use super::reference::expect;
use super::{DDOF, add_accumulator, of_floats};
use crate::DType::{self, Bool, I32, I64, U32};
use crate::extend::functions::EQUAL;
use crate::extend::{
    Accumulator, AlgorithmBuilder, Call, Encoder, Estimate, Input, Kind, Operand, Operation,
    Options, Score, Shader, Signature,
};
use crate::kinds::{KEYS, MASK};
use crate::link::built_in;
use crate::ops::common::{at_any_level, number, of};
use crate::{Accuracy, Registry, Result};

static MIN_MAX: Shader = built_in!("reduce/min_max");
static SUMMARY: [Shader; 2] = [built_in!("reduce/summary_f32"), built_in!("reduce/summary_f64")];

struct MinMax;
struct Summary;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(MinMax)?;
    add_accumulator(registry, "min_max", |call| {
        let (dtype, held) = (call.input().dtype(), held_as(call.input().dtype()));
        Ok(with_keys(Accumulator::new(&MIN_MAX, held, held), dtype, held)
            .results(2)
            .meeting(Accuracy::Exact))
    })?;
    registry.add_operation(Summary)?;
    let separately = AlgorithmBuilder::new("separately")
        .guarantees(at_any_level().takes_mask().takes_groups())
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

/// In 32 bits if it fits them.
fn held_as(dtype: DType) -> DType {
    match dtype {
        _ if dtype.is_float() || dtype.size() == 8 => dtype.holder(),
        _ if dtype.is_signed_integer() => I32,
        _ => U32,
    }
}

/// The constants of `glsl/reduce/extremes.glsl`.
fn with_keys(accumulator: Accumulator, dtype: DType, held: DType) -> Accumulator {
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
    let mask = if is_empty { Some(number(true, Bool)) } else { call.mask().cloned() };
    let selectors = [mask.map(|mask| (MASK, mask)), call.keys().map(|keys| (KEYS, keys.clone()))];
    let mut into = |operation: &str, elements: &Input, outputs: &[_]| {
        let (mut options, signature) =
            (call.options().unpinned(), encoder.registry.signature(operation)?);
        options.parameters.0.retain(|(name, _)| signature.find_parameter(name).is_some());
        options.dtype = outputs.first().map(Operand::dtype);
        encoder
            .apply_named(
                operation,
                [elements.clone()],
                selectors.iter().flatten().cloned(),
                &options,
                outputs,
            )
            .map(drop)
    };
    let counts = if call.options().skip_nan {
        of(&EQUAL, [x, x])?
    } else {
        number(true, Bool).broadcast_to(x.shape())?
    };
    into("vkarray::count_nonzero", &counts, &outputs[..1])?;
    into("vkarray::mean", x, &outputs[1..2])?;
    into("vkarray::std", x, &outputs[2..3])?;
    into("vkarray::min_max", x, &outputs[3..])
}

fn expect_each(statistics: &[Statistic], call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
    statistics.iter().map(|&statistic| expect(statistic, call, elements, |at| at)[0]).collect()
}

impl Operation for MinMax {
    fn name(&self) -> &str {
        "min_max"
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"]).with_mask().results(["min", "max"])
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (shape, dtype) = Min.results(inputs, options)?.swap_remove(0);
        Ok(vec![(shape, options.dtype.unwrap_or(dtype)); 2])
    }

    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        expect_each(&[Min, Max], call, elements)
    }
}

impl Operation for Summary {
    fn name(&self) -> &str {
        "summary"
    }

    fn kind(&self) -> Kind {
        Kind::Reduction
    }

    fn signature(&self) -> Signature {
        MeanVar.signature().with_index_dtype().results(["count", "mean", "std", "min", "max"])
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (x, (shape, real)) = (&inputs[0], Mean.results(inputs, options)?.swap_remove(0));
        let count = options.index_dtype(options.axes.count(x.shape()))?;
        Ok([count, real, real, x.dtype(), x.dtype()].map(|dtype| (shape.clone(), dtype)).into())
    }

    fn reference(&self, call: &Call<'_>, elements: &[Estimate]) -> Vec<Estimate> {
        let count = elements
            .iter()
            .filter(|x| !(call.options().skip_nan && x.value().to_f64().is_nan()))
            .count();
        [
            vec![Estimate::exact(count as u64)],
            expect_each(&[MeanVar, Std, Min, Max], call, elements),
        ]
        .concat()
    }
}
