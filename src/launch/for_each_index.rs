//! Launches the `main` of `<vkarray/for_each_index.glsl>`, in dispatches of bounded length.

use super::builder::words;
use super::tiling::MAX_DISPATCHES;
use super::{Commands, Kernel, Launcher, Operand};
use crate::device::PUSHED_PARAMS;
use crate::error::{Error, Result};
use crate::link::KernelForm;
use std::ops::Range;

/// The most buffers of such a kernel. Its push constants are the first index (two words), the
/// count, an offset for each of this many buffers, and then the caller's parameters.
pub(super) const MAX_INDEXED_BUFFERS: usize = 8;
/// A dispatch gets the work that the device allows, divided by this, since nothing checks the cost
/// that a kernel's author states.
const CAUTION: u64 = 8;
/// The words of push constants before the caller's parameters.
const HEADER: usize = 3 + MAX_INDEXED_BUFFERS;

impl Launcher {
    /// Appends the dispatches that run the body of `kernel` once for each of `indices`.
    pub(crate) fn for_each_index(
        &self,
        kernel: &Kernel,
        indices: Range<u64>,
        operands: &[&Operand],
        params: &[u32],
        commands: &mut Commands,
    ) -> Result<()> {
        if kernel.declared.form != KernelForm::ForEachIndex
            || operands.len() > MAX_INDEXED_BUFFERS
            || HEADER + params.len() > PUSHED_PARAMS
        {
            let cause = "it must be a `for_each_index` kernel, with at most 21 parameters";
            return Err(kernel.shader.invalid(cause));
        }
        let device = self.capabilities();
        let mut pushed = [0; PUSHED_PARAMS];
        pushed[HEADER..][..params.len()].copy_from_slice(params);
        for (offset, operand) in pushed[3..].iter_mut().zip(operands) {
            *offset = operand.binding_offset(device) as u32;
        }
        // A kernel's stated cost is for f64 in hardware.
        let is_soft = kernel.needs_float64() && !device.has_float64();
        let slowness = if is_soft { device.float64_slowness() } else { 1 };
        let most = (device.max_work() / CAUTION / u64::from(kernel.cost) / u64::from(slowness))
            .clamp(1, u64::from(device.max_groups()) * u64::from(kernel.group_size()));
        let dispatches = indices.end.saturating_sub(indices.start).div_ceil(most);
        Error::check_limit("a number of dispatches", dispatches.into(), MAX_DISPATCHES)?;
        for first in indices.clone().step_by(most as usize) {
            let count = most.min(indices.end - first) as u32;
            let [low, high] = words(first);
            pushed[..3].copy_from_slice(&[low, high, count]);
            self.kernel(kernel, operands, &pushed, count.div_ceil(kernel.group_size()), commands)?;
        }
        Ok(())
    }
}
