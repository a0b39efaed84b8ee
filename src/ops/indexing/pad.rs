//! `pad`.

use crate::DType::{U32, U64};
use crate::extend::functions::{ADD, CLAMP, MINIMUM, REM, SUB};
use crate::extend::{
    Call, Encoder, Estimate, Indexing, Input, Operand, Options, Param, Parameter, Score, Signature,
    Suitability,
};
use crate::launch::{MAX_BORDERED, Stretch};
use crate::ops::border::{MODE_OR_CONSTANT, VALUE};
use crate::ops::common::{along, axis, each_index, is_cpu, moving, number, of, position, resized};
use crate::ops::definition::{Definition, Results};
use crate::{Padding, Registry, Result};

pub(super) static BEFORE: Param<usize> = Param::new(|| length("before").trying([1, 2, 11]));
pub(super) static AFTER: Param<usize> = Param::new(|| length("after").trying([1, 3, 9]));

/// A CPU loads gathered elements one by one. For more than this many, that costs more than two further dispatches do.
const MOST_GATHERED_ON_CPU: usize = 1 << 17;

fn length(name: &'static str) -> Parameter {
    Parameter::integer(name).within(0.0..=f64::INFINITY).default(0)
}

/// The padding of a call, with the lengths before and after.
pub(super) fn settings(options: &Options) -> (Padding, [usize; 2]) {
    (Padding::of(&MODE_OR_CONSTANT, options), [BEFORE.of(options), AFTER.of(options)])
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let lengths = Signature::new(["x"]).along_axis(0).parameter(&BEFORE).parameter(&AFTER);
    let signature = lengths.parameter(&MODE_OR_CONSTANT).parameter(&VALUE);
    let definition = Definition::new("pad", signature, results, references);
    // Its maps are tuned in classes of their own.
    registry.add_operation(Definition { class: |_| None, ..definition })?;
    registry.add_algorithm("pad", moving("by-parts").record(by_parts))?;
    registry.add_algorithm("pad", moving("gather").suitability(suits_one_map).record(gather))
}

fn suits_one_map(call: &Call<'_>) -> Suitability {
    // A gather looks for each element in every binding that its source fills.
    let is_near = |operand: &Operand| operand.is_within_binding_range(call.device());
    let is_small = !is_cpu(call) || call.output().layout().len() <= MOST_GATHERED_ON_CPU;
    let pays = is_small && call.input().operands().iter().all(is_near);
    Ok(if pays { Score::VeryGood } else { Score::Okay })
}

/// One map for the elements, and one for each side.
fn by_parts(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, axis, (padding, [before, after])) =
        (call.input(), axis(call.options()), settings(call.options()));
    let side = |first, length| match padding {
        Padding::Constant(value) => {
            number(value, x.dtype()).broadcast_to(&resized(x.shape(), axis, length))
        }
        _ => gathered(call, first, length),
    };
    encoder.join(
        [side(0, before)?, x.clone(), side(before + x.shape()[axis], after)?],
        axis,
        call.output(),
    )
}

fn gather(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    encoder.map_into(padded(call)?, call.output())
}

/// The result of a call, as an expression.
pub(in crate::ops) fn padded(call: &Call<'_>) -> Result<Input> {
    gathered(call, 0, call.output().shape()[axis(call.options())])
}

/// `length` slices of the result from `first` on, each taken from its source.
fn gathered(call: &Call<'_>, first: usize, length: usize) -> Result<Input> {
    let (x, axis, (padding, [before, _])) =
        (call.input(), axis(call.options()), settings(call.options()));
    let (extent, start) = (x.shape()[axis], first as isize - before as isize);
    let is_short = extent.max(call.output().shape()[axis]) <= MAX_BORDERED;
    if is_short && padding.is_near(start..start + length as isize, extent) {
        return x.stretched(&[Stretch { axis, first: start, length }], padding, call.device());
    }
    // No index below reaches three times the length of the result.
    let dtype = if is_short { U32 } else { U64 };
    let index = |value: usize| number(value as u64, dtype);
    let (period, mut fill) = (padding.period(extent), None);
    let onward = |from: usize| of(&ADD, [&along(0, length, 1)?.cast(dtype), &index(from)]);
    let indices = match padding {
        // An index before the first wraps to one beyond the last.
        Padding::Constant(value) => {
            fill = Some(value);
            of(&SUB, [&onward(first)?, &index(before)])?
        }
        Padding::Edge => {
            let last = before + extent.saturating_sub(1);
            of(
                &SUB,
                [&of(&CLAMP, [&onward(first)?, &index(before), &index(last)])?, &index(before)],
            )?
        }
        _ => {
            let phase = (first + period - before % period) % period;
            let wrapped = of(&REM, [&onward(phase)?, &index(period)])?;
            let turn = period - usize::from(padding == Padding::Symmetric);
            let back = of(&SUB, [&index(turn), &wrapped])?;
            if padding == Padding::Wrap { wrapped } else { of(&MINIMUM, [&wrapped, &back])? }
        }
    };
    x.clone().take(indices, (Indexing::Slices, axis), fill, call.device())
}

fn results(inputs: &[Input], options: &Options) -> Results {
    let (x, axis, (padding, [before, after])) = (&inputs[0], axis(options), settings(options));
    let (extent, added) = (x.shape()[axis], before.saturating_add(after));
    if let Padding::Constant(value) = padding {
        value.fit(x.dtype())?;
    } else if extent == 0 && added > 0 {
        padding.check_empty("pad", axis)?;
    }
    Ok(vec![(resized(x.shape(), axis, extent.saturating_add(added)), x.dtype())])
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let (padding, [before, _]) = settings(call.options());
    let (shape, axis) = (call.input().shape(), axis(call.options()));
    let element = |mut index: Vec<usize>| {
        index[axis] = match padding.source(index[axis] as i128 - before as i128, shape[axis]) {
            Ok(at) => at,
            Err(value) => return Estimate::exact(value),
        };
        inputs[0][position(&index, shape)]
    };
    vec![each_index(call.output().shape()).map(element).collect()]
}
