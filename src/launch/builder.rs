//! Builds one dispatch of a skeleton or a linked kernel: its spec, its bindings and its parameters, in the
//! format that `walk.glsl` and `cursor.glsl` read.

use super::{Commands, Input, Launcher, Operand, Storage, Walk};
use crate::device::{Binding, Command, Dispatch, Groups, Image, MAX_PARAMS, PUSHED_PARAMS, Params};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::layout::{Axis, Space};
use crate::link::{
    Access, Elements, KernelSpec, Loads, OperandKind, Output, Reading, Root, SlotSpec, States,
    Store,
};
use smallvec::SmallVec;

/// The parts that the axes of a space play in a skeleton.
#[derive(Clone, Copy)]
pub(super) struct Roles<'a> {
    pub(super) space: &'a Space,
    pub(super) outer: &'a [Axis],
    pub(super) lines: &'a [Axis],
    pub(super) column: Option<&'a Axis>,
}

pub(super) struct DispatchBuilder<'a> {
    launcher: &'a Launcher,
    roles: Roles<'a>,
    pub(super) spec: KernelSpec,
    pub(super) bindings: SmallVec<[Binding; 3]>,
    params: Params,
    pub(super) bytes_moved: u64,
    pub(super) scalar_loads: bool,
    /// Whether an invocation reads all the lines of a quad in one block.
    pub(super) reads_all_lines: bool,
    /// Whether an operand that repeats along the first line axis is read once for many lines.
    pub(super) holds_rows: bool,
    /// Whether the slot that is being added has several rows.
    reads_rows: bool,
}

impl Roles<'_> {
    pub(super) fn columns(&self) -> usize {
        self.column.map_or(1, |axis| axis.extent)
    }

    pub(super) fn quads(&self) -> usize {
        self.columns().div_ceil(4)
    }

    /// The operand's elements, without those that broadcasting repeats.
    fn distinct(&self, operand: usize) -> usize {
        let moving = self.space.axes.iter().filter(|axis| axis.strides[operand] != 0);
        moving.map(|axis| axis.extent).product()
    }

    fn column_stride(&self, operand: usize) -> isize {
        self.column.map_or(0, |axis| axis.strides[operand])
    }

    /// Whether each of the operand's quads is contiguous and aligned.
    fn is_vector(&self, operand: usize, offset: usize) -> bool {
        self.column_stride(operand) == 1
            && offset.is_multiple_of(4)
            && keep_alignment(self.outer, operand)
            && keep_alignment(self.lines, operand)
    }

    /// The number of lines, if they are few and fill the gaps between aligned columns.
    fn interleaved_lines(&self, operand: usize, offset: usize) -> Option<u8> {
        let [Axis { extent: lines @ 2..=4, strides, .. }] = self.lines else { return None };
        let fill = strides[operand] == 1 && self.column_stride(operand) == *lines as isize;
        (fill && offset.is_multiple_of(4) && keep_alignment(self.outer, operand))
            .then_some(*lines as u8)
    }
}

fn keep_alignment(axes: &[Axis], operand: usize) -> bool {
    axes.iter().all(|axis| axis.extent == 1 || axis.strides[operand] % 4 == 0)
}

/// The number of points that `axes` span.
pub(super) fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.extent).product()
}

/// A divisor, and the multiplier that divides by it.
pub(super) fn divisor(value: usize) -> [u32; 2] {
    let value = value as u64;
    [value as u32, (((value.next_power_of_two() - value) << 32) / value + 1) as u32]
}

/// What comes before an image's record: its width, and the multiplier and the shift that divide by it.
fn image_width(width: usize) -> [u32; 3] {
    let [width, multiplier] = divisor(width);
    [width, multiplier, width.next_power_of_two().ilog2()]
}

impl<'a> DispatchBuilder<'a> {
    /// For a skeleton. `own` are its own parameters, after those that all skeletons share.
    pub(super) fn new(
        launcher: &'a Launcher,
        spec: KernelSpec,
        roles: Roles<'a>,
        own: &[&[u32]],
    ) -> Self {
        let mut builder = Self::bare(launcher, spec, roles);
        // `dispatch` fills in the first three.
        builder.push_params(&[0, 0, 0, roles.columns() as u32]);
        builder.push_params(&divisor(roles.quads()));
        own.iter().for_each(|params| builder.push_params(params));
        let (outer_at, line_at) =
            (builder.push_divisors(roles.outer), builder.push_divisors(roles.lines));
        builder.spec.constants.extend_from_slice(&[
            ("VKA_OUTER_AT", outer_at),
            ("VKA_LINE_AT", line_at),
            ("VKA_RAGGED", u32::from(!roles.columns().is_multiple_of(4))),
        ]);
        builder.take_roles(roles);
        builder
    }

    /// With no parameters yet.
    pub(super) fn bare(launcher: &'a Launcher, spec: KernelSpec, roles: Roles<'a>) -> Self {
        let (bindings, params) = Default::default();
        Self {
            launcher,
            roles,
            spec,
            bindings,
            params,
            bytes_moved: 0,
            holds_rows: false,
            reads_rows: false,
            scalar_loads: false,
            reads_all_lines: false,
        }
    }

    /// Has a task take a span of quads, in place of one.
    pub(super) fn take_spans(&mut self, walk: Walk) {
        self.params[4..6].copy_from_slice(&divisor(walk.spans_of(self.roles.quads())));
        self.spec.constants.push(("VKA_SPAN", walk.span_for(self.roles.quads())));
    }

    pub(super) fn push_params(&mut self, params: &[u32]) {
        self.params.extend_from_slice(params);
    }

    /// Adds what takes an index apart into coordinates on `axes`, and says where that starts.
    pub(super) fn push_divisors(&mut self, axes: &[Axis]) -> u32 {
        let start = self.params.len() as u32;
        // The slowest axis takes what is left, so it needs no divisor.
        for axis in &axes[..axes.len().saturating_sub(1)] {
            self.push_params(&divisor(axis.extent));
        }
        start
    }

    fn take_roles(&mut self, roles: Roles<'a>) {
        self.roles = roles;
        self.spec.operands.outer_rank = roles.outer.len() as u32;
        self.spec.operands.line_rank = roles.lines.len() as u32;
    }

    /// Makes the operands that `fill` reads or writes a slot of a linked kernel. The kept axes of
    /// `space` number its lines, and the reduced ones are those of its index.
    pub(super) fn add_slot(
        &mut self,
        number: u32,
        space: &'a Space,
        (outer_divisors, wanted): (u32, Loads),
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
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
        fill(self)?;
        let operands = std::mem::take(&mut self.spec.operands);
        self.spec.slots.push(SlotSpec { number, record, outer_divisors, loads, operands });
        Ok(())
    }

    /// Gives the kernel the elements of `input` as `dtype`. Its operands are the space's first.
    pub(super) fn read(&mut self, input: &Input, dtype: DType) -> Result<()> {
        self.read_from(0, input, dtype)
    }

    /// The same for operands that start at `first` in the space.
    pub(super) fn read_from(&mut self, first: usize, input: &Input, dtype: DType) -> Result<()> {
        self.read_roots(first, input, [Root::last_of(&input.program, dtype)].into_iter().collect())
    }

    /// The same for any nodes of its program.
    pub(super) fn read_roots(
        &mut self,
        first: usize,
        input: &Input,
        roots: SmallVec<[Root; 2]>,
    ) -> Result<()> {
        for (position, operand) in (first..).zip(&input.operands) {
            let input = self.input(operand, position)?;
            self.spec.operands.inputs.push(input);
        }
        self.spec.operands.elements = Elements { program: input.program.clone(), roots };
        Ok(())
    }

    /// Writes the record of the operand at `position` in the space.
    pub(super) fn input(&mut self, operand: &Operand, position: usize) -> Result<Reading> {
        let image = operand.image();
        self.params.extend(image.into_iter().flat_map(|image| image_width(image.shape()[1])));
        let (record, dtype, roles) = (self.params.len() as u32, operand.dtype, self.roles);
        let (span, offset) = (roles.space.span(position), roles.space.offsets[position]);
        let moves = |axis: &Axis| axis.strides[position] != 0;
        let access = match roles.column_stride(position) {
            0 if roles.lines.iter().any(moves) => Access::Splat,
            0 => Access::Fixed,
            _ => Access::Gather,
        };
        let kind = match operand.storage {
            Storage::Number(value) => {
                let bits = value.to_bits(dtype);
                self.params.extend(words(bits).into_iter().take(dtype.size().div_ceil(4)));
                OperandKind::Number
            }
            Storage::RowResult(result) => OperandKind::RowResult(result),
            Storage::Faults(_) => {
                self.bind(operand, 0..1, 0, true)?;
                OperandKind::Faults { is_ragged: !roles.columns().is_multiple_of(4) }
            }
            Storage::Table(_, ref entries) => {
                let offset =
                    entries.offset() - self.bind(operand, entries.span(), entries.len(), false)?;
                let (size, limit) = (
                    self.bindings[self.bindings.len() - 1].size,
                    self.launcher.capabilities().max_binding_range(),
                );
                Error::check_limit("a table's size in bytes", size.into(), limit)?;
                self.params.extend([
                    offset as u32,
                    entries.strides()[0] as u32,
                    entries.len().min(u32::MAX as usize) as u32,
                ]);
                OperandKind::Table
            }
            Storage::Index | Storage::QuadIndex => {
                self.cursor(position, offset - span.start, &[roles.outer, roles.lines]);
                self.params.extend(words(span.start as u64));
                match operand.storage {
                    Storage::Index => OperandKind::Index(access),
                    _ if roles.is_vector(position, offset) => {
                        OperandKind::QuadIndex(Access::Vector)
                    }
                    _ => OperandKind::QuadIndex(access),
                }
            }
            _ => {
                let whole_quads =
                    !self.scalar_loads && operand.has_room_for(span.end.next_multiple_of(4));
                let offset = offset - self.bind(operand, span, roles.distinct(position), false)?;
                self.cursor(position, offset, &[roles.outer, roles.lines]);
                let wider = whole_quads.then(|| self.wider_access(position, offset, dtype));
                // One fetch gives a quad only if that is a pixel.
                let suits = |&wider: &Access| {
                    image.is_none_or(|image| wider == Access::Vector && image.texel().channels == 4)
                };
                OperandKind::Buffer(wider.flatten().filter(suits).unwrap_or(access))
            }
        };
        let repeats = (self.holds_rows && roles.lines.first().is_some_and(|axis| !moves(axis)))
            || (self.reads_rows && !roles.lines.iter().any(moves));
        let is_held =
            repeats && matches!(kind, OperandKind::Buffer(access) if access != Access::Fixed);
        Ok(Reading { kind, dtype, record, is_held, texel: image.map(Image::texel) })
    }

    /// A way to read a quad with fewer loads than one for each element.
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

    /// Stores values of dtype `result` in the operand at `position`, which moves along `axes` and
    /// the columns. Each output has `results` values, `plane` apart.
    pub(super) fn write(
        &mut self,
        (output, position): (&Operand, usize),
        axes: &[Axis],
        result: DType,
        (results, plane): (usize, isize),
    ) -> Result<()> {
        let (record, space) = (self.params.len() as u32, self.roles.space);
        let strides = space.axes.iter().map(|axis| (axis.extent, axis.strides[position]));
        let span = crate::layout::span(space.offsets[position], strides.chain([(results, plane)]));
        let elements = self.roles.distinct(position) * results;
        let offset = space.offsets[position] - self.bind(output, span, elements, true)?;
        self.cursor(position, offset, &[axes]);
        self.params.push(plane as u32);
        let (vector, rank) =
            (results == 1 && self.roles.is_vector(position, offset), axes.len() as u32);
        let store = if vector { Store::Vector(rank) } else { Store::Scatter(rank) };
        let (operands, output) =
            (&mut self.spec.operands, Output { result, dtype: output.dtype, store, record });
        if operands.output.is_none() {
            operands.output = Some(output)
        } else {
            operands.later_outputs.push(output)
        }
        Ok(())
    }

    /// Stores values of dtype `result` in the space's first operand, an element at a time.
    pub(super) fn write_elements(
        &mut self,
        output: &Operand,
        result: DType,
        store: Store,
    ) -> Result<()> {
        let (record, roles) = (self.params.len() as u32, self.roles);
        let first = self.bind(output, roles.space.span(0), roles.distinct(0), true)?;
        let offset = roles.space.offsets[0] - first;
        self.cursor(0, offset, &[roles.outer, roles.lines]);
        self.spec.operands.output = Some(Output { result, dtype: output.dtype, store, record });
        self.spec.aliased |= store.is_readable();
        Ok(())
    }

    /// Stores values of dtype `result` in a vector, or in one element, that is no part of the space. The
    /// kernel gives each its column.
    pub(super) fn write_anywhere(&mut self, output: &Operand, result: DType) -> Result<()> {
        let (record, layout) = (self.params.len() as u32, output.layout());
        let offset = layout.offset() - self.bind(output, layout.span(), layout.len(), true)?;
        self.push_params(&[offset as u32, layout.broadcast_stride(0, 1) as u32, 0]);
        self.spec.operands.output =
            Some(Output { result, dtype: output.dtype, store: Store::Scatter(0), record });
        Ok(())
    }

    /// Binds a skeleton's scratch, which comes before its operands.
    pub(super) fn bind_states(&mut self, scratch: &Operand, states: States) -> Result<()> {
        let (binding, _) = scratch.bind(scratch.layout.span(), 1, states != States::Read)?;
        self.bytes_moved += binding.size;
        self.bindings.push(binding);
        self.spec.states = states;
        Ok(())
    }

    /// Runs `tasks` tasks of a skeleton, of which a workgroup takes `per_round` in each of `rounds`
    /// rounds.
    pub(super) fn dispatch(
        mut self,
        (tasks, per_round, rounds): (usize, usize, usize),
        work: u64,
        commands: &mut Commands,
    ) -> Result<()> {
        let rounds = rounds.min(tasks.div_ceil(per_round));
        (self.params[1], self.params[2]) = (tasks as u32, rounds as u32);
        let max_groups = self.launcher.capabilities().max_groups();
        let mut groups = tasks.div_ceil(per_round * rounds) as u32;
        let invocations = u64::from(groups) * u64::from(self.spec.group);
        let bytes_moved = std::mem::take(&mut self.bytes_moved);
        let mut dispatch = self.finish(Groups::Count(max_groups), 0)?;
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

    pub(super) fn finish(mut self, groups: Groups, work: u64) -> Result<Dispatch> {
        let max_bindings = self.launcher.capabilities().max_bindings();
        Error::check_limit("a number of parameters", self.params.len() as u128, MAX_PARAMS as u64)?;
        Error::check_limit(
            "a number of bindings",
            self.bindings.len() as u128,
            max_bindings.into(),
        )?;
        self.spec.aliased |= is_aliased(&self.bindings);
        self.spec.spills_params = self.params.len() > PUSHED_PARAMS;
        let pipeline = self.launcher.pipeline(&self.spec, &self.bindings)?;
        Ok(Dispatch {
            pipeline,
            bindings: self.bindings,
            params: self.params,
            groups,
            work,
            bytes_moved: self.bytes_moved,
            label: None,
        })
    }

    fn bind(
        &mut self,
        operand: &Operand,
        span: std::ops::Range<usize>,
        elements: usize,
        written: bool,
    ) -> Result<usize> {
        self.bytes_moved += (elements.min(span.len()) * operand.dtype.size()) as u64;
        let alignment = self.launcher.capabilities().binding_alignment();
        let (binding, first) = operand.bind(span, alignment, written)?;
        self.bindings.push(binding);
        Ok(first)
    }

    fn cursor(&mut self, position: usize, offset: usize, axes: &[&[Axis]]) {
        self.params.extend_from_slice(&[offset as u32, self.roles.column_stride(position) as u32]);
        for axis in axes.iter().copied().flatten() {
            self.params.push(axis.strides[position] as u32);
        }
    }
}

/// Whether a buffer that is written is bound a second time.
pub(super) fn is_aliased(bindings: &[Binding]) -> bool {
    let uses = |handle| bindings.iter().filter(|binding| binding.buffer.handle() == handle).count();
    bindings.iter().any(|binding| binding.written && uses(binding.buffer.handle()) > 1)
}

pub(super) fn words(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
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
