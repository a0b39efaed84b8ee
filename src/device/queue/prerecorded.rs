//! Captured commands in a command buffer that is recorded once and submitted for every replay.

use super::{batch::MAX_WORK, command_buffer::CommandBuffer};
use crate::device::commands::{list::CommandList, recorder::Recorder};
use crate::device::{Command, Counters, Device, Tally, profiling::Watch};
use crate::error::Result;
use ash::vk;
use std::ops::RangeInclusive;

/// The lengths of capture that are worth prerecording. Each replay then takes a submission of its
/// own, which costs more than recording a few commands; and one submission must not run for too
/// long.
const COMMANDS: RangeInclusive<usize> = 16..=4096;

pub(in crate::device) struct Prerecorded {
    pub(super) buffer: CommandBuffer,
    /// Owns the descriptor sets and the uniform memory that `buffer` uses.
    _recorder: Recorder,
    pub(super) list: CommandList,
    /// The dispatches and the barriers of one run.
    pub(super) counts: Counters,
}

impl Prerecorded {
    /// Records `commands`, or returns `None` if they are better queued one by one.
    pub(in crate::device) fn new(
        device: &Device,
        commands: &[Command],
        watch: &Watch<'_>,
    ) -> Result<Option<Self>> {
        let fits = commands.iter().map(Command::work).sum::<u64>() <= MAX_WORK;
        if !COMMANDS.contains(&commands.len()) || !fits || !device.stream.has_own_queue() {
            return Ok(None);
        }
        let (mut list, tally) = (CommandList::default(), Tally::default());
        for (position, command) in commands.iter().enumerate() {
            list.push(command, watch.note(position, command), &tally);
        }
        let mut recorder = Recorder::new(device.pool.clone());
        let buffer = device.attempt(|| {
            let usage = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
            let mut buffer = CommandBuffer::new(&device.handles, usage)?;
            // SAFETY: the buffer and the recorder are new. Each batch that submits the buffer holds
            // it, the recorder and the list until it has ended.
            unsafe { buffer.fill(|target| recorder.record(target, &list, None))? };
            Ok(buffer)
        })?;
        Ok(Some(Self { buffer, _recorder: recorder, list, counts: tally.read() }))
    }
}
