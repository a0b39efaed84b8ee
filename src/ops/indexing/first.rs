//! Calls that work on only their first indices: as many as a count on the device says.
//!
//! Such a call is recorded for several lengths, each twice the last. A gate runs the shortest that holds the count, and that one leaves out the indices past it.

use crate::DType::{self, I64, U32, U64};
use crate::extend::functions::{AND, CLAMP, LESS, MINIMUM, SELECT};
use crate::extend::{
    AlgorithmBuilder, Call, Encoder, Estimate, Indexing, Input, Operand, Options, Score, TestCall,
};
use crate::ops::common::{along, axis, moving, number, of, span};
use crate::registry::{Autodiff, Guarded};
use crate::{Array, Error, Expr, Result};
use std::ops::RangeInclusive;

/// The name of the optional input that has the count.
pub(super) const COUNT: &str = "count";
/// Why an algorithm that goes through all indices refuses a call.
pub(super) const HAS_COUNT: &str = "it takes no count";

/// Up to this many elements, a shorter length would save less than its skipped dispatches cost.
const FEWEST_ELEMENTS: usize = 1 << 13;

/// Refuses a `count` that is not one integer, or has no axis in `shape` to count along.
pub(super) fn check_count(operation: &str, count: &Input, shape: &[usize]) -> Result<()> {
    if count.dtype().is_float() {
        return Err(Error::unsupported(operation, count.dtype(), "a count must be an integer"));
    }
    if shape.is_empty() || count.shape().iter().any(|&extent| extent != 1) {
        let cause = format!(
            "a count is one number for an axis, and was given shape {:?} for shape {shape:?}",
            count.shape()
        );
        return Err(Error::invalid(operation, cause));
    }
    Ok(())
}

/// `count` as a u64 of rank 0, from 0 to `length`.
fn clamped(count: &Input, length: usize) -> Result<Input> {
    let count = (0..count.shape().len()).try_fold(count.clone(), |count, _| count.index(0, 0))?;
    if !count.dtype().is_signed_integer() {
        return of(&MINIMUM, [&count.cast(U64), &number(length as u64, U64)]);
    }
    Ok(of(&CLAMP, [&count.cast(I64), &number(0, I64), &number(length as u64, I64)])?.cast(U64))
}

/// Whether each index along `axis` of `shape` is below `count`.
fn is_counted(count: &Input, shape: &[usize], axis: usize) -> Result<Input> {
    of(&LESS, [&along(axis, shape[axis], shape.len())?, &clamped(count, shape[axis])?])
}

impl Encoder<'_> {
    /// Has `record` record its work for several lengths of `axis` of `shape`, of which only the least that is at least `count` runs.
    fn for_count(
        &mut self,
        count: &Input,
        shape: &[usize],
        axis: usize,
        mut record: impl FnMut(&mut Self, isize) -> Result<()>,
    ) -> Result<()> {
        let (whole, elements) = (shape[axis], shape.iter().product::<usize>());
        let mut length =
            FEWEST_ELEMENTS.div_ceil((elements / whole.max(1)).max(1)).next_power_of_two();
        let (mut cases, mut least) = (Vec::new(), 0);
        while length < whole.min(u32::MAX as usize) {
            cases.push((
                least..=length as u32,
                self.aside(|encoder| record(encoder, length as isize))?,
            ));
            (least, length) = (length as u32 + 1, 2 * length);
        }
        if cases.is_empty() {
            return record(self, whole as isize);
        }
        cases.push((least..=u32::MAX, self.aside(|encoder| record(encoder, whole as isize))?));
        self.gate(clamped(count, u32::MAX as usize)?.cast(U32), cases, None)
    }
}

impl Array {
    /// [`Self::assign`] for only the first indices of the first axis: as many as `count`, an integer on the device, says when the call runs. The others keep
    /// their elements, and the time follows the count. A count outside the axis is taken as its nearest end.
    ///
    /// ```
    /// # let gpu = vkarray::Context::new()?;
    /// let (x, alive) = (gpu.array(&[1, 2, 3], [3])?, gpu.array(&[2u32], [])?);
    /// x.assign_first(&alive, &x * 10)?;
    /// assert_eq!(x.to_vec::<i32>()?, [10, 20, 3]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// The count is not one integer, the array has no axis, or as for [`Self::assign`].
    pub fn assign_first(&self, count: impl Into<Expr>, value: impl Into<Expr>) -> Result<()> {
        let (gpu, (value, output)) = (self.context(), self.assignment(&value.into())?);
        let mut count = count.into().lower_on(gpu)?;
        check_count("assign_first", &count, self.shape())?;
        gpu.encode("assign_first", |encoder| {
            encoder.check_apart(&mut count)?;
            // The count may lie in the output.
            if count.operands().iter().any(|own| own.may_overlap(output)) {
                count = encoder.dense_copy(count)?.into();
            }
            let all = of(
                &SELECT,
                [&is_counted(&count, self.shape(), 0)?, &value, &output.clone().into()],
            )?;
            encoder.for_count(&count, self.shape(), 0, |encoder, length| {
                let (part, output) = (all.clone().slice(0, ..length)?, output.slice(0, ..length)?);
                encoder
                    .enter(encoder.registry.evaluation(
                        part,
                        Some(output.dtype()),
                        Autodiff::None,
                        Some(&output),
                    ))
                    .map(drop)
            })
        })
    }
}

impl Expr {
    /// [`Self::eval_into`] for only the first indices of the first axis, as in [`Array::assign_first`].
    ///
    /// # Errors
    /// The count is not one integer, the output has no axis, or as for [`Self::eval_into`].
    pub fn eval_first_into(&self, count: impl Into<Self>, output: &Array) -> Result<()> {
        Error::check_shape("the output", self.shape()?, output.shape())?;
        output.assign_first(count, self)
    }
}

/// Starts the algorithm of an operation for the calls that have a count.
pub(super) fn algorithm() -> AlgorithmBuilder {
    moving("by-count").suitability(|call| {
        call.validate().require(call.named(COUNT).is_some(), "there is no count").score(Score::Good)
    })
}

/// The options of `call` for another call that has no count.
fn uncounted(call: &Call<'_>) -> (Options, Input) {
    (
        Options { optional: Vec::new(), ..call.options().unpinned() },
        call.named(COUNT).unwrap_or(call.input()).clone(),
    )
}

/// Records a `scatter` with a count. The indices past that become ones that are out of range.
pub(super) fn scatter(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let ([base, indices, values], (options, count)) =
        ([0, 1, 2].map(|at| &call.inputs()[at]), uncounted(call));
    let (axis, held) = (axis(&options), indices.dtype().holder());
    let shape = Indexing::Slices.shape(base.shape(), indices, axis)?;
    let indices = of(
        &SELECT,
        [
            &is_counted(&count, indices.shape(), 0)?,
            &indices.clone().cast(held),
            &number(i64::MAX, held),
        ],
    )?;
    let output = call.output();
    if !base.as_operand().is_some_and(|only| only.is_same_view(output)) {
        encoder.map_into(base.clone(), output)?;
    }
    encoder.for_count(&count, &shape, axis, |encoder, length| {
        let values = match values.as_number() {
            Some(_) => values.clone(),
            None => values.clone().broadcast_to(&shape)?.slice(axis as isize, ..length)?,
        };
        let inputs = [output.clone().into(), indices.clone().slice(0, ..length)?, values];
        encoder.apply("vkarray::scatter", inputs, &options, call.outputs()).map(drop)
    })
}

/// The input of a scatter at `position`. What lies past a count is not checked.
pub(super) fn guard_scatter(call: &Call<'_>, position: usize) -> Result<Guarded> {
    let (input, counted) = (call.inputs[position].clone(), call.inputs()[1].shape());
    let later_axes = call.input().shape().len() - axis(call.options()) - 1;
    let condition = match (call.named(COUNT), position) {
        (Some(count), 1) => is_counted(count, counted, 0)?,
        (Some(count), 2) => {
            (0..later_axes).try_fold(is_counted(count, counted, 0)?, |own, _| own.unsqueeze(-1))?
        }
        _ => return Ok(input.into()),
    };
    let fits = condition.clone().broadcast_to(input.shape()).is_ok();
    Ok(Guarded { conditions: Vec::from_iter(fits.then_some(condition)), ..input.into() })
}

/// Records a `compress` or a `nonzero` with a count.
pub(super) fn compress(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let ((mut options, count), x) = (uncounted(call), call.input());
    let (axis, has_mask) = (axis(&options), call.inputs().len() == 3);
    let mask = &call.inputs()[usize::from(has_mask)];
    let mask = of(&AND, [mask, &is_counted(&count, mask.shape(), 0)?])?;
    let row = if has_mask { 1 } else { x.shape()[1..].iter().product() };
    options.dtype = Some(call.output().dtype());
    encoder.for_count(&count, x.shape(), axis, |encoder, length| {
        let values = has_mask.then(|| x.clone().slice(axis as isize, ..length)).transpose()?;
        let inputs = values.into_iter().chain([mask.clone().slice(0, ..length)?]);
        let outputs: [Operand; 2] = [
            call.output().slice(axis as isize, span(0..length as usize * row))?,
            call.outputs()[1].clone(),
        ];
        encoder
            .apply(
                if has_mask { "vkarray::compress" } else { "vkarray::nonzero" },
                inputs,
                &options,
                &outputs,
            )
            .map(drop)
    })
}

/// Makes the input at `position` of a made-up call a count, if it has that input.
pub(super) fn try_count(call: &mut TestCall, position: usize) {
    call.set_shape(position, []);
    let dtype = [DType::I32, U32, I64][call.pick(0..3)];
    call.set_dtype(position, dtype);
}

/// The counts to try on an axis of this `length`, some of which lie outside it.
pub(super) fn likely_counts(length: usize) -> RangeInclusive<f64> {
    -1.0..=1.25 * length as f64
}

/// For the references: how many indices count, if the call's inputs have these `elements`.
pub(super) fn expected_count(call: &Call<'_>, elements: &[Vec<Estimate>]) -> usize {
    let count = call.options().position(COUNT).map(|at| elements[at][0].value().to_integer());
    count.map_or(usize::MAX, |count| count.clamp(0, usize::MAX as i128) as usize)
}
