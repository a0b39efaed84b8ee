//! Reads back to the CPU that are part of a capture, and so happen on every run of it. Each run
//! copies to staging memory of its own, so a run can start before the last one's bytes have been
//! read.

use super::block::Heap;
use crate::device::{Binding, Buffer, Command, Device, lock, with_room};
use crate::error::Result;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// Where the bytes of one captured read arrive, run after run.
#[derive(Debug)]
pub(crate) struct Mailbox {
    /// The buffer whose first `len` bytes are read. Only the captured copy into it writes it.
    source: Buffer,
    len: u64,
    /// The staging buffers of the replays whose bytes have not been collected, oldest first.
    under_way: Mutex<VecDeque<Buffer>>,
    /// The bytes of the newest run that has been collected.
    latest: Mutex<Option<Vec<u8>>>,
}

/// The copy from a mailbox's source to staging memory, for one replay or one recording.
pub(in crate::device) struct Delivery {
    mailbox: Arc<Mailbox>,
    staging: Buffer,
}

impl Device {
    /// Adds a read of the first `len` bytes of `source` to the end of this thread's capture.
    pub(crate) fn capture_read(&self, source: Buffer, len: u64) -> Result<Arc<Mailbox>> {
        let (under_way, latest) = Default::default();
        let mailbox = Arc::new(Mailbox { source, len, under_way, latest });
        self.captures.add_read(mailbox.clone()).map(|()| mailbox)
    }

    /// Hands `take` the bytes of the newest run that is known to have finished.
    pub(crate) fn latest<T>(&self, of: &Mailbox, take: impl Fn(&[u8]) -> T) -> Result<Option<T>> {
        self.collect(of)?;
        Ok(lock(&of.latest).as_deref().map(take))
    }

    /// Prepares one more run of `reads`, with a staging buffer for each.
    pub(in crate::device) fn deliveries(&self, reads: &[Arc<Mailbox>]) -> Result<Vec<Delivery>> {
        let prepare = |mailbox: &Arc<Mailbox>| {
            self.collect(mailbox)?;
            let staging = self.pool.take_for_batch(Heap::Download, mailbox.len)?;
            Ok(Delivery { mailbox: mailbox.clone(), staging })
        };
        reads.iter().map(prepare).collect()
    }

    /// Puts the bytes of the newest finished replay into `mailbox`, and frees the staging buffers
    /// of that replay and all before it.
    fn collect(&self, mailbox: &Mailbox) -> Result<()> {
        let (mut under_way, mut finished) = (lock(&mailbox.under_way), 0);
        while let Some(staging) = under_way.get(finished)
            && self.poll(staging.block().written_by())?
        {
            finished += 1;
        }
        if let Some(newest) = finished.checked_sub(1) {
            // SAFETY: the only copy to that staging buffer has finished.
            self.attempt(|| unsafe { mailbox.receive(&under_way[newest]) })?;
        }
        under_way.drain(..finished);
        Ok(())
    }
}

impl Mailbox {
    /// Makes the contents of `staging` the latest bytes.
    ///
    /// # Safety
    /// The copy to `staging` has finished, and is not running again.
    unsafe fn receive(&self, staging: &Buffer) -> Result<()> {
        // SAFETY: the caller's promise.
        let arrived = unsafe { staging.block().read(0, self.len as usize)? };
        let mut bytes = with_room(arrived.len())?;
        bytes.extend_from_slice(arrived);
        *lock(&self.latest) = Some(bytes);
        let tally = &staging.block().memory.handles.tally;
        tally.downloaded_bytes.add(self.len);
        tally.staged_bytes.add(self.len);
        Ok(())
    }
}

impl Delivery {
    pub(in crate::device) fn command(&self) -> Command {
        // A copy cannot be empty, and both buffers have a word at least.
        let size = self.mailbox.len.max(1).next_multiple_of(4);
        let source = Binding::of(&self.mailbox.source, 0, size, false);
        Command::Copy([source, Binding::of(&self.staging, 0, size, true)])
    }

    /// Hands the staging buffer to the mailbox, which reads it once the copy has run. Call this
    /// after [`Self::command`] has been queued.
    pub(in crate::device) fn post(self) {
        lock(&self.mailbox.under_way).push_back(self.staging);
    }

    /// Reads the staging buffer into the mailbox now. This is for recordings, whose end only the
    /// host knows of.
    ///
    /// # Safety
    /// The copy of [`Self::command`] has finished, and is not running again.
    pub(in crate::device) unsafe fn arrive(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.mailbox.receive(&self.staging) }
    }
}
