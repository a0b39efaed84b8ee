//! Builds one dispatch of a skeleton: its spec, its bindings and its parameters, in the
//! format that `walk.glsl` and `cursor.glsl` read.

use super::{Commands, Input, Launcher, Operand, Storage};
use crate::device::{Binding, Command, Dispatch, MAX_PARAMS, PUSHED_PARAMS, Params};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::layout::{Axis, Space};
use crate::link::{Access, KernelSpec, OperandKind, Output, Reading};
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
    pub(super) scalar_loads: bool,
    /// Whether an invocation reads all the lines of a quad in one block.
    pub(super) reads_all_lines: bool,
}

impl Roles<'_> {
    pub(super) fn columns(&self) -> usize {
        self.column.map_or(1, |axis| axis.extent)
    }

    pub(super) fn quads(&self) -> usize {
        self.columns().div_ceil(4)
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

impl<'a> DispatchBuilder<'a> {
    /// `own` are the skeleton's own parameters, after those that all skeletons share.
    pub(super) fn new(
        launcher: &'a Launcher,
        mut spec: KernelSpec,
        roles: Roles<'a>,
        own: &[u32],
    ) -> Self {
        // `dispatch` fills in the first three.
        let mut params = Params::from_slice(&[0, 0, 0, roles.columns() as u32]);
        params.extend_from_slice(&divisor(roles.quads()));
        params.extend_from_slice(own);
        for (name, axes) in [("VKA_OUTER_AT", roles.outer), ("VKA_LINE_AT", roles.lines)] {
            spec.constants.push((name, params.len() as u32));
            // The slowest axis takes what is left, so it needs no divisor.
            params.extend(
                axes[..axes.len().saturating_sub(1)].iter().flat_map(|axis| divisor(axis.extent)),
            );
        }
        spec.constants.push(("VKA_RAGGED", u32::from(!roles.columns().is_multiple_of(4))));
        (spec.outer_rank, spec.line_rank) = (roles.outer.len() as u32, roles.lines.len() as u32);
        Self {
            launcher,
            roles,
            spec,
            bindings: SmallVec::new(),
            params,
            scalar_loads: false,
            reads_all_lines: false,
        }
    }

    /// Gives the skeleton the elements of `input` as `dtype`. Its operands are the space's first.
    pub(super) fn read(&mut self, input: &Input, dtype: DType) -> Result<()> {
        self.read_from(0, input, dtype)
    }

    /// The same for operands that start at `first` in the space.
    pub(super) fn read_from(&mut self, first: usize, input: &Input, dtype: DType) -> Result<()> {
        for (position, operand) in (first..).zip(&input.operands) {
            let input = self.input(operand, position)?;
            self.spec.inputs.push(input);
        }
        self.spec.program = Some((input.program.clone(), dtype));
        Ok(())
    }

    /// Writes the record of the operand at `position` in the space.
    pub(super) fn input(&mut self, operand: &Operand, position: usize) -> Result<Reading> {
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
            Storage::Table(_, ref entries) => {
                let offset = entries.offset() - self.bind(operand, entries.span(), false)?;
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
            Storage::Index => {
                self.cursor(position, offset - span.start, &[roles.outer, roles.lines]);
                self.params.extend(words(span.start as u64));
                OperandKind::Index(access)
            }
            _ => {
                let whole_quads =
                    !self.scalar_loads && operand.has_room_for(span.end.next_multiple_of(4));
                let offset = offset - self.bind(operand, span, false)?;
                self.cursor(position, offset, &[roles.outer, roles.lines]);
                let wider = whole_quads.then(|| self.wider_access(position, offset, dtype));
                OperandKind::Buffer(wider.flatten().unwrap_or(access))
            }
        };
        Ok(Reading { kind, dtype, record })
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
        let offset = space.offsets[position] - self.bind(output, span, true)?;
        self.cursor(position, offset, &[axes]);
        self.params.push(plane as u32);
        let vector = results == 1 && self.roles.is_vector(position, offset);
        self.spec.output =
            Some(Output { result, dtype: output.dtype, vector, record, rank: axes.len() as u32 });
        Ok(())
    }

    /// Runs `tasks` tasks, of which a workgroup takes `per_round` in each of `rounds` rounds.
    pub(super) fn dispatch(
        mut self,
        (tasks, per_round, rounds): (usize, usize, usize),
        work: u64,
        commands: &mut Commands,
    ) -> Result<()> {
        let device = self.launcher.capabilities();
        Error::check_limit("a number of parameters", self.params.len() as u128, MAX_PARAMS as u64)?;
        Error::check_limit(
            "a number of bindings",
            self.bindings.len() as u128,
            device.max_bindings().into(),
        )?;
        self.spec.aliased = is_aliased(&self.bindings);
        self.spec.spills_params = self.params.len() > PUSHED_PARAMS;
        let pipeline = self.launcher.pipeline(&self.spec, self.bindings.len())?;
        let rounds = rounds.min(tasks.div_ceil(per_round));
        (self.params[1], self.params[2]) = (tasks as u32, rounds as u32);

        let groups = tasks.div_ceil(per_round * rounds) as u32;
        let mut dispatch = Dispatch {
            pipeline,
            bindings: self.bindings,
            params: self.params,
            groups,
            work,
            label: None,
        };
        while dispatch.groups > device.max_groups() {
            commands.push(Command::Dispatch(Dispatch {
                groups: device.max_groups(),
                work: 0,
                ..dispatch.clone()
            }));
            dispatch.params[0] += device.max_groups();
            dispatch.groups -= device.max_groups();
        }
        commands.push(Command::Dispatch(dispatch));
        Ok(())
    }

    fn bind(
        &mut self,
        operand: &Operand,
        span: std::ops::Range<usize>,
        written: bool,
    ) -> Result<usize> {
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
