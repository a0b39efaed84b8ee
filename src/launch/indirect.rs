//! Launches a kernel with counts of workgroups that only the device knows.
//!
//! A small kernel first copies the counts into scratch, and clamps them to the device's limits. So
//! the caller's counts may be any view, may lie in a host's buffer that lacks the usage for
//! indirect commands, and may have any value.

use super::{Commands, Kernel, Launcher, Operand, Usage};
use crate::device::{Command, Dispatch, Groups};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::link::{Shader, built_in};

static GROUP_COUNTS: Shader = built_in!("operand/group_counts");

impl Launcher {
    /// Appends the dispatches that run a standalone `kernel` with the counts of workgroups that
    /// `groups` holds.
    pub(crate) fn indirect_kernel(
        &self,
        kernel: &Kernel,
        operands: &[&Operand],
        params: &[u32],
        groups: &Operand,
        commands: &mut Commands,
    ) -> Result<()> {
        let mut dispatch = self.standalone_dispatch(kernel, operands, params, 0)?;
        let device = self.capabilities();
        let [along_x, higher, _] = device.max_grid();
        self.count_on_device(&mut dispatch, groups, [along_x, higher], commands)?;
        // The true work is not known here. It is estimated as if each element of the largest
        // operand had an invocation.
        let elements = operands.iter().map(|operand| operand.layout.len() as u64).max();
        dispatch.work =
            elements.unwrap_or(0).saturating_mul(kernel.cost.into()).min(device.max_work());
        commands.push(Command::Dispatch(dispatch));
        Ok(())
    }

    /// Makes `dispatch` indirect, with the counts that `groups` holds, and appends the dispatch
    /// that clamps them. `limits` are the most workgroups along x, and along y and z.
    pub(super) fn count_on_device(
        &self,
        dispatch: &mut Dispatch,
        groups: &Operand,
        limits: [u32; 2],
        commands: &mut Commands,
    ) -> Result<()> {
        if groups.dtype != DType::U32 {
            let what = "the count of workgroups";
            return Err(Error::DTypeMismatch { what, expected: DType::U32, actual: groups.dtype });
        }
        if groups.buffer().is_none() || !matches!(groups.shape(), [] | [1..=3]) {
            let cause = "the counts of workgroups must be an array on the device, of shape [], [1], [2] or [3]";
            return Err(Error::invalid("dispatch_indirect", cause));
        }
        let clamped = self.scratch(12)?;
        let offset = groups.binding_offset(self.capabilities()) as u32;
        let stride = groups.layout.broadcast_stride(0, 1) as u32;
        let clamping = [offset, stride, groups.layout.len() as u32, limits[0], limits[1]];
        let clamp = Kernel::new(&GROUP_COUNTS, &[Usage::Read, Usage::Write], clamping.len())?;
        self.kernel(&clamp, &[groups, &clamped], &clamping, 1, commands)?;
        let (counts, _) = clamped.bind(clamped.layout.span(), 1, false)?;
        dispatch.bindings.push(counts);
        dispatch.groups = Groups::Indirect;
        Ok(())
    }
}
