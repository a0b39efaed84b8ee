//! The dispatches of a launch, with their parameters in the format that `lines.glsl` and `slot.comp`
//! read.

use super::frame::{Frame, View};
use super::plan::{CARRIED_BYTES, LinePlan};
use super::{Addressing, Launch, Slot};
use crate::device::{Command, Groups};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::builder::{DispatchBuilder, Roles, words};
use crate::launch::tiling::{Tile, work};
use crate::launch::{Commands, Input, Kernel, Launcher, Operand};
use crate::layout::{Axis, Layout, Space};
use crate::link::{KernelForm, Store};

/// A slot as one dispatch sees it.
struct BoundSlot<'a> {
    number: usize,
    space: Space,
    content: Content<'a>,
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Input(&'a Input, DType),
    Output(&'a Operand, DType, Store),
}

impl Launcher {
    pub(crate) fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        commands: &mut Commands,
    ) -> Result<()> {
        if kernel.form != KernelForm::Linked {
            return Err(kernel
                .shader
                .invalid("only a kernel from `Kernel::linked` can be launched"));
        }
        if launch.other_bindings() == 0 {
            return Err(Error::invalid("launch", "it has no slot to write to"));
        }
        let device = self.capabilities();
        let mut spec = kernel.spec_for(device)?;
        spec.constants.push(("VKA_PARAMETERS", launch.params.len() as u32));
        spec.constants.push(("VKA_LINE_NUMBERS", launch.slots.len() as u32));

        let mut frame = Frame::of(launch)?;
        if frame.lines.contains(&0) {
            return Ok(());
        }
        // A slot after the caller's. It keeps some axes from merging, so only a kernel that reads it
        // gets it.
        let line_numbers = Input::from(Operand::indices(Layout::dense(&frame.lines)?));
        if kernel.shader.index()?.function("vka_line_number").is_some() {
            frame.views.push(Some(View::new(
                line_numbers.operands(),
                &frame.lines,
                Addressing::Lines,
            )?));
        }
        let plan = LinePlan::new(kernel, launch, &frame, device)?;
        let carries = self.allocate_carries(launch, &plan)?;

        // Nothing is recorded unless all of it can be.
        let mut recorded = Commands::new();
        for tile in plan.tiling.tiles()? {
            let slots = bound_slots(launch, &plan, &tile, &line_numbers, &carries);
            if !slots.iter().any(|slot| matches!(slot.content, Content::Output(..))) {
                break;
            }
            if tile.first {
                for carry in carries.iter().flatten() {
                    recorded.push(carry.clearing()?);
                }
            }
            let lines = tile.space.counts().0;
            let roles =
                Roles { space: &tile.space, outer: tile.space.parts().0, lines: &[], column: None };
            let mut builder = DispatchBuilder::bare(self, spec.clone(), roles);
            let start = tile.space.offsets[tile.space.offsets.len() - 1];
            builder.push_params(&[
                plan.invocations_per_line as u32,
                lines as u32,
                tile.last.into(),
            ]);
            builder.push_params(&words(start as u64));
            builder.push_params(&launch.params);
            let outer_divisors = builder.push_divisors(roles.outer);
            for BoundSlot { number, space, content } in &slots {
                builder.add_slot(
                    *number as u32,
                    space,
                    (outer_divisors, launch.loads(*number)),
                    |builder| match *content {
                        Content::Input(input, dtype) => builder.read(input, dtype),
                        Content::Output(operand, dtype, store) => {
                            builder.write_elements(operand, dtype, store)
                        }
                    },
                )?;
            }
            let groups = (lines * plan.invocations_per_line).div_ceil(kernel.group as usize);
            let mut dispatch =
                builder.finish(Groups::Count(groups as u32), work(&tile.space, plan.cost))?;
            if let Some(wanted) = &launch.groups {
                self.count_on_device(&mut dispatch, wanted, [groups as u32, 1], &mut recorded)?;
            }
            recorded.push(Command::Dispatch(dispatch));
        }
        commands.append(&mut recorded);
        Ok(())
    }

    /// For each slot, its scratch if it is a carry that is needed.
    fn allocate_carries(&self, launch: &Launch, plan: &LinePlan) -> Result<Vec<Option<Operand>>> {
        let lines = plan.tiling.tile.counts().0;
        let allocate = |slot: &Slot| match *slot {
            Slot::Carry { values: values @ 1.. } if plan.tiling.splits_reduction() => {
                let layout = Layout::dense(&[values as usize, lines])?;
                let scratch = self.scratch(layout.len() as u64 * CARRIED_BYTES)?;
                Ok(Some(Operand { layout, dtype: DType::U64, ..scratch }))
            }
            _ => Ok(None),
        };
        launch.slots.iter().map(allocate).collect()
    }
}

/// The slots that have elements.
fn bound_slots<'a>(
    launch: &'a Launch,
    plan: &LinePlan,
    tile: &Tile,
    line_numbers: &'a Input,
    carries: &'a [Option<Operand>],
) -> Vec<BoundSlot<'a>> {
    let bind = |number: usize| {
        let content = match launch.slots.get(number) {
            Some(&Slot::Read { input, dtype, .. }) => Content::Input(&launch.inputs[input], dtype),
            Some(Slot::Write { operand, dtype, .. }) => {
                Content::Output(operand, *dtype, Store::Put)
            }
            Some(Slot::Update { operand, dtype }) => {
                Content::Output(operand, *dtype, Store::PutAndGet)
            }
            Some(Slot::Atomic { operand }) => Content::Output(operand, DType::U32, Store::Atomic),
            Some(Slot::Carry { .. }) => {
                let carry = carries[number].as_ref()?;
                let content = Content::Output(carry, DType::U64, Store::PutAndGet);
                return Some(BoundSlot { number, space: carry_space(carry, &tile.space), content });
            }
            None => Content::Input(line_numbers, DType::U64),
        };
        Some(BoundSlot {
            number,
            space: plan.placements[number].as_ref()?.space_in(&tile.space),
            content,
        })
    };
    (0..plan.placements.len()).filter_map(bind).collect()
}

/// A carry has a row for each value, with the lines of `tile` side by side.
fn carry_space(carry: &Operand, tile: &Space) -> Space {
    let mut space = Space { axes: Default::default(), offsets: [0].into_iter().collect() };
    let mut stride = 1;
    let lines = tile.parts().0.iter().map(|axis| (axis.extent, false));
    for (extent, reduced) in lines.chain([(carry.shape()[0], true)]) {
        space.axes.push(Axis { extent, reduced, strides: [stride].into_iter().collect() });
        stride *= extent as isize;
    }
    space
}
