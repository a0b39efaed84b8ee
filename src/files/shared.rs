//! One open file with several readers.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// The least that a read is charged against a budget, in bytes. The time of a short read goes to
/// the system call, whatever its length.
const MIN_READ_COST: u64 = 128;

pub(super) trait Seekable: Read + Seek + Send + 'static {}

impl<T: Read + Seek + Send + 'static> Seekable for T {}

/// A regular file, or the copy of a pipe. Each clone has its own position, unlike the handles that
/// `File::try_clone` gives.
#[derive(Clone)]
pub(super) struct SharedFile {
    file: Arc<Mutex<dyn Seekable>>,
    /// How many more bytes all the clones together may read. It is unlimited outside
    /// [`Self::within_budget`].
    budget: Arc<AtomicU64>,
    position: u64,
    len: u64,
}

impl SharedFile {
    pub(super) fn new(mut file: impl Seekable) -> io::Result<Self> {
        let (len, budget) = (file.seek(SeekFrom::End(0))?, Arc::new(u64::MAX.into()));
        Ok(Self { file: Arc::new(Mutex::new(file)), budget, position: 0, len })
    }

    /// Runs `work`, during which reads of this file and its clones fail once they total more than
    /// `bytes`.
    pub(super) fn within_budget<T>(&self, bytes: u64, work: impl FnOnce() -> T) -> T {
        self.budget.store(bytes, Relaxed);
        let outcome = work();
        self.budget.store(u64::MAX, Relaxed);
        outcome
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    /// A clone that reads from `position`.
    pub(super) fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }
}

impl Read for SharedFile {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let spend = |left: u64| left.checked_sub(MIN_READ_COST.max(into.len() as u64));
        let spent = self.budget.fetch_update(Relaxed, Relaxed, spend);
        spent.map_err(|_| io::Error::other("it takes too long to search"))?;
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(into)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(by) => self.len.checked_add_signed(by),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
