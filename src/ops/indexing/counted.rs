//! A result whose length only the device knows.

use crate::{Array, Request, Result};

/// An array with room for the most that a call could give, and a count of how much it gave. The rest
/// is zeros. Both are on the device, so nothing has waited.
#[derive(Clone, Debug)]
pub struct Counted {
    values: Array,
    count: Array,
    axis: isize,
}

/// Views a caller's array for a count, which has one element and any rank, with the rank 0 that
/// operations give.
pub(crate) fn as_count(count: &Array) -> Result<Array> {
    if count.len() == 1 { count.reshape([]) } else { Ok(count.clone()) }
}

impl Counted {
    /// Runs an operation whose results are the values and their count.
    pub(crate) fn of(request: &Request<'_>, axis: isize) -> Result<Self> {
        let mut results = request.run_all()?;
        Ok(Self { count: results.swap_remove(1), values: results.swap_remove(0), axis })
    }

    /// The whole array, with zeros past the count.
    pub fn values(&self) -> &Array {
        &self.values
    }

    /// How much of the array is filled: an i64 of rank 0.
    pub fn count(&self) -> &Array {
        &self.count
    }

    /// Waits for the count, and gives a view of that much.
    ///
    /// # Errors
    /// As for [`Array::item`].
    pub fn cut(&self) -> Result<Array> {
        self.values.slice(self.axis, ..self.count.item::<i64>()? as isize)
    }
}

/// The distinct values of an array in rising order, and how often each occurs.
#[derive(Clone, Debug)]
pub struct Unique {
    values: Counted,
    counts: Array,
}

impl Unique {
    pub(crate) fn of(request: &Request<'_>) -> Result<Self> {
        let mut results = request.run_all()?;
        let (count, counts) = (results.swap_remove(2), results.swap_remove(1));
        Ok(Self { values: Counted { values: results.swap_remove(0), count, axis: 0 }, counts })
    }

    /// The values, with room for every element.
    pub fn values(&self) -> &Array {
        self.values.values()
    }

    /// How often each value occurs, as i64.
    pub fn counts(&self) -> &Array {
        &self.counts
    }

    /// The number of distinct values: an i64 of rank 0.
    pub fn count(&self) -> &Array {
        self.values.count()
    }

    /// Waits for the count, and gives views of that many values and counts.
    ///
    /// # Errors
    /// As for [`Array::item`].
    pub fn cut(&self) -> Result<(Array, Array)> {
        let values = self.values.cut()?;
        let counts = self.counts.slice(0, ..values.len() as isize)?;
        Ok((values, counts))
    }
}
