//! What a call's commands add up to.

use super::Operand;
use crate::device::{Buffer, Command};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

/// What an algorithm records for one call. Two algorithms with equal plans are twins: they run the
/// same kernels on the same memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    loads: Vec<&'static str>,
    group_size: u32,
    dispatches: usize,
    scratch_bytes: u64,
    bytes_moved: u64,
    has_soft_float64: bool,
    fingerprint: u64,
}

/// The memory that a plan makes for itself.
struct Scratch {
    buffer: usize,
    bytes: u64,
}

impl Plan {
    /// `own` are the call's inputs and outputs, in that order.
    pub(crate) fn of<'a>(commands: &[Command], own: impl Iterator<Item = &'a Operand>) -> Self {
        let own: Vec<_> = own.filter_map(Operand::buffer).map(Buffer::id).collect();
        let (mut hasher, mut scratch) = (DefaultHasher::new(), Vec::<Scratch>::new());
        let (mut dispatches, mut bytes_moved) = (Vec::new(), 0u64);
        for command in commands {
            std::mem::discriminant(command).hash(&mut hasher);
            for binding in command.bindings() {
                let buffer = binding.buffer.id();
                let as_own = own.iter().position(|&known| known == buffer);
                let mut as_scratch = scratch.iter().position(|known| known.buffer == buffer);
                if as_own.is_none() && binding.written {
                    let position = *as_scratch.get_or_insert_with(|| {
                        scratch.push(Scratch { buffer, bytes: 0 });
                        scratch.len() - 1
                    });
                    let bytes = &mut scratch[position].bytes;
                    *bytes = (binding.offset + binding.size).max(*bytes);
                }
                // What is neither, such as an algorithm's own table, is known only by its identity.
                let identity = as_own.or(as_scratch).is_none().then_some(buffer);
                (as_own, as_scratch, identity).hash(&mut hasher);
                (binding.offset, binding.size, binding.written).hash(&mut hasher);
            }
            bytes_moved = bytes_moved.saturating_add(command.bytes_moved());
            if let Command::Dispatch(dispatch) = command {
                (dispatch.pipeline.outline().key, &dispatch.params, dispatch.groups)
                    .hash(&mut hasher);
                dispatches.push(dispatch);
            }
        }
        let main = dispatches.iter().rev().max_by_key(|dispatch| dispatch.bytes_moved);
        let outline = main.map(|dispatch| dispatch.pipeline.outline().clone()).unwrap_or_default();
        Self {
            loads: outline.loads,
            group_size: outline.group_size,
            dispatches: dispatches.len(),
            scratch_bytes: scratch.iter().map(|scratch| scratch.bytes).sum(),
            bytes_moved,
            has_soft_float64: dispatches
                .iter()
                .any(|each| each.pipeline.outline().has_soft_float64),
            fingerprint: hasher.finish(),
        }
    }

    /// The ways in which its main kernel, the one that moves the most, reads arrays: `vector`,
    /// `shifted`, `interleaved`, `gather`, `splat`, `fixed`, `held` or `table`. There are none for a
    /// kernel that binds its own buffers.
    pub fn loads(&self) -> &[&'static str] {
        &self.loads
    }

    /// The invocations in a workgroup of that kernel.
    pub fn group_size(&self) -> u32 {
        self.group_size
    }

    /// The number of dispatches.
    pub fn dispatches(&self) -> usize {
        self.dispatches
    }

    /// The bytes of its scratch and its temporaries.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }

    /// The bytes that it reads and writes, counting an element once for each command that touches it.
    pub fn bytes_moved(&self) -> u64 {
        self.bytes_moved
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.loads.is_empty() {
            write!(f, "{} loads, ", self.loads.join(" and "))?;
        }
        match self.dispatches {
            0 => write!(f, "no dispatch")?,
            1 => write!(f, "groups of {}, 1 dispatch", self.group_size)?,
            count => write!(f, "groups of {}, {count} dispatches", self.group_size)?,
        }
        match self.scratch_bytes {
            0 => write!(f, ", no scratch")?,
            bytes => write!(f, ", {} of scratch", Bytes(bytes))?,
        }
        write!(f, ", {} moved", Bytes(self.bytes_moved))?;
        if self.has_soft_float64 { write!(f, ", f64 in software") } else { Ok(()) }
    }
}

struct Bytes(u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.max(1).ilog2() / 10).min(3) {
            0 => write!(f, "{} B", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB"][power as usize - 1];
                write!(f, "{:.1} {unit}", self.0 as f64 / f64::from(1 << (10 * power)))
            }
        }
    }
}
