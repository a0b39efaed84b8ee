//! Filters in registers, with `glsl/neighbours/sliding.glsl`.

use super::filtering::{Filtering, Plan, Sharing};
use super::images::Images;
use super::tuning::{
    self, MAX_PLAIN_TAPS, MAX_SLIDING_TAPS, MAX_UNROLLED_ALONG, MAX_UNROLLED_PRODUCTS,
};
use crate::extend::{Call, Encoder, Kernel, Launch, Reason, Shader};
use crate::link::built_in;
use crate::ops::common::is_cpu;
use crate::{DType, Result};

/// The kernels for f32, for f64 and for integers.
pub(super) static SHADERS: [Shader; 3] = [
    built_in!("neighbours/sliding_f32"),
    built_in!("neighbours/sliding_f64"),
    built_in!("neighbours/sliding_integers"),
];
/// The invocations of a workgroup, as the shader has them.
const GROUP: usize = 64;

/// The launches of a filter.
pub(super) struct Sliding<'a> {
    plan: Plan<'a>,
    /// The positions among the images' axes of the axis that the window slides along, of the one across it, and of the third.
    order: [usize; 3],
    /// The results of an invocation along each of those.
    block: [usize; 3],
    /// The stretches that the first of those axes is cut into, each for one of as many neighbouring invocations.
    stretches: usize,
    sharing: Sharing,
    rows: usize,
}

impl<'a> Sliding<'a> {
    /// Plans `filtering`. Unless it `slides`, an invocation has a single result.
    pub(super) fn new(
        filtering: &'a Filtering,
        slides: bool,
        call: &Call<'_>,
    ) -> Result<Self, Reason> {
        let plan = filtering.plan()?;
        let (count, taps) = (plan.taps.len(), plan.taps.iter().product::<usize>());
        if taps > MAX_SLIDING_TAPS || filtering.source.loop_passes() > 0 {
            return Err(Reason::new("an invocation's loops would be too long"));
        }
        // Of the two fastest axes, the window slides along the one with more taps, or else along the slower.
        let (slower, faster) = (count.checked_sub(2).unwrap_or(count), count - 1);
        let slides_down = count > 1 && plan.taps[slower] >= plan.taps[faster];
        let third = if count == 3 { 0 } else { count };
        let order = if slides_down { [slower, faster, third] } else { [faster, slower, third] };

        let mut block = [1; 3];
        if slides {
            let (lanes, extent) = (plan.images.lanes(), |at| plan.images.extents(order[at])[1]);
            block[0] = tuning::run(call, filtering.dtype, lanes).min(extent(0).next_power_of_two());
            let has_runs =
                is_cpu(call) && lanes == 1 && count == 2 && filtering.dtype == DType::F32;
            if has_runs && plan.taps[order[0]] <= MAX_UNROLLED_ALONG {
                let room = MAX_UNROLLED_PRODUCTS / (taps * block[0]);
                block[1] = 1 << room.clamp(1, tuning::RUNS).min(extent(1)).ilog2();
            }
        }
        let is_along_memory = order[0] == faster && plan.images.cells_of_pixel() == 1;
        let stretches = if is_along_memory {
            tuning::stretches(call, block[0] * plan.images.lanes())
        } else {
            1
        };
        let slowest = order.iter().position(|&own| own == 0).unwrap_or(0);
        let one_band = plan.images.band(0..1, 0..1).map_err(|_| Reason::new("it is empty"))?;
        let sharing = Sharing {
            workgroups: invocations(&one_band, order, block, stretches).div_ceil(GROUP),
            rows: block[slowest],
            taps,
        };
        let rows = plan.band_rows(&sharing, call.device())?;
        Ok(Self { plan, order, block, stretches, sharing, rows })
    }

    pub(super) fn record(self, encoder: &mut Encoder<'_>) -> Result<()> {
        let Self { plan, order, block, stretches, sharing, rows } = self;
        let Filtering { dtype, is_mean, ref weights, .. } = *plan.filtering;
        let taps = order.map(|position| plan.taps.get(position).copied().unwrap_or(1));
        let is_long = sharing.taps > MAX_PLAIN_TAPS && dtype.is_float();
        // Only a loop whose inner ones are unrolled can be.
        let (mut known, mut products) = ([0; 3], block[0] * block[1] * plan.images.lanes());
        for (known, taps) in known.iter_mut().zip(taps) {
            products = products.saturating_mul(taps);
            let is_short = products <= MAX_UNROLLED_PRODUCTS
                && taps <= MAX_UNROLLED_ALONG
                && !is_long
                && dtype == DType::F32;
            *known = if is_short || taps == 1 { taps as u32 } else { 0 };
            products = if *known == 0 { usize::MAX } else { products };
        }
        let kind = [DType::F32, DType::F64].into_iter().take_while(|&real| real != dtype).count();
        let kernel = Kernel::linked(&SHADERS[kind])?
            .constant("RUN", block[0] as u32)?
            .constant("RUNS", block[1] as u32)?
            .constant("ALONG_TAPS", known[0])?
            .constant("ACROSS_TAPS", known[1])?
            .constant("DEEP_TAPS", known[2])?
            .constant("ALONG_IS_FASTEST", order[0] + 1 == plan.taps.len())?
            .constant("STRETCHES", stretches as u32)?
            .constant("IS_LONG", is_long)?
            .constant("KEEPS_FLAT", is_mean)?;
        let complete = |launch: Launch, band: &Images| {
            launch
                .read_flat(weights.clone(), dtype)
                .invocations_per_line(invocations(band, order, block, stretches) as u32)
        };
        plan.launch((kernel, &sharing, rows), (order, sharing.taps.isqrt()), &complete, encoder)
    }
}

/// The invocations that one of `images` takes.
fn invocations(images: &Images, order: [usize; 3], block: [usize; 3], stretches: usize) -> usize {
    let blocks = |at: usize| {
        if order[at] < images.axes.len() {
            images.extents(order[at])[1].div_ceil(block[at])
        } else {
            1
        }
    };
    blocks(0).next_multiple_of(stretches) * blocks(1) * blocks(2) * images.cells_of_pixel()
}
