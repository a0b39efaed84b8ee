//! The patches of a convolution's source, as kernels read them. `glsl/products/patches.glsl` is the other side.

use crate::extend::functions::{BIT_OR, SHL};
use crate::extend::{Input, Kernel, Operand};
use crate::launch::divisor;
use crate::layout::Layout;
use crate::ops::common::{number, of};
use crate::short_sort::sort_short;
use crate::{DType, Result};

/// The simple operations of finding one element of a patch.
const FINDING_WORK: usize = 12;

/// Where the taps of a convolution lie along one spatial axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ops) struct Window {
    pub(in crate::ops) taps: usize,
    pub(in crate::ops) results: usize,
    /// The index in the source under the first tap of the first result. It is negative in the padding.
    pub(in crate::ops) first: isize,
    /// The distances in the source between neighbouring results, and between neighbouring taps.
    pub(in crate::ops) step: usize,
    pub(in crate::ops) dilation: usize,
}

impl Window {
    /// The index in the source after the last tap of the last result. There is a result.
    pub(in crate::ops) fn end(self) -> isize {
        self.first + ((self.results - 1) * self.step + (self.taps - 1) * self.dilation + 1) as isize
    }
}

/// A matrix with a row for each pixel of each image of the result, and a column for each tap of each channel.
pub(in crate::ops) struct Patches {
    /// The source with its axes in the order of its memory, so that a row-major index is cheap to follow.
    pub(in crate::ops) source: Input,
    pub(in crate::ops) params: Vec<u32>,
    axes: usize,
    is_padded: bool,
    /// Whether neighbouring columns have neighbouring channels of one tap, and not neighbouring taps.
    has_channels_last: bool,
}

impl Patches {
    /// The patches of `source`, whose shape is [images, channels, spatial axes], and each of whose groups has this many `channels`.
    pub(in crate::ops) fn new(
        source: &Input,
        windows: &[Window],
        channels: usize,
        has_channels_last: bool,
    ) -> Result<Self> {
        let (shape, order) = (source.shape(), slowest_first(source));
        let mut strides = vec![0; shape.len()];
        order.iter().rev().fold(1, |stride, &axis| {
            strides[axis] = stride as u32;
            stride * shape[axis]
        });
        let mut params = [&divisor(channels)[..], &[strides[1], strides[0]]].concat();
        for (axis, window) in windows.iter().enumerate().rev() {
            params.extend([shape[axis + 2] as u32, strides[axis + 2]]);
            params.extend([window.results, window.taps].into_iter().flat_map(divisor));
            params.extend([window.first as u32, window.step as u32, window.dilation as u32]);
        }
        let is_padded = windows
            .iter()
            .zip(&shape[2..])
            .any(|(own, &extent)| own.first < 0 || own.end() > extent as isize);
        let source =
            source.clone().permute(Vec::from_iter(order.iter().map(|&axis| axis as isize)))?;
        Ok(Self { source, params, axes: windows.len(), is_padded, has_channels_last })
    }

    /// These patches for a kernel that mixes each element into other results than its own, and so must read zeros outside the source.
    pub(in crate::ops) fn with_zeros_outside(self) -> Self {
        Self { is_padded: true, ..self }
    }

    /// `kernel` with the constants of the patches.
    pub(in crate::ops) fn fitted(&self, kernel: Kernel) -> Result<Kernel> {
        kernel
            .constant("AXES", self.axes as u32)?
            .constant("IS_PADDED", self.is_padded)?
            .constant("CHANNELS_LAST", self.has_channels_last)
    }

    /// The simple operations of getting one element.
    pub(in crate::ops) fn work(&self) -> usize {
        FINDING_WORK + self.source.work() as usize
    }

    /// What stands for the patches in a product of the shape [images, groups, rows, columns]. Each element is its own row and column
    /// among all patches, so any view of it tells a kernel where that starts.
    pub(in crate::ops) fn places(shape: [usize; 4]) -> Result<Input> {
        let counting = |strides: [usize; 4]| {
            Layout::strided(&shape, &strides.map(|own| own as isize))
                .map(|own| Input::from(Operand::indices(own.0)))
        };
        let rows = of(&SHL, [&counting([shape[2], 0, 1, 0])?, &number(32, DType::U64)])?;
        of(&BIT_OR, [&rows, &counting([0, shape[3], 0, 1])?])
    }
}

/// The axes of `x` by their strides in its largest array, from the greatest down.
pub(in crate::ops) fn slowest_first(x: &Input) -> Vec<usize> {
    let (rank, arrays) = (x.shape().len(), x.operands().iter().filter(|own| own.is_stored()));
    let mut order = Vec::from_iter(0..rank);
    if let Some(leader) = arrays.max_by_key(|own| own.layout().span().len()) {
        sort_short(&mut order, |&axis| {
            std::cmp::Reverse(leader.layout().broadcast_stride(axis, rank).unsigned_abs())
        });
    }
    order
}
