//! Convolutions in which an invocation computes a block of one channel by itself. `glsl/convolutions/direct.glsl` is the other side.

use super::convolution::Convolution;
use super::pieces::Room;
use super::tuning::{self, MAX_UNROLLED_STEP, MAX_UNROLLED_TAPS};
use crate::extend::{AxisSet, Call, Encoder, Kernel, Launch, Reason, Shader};
use crate::link::built_in;
use crate::ops::products::cheap_to_read;
use crate::ops::products::patches::Patches;
use crate::{DType, Result};

pub(super) static SHADERS: [Shader; 3] = [
    built_in!("convolutions/direct_f32"),
    built_in!("convolutions/direct_f64"),
    built_in!("convolutions/direct_integers"),
];

/// The simple operations of one multiplication with its loads, in the slowest dtype that a device has in hardware.
const TERM_COST: usize = 32;
/// The most terms of a result, which keeps an invocation within the drivers' limit on loop passes.
const MAX_TERMS: usize = 4096;

/// Whether the taps are unrolled, so that the windows of a block share their loads.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Taps {
    InALoop,
    Unrolled,
}

impl Convolution {
    /// The room of the kernel, if it can do this convolution.
    pub(super) fn direct_room(&self, taps: Taps, call: &Call<'_>) -> Result<Room, Reason> {
        let ([channels, _], terms) = (self.channels(), self.sizes().inner);
        // Each channel's taps are added up, and then the channels. Each addition may lose half an epsilon.
        if terms > MAX_TERMS
            || (self.dtype.is_float() && self.taps() + channels > 64 + 2 * terms.isqrt())
        {
            return Err(Reason::new("its sums would be too long"));
        }
        if taps == Taps::Unrolled {
            let is_close = self
                .windows
                .iter()
                .all(|own| own.step <= MAX_UNROLLED_STEP && (own.dilation == 1 || own.taps == 1));
            if channels > 1 {
                return Err(Reason::new("a group has several channels"));
            } else if self.windows.len() > 2 || self.taps() > MAX_UNROLLED_TAPS || !is_close {
                return Err(Reason::new("it takes small, close windows on one or two axes"));
            }
        }
        let slowness = if self.dtype == DType::F64 { call.device().float64_slowness() } else { 1 };
        let of_pixel =
            (terms * (TERM_COST + self.source.work() as usize)) as u64 * 2 * u64::from(slowness);
        let mut room = Room::new(self, call);
        room.pixels = (call.device().max_work() / of_pixel.max(1)).try_into().unwrap_or(usize::MAX);
        Ok(room)
    }

    pub(super) fn record_directly(
        &self,
        taps: Taps,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let ([channels, results], terms) = (self.channels(), self.sizes().inner);
        let source = cheap_to_read(&self.source, results * self.taps(), encoder)?;
        let weights = cheap_to_read(&self.weights, self.images() * self.pixels(), encoder)?;
        let patches = Patches::new(&source, &self.windows, channels, false)?;
        let [across, down, deep] = [0, 1, 2].map(|axis| self.windows.iter().rev().nth(axis));
        let extents = [across, down, deep].map(|window| window.map_or(1, |own| own.results));
        let rows = tuning::rows(
            call,
            self.dtype,
            if taps == Taps::Unrolled { self.taps() } else { usize::MAX },
        )
        .min(extents[1]);

        let kind =
            [DType::F32, DType::F64].into_iter().take_while(|&real| real != self.dtype).count();
        let mut kernel =
            patches.fitted(Kernel::linked(&SHADERS[kind])?)?.constant("ROWS", rows as u32)?;
        for (names, window) in
            [(["TAPS_ACROSS", "STEP_ACROSS"], across), (["TAPS_DOWN", "STEP_DOWN"], down)]
                .into_iter()
                .filter(|_| taps == Taps::Unrolled)
        {
            let (taps, step) = window.map_or((1, 1), |own| (own.taps, own.step));
            kernel = kernel.constant(names[0], taps as u32)?.constant(names[1], step as u32)?;
        }
        let spatial = AxisSet::within(2..2 + self.windows.len());
        let launch = Launch::along(spatial)
            .read_flat(patches.source.clone(), self.dtype)
            .read_flat(weights, self.dtype)
            .write_rows(&self.destination()?, self.dtype)
            .invocations_per_line(
                (extents[0].div_ceil(4) * extents[1].div_ceil(rows) * extents[2]) as u32,
            )
            .params(
                &[&[self.output.shape()[1] as u32, results as u32], &patches.params[..]].concat(),
            );
        encoder.launch(
            &kernel.costing((terms * (TERM_COST / 2 + source.work() as usize)) as u32),
            launch,
        )
    }
}
