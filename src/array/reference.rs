//! What the host expects of a request. It is for checking the device, and is slow.

use super::{Array, Context, Request};
use crate::dtype::Scalar;
use crate::error::Result;
use crate::fusion::Estimate;
use crate::launch::{Operand, Storage};
use crate::layout::Layout;

impl Request<'_> {
    /// Reads the operands back and computes the operation's reference from them: one estimate for
    /// each element of the result, in row-major order. Call it before anything overwrites them.
    ///
    /// # Errors
    /// The operation is unknown or refuses its operands, or reading fails.
    pub fn reference(&self) -> Result<Vec<Estimate>> {
        let (input, options) = self.lower()?;
        let shape = input.shape.clone();
        let values = input.operands().iter().map(|operand| elements(self.context, operand, &shape));
        let values = values.collect::<Result<Vec<_>>>()?;

        // With the reduced axes last, the elements of each output follow each other.
        let kept = (0..shape.len()).filter(|&axis| !options.axes.contains(axis));
        let order: Vec<_> = kept.chain(options.axes.iter()).map(|axis| axis as isize).collect();
        let indices = Layout::dense(&shape)?.permute(&order)?;
        let mut indices = indices.places();
        let outputs: usize = options.axes.reduce(&shape, false).iter().product();

        self.context.encode(|encoder| {
            let call = encoder.describe(self.operation, input, &options)?;
            let element = |index: usize| {
                call.input().program.estimate(|operand| values[operand as usize][index])
            };
            let output = |_| {
                let elements: Vec<_> =
                    indices.by_ref().take(options.axes.count(&shape)).map(element).collect();
                call.reference(&elements)
            };
            Ok((0..outputs).flat_map(output).collect())
        })
    }
}

/// An operand's elements, broadcast to `shape`. The host does the gathering, so that no kernel has a
/// part in its own check.
fn elements(context: &Context, operand: &Operand, shape: &[usize]) -> Result<Vec<Scalar>> {
    let span = operand.layout.span();
    let stored = match operand.storage {
        Storage::Number(number) => vec![number],
        Storage::Index => span.clone().map(|index| Scalar::Integer(index as i128)).collect(),
        _ => {
            let all = Layout::dense(&[span.end])?.slice(0, (span.start as isize..).into())?;
            Array::new(context, operand.with_layout(all)).to_scalars()?
        }
    };
    Ok(operand
        .layout
        .broadcast_to(shape)?
        .places()
        .map(|place| stored[place - span.start])
        .collect())
}
