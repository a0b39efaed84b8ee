//! What follows the drawing: metering, tone mapping and a depth pyramid.

use vkarray::{Array, Bins, Context, DType, Result};

pub(crate) const LUMINANCE: [f32; 3] = [0.2126, 0.7152, 0.0722];
/// The darkest and the brightest pixels are left out of the metering.
pub(crate) const PERCENTILES: [f32; 2] = [0.75, 0.99];
pub(crate) const MIDDLE_GREY: f32 = 0.18;
pub(crate) const BINS: usize = 64;

/// The log2 of the luminance at a bin's lower edge. Each is a quarter of a stop.
pub(crate) fn stops(bin: usize) -> f32 {
    bin as f32 / 4.0 - 10.0
}

pub(crate) struct Post {
    edges: Array,
    centres: Array,
    opaque: Array,
    signs: Array,
}

impl Post {
    pub(crate) fn new(gpu: &Context) -> Result<Self> {
        let edges: Vec<_> = (0..=BINS).map(|bin| stops(bin).exp2()).collect();
        let centres: Vec<_> = (0..BINS).map(|bin| stops(bin) + 0.125).collect();
        Ok(Self {
            edges: gpu.array(&edges, [BINS + 1])?,
            centres: gpu.array(&centres, [BINS])?,
            opaque: gpu.array(&[0.0f32, 0.0, 0.0, 1.0], [4])?,
            signs: gpu.array(&[-1.0f32, 1.0], [2])?,
        })
    }

    /// The factor that takes the pixels between the percentiles to middle grey.
    pub(crate) fn exposure(&self, hdr: &Array) -> Result<Array> {
        let [red, green, blue] = LUMINANCE;
        let luminance = hdr.index(2, 0)? * red + hdr.index(2, 1)? * green + hdr.index(2, 2)? * blue;
        let within = luminance.clamp(stops(0).exp2(), stops(BINS).exp2());
        let counts = within.histogram(Bins::between(&self.edges))?.0.cast(DType::F32);
        let [low, high] = PERCENTILES.map(|share| share * (hdr.len() / 4) as f32);
        let up_to = counts.cumsum(0)?;
        let kept = up_to.clamp(low, high) - (&up_to - counts).clamp(low, high);
        let mean_stops = (kept * &self.centres).sum(..)? / (high - low);
        ((-mean_stops).exp2() * MIDDLE_GREY).eval()
    }

    pub(crate) fn tone_map(&self, hdr: &Array, exposure: &Array, screen: &Array) -> Result<()> {
        let exposed = hdr * exposure;
        screen.assign((exposed.clone() / (exposed + 1.0)).maximum(&self.opaque))
    }

    /// Each level has the least and the greatest depth under its pixels. Along an odd extent, a pixel covers three.
    pub(crate) fn pyramid(&self, depth: &Array, levels: &[Array]) -> Result<()> {
        for (finer, level) in std::iter::once(depth).chain(levels).zip(levels) {
            let size = |axis: usize| finer.shape()[axis].min(2 + finer.shape()[axis] % 2);
            // The greatest of the negated depths is the least, so one reduction finds both.
            let covered = (finer * &self.signs).windows(0, size(0), 2).windows(1, size(1), 2);
            level.assign(covered.max([3, 4])? * &self.signs)?;
        }
        Ok(())
    }
}
