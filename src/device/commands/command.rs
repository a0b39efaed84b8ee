//! Work for the device, as plain data that can be dropped without a trace.

use super::timestamps::Queries;
use crate::device::memory::block::Block;
use crate::device::{Buffer, Label, Pipeline, Pixels};
use crate::layout::Region;
use smallvec::SmallVec;
use std::sync::Arc;

/// How many 32-bit parameters fit in push constants: the 128 bytes that every device has.
pub(crate) const PUSHED_PARAMS: usize = 32;
/// The most 32-bit parameters of a kernel: the 16 KiB of uniform buffer that every device can bind.
pub(crate) const MAX_PARAMS: usize = 4096;

pub(crate) type Params = SmallVec<[u32; PUSHED_PARAMS]>;

/// A range of bytes in a buffer. An image is bound whole.
#[derive(Clone)]
pub(crate) struct Binding<B = Buffer> {
    pub(crate) buffer: B,
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) written: bool,
    /// The bytes that a write may change. The bound range is widened for alignment, so it may be
    /// larger.
    pub(crate) changed: Region,
}

impl Binding {
    /// The binding for a copy or a clear, which uses every byte of its range.
    pub(crate) fn of(buffer: &Buffer, offset: u64, size: u64, written: bool) -> Self {
        let changed = Region::solid(offset..offset + size);
        Self { buffer: buffer.clone(), offset, size, written, changed }
    }
}

/// The workgroups of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Groups {
    /// The counts along x, y and z.
    Grid([u32; 3]),
    /// The counts along x, y and z are read from the dispatch's last binding, which gets no
    /// descriptor. That is memory of our own, and the counts are within the device's limits.
    Indirect,
}

impl Groups {
    /// A dispatch with these runs no invocation.
    pub(in crate::device) const NONE: Self = Self::Grid([0; 3]);

    pub(crate) fn along_x(count: u32) -> Self {
        Self::Grid([count, 1, 1])
    }

    /// The counts along x, y and z, unless they are on the device.
    pub(crate) fn grid(self) -> Option<[u32; 3]> {
        match self {
            Self::Grid(counts) => Some(counts),
            Self::Indirect => None,
        }
    }

    /// The number of workgroups, or 0 if it is on the device.
    pub(crate) fn count(self) -> u64 {
        self.grid().map_or(0, |counts| counts.into_iter().map(u64::from).product())
    }
}

/// One launch of a kernel. `B` is how its buffers are held; see [`Held`].
#[derive(Clone)]
pub(crate) struct Dispatch<B = Buffer> {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) bindings: SmallVec<[Binding<B>; 3]>,
    pub(crate) params: Params,
    pub(crate) groups: Groups,
    /// An estimate of its cost in simple operations on elements, which decides when a batch is
    /// full.
    pub(crate) work: u64,
    pub(crate) bytes_moved: u64,
    /// The call that it belongs to, if a debugger or a profiler may want to know.
    pub(crate) label: Option<Arc<Label>>,
}

#[allow(clippy::large_enum_variant, reason = "most are dispatches, and boxing would allocate")]
/// One step of work for the device. `B` is how its buffers are held; see [`Held`].
#[derive(Clone)]
pub(crate) enum Command<B = Buffer> {
    Dispatch(Dispatch<B>),
    /// Copies the first range to the second, which has the same size.
    Copy([Binding<B>; 2]),
    /// Copies tightly packed rows of texels from the first binding to these pixels of the second, an
    /// image.
    CopyToImage([Binding<B>; 2], Pixels),
    /// Zeroes a range that is aligned to words.
    Clear(Binding<B>),
    /// Writes the time at which all earlier work has finished to the query with this index.
    Timestamp(Arc<Queries>, usize),
}

/// A command that is waiting to run. It holds [`Block`]s and not [`Buffer`]s, so its memory cannot
/// be freed, but can go back to the pool and be reused by later commands.
pub(super) type Held = Command<Arc<Block>>;

impl<B> Dispatch<B> {
    /// The bindings that get a descriptor: all but the counts of an indirect dispatch.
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

    pub(crate) fn as_dispatch(&self) -> Option<&Dispatch<B>> {
        if let Self::Dispatch(dispatch) = self { Some(dispatch) } else { None }
    }

    /// A copy of the command in which each buffer is replaced with what `other` gives for it.
    pub(crate) fn rebound<C>(&self, mut other: impl FnMut(&B) -> C) -> Command<C> {
        let mut bind = |binding: &Binding<B>| {
            let Binding { ref buffer, offset, size, written, changed } = *binding;
            Binding { buffer: other(buffer), offset, size, written, changed }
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
            Self::Timestamp(queries, index) => Command::Timestamp(queries.clone(), *index),
        }
    }
}

impl Command {
    /// What a profiler calls the command.
    pub(crate) fn label(&self) -> Arc<Label> {
        let kind = match self {
            Self::Dispatch(Dispatch { label: Some(label), .. }) => return label.clone(),
            Self::Dispatch(_) => "dispatch",
            Self::Copy(_) => "copy",
            Self::CopyToImage(..) => "copy to image",
            Self::Clear(_) => "clear",
            Self::Timestamp(..) => "timestamp",
        };
        Arc::new(Label::plain(kind, String::new()))
    }

    pub(crate) fn bytes_moved(&self) -> u64 {
        match self {
            Self::Dispatch(dispatch) => dispatch.bytes_moved,
            _ => self.bindings().iter().map(|binding| binding.size).sum(),
        }
    }

    pub(in crate::device) fn written(&self) -> impl Iterator<Item = &Buffer> {
        self.bindings().iter().filter(|binding| binding.written).map(|binding| &binding.buffer)
    }

    /// Tells each buffer which region the command writes, so that unevaluated expressions that read
    /// that region can see that they are stale.
    pub(in crate::device) fn count_writes(&self) {
        for binding in self.bindings().iter().filter(|binding| binding.written) {
            binding.buffer.count_write(binding.changed);
        }
    }

    /// An estimate of the command's cost, in the units of [`Dispatch::work`].
    pub(in crate::device) fn work(&self) -> u64 {
        match self {
            Self::Dispatch(dispatch) => dispatch.work,
            // A copy counts for much, so that one full staging buffer fills a batch. It is then
            // submitted at once, and is soon free again.
            Self::Copy([from, _]) => 64 * from.size,
            Self::Clear(range) | Self::CopyToImage([range, _], _) => range.size,
            Self::Timestamp(..) => 0,
        }
    }
}
