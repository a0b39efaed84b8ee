//! The dispatches of a launch, with their parameters in the format that `lines.glsl` and `slot.comp`
//! read.

use super::frame::{Frame, View};
use super::plan::{CARRIED_BYTES, LinePlan};
use super::{Content, Launch, Slot};
use crate::device::Command;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::builder::{DispatchBuilder, ONE_RESULT, words};
use crate::launch::roles::Roles;
use crate::launch::tiling::{MAX_DISPATCHES, work};
use crate::launch::{Commands, Input, Kernel, Launcher, Operand};
use crate::layout::{Axis, Layout, Padding, Space};
use crate::link::{KernelForm, Loads, SlotSpec, Store};
use smallvec::smallvec;

impl Launcher {
    /// Appends the dispatches that run the linked `kernel` on every line of `launch`.
    pub(crate) fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        commands: &mut Commands,
    ) -> Result<()> {
        let refusal = match (kernel.declared.form, launch.grid_of) {
            (KernelForm::Lines, None) | (KernelForm::Grid(_), Some(_)) => None,
            (KernelForm::Grid(_), None) => Some("it is over a grid, so run it with `launch_named`"),
            _ => Some("only a kernel from `Kernel::linked` can be launched"),
        };
        if let Some(cause) = refusal {
            return Err(kernel.shader.invalid(cause));
        }
        if launch.other_bindings() == 0 {
            return Err(Error::invalid("launch", "it has no slot to write to"));
        }
        let device = self.capabilities();
        let mut spec = kernel.spec_for(device)?;
        spec.constants.push(("VKA_PARAMETERS", launch.params.len() as u32));
        spec.constants.push(("VKA_LINE_NUMBERS", launch.slots.len() as u32));
        spec.constants
            .extend(["VKA_GROUP_X", "VKA_GROUP_Y", "VKA_GROUP_Z"].into_iter().zip(spec.group));

        let mut frame = Frame::of(launch)?;
        if frame.lines.contains(&0) {
            return Ok(());
        }
        // `vka_line_number` reads one more slot, after the caller's. That slot keeps some axes from merging, so
        // only a kernel that calls the function gets it.
        let line_numbers = Input::from(Operand::counting(&frame.lines)?);
        let content = Content::Input(launch.inputs.len(), Loads::Elements);
        let numbering = Slot {
            content,
            dtype: DType::U64,
            is_flat: false,
            border: Padding::Edge,
            epilogue: None,
        };
        if kernel.shader.exports("vka_line_number")? {
            frame.views.push(Some(View::new(&numbering, line_numbers.operands(), &frame.lines)?));
        }
        let plan = LinePlan::new(kernel, &frame, device)?;
        let carries = self.allocate_carries(launch, &plan)?;

        // The caller gets no command unless all of them can be recorded.
        let mut recorded = Commands::new();
        for tile in plan.tiling.tiles()? {
            // A slot with no elements has no space, and is left out of the kernel.
            let space_of = |number: usize| match carries.get(number) {
                Some(Some(carry)) => Some(carry_space(carry, &tile.space)),
                _ => plan.placements[number]
                    .as_ref()
                    .map(|placement| placement.space_in(&tile.space)),
            };
            let spaces: Vec<_> = (0..plan.placements.len()).map(space_of).collect();
            let slots = launch.slots.iter().chain([&numbering]).zip(&spaces).enumerate();
            let slots =
                slots.filter_map(|(number, (slot, space))| Some((number, slot, space.as_ref()?)));
            if slots.clone().all(|(_, slot, _)| matches!(slot.content, Content::Input(..))) {
                break;
            }
            for carry in carries.iter().flatten().filter(|_| tile.first) {
                recorded.push(carry.clearing()?);
            }

            let (lines, crew) = (tile.space.counts().0, plan.invocations_per_line);
            let mut builder =
                DispatchBuilder::bare(self, spec.clone(), Roles::outputs(&tile.space));
            builder.params.extend([crew as u32, lines as u32, tile.last.into()]);
            builder.params.extend(words(tile.space.offsets[tile.space.offsets.len() - 1] as u64));
            builder.params.extend_from_slice(&launch.params);
            let outer_divisors = builder.push_divisors(builder.roles.outer);
            for (number, &Slot { ref content, dtype, border, ref epilogue, .. }, space) in slots {
                let wanted = match *content {
                    Content::Input(_, loads) => loads,
                    Content::Rows(_) => Loads::Rows,
                    _ => Loads::Elements,
                };
                let (record, loads) = match plan.grid {
                    Some(_) => (
                        builder.begin_grid_slot(space, border, dtype),
                        Loads::Grid(border.number()),
                    ),
                    None => builder.begin_slot(space, wanted),
                };
                if let Some((input, _)) = epilogue.as_deref() {
                    builder.read(0, input, &input.root(dtype))?;
                }
                if let Content::Input(at, _) = *content {
                    let input = launch.inputs.get(at).unwrap_or(&line_numbers);
                    builder.read(0, input, &input.root(dtype))?;
                } else if let Content::Output(operand, store) = content {
                    builder.write_slot(operand, dtype, *store)?;
                } else if let Content::Rows(operand) = content {
                    let (roles, position) = (builder.roles, builder.spec.operands.inputs.len());
                    builder.write(
                        (operand, position),
                        &[roles.lines, roles.outer].concat(),
                        dtype,
                        ONE_RESULT,
                    )?;
                } else if let Some(carry) = &carries[number] {
                    builder.write_slot(carry, dtype, Store::PutAndGet)?;
                }
                let (number, operands) =
                    (number as u32, std::mem::take(&mut builder.spec.operands));
                builder.spec.slots.push(SlotSpec {
                    number,
                    record,
                    outer_divisors,
                    loads,
                    is_ragged: matches!(content, Content::Rows(_))
                        && !builder.roles.columns().is_multiple_of(4),
                    // The steps of a chain have their sizes as constants anyway.
                    length: if kernel.steps.is_empty() {
                        0
                    } else {
                        builder.params[record as usize]
                    },
                    operands,
                });
            }
            if let Some(grid) = &plan.grid {
                let dispatches = recorded.len() as u128 + u128::from(grid.blocks());
                Error::check_limit("a number of dispatches", dispatches, MAX_DISPATCHES)?;
                recorded.extend(
                    grid.dispatches(builder.finish(0, 0)?, lines as u32).map(Command::Dispatch),
                );
                continue;
            }
            let groups = (lines * crew).div_ceil(kernel.group_size() as usize) as u32;
            let mut dispatch = builder.finish(groups, work(&tile.space, plan.time))?;
            if let Some(wanted) = &launch.groups {
                self.count_on_device(&mut dispatch, wanted, [groups, 1], &mut recorded)?;
            }
            recorded.push(Command::Dispatch(dispatch));
        }
        commands.append(&mut recorded);
        Ok(())
    }

    /// For each slot, its scratch if it is a carry and lines are cut into pieces.
    fn allocate_carries(&self, launch: &Launch, plan: &LinePlan) -> Result<Vec<Option<Operand>>> {
        let lines = plan.tiling.tile.counts().0;
        let allocate = |slot: &Slot| match slot.content {
            Content::Carry(values @ 1..) if plan.tiling.splits_reduction() => {
                let layout = Layout::dense(&[values as usize, lines])?;
                let scratch = self.scratch(layout.len() as u64 * CARRIED_BYTES)?;
                Ok(Some(Operand { layout, dtype: DType::U64, ..scratch }))
            }
            _ => Ok(None),
        };
        launch.slots.iter().map(allocate).collect()
    }
}

/// The space of a carry's slot. A carry has a row for each value, with the lines of `tile` side by side.
fn carry_space(carry: &Operand, tile: &Space) -> Space {
    let mut space = Space { axes: smallvec![], offsets: smallvec![0] };
    let mut stride = 1;
    let lines = tile.parts().0.iter().map(|axis| (axis.extent, false));
    for (extent, reduced) in lines.chain([(carry.shape()[0], true)]) {
        space.axes.push(Axis { extent, reduced, strides: smallvec![stride] });
        stride *= extent as isize;
    }
    space
}
