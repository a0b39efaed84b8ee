//! What the host expects of a request. It is for checking the device, and is slow.

use super::{Array, Context, Request};
use crate::dtype::Scalar;
use crate::error::{Error, Result};
use crate::launch::{Operand, Storage};
use crate::layout::Layout;
use crate::program::Estimate;
use crate::registry::{Call, Kind};

/// The host holds about a hundred bytes for each element.
const MAX_ELEMENTS: u64 = 1 << 26;

impl Request<'_> {
    /// Reads the operands back and computes the operation's reference from them: one estimate for
    /// each element of the result, in row-major order. Call it before anything overwrites them.
    ///
    /// # Errors
    /// The operation is unknown or refuses its operands, or reading fails.
    pub fn reference(&self) -> Result<Vec<Estimate>> {
        let (input, options) = self.lower(true)?;
        self.context.encode(|encoder| {
            let call = encoder.describe(self.operation, input, &options)?;
            if let Kind::Whole { .. } = self.context.registry().operation(self.operation)?.kind() {
                let read = |operand| all_elements(self.context, operand);
                let values = call.operands().iter().map(read).collect::<Result<Vec<_>>>()?;
                return Ok(call.reference(
                    &values.into_iter().flatten().map(Estimate::exact).collect::<Vec<_>>(),
                ));
            }
            let outputs: usize = options.axes.reduce(call.input().shape(), false).iter().product();
            Error::check_limit("a reference's number of outputs", outputs as u128, MAX_ELEMENTS)?;
            reference_at(self.context, &call, &(0..outputs).collect::<Vec<_>>())
        })
    }
}

/// The results of the `outputs` of a reduction or of an elementwise call, by their row-major indices.
pub(crate) fn reference_at(
    context: &Context,
    call: &Call<'_>,
    outputs: &[usize],
) -> Result<Vec<Estimate>> {
    let (input, axes) = (call.input(), call.options().axes);
    let count = axes.count(input.shape());
    Error::check_limit(
        "a reference's number of elements",
        outputs.len() as u128 * count as u128,
        MAX_ELEMENTS,
    )?;
    // With the reduced axes last, the elements of each output follow each other.
    let kept = (0..input.shape().len()).filter(|&axis| !axes.contains(axis));
    let order: Vec<_> = kept.chain(axes.iter()).map(|axis| axis as isize).collect();
    let read = |operand: &Operand| {
        if let Storage::Table(..) = operand.storage {
            return all_elements(context, operand);
        }
        let layout = operand.layout.broadcast_to(input.shape())?.permute(&order)?;
        let indices = outputs.iter().flat_map(|output| output * count..(output + 1) * count);
        gather(context, operand, indices.map(|index| layout.place(index)))
    };
    let values = input.operands().iter().map(read).collect::<Result<Vec<_>>>()?;
    let mean = call
        .options()
        .mean
        .as_ref()
        .map(|mean| gather(context, mean, outputs.iter().map(|&at| mean.layout.place(at))));
    let mean = mean.transpose()?.unwrap_or_default();
    let output = |at: usize| {
        let elements =
            (at * count..(at + 1) * count).map(|index| input.program.estimate(&values, index));
        call.reference(
            &elements.chain(mean.get(at).copied().map(Estimate::exact)).collect::<Vec<_>>(),
        )
    };
    Ok((0..outputs.len()).flat_map(output).collect())
}

fn all_elements(context: &Context, operand: &Operand) -> Result<Vec<Scalar>> {
    Error::check_limit(
        "a reference's number of elements",
        operand.footprint().len() as u128,
        MAX_ELEMENTS,
    )?;
    gather(context, operand, operand.footprint().places())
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
        _ => {
            let all = Layout::dense(&[span.len()])?.starting_at(span.start);
            let bytes = Array::new(context, operand.with_layout(all)).to_bytes()?;
            places
                .map(|place| {
                    Scalar::from_bytes(
                        &bytes[(place - span.start) * dtype.size()..][..dtype.size()],
                        dtype,
                    )
                })
                .collect()
        }
    })
}
