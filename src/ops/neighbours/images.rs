//! Shows a kernel its input and its output as images: the axes that it works along number their pixels, the axes after those are
//! their channels, and it runs once for each index of the rest. `glsl/neighbours/pixels.glsl` is the other side.

use crate::extend::{AxisSet, Input, Kernel, Launch, Operand};
use crate::ops::common::{binding_room, span};
use crate::{Capabilities, DType, Result};
use std::ops::Range;

/// A source and a result, which differ in shape only along `axes`.
#[derive(Clone)]
pub(super) struct Images {
    pub(super) source: Input,
    pub(super) result: Operand,
    /// The axes of the pixels, in rising order. There is at least one.
    pub(super) axes: Vec<usize>,
    /// The channels of a pixel. If there are several, they are the last axis.
    channels: usize,
}

impl Images {
    pub(super) fn new(source: &Input, result: &Operand, axes: Vec<usize>) -> Self {
        let (mut source, mut result) = (source.clone(), result.clone());
        let first = axes.last().map_or(0, |last| last + 1);
        let merged =
            |shape: &[usize]| [&shape[..first], &[shape[first..].iter().product()]].concat();
        if first < source.shape().len() {
            let shape = merged(source.shape());
            let views = source.clone().viewed(|layout| layout.reshape(&shape));
            if let (Ok(own), Ok(its)) = (views, result.reshape(merged(result.shape()))) {
                (source, result) = (own, its);
            }
        }
        let channels = source.shape()[first..].last().copied().unwrap_or(1);
        Self { source, result, axes, channels }
    }

    /// The channels that a kernel moves at a time.
    pub(super) fn lanes(&self) -> usize {
        if self.channels > 1 { 4 } else { 1 }
    }

    pub(super) fn cells_of_pixel(&self) -> usize {
        self.channels.div_ceil(4)
    }

    /// The extents of the source's pixels, and of the result's, along the axis at `position` among [`Self::axes`].
    pub(super) fn extents(&self, position: usize) -> [usize; 2] {
        [self.source.shape(), self.result.shape()].map(|shape| shape[self.axes[position]])
    }

    /// The distances in the numbers of pixels between neighbours along that axis: in the source, and in the result.
    pub(super) fn strides(&self, position: usize) -> [usize; 2] {
        [0, 1].map(|side| {
            (position + 1..self.axes.len()).map(|later| self.extents(later)[side]).product()
        })
    }

    /// The elements of one image of the result at one index of its slowest axis, with whole cells.
    pub(super) fn row_length(&self) -> usize {
        self.strides(0)[1] * self.cells_of_pixel() * self.lanes()
    }

    /// The most indices of the slowest axis that one dispatch can bind: of the source, and of the result.
    pub(super) fn room(&self, device: &Capabilities) -> [usize; 2] {
        let of_operand = |operand: &Operand, shape: &[usize]| {
            let reach = |axis| operand.layout().broadcast_stride(axis, shape.len()).unsigned_abs();
            let of_row: usize =
                self.line_axes().iter().skip(1).map(|axis| reach(axis) * (shape[axis] - 1)).sum();
            let room = if operand.is_stored() {
                binding_room(device, operand.dtype())
            } else {
                usize::MAX
            };
            let spare = room.min(i32::MAX as usize).checked_sub(of_row + 1);
            spare.map_or(0, |spare| {
                spare.checked_div(reach(self.axes[0])).map_or(usize::MAX, |rows| rows + 1)
            })
        };
        let countable = |side: usize| i32::MAX as usize / (self.strides(0)[side] * self.channels);
        let of_source =
            self.source.operands().iter().map(|operand| of_operand(operand, self.source.shape()));
        [
            of_source.fold(countable(0), usize::min),
            of_operand(&self.result, self.result.shape()).min(countable(1)),
        ]
    }

    /// These images with only some indices of the slowest axis: the `sources` and the `results`.
    pub(super) fn band(&self, sources: Range<usize>, results: Range<usize>) -> Result<Self> {
        let axis = self.axes[0] as isize;
        let source = self.source.clone().slice(axis, span(sources))?;
        Ok(Self { source, result: self.result.slice(axis, span(results))?, ..self.clone() })
    }

    /// `kernel` with the constant that `pixels.glsl` has, and with the cost of a result.
    pub(super) fn fitted(&self, kernel: Kernel, cost: usize) -> Result<Kernel> {
        Ok(kernel
            .constant("LANES", self.lanes() as u32)?
            .costing(cost.try_into().unwrap_or(u32::MAX)))
    }

    /// The launch of a kernel that computes in `dtype`, and has these `params` of its own.
    pub(super) fn launch(&self, dtype: DType, params: impl IntoIterator<Item = u32>) -> Launch {
        let (launch, source) = (Launch::along(self.line_axes()), self.source.clone());
        let launch = match self.channels {
            1 => launch.read(source, dtype).write(&self.result, dtype),
            _ => launch.read_rows(source, dtype).write_rows(&self.result, dtype),
        };
        launch.params(&Vec::from_iter([self.cells_of_pixel() as u32].into_iter().chain(params)))
    }

    fn line_axes(&self) -> AxisSet {
        let of_channels = (self.channels > 1).then(|| self.source.shape().len() - 1);
        AxisSet::from_bits(
            self.axes.iter().copied().chain(of_channels).fold(0, |bits, axis| bits | 1 << axis),
        )
    }
}

/// The most rows of results in a dispatch whose `workgroups` take `block` rows at a time, and whose rows each take this much `work`.
pub(super) fn rows_of_dispatch(
    (workgroups, block): (usize, usize),
    work: usize,
    device: &Capabilities,
) -> usize {
    let by_work = usize::try_from(device.max_work() / work.max(1) as u64).unwrap_or(usize::MAX);
    // A line's invocations are counted in 31 bits.
    let groups = (device.max_groups() as usize).min(1 << 23);
    by_work.min((groups / workgroups).saturating_mul(block))
}
