//! Reads that are part of a capture. Each run copies to staging memory of its own, so runs may overlap.

use super::block::Heap;
use crate::device::{Binding, Buffer, Command, Device, Tally, lock};
use crate::error::{Error, Result};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// Where the bytes of one read arrive.
#[derive(Debug)]
pub(crate) struct Mailbox {
    /// The start of a buffer that only this read's copy writes.
    source: Buffer,
    len: u64,
    /// The staging buffers of replays, oldest first.
    under_way: Mutex<VecDeque<Buffer>>,
    latest: Mutex<Option<Vec<u8>>>,
}

/// One run's copy.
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
    pub(crate) fn latest<T>(
        &self,
        mailbox: &Mailbox,
        take: impl FnOnce(&[u8]) -> T,
    ) -> Result<Option<T>> {
        self.collect(mailbox)?;
        Ok(lock(&mailbox.latest).as_deref().map(take))
    }

    pub(in crate::device) fn deliveries(&self, reads: &[Arc<Mailbox>]) -> Result<Vec<Delivery>> {
        let prepare = |mailbox: &Arc<Mailbox>| {
            self.collect(mailbox)?;
            let staging = self.pool.take_for_batch(Heap::Download, mailbox.len)?;
            Ok(Delivery { mailbox: mailbox.clone(), staging })
        };
        reads.iter().map(prepare).collect()
    }

    /// Reads the newest replay that has finished, and lets go of it and those before.
    fn collect(&self, mailbox: &Mailbox) -> Result<()> {
        let (mut under_way, mut finished) = (lock(&mailbox.under_way), 0);
        while let Some(staging) = under_way.get(finished)
            && self.poll(staging.block().written_by())?
        {
            finished += 1;
        }
        if let Some(newest) = finished.checked_sub(1) {
            // SAFETY: the only copy to it has finished.
            self.attempt(|| unsafe { mailbox.receive(&under_way[newest], &self.tally) })?;
        }
        under_way.drain(..finished);
        Ok(())
    }
}

impl Mailbox {
    /// # Safety
    /// The copy to `staging` has finished, and is not running again.
    unsafe fn receive(&self, staging: &Buffer, tally: &Tally) -> Result<()> {
        // SAFETY: the caller's promise.
        let arrived = unsafe { staging.block().read(0, self.len as usize)? };
        let mut bytes = Vec::new();
        let no_room = |_| Error::OutOfMemory { during: "reading an array back" };
        bytes.try_reserve_exact(arrived.len()).map_err(no_room)?;
        bytes.extend_from_slice(arrived);
        *lock(&self.latest) = Some(bytes);
        tally.downloaded_bytes.add(self.len);
        tally.staged_bytes.add(self.len);
        Ok(())
    }
}

impl Delivery {
    pub(in crate::device) fn command(&self) -> Command {
        // A copy cannot be empty, and both buffers have a word at least.
        let size = self.mailbox.len.max(1).next_multiple_of(4);
        Command::Copy([
            Binding::of(&self.mailbox.source, 0, size, false),
            Binding::of(&self.staging, 0, size, true),
        ])
    }

    /// Its command has been queued, so the mailbox can follow it.
    pub(in crate::device) fn post(self) {
        lock(&self.mailbox.under_way).push_back(self.staging);
    }

    /// # Safety
    /// Its command has finished, and is not running again.
    pub(in crate::device) unsafe fn arrive(&self, tally: &Tally) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.mailbox.receive(&self.staging, tally) }
    }
}
