//! The thresholds and tuned values of convolutions.

use super::convolution::Convolution;
use crate::DType;
use crate::extend::{Call, Variant};
use crate::ops::common::is_cpu;
use crate::ops::common::with_values;

/// The names of the variants' values: the rows of a direct kernel's block, and the side of Winograd's tile.
const ROWS: &str = "ROWS";
const TILE: &str = "TILE";

/// Images with fewer results than this are multiplied as one, even if that takes a temporary.
pub(super) const MIN_PIXELS_OF_LINE: usize = 32;
/// The most taps, and the longest step, of a kernel whose windows share their loads. More take seconds to compile.
pub(super) const MAX_UNROLLED_TAPS: usize = 49;
pub(super) const MAX_UNROLLED_STEP: usize = 2;
/// A group with up to this many results' channels would leave most of a tile empty.
pub(super) const FEW_CHANNELS: usize = 2;
/// With fewer tiles, Winograd's products have the channels as their columns.
pub(super) const MIN_TILES_AS_COLUMNS: usize = 48;
/// With fewer tiles of 4, the larger transformed weights take longer to read than they save.
const MIN_LARGE_TILES: usize = 8;

/// The times of some steps of Winograd's algorithm, in multiplications: of storing and loading a transformed element, of making
/// a transformed weight, and of loading one.
const TRANSFORM_TIME: usize = 32;
const WEIGHT_TIME: [usize; 2] = [64, 8];
/// With fewer multiplications, three more dispatches are not repaid.
const MIN_WINOGRAD_MULTIPLICATIONS: usize = 1 << 23;

/// The rows of a direct kernel's block, if this many taps are unrolled.
pub(super) fn rows(call: &Call<'_>, dtype: DType, taps: usize) -> usize {
    let usual = match taps {
        _ if dtype != DType::F32 => 1,
        ..=9 if is_cpu(call) => 4,
        ..=25 => 2,
        _ => 1,
    };
    call.variant().value(ROWS).map_or(usual, |own| own.clamp(1, 4) as usize)
}

pub(super) fn rows_to_try(_: &Call<'_>) -> Vec<Variant> {
    with_values(ROWS, &[1, 2, 4])
}

/// The side of Winograd's tile, if the result has this many `large` ones. A GPU's registers hold only the small one.
pub(super) fn winograd_tile(call: &Call<'_>, large: usize) -> usize {
    let is_large = call
        .variant()
        .value(TILE)
        .map_or(is_cpu(call) && large >= MIN_LARGE_TILES, |side| side > 2);
    if is_large { 4 } else { 2 }
}

pub(super) fn tiles_to_try(_: &Call<'_>) -> Vec<Variant> {
    with_values(TILE, &[2, 4])
}

/// Whether Winograd's algorithm is faster than a product over patches. That is known only of CPUs, so a GPU takes it from a profile.
pub(super) fn winograd_pays(convolution: &Convolution, call: &Call<'_>) -> bool {
    let (tiles, [sources, results]) = (convolution.tiles(call), convolution.channels());
    let [plain, pairs] =
        [convolution.sizes().multiplications(), sources * results].map(|own| own as f64);
    let of_weights =
        (tiles.points() * WEIGHT_TIME[usize::from(convolution.weights.is_frozen())]) as f64;
    let own = tiles.multiplications() as f64
        * (pairs + (TRANSFORM_TIME * (sources + results)) as f64)
        + of_weights * pairs;
    is_cpu(call) && plain >= MIN_WINOGRAD_MULTIPLICATIONS as f64 && own < plain
}
