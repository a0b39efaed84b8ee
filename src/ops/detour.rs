//! A scan or a row map stores its results in the order in which it reads its input. Where that suits the output badly, a CPU is
//! faster to store them in a temporary, and to move them with a map.

use super::common::is_cpu;
use crate::extend::{Call, Encoder, Operand};
use crate::layout::FAR_APART;
use crate::short_sort::sort_short;
use crate::{DType, Result};
use std::cmp::Reverse;

/// Fewer elements do not repay another dispatch.
const MIN_ELEMENTS: usize = 1 << 15;

impl Encoder<'_> {
    /// The temporary that the call's kernel should write in place of its output, if any. The kernel's results have the dtype
    /// `result`. Its quads lie along the call's axes, or if it `goes_across` them, along the input's fastest other axis.
    pub(super) fn detour(
        &mut self,
        call: &Call<'_>,
        result: DType,
        goes_across: bool,
    ) -> Result<Option<Operand>> {
        let (output, axes) = (call.output(), call.options().axes);
        let (shape, len) = (output.shape(), output.layout().len());
        let is_whole = |operand: &&Operand| {
            operand.is_stored() && operand.shape() == shape && !operand.layout().has_repeats()
        };
        let leader = call.input().operands().iter().find(is_whole);
        let Some(input) = leader.filter(|_| is_cpu(call) && len >= MIN_ELEMENTS) else {
            return Ok(None);
        };

        let stride =
            |operand: &Operand, axis: usize| operand.layout().strides()[axis].unsigned_abs();
        let fastest = |along: bool| {
            let moving =
                (0..shape.len()).filter(|&axis| shape[axis] > 1 && axes.contains(axis) == along);
            moving.min_by_key(|&axis| stride(input, axis))
        };
        let (along, across) = (fastest(true), fastest(false));

        // Each result would fetch a cache line of its own, where a map goes in strips and fills them.
        if along.into_iter().chain(across).all(|axis| stride(output, axis) >= FAR_APART) {
            let mut order: Vec<_> = (0..shape.len()).collect();
            sort_short(&mut order, |&axis| Reverse(stride(input, axis)));
            let extents: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
            let mut back: Vec<_> = (0..shape.len() as isize).collect();
            sort_short(&mut back, |&at| order[at as usize]);
            return self.temporary(extents, result.arithmetic())?.permute(back).map(Some);
        }
        // An element of less than a word takes two atomics, unless its whole quad is stored at once.
        let geometry = call.geometry();
        let (axis, run) =
            if goes_across { (across, geometry.kept_axis) } else { (along, geometry.reduced_axis) };
        let is_whole_quads = run.extent.is_multiple_of(4) || run.extent == len;
        let is_in_quads = is_whole_quads && axis.is_some_and(|axis| stride(output, axis) == 1);
        let takes_atomics =
            output.dtype().size() < 4 && result.arithmetic().size() >= 4 && !is_in_quads;
        takes_atomics.then(|| self.temporary(shape, result.arithmetic())).transpose()
    }

    /// Moves the results from their [`detour`](Self::detour), if they took one, to the call's output.
    pub(super) fn end_detour(&mut self, call: &Call<'_>, detour: Option<Operand>) -> Result<()> {
        detour.map_or(Ok(()), |results| self.map_into(results.into(), call.output()))
    }
}
