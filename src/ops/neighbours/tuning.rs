//! The thresholds and tuned values of the operations on neighbours.

use crate::DType;
use crate::extend::{Call, Variant};
use crate::layout::FAR_APART;
use crate::ops::common::{is_cpu, with_values};

/// A CPU loads the elements of a shifted row one by one. For more than this many, that costs more than further dispatches do.
pub(super) const MOST_SHIFTED_BY_GATHER: usize = 1 << 17;
/// The source of a `sample` is stored first if its elements would be computed this many times each.
pub(super) const REUSE_THAT_PAYS: usize = 4;

/// The name of the variants' value that says how many results a window slides over.
const RUN: &str = "RUN";
/// The runs side by side of a CPU's invocation, if its pixels have one channel.
pub(super) const RUNS: usize = 4;
/// With fewer results, a window that slides would leave the device idle, and would not repay its compiling.
pub(super) const MIN_SLIDING_ELEMENTS: usize = 1 << 12;
/// The most taps along one axis, and the most products of an invocation, that are unrolled. More take seconds to compile.
pub(super) const MAX_UNROLLED_ALONG: usize = 17;
pub(super) const MAX_UNROLLED_PRODUCTS: usize = 800;
/// One sum of up to this many taps stays within the bound of a product.
pub(super) const MAX_PLAIN_TAPS: usize = 81;
/// The most taps of one invocation, which keeps it within the drivers' limit on loop passes.
pub(super) const MAX_SLIDING_TAPS: usize = 4096;

/// Where an image is cut into bands, those at its ends have this many rows, so that their dispatches still fill a GPU.
pub(super) const MIN_RIM_ROWS: usize = 64;

/// The rows and the columns of the tiles that a workgroup may take, the best first.
pub(super) const TILES: [[usize; 2]; 4] = [[32, 32], [16, 32], [16, 16], [8, 16]];
/// Tiles are used in place of a window in registers if that would load this many times as much.
pub(super) const MIN_SAVING_OF_TILES: f64 = 3.0;
/// A Gaussian takes one pass if that loads each source at most this often. The repeats come from a cache.
pub(super) const MAX_LOADS_IN_ONE_PASS: f64 = 4.0;

/// The most taps of a result of the resizing kernel. One sum of so many stays within the error bound.
pub(super) const MAX_RESIZING_TAPS: usize = 64;
pub(super) const MAX_UNROLLED_RESIZING: usize = 25;
/// Two axes are resized at once if a result has at most this many taps.
pub(super) const MAX_TAPS_IN_ONE_PASS: usize = 36;

/// The results that a window slides over, if its cells have this many `lanes` of `dtype`.
pub(super) fn run(call: &Call<'_>, dtype: DType, lanes: usize) -> usize {
    let usual = match dtype {
        // The sums and the window of a GPU's invocation have to fit its registers.
        DType::F32 if is_cpu(call) || lanes == 1 => 8,
        DType::F32 => 4,
        _ => 2,
    };
    call.variant().value(RUN).map_or(usual, |own| own.clamp(1, 16) as usize)
}

/// The stretches of a row that neighbouring invocations take, if each has this many neighbouring `elements`. A CPU does not fetch ahead of a
/// vector whose lanes skip every other cache line, and does if each lane has a stream of its own.
pub(super) fn stretches(call: &Call<'_>, elements: usize) -> usize {
    if is_cpu(call) && elements > FAR_APART { 8 } else { 1 }
}

/// What tuning tries of a filter, if it `slides`.
pub(super) fn runs_to_try(slides: bool) -> Vec<Variant> {
    with_values(RUN, if slides { &[2, 4, 8] } else { &[] })
}

/// The rows that an invocation resizes, in a result of this many `elements`. A CPU repays the weights of a column over several.
pub(super) fn resizing_run(call: &Call<'_>, elements: usize) -> usize {
    if is_cpu(call) && elements >= MIN_SLIDING_ELEMENTS { 8 } else { 1 }
}
