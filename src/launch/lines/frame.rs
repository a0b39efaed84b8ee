//! Checks the shapes of a launch's slots against each other, and brings them to one rank.

use super::{Addressing, Launch, Slot};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::Operand;
use crate::layout::{AxisSet, Layout, Shape, broadcast};

/// A slot's operands, each broadcast to the slot's shape.
pub(super) struct View<'a> {
    pub(super) operands: &'a [Operand],
    pub(super) layouts: Vec<Layout>,
    pub(super) shape: Shape,
    pub(super) addressing: Addressing,
}

/// What the slots of a launch agree on.
pub(super) struct Frame<'a> {
    /// The extents of the axes that lines do not lie along, and 1 for the others.
    pub(super) lines: Shape,
    /// For each slot but a carry.
    pub(super) views: Vec<Option<View<'a>>>,
}

impl<'a> Frame<'a> {
    pub(super) fn of(launch: &'a Launch) -> Result<Self> {
        let views = launch.slots.iter().map(|slot| View::of(launch, slot));
        let mut views = views.collect::<Result<Vec<_>>>()?;
        let is_lined = |view: &&mut View<'_>| view.addressing == Addressing::Lines;
        let mut lined: Vec<_> = views.iter_mut().flatten().filter(is_lined).collect();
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
        for (slot, view) in launch.slots.iter().zip(&views) {
            if let (Slot::Write { .. } | Slot::Update { .. } | Slot::Atomic { .. }, Some(view)) =
                (slot, view)
            {
                view.check_writable(axes, &lines)?;
            }
        }
        Ok(Self { lines, views })
    }
}

impl<'a> View<'a> {
    fn of(launch: &'a Launch, slot: &'a Slot) -> Result<Option<Self>> {
        let (operands, shape, addressing) = match *slot {
            Slot::Read { input, addressing, .. } => {
                (launch.inputs[input].operands(), launch.inputs[input].shape(), addressing)
            }
            Slot::Write { ref operand, addressing, .. } => {
                (std::slice::from_ref(operand), operand.shape(), addressing)
            }
            Slot::Update { ref operand, .. } => {
                (std::slice::from_ref(operand), operand.shape(), Addressing::Lines)
            }
            Slot::Atomic { ref operand } if operand.dtype != DType::U32 => {
                let (expected, actual) = (DType::U32, operand.dtype);
                return Err(Error::DTypeMismatch { what: "an atomic slot", expected, actual });
            }
            Slot::Atomic { ref operand } => {
                (std::slice::from_ref(operand), operand.shape(), Addressing::Lines)
            }
            Slot::Carry { .. } => return Ok(None),
        };
        Self::new(operands, shape, addressing).map(Some)
    }

    pub(super) fn new(
        operands: &'a [Operand],
        shape: &[usize],
        addressing: Addressing,
    ) -> Result<Self> {
        let layouts = operands.iter().map(|operand| operand.layout.broadcast_to(shape));
        Ok(Self {
            operands,
            layouts: layouts.collect::<Result<_>>()?,
            shape: shape.into(),
            addressing,
        })
    }

    /// The extents of the axes that the kernel's index runs over, and 1 for the others.
    pub(super) fn indexed_extents(&self, axes: AxisSet) -> Shape {
        let is_indexed = |axis| self.addressing == Addressing::Flat || axes.contains(axis);
        let extents = self.shape.iter().enumerate();
        extents.map(|(axis, &extent)| if is_indexed(axis) { extent } else { 1 }).collect()
    }

    /// Gives a view that lacks `axes` an extent of 1 along them.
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

    fn check_writable(&self, axes: AxisSet, lines: &[usize]) -> Result<()> {
        let (operand, layout) = (&self.operands[0], &self.layouts[0]);
        if !layout.is_empty() && (operand.buffer().is_none() || !layout.is_nested()) {
            return Err(Error::NotWritable);
        }
        if self.addressing == Addressing::Lines && axes.reduce(&self.shape, true) != lines {
            let own = self.indexed_extents(axes);
            let expected = lines.iter().zip(own).map(|(lines, own)| lines * own).collect();
            return Err(Error::ShapeMismatch {
                what: "an output",
                expected,
                actual: self.shape.to_vec(),
            });
        }
        Ok(())
    }
}
