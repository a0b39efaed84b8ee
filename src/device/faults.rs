//! Mistakes that only a kernel can see, such as an index out of range, on their way to the host.
//!
//! Each error has a code. A kernel that meets one stores its code in a word of the host's memory, unless that has one
//! already. So correct work needs no copy and no wait, and looking for a fault is one load.

use super::memory::block::Heap;
use super::{Binding, Buffer, Command, Device, lock};
use crate::error::{Error, Result};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};

const WORD_BYTES: u64 = 4;

/// The faults of one device.
#[derive(Default)]
pub(super) struct Faults {
    /// The word of all the work that we submit, from the first call that checks anything.
    queued: OnceLock<Buffer>,
    /// The batch that clears that word, after its fault has been returned.
    clearing: Mutex<Option<u64>>,
    /// The words of recordings. We do not know when those run, so each has its own.
    recorded: Mutex<Vec<Weak<FaultWord>>>,
    /// The fault of a recording that was dropped before anyone had been told.
    orphan: AtomicU32,
    /// A code is a position here, plus one.
    errors: Mutex<Vec<Error>>,
}

/// A word for the faults of some work, apart from those of all other work.
pub(crate) struct FaultWord {
    buffer: Buffer,
    faults: Arc<Faults>,
    /// Whether the context reports what is left in it when it is dropped.
    is_recorded: bool,
}

/// Whether looking at a fault uses it up.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    Peek,
    Take,
}

impl Look {
    fn at(self, word: &AtomicU32) -> u32 {
        let code = word.load(SeqCst);
        if code != 0 && self == Self::Take { word.swap(0, SeqCst) } else { code }
    }
}

impl Faults {
    fn outcome(&self, code: u32) -> Result<()> {
        let error = code.checked_sub(1).and_then(|at| lock(&self.errors).get(at as usize).cloned());
        error.map_or(Ok(()), Err)
    }
}

impl FaultWord {
    pub(crate) fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// Returns the first fault since the last call.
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
    /// What a kernel stores to raise `error`. It is never 0.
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

    /// A word that only its owner looks at, for as long as that keeps it.
    pub(crate) fn own_fault_word(&self) -> Result<FaultWord> {
        let buffer = zeroed(self.pool.take_for_batch(Heap::Faults, WORD_BYTES)?)?;
        Ok(FaultWord { buffer, faults: self.faults.clone(), is_recorded: false })
    }

    /// If `commands` may raise a fault: a word for one recording of them, and the same commands with that word.
    pub(super) fn with_recorded_faults(
        &self,
        commands: &[Command],
    ) -> Result<Option<(Arc<FaultWord>, Vec<Command>)>> {
        let is_word = |buffer: &Buffer| buffer.block().heap == Heap::Faults;
        if !commands.iter().flat_map(Command::written).any(is_word) {
            return Ok(None);
        }
        let mut own = self.own_fault_word()?;
        own.is_recorded = true;
        let own = Arc::new(own);
        let mut recorded = lock(&self.faults.recorded);
        recorded.retain(|word| word.strong_count() > 0);
        recorded.push(Arc::downgrade(&own));
        let replace = |buffer: &Buffer| if is_word(buffer) { own.buffer() } else { buffer }.clone();
        let commands = commands.iter().map(|command| command.rebound(replace)).collect();
        Ok(Some((own, commands)))
    }

    /// Returns a fault of the work that has run, once. It waits for nothing.
    pub(crate) fn take_fault(&self) -> Result<()> {
        self.fault(Look::Take)
    }

    /// Returns the fault that a read of `buffer` would, and leaves it for that read.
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

    /// A kernel that is still running would raise its fault again if the host cleared the word. So the queue clears it,
    /// after all the calls so far, and until then the word means nothing.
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
            self.stream.enqueue(&[Command::Clear(Binding::of(buffer, 0, WORD_BYTES, true))])?;
            *clearing = Some(buffer.block().written_by());
        }
        Ok(code)
    }
}

fn zeroed(buffer: Buffer) -> Result<Buffer> {
    buffer.block().shared_word()?.store(0, SeqCst);
    Ok(buffer)
}
