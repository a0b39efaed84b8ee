//! What the host expects of a request. It is for checking the device, and is slow.

use super::{Array, Context, Request};
use crate::dtype::Scalar;
use crate::error::{Error, Result};
use crate::fusion::Estimate;
use crate::launch::{Operand, Storage};
use crate::layout::Layout;
use crate::registry::Kind;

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
        let whole =
            matches!(self.context.registry().operation(self.operation)?.kind(), Kind::Whole { .. });
        let shape = input.shape.clone();
        let read = |operand: &Operand| match operand.storage {
            Storage::Table(..) => elements(self.context, operand, operand.footprint()),
            _ if whole => elements(self.context, operand, &operand.layout),
            _ => elements(self.context, operand, &operand.layout.broadcast_to(&shape)?),
        };
        let values = input.operands().iter().map(read).collect::<Result<Vec<_>>>()?;

        // With the reduced axes last, the elements of each output follow each other.
        let kept = (0..shape.len()).filter(|&axis| !options.axes.contains(axis));
        let order: Vec<_> = kept.chain(options.axes.iter()).map(|axis| axis as isize).collect();
        let indices = Layout::dense(&shape)?.permute(&order)?;
        let mut indices = indices.places();
        let outputs: usize = options.axes.reduce(&shape, false).iter().product();

        let mean = options.mean.as_ref().map(|mean| elements(self.context, mean, &mean.layout));
        let mean = mean.transpose()?.unwrap_or_default();
        self.context.encode(|encoder| {
            let call = encoder.describe(self.operation, input, &options)?;
            if whole {
                return Ok(call.reference(
                    &values.into_iter().flatten().map(Estimate::exact).collect::<Vec<_>>(),
                ));
            }
            let element = |index: usize| call.input().program.estimate(&values, index);
            let output = |at: usize| {
                let elements: Vec<_> = indices
                    .by_ref()
                    .take(options.axes.count(&shape))
                    .map(element)
                    .chain(mean.get(at).copied().map(Estimate::exact))
                    .collect();
                call.reference(&elements)
            };
            Ok((0..outputs).flat_map(output).collect())
        })
    }
}

/// The elements that `layout` picks from an operand's storage. The host does the gathering, so that
/// no kernel has a part in its own check.
fn elements(context: &Context, operand: &Operand, layout: &Layout) -> Result<Vec<Scalar>> {
    Error::check_limit("a reference's number of elements", layout.len() as u128, MAX_ELEMENTS)?;
    let span = layout.span();
    let stored = match operand.storage {
        Storage::Number(number) => vec![number],
        Storage::Index => span.clone().map(|index| Scalar::Integer(index as i128)).collect(),
        _ => {
            let all = Layout::dense(&[span.len()])?.starting_at(span.start);
            Array::new(context, operand.with_layout(all)).to_scalars()?
        }
    };
    Ok(layout.places().map(|place| stored[place - span.start]).collect())
}
