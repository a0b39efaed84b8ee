//! Work for the device, as plain data that can be dropped without a trace.

use super::stopwatch::Stopwatch;
use crate::device::memory::block::Block;
use crate::device::{Buffer, Pipeline, Rectangle};
use crate::layout::Region;
use smallvec::SmallVec;
use std::{ffi::CStr, sync::Arc};

/// The words of push constants that every device has.
pub(crate) const PUSHED_PARAMS: usize = 32;
/// The words of uniform memory that every device can bind.
pub(crate) const MAX_PARAMS: usize = 4096;

pub(crate) type Params = SmallVec<[u32; PUSHED_PARAMS]>;

/// A range of bytes in a buffer. An image is bound whole.
#[derive(Clone)]
pub(crate) struct Binding<B = Buffer> {
    pub(crate) buffer: B,
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) written: bool,
    /// The bytes that may change, if it is written. The range is aligned, and so may have more.
    pub(crate) changed: Region,
}

impl Binding {
    /// For a copy, which uses every byte of its range.
    pub(in crate::device) fn of(buffer: &Buffer, offset: u64, size: u64, written: bool) -> Self {
        let changed = Region::solid(offset..offset + size);
        Self { buffer: buffer.clone(), offset, size, written, changed }
    }
}

/// The workgroups of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Groups {
    Count(u32),
    /// The last binding is not the kernel's. It is memory of our own that holds the counts along x, y
    /// and z, within the device's limits.
    Indirect,
}

#[derive(Clone)]
pub(crate) struct Dispatch<B = Buffer> {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) bindings: SmallVec<[Binding<B>; 3]>,
    pub(crate) params: Params,
    pub(crate) groups: Groups,
    /// Roughly, the simple element operations that it makes.
    pub(crate) work: u64,
    pub(crate) bytes_moved: u64,
    /// For debuggers, if the device takes labels.
    pub(crate) label: Option<Arc<CStr>>,
}

#[allow(
    clippy::large_enum_variant,
    reason = "nearly all are dispatches, and boxing would allocate"
)]
#[derive(Clone)]
pub(crate) enum Command<B = Buffer> {
    Dispatch(Dispatch<B>),
    /// From the first range to the second, of the same size.
    Copy([Binding<B>; 2]),
    /// From rows of texels with no gaps, to an image.
    CopyToImage([Binding<B>; 2], Rectangle),
    /// Zeroes a range that is aligned to words.
    Clear(Binding<B>),
    /// Notes when all earlier work has finished, as the first or the second time.
    Timestamp(Arc<Stopwatch>, u32),
}

/// A command that keeps its memory from being freed, but not from being reused by later work.
pub(super) type Held = Command<Arc<Block>>;

impl<B> Dispatch<B> {
    /// The bindings that the kernel has.
    pub(super) fn descriptors(&self) -> &[Binding<B>] {
        &self.bindings[..self.bindings.len() - usize::from(self.groups == Groups::Indirect)]
    }
}

impl<B> Command<B> {
    pub(crate) fn bindings(&self) -> &[Binding<B>] {
        match self {
            Self::Dispatch(dispatch) => &dispatch.bindings,
            Self::Copy(ranges) | Self::CopyToImage(ranges, _) => ranges,
            Self::Clear(range) => std::slice::from_ref(range),
            Self::Timestamp(..) => &[],
        }
    }

    /// The same work, on what `other` gives for each buffer.
    pub(crate) fn rebound<C>(&self, other: impl Fn(&B) -> C) -> Command<C> {
        let bind = |&Binding { ref buffer, offset, size, written, changed }: &Binding<B>| Binding {
            buffer: other(buffer),
            offset,
            size,
            written,
            changed,
        };
        match self {
            Self::Dispatch(dispatch) => Command::Dispatch(Dispatch {
                pipeline: dispatch.pipeline.clone(),
                bindings: dispatch.bindings.iter().map(bind).collect(),
                params: Params::from_slice(&dispatch.params),
                groups: dispatch.groups,
                work: dispatch.work,
                bytes_moved: dispatch.bytes_moved,
                label: dispatch.label.clone(),
            }),
            Self::Copy(ranges) => Command::Copy(ranges.each_ref().map(bind)),
            Self::CopyToImage(ranges, to) => Command::CopyToImage(ranges.each_ref().map(bind), *to),
            Self::Clear(range) => Command::Clear(bind(range)),
            Self::Timestamp(stopwatch, index) => Command::Timestamp(stopwatch.clone(), *index),
        }
    }
}

impl Command {
    pub(crate) fn bytes_moved(&self) -> u64 {
        match self {
            Self::Dispatch(dispatch) => dispatch.bytes_moved,
            _ => self.bindings().iter().map(|binding| binding.size).sum(),
        }
    }

    pub(in crate::device) fn written(&self) -> impl Iterator<Item = &Buffer> {
        self.bindings().iter().filter(|binding| binding.written).map(|binding| &binding.buffer)
    }

    /// Makes the expressions that read what it writes stale.
    pub(in crate::device) fn count_writes(&self) {
        for binding in self.bindings().iter().filter(|binding| binding.written) {
            binding.buffer.count_write(binding.changed);
        }
    }

    pub(super) fn hold(&self) -> Held {
        self.rebound(|buffer| buffer.block().clone())
    }

    pub(in crate::device) fn work(&self) -> u64 {
        match self {
            Self::Dispatch(dispatch) => dispatch.work,
            // Weighted so that each full staging buffer is submitted, and soon free again.
            Self::Copy([from, _]) => 64 * from.size,
            Self::Clear(range) | Self::CopyToImage([range, _], _) => range.size,
            Self::Timestamp(..) => 0,
        }
    }
}
