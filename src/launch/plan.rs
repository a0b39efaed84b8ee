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
    dispatches: Vec<DispatchSize>,
    scratch_bytes: u64,
    bytes_moved: u64,
    has_soft_float64: bool,
    /// A hash of every command, by which twins are told from other plans.
    fingerprint: u64,
}

/// How large one dispatch of a [`Plan`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DispatchSize {
    /// The invocations of all its workgroups; 0 if only the device will know their number.
    pub invocations: u64,
    /// Its share of [`Plan::bytes_moved`]. Where the limit on workgroups splits a dispatch, the last piece counts them all.
    pub bytes_moved: u64,
}

impl Plan {
    /// Sums up `commands`. `own` are the call's inputs and outputs, in that order.
    pub(crate) fn of<'a>(commands: &[Command], own: impl Iterator<Item = &'a Operand>) -> Self {
        // A buffer's id differs from one rehearsal to the next, so buffers are hashed by their position here:
        // first the call's own, and then the scratch, in the order in which it is first written.
        let mut known: Vec<_> = own.filter_map(Operand::buffer).map(Buffer::id).collect();
        let (first_scratch, mut sizes) = (known.len(), vec![0; known.len()]);
        let (mut hasher, mut dispatches, mut bytes_moved) =
            (DefaultHasher::new(), Vec::new(), 0u64);
        for command in commands {
            std::mem::discriminant(command).hash(&mut hasher);
            for binding in command.bindings() {
                let buffer = binding.buffer.id();
                if binding.written && !known.contains(&buffer) {
                    known.push(buffer);
                    sizes.push(0);
                }
                // Any other buffer, such as an algorithm's own table, is known only by its id.
                let position = known.iter().position(|&id| id == buffer).ok_or(buffer);
                if let (Ok(at), true) = (position, binding.written) {
                    sizes[at] = (binding.offset + binding.size).max(sizes[at]);
                }
                (position, binding.offset, binding.size, binding.written).hash(&mut hasher);
            }
            bytes_moved = bytes_moved.saturating_add(command.bytes_moved());
            if let Command::Dispatch(dispatch) = command {
                let outline = &dispatch.pipeline.outline;
                (outline.key, &dispatch.params, dispatch.groups).hash(&mut hasher);
                let invocations = dispatch.groups.count() * u64::from(outline.group_size);
                dispatches.push((
                    outline,
                    DispatchSize { invocations, bytes_moved: dispatch.bytes_moved },
                ));
            }
        }
        let main = dispatches.iter().rev().max_by_key(|(_, size)| size.bytes_moved);
        let main = main.map(|&(outline, _)| outline.clone()).unwrap_or_default();
        Self {
            loads: main.loads,
            group_size: main.group_size,
            dispatches: dispatches.iter().map(|&(_, size)| size).collect(),
            scratch_bytes: sizes[first_scratch..].iter().sum(),
            bytes_moved,
            has_soft_float64: dispatches.iter().any(|(outline, _)| outline.has_soft_float64),
            fingerprint: hasher.finish(),
        }
    }

    /// The ways in which the main kernel, the one that moves the most bytes, reads arrays:
    /// `vector`, `shifted`, `interleaved`, `gather`, `splat`, `fixed`, `held` or `table`. There are
    /// none for a kernel that binds its own buffers.
    pub fn loads(&self) -> &[&'static str] {
        &self.loads
    }

    /// The invocations in a workgroup of the main kernel.
    pub fn group_size(&self) -> u32 {
        self.group_size
    }

    /// The number of dispatches.
    pub fn dispatches(&self) -> usize {
        self.dispatches.len()
    }

    /// The size of each dispatch, in order. A large GPU is idle below some 2¹⁵ invocations.
    pub fn dispatch_sizes(&self) -> &[DispatchSize] {
        &self.dispatches
    }

    /// The bytes of the call's scratch and temporaries.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }

    /// The bytes that the call reads and writes, counting an element once for each command that
    /// touches it.
    pub fn bytes_moved(&self) -> u64 {
        self.bytes_moved
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.loads.is_empty() {
            write!(f, "{} loads, ", self.loads.join(" and "))?;
        }
        match self.dispatches() {
            0 => write!(f, "no dispatch")?,
            1 => write!(f, "groups of {}, 1 dispatch", self.group_size)?,
            count => write!(f, "groups of {}, {count} dispatches", self.group_size)?,
        }
        match self.scratch_bytes {
            0 => write!(f, ", no scratch")?,
            bytes => write!(f, ", {} of scratch", in_units(bytes))?,
        }
        write!(f, ", {} moved", in_units(self.bytes_moved))?;
        if self.has_soft_float64 { write!(f, ", f64 in software") } else { Ok(()) }
    }
}

/// A size for people to read, such as `1.5 MiB`.
pub(crate) fn in_units(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(3);
    let unit = ["B", "KiB", "MiB", "GiB"][power as usize];
    let decimals = usize::from(power > 0);
    format!("{:.decimals$} {unit}", bytes as f64 / f64::from(1 << (10 * power)))
}
