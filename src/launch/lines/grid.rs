//! Splits the workgroups of a grid into dispatches.

use super::frame::Frame;
use crate::device::{Capabilities, Dispatch, Groups};
use crate::error::{Error, Result};
use crate::launch::tiling::MAX_DISPATCHES;
use crate::launch::{Kernel, MAX_BORDERED};

/// The parameters that `grid_header.glsl` reads: the workgroups of a batch along z, and the first workgroup's place.
const DEPTH: usize = 0;
const FIRST_WORKGROUP: usize = 2;

/// The workgroups of one batch of a grid. All counts are along x, y and z.
pub(super) struct GridPlan {
    groups: [u32; 3],
    /// The most workgroups that one dispatch takes of a batch.
    block: [u32; 3],
    /// The simple operations of one workgroup.
    work_per_group: u64,
    /// The most batches that one dispatch takes.
    pub(super) max_batches: u64,
}

impl GridPlan {
    /// Plans the grid that has the shape of the slot at position `covered`, and whose elements each take `time`.
    pub(super) fn new(
        kernel: &Kernel,
        frame: &Frame<'_>,
        covered: usize,
        time: u32,
        device: &Capabilities,
    ) -> Result<Self> {
        let mut extents = [1; 3];
        for (position, view) in frame.views.iter().enumerate() {
            let Some(view) = view else { continue };
            let fastest_first =
                (0..view.shape.len()).rev().filter(|&axis| frame.launch.axes.contains(axis));
            for (extent, axis) in extents.iter_mut().zip(fastest_first) {
                Error::check_limit(
                    "an extent of a grid",
                    view.shape[axis] as u128,
                    MAX_BORDERED as u64,
                )?;
                if position == covered {
                    *extent = view.shape[axis] as u64;
                }
            }
        }
        let tile = [0, 1, 2]
            .map(|axis| u64::from(kernel.sizes.group[axis]) * u64::from(kernel.sizes.covers[axis]));
        let groups = [0, 1, 2].map(|axis| extents[axis].div_ceil(tile[axis]) as u32);
        let work_per_group = tile.into_iter().fold(u64::from(time).max(1), u64::saturating_mul);
        Self::of_groups(groups, work_per_group, device)
    }

    fn of_groups(groups: [u32; 3], work_per_group: u64, device: &Capabilities) -> Result<Self> {
        let (limits, mut room) = (device.max_grid(), (device.max_work() / work_per_group).max(1));
        let block = [0, 1, 2].map(|axis| {
            let taken = u64::from(groups[axis].min(limits[axis])).clamp(1, room);
            room /= taken;
            taken as u32
        });
        let blocks = (0..3).map(|axis| u128::from(groups[axis].div_ceil(block[axis]))).product();
        Error::check_limit("a number of dispatches", blocks, MAX_DISPATCHES)?;
        let max_batches = room.min((limits[2] / block[2]).into());
        Ok(Self { groups, block, work_per_group, max_batches })
    }

    /// The dispatches that one batch takes.
    pub(super) fn blocks(&self) -> u64 {
        (0..3).map(|axis| u64::from(self.groups[axis].div_ceil(self.block[axis]))).product()
    }

    /// The first workgroup of each block, and its numbers of workgroups.
    fn each_block(&self) -> impl Iterator<Item = ([u32; 3], [u32; 3])> {
        (0..self.blocks()).map(|mut rest| {
            let first = [0, 1, 2].map(|axis| {
                let blocks = u64::from(self.groups[axis].div_ceil(self.block[axis]));
                let at = rest % blocks;
                rest /= blocks;
                at as u32 * self.block[axis]
            });
            (first, [0, 1, 2].map(|axis| self.block[axis].min(self.groups[axis] - first[axis])))
        })
    }

    /// Copies of `model` that between them run every workgroup of this many `batches`. The first counts all the bytes.
    pub(super) fn dispatches(
        &self,
        mut model: Dispatch,
        batches: u32,
    ) -> impl Iterator<Item = Dispatch> {
        self.each_block().map(move |(first, [x, y, z])| {
            let counts = [x, y, z * batches];
            let work =
                counts.into_iter().map(u64::from).fold(self.work_per_group, u64::saturating_mul);
            let mut dispatch = Dispatch { groups: Groups::Grid(counts), work, ..model.clone() };
            model.bytes_moved = 0;
            dispatch.params[DEPTH] = z;
            dispatch.params[FIRST_WORKGROUP..][..3].copy_from_slice(&first);
            dispatch
        })
    }
}

#[cfg(test)]
mod tests {
    use super::GridPlan;
    use crate::device::{Capabilities, Restrictions};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn blocks_hold_each_workgroup_once_within_the_limits(groups in [0..12u32, 1..12, 1..12], most in 1..14u32, doublings in 20..36u32) {
            let device = Capabilities::imagined(&Restrictions::new().max_groups(most));
            let plan = GridPlan::of_groups(groups, 1 << doublings, &device).unwrap();
            let mut seen = std::collections::BTreeSet::new();
            for (first, [width, height, depth]) in plan.each_block() {
                let (layers, count) = (u64::from(depth) * plan.max_batches, u64::from(width * height));
                prop_assert!(width <= most && height <= most && (1..=most.into()).contains(&layers));
                prop_assert!(layers * count == 1 || (layers * count) << doublings <= device.max_work());
                for (x, y, z) in itertools::iproduct!(0..width, 0..height, 0..depth) {
                    let place = [first[0] + x, first[1] + y, first[2] + z];
                    prop_assert!((0..3).all(|axis| place[axis] < groups[axis]) && seen.insert(place));
                }
            }
            prop_assert_eq!(seen.len() as u32, groups.iter().product::<u32>());
        }
    }
}
