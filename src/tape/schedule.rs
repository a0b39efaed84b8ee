//! A compiled program: its commands in their order, and where its buffers lie. It holds no array, so it serves each capture that
//! differs from the first only in which arrays it uses.

use super::{Account, ordering, slots};
use crate::device::{Buffer, Command, Device, Gathered, Scopes};
use crate::dispatch::Log;
use crate::error::Result;
use std::sync::Arc;

/// A command of a schedule. It names each buffer by a number, which counts those of the tape first.
pub(crate) struct Step {
    pub(crate) command: Command<usize>,
    /// The command's number, if it was planned while the tape was open. Each capture then brings its own, with its own parameters.
    pub(crate) given: Option<usize>,
    pub(crate) scopes: Scopes,
    pub(crate) bytes_moved: u64,
}

/// What a schedule knows of a buffer.
pub(crate) enum Known {
    /// An array that is seen outside the program. The number is the least of any buffer that may share its memory.
    Kept(usize),
    /// A temporary of this many bytes.
    Temporary(u64),
    /// A buffer that is the same for every capture.
    Fixed(Buffer),
}

pub(crate) struct Schedule {
    pub(super) steps: Vec<Step>,
    buffers: Vec<Known>,
    /// For each buffer, its slot if it is a temporary that some command uses.
    places: Vec<Option<usize>>,
    /// The size of each slot, which is memory that temporaries take turns in.
    slots: Vec<u64>,
    pub(crate) account: Arc<Account>,
    /// Each call with its algorithm, or `None` if the schedule cannot serve another capture.
    pub(super) log: Option<Log>,
}

impl Schedule {
    /// Orders `steps` so that they need few barriers, and plans their memory.
    pub(crate) fn new(
        mut steps: Vec<Step>,
        buffers: Vec<Known>,
        mut account: Account,
        log: Option<Log>,
    ) -> Self {
        let wave_ends = ordering::put_in_waves(&mut steps, &buffers);
        let (places, slots) = slots::assign(&slots::lifetimes(&steps, &wave_ends, &buffers));
        account.temporary_bytes = slots.iter().fold(0, |all, &size| all.saturating_add(size));
        Self { steps, buffers, places, slots, account: Arc::new(account), log }
    }

    /// Allocates the slots, and adds to `gathered` the commands for the tape that has these `buffers` and these `given` commands.
    pub(crate) fn add_commands(
        &self,
        device: &Device,
        buffers: &[Buffer],
        given: &[Command],
        gathered: &mut Gathered,
    ) -> Result<()> {
        let allocate = |&size: &u64| {
            device.allocate(size.into()).inspect(|slot| device.tally().count_array(slot, size))
        };
        let slots = self.slots.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        let buffer = |&number: &usize| match (&self.buffers[number], self.places[number]) {
            (Known::Fixed(fixed), _) => fixed.clone(),
            (_, Some(slot)) => slots[slot].clone(),
            _ => buffers[number].clone(),
        };
        let command = |step: &Step| match step.given {
            None => step.command.rebound(buffer),
            Some(number) => {
                let mut own = step.command.bindings().iter();
                given[number].rebound(|given| {
                    own.next().map_or_else(|| given.clone(), |own| buffer(&own.buffer))
                })
            }
        };
        gathered.commands.extend(self.steps.iter().map(command));
        gathered.scopes.extend(self.steps.iter().map(|step| step.scopes.clone()));
        Ok(())
    }
}
