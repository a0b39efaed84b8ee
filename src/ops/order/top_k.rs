//! `top_k`. The k best elements lie in the k blocks with the best extremes, so one read finds the few to sort.

use super::keys::Keys;
use super::reference::stable_order;
use super::sort::{DESCENDING, NAN_LAST};
use super::tuning::{MAX_BITONIC, MIN_BLOCK, PAYING_BLOCK};
use crate::DType::{self, I64, U32};
use crate::extend::functions::{ADD, EQUAL, FLOOR_DIV, MUL, REM, SELECT};
use crate::extend::{
    Call, Class, Encoder, Estimate, Indexing, Input, Operand, Operation, Options, Parameter, Score,
    Signature, TestCall,
};
use crate::ops::common::{along, along_axis, axis, moving, number, resized, span};
use crate::ops::index_dtype::{INDEX, IndexDType};
use crate::registry::Param;
use crate::{Error, MAX_RANK, Registry, Result};

pub(super) static K: Param<usize> =
    Param::new(|| Parameter::integer("k").within(0.0..=f64::INFINITY).trying([1, 2, 7, 60]));
pub(super) static SMALLEST: Param<bool> = Param::new(|| Parameter::flag("smallest"));

struct TopK;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(TopK)?;
    let by_sorting = moving("sorting").record(|call, encoder| {
        let (shape, axis) = (call.input().shape(), axis(call.options()));
        let positions = along(axis, shape[axis], shape.len())?.cast(U32).broadcast_to(shape)?;
        deliver_best(call, call.input().clone(), positions, encoder)
    });
    registry.add_algorithm("top_k", by_sorting)?;
    let by_blocks = moving("blocks").suitability(|call| {
        let is_long = call.options().axes.count(call.input().shape()) > MAX_BITONIC;
        call.validate()
            .require(block(call) >= MIN_BLOCK, "k is much of the axis")
            .require(
                call.input().shape().len() < MAX_RANK,
                "the blocks would need one axis too many",
            )
            .score(if is_long && block(call) >= PAYING_BLOCK {
                Score::VeryGood
            } else {
                Score::Okay
            })
    });
    registry.add_algorithm("top_k", by_blocks.record(among_best_blocks))
}

fn k(options: &Options) -> usize {
    K.of(options)
}

/// With about this length, there are as many blocks as elements in the best of them.
fn block(call: &Call<'_>) -> usize {
    let len = call.options().axes.count(call.input().shape());
    1 << (len / k(call.options()).max(1)).isqrt().max(1).ilog2()
}

/// Those of a sort that puts the best first.
fn best_first(call: &Call<'_>) -> Result<Options> {
    let options = along_axis(axis(call.options()), call.input().shape().len())?;
    Ok(options
        .with(&DESCENDING, !SMALLEST.of(call.options()))
        .with(&NAN_LAST, call.options().skip_nan))
}

fn among_best_blocks(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, options, device) = (call.input().clone(), call.options(), call.device());
    let (axis, rank, k, block) = (axis(options), x.shape().len(), k(options), block(call));
    let (len, smallest) = (x.shape()[axis], SMALLEST.of(options));

    // NaN is the greatest element, so it is the least of a block only if nothing else is there.
    let mut within_blocks = along_axis(rank, rank + 1)?;
    within_blocks.skip_nan = options.skip_nan || smallest;
    let extreme = if smallest { "vkarray::min" } else { "vkarray::max" };
    let extremes = encoder.apply(
        extreme,
        [x.clone().windows(axis as isize, block, block)?],
        &within_blocks,
        &[],
    )?;
    let ranked = encoder.apply(
        "vkarray::argsort",
        extremes,
        &best_first(call)?.with(&INDEX, IndexDType::U32),
        &[],
    )?;
    let best = ranked[0].slice(axis as isize, span(0..k))?;
    let best =
        encoder.apply("vkarray::sort", [best], &along_axis(axis, rank)?, &[])?.swap_remove(0);

    // The elements after the last full block are always among the candidates.
    let candidates = k * block + len % block;
    let divided = |function, slots: Input| {
        Input::combined(function, [slots.cast(U32), number(block as u64, U32)])
    };
    let which = divided(&FLOOR_DIV, Operand::counting([candidates])?.into())?;
    let blocks = Input::from(best).take(
        which,
        (Indexing::Slices, axis),
        Some(((len / block) as u64).into()),
        device,
    )?;
    let starts = Input::combined(&MUL, [blocks, number(block as u64, I64)])?;
    let positions =
        Input::combined(&ADD, [starts, divided(&REM, along(axis, candidates, rank)?)?])?;
    let positions = Input::from(encoder.dense_copy(positions)?);
    let values = encoder.dense_copy(x.take(
        positions.clone(),
        (Indexing::Elements, axis),
        None,
        device,
    )?)?;
    deliver_best(call, values.into(), positions, encoder)
}

/// `positions` rise along the axis.
fn deliver_best(
    call: &Call<'_>,
    values: Input,
    positions: Input,
    encoder: &mut Encoder<'_>,
) -> Result<()> {
    let sorted =
        encoder.apply("vkarray::sort_by_key", [values, positions], &best_first(call)?, &[])?;
    let first = |at: usize| {
        sorted[at].slice(axis(call.options()) as isize, span(0..k(call.options()))).map(Input::from)
    };
    let (values, mut positions) = (first(0)?, first(1)?);
    if call.options().skip_nan {
        let is_kept = Input::combined(&EQUAL, [values.clone(), values.clone()])?;
        positions = Input::combined(&SELECT, [is_kept, positions, number(-1, I64)])?;
    }
    encoder.map_into(values, call.output())?;
    encoder.map_into(positions, &call.outputs()[1])
}

impl Operation for TopK {
    fn name(&self) -> &str {
        "top_k"
    }

    fn signature(&self) -> Signature {
        Signature::new(["x"])
            .along_axis(-1)
            .with_skip_nan()
            .parameter(&K)
            .parameter(&SMALLEST)
            .with_index_dtype()
            .results(["values", "positions"])
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (shape, axis, k) = (inputs[0].shape(), axis(options), K.of(options));
        if k > shape[axis] {
            return Err(Error::invalid(
                "top_k",
                format!("k is {k}, and the axis has {} elements", shape[axis]),
            ));
        }
        let best = resized(shape, axis, k);
        Ok(vec![(best.clone(), inputs[0].dtype()), (best, options.index_dtype(shape[axis])?)])
    }

    fn test_call(&self, call: &mut TestCall) {
        call.set_parameter("k", k(call.options()).min(call.options().axes.count(call.shape(0))));
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let geometry = call.geometry();
        Some(Class::of(call)?.sized(geometry.outputs, geometry.reduced, k(call.options())))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let (options, descending) = (call.options(), !SMALLEST.of(call.options()));
        let keys = Keys {
            descending,
            nan_last: !descending || options.skip_nan,
            ..Keys::rising(call.input().dtype())
        };
        let mut results = vec![vec![Estimate::exact(0); call.output().layout().len()]; 2];
        for (line, places) in options
            .axes
            .lines(call.input().shape())
            .iter()
            .zip(options.axes.lines(call.output().shape()))
        {
            for (place, from) in places.into_iter().zip(stable_order(keys, &inputs[0], line)) {
                let value = inputs[0][line[from]];
                let is_skipped = options.skip_nan && value.value().to_f64().is_nan();
                (results[0][place], results[1][place]) =
                    (value, Estimate::exact(if is_skipped { -1 } else { from as i64 }));
            }
        }
        results
    }
}
