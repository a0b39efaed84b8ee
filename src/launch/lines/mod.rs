//! Launches a linked kernel, which sees each of its operands as lines.

mod frame;
mod plan;
mod record;

use super::{Input, Operand};
use crate::dtype::DType;
use crate::layout::AxisSet;
use crate::link::Loads;

/// The operands of a [linked kernel](super::Kernel::linked), and how its work is shared out.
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
    /// Of the slots that are only read. Whoever replaces one keeps its shape.
    pub(crate) inputs: Vec<Input>,
    slots: Vec<Slot>,
    params: Vec<u32>,
    crew: Crew,
    max_piece: Option<usize>,
    /// The workgroups to run, if only the device knows them.
    groups: Option<Operand>,
}

#[derive(Clone, Debug)]
enum Slot {
    /// With its position among the inputs.
    Read {
        input: usize,
        dtype: DType,
        addressing: Addressing,
        loads: Loads,
    },
    Write {
        operand: Operand,
        dtype: DType,
        addressing: Addressing,
    },
    Update {
        operand: Operand,
        dtype: DType,
    },
    Atomic {
        operand: Operand,
    },
    Carry {
        values: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Addressing {
    Lines,
    Flat,
}

/// Who works on one line.
#[derive(Clone, Copy, Debug)]
enum Crew {
    Invocations(u32),
    Workgroups(u32),
}

impl Launch {
    /// No operands yet, and one invocation for each line along `axes`.
    pub fn along(axes: AxisSet) -> Self {
        let (inputs, slots, params) = Default::default();
        Self {
            axes,
            inputs,
            slots,
            params,
            crew: Crew::Invocations(1),
            max_piece: None,
            groups: None,
        }
    }

    /// Adds a slot that gives the elements of `input`, converted to `dtype`.
    pub fn read(self, input: impl Into<Input>, dtype: DType) -> Self {
        self.with_input(input.into(), dtype, Addressing::Lines, Loads::Elements)
    }

    /// Like [`read`](Self::read), for a kernel that takes four neighbours at a time with `vka_fetch`.
    pub fn read_quads(self, input: impl Into<Input>, dtype: DType) -> Self {
        self.with_input(input.into(), dtype, Addressing::Lines, Loads::Quads)
    }

    /// Like [`read_quads`](Self::read_quads), for a kernel that sees each line as a matrix, through `vka_fetch_row`. The
    /// last of the launch's axes is that of the columns, and the others number the rows. It is never cut into pieces.
    pub fn read_rows(self, input: impl Into<Input>, dtype: DType) -> Self {
        self.with_input(input.into(), dtype, Addressing::Lines, Loads::Rows)
    }

    /// Adds a slot that takes values of `dtype`, and stores them in `operand`. The kernel must write
    /// every element.
    pub fn write(self, operand: &Operand, dtype: DType) -> Self {
        self.with(Slot::Write { operand: operand.clone(), dtype, addressing: Addressing::Lines })
    }

    /// Like [`read`](Self::read), but every line sees all of `input`, by row-major index. It has any
    /// shape, and is never split, so each of its arrays must fit a binding.
    pub fn read_flat(self, input: impl Into<Input>, dtype: DType) -> Self {
        self.with_input(input.into(), dtype, Addressing::Flat, Loads::Elements)
    }

    /// The same for an output. Elements that the kernel leaves out keep their values, which in a
    /// new output are zeros.
    pub fn write_flat(self, operand: &Operand, dtype: DType) -> Self {
        self.with(Slot::Write { operand: operand.clone(), dtype, addressing: Addressing::Flat })
    }

    /// Adds a slot that is both read and written as `dtype`. Its lines are never cut into
    /// [pieces](Self::pieces). A new output starts as zeros.
    pub fn update(self, operand: &Operand, dtype: DType) -> Self {
        self.with(Slot::Update { operand: operand.clone(), dtype })
    }

    /// Adds a slot of u32, which `vka_atomic_add` and `vka_atomic_max` change and `vka_read` reads. Its lines
    /// are never cut. A new output starts as zeros.
    pub fn atomic(self, operand: &Operand) -> Self {
        self.with(Slot::Atomic { operand: operand.clone() })
    }

    /// Adds a slot of this many `Bits` for each line, in which a [piece](Self::pieces) leaves its
    /// state for the next. They are zeros at the start of the first piece. Where no line is cut, the
    /// slot has no memory: its length is 0, it reads as zeros, and what is written to it is dropped.
    pub fn carry(self, values: u32) -> Self {
        self.with(Slot::Carry { values })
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

    /// The most bindings that it takes, apart from those of its inputs.
    pub(crate) fn other_bindings(&self) -> usize {
        self.slots.len() - self.inputs.len()
    }

    /// The outputs of which the kernel has to write every element.
    pub(crate) fn filled_outputs(&self) -> impl Iterator<Item = &Operand> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Write { operand, addressing: Addressing::Lines, .. } => Some(operand),
            _ => None,
        })
    }

    fn loads(&self, slot: usize) -> Loads {
        if let Some(&Slot::Read { loads, .. }) = self.slots.get(slot) {
            loads
        } else {
            Loads::Elements
        }
    }

    fn with_input(
        mut self,
        input: Input,
        dtype: DType,
        addressing: Addressing,
        loads: Loads,
    ) -> Self {
        let slot = Slot::Read { input: self.inputs.len(), dtype, addressing, loads };
        self.inputs.push(input);
        self.with(slot)
    }

    fn with(mut self, slot: Slot) -> Self {
        self.slots.push(slot);
        self
    }
}
