//! Builds one dispatch of a skeleton or a linked kernel: the spec of its code, its bindings and its parameters.
//!
//! The parameters are 32-bit words. A skeleton's start with the header that `walk.glsl` reads. Then each operand
//! has a **record**: its offset and its strides, which `cursor.glsl` reads.

mod inputs;
mod outputs;
mod prefetch;

use super::launcher::Bindings;
use super::roles::Roles;
use super::{Commands, Direction, Launcher, Operand, Walk};
use crate::device::{Command, Dispatch, Groups, Params};
use crate::dtype::DType;
use crate::error::Result;
use crate::layout::{Axis, Padding, Space, count};
use crate::link::{KernelSpec, Loads, States};
use std::ops::Range;

/// A dispatch under construction. Operands must be added in the order that [`KernelSpec`] binds them in.
pub(super) struct DispatchBuilder<'a> {
    launcher: &'a Launcher,
    pub(super) roles: Roles<'a>,
    pub(super) spec: KernelSpec,
    pub(super) bindings: Bindings,
    pub(super) params: Params,
    bytes_moved: u64,
    /// Whether every element is loaded by itself, even where a quad could be loaded at once.
    scalar_loads: bool,
    /// Whether an invocation reads all the lines of a quad in one block, which interleaved loads rely on.
    pub(super) reads_all_lines: bool,
    /// Whether an operand that repeats along the first line axis is read once for many lines.
    pub(super) holds_rows: bool,
    /// Whether the caller will have operands keep their quads in registers, for a second pass.
    pub(super) holds_quads: bool,
    /// Whether all invocations take the same lines together. An operand that does not move along the lines is then read once, and one that does
    /// not move along the outer axes is read once for them all.
    pub(super) is_in_step: bool,
    /// Whether the slot that is being added has several rows.
    reads_rows: bool,
    /// Whether the operands that are added next are read or written in one stream each, which is worth prefetching.
    pub(super) may_prefetch: bool,
}

/// The tasks of a skeleton's dispatch, and how many of them one workgroup takes.
pub(super) struct Tasks {
    pub(super) count: usize,
    /// The tasks that a workgroup works on side by side.
    pub(super) per_round: usize,
    /// How many times a workgroup takes that many.
    pub(super) rounds: usize,
}

/// The results of one output: how many there are, and the stride from one to the next.
pub(super) type Planes = (usize, isize);
pub(super) const ONE_RESULT: Planes = (1, 0);

/// `value`, and the multiplier with which `vka_split` divides by it. GPUs have no fast integer division.
pub(crate) fn divisor(value: usize) -> [u32; 2] {
    let value = value as u64;
    [value as u32, (((value.next_power_of_two() - value) << 32) / value + 1) as u32]
}

/// The low word and the high word of `value`.
pub(crate) fn words(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl<'a> DispatchBuilder<'a> {
    /// Starts a dispatch of a skeleton. `own` are that skeleton's parameters, which follow the shared header.
    pub(super) fn new(
        launcher: &'a Launcher,
        spec: KernelSpec,
        roles: Roles<'a>,
        own: &[&[u32]],
    ) -> Self {
        let mut builder = Self::bare(launcher, spec, roles);
        // `dispatch` fills in the first three: the first workgroup, the tasks and the rounds.
        builder.params.extend_from_slice(&[0, 0, 0, roles.columns() as u32]);
        builder.params.extend_from_slice(&divisor(roles.quads()));
        for params in own {
            builder.params.extend_from_slice(params);
        }
        let constants = [
            ("VKA_OUTER_AT", builder.push_divisors(roles.outer)),
            ("VKA_LINE_AT", builder.push_divisors(roles.lines)),
            ("VKA_RAGGED", u32::from(!roles.columns().is_multiple_of(4))),
        ];
        builder.spec.constants.extend_from_slice(&constants);
        builder.take_roles(roles);
        builder
    }

    /// Starts a dispatch with no parameters, for a linked kernel, which has a header of its own.
    pub(super) fn bare(launcher: &'a Launcher, spec: KernelSpec, roles: Roles<'a>) -> Self {
        Self {
            launcher,
            roles,
            spec,
            bindings: Bindings::new(),
            params: Params::new(),
            bytes_moved: 0,
            holds_rows: false,
            holds_quads: false,
            is_in_step: false,
            reads_rows: false,
            scalar_loads: false,
            reads_all_lines: false,
            may_prefetch: true,
        }
    }

    /// Has the inputs that are added later loaded as `walk` says. In bands, a task then takes a span of quads.
    pub(super) fn load_as(&mut self, walk: Walk) {
        self.scalar_loads = walk.scalar_loads;
        // A walk in streams already waits for many cache lines at once.
        self.may_prefetch = walk.direction != Direction::Streams;
        if walk.direction.has_spans() {
            // These two are `VKA_QUADS` in `walk.glsl`.
            self.params[4..6].copy_from_slice(&divisor(walk.spans_of(self.roles.quads())));
            self.spec.constants.push(("VKA_SPAN", walk.span_for(self.roles.quads())));
        }
    }

    /// Adds the divisors that take an index apart into coordinates on `axes`. Returns where they start.
    pub(super) fn push_divisors(&mut self, axes: &[Axis]) -> u32 {
        let start = self.params.len() as u32;
        // The slowest axis takes what is left, so it needs no divisor.
        for axis in &axes[..axes.len().saturating_sub(1)] {
            self.params.extend_from_slice(&divisor(axis.extent));
        }
        start
    }

    fn take_roles(&mut self, roles: Roles<'a>) {
        self.roles = roles;
        self.spec.operands.outer_rank = roles.outer.len() as u32;
        self.spec.operands.line_rank = roles.lines.len() as u32;
    }

    /// Starts a slot of a linked kernel, whose operands come next. The kept axes of `space` number its lines,
    /// and the reduced axes are those of its index.
    ///
    /// Returns where the slot's record starts, and how it is loaded: as `wanted`, if its axes allow that.
    pub(super) fn begin_slot(&mut self, space: &'a Space, wanted: Loads) -> (u32, Loads) {
        let (outer, axes) = space.parts();
        let (loads, column, lines) = match (wanted, axes) {
            (Loads::Quads, [column]) => (wanted, Some(column), &[][..]),
            (Loads::Rows, [column, rows @ ..]) => (wanted, Some(column), rows),
            _ => (Loads::Elements, None, axes),
        };
        self.params.extend((loads == Loads::Rows).then(|| count(lines) as u32));
        let record = self.params.len() as u32;
        self.params.push(column.map_or(count(lines), |column| column.extent) as u32);
        self.take_roles(Roles { space, outer, lines, column });
        self.push_divisors(lines);
        self.reads_rows = loads == Loads::Rows && !lines.is_empty();
        // A kernel that takes rows reads them many times, as a product does. One with `spec.steps` is a chain of maps, which visits each row once.
        self.may_prefetch = loads == Loads::Quads || !self.spec.steps.is_empty();
        (record, loads)
    }

    /// Starts a slot of a kernel over a grid, whose operands come next. The kept axes of `space` number its batches, and the
    /// reduced axes are the grid's. The kernel reads it as `dtype`. Returns where the slot's record starts.
    pub(super) fn begin_grid_slot(
        &mut self,
        space: &'a Space,
        border: Padding,
        dtype: DType,
    ) -> u32 {
        let ((outer, lines), record) = (space.parts(), self.params.len() as u32);
        self.params.extend(lines.iter().map(|axis| axis.extent as u32));
        if let Padding::Constant(value) = border {
            self.params.extend(words(value.to_bits(dtype)));
        }
        self.take_roles(Roles { space, outer, lines, column: None });
        record
    }

    /// Binds a skeleton's scratch. Call this before adding any operand, as scratch has binding 0.
    pub(super) fn bind_states(&mut self, scratch: &Operand, states: States) -> Result<()> {
        let (binding, _) = scratch.bind(scratch.layout.span(), 1, states != States::Read)?;
        self.bytes_moved += binding.size;
        self.bindings.push(binding);
        self.spec.states = states;
        Ok(())
    }

    /// Appends the commands that run a skeleton's `tasks`, which take `work` simple operations in all. That is
    /// several dispatches if the device allows too few workgroups in one.
    pub(super) fn dispatch(
        mut self,
        tasks: Tasks,
        work: u64,
        commands: &mut Commands,
    ) -> Result<()> {
        let rounds = tasks.rounds.min(tasks.count.div_ceil(tasks.per_round));
        (self.params[1], self.params[2]) = (tasks.count as u32, rounds as u32);
        let mut groups = tasks.count.div_ceil(tasks.per_round * rounds) as u32;
        // Dispatches of even size, so that the last does not leave the device idle.
        let max_groups =
            groups.div_ceil(groups.div_ceil(self.launcher.capabilities().max_groups()).max(1));
        let invocations = u64::from(groups) * u64::from(self.spec.invocations());
        // The work and the bytes are all counted with the last dispatch.
        let bytes_moved = std::mem::take(&mut self.bytes_moved);
        let mut dispatch = self.finish(max_groups, 0)?;
        tracing::trace!(work, invocations, "planned a dispatch");
        while groups > max_groups {
            commands.push(Command::Dispatch(dispatch.clone()));
            dispatch.params[0] += max_groups;
            groups -= max_groups;
        }
        (dispatch.groups, dispatch.work) = (Groups::along_x(groups), work);
        dispatch.bytes_moved = bytes_moved;
        commands.push(Command::Dispatch(dispatch));
        Ok(())
    }

    /// The finished dispatch of `groups` workgroups, whose pipeline is built if the launcher has none for it.
    pub(super) fn finish(mut self, groups: u32, work: u64) -> Result<Dispatch> {
        let dispatch = self.launcher.dispatch(&mut self.spec, self.bindings, self.params)?;
        Ok(Dispatch {
            groups: Groups::along_x(groups),
            work,
            bytes_moved: self.bytes_moved,
            ..dispatch
        })
    }

    /// Binds the `span` of an operand's buffer, of which the kernel touches `elements`. Returns the element at
    /// which the binding starts, which alignment may put before the span.
    fn bind(
        &mut self,
        operand: &Operand,
        span: Range<usize>,
        elements: usize,
        written: bool,
    ) -> Result<usize> {
        self.bytes_moved += (elements.min(span.len()) * operand.dtype.size()) as u64;
        let alignment = self.launcher.capabilities().binding_alignment();
        let (binding, start) = operand.bind(span, alignment, written)?;
        self.bindings.push(binding);
        Ok(start)
    }

    /// Adds the record of the operand at `position`: its `offset`, its column stride, and its strides along `axes`.
    fn push_record(&mut self, position: usize, offset: usize, axes: &[&[Axis]]) {
        self.params.extend_from_slice(&[offset as u32, self.roles.column_stride(position) as u32]);
        for axis in axes.iter().copied().flatten() {
            self.params.push(axis.strides[position] as u32);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::divisor;

    #[test]
    fn multiplying_divides_every_31_bit_number() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..100_000 {
            let value = (rng.u32(1..1 << 31) >> rng.u32(..31)).max(1);
            let magic = u64::from(divisor(value as usize)[1]);
            let multiple = rng.u32(value..1 << 31) / value * value;
            for n in [0, multiple - 1, multiple, i32::MAX as u32] {
                let sum = ((u64::from(n) * magic) >> 32) as u32 + n;
                assert_eq!(sum >> value.next_power_of_two().ilog2(), n / value);
            }
        }
    }
}
