//! Adds the outputs of a dispatch, and chooses how each is stored.

use super::{DispatchBuilder, ONE_RESULT, Planes};
use crate::dtype::DType;
use crate::error::Result;
use crate::launch::roles::Roles;
use crate::launch::{Epilogue, Operand};
use crate::layout::Axis;
use crate::link::{Output, Root, Store};
use std::ops::Range;

impl<'a> DispatchBuilder<'a> {
    /// Has the kernel store quads of dtype `result` in `output`. That is at `position` in the space, and moves
    /// along `axes` and the columns.
    pub(in crate::launch) fn write(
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
        let is_shifted = results == 1
            && self.roles.column_stride(position) == 1
            && output.dtype.size() == 4
            && image.is_none();
        let store = match (is_vector, is_shifted) {
            (true, _) => Store::Vector(rank),
            (_, true) => Store::Shifted(rank),
            _ => Store::Scatter(rank),
        };
        let is_prefetched =
            store != Store::Scatter(rank) && image.is_none() && self.prefetches_stream(position);
        self.spec.operands.outputs.push(Output {
            result,
            dtype: output.dtype,
            store,
            record,
            is_prefetched,
            image,
        });
        Ok(())
    }

    /// [`Self::write`] for an `epilogue` of this many `results`, whose [operands](Epilogue::operands) are those of the space from `first` on.
    pub(in crate::launch) fn write_through(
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
    pub(in crate::launch) fn write_slot(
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
            is_prefetched: false,
            image,
        });
        self.spec.aliased |= store.is_readable();
        Ok(())
    }

    /// Has the kernel store values of dtype `result` in a vector, or a single element, that is no operand of the
    /// space. The kernel gives the index of each value as its column.
    pub(in crate::launch) fn write_anywhere(
        &mut self,
        output: &Operand,
        result: DType,
    ) -> Result<()> {
        let (record, layout, store) =
            (self.params.len() as u32, output.layout(), Store::Scatter(0));
        let offset = layout.offset() - self.bind(output, layout.span(), layout.len(), true)?;
        self.params.extend([offset as u32, layout.broadcast_stride(0, 1) as u32, 0]);
        self.spec.operands.outputs.push(Output {
            result,
            dtype: output.dtype,
            store,
            record,
            is_prefetched: false,
            image: None,
        });
        Ok(())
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
}
