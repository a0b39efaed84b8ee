//! `pad`.

use crate::DType::U64;
use crate::extend::functions::{ADD, MINIMUM, REM, SUB};
use crate::extend::{
    Call, Encoder, Estimate, Indexing, Input, Options, Param, Parameter, Signature,
};
use crate::ops::common::{along, axis, each_index, moving, number, of, position, resized};
use crate::ops::definition::{Definition, Results};
use crate::{Error, Padding, Registry, Result, Scalar};

pub(super) static BEFORE: Param<usize> = Param::new(|| length("before").trying([1, 2, 11]));
pub(super) static AFTER: Param<usize> = Param::new(|| length("after").trying([1, 3, 9]));
pub(super) static MODE: Param<String> =
    Param::new(|| Parameter::word("mode", &Padding::WORDS).default("constant"));
pub(super) static VALUE: Param<Scalar> =
    Param::new(|| Parameter::number("value").default(0).trying([1]));

fn length(name: &'static str) -> Parameter {
    Parameter::integer(name).within(0.0..=f64::INFINITY).default(0)
}

impl Padding {
    /// The padding of a call, with the lengths before and after.
    pub(crate) fn of(options: &Options) -> (Self, usize, usize) {
        let word = MODE.of(options);
        let named = [Self::Edge, Self::Reflect, Self::Symmetric, Self::Wrap]
            .into_iter()
            .find(|own| own.word() == word);
        (named.unwrap_or(Self::Constant(VALUE.of(options))), BEFORE.of(options), AFTER.of(options))
    }
}

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let lengths = Signature::new(["x"]).along_axis(0).parameter(&BEFORE).parameter(&AFTER);
    let signature = lengths.parameter(&MODE).parameter(&VALUE);
    let definition = Definition::new("pad", signature, results, references);
    // Its maps are tuned in classes of their own.
    registry.add_operation(Definition { class: |_| None, ..definition })?;
    registry.add_algorithm("pad", moving("by-parts").record(pad))
}

fn pad(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, axis, (padding, before, after)) =
        (call.input(), axis(call.options()), Padding::of(call.options()));
    let extent = x.shape()[axis];
    let period = padding.period(extent);
    // The padding on one side. It repeats the element at `edge`, or starts at `phase` of the
    // period.
    let side = |length: usize, edge: usize, phase: usize| {
        let index = |value: usize| number(value as u64, U64);
        let indices = match padding {
            Padding::Constant(value) => {
                return number(value, x.dtype()).broadcast_to(&resized(x.shape(), axis, length));
            }
            Padding::Edge => index(edge).broadcast_to(&[length])?,
            _ => {
                let onward = of(&ADD, [&along(0, length, 1)?, &index(phase)])?;
                let wrapped = of(&REM, [&onward, &index(period)])?;
                let turn = period - usize::from(padding == Padding::Symmetric);
                let back = of(&SUB, [&index(turn), &wrapped])?;
                if padding == Padding::Wrap { wrapped } else { of(&MINIMUM, [&wrapped, &back])? }
            }
        };
        x.clone().take(indices, (Indexing::Slices, axis), None, call.device())
    };
    let start = side(before, 0, period - before % period)?;
    let end = side(after, extent.saturating_sub(1), extent)?;
    encoder.join([start, x.clone(), end], axis, call.output())
}

fn results(inputs: &[Input], options: &Options) -> Results {
    let (x, axis, (padding, before, after)) = (&inputs[0], axis(options), Padding::of(options));
    let (extent, added) = (x.shape()[axis], before.saturating_add(after));
    if let Padding::Constant(value) = padding {
        value.fit(x.dtype())?;
    } else if extent == 0 && added > 0 {
        let cause = format!("an empty axis has nothing for `{}`", padding.word());
        return Err(Error::invalid("pad", cause));
    }
    Ok(vec![(resized(x.shape(), axis, extent.saturating_add(added)), x.dtype())])
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let (padding, before, _) = Padding::of(call.options());
    let (shape, axis) = (call.input().shape(), axis(call.options()));
    let element = |mut index: Vec<usize>| {
        index[axis] = match padding.source(index[axis] as isize - before as isize, shape[axis]) {
            Ok(at) => at,
            Err(value) => return Estimate::exact(value),
        };
        inputs[0][position(&index, shape)]
    };
    vec![each_index(call.output().shape()).map(element).collect()]
}
