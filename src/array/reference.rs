//! What the host expects of a request. It is for checking the device, and is slow.

use super::{Array, Context, Request};
use crate::dtype::Scalar;
use crate::error::{Error, Result};
use crate::launch::{Input, Operand, Storage};
use crate::layout::{AxisSet, Layout};
use crate::program::{Estimate, Estimator};
use crate::registry::Call;

/// The host holds about a hundred bytes for each element.
const MAX_ELEMENTS: u64 = 1 << 26;

impl Request<'_> {
    /// Reads the operands back and computes the operation's reference from them: one estimate for
    /// each element of the first result, in row-major order. Call it before anything overwrites them.
    /// It needs the feature `conformance`.
    ///
    /// # Errors
    /// The operation is unknown or refuses its operands, or reading fails.
    pub fn reference(&self) -> Result<Vec<Estimate>> {
        Ok(self.references()?.swap_remove(0))
    }

    /// [`Self::reference`] for each result.
    ///
    /// # Errors
    /// As for [`Self::reference`].
    pub fn references(&self) -> Result<Vec<Vec<Estimate>>> {
        self.described(|call| expect_all(self.context, &call))
    }

    /// The error that the call's own indices, keys or ranges must raise, if any.
    pub(crate) fn expected_fault(&self) -> Result<Option<Error>> {
        self.described(|call| {
            if let Some(ranges) = call.ranges() {
                let extent = call.options().axes.count(call.input().shape());
                let error = Error::BadRanges {
                    operation: call.operation().to_owned(),
                    cause: crate::kinds::LEAVES_AXIS,
                };
                return Ok(read_ranges(self.context, ranges)?
                    .into_iter()
                    .any(|own| crate::kinds::leaves_axis(own, extent))
                    .then_some(error));
            }
            let Some(bounded) = call.bounded() else { return Ok(None) };
            let indices = estimates(self.context, &call.inputs[bounded.input])?;
            let is_stray = |at: usize| !bounded.bound.admits(indices[at].value());
            let error = bounded.bound.error(call.operation());
            let Some(mask) = call.mask() else {
                let mut strays = Vec::from_iter((0..indices.len()).filter(|&at| is_stray(at)));
                let guarded = call.guarded(bounded.input)?;
                for condition in guarded.conditions {
                    let counts =
                        estimates(self.context, &condition.broadcast_to(guarded.input.shape())?)?;
                    strays.retain(|&at| counts[at].value().to_bool());
                }
                return Ok(strays.first().map(|_| error));
            };
            let counts = estimates(self.context, mask)?;
            let lines = call.options().axes.lines(mask.shape());
            let mut elements = lines.iter().flat_map(|line| line.iter().enumerate());
            let is_fault = |(key, &at): (_, &usize)| is_stray(key) && counts[at].value().to_bool();
            Ok(elements.any(is_fault).then_some(error))
        })
    }
}

/// The reference's estimate of every element of each result.
fn expect_all(context: &Context, call: &Call<'_>) -> Result<Vec<Vec<Estimate>>> {
    if call.signature().notes.reduces && call.options().selector_count() > 0 {
        return expect_selected(context, call);
    }
    if call.signature().streams {
        let outputs = output_count(&call.options().axes.reduce(call.input().shape(), false))?;
        return expect_outputs(context, call, &(0..outputs).collect::<Vec<_>>());
    }
    of_general(call, &general_inputs(context, call)?)
}

/// Enough elements of each result to check a large call by, with their row-major indices.
#[cfg(feature = "tune")]
pub(crate) fn expect_enough(
    context: &Context,
    call: &Call<'_>,
) -> Result<Vec<Vec<(usize, Estimate)>>> {
    let all = if call.signature().streams {
        expect_all(context, call)?
    } else {
        let inputs = general_inputs(context, call)?;
        if let Some(some) = call.entry.operation.some_references(call, &inputs) {
            return unless_flawed(call, vec![some]);
        }
        of_general(call, &inputs)?
    };
    Ok(all.into_iter().map(|result| result.into_iter().enumerate().collect()).collect())
}

fn general_inputs(context: &Context, call: &Call<'_>) -> Result<Vec<Vec<Estimate>>> {
    let inputs = call.inputs().iter().chain(call.weights()).chain(call.mask());
    inputs.map(|input| estimates(context, input)).collect()
}

/// The number of elements in `shape`, unless the host could not hold a reference of so many outputs.
fn output_count(shape: &[usize]) -> Result<usize> {
    let count = shape.iter().product();
    Error::check_limit("a reference's number of outputs", count as u128, MAX_ELEMENTS)?;
    Ok(count)
}

fn of_general(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Result<Vec<Vec<Estimate>>> {
    let mut results = call.entry.operation.references(call, inputs);
    results.resize(call.outputs().len(), Vec::new());
    unless_flawed(call, results)
}

fn unless_flawed<T>(call: &Call<'_>, estimates: T) -> Result<T> {
    call.flaw_of_reference.get().cloned().map_or(Ok(estimates), Err)
}

fn estimates(context: &Context, input: &Input) -> Result<Vec<Estimate>> {
    Ok(Lines::read(context, input, AxisSet::all(input.shape().len()), &[0])?.line(0).collect())
}

/// The start and the end of each output's range.
fn read_ranges(context: &Context, [starts, ends]: [&Input; 2]) -> Result<Vec<[Scalar; 2]>> {
    let both = estimates(context, starts)?.into_iter().zip(estimates(context, ends)?);
    Ok(both.map(|(start, end)| [start.value(), end.value()]).collect())
}

/// Every element of each result of a reduction that has weights, a mask, groups or ranges.
fn expect_selected(context: &Context, call: &Call<'_>) -> Result<Vec<Vec<Estimate>>> {
    let (options, shape) = (call.options(), call.input().shape());
    let read = |input: &Input| estimates(context, input);
    let inputs = call.inputs().iter().chain(call.weights());
    let mut inputs = inputs.map(read).collect::<Result<Vec<_>>>()?;
    let per_output = call.signature().per_output.and_then(|name| options.position(name));
    let per_output = per_output.map(|at| inputs.remove(at));
    let (mask, keys) = (call.mask().map(read).transpose()?, call.keys().map(read).transpose()?);
    let ranges = call.ranges().map(|own| read_ranges(context, own)).transpose()?;
    let groups = options
        .groups()
        .or(call.ranges().map(|[start, _]| options.axes.count(start.shape())))
        .unwrap_or(1);
    let mut kept = options.axes.reduce(shape, true);
    options.axes.iter().take(1).for_each(|axis| kept[axis] = groups);
    let outputs = output_count(&kept)?;

    let mut values = vec![Vec::new(); outputs];
    let lines = options.axes.lines(shape);
    for (number, (line, places)) in lines.iter().zip(options.axes.lines(&kept)).enumerate() {
        let counts = |&position: &usize| {
            mask.as_ref().is_none_or(|mask| mask[line[position]].value().to_bool())
        };
        let mut members = vec![Vec::new(); groups];
        if let Some(ranges) = &ranges {
            for (own, &place) in members.iter_mut().zip(&places) {
                let [start, end] =
                    ranges[place].map(|at| at.to_integer().clamp(0, line.len() as i128) as usize);
                own.extend((start..end).filter(counts));
            }
        } else {
            for position in (0..line.len()).filter(counts) {
                let key = keys.as_ref().map_or(0, |keys| keys[position].value().to_integer());
                if (0..groups as i128).contains(&key) {
                    members[key as usize].push(position);
                }
            }
        }
        for (positions, place) in members.iter().zip(places) {
            let elements = inputs.iter().flat_map(|all| positions.iter().map(|&at| all[line[at]]));
            let given = per_output.as_ref().map(|all| all[number]);
            let elements: Vec<_> = elements.chain(given).collect();
            values[place] = call.entry.operation.reference_among(call, &elements, positions);
        }
    }
    let mut results = vec![Vec::new(); call.outputs().len()];
    for mut values in values.into_iter().map(Vec::into_iter) {
        for (result, output) in results.iter_mut().zip(call.outputs()) {
            result.extend(values.by_ref().take(output.layout.len() / outputs));
        }
    }
    Ok(results)
}

/// For each result of a reduction or of an elementwise call, the values of some `outputs`, which are
/// given by their row-major indices.
pub(crate) fn expect_outputs(
    context: &Context,
    call: &Call<'_>,
    outputs: &[usize],
) -> Result<Vec<Vec<Estimate>>> {
    let axes = call.options().axes;
    let inputs = if call.signature().notes.reduces { call.inputs() } else { &call.inputs };
    let read = |input| Lines::read(context, input, axes, outputs);
    let inputs = inputs.iter().map(read).collect::<Result<Vec<_>>>()?;
    let all: usize = axes.reduce(call.input().shape(), false).iter().product();
    let mut results = vec![Vec::new(); call.outputs().len()];
    let is_signed = call.signature().is_elementwise
        && call.input().only_function().is_some_and(|function| function.has_signed_zeros());
    for line in 0..outputs.len() {
        let elements: Vec<_> = inputs.iter().flat_map(|input| input.line(line)).collect();
        let signed = |value: Estimate| if is_signed { value.with_sign_of_zero() } else { value };
        let mut values = call.entry.operation.reference(call, &elements).into_iter().map(signed);
        for (result, output) in results.iter_mut().zip(call.outputs()) {
            result.extend(values.by_ref().take(output.layout.len() / all));
        }
        // Values that belong to no result must not pass unnoticed.
        results[0].extend(values);
    }
    Ok(results)
}

/// Some lines of an input, with its operands read back.
struct Lines<'a> {
    length: usize,
    /// It has each operand's elements on those lines; a table has all of its own.
    estimator: Estimator<'a>,
}

impl<'a> Lines<'a> {
    /// The lines along `axes` that have these row-major indices.
    fn read(context: &Context, input: &'a Input, axes: AxisSet, lines: &[usize]) -> Result<Self> {
        let length = axes.count(input.shape());
        let check_elements =
            |count| Error::check_limit("a reference's number of elements", count, MAX_ELEMENTS);
        check_elements(lines.len() as u128 * length as u128)?;
        // With those axes last, the elements of each line follow each other.
        let kept = (0..input.shape().len()).filter(|&axis| !axes.contains(axis));
        let order: Vec<_> = kept.chain(axes.iter()).map(|axis| axis as isize).collect();
        let read = |operand: &Operand| {
            if let Storage::Table(..) = operand.storage {
                let table = operand.footprint();
                check_elements(table.len() as u128)?;
                return gather(context, operand, table.places());
            }
            let layout = operand.layout.broadcast_to(input.shape())?.permute(&order)?;
            let indices = lines.iter().flat_map(|line| line * length..(line + 1) * length);
            gather(context, operand, indices.map(|index| layout.place(index)))
        };
        let operands = input.operands().iter().map(read).collect::<Result<_>>()?;
        Ok(Self { length, estimator: Estimator::new(&input.program, operands) })
    }

    /// The elements of the line at this position among those that were read.
    fn line(&self, position: usize) -> impl Iterator<Item = Estimate> + '_ {
        let indices = position * self.length..(position + 1) * self.length;
        indices.map(|index| self.estimator.at(index))
    }
}

/// The elements at `places` of an operand's storage. The host does the gathering, so that no kernel
/// has a part in its own check.
pub(crate) fn gather(
    context: &Context,
    operand: &Operand,
    places: impl Iterator<Item = usize>,
) -> Result<Vec<Scalar>> {
    let (span, dtype) = (operand.footprint().span(), operand.dtype);
    Ok(match operand.storage {
        Storage::Number(number) => places.map(|_| number).collect(),
        Storage::Index => places.map(|place| Scalar::Integer(place as i128)).collect(),
        Storage::QuadIndex => places.map(|place| Scalar::Integer(place as i128 / 4)).collect(),
        _ => {
            let all = Layout::dense(&[span.len()])?.starting_at(span.start);
            let bytes = Array::new(context, operand.with_layout(all)).to_bytes()?;
            let element = |place| &bytes[(place - span.start) * dtype.size()..][..dtype.size()];
            places.map(|place| Scalar::from_bytes(element(place), dtype)).collect()
        }
    })
}
