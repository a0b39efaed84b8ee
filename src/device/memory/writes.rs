//! Which parts of a buffer were written, and when. An unevaluated expression asks this to learn
//! whether the part that it reads has changed since it was built.

use crate::layout::Region;
use smallvec::SmallVec;

/// The most regions that are tracked. Beyond that, two are merged and take the later version, which
/// can only make a region seem changed when it is not.
const MAX_REGIONS: usize = 256;

/// The last write to each region, oldest first.
#[derive(Default)]
pub(super) struct Writes(SmallVec<[Write; 1]>);

struct Write {
    region: Region,
    /// The version that the buffer got by this write.
    version: u64,
}

impl Writes {
    /// Records a write to `region`, and forgets the earlier writes that it covers.
    pub(super) fn note(&mut self, region: Region, version: u64) {
        self.0.retain(|earlier| !region.covers(earlier.region));
        self.0.push(Write { region, version });
        if self.0.len() > MAX_REGIONS {
            let joined = |earlier: usize| self.0[earlier].region.joined(self.0[earlier + 1].region);
            let span = |&earlier: &usize| joined(earlier).span();
            let closest = (0..MAX_REGIONS).min_by_key(span).unwrap_or(0);
            self.0[closest + 1].region = joined(closest);
            self.0.remove(closest);
        }
    }

    /// Whether a write after `version` may have changed `region`.
    pub(super) fn reach(&self, region: Region, version: u64) -> bool {
        let mut later = self.0.iter().rev().take_while(|write| write.version > version);
        later.any(|write| write.region.may_overlap(region))
    }
}
