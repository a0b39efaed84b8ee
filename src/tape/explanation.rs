//! What the compiler has made of a capture, for people.

use crate::device::{Command, Label};
use crate::launch::in_units;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// The most calls that are listed in one line.
const MAX_LISTED: usize = 12;

/// The kernels of a [`Sequence`](crate::Sequence), the calls that each does the work of, and why a result is stored. It prints as a list.
#[derive(Clone)]
pub struct SequenceExplanation(pub(crate) Arc<Account>);

#[derive(Default)]
pub(crate) struct Account {
    /// The operation of each call. A command that was planned before compiling counts as a call.
    pub(crate) calls: Vec<Cow<'static, str>>,
    pub(crate) groups: Vec<Group>,
    pub(crate) temporary_bytes: u64,
    /// The names of the passes that changed the program.
    pub(crate) passes: Vec<&'static str>,
}

/// Calls that were planned as one.
#[derive(Clone)]
pub(crate) struct Group {
    calls: SmallVec<[u32; 2]>,
    /// The label of the last command.
    label: Option<Arc<Label>>,
    dispatches: usize,
    note: Option<Cow<'static, str>>,
}

impl Group {
    pub(crate) fn new(
        calls: &[u32],
        commands: &[Command],
        note: Option<Cow<'static, str>>,
    ) -> Self {
        let dispatches = commands.iter().filter_map(Command::as_dispatch).count();
        Self { calls: calls.into(), label: commands.last().map(Command::label), dispatches, note }
    }
}

impl Account {
    /// The account of `commands` that have not been compiled.
    pub(crate) fn of_each(commands: &[Command]) -> Self {
        let groups = (0..)
            .zip(commands.chunks(1))
            .map(|(call, own)| Group::new(&[call], own, None))
            .collect();
        Self {
            calls: commands.iter().map(|own| own.label().operation.clone().into()).collect(),
            groups,
            ..Self::default()
        }
    }

    /// The groups, with those that share a label as one. Each kernel of a loop's body is then there once, and not once for each round.
    fn merged_groups(&self) -> Vec<Group> {
        let (mut merged, mut places, mut place) =
            (Vec::<Group>::new(), FxHashMap::default(), usize::MAX);
        for group in &self.groups {
            // A copy or a clear gets a new label each time, so it is known by its name and by what it follows.
            let key = group.label.as_ref().map(|label| match group.dispatches {
                0 => Err((label.operation.as_str(), place)),
                _ => Ok(Arc::as_ptr(label)),
            });
            let next = merged.len();
            place = key.map_or(next, |key| *places.entry(key).or_insert(next));
            match merged.get_mut(place) {
                Some(first) => {
                    first.calls.extend_from_slice(&group.calls);
                    first.dispatches += group.dispatches;
                }
                None => merged.push(group.clone()),
            }
        }
        merged
    }

    fn listed(&self, mut calls: Vec<u32>) -> String {
        calls.sort_unstable();
        calls.dedup();
        let each = calls
            .iter()
            .take(MAX_LISTED)
            .map(|&call| format!("{call} {}", self.calls[call as usize]));
        let more =
            calls.len().checked_sub(MAX_LISTED + 1).map(|more| format!("and {} more", more + 1));
        Vec::from_iter(each.chain(more)).join(", ")
    }
}

impl SequenceExplanation {
    /// The dispatches of one run.
    pub fn dispatches(&self) -> usize {
        self.0.groups.iter().map(|group| group.dispatches).sum()
    }

    /// The bytes that the compiler has planned for temporaries and scratch. With the compiler off, that is 0.
    pub fn temporary_bytes(&self) -> u64 {
        self.0.temporary_bytes
    }
}

impl fmt::Display for SequenceExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (account, bytes) = (&*self.0, in_units(self.temporary_bytes()));
        write!(
            f,
            "calls: {}, dispatches: {}, temporaries: {bytes}",
            account.calls.len(),
            self.dispatches()
        )?;
        let mut is_unused = vec![true; account.calls.len()];
        for Group { calls, label, dispatches, note } in &account.merged_groups() {
            calls.iter().for_each(|&call| is_unused[call as usize] = false);
            let Some(label) = label else { continue };
            write!(f, "\n{}", format!("{} {}", label.name(), label.shapes).trim_end())?;
            if *dispatches > 1 {
                write!(f, ", in {dispatches} dispatches")?;
            }
            write!(f, "\n  calls: {}", account.listed(calls.to_vec()))?;
            if let Some(note) = note {
                write!(f, "\n  not fused further: {note}")?;
            }
        }
        let unused = Vec::from_iter(
            (0..).zip(is_unused).filter_map(|(call, is_unused)| is_unused.then_some(call)),
        );
        if unused.is_empty() {
            Ok(())
        } else {
            write!(f, "\nleft out, as nothing uses their results: {}", account.listed(unused))
        }
    }
}

impl fmt::Debug for SequenceExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
