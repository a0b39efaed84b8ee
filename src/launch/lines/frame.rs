//! Checks the shapes of a launch's slots against each other, and brings them to one rank.

use super::{Content, Launch, Slot};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::Operand;
use crate::layout::{AxisSet, Layout, Shape, broadcast};
use crate::link::Store;

/// A slot's operands, each broadcast to the slot's shape.
pub(super) struct View<'a> {
    pub(super) slot: &'a Slot,
    pub(super) operands: &'a [Operand],
    /// The layout of each operand, in `shape`.
    pub(super) layouts: Vec<Layout>,
    pub(super) shape: Shape,
}

/// The slots of a launch, with shapes that have been found to agree.
pub(super) struct Frame<'a> {
    pub(super) launch: &'a Launch,
    /// The shape of the set of lines: 1 on the axes that a line lies along, and the slots' extent on the others.
    pub(super) lines: Shape,
    /// The view of each slot, or `None` for a carry.
    pub(super) views: Vec<Option<View<'a>>>,
}

impl<'a> Frame<'a> {
    pub(super) fn of(launch: &'a Launch) -> Result<Self> {
        let views = launch.slots.iter().map(|slot| View::of(launch, slot));
        let mut views = views.collect::<Result<Vec<_>>>()?;
        let mut lined: Vec<_> =
            views.iter_mut().flatten().filter(|view| !view.slot.is_flat).collect();
        let (axes, rank) =
            (launch.axes, lined.iter().map(|view| view.shape.len()).max().unwrap_or(0));
        if let Some(axis) = axes.iter().find(|&axis| axis >= rank) {
            return Err(Error::AxisOutOfRange { axis: axis as isize, rank });
        }
        let mut lines = Shape::from_elem(1, rank);
        for view in &mut lined {
            view.restore_axes(axes, rank)?;
            lines = broadcast("launch", &lines, &axes.reduce(&view.shape, true))?;
        }
        for view in views.iter().flatten() {
            view.check_writable(axes, &lines)?;
        }
        Ok(Self { launch, lines, views })
    }
}

impl<'a> View<'a> {
    fn of(launch: &'a Launch, slot: &'a Slot) -> Result<Option<Self>> {
        let (operands, shape) = match &slot.content {
            &Content::Input(at, _) => (launch.inputs[at].operands(), launch.inputs[at].shape()),
            Content::Output(operand, Store::Atomic) if operand.dtype != DType::U32 => {
                let (expected, actual) = (DType::U32, operand.dtype);
                return Err(Error::DTypeMismatch { what: "an atomic slot", expected, actual });
            }
            Content::Output(operand, _) | Content::Rows(operand) => {
                let all = slot.epilogue.as_ref().map(|epilogue| &epilogue.1[..]);
                (all.unwrap_or(std::slice::from_ref(operand)), operand.shape())
            }
            Content::Carry(_) => return Ok(None),
        };
        Self::new(slot, operands, shape).map(Some)
    }

    pub(super) fn new(slot: &'a Slot, operands: &'a [Operand], shape: &[usize]) -> Result<Self> {
        let layouts = operands.iter().map(|operand| operand.layout.broadcast_to(shape));
        Ok(Self { slot, operands, layouts: layouts.collect::<Result<_>>()?, shape: shape.into() })
    }

    /// The shape that the kernel's index runs over: that of one line along `axes`, or all of a flat slot.
    pub(super) fn indexed_shape(&self, axes: AxisSet) -> Shape {
        if self.slot.is_flat { self.shape.clone() } else { axes.line_shape(&self.shape) }
    }

    /// Gives a view that lacks `axes`, as a reduction's result does, an extent of 1 along them.
    fn restore_axes(&mut self, axes: AxisSet, rank: usize) -> Result<()> {
        if self.shape.len() == rank {
            return Ok(());
        }
        let without_axes = rank - axes.iter().count();
        if self.shape.len() != without_axes {
            let cause = format!(
                "an operand has shape {:?}, but must have {rank} axes, or the {without_axes} that lines do not lie along",
                self.shape
            );
            return Err(Error::invalid("launch", cause));
        }
        axes.iter().for_each(|axis| self.shape.insert(axis, 1));
        self.layouts.iter_mut().for_each(|layout| *layout = layout.with_axes(axes));
        Ok(())
    }

    /// Refuses an output in which two invocations could write one element: because its elements overlap, or
    /// because it would be broadcast to the launch's `lines`. An input passes.
    fn check_writable(&self, axes: AxisSet, lines: &[usize]) -> Result<()> {
        let (Content::Output(operand, _) | Content::Rows(operand)) = &self.slot.content else {
            return Ok(());
        };
        let layout = &self.layouts[self.layouts.len() - 1];
        if !layout.is_empty() && (operand.buffer().is_none() || !layout.is_nested()) {
            return Err(Error::NotWritable);
        }
        let line = axes.line_shape(&self.shape);
        let expected: Shape = lines.iter().zip(line).map(|(lines, line)| lines * line).collect();
        if self.slot.is_flat {
            Ok(())
        } else {
            Error::check_shape("an output", &expected, &self.shape)
        }
    }
}
