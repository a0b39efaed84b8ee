//! `top_k`. The k best elements lie in the k blocks with the best extremes, so one read finds the few to sort.

use super::best;
use super::keys::Keys;
use super::moves::positions;
use super::sort::{DESCENDING, NAN_LAST};
use super::tuning::{
    MAX_BITONIC, MAX_RANKED, MIN_BLOCK, MIN_BLOCKED_ELEMENTS, PAYING_BLOCK_ON_CPU,
    PAYING_BLOCK_ON_GPU,
};
use crate::DType::{I64, U32};
use crate::extend::functions::{ADD, EQUAL, FLOOR_DIV, MUL, REM, SELECT};
use crate::extend::{
    Call, Encoder, Estimate, Indexing, Input, Operand, Options, Param, Parameter, Score, Signature,
    TestCall,
};
use crate::ops::common::{
    along, along_axis, axis, class_with, is_cpu, line_length, moving, number, of, resized, span,
};
use crate::ops::definition::{Definition, Results};
use crate::ops::index_dtype::{INDEX, IndexDType};
use crate::{Error, MAX_RANK, Registry, Result};

pub(super) static K: Param<usize> =
    Param::new(|| Parameter::integer("k").within(0.0..=f64::INFINITY).trying([1, 2, 7, 60]));
pub(super) static SMALLEST: Param<bool> = Param::new(|| Parameter::flag("smallest"));

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).results(["values", "positions"]).along_axis(-1);
    let signature = signature.with_skip_nan().parameter(&K).parameter(&SMALLEST).with_index_dtype();
    let general = Definition::new("top_k", signature, results, references);
    let class = |call: &Call<'_>| class_with(call, K.of(call.options()));
    registry.add_operation(Definition { test_call, class, ..general })?;
    let by_sorting = moving("sorting").record(|call, encoder| {
        let positions = positions(call.input().shape(), axis(call.options()))?;
        deliver_best(call, [call.input().clone(), positions], encoder)
    });
    registry.add_algorithm("top_k", by_sorting)?;
    registry.add_algorithm("top_k", best::algorithm())?;
    let by_blocks = moving("blocks").suitability(|call| {
        let has_spare_axis = call.input().shape().len() < MAX_RANK;
        call.validate()
            .require(block(call) >= MIN_BLOCK, "k is much of the axis")
            .require(has_spare_axis, "the blocks would need one axis too many")
            .score(if blocks_pay(call) { Score::VeryGood } else { Score::Okay })
    });
    registry.add_algorithm("top_k", by_blocks.record(among_best_blocks))
}

/// The length of a block. It balances the two sorts: there are about as many blocks as elements in the best k of them.
fn block(call: &Call<'_>) -> usize {
    1 << (line_length(call) / K.of(call.options()).max(1)).isqrt().max(1).ilog2()
}

/// Whether the sorts of the blocks and of their candidates take less time than one of the line.
fn blocks_pay(call: &Call<'_>) -> bool {
    let (len, block) = (line_length(call), block(call));
    if !is_cpu(call) {
        return len > MAX_BITONIC && block >= PAYING_BLOCK_ON_GPU;
    }
    let longer_sort = (len / block).max(K.of(call.options()) * block + len % block);
    let is_large = call.input().shape().iter().product::<usize>() >= MIN_BLOCKED_ELEMENTS;
    match longer_sort <= MAX_RANKED {
        // Ranking takes time as the square of the length.
        true => len > if is_large { MAX_RANKED / 2 } else { MAX_RANKED },
        false => is_large && block >= PAYING_BLOCK_ON_CPU,
    }
}

/// The options of a sort that puts the best elements first.
fn best_first(options: &Options) -> Options {
    let order = Options::over(options.axes).with(&DESCENDING, !SMALLEST.of(options));
    order.with(&NAN_LAST, options.skip_nan)
}
fn among_best_blocks(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, options, device) = (call.input().clone(), call.options(), call.device());
    let (axis, rank, k, block) = (axis(options), x.shape().len(), K.of(options), block(call));
    let (len, smallest) = (x.shape()[axis], SMALLEST.of(options));

    // NaN is the greatest element, so it is the least of a block only if nothing else is there.
    let mut within_blocks = along_axis(rank, rank + 1)?;
    within_blocks.skip_nan = options.skip_nan || smallest;
    let extreme = if smallest { "vkarray::min" } else { "vkarray::max" };
    let blocks = x.clone().windows(axis as isize, block, block)?;
    let extremes = encoder.apply(extreme, [blocks], &within_blocks, &[])?;
    let ranking = best_first(options).with(&INDEX, IndexDType::U32);
    let ranked = encoder.apply("vkarray::argsort", extremes, &ranking, &[])?;
    // The best blocks go back into their own order, which keeps the result stable.
    let best = ranked[0].slice(axis as isize, span(0..k))?;
    let best = encoder.call("vkarray::sort", best.into(), &Options::over(options.axes), None)?;
    // The elements after the last full block are always among the candidates.
    let candidates = k * block + len % block;
    let divided =
        |function, slots: Input| of(function, [&slots.cast(U32), &number(block as u64, U32)]);
    let which = divided(&FLOOR_DIV, Operand::counting([candidates])?.into())?;
    let last_block = Some(((len / block) as u64).into());
    let blocks = Input::from(best).take(which, (Indexing::Slices, axis), last_block, device)?;
    let starts = Input::combined(&MUL, [blocks, number(block as u64, I64)])?;
    let offsets = divided(&REM, along(axis, candidates, rank)?)?;
    let positions = Input::from(encoder.dense_copy(Input::combined(&ADD, [starts, offsets])?)?);
    let values = x.take(positions.clone(), (Indexing::Elements, axis), None, device)?;
    deliver_best(call, [encoder.dense_copy(values)?.into(), positions], encoder)
}

/// Sorts the `candidates`, which are values and their rising positions, and stores the first k of each.
fn deliver_best(call: &Call<'_>, candidates: [Input; 2], encoder: &mut Encoder<'_>) -> Result<()> {
    let options = call.options();
    let sorted = encoder.apply("vkarray::sort_by_key", candidates, &best_first(options), &[])?;
    let first = |at: usize| sorted[at].slice(axis(options) as isize, span(0..K.of(options)));
    let (values, mut positions) = (Input::from(first(0)?), Input::from(first(1)?));
    if call.options().skip_nan {
        let is_kept = Input::combined(&EQUAL, [values.clone(), values.clone()])?;
        positions = Input::combined(&SELECT, [is_kept, positions, number(-1, I64)])?;
    }
    encoder.map_into(values, call.output())?;
    encoder.map_into(positions, &call.outputs()[1])
}

fn results(inputs: &[Input], options: &Options) -> Results {
    let (shape, axis, k) = (inputs[0].shape(), axis(options), K.of(options));
    if k > shape[axis] {
        let cause = format!("k is {k}, and the axis has {} elements", shape[axis]);
        return Err(Error::invalid("top_k", cause));
    }
    let best = resized(shape, axis, k);
    Ok(vec![(best.clone(), inputs[0].dtype()), (best, options.index_dtype(shape[axis])?)])
}

fn test_call(call: &mut TestCall) {
    call.set_parameter("k", K.of(call.options()).min(call.options().axes.count(call.shape(0))));
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let options = call.options();
    let keys = Keys::of_best(call.input().dtype(), SMALLEST.of(options), options.skip_nan);
    let mut results = vec![vec![Estimate::exact(0); call.output().layout().len()]; 2];
    let lines = options.axes.lines(call.input().shape());
    for (line, places) in lines.iter().zip(options.axes.lines(call.output().shape())) {
        for (place, from) in places.into_iter().zip(keys.stable_order(&inputs[0], line)) {
            let value = inputs[0][line[from]];
            let is_skipped = options.skip_nan && value.value().to_f64().is_nan();
            results[0][place] = value;
            results[1][place] = Estimate::exact(if is_skipped { -1 } else { from as i64 });
        }
    }
    results
}
