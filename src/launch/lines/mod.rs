//! Launches a linked kernel, which sees each of its operands as lines. To the launcher, a grid is a line of one to three axes.

mod frame;
mod grid;
mod plan;
mod record;

use super::{Input, Operand};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::{AxisSet, Padding};
use crate::link::{Loads, Store};

/// The operands of a [linked kernel](super::Kernel::linked) over lines, by position, and how its work is shared out.
///
/// Each operand takes the next **slot**, counting from 0, and the kernel reaches it by that number
/// through `<vkarray/lines.glsl>`. An operand is seen as **lines**: a line holds, in row-major order,
/// the elements that differ only along the launch's axes. Each operand has its own extents along those
/// axes, or lacks them all, as a reduction's result does. On the other axes the operands agree, but
/// an input may have extent 1 there.
///
/// The lines are shared out among as many dispatches as the device's limits call for.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launch {
    axes: AxisSet,
    /// The inputs of the slots that are only read. Whoever replaces one must keep its shape.
    pub(crate) inputs: Vec<Input>,
    slots: Vec<Slot>,
    params: Vec<u32>,
    crew: Crew,
    /// The most elements of a piece, if lines may be cut.
    max_piece: Option<usize>,
    /// The workgroups to run, if only the device knows them.
    groups: Option<Operand>,
    /// For a kernel over a grid, the position of the slot whose shape is the grid's.
    grid_of: Option<usize>,
}

/// One operand of a linked kernel.
#[derive(Clone, Debug)]
struct Slot {
    content: Content,
    /// The dtype in which the kernel reads or writes the elements.
    dtype: DType,
    /// Whether every line sees the whole operand by row-major index, in place of its own line of it.
    is_flat: bool,
    /// What a kernel over a grid reads outside the operand.
    border: Padding,
    /// For an output that leads to an epilogue: the expression to store, and its operands followed by the output.
    epilogue: Option<Box<(Input, Vec<Operand>)>>,
}

/// What lies behind a slot.
#[derive(Clone, Debug)]
enum Content {
    /// The input at this position in [`Launch::inputs`].
    Input(usize, Loads),
    Output(Operand, Store),
    /// An output that is written whole, a quad of a row at a time.
    Rows(Operand),
    /// Scratch for this many `Bits` for each line.
    Carry(u32),
}

/// How many invocations, or whole workgroups, work on one line.
#[derive(Clone, Copy, Debug)]
enum Crew {
    Invocations(u32),
    Workgroups(u32),
}

impl Launch {
    /// A launch with no operands yet, and one invocation for each line along `axes`.
    pub fn along(axes: AxisSet) -> Self {
        let (inputs, slots, params) = Default::default();
        let crew = Crew::Invocations(1);
        Self { axes, inputs, slots, params, crew, max_piece: None, groups: None, grid_of: None }
    }

    /// Adds a slot that gives the elements of `input`, converted to `dtype`.
    pub fn read(self, input: impl Into<Input>, dtype: DType) -> Self {
        self.with_input(input.into(), dtype, Loads::Elements)
    }

    /// Like [`read`](Self::read), for a kernel that takes four neighbours at a time with `vka_fetch`.
    pub fn read_quads(self, input: impl Into<Input>, dtype: DType) -> Self {
        self.with_input(input.into(), dtype, Loads::Quads)
    }

    /// Like [`read_quads`](Self::read_quads), for a kernel that sees each line as a matrix, through `vka_fetch_row`. The
    /// last of the launch's axes is that of the columns, and the others number the rows. It is never cut into pieces.
    pub fn read_rows(self, input: impl Into<Input>, dtype: DType) -> Self {
        self.with_input(input.into(), dtype, Loads::Rows)
    }

    /// Adds a slot that takes values of `dtype`, and stores them in `operand`. The kernel must write
    /// every element.
    pub fn write(self, operand: &Operand, dtype: DType) -> Self {
        self.with(Content::Output(operand.clone(), Store::Put), dtype)
    }

    /// Like [`write`](Self::write), for a kernel that sees each line as a matrix, as with [`read_rows`](Self::read_rows), and stores
    /// four neighbours at a time.
    pub(crate) fn write_rows(self, operand: &Operand, dtype: DType) -> Self {
        self.with(Content::Rows(operand.clone()), dtype)
    }

    /// Like [`read`](Self::read), but every line sees all of `input`, by row-major index. It has any
    /// shape, and is never split, so each of its arrays must fit a binding.
    pub fn read_flat(self, input: impl Into<Input>, dtype: DType) -> Self {
        self.read(input, dtype).flat()
    }

    /// Like [`write`](Self::write), but every line can write all of `operand`, by row-major index.
    /// Elements that the kernel leaves out keep their values, which in a new output are zeros.
    pub fn write_flat(self, operand: &Operand, dtype: DType) -> Self {
        self.write(operand, dtype).flat()
    }

    /// Adds a slot that is both read and written as `dtype`. Its lines are never cut into
    /// [pieces](Self::pieces). A new output starts as zeros.
    pub fn update(self, operand: &Operand, dtype: DType) -> Self {
        self.with(Content::Output(operand.clone(), Store::PutAndGet), dtype)
    }

    /// Adds a slot of u32, which `vka_atomic_add` and `vka_atomic_max` change and `vka_read` reads. Its lines
    /// are never cut. A new output starts as zeros.
    pub fn atomic(self, operand: &Operand) -> Self {
        self.with(Content::Output(operand.clone(), Store::Atomic), DType::U32)
    }

    /// Adds a slot of this many `Bits` for each line, in which a [piece](Self::pieces) leaves its
    /// state for the next. They are zeros at the start of the first piece. Where no line is cut, the
    /// slot has no memory: its length is 0, it reads as zeros, and what is written to it is dropped.
    pub fn carry(self, values: u32) -> Self {
        self.with(Content::Carry(values), DType::U64)
    }

    /// Sets the words that `vka_parameter` gives. New values build no pipeline.
    pub fn params(self, params: &[u32]) -> Self {
        Self { params: params.to_vec(), ..self }
    }

    /// Gives each line this many neighbouring invocations, at least 1.
    pub fn invocations_per_line(self, invocations: u32) -> Self {
        Self { crew: Crew::Invocations(invocations.max(1)), ..self }
    }

    /// Gives each line this many workgroups, at least 1.
    pub fn workgroups_per_line(self, workgroups: u32) -> Self {
        Self { crew: Crew::Workgroups(workgroups.max(1)), ..self }
    }

    /// Runs only the first workgroups of each dispatch: as many as `groups`, a u32 of rank 0, holds when the
    /// kernel runs. Nothing may read what the others would have written, unless that was written before.
    pub fn workgroups_up_to(self, groups: &Operand) -> Self {
        Self { groups: Some(groups.clone()), ..self }
    }

    /// Lets lines be cut into pieces, which run in order, so that a line may be of any length.
    ///
    /// A piece has at most `max_length` elements. It has fewer if that is needed to fit a binding, or
    /// to keep one loop over it, shared by the line's invocations, within the drivers' limit on loop
    /// passes. The slots of [`read`](Self::read) and [`write`](Self::write) are all cut alike, so they
    /// must have the same shape, except for those with one element to a line.
    pub fn pieces(self, max_length: usize) -> Self {
        Self { max_piece: Some(max_length.max(1)), ..self }
    }

    /// Makes this the launch of a kernel over a grid, which has the shape of the slot at this position. `borders` has one for each slot.
    pub(crate) fn over_grid_of(
        mut self,
        slot: usize,
        borders: impl Iterator<Item = Padding>,
    ) -> Self {
        self.slots.iter_mut().zip(borders).for_each(|(slot, border)| slot.border = border);
        Self { grid_of: Some(slot), ..self }
    }

    /// The most bindings that the launch takes, apart from those of its inputs.
    pub(crate) fn other_bindings(&self) -> usize {
        let of_epilogues =
            self.slots.iter().filter_map(|slot| Some(slot.epilogue.as_ref()?.0.bindings()));
        self.slots.len() - self.inputs.len() + of_epilogues.sum::<usize>()
    }

    /// Has each slot whose output leads to an epilogue run that, and write the epilogue's own output.
    pub(crate) fn take_in_epilogues(&mut self) -> Result<()> {
        for slot in self.slots.iter_mut().filter(|slot| !slot.is_flat && self.grid_of.is_none()) {
            if let Content::Output(output, Store::Put) | Content::Rows(output) = &mut slot.content
                && let Some(epilogue) = output.epilogue()?
            {
                let input = epilogue.of(&[Operand::result(0, slot.dtype).into()])?;
                *output = epilogue.outputs[0].clone();
                let operands = [input.operands(), &epilogue.outputs].concat();
                (slot.dtype, slot.epilogue) = (output.dtype, Some(Box::new((input, operands))));
            }
        }
        Ok(())
    }

    /// The outputs of which the kernel has to write every element.
    pub(crate) fn filled_outputs(&self) -> impl Iterator<Item = &Operand> {
        self.slots.iter().filter_map(|slot| match &slot.content {
            Content::Output(operand, Store::Put) | Content::Rows(operand) if !slot.is_flat => {
                Some(operand)
            }
            _ => None,
        })
    }

    fn with_input(mut self, input: Input, dtype: DType, loads: Loads) -> Self {
        let content = Content::Input(self.inputs.len(), loads);
        self.inputs.push(input);
        self.with(content, dtype)
    }

    fn with(mut self, content: Content, dtype: DType) -> Self {
        self.slots.push(Slot {
            content,
            dtype,
            is_flat: false,
            border: Padding::Edge,
            epilogue: None,
        });
        self
    }

    /// Makes the slot that was added last a flat one.
    fn flat(mut self) -> Self {
        if let Some(slot) = self.slots.last_mut() {
            slot.is_flat = true;
        }
        self
    }
}
