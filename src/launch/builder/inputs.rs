//! Adds the inputs of a dispatch, and chooses how each is loaded.

use super::{DispatchBuilder, words};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::quad_reads::quad_reads;
use crate::launch::{Input, Operand, Storage};
use crate::layout::{Axis, count};
use crate::link::{Access, Elements, OperandKind, Reading, Root};
use std::ops::Range;

impl DispatchBuilder<'_> {
    /// Has the kernel compute the `roots` of `input`, whose operands are those of the space from `first` on.
    pub(in crate::launch) fn read(
        &mut self,
        first: usize,
        input: &Input,
        roots: &[Root],
    ) -> Result<()> {
        let quad_reads = if self.scalar_loads {
            Default::default()
        } else {
            quad_reads(input, self.roles, first)
        };
        self.stop_prefetching_if_busy(input, &quad_reads);
        for (position, operand) in (first..).zip(&input.operands) {
            let plain = |kind, record| Reading {
                kind,
                dtype: operand.dtype,
                record,
                is_held: false,
                known_strides: None,
                is_prefetched: false,
                image: None,
            };
            let reading =
                match (self.as_lane(first, input, position), self.as_field(first, input, position))
                {
                    (Some(kind), _) => plain(kind, 0),
                    (_, Some((_, 0))) => {
                        let width = self.roles.column_stride(position) as u8;
                        plain(
                            OperandKind::Buffer(Access::Structs(width)),
                            self.structs(operand, position)?,
                        )
                    }
                    (_, Some((of, field))) => plain(OperandKind::Field { of, field }, 0),
                    _ => self.input(operand, position)?,
                };
            let is_prefetched = self.prefetches_input((first, input), position, &reading);
            self.spec.operands.inputs.push(Reading { is_prefetched, ..reading });
        }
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

    /// If the operand at `position` is one of several fields of small structs that `input` reads, such as the coordinates of points: the operand of `input` that
    /// has the first of those fields, and how many words after that one it lies. Loading the structs whole then takes fewer loads than a field at a time.
    fn as_field(&self, first: usize, input: &Input, position: usize) -> Option<(u32, u32)> {
        let (space, own, width) = (
            self.roles.space,
            &input.operands[position - first],
            self.roles.column_stride(position),
        );
        let loads_each_quad = !(self.scalar_loads
            || self.holds_rows
            || self.holds_quads
            || self.reads_rows
            || self.is_in_step);
        if !(2..=4).contains(&width)
            || !loads_each_quad
            || own.dtype.size() != 4
            || own.is_image()
            || !matches!(own.storage, Storage::Buffer(_))
        {
            return None;
        }
        let alike = (first..)
            .zip(&input.operands)
            .filter(|&other| self.moves_alike(other, (position, own)))
            .map(|(at, _)| (space.offsets[at], at));
        let ((start, leader), width) = (alike.clone().min()?, width as usize);
        let (field, fields) = (
            space.offsets[position] - start,
            alike.filter(|&(offset, _)| offset < start + width).count(),
        );
        let span = self.span_of_structs(leader);
        let fits = own.has_room_for(span.end.next_multiple_of(4))
            && 8 * span.len() as u64 <= self.launcher.capabilities().max_binding_range();
        let is_distinct = field > 0 || position == leader;
        (fits && is_distinct && field < width && 2 * fields > width)
            .then_some(((leader - first) as u32, field as u32))
    }

    /// Whether two operands, each with its position in the space, read the same memory with the same strides.
    pub(super) fn moves_alike(&self, one: (usize, &Operand), other: (usize, &Operand)) -> bool {
        one.1.has_same_source(other.1)
            && self.roles.space.axes.iter().all(|axis| axis.strides[one.0] == axis.strides[other.0])
    }

    /// The words of all the structs whose first field is the operand at `position`.
    fn span_of_structs(&self, position: usize) -> Range<usize> {
        let span = self.roles.space.span(position);
        span.start..span.end + self.roles.column_stride(position) as usize - 1
    }

    /// Binds the structs whose first field is `operand`, at `position` in the space. Returns where its record starts.
    fn structs(&mut self, operand: &Operand, position: usize) -> Result<u32> {
        let (record, roles) = (self.params.len() as u32, self.roles);
        let words = roles.distinct(position) * roles.column_stride(position) as usize;
        let start = self.bind(operand, self.span_of_structs(position), words, false)?;
        self.push_record(
            position,
            roles.space.offsets[position] - start,
            &[roles.outer, roles.lines],
        );
        Ok(record)
    }

    /// Binds `operand`, which is at `position` in the space, and adds its record. Returns how it is to be loaded.
    pub(in crate::launch) fn input(
        &mut self,
        operand: &Operand,
        position: usize,
    ) -> Result<Reading> {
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
        Ok(Reading { kind, dtype, record, is_held, known_strides, is_prefetched: false, image })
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
}
