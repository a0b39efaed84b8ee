//! An array as algorithms see it.

use super::Epilogue;
use crate::device::{Binding, Buffer, Capabilities, Command, Device, Image};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::layout::{Layout, Region, Slice};
use std::ops::Range;
use std::sync::Arc;

/// The bytes of the largest quad. A binding ends on a multiple of it, so quads can be read whole.
pub(super) const QUAD_BYTES: u64 = 32;

/// An array as algorithms see it: a buffer, a layout and a dtype. It can also be a host number, which has
/// rank 0.
#[derive(Clone, Debug)]
pub struct Operand {
    pub(crate) storage: Storage,
    pub(crate) layout: Layout,
    pub(crate) dtype: DType,
}

/// Where an operand's elements come from.
#[derive(Clone, Debug)]
pub(crate) enum Storage {
    Buffer(Buffer),
    Number(Scalar),
    /// No memory: each element is its own offset under the layout, as a u64.
    Index,
    /// No memory: each element is its own offset under the layout, divided by 4. An aligned quad then has one
    /// value, so a kernel computes a function of it only once.
    QuadIndex,
    /// No memory: the result with this index, in an epilogue or in a kernel that maps the row which it
    /// has just reduced.
    RowResult(u32),
    /// A one-dimensional array, with this layout, that an element function looks values up in. The
    /// operand itself has rank 0, so that it is not broadcast.
    Table(Buffer, Box<Layout>),
    /// The word that an expression reports faults in. The operand itself is a bool of rank 0, which
    /// is false on the lanes that a kernel computes past the end of a line.
    Faults(Buffer),
    /// No memory: an output whose elements go through an epilogue. The layout is a view of the epilogue's shape, in row-major order.
    Epilogue(Arc<Epilogue>),
    /// A buffer that is yet to be allocated.
    Pending,
}

impl Operand {
    /// A host number, cast to `dtype`.
    #[inline(never)]
    pub fn number(value: impl Into<Scalar>, dtype: DType) -> Self {
        Self { storage: Storage::Number(value.into().cast(dtype)), layout: Layout::single(), dtype }
    }

    /// The row-major index of each element of `shape`, as u64, with nothing stored.
    ///
    /// # Errors
    /// The shape has too many axes or elements.
    pub(crate) fn counting(shape: impl AsRef<[usize]>) -> Result<Self> {
        Layout::dense(shape.as_ref()).map(Self::indices)
    }

    /// The row-major index of each element of `shape` divided by 4, as u64, with nothing stored. A
    /// kernel that takes four elements at a time then computes a function of it only once.
    ///
    /// # Errors
    /// As for [`Self::counting`].
    pub(crate) fn counting_quads(shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self { storage: Storage::QuadIndex, ..Self::counting(shape)? })
    }

    /// An operand whose elements are their own offsets under `layout`, as u64, with nothing stored.
    pub(crate) fn indices(layout: Layout) -> Self {
        Self { storage: Storage::Index, layout, dtype: DType::U64 }
    }

    /// This array as a function's table, if it is a stored vector with elements.
    pub(crate) fn to_table(&self) -> Option<Self> {
        let Storage::Buffer(buffer) = &self.storage else { return None };
        let storage = Storage::Table(buffer.clone(), Box::new(self.layout.clone()));
        let is_vector = self.layout.rank() == 1 && !self.layout.is_empty();
        is_vector.then(|| Self { storage, layout: Layout::single(), dtype: self.dtype })
    }

    /// The elements of the operand's buffer that a call may touch. For a table, those are its
    /// entries.
    pub(crate) fn footprint(&self) -> &Layout {
        if let Storage::Table(_, entries) = &self.storage { entries } else { &self.layout }
    }

    /// A new array with unspecified contents. Its memory goes back to the pool when its last owner
    /// drops it, so an intermediate result is reused as soon as it has been consumed.
    pub(crate) fn allocate(device: &Device, layout: Layout, dtype: DType) -> Result<Self> {
        let bytes = layout.span().end as u128 * dtype.size() as u128;
        let buffer = device.allocate(bytes)?;
        device.tally().count_array(&buffer, bytes as u64);
        Ok(Self { storage: Storage::Buffer(buffer), layout, dtype })
    }

    /// A new row-major array of any size, in a capture that defers its memory.
    pub(crate) fn defer(device: &Device, shape: &[usize], dtype: DType) -> Result<Self> {
        let layout = Layout::dense(shape)?;
        let Some(buffer) = device.defer(layout.len() as u128 * dtype.size() as u128) else {
            return Self::allocate(device, layout, dtype);
        };
        Ok(Self { storage: Storage::Buffer(buffer), layout, dtype })
    }

    /// The accumulator's result with this `number`, in a kernel that goes on to compute with it.
    pub(crate) fn result(number: u32, dtype: DType) -> Self {
        Self { storage: Storage::RowResult(number), layout: Layout::single(), dtype }
    }

    /// Whether a call can store its results here.
    pub(crate) fn is_destination(&self) -> bool {
        self.buffer().is_some() || self.whole_epilogue().is_some()
    }

    /// The command that zeroes the operand's buffer, which must hold nothing else.
    pub(crate) fn clearing(&self) -> Result<Command> {
        Ok(Command::Clear(self.bind(0..self.layout.span().end, 1, true)?.0))
    }

    /// A binding that writes exactly these `elements` of the operand's buffer.
    pub(super) fn bind_exactly(&self, elements: Range<usize>) -> Result<Binding> {
        let (buffer, size) =
            (self.bind(elements.clone(), 1, true)?.0.buffer, self.dtype.size() as u64);
        Ok(Binding::of(&buffer, elements.start as u64 * size, elements.len() as u64 * size, true))
    }

    /// An array whose buffer is yet to be allocated.
    pub(crate) fn pending(shape: &[usize], dtype: DType) -> Result<Self> {
        Ok(Self { storage: Storage::Pending, layout: Layout::dense(shape)?, dtype })
    }

    /// Where the elements lie.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The value, if this is a host number.
    pub fn as_number(&self) -> Option<Scalar> {
        match self.storage {
            Storage::Number(value) => Some(value),
            _ => None,
        }
    }

    /// Whether one value stands for all elements: a host number, an array of one element, or a
    /// virtual array.
    pub(crate) fn is_scalar(&self) -> bool {
        self.layout.len() == 1 || self.layout.is_virtual()
    }

    /// Whether this is a host number, a fault word, or a virtual array: one whose single stored value stands
    /// for every element. A result of such operands alone may be virtual too.
    pub(crate) fn is_virtual(&self) -> bool {
        self.layout.is_virtual() || matches!(self.storage, Storage::Number(_) | Storage::Faults(_))
    }

    /// Whether the elements are in device memory.
    pub fn is_stored(&self) -> bool {
        self.buffer().is_some() || matches!(self.storage, Storage::Pending)
    }

    /// Whether the elements are in a host's image. Skeletons and linked kernels can read an image,
    /// and standalone kernels cannot.
    pub(crate) fn is_image(&self) -> bool {
        self.image().is_some()
    }

    /// The host's image that holds the elements, if they are in one.
    pub(crate) fn image(&self) -> Option<&Image> {
        self.buffer()?.image()
    }

    /// Whether this operand and `other` are the same elements of one source, in the same order.
    pub(crate) fn is_same_view(&self, other: &Self) -> bool {
        self.has_same_source(other) && self.layout == other.layout
    }

    /// Whether this operand and `other` have the same value at each place. Numbers never count as the same.
    pub(super) fn has_same_source(&self, other: &Self) -> bool {
        self.dtype == other.dtype
            && match (&self.storage, &other.storage) {
                (Storage::Buffer(a), Storage::Buffer(b))
                | (Storage::Faults(a), Storage::Faults(b)) => a.id() == b.id(),
                (Storage::Table(a, ours), Storage::Table(b, theirs)) => {
                    a.id() == b.id() && ours == theirs
                }
                (Storage::RowResult(a), Storage::RowResult(b)) => a == b,
                (Storage::Index, Storage::Index) | (Storage::QuadIndex, Storage::QuadIndex) => true,
                _ => false,
            }
    }

    /// Whether one binding on `device` can cover all the elements.
    pub(crate) fn is_within_binding_range(&self, device: &Capabilities) -> bool {
        let bytes = self.bytes(self.layout.span(), device.binding_alignment());
        bytes.end - bytes.start <= device.max_binding_range()
    }

    /// The offset, in elements, from the start of a standalone kernel's binding to the element whose indices
    /// are all zero. A binding starts at an aligned address, so this need not be 0.
    pub fn binding_offset(&self, device: &Capabilities) -> usize {
        let per_alignment = device.binding_alignment() as usize / self.dtype.size();
        self.layout.offset() - self.layout.span().start / per_alignment * per_alignment
    }

    /// A view of part of `axis`, such as the piece that one dispatch takes.
    ///
    /// # Errors
    /// There is no such axis, or the step is zero.
    #[inline(never)]
    pub fn slice(&self, axis: isize, slice: impl Into<Slice>) -> Result<Self> {
        Ok(self.with_layout(self.layout.slice(axis, slice.into())?))
    }

    /// The elements at one index of `axis`, without that axis.
    ///
    /// # Errors
    /// There is no such axis, or no such index.
    pub fn index(&self, axis: isize, index: isize) -> Result<Self> {
        Ok(self.with_layout(self.layout.index(axis, index)?))
    }

    /// A view with the axes in reverse order.
    #[must_use]
    pub fn transpose(&self) -> Self {
        self.with_layout(self.layout.transpose())
    }

    /// A view with the axes in the given order.
    ///
    /// # Errors
    /// `order` does not name each axis once.
    pub fn permute(&self, order: impl AsRef<[isize]>) -> Result<Self> {
        Ok(self.with_layout(self.layout.permute(order.as_ref())?))
    }

    /// A view with another shape, whose elements keep their row-major order.
    ///
    /// # Errors
    /// The number of elements differs, or no strides can express the shape.
    #[inline(never)]
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.with_layout(self.layout.reshape(shape.as_ref())?))
    }

    /// A view without `axis`, whose extent is 1.
    ///
    /// # Errors
    /// There is no such axis, or its extent is not 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        Ok(self.with_layout(self.layout.squeeze(axis)?))
    }

    /// A view with a new axis of extent 1, which is `axis` of the result.
    ///
    /// # Errors
    /// There is no such place, or the rank would be too high.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        Ok(self.with_layout(self.layout.unsqueeze(axis)?))
    }

    /// A view, for reading only, that repeats the elements to fill `shape` by NumPy's rules.
    ///
    /// # Errors
    /// The operand does not broadcast to `shape`.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.with_layout(self.layout.broadcast_to(shape.as_ref())?))
    }

    #[inline(never)]
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self { storage: self.storage.clone(), layout, dtype: self.dtype }
    }

    pub(crate) fn buffer(&self) -> Option<&Buffer> {
        match &self.storage {
            Storage::Buffer(buffer) | Storage::Table(buffer, _) | Storage::Faults(buffer) => {
                Some(buffer)
            }
            _ => None,
        }
    }

    /// Has the operand lie in `other`, if it has a buffer.
    pub(crate) fn replace_buffer(&mut self, other: Buffer) {
        if let Storage::Buffer(own) | Storage::Table(own, _) = &mut self.storage {
            *own = other;
        }
    }

    /// Whether any two of `operands` [may overlap](Self::may_overlap).
    pub(crate) fn any_overlap(operands: &[Self]) -> bool {
        let meets_earlier =
            |(at, own): (usize, &Self)| operands[..at].iter().any(|other| other.may_overlap(own));
        operands.iter().enumerate().any(meets_earlier)
    }

    /// Whether both operands lie in one buffer.
    pub(crate) fn shares_buffer(&self, other: &Self) -> bool {
        self.buffer().zip(other.buffer()).is_some_and(|(a, b)| a.id() == b.id())
    }

    /// Whether the operand is an array in a buffer, and not a table.
    pub(crate) fn is_array(&self) -> bool {
        matches!(self.storage, Storage::Buffer(_))
    }

    /// Whether the elements may have been written since the operand's buffer had `version`.
    pub(crate) fn is_stale(&self, version: Option<u64>) -> bool {
        let built_on = self.buffer().zip(version);
        built_on.is_some_and(|(buffer, version)| buffer.has_changed(|| self.region(), version))
    }

    /// Whether this operand and `other` may share an element.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        let both = self.buffer().zip(other.buffer());
        both.is_some_and(|(ours, theirs)| ours.handle() == theirs.handle())
            && self.region().may_overlap(other.region())
    }

    /// The region of the buffer that a call may touch through this operand, for finding overlaps.
    pub(crate) fn region(&self) -> Region {
        Region::of(self.footprint(), self.dtype.size())
            .moved(self.image().map_or(0, Image::first_byte))
    }

    /// Whether the operand's buffer holds this many elements. Only a host's buffer may end within a
    /// quad, which must then not be loaded whole.
    pub(super) fn has_room_for(&self, elements: usize) -> bool {
        self.buffer().is_none_or(|buffer| (elements * self.dtype.size()) as u64 <= buffer.end())
    }

    /// A binding that covers these `elements` of the operand's buffer, and the element at which it
    /// starts, which is a multiple of `alignment` bytes.
    pub(super) fn bind(
        &self,
        elements: Range<usize>,
        alignment: u64,
        written: bool,
    ) -> Result<(Binding, usize)> {
        let unbound = || Error::invalid("dispatch", "an operand has no buffer");
        let buffer = self.buffer().ok_or_else(unbound)?.clone();
        let changed = if written { self.region() } else { Region::default() };
        if let Some(image) = buffer.image() {
            if written {
                let cause = "this kernel cannot write an image; use `map_into`";
                return Err(Error::invalid("dispatch", cause));
            }
            image.check_readable()?;
            return Ok((Binding { buffer, offset: 0, size: 0, written, changed }, 0));
        }
        let bytes = self.bytes(elements, alignment);
        let size = bytes.end.min(buffer.end()) - bytes.start;

        let binding = Binding { buffer, offset: bytes.start, size, written, changed };
        Ok((binding, bytes.start as usize / self.dtype.size()))
    }

    /// The bytes to bind for `elements`: from an aligned start to the end of a whole quad, and
    /// never empty.
    fn bytes(&self, elements: Range<usize>, alignment: u64) -> Range<u64> {
        let size = self.dtype.size() as u64;
        let end = (elements.end as u64).saturating_mul(size).clamp(1, u64::MAX / 2);
        elements.start as u64 * size / alignment * alignment..end.next_multiple_of(QUAD_BYTES)
    }
}
