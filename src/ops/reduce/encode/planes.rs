//! An accumulator's several results, which it gives along an extra last axis.

use crate::dispatch::Encoder;
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::{Accumulator, Input, Operand};
use crate::registry::Call;
use smallvec::smallvec;

impl Encoder<'_> {
    /// Has `reduce` put the accumulator's results into the one output of the call that it is given. If `call` has
    /// several, that is a temporary, from which each gets its own.
    pub(in crate::ops) fn share_out_results(
        &mut self,
        call: &Call<'_>,
        accumulator: &Accumulator,
        reduce: impl FnOnce(&mut Self, &Call<'_>) -> Result<()>,
    ) -> Result<()> {
        let [first, _, ..] = call.outputs() else { return reduce(self, call) };
        // Without the reduced axes, there is room for one more.
        let shape = match call.keys() {
            Some(_) => first.shape().to_vec(),
            None => call.options().axes.reduce(call.input().shape(), false),
        };
        let (planes, mut together) = (self.planes(&shape, accumulator)?, call.clone());
        together.outputs = smallvec![planes.clone()];
        reduce(self, &together)?;
        for (at, output) in call.outputs().iter().enumerate() {
            let mut plane = Input::from(planes.index(-1, at as isize)?.reshape(output.shape())?);
            if let Some(&dtype) = accumulator.result_dtypes.get(at) {
                let unsigned =
                    [DType::U8, DType::U16, DType::U32, DType::U64][dtype.size().ilog2() as usize];
                plane = plane.cast(unsigned).bitcast(dtype)?;
            }
            self.map_into(plane, output)?;
        }
        Ok(())
    }

    /// A temporary for the results of outputs of `shape`, in which each result's are side by side.
    pub(crate) fn planes(&mut self, shape: &[usize], accumulator: &Accumulator) -> Result<Operand> {
        let count = accumulator.result_count() as usize;
        if count == 1 {
            return self.temporary(shape, accumulator.result);
        }
        let planes = self.temporary([&[count], shape].concat(), accumulator.result)?;
        planes.permute((1..=shape.len() as isize).chain([0]).collect::<Vec<_>>())
    }
}
