//! Builds one dispatch of a skeleton or a linked kernel: the spec of its code, its bindings and its parameters.
//!
//! The parameters are 32-bit words. A skeleton's start with the header that `walk.glsl` reads. Then each operand
//! has a **record**: its offset and its strides, which `cursor.glsl` reads.

use super::launcher::Bindings;
use super::quad_reads::quad_reads;
use super::roles::Roles;
use super::{Commands, Epilogue, Input, Launcher, Operand, Storage, Walk};
use crate::device::{Command, Dispatch, Groups, Params};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::layout::{Axis, Padding, Space, count};
use crate::link::{
    Access, Elements, KernelSpec, Loads, OperandKind, Output, Reading, Root, States, Store,
};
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
    /// Whether all invocations take the same lines together. An operand that does not move along the lines is then read once, and one that does
    /// not move along the outer axes is read once for them all.
    pub(super) is_in_step: bool,
    /// Whether the slot that is being added has several rows.
    reads_rows: bool,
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
pub(super) fn words(value: u64) -> [u32; 2] {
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
            is_in_step: false,
            reads_rows: false,
            scalar_loads: false,
            reads_all_lines: false,
        }
    }

    /// Has the inputs that are added later loaded as `walk` says. In bands, a task then takes a span of quads.
    pub(super) fn load_as(&mut self, walk: Walk) {
        self.scalar_loads = walk.scalar_loads;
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

    /// Has the kernel compute the `roots` of `input`, whose operands are those of the space from `first` on.
    pub(super) fn read(&mut self, first: usize, input: &Input, roots: &[Root]) -> Result<()> {
        for (position, operand) in (first..).zip(&input.operands) {
            let reading = match self.as_lane(first, input, position) {
                Some(kind) => Reading {
                    kind,
                    dtype: operand.dtype,
                    record: 0,
                    is_held: false,
                    known_strides: None,
                    image: None,
                },
                None => self.input(operand, position)?,
            };
            self.spec.operands.inputs.push(reading);
        }
        let quad_reads = if self.scalar_loads {
            Default::default()
        } else {
            quad_reads(input, self.roles, first)
        };
        self.spec.operands.elements =
            Elements { program: input.program.clone(), roots: roots.into(), quad_reads };
        Ok(())
    }

    /// The lane of another operand of `input` that has the values of the one at `position`, if that is a column of the other, and a row is a single
    /// quad. The length of a short vector is computed from such columns.
    fn as_lane(&self, first: usize, input: &Input, position: usize) -> Option<OperandKind> {
        let (roles, own) = (self.roles, &input.operands[position - first]);
        if !(2..=4).contains(&roles.columns())
            || !matches!(own.storage, Storage::Buffer(_) | Storage::Index)
            || roles.column_stride(position) != 0
        {
            return None;
        }
        let lane_of = |(at, other): (usize, &Operand)| {
            let moves_alike = roles
                .outer
                .iter()
                .chain(roles.lines)
                .all(|axis| axis.strides[at] == axis.strides[position]);
            let (offsets, stride) = (&roles.space.offsets, roles.column_stride(at));
            let lane = (0..roles.columns()).find(|&lane| {
                offsets[at].wrapping_add_signed(lane as isize * stride) == offsets[position]
            })?;
            let is_row = other.has_same_source(own) && stride != 0;
            (is_row && moves_alike)
                .then_some(OperandKind::Lane { of: (at - first) as u32, lane: lane as u32 })
        };
        (first..).zip(&input.operands).find_map(lane_of)
    }

    /// Binds `operand`, which is at `position` in the space, and adds its record. Returns how it is to be loaded.
    pub(super) fn input(&mut self, operand: &Operand, position: usize) -> Result<Reading> {
        let image = self.begin_image(operand);
        let (record, dtype, roles) = (self.params.len() as u32, operand.dtype, self.roles);
        let (span, offset) = (roles.space.span(position), roles.space.offsets[position]);
        let moves = |axis: &Axis| axis.strides[position] != 0;
        let access = match roles.column_stride(position) {
            0 if roles.lines.iter().any(moves) => Access::Splat,
            0 => Access::Fixed,
            _ => Access::Gather,
        };
        let is_shared =
            self.is_in_step && operand.is_array() && !roles.moves(roles.outer, position);
        let kind = match operand.storage {
            Storage::Number(value) => {
                self.params
                    .extend_from_slice(&words(value.to_bits(dtype))[..dtype.size().div_ceil(4)]);
                OperandKind::Number
            }
            Storage::RowResult(result) => OperandKind::RowResult(result),
            Storage::Faults(_) => {
                self.bind(operand, 0..1, 0, true)?;
                OperandKind::Faults { is_ragged: !roles.columns().is_multiple_of(4) }
            }
            Storage::Table(_, ref entries) => {
                // A few look-ups do not read all of a large table.
                let read = entries.len().min(count(&roles.space.axes));
                let start = self.bind(operand, entries.span(), read, false)?;
                let size = self.bindings[self.bindings.len() - 1].size;
                let limit = self.launcher.capabilities().max_binding_range();
                Error::check_limit("a table's size in bytes", size.into(), limit)?;
                self.params
                    .extend([(entries.offset() - start) as u32, entries.strides()[0] as u32]);
                self.params.push(entries.len().min(u32::MAX as usize) as u32);
                OperandKind::Table
            }
            Storage::Index | Storage::QuadIndex => {
                self.push_record(position, offset - span.start, &[roles.outer, roles.lines]);
                self.params.extend(words(span.start as u64));
                match operand.storage {
                    Storage::Index
                        if roles.column_stride(position) == 1
                            && roles.columns().is_multiple_of(4) =>
                    {
                        OperandKind::Index(Access::Vector)
                    }
                    Storage::Index => OperandKind::Index(access),
                    _ if roles.is_vector(position, offset) => {
                        OperandKind::QuadIndex(Access::Vector)
                    }
                    _ => OperandKind::QuadIndex(access),
                }
            }
            _ => {
                let whole_quads = !self.scalar_loads
                    && !is_shared
                    && operand.has_room_for(span.end.next_multiple_of(4));
                let offset = offset - self.bind(operand, span, roles.distinct(position), false)?;
                self.push_record(
                    position,
                    offset,
                    &[if is_shared { &[] } else { roles.outer }, roles.lines],
                );
                let wider = whole_quads.then(|| self.wider_access(position, offset, dtype));
                // One fetch from an image gives a quad only if that quad is a pixel.
                let suits = |&wider: &Access| {
                    image.is_none_or(|image| wider == Access::Vector && image.texel.channels == 4)
                };
                OperandKind::Buffer(wider.flatten().filter(suits).unwrap_or(access))
            }
        };
        let repeats = (self.holds_rows && roles.lines.first().is_some_and(|axis| !moves(axis)))
            || ((self.reads_rows || self.is_in_step) && !roles.lines.iter().any(moves));
        let is_held = repeats && kind.can_be_held();
        let strides = [roles.column, roles.lines.first()]
            .map(|axis| axis.map_or(0, |axis| axis.strides[position]));
        let shared = is_shared.then(|| {
            strides.map(|stride| if (1..=4).contains(&stride) { stride as u8 } else { 0 })
        });
        let is_dense_table = kind == OperandKind::Table && operand.footprint().strides() == [1];
        let known_strides = shared.or(is_dense_table.then_some([1, 0]));
        Ok(Reading { kind, dtype, record, is_held, known_strides, image })
    }

    /// A way to read a quad of an operand with fewer loads than one for each element, if its layout allows one.
    fn wider_access(&self, position: usize, offset: usize, dtype: DType) -> Option<Access> {
        if self.roles.is_vector(position, offset) {
            Some(Access::Vector)
        } else if self.roles.column_stride(position) == 1 {
            (dtype.size() < 8).then_some(Access::Shifted)
        } else {
            let lines = self.roles.interleaved_lines(position, offset);
            lines.filter(|_| self.reads_all_lines && dtype.size() == 4).map(Access::Interleaved)
        }
    }

    /// Has the kernel store quads of dtype `result` in `output`. That is at `position` in the space, and moves
    /// along `axes` and the columns.
    pub(super) fn write(
        &mut self,
        (output, position): (&Operand, usize),
        axes: &[Axis],
        result: DType,
        planes: Planes,
    ) -> Result<()> {
        let image = self.begin_image(output);
        let (record, space) = (self.params.len() as u32, self.roles.space);
        let strides = space.axes.iter().map(|axis| (axis.extent, axis.strides[position]));
        let span = crate::layout::span(space.offsets[position], strides.chain([planes]));
        let (results, result_stride) = planes;
        let elements = self.roles.distinct(position) * results;
        let rank = axes.len() as u32;
        let store = if results == 1 { Store::Scatter(rank) } else { Store::Put };
        let offset = space.offsets[position]
            - self.bind_output((output, position), span, elements, store)?;
        self.push_record(position, offset, &[axes]);
        self.params.push(result_stride as u32);
        let is_vector = results == 1 && self.roles.is_vector(position, offset);
        let store = if is_vector { Store::Vector(rank) } else { Store::Scatter(rank) };
        self.spec.operands.outputs.push(Output {
            result,
            dtype: output.dtype,
            store,
            record,
            image,
        });
        Ok(())
    }

    /// [`Self::write`] for an `epilogue` of this many `results`, whose [operands](Epilogue::operands) are those of the space from `first` on.
    pub(super) fn write_through(
        &mut self,
        (epilogue, first): (&Epilogue, usize),
        axes: &'a [Axis],
        results: u32,
    ) -> Result<()> {
        let (roles, own) = (self.roles, std::mem::take(&mut self.spec.operands));
        self.take_roles(Roles { outer: axes, lines: &[], ..roles });
        let roots = epilogue.roots.iter().zip(&epilogue.outputs);
        let roots = Vec::from_iter(roots.map(|(&node, output)| Root { node, dtype: output.dtype }));
        self.read(first, &epilogue.input, &roots)?;
        self.roles = roles;
        for (output, position) in
            epilogue.outputs.iter().zip(first + epilogue.input.operands.len()..)
        {
            self.write((output, position), axes, output.dtype, ONE_RESULT)?;
        }
        let inner = std::mem::replace(&mut self.spec.operands, own);
        self.spec.operands.epilogue = Some(Box::new((inner, results)));
        Ok(())
    }

    /// Has a linked kernel store single values of dtype `result` in `output`, the last operand of its slot.
    pub(super) fn write_slot(
        &mut self,
        output: &Operand,
        result: DType,
        store: Store,
    ) -> Result<()> {
        let image = self.begin_image(output);
        let (record, roles) = (self.params.len() as u32, self.roles);
        let at = self.spec.operands.inputs.len();
        let start =
            self.bind_output((output, at), roles.space.span(at), roles.distinct(at), store)?;
        self.push_record(at, roles.space.offsets[at] - start, &[roles.outer, roles.lines]);
        self.spec.operands.outputs.push(Output {
            result,
            dtype: output.dtype,
            store,
            record,
            image,
        });
        self.spec.aliased |= store.is_readable();
        Ok(())
    }

    /// Has the kernel store values of dtype `result` in a vector, or a single element, that is no operand of the
    /// space. The kernel gives the index of each value as its column.
    pub(super) fn write_anywhere(&mut self, output: &Operand, result: DType) -> Result<()> {
        let (record, layout, store) =
            (self.params.len() as u32, output.layout(), Store::Scatter(0));
        let offset = layout.offset() - self.bind(output, layout.span(), layout.len(), true)?;
        self.params.extend([offset as u32, layout.broadcast_stride(0, 1) as u32, 0]);
        self.spec.operands.outputs.push(Output {
            result,
            dtype: output.dtype,
            store,
            record,
            image: None,
        });
        Ok(())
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
        (dispatch.groups, dispatch.work) = (Groups::Count(groups), work);
        dispatch.bytes_moved = bytes_moved;
        commands.push(Command::Dispatch(dispatch));
        Ok(())
    }

    /// The finished dispatch of `groups` workgroups, whose pipeline is built if the launcher has none for it.
    pub(super) fn finish(mut self, groups: u32, work: u64) -> Result<Dispatch> {
        let dispatch = self.launcher.dispatch(&mut self.spec, self.bindings, self.params)?;
        Ok(Dispatch {
            groups: Groups::Count(groups),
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

    /// [`Self::bind`] for an output at a position in the space, which may be an image that takes this kind of `store`.
    fn bind_output(
        &mut self,
        output: (&Operand, usize),
        span: Range<usize>,
        elements: usize,
        store: Store,
    ) -> Result<usize> {
        if !output.0.is_image() {
            return self.bind(output.0, span, elements, true);
        }
        self.bytes_moved += (elements * output.0.dtype.size()) as u64;
        self.bind_stored_image(output, store).map(|()| 0)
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
