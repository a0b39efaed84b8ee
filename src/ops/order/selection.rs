//! The algorithms of the quantiles. Short lines are sorted. In long ones, selection finds the neighbours' keys a
//! digit at a time from the highest, with one read for each digit and nothing moved.

use super::counting::{
    INTERPOLATE, Selector, TARGET_VALUES, along_rows, check_length, count_kept, masked,
};
use super::keys::{DIGIT_BITS, DIGITS};
use super::method::METHOD;
use super::quantile::{keeps_integers, of_nothing, qs};
use super::tuning::{MAX_SELECTED_QS, MIN_SELECTED_NARROW, MIN_SELECTED_WIDE};
use crate::DType::{U32, U64};
use crate::extend::{
    Call, Encoder, Input, Kernel, KernelShape, Operand, Options, Score, Shader, Suitability,
};
use crate::link::built_in;
use crate::ops::common::{
    along_axis, as_lines, at_any_level, binding_room, columns, line_length, moving, number, ranges,
};
use crate::{Registry, Result};
static DESCEND: Shader = built_in!("order/quantile/descend");

pub(super) fn register(registry: &mut Registry, operation: &str) -> Result<()> {
    let taking_mask = |name| moving(name).guarantees(at_any_level().takes_mask());
    let by_sorting = taking_mask("sorting").digest(INTERPOLATE.digest()).suitability(|call| {
        let fits = line_length(call) <= binding_room(call.device(), call.input().dtype());
        call.validate().require(fits, "a line is larger than a binding").score(Score::Okay)
    });
    let by_sorting = by_sorting.record(|call, encoder| record(true, call, encoder));
    registry.add_algorithm(operation, by_sorting)?;
    let by_selection = taking_mask("selection")
        .named_variants(KernelShape::both())
        .digest_by(|call| selector(call).counter_shader().digest() ^ INTERPOLATE.digest())
        .suitability(suits_selection)
        .record(|call, encoder| record(false, call, encoder));
    registry.add_algorithm(operation, by_selection)
}

fn suits_selection(call: &Call<'_>) -> Suitability {
    let (selector, len, qs) = (selector(call), line_length(call), qs(call.options()).len());
    let least =
        if selector.shape == KernelShape::Wide { MIN_SELECTED_WIDE } else { MIN_SELECTED_NARROW };
    let pays = len >= least * qs && qs <= MAX_SELECTED_QS;
    call.validate()
        .require(len > DIGITS / 4, "a line is shorter than its counters")
        .require(selector.batch > 0, "a binding has no room for its counters")
        .can_launch(selector.counter(2 * qs.min(selector.batch)))
        .score(selector.shape.grade(call, if pays { Score::Good } else { Score::NotGood }))
}

fn selector(call: &Call<'_>) -> Selector {
    let (dtype, options) = (call.input().dtype(), call.options());
    let usual = Selector::new(call.device(), dtype, METHOD.of(options));
    let keeps_integers = call.outputs().len() == 1 && keeps_integers(dtype, options);
    Selector { skip_nan: options.skip_nan, keeps_integers, shape: KernelShape::of(call), ..usual }
}
/// Finds the neighbours of each quantile, by a sort if it `sorts` and otherwise by selection, and interpolates.
fn record(sorts: bool, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (selector, outputs, qs) = (selector(call), call.outputs(), qs(call.options()));
    let (axes, len, real) = (call.options().axes, line_length(call), selector.result_dtype());
    check_length(len)?;
    if len == 0 && selector.keeps_integers {
        return Err(of_nothing(call.input().shape()));
    }
    if len == 0 {
        let mut fills = outputs.iter().zip([f64::NAN, f64::NAN, 0.0]);
        return fills.try_for_each(|(output, fill)| encoder.map_into(number(fill, real), output));
    }
    let kernel = selector.interpolator()?.constant("IS_SORTED", sorts)?;
    let kernel = kernel.constant("NEIGHBOURS", outputs.len() > 1)?;
    let lines = axes.reduce(call.input().shape(), false).iter().product();
    let results = encoder.temporary([lines, qs.len(), outputs.len()], real)?;
    // A column with the number of elements that count in each line.
    let keeps = match call.mask() {
        Some(mask) => count_kept(mask.clone(), axes, encoder)?,
        None => number(len as u64, U32).broadcast_to(&[lines, 1])?,
    };
    let sorted = sorts.then(|| sorted(call, lines, encoder)).transpose()?;
    for batch in ranges(qs.len(), selector.batch.max(1)) {
        let own = columns(&results, &batch, 1)?.reshape([lines, batch.len() * outputs.len()])?;
        let qs = &qs[batch];
        let source = sorted.clone().map_or_else(|| select(call, qs, &keeps, encoder), Ok)?;
        encoder.launch(&kernel, selector.interpolation(qs, [&own, &source], &keeps))?;
    }
    (0..).zip(outputs).try_for_each(|(part, output)| {
        let result = results.index(2, part)?.transpose().reshape(output.shape())?;
        encoder.map_into(result.into(), output)
    })
}

/// The call's `lines`, each sorted, as the rows of a matrix.
fn sorted(call: &Call<'_>, lines: usize, encoder: &mut Encoder<'_>) -> Result<Operand> {
    let (x, axes) = (masked(call.input(), call.mask())?, call.options().axes);
    let rows = encoder.temporary([lines, line_length(call)], x.dtype())?;
    let in_shape = as_lines(&rows, call.input().shape(), axes)?;
    if axes.iter().count() == 1 {
        encoder.apply("vkarray::sort", [x], &Options::over(axes), &[in_shape])?;
        return Ok(rows);
    }
    encoder.map_into(x, &in_shape)?;
    encoder.call("vkarray::sort", rows.into(), &along_axis(1, 2)?, None)
}

/// Selects the two neighbours of each of `qs` in each line, as the targets of `glsl/order/quantile/targets.glsl`.
fn select(
    call: &Call<'_>,
    qs: &[f64],
    keeps: &Input,
    encoder: &mut Encoder<'_>,
) -> Result<Operand> {
    let (x, selector) = (masked(call.input(), call.mask())?, selector(call));
    let (lines, targets) = (keeps.shape()[0], 2 * qs.len());
    let shape = [lines, targets * TARGET_VALUES];
    let (mut found, mut next) = (encoder.zeros(shape, U64)?, encoder.temporary(shape, U64)?);
    let counts = encoder.temporary([lines, targets * DIGITS], U32)?;
    for (round, digit) in (0..selector.keys.bits / DIGIT_BITS).rev().enumerate() {
        let params = selector.params(qs, digit * DIGIT_BITS);
        encoder.map_into(number(0, U32), &counts)?;
        // In the first round no digit is known, so all targets share their counts.
        let counter = selector.counter(if round == 0 { 1 } else { targets })?;
        let launch = selector.counting(&x, call.options().axes, [&found, &counts])?;
        encoder.launch(&counter, launch.params(&params))?;
        let descending = along_rows()
            .write(&next, U64)
            .read(counts.clone(), U32)
            .read(found.clone(), U64)
            .read(keeps.clone(), U32)
            .invocations_per_line(targets as u32);
        encoder.launch(&Kernel::linked(&DESCEND)?, descending.params(&params))?;
        (found, next) = (next, found);
    }
    Ok(found)
}
