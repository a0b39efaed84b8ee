//! Faults: errors that only a kernel can see, such as an index out of range, and how they reach the
//! caller.
//!
//! Each such error has a code. A kernel that meets one stores its code in a fault word, which is a
//! `u32` in host-visible, coherent memory, unless the word holds a code already. So correct work
//! needs no copy and no wait, and looking for a fault is one load by the CPU.

use super::memory::block::Heap;
use super::{Binding, Buffer, Command, Device, lock};
use crate::error::{Error, Result};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};

const WORD_BYTES: u64 = 4;

/// A recording's own fault word, and its commands, which report in that word.
type Redirected = (Arc<FaultWord>, Vec<Command>);

/// The faults of one device.
#[derive(Default)]
pub(super) struct Faults {
    /// The fault word shared by all the work that we submit. It is allocated for the first call
    /// that checks anything.
    queued: OnceLock<Buffer>,
    /// The number of the batch that zeroes `queued`, once its fault has been returned to a caller.
    clearing: Mutex<Option<u64>>,
    /// The fault words of recordings. Each has its own, because we do not know when the host runs
    /// them.
    recorded: Mutex<Vec<Weak<FaultWord>>>,
    /// The code left in the word of a recording that was dropped before its fault had been
    /// returned, or 0.
    orphan: AtomicU32,
    /// The errors that have codes. A code is an index here plus one, since 0 means no fault.
    errors: Mutex<Vec<Error>>,
}

/// A fault word for one piece of work, such as a recording, which keeps its faults apart from all
/// others.
pub(crate) struct FaultWord {
    pub(crate) buffer: Buffer,
    faults: Arc<Faults>,
    /// Whether a fault still in the word when it is dropped is reported by the context's next read.
    is_recorded: bool,
}

/// Whether looking at a fault leaves it for a later look, or clears it.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    Peek,
    Take,
}

impl Look {
    /// The code in `word`, or 0.
    fn at(self, word: &AtomicU32) -> u32 {
        let code = word.load(SeqCst);
        if code != 0 && self == Self::Take { word.swap(0, SeqCst) } else { code }
    }
}

impl Faults {
    /// The error that `code` stands for, or `Ok` for 0.
    fn outcome(&self, code: u32) -> Result<()> {
        let error = code.checked_sub(1).and_then(|at| lock(&self.errors).get(at as usize).cloned());
        error.map_or(Ok(()), Err)
    }
}

impl FaultWord {
    /// Returns the first fault since the last call, and clears it.
    pub(crate) fn take(&self) -> Result<()> {
        self.faults.outcome(Look::Take.at(self.buffer.block().shared_word()?))
    }
}

impl Drop for FaultWord {
    fn drop(&mut self) {
        if self.is_recorded
            && let Ok(word) = self.buffer.block().shared_word()
        {
            self.faults.orphan.fetch_max(word.load(SeqCst), SeqCst);
        }
    }
}

impl Device {
    /// The code that a kernel stores in a fault word to raise `error`. It is never 0.
    pub(crate) fn fault_code(&self, error: Error) -> u32 {
        let mut errors = lock(&self.faults.errors);
        let position = errors.iter().position(|known| *known == error).unwrap_or(errors.len());
        if position == errors.len() {
            errors.push(error);
        }
        position as u32 + 1
    }

    /// The word whose faults [`Self::take_fault`] returns. Captured commands may use it too.
    pub(crate) fn fault_word(&self) -> Result<Buffer> {
        if let Some(word) = self.faults.queued.get() {
            return Ok(word.clone());
        }
        let word = zeroed(self.pool.take(Heap::Faults, WORD_BYTES, true)?)?;
        Ok(self.faults.queued.get_or_init(|| word).clone())
    }

    /// A new fault word, whose faults only [`FaultWord::take`] returns.
    pub(crate) fn own_fault_word(&self) -> Result<FaultWord> {
        let buffer = zeroed(self.pool.take_for_batch(Heap::Faults, WORD_BYTES)?)?;
        Ok(FaultWord { buffer, faults: self.faults.clone(), is_recorded: false })
    }

    /// Gives a recording a fault word of its own. Returns that word, and a copy of `commands` that
    /// binds it in place of the shared one; or `None` if no command can raise a fault.
    pub(super) fn with_recorded_faults(&self, commands: &[Command]) -> Result<Option<Redirected>> {
        if !commands.iter().flat_map(Command::written).any(Buffer::is_fault_word) {
            return Ok(None);
        }
        let mut own = self.own_fault_word()?;
        own.is_recorded = true;
        let own = Arc::new(own);
        let mut recorded = lock(&self.faults.recorded);
        recorded.retain(|word| word.strong_count() > 0);
        recorded.push(Arc::downgrade(&own));
        let replace =
            |buffer: &Buffer| if buffer.is_fault_word() { &own.buffer } else { buffer }.clone();
        let commands = commands.iter().map(|command| command.rebound(replace)).collect();
        Ok(Some((own, commands)))
    }

    /// Returns a fault of the work that has run so far, and clears it. It waits for nothing.
    pub(crate) fn take_fault(&self) -> Result<()> {
        self.fault(Look::Take)
    }

    /// Waits for the writes to `buffer`, and returns the fault that reading it would, without
    /// clearing that fault.
    pub(crate) fn peek_fault(&self, buffer: Option<&Buffer>) -> Result<()> {
        if let Some(buffer) = buffer.filter(|_| self.faults.queued.get().is_some()) {
            self.stream.wait(buffer.block().written_by())?;
        }
        self.fault(Look::Peek)
    }

    fn fault(&self, look: Look) -> Result<()> {
        let Some(queued) = self.faults.queued.get() else { return Ok(()) };
        self.faults.outcome(self.queued_fault(queued, look)?)?;
        for word in lock(&self.faults.recorded).iter().filter_map(Weak::upgrade) {
            self.faults.outcome(look.at(word.buffer.block().shared_word()?))?;
        }
        self.faults.outcome(look.at(&self.faults.orphan))
    }

    /// The code in `buffer`, the shared fault word, or 0.
    ///
    /// If the CPU cleared the word, a kernel that is still running could store its code again, and
    /// the user would get one error twice. So a queued command clears it, after all the calls so
    /// far, and the word is ignored until that command has run.
    fn queued_fault(&self, buffer: &Buffer, look: Look) -> Result<u32> {
        let word = buffer.block().shared_word()?;
        if word.load(SeqCst) == 0 {
            return Ok(0);
        }
        let mut clearing = lock(&self.faults.clearing);
        if let Some(batch) = *clearing
            && !self.stream.poll(batch)?
        {
            return Ok(0);
        }
        let code = word.load(SeqCst);
        if code != 0 && look == Look::Take {
            let clear = Command::Clear(Binding::of(buffer, 0, WORD_BYTES, true));
            self.stream.enqueue(&[clear], &[], &self.handles.watch(&[]))?;
            *clearing = Some(buffer.block().written_by());
        }
        Ok(code)
    }
}

fn zeroed(buffer: Buffer) -> Result<Buffer> {
    buffer.block().shared_word()?.store(0, SeqCst);
    Ok(buffer)
}
