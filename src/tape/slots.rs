//! The memory plan: temporaries whose lifetimes do not meet take turns in one slot.

use super::ordering::SMALL_BYTES;
use super::{Known, Step};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The most slots that are tried for one temporary, which keeps planning linear.
const MAX_TRIED: usize = 64;

/// The size of a temporary, and the positions of the first and of the last command for which it needs its memory.
#[derive(Clone, Copy)]
pub(super) struct Lifetime {
    bytes: u64,
    first: usize,
    last: usize,
}

/// The lifetime of each buffer that is a temporary, and that some step uses.
pub(super) fn lifetimes(
    steps: &[Step],
    wave_ends: &[usize],
    buffers: &[Known],
) -> Vec<Option<Lifetime>> {
    let mut lifetimes = vec![None; buffers.len()];
    for (at, step) in steps.iter().enumerate() {
        for binding in step.command.bindings() {
            if let Known::Temporary(bytes) = buffers[binding.buffer] {
                // Reusing memory within a wave takes a barrier, which only a large saving is worth.
                let last = if bytes <= SMALL_BYTES / 4 { wave_ends[at] } else { at };
                lifetimes[binding.buffer].get_or_insert(Lifetime { bytes, first: at, last }).last =
                    last;
            }
        }
    }
    lifetimes
}

/// Gives each lifetime a slot, and each slot its size. The largest go first, so that the small ones fill the gaps between them.
pub(super) fn assign(lifetimes: &[Option<Lifetime>]) -> (Vec<Option<usize>>, Vec<u64>) {
    let mut order =
        Vec::from_iter(lifetimes.iter().enumerate().filter_map(|(at, own)| Some((at, (*own)?))));
    order.sort_by_key(|(_, own)| (Reverse(own.bytes), own.first));
    let (mut places, mut sizes) = (vec![None; lifetimes.len()], Vec::new());
    // For each slot, the last command of each of its temporaries, by the first.
    let mut taken = Vec::<BTreeMap<usize, usize>>::new();
    let mut start = 0;
    for (at, Lifetime { bytes, first, last }) in order {
        let is_free = |&slot: &usize| {
            taken[slot].range(..=last).next_back().is_none_or(|(_, &end)| end < first)
        };
        let count = taken.len();
        let slot = (start..count).chain(0..start).take(MAX_TRIED).find(is_free).unwrap_or(count);
        if slot == count {
            taken.push(BTreeMap::new());
            sizes.push(bytes);
        }
        // Among many slots, the search goes on from where it last succeeded, or else from where it gave up.
        if count > MAX_TRIED {
            start = if slot < count { slot } else { (start + MAX_TRIED) % count };
        }
        taken[slot].insert(first, last);
        places[at] = Some(slot);
    }
    (places, sizes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn temporaries_that_share_a_slot_fit_it_and_never_meet() {
        let mut rng = fastrand::Rng::with_seed(12);
        for longest in [3, 40, 600] {
            let lifetime = |first| {
                Some(Lifetime {
                    bytes: 256 << rng.u32(..4),
                    first,
                    last: first + rng.usize(..longest),
                })
            };
            let lifetimes = Vec::from_iter((0..2000).map(lifetime));
            let (places, sizes) = assign(&lifetimes);
            let placed = Vec::from_iter(lifetimes.iter().flatten().zip(places.iter().flatten()));
            assert_eq!(placed.len(), lifetimes.len());
            for (at, (own, slot)) in placed.iter().enumerate() {
                assert!(own.bytes <= sizes[**slot]);
                assert!(
                    placed[..at].iter().all(|(other, its)| its != slot || other.last < own.first)
                );
            }
            let live = |at| {
                placed
                    .iter()
                    .filter(|(own, _)| (own.first..=own.last).contains(&at))
                    .map(|(own, _)| own.bytes)
                    .sum()
            };
            let (peak, total): (u64, u64) =
                ((0..2000).map(live).max().unwrap(), sizes.iter().sum());
            assert!(total < 2 * peak, "{total} for a peak of {peak}");
        }
    }
}
