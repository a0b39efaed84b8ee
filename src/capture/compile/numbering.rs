//! Numbers the buffers of a tape, and finds those that nothing outside it can see.

use crate::device::{Buffer, ImageUse};
use crate::dispatch::Key;
use crate::tape::{Known, Task};
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::Hash;

/// About the words that a call takes in a key.
const KEY_WORDS: usize = 80;

/// The buffers of a tape, in the order in which it first uses them.
pub(super) struct Numbering {
    buffers: Vec<Buffer>,
    /// The number of each buffer, by its id.
    numbers: FxHashMap<usize, usize>,
    /// For each buffer, whether the capture made it, and no array, expression, read or handle refers to it any more.
    are_private: Vec<bool>,
}

impl Numbering {
    /// `deferred` are the buffers that the capture has made. Those clones and the tasks' must be all that the capture holds.
    pub(super) fn of(tasks: &[Task], deferred: &[Buffer]) -> Self {
        let (mut buffers, mut held) = (Vec::new(), Vec::new());
        let mut numbers = FxHashMap::with_capacity_and_hasher(2 * tasks.len(), Default::default());
        let mut count = |buffer: &Buffer, _| {
            let number = *numbers.entry(buffer.id()).or_insert_with(|| {
                buffers.push(buffer.clone());
                held.push(1);
                held.len() - 1
            });
            held[number] += 1;
        };
        tasks.iter().for_each(|task| task.each_buffer(&mut count));
        deferred.iter().for_each(|buffer| count(buffer, false));
        let mut are_private = vec![false; buffers.len()];
        for buffer in deferred {
            let number = numbers[&buffer.id()];
            // One whose handle was asked for has memory already.
            are_private[number] = buffer.is_unsettled() && buffer.clones() == held[number];
        }
        Self { buffers, numbers, are_private }
    }

    pub(super) fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    pub(super) fn number(&self, buffer: &Buffer) -> Option<usize> {
        self.numbers.get(&buffer.id()).copied()
    }

    pub(super) fn is_private(&self, buffer: &Buffer) -> bool {
        self.number(buffer).is_some_and(|number| self.are_private[number])
    }

    /// The ids of the private buffers.
    pub(super) fn private(&self) -> FxHashSet<usize> {
        self.buffers
            .iter()
            .zip(&self.are_private)
            .filter(|(_, is_private)| **is_private)
            .map(|(buffer, _)| buffer.id())
            .collect()
    }

    /// What a schedule knows of each buffer.
    pub(super) fn known(&self) -> impl Iterator<Item = Known> {
        let mut wraps = FxHashMap::default();
        self.buffers.iter().enumerate().map(move |(number, buffer)| {
            match self.are_private[number] {
                true => Known::Temporary(buffer.end()),
                false if buffer.is_unsettled() => Known::Kept(number),
                false => Known::Kept(*wraps.entry(buffer.handle()).or_insert(number)),
            }
        })
    }

    /// All that the schedule of `tasks` can depend on. Two tapes have equal keys only if they differ in nothing but which buffers they use.
    pub(super) fn key(&self, tasks: &[Task]) -> Key {
        let (mut key, mut name) =
            (Key::with_room(KEY_WORDS * tasks.len()), |buffer: &Buffer| self.numbers[&buffer.id()]);
        tasks.len().hash(&mut key);
        for task in tasks {
            task.describe_work(&mut key, &mut name);
            (task.are_new, task.outputs.len(), &task.scopes).hash(&mut key);
            for output in &task.outputs {
                key.add_view(output);
                output.buffer().map(name).hash(&mut key);
            }
        }
        for (buffer, known) in self.buffers.iter().zip(self.known()) {
            let kept = if let Known::Kept(least) = known { least } else { usize::MAX };
            let image = buffer.image().map(|own| {
                let uses = [ImageUse::Read, ImageUse::Stored, ImageUse::CopiedTo]
                    .map(|usage| own.allows(usage));
                (own.kind, own.extent(), own.first_byte(), uses)
            });
            (buffer.end(), kept, buffer.is_wrapped(), buffer.is_frozen(), image).hash(&mut key);
        }
        key
    }
}
