//! All that the plan of a call can depend on, as words.

use crate::device::Buffer;
use crate::dispatch::Reporting;
use crate::launch::{Input, Operand, Storage};
use crate::registry::Order;
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash, Hasher};

/// A call with a longer program gets no key, which bounds the memory that keys take.
const MAX_NODES: usize = 64;
/// Nor does a call with more inputs. Each operand is compared with all before it.
const MAX_INPUTS: usize = 64;

/// Two calls on one registry have equal keys only if they differ in nothing but which buffers they use.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(SmallVec<[u64; 64]>);

/// The buffers of a call, in the order in which its key mentions them.
pub(super) type Buffers = SmallVec<[Buffer; 4]>;

impl Key {
    /// An empty key with room for this many words.
    pub(crate) fn with_room(words: usize) -> Self {
        Self(SmallVec::with_capacity(words))
    }

    /// The key of an order as its caller stated it, so that a repeat skips the checks too. `None` if it is always planned afresh.
    pub(super) fn of(order: &Order<'_>) -> Option<(Self, Buffers)> {
        let Order { entry, inputs, options, outputs: given, .. } = order;
        if inputs.len() > MAX_INPUTS {
            return None;
        }
        let (mut key, mut buffers) = (Self::default(), Buffers::new());
        (std::ptr::from_ref(*entry), inputs.len(), given.len(), Reporting::is_off()).hash(&mut key);
        options.hash_unless_pinned(&mut key)?;
        for Input { operands, program, shape } in inputs {
            if program.nodes.len() > MAX_NODES {
                return None;
            }
            (program, operands.len()).hash(&mut key);
            key.add_all(shape.iter().copied());
            operands.iter().try_for_each(|operand| key.add_operand(operand, &mut buffers))?;
        }
        given.iter().try_for_each(|output| key.add_operand(output, &mut buffers))?;
        Some((key, buffers))
    }

    fn add_operand(&mut self, operand: &Operand, buffers: &mut Buffers) -> Option<()> {
        self.add_view(operand);
        match &operand.storage {
            Storage::Buffer(buffer) if !operand.is_image() => {
                // Which of the earlier operands it shares a buffer with, as one array or as two wraps.
                let same = buffers.iter().position(|other| other.id() == buffer.id());
                let alias = buffers.iter().position(|other| other.handle() == buffer.handle());
                let earlier = [same, alias].map(|at| at.unwrap_or(buffers.len()));
                (buffer.end(), buffer.is_frozen(), earlier[0], earlier[1]).hash(self);
                buffers.push(buffer.clone());
            }
            Storage::Number(_) | Storage::Index | Storage::QuadIndex => {}
            _ => return None,
        }
        Some(())
    }

    /// Adds all of `operand` but which buffer it has.
    pub(crate) fn add_view(&mut self, operand: &Operand) {
        let (Operand { storage, dtype, .. }, layout) = (operand, operand.footprint());
        (std::mem::discriminant(storage), dtype).hash(self);
        if let Storage::Number(value) = storage {
            return value.to_bits(*dtype).hash(self);
        }
        self.write_usize(layout.offset());
        self.add_all(layout.shape().iter().copied());
        self.add_all(layout.strides().iter().map(|&stride| stride as usize));
    }

    pub(crate) fn add_all(&mut self, values: impl ExactSizeIterator<Item = usize>) {
        self.write_usize(values.len());
        values.for_each(|value| self.write_usize(value));
    }
}

/// The key keeps what it is given, so unlike hashes, two keys are never equal by chance.
impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.write_usize(bytes.len());
        for chunk in bytes.chunks(8) {
            self.0.push(chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    fn write_u8(&mut self, value: u8) {
        self.0.push(value.into());
    }

    fn write_isize(&mut self, value: isize) {
        self.0.push(value as u64);
    }

    fn write_u32(&mut self, value: u32) {
        self.0.push(value.into());
    }

    fn write_u64(&mut self, value: u64) {
        self.0.push(value);
    }

    fn write_usize(&mut self, value: usize) {
        self.0.push(value as u64);
    }

    fn finish(&self) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(&self.0)
    }
}
