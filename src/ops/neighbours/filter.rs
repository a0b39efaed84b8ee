//! `filter`.

use super::filtering::Filtering;
use super::sliding::{self, Sliding};
use super::tiles::{self, Tiles};
use super::tuning::{self, MIN_SLIDING_ELEMENTS};
use super::{check_extent, settle_axes, tried_axes};
use crate::extend::{
    AlgorithmBuilder, Call, Class, Encoder, Estimate, Guarantees, Input, Operation, Options,
    Reason, Score, Signature, Suitability, TestCall,
};
use crate::ops::border::{MODE_OR_EDGE, VALUE};
use crate::ops::common::{each_index, index_at, is_cpu, moving, position};
use crate::ops::products::{
    arithmetic, cheap_to_read, meeting, result_dtype, sampled, sum_of_products,
};
use crate::{Accuracy, DType, Error, Padding, Registry, Result, Scalar};

/// The multiplications of the largest call that the conformance kit makes up.
const MAX_TRIED: usize = 60_000;

struct Filter;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(Filter)?;
    let windows = moving("windows").suitability(|_| Ok(Score::Bad));
    let windows = windows.record(|call, encoder| {
        filtering(call).record_by_windows(call.options().accuracy, encoder)
    });
    registry.add_algorithm("filter", windows)?;

    let digest =
        sliding::SHADERS.iter().fold(tiles::SHADER.digest(), |all, own| all ^ own.digest());
    let promised = |call: &Call<'_>| Guarantees {
        honours_all: true,
        ..meeting(Accuracy::Fast, call).takes_epilogue()
    };
    let named =
        |name| AlgorithmBuilder::new(name).digest(digest).may_rehearse().guarantees_by(promised);
    for (name, slides) in [("direct", false), ("sliding", true)] {
        let algorithm = named(name).suitability(move |call| {
            Sliding::new(&filtering(call), slides, call)?;
            let pays = call.output().layout().len() >= MIN_SLIDING_ELEMENTS;
            Ok(if slides && pays {
                Score::Good
            } else if slides {
                Score::NotGood
            } else {
                Score::Okay
            })
        });
        let algorithm = algorithm.variants_by(move |_| tuning::runs_to_try(slides));
        registry.add_algorithm(
            "filter",
            algorithm.record(move |call, encoder| {
                let filtering = readable(
                    call,
                    call.inputs()[1].shape().iter().product::<usize>().isqrt(),
                    encoder,
                )?;
                Sliding::new(&filtering, slides, call).map_err(refused)?.record(encoder)
            }),
        )?;
    }
    let in_tiles = named("tiles").suitability(suits_tiles).record(|call, encoder| {
        let filtering = readable(call, 2, encoder)?;
        let tiles = filtering.plan().and_then(|plan| Tiles::new(plan, call)).map_err(refused)?;
        tiles.record(std::slice::from_ref(&filtering.weights), encoder)
    });
    registry.add_algorithm("filter", in_tiles)
}

/// The error of an algorithm that cannot do what it has accepted.
pub(super) fn refused(reason: Reason) -> Error {
    Error::invalid("a filter", reason.to_string())
}

/// A GPU's tiles pay once a window in registers would load each source many times.
fn suits_tiles(call: &Call<'_>) -> Suitability {
    let filtering = filtering(call);
    let plan = filtering.plan()?;
    let fewest = plan.taps.iter().copied().min().unwrap_or(1);
    let pays =
        Tiles::new(plan, call)?.loads_per_result() * tuning::MIN_SAVING_OF_TILES <= fewest as f64;
    Ok(if pays && !is_cpu(call) { Score::VeryGood } else { Score::NotGood })
}

/// The dtype of the elements and of a constant border: their own, or the one that they promote to if the constant needs that.
fn source_dtype(inputs: &[Input], options: &Options) -> DType {
    let own = inputs[0].dtype();
    match Padding::of(&MODE_OR_EDGE, options) {
        Padding::Constant(value) if value.fit(own).is_err() => {
            own.promote(inputs[1].dtype()).unwrap_or(own)
        }
        _ => own,
    }
}

fn filtering(call: &Call<'_>) -> Filtering {
    let (x, dtype) = (call.input().clone(), source_dtype(call.inputs(), call.options()));
    Filtering {
        source: if x.dtype() == dtype { x } else { x.cast(dtype) },
        weights: call.inputs()[1].clone(),
        result: call.output().clone(),
        axes: call.options().axes.iter().collect(),
        padding: Padding::of(&MODE_OR_EDGE, call.options()),
        dtype: arithmetic(call),
        is_mean: false,
    }
}

/// The call's filter, with its inputs stored if computing each source this many `times` would cost more.
fn readable(call: &Call<'_>, times: usize, encoder: &mut Encoder<'_>) -> Result<Filtering> {
    let own = filtering(call);
    let is_plain = own.weights.as_operand().is_some_and(|only| {
        only.is_within_binding_range(call.device()) && !own.weights.is_computed()
    });
    let weights = if is_plain {
        own.weights.clone()
    } else {
        encoder.dense_copy(own.weights.clone())?.into()
    };
    Ok(Filtering { source: cheap_to_read(&own.source, times, encoder)?, weights, ..own })
}

impl Operation for Filter {
    fn name(&self) -> &str {
        "filter"
    }

    fn signature(&self) -> Signature {
        let signature = Signature::new(["x", "kernel"]).over_first_axes(|order| {
            settle_axes(order, (order.inputs[1].shape().len(), "axes in its kernel"))
        });
        signature.parameter(&MODE_OR_EDGE).parameter(&VALUE)
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let x = &inputs[0];
        options.axes.iter().try_for_each(|axis| check_extent(x.shape()[axis]))?;
        if let Padding::Constant(value) = Padding::of(&MODE_OR_EDGE, options) {
            value.fit(source_dtype(inputs, options))?;
        }
        Ok(vec![(x.shape().to_vec(), result_dtype("filter", inputs)?)])
    }

    fn test_call(&self, call: &mut TestCall) {
        let mut room =
            call.for_reference(MAX_TRIED) / call.shape(0).iter().product::<usize>().max(1);
        let mut taps = Vec::new();
        for _ in tried_axes(call) {
            taps.push([1, 2, 90, 5, 3, 3, 4, 11][call.pick(0..8)].min(room.max(2)));
            room /= taps[taps.len() - 1];
        }
        call.set_shape(1, taps);
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let taps = call.inputs()[1].shape();
        Some(Class::of(call)?.sized(
            call.output().layout().len(),
            taps.iter().product(),
            taps.last().copied().unwrap_or(1),
        ))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        vec![(0..call.output().layout().len()).map(expect(call, inputs)).collect()]
    }

    fn some_references(
        &self,
        call: &Call<'_>,
        inputs: &[Vec<Estimate>],
    ) -> Option<Vec<(usize, Estimate)>> {
        Some(sampled(call, inputs[1].len(), expect(call, inputs)))
    }
}

/// The function that gives the element of the result at a row-major index.
fn expect(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> impl Fn(usize) -> Estimate {
    let (shape, taps, Filtering { axes, padding, .. }) =
        (call.input().shape(), call.inputs()[1].shape(), filtering(call));
    move |at| {
        let source = |tap: Vec<usize>| {
            let mut index = index_at(shape, at);
            for ((&axis, tap), taps) in axes.iter().zip(tap).zip(taps) {
                index[axis] =
                    padding.source((index[axis] + tap) as i128 - *taps as i128 / 2, shape[axis])?;
            }
            Ok(inputs[0][position(&index, shape)].value())
        };
        let sources = each_index(taps).map(|tap| {
            source(tap).unwrap_or_else(|value: Scalar| {
                value.cast(source_dtype(call.inputs(), call.options()))
            })
        });
        sum_of_products(call, [sources.collect(), inputs[1].iter().map(Estimate::value).collect()])
    }
}
