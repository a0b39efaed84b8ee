//! The least time that a job of some size can take.

use crate::timing::{Cost, Result};
use std::collections::HashMap;
use vkarray::tune::Floor;
use vkarray::{Context, DType};

/// Times of the bare kernels, by whether they write and by their number of elements.
#[derive(Default)]
pub(crate) struct Floors(HashMap<(bool, usize), f64>);

impl Floors {
    /// The seconds that a bare kernel takes to move as many bytes. It is timed at the nearest power of two, so that it meets the
    /// same cache.
    pub(crate) fn seconds(&mut self, gpu: &Context, [read, written]: [usize; 2]) -> Result<f64> {
        let writes = 8 * written >= read;
        let elements = (read + written) as f64 / if writes { 8.0 } else { 4.0 };
        let timed = (elements.log2().round().exp2() as usize).max(Floor::GRAIN);
        let seconds = match self.0.get(&(writes, timed)) {
            Some(&known) => known,
            None => {
                let input = gpu.ones([timed], DType::F32)?;
                let floor = if writes { Floor::mapping(&input) } else { Floor::reading(&input) }?;
                let measured = Cost::of(gpu, || Ok(floor.run()?))?.seconds;
                *self.0.entry((writes, timed)).or_insert(measured)
            }
        };
        // The least job still takes a dispatch.
        Ok(seconds * (elements.max(Floor::GRAIN as f64) / timed as f64))
    }
}
