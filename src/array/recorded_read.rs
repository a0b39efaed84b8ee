//! A read that is captured or recorded with the calls that make its elements.

use super::{Array, Context};
use crate::device::{Mailbox, with_room};
use crate::dtype::Element;
use crate::error::{Error, Result};
use std::{marker::PhantomData, sync::Arc};

/// Brings an array's elements to the host each time that its calls run, with no wait.
///
/// ```
/// # fn main() -> vkarray::Result<()> {
/// let gpu = vkarray::Context::new()?;
/// let x = gpu.array(&[1.0f32, 3.0], [2])?;
/// let (mean, mut frame) = gpu.capture(|| x.mean(..)?.read_recorded::<f32>())?;
/// assert_eq!(mean.latest()?, None);
/// frame.replay()?;
/// while mean.latest()?.is_none() { /* the next frame */ }
/// assert_eq!(mean.latest()?, Some(vec![2.0]));
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use]
pub struct RecordedRead<T> {
    context: Context,
    mailbox: Arc<Mailbox>,
    elements: PhantomData<fn() -> T>,
}

impl Array {
    /// Inside [`Context::capture`] or [`Context::record`], reads the elements as they are at this point, in row-major order.
    ///
    /// # Errors
    /// It is outside them, `T` is not the array's dtype, or there is no room.
    pub fn read_recorded<T: Element>(&self) -> Result<RecordedRead<T>> {
        self.context.raw_device().refuse_in_body("read_recorded")?;
        self.check_read_as::<T>()?;
        // Later calls may write the array, and the reads come last.
        let snapshot = self.copy()?.operand;
        let unstored = || Error::invalid("read_recorded", "the array has no buffer");
        let source = snapshot.buffer().ok_or_else(unstored)?.clone();
        let bytes = (self.len() * self.dtype().size()) as u64;
        let mailbox = self.context.raw_device().capture_read(source, bytes)?;
        Ok(RecordedRead { context: self.context.clone(), mailbox, elements: PhantomData })
    }
}

impl<T: Element> RecordedRead<T> {
    /// The elements from the newest run that has finished, or None if none has. This never blocks.
    ///
    /// A replay is followed for you. A recording counts once it is [marked](crate::embed::Recording::mark_finished).
    ///
    /// # Errors
    /// A call that has run had an [index out of range](Error::IndexOutOfRange), there is no room on the host, or the
    /// device failed.
    pub fn latest(&self) -> Result<Option<Vec<T>>> {
        let convert = |bytes: &[u8]| {
            let mut values = with_room(bytes.len() / T::DTYPE.size())?;
            T::extend_from_bytes(&mut values, bytes);
            Ok(values)
        };
        let device = self.context.raw_device();
        // In this order, no run's elements are returned before its fault.
        let latest = device.latest(&self.mailbox, convert)?;
        device.take_fault().and(latest.transpose())
    }
}
