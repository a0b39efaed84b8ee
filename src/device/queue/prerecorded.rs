//! Captured commands in a command buffer that is submitted again and again.

use super::{batch::MAX_WORK, command_buffer::CommandBuffer};
use crate::device::commands::{list::CommandList, recorder::Recorder};
use crate::device::{Command, Counters, Device, Tally};
use crate::error::Result;
use ash::vk;
use std::ops::RangeInclusive;

/// Each run takes a submission. That costs more than recording a few commands, and must not last long.
const COMMANDS: RangeInclusive<usize> = 16..=4096;

pub(in crate::device) struct Prerecorded {
    buffer: CommandBuffer,
    _recorder: Recorder,
    pub(super) list: CommandList,
    /// The dispatches and the barriers of one run.
    pub(super) counts: Counters,
}

impl Prerecorded {
    /// None if the commands are better queued one by one.
    pub(in crate::device) fn new(device: &Device, commands: &[Command]) -> Result<Option<Self>> {
        let fits = commands.iter().map(Command::work).sum::<u64>() <= MAX_WORK;
        if !COMMANDS.contains(&commands.len()) || !fits || !device.stream.has_own_queue() {
            return Ok(None);
        }
        let (mut list, tally) = (CommandList::default(), Tally::default());
        commands.iter().for_each(|command| list.push(command, &tally));
        let mut recorder = Recorder::new(device.handles.clone(), device.pool.clone());
        let buffer = device.attempt(|| {
            let usage = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
            let mut buffer = CommandBuffer::new(&device.handles, usage)?;
            // SAFETY: both are new. Each batch that submits them holds all three until it has ended.
            unsafe { buffer.fill(|target| recorder.record(target, &list, None))? };
            Ok(buffer)
        })?;
        Ok(Some(Self { buffer, _recorder: recorder, list, counts: tally.read() }))
    }

    pub(super) fn raw(&self) -> vk::CommandBuffer {
        self.buffer.raw
    }
}
