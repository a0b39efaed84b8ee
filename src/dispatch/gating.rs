//! Commands that run only if a value on the device says so.
//!
//! Each of them becomes an indirect dispatch. A small kernel, the **gate**, runs first. It reads the value, and writes either the dispatch's counts of
//! workgroups or zeros.

use super::Encoder;
use crate::device::{Binding, Command, Groups};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Commands, Input, Kernel, Launch, Operand, Storage, Walk};
use crate::layout::{AxisSet, Layout};
use crate::link::{Shader, built_in};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

static GATE: Shader = built_in!("control/gate");

/// The most entries that one dispatch of the gate has room for among its parameters.
const MAX_ENTRIES: usize = 512;
/// The bytes of an indirect dispatch's counts.
const COUNTS_BYTES: u64 = 12;
/// The workgroup size and the rounds of the maps that stand in for copies and clears. One shape serves every device.
const MOVING_GROUP: u32 = 64;
const MOVING_ROUNDS: usize = 16;

/// Commands, with the values for which they run.
pub(crate) type Case = (RangeInclusive<u32>, Commands);

/// The parameters of one entry of the gate: the least and the greatest value that open it, and its counts of workgroups.
type Entry = [u32; 5];

impl Encoder<'_> {
    /// Returns the commands that `work` records, in place of keeping them. They may never run, so they count as filling no array that was there before.
    pub(crate) fn aside(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Commands> {
        let (first, unfilled, was_holding) =
            (self.commands.len(), self.unfilled.clone(), self.holds_commands);
        self.holds_commands = true;
        let outcome = work(self);
        self.holds_commands = was_holding;
        self.unfilled.retain(|own| !unfilled.contains(own));
        self.unfilled.extend(unfilled);
        let commands = self.commands.split_off(first.min(self.commands.len()));
        outcome.map(|()| commands)
    }

    /// Records the commands of each of the `cases`, so that they run only if `value`, which has one element, is among the case's values. It is read as a u32,
    /// before any of them. The i64 `openings` grows by 1 if it is not zero.
    pub(crate) fn gate(
        &mut self,
        value: Input,
        cases: Vec<Case>,
        openings: Option<&Operand>,
    ) -> Result<()> {
        let (mut entries, mut gated) = (Vec::new(), Vec::new());
        let mut numbers = FxHashMap::<Entry, usize>::default();
        for (values, commands) in cases {
            for command in self.as_dispatches(commands)? {
                let entry =
                    command.as_dispatch().and_then(|own| own.groups.grid()).map(|[x, y, z]| {
                        let entry = [*values.start(), *values.end(), x, y, z];
                        *numbers.entry(entry).or_insert_with(|| {
                            entries.push(entry);
                            entries.len() - 1
                        })
                    });
                gated.push((command, entry));
            }
        }
        // A dispatch that is indirect already gets its counts from an earlier one. If that is skipped, they must be zeros.
        let are_indirect = gated.iter().filter(|(_, entry)| entry.is_none());
        self.commands
            .extend(clearing(are_indirect.filter_map(|(command, _)| command.bindings().last())));

        let table = self.launcher.scratch(COUNTS_BYTES * entries.len().max(1) as u64)?;
        self.open_gates(value, &entries, &table, openings)?;
        for (mut command, entry) in gated {
            if let (Command::Dispatch(dispatch), Some(entry), Some(table)) =
                (&mut command, entry, table.buffer())
            {
                dispatch.bindings.push(Binding::of(
                    table,
                    COUNTS_BYTES * entry as u64,
                    COUNTS_BYTES,
                    false,
                ));
                dispatch.groups = Groups::Indirect;
            }
            self.commands.push(command);
        }
        Ok(())
    }

    /// Records the gate's dispatches, which fill `table` with the counts of `entries`.
    fn open_gates(
        &mut self,
        value: Input,
        entries: &[Entry],
        table: &Operand,
        mut openings: Option<&Operand>,
    ) -> Result<()> {
        let kernel = Kernel::linked(&GATE)?;
        for first in (0..entries.len().max(1)).step_by(MAX_ENTRIES) {
            let own = &entries[first..entries.len().min(first + MAX_ENTRIES)];
            // The number of parameters is part of a pipeline, so few numbers are used.
            let mut params = own.to_vec();
            params.resize(own.len().next_power_of_two(), Entry::default());
            let counts = table.slice(0, 3 * first as isize..3 * (first + own.len()) as isize)?;
            let mut launch = Launch::along(AxisSet::default())
                .read_flat(value.clone(), DType::U32)
                .write_flat(&counts, DType::U32)
                .params(params.as_flattened());
            if let Some(openings) = openings.take() {
                launch = launch.update(openings, DType::I64);
            }
            self.launch(&kernel, launch)?;
        }
        Ok(())
    }

    /// `commands`, with a map in place of each copy and each clear, as only a dispatch can be skipped.
    pub(crate) fn as_dispatches(&self, commands: Commands) -> Result<Commands> {
        let (walk, mut dispatches) =
            (Walk::new(MOVING_GROUP).rounds(MOVING_ROUNDS), Commands::new());
        for command in commands {
            let is_in_words =
                command.bindings().iter().all(|own| (own.offset | own.size).is_multiple_of(4));
            let dtype = if is_in_words { DType::U32 } else { DType::U8 };
            let (source, target) = match &command {
                Command::Dispatch(_) => {
                    dispatches.push(command);
                    continue;
                }
                Command::Copy([from, to]) => (elements_of(from, dtype)?, elements_of(to, dtype)?),
                Command::Clear(range) => (Operand::number(0, dtype), elements_of(range, dtype)?),
                Command::CopyToImage(..) | Command::Timestamp(..) => {
                    let cause = "it needs a copy, which the device cannot skip; give the image storage usage, or write an array";
                    return Err(Error::invalid(
                        "a write to an image under a condition or a count",
                        cause,
                    ));
                }
            };
            self.launcher.map(
                &Input::from(source).broadcast_to(target.shape())?,
                &target,
                walk,
                &mut dispatches,
            )?;
        }
        Ok(dispatches)
    }
}

/// The bytes of `range`, as a vector of `dtype`.
fn elements_of(range: &Binding, dtype: DType) -> Result<Operand> {
    let [first, len] = [range.offset, range.size].map(|bytes| bytes as usize / dtype.size());
    Ok(Operand {
        storage: Storage::Buffer(range.buffer.clone()),
        layout: Layout::dense(&[len])?.starting_at(first),
        dtype,
    })
}

/// The commands that zero `ranges` of scratch: one for each buffer.
fn clearing<'a>(ranges: impl Iterator<Item = &'a Binding>) -> impl Iterator<Item = Command> {
    let mut widest = Vec::<Binding>::new();
    for range in ranges {
        let earlier = widest
            .iter()
            .position(|own| own.buffer.id() == range.buffer.id())
            .map(|at| widest.remove(at));
        let other = earlier.as_ref().unwrap_or(range);
        let (start, end) = (
            range.offset.min(other.offset),
            (range.offset + range.size).max(other.offset + other.size),
        );
        widest.push(Binding::of(&range.buffer, start, end - start, true));
    }
    widest.into_iter().map(Command::Clear)
}
