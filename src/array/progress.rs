//! Following queued work without blocking.

use super::{Array, Context};
use crate::device::{Download, HostSemaphore, with_room};
use crate::dtype::Element;
use crate::error::Result;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{self, Poll};

/// The end of the calls made before a [`Context::flush`].
///
/// It is also a future. No thread watches the device, so that future asks to be polled again at once.
/// For a long wait, give [`wait`](Self::wait) to a thread that may block.
#[derive(Clone, Debug)]
pub struct Completion {
    context: Context,
    batch: u64,
}

/// An array's elements on their way to the host. Like a [`Completion`], it is also a future.
#[derive(Debug)]
#[must_use]
pub struct Readback<T> {
    completion: Completion,
    download: Download,
    len: usize,
    elements: PhantomData<fn() -> T>,
}

impl Context {
    /// Submits the calls made so far, and does not wait for them.
    ///
    /// # Errors
    /// The device failed.
    pub fn flush(&self) -> Result<Completion> {
        Ok(Completion { context: self.clone(), batch: self.raw_device().flush()? })
    }

    /// Makes later calls wait, on the device, until `semaphore` reaches `value`.
    ///
    /// # Errors
    /// The device was not adopted with timeline semaphores and a queue.
    pub fn wait_semaphore(&self, semaphore: HostSemaphore, value: u64) -> Result<()> {
        self.raw_device().wait_semaphore(semaphore, value)
    }

    /// Submits the calls made so far, and sets `semaphore` to `value` when they finish.
    ///
    /// # Errors
    /// As for [`Self::wait_semaphore`].
    pub fn signal_semaphore(&self, semaphore: HostSemaphore, value: u64) -> Result<()> {
        self.raw_device().signal_semaphore(semaphore, value)
    }
}

impl Array {
    /// Starts to read the elements as they are now, in row-major order, and does not wait.
    ///
    /// ```
    /// # fn main() -> vkarray::Result<()> {
    /// let x = vkarray::Context::new()?.array(&[1.0f32, 2.0, 3.0], [3])?;
    /// let mean = x.mean(..)?.read_back::<f32>()?;
    /// while !mean.is_done()? { /* the rest of the frame */ }
    /// assert_eq!(mean.wait()?, [2.0]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// As for [`Self::to_vec`].
    pub fn read_back<T: Element>(&self) -> Result<Readback<T>> {
        self.check_read_as::<T>()?;
        let device = self.context.raw_device();
        let download = match self.dense_range()? {
            Some((buffer, bytes)) => device.begin_download(&buffer, bytes)?,
            None => Download::default(),
        };
        let completion = Completion { context: self.context.clone(), batch: download.batch };
        Ok(Readback { completion, download, len: self.len(), elements: PhantomData })
    }
}

impl Completion {
    /// Whether the calls have finished.
    ///
    /// # Errors
    /// The device failed.
    pub fn is_done(&self) -> Result<bool> {
        self.context.raw_device().poll(self.batch)
    }

    /// Blocks until the calls have finished.
    ///
    /// # Errors
    /// The device failed.
    pub fn wait(&self) -> Result<()> {
        self.context.raw_device().wait(self.batch)
    }
}

impl<T: Element> Readback<T> {
    /// Whether [`Self::wait`] would return at once.
    ///
    /// # Errors
    /// The device failed.
    pub fn is_done(&self) -> Result<bool> {
        self.completion.is_done()
    }

    /// The elements, once they have arrived.
    ///
    /// # Errors
    /// A call had an [index out of range](crate::Error::IndexOutOfRange), there is no room on the host, or the device failed.
    pub fn wait(&self) -> Result<Vec<T>> {
        self.completion.wait()?;
        let (mut values, device) = (with_room(self.len)?, self.completion.context.raw_device());
        device.take_fault()?;
        device.end_download(&self.download, |bytes| T::extend_from_bytes(&mut values, bytes))?;
        Ok(values)
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        if self.is_done()? {
            return Poll::Ready(Ok(()));
        }
        task.waker().wake_by_ref();
        Poll::Pending
    }
}

impl<T: Element> Future for Readback<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.completion).poll(task).map(|done| done.and_then(|()| self.wait()))
    }
}
