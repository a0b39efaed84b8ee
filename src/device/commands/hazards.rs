//! Decides where barriers go: before a command that uses a buffer written since the last barrier,
//! or that writes one used since then. A barrier is global, so it covers every earlier access.

use rustc_hash::FxHashMap;

/// The handles of the buffers used since the last barrier, each with whether it was written.
#[derive(Default)]
pub(crate) struct Hazards(FxHashMap<u64, bool>);

impl Hazards {
    /// Notes a command's (buffer, written) accesses. Returns whether a barrier must precede it.
    pub(crate) fn admit(&mut self, accesses: impl Iterator<Item = (u64, bool)> + Clone) -> bool {
        let conflicts = |(buffer, writes)| self.0.get(&buffer).is_some_and(|&was| was || writes);
        let needs_barrier = accesses.clone().any(conflicts);
        if needs_barrier {
            self.clear();
        }
        for (buffer, writes) in accesses {
            *self.0.entry(buffer).or_default() |= writes;
        }
        needs_barrier
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The validation layer misses write-after-write hazards, so the tracker is held to a model.
    #[test]
    fn a_barrier_goes_exactly_where_two_unseparated_commands_conflict() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut hazards = Hazards::default();
        let mut unseparated: Vec<(u64, bool)> = Vec::new();
        for _ in 0..10_000 {
            let command: Vec<_> =
                (0..rng.usize(1..4)).map(|_| (rng.u64(..12), rng.u8(..3) == 0)).collect();
            let conflict = command.iter().any(|&(buffer, writes)| {
                unseparated.iter().any(|&(other, wrote)| buffer == other && (writes || wrote))
            });
            assert_eq!(hazards.admit(command.iter().copied()), conflict);
            if conflict {
                unseparated.clear();
            }
            unseparated.extend(command);
        }
    }
}
