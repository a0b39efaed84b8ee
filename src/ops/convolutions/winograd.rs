//! Winograd's algorithm for 3 × 3 taps. The source and the weights are transformed, each point of a tile is one `matmul`, and its products
//! are transformed back. `glsl/convolutions/winograd.glsl` is the other side.

use super::convolution::Convolution;
use super::pieces::Room;
use super::tuning;
use crate::extend::{
    AxisSet, Call, Encoder, Input, Kernel, Launch, Operand, Options, Reason, Shader,
};
use crate::launch::divisor;
use crate::link::built_in;
use crate::ops::common::span;
use crate::ops::products::cheap_to_read;
use crate::ops::products::patches::Patches;
use crate::{DType::F32, Result};

pub(super) const NAME: &str = "winograd";
/// How far from the middle of a result's window the other sources of its tile can lie.
pub(super) const REACH: usize = 4;

static OF_WEIGHTS: Shader = built_in!("convolutions/winograd_weights");
static OF_SOURCE: Shader = built_in!("convolutions/winograd_source");
static OF_PRODUCTS: Shader = built_in!("convolutions/winograd_results");
pub(super) static SHADERS: [&Shader; 3] = [&OF_WEIGHTS, &OF_SOURCE, &OF_PRODUCTS];

/// The most channels. Computing a whole tile again stays within the drivers' limit on loop passes.
const MAX_CHANNELS: usize = 2048;
/// The bindings of the last kernel, with a bias and some to spare.
const MIN_BINDINGS: u32 = 8;
/// The simple operations of transforming one element, and of one term of a result that is computed again.
const TRANSFORM_COST: usize = 16;
const TERM_COST: usize = 8;

/// The error of a result, in machine epsilons of the largest source within [`REACH`] times the sum of its weights' magnitudes. The
/// transforms of a tile of 4 magnify errors by up to 200.
pub(super) fn error(channels: usize) -> f64 {
    200.0 * (48.0 + (channels as f64).sqrt())
}

/// How the results are cut into tiles.
#[derive(Clone, Copy)]
pub(super) struct Tiles {
    side: usize,
    /// The tiles of one image, across and down; and of all images.
    counts: [usize; 2],
    pub(super) count: usize,
}

impl Tiles {
    /// The multiplications for each pair of channels, in all tiles.
    pub(super) fn multiplications(self) -> usize {
        self.points() * self.count
    }

    pub(super) fn points(self) -> usize {
        (self.side + 2).pow(2)
    }
}

impl Convolution {
    /// The room of the algorithm, if it can do this convolution.
    pub(super) fn winograd_room(&self, call: &Call<'_>) -> Result<Room, Reason> {
        let is_usual = self.windows.len() == 2
            && self.windows.iter().all(|own| [own.taps, own.step, own.dilation] == [3, 1, 1]);
        // A phase of a transposed convolution may look usual, but has no allowance for this algorithm's error.
        call.validate()
            .require(
                is_usual && call.inputs()[1].shape()[2..] == [3, 3] && self.groups() == 1,
                "it takes 3 × 3 taps with no stride, dilation or groups",
            )
            .require(self.output.shape() == call.output().shape(), "it takes no stride")
            .require(self.dtype == F32, "it computes only in f32")
            .require(self.channels()[0] <= MAX_CHANNELS, "there are too many channels")
            .require(
                call.device().max_bindings() >= MIN_BINDINGS,
                "the device has too few bindings",
            )
            .verdict()?;
        let mut room = Room::new(self, call);
        room.tile = Some(self.tiles(call).side);
        Ok(room)
    }

    fn tiles_of(&self, side: usize) -> Tiles {
        let counts = [1, 0].map(|axis| self.windows[axis].results.div_ceil(side));
        Tiles { side, counts, count: self.images() * counts[0] * counts[1] }
    }

    /// The tiles of the whole of `call`, which all its pieces have too.
    pub(super) fn tiles(&self, call: &Call<'_>) -> Tiles {
        let shape = call.output().shape();
        self.tiles_of(tuning::winograd_tile(
            call,
            shape[0] * shape[2].div_ceil(4) * shape[3].div_ceil(4),
        ))
    }

    /// The most elements of the transformed source, weights and results, with tiles of this `side`.
    pub(super) fn transformed_lengths(&self, side: usize) -> [usize; 3] {
        let (tiles, [sources, results]) = (self.tiles_of(side), self.channels());
        [[sources, tiles.count], [sources, results], [results, tiles.count]].map(|sides| {
            sides
                .into_iter()
                .fold(tiles.points(), |all, own| all.saturating_mul(own.next_multiple_of(4)))
        })
    }

    pub(super) fn record_by_winograd(
        &self,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (tiles, [sources, results]) = (self.tiles(call), self.channels());
        // Neighbouring invocations of a product take neighbouring columns, so those should be many.
        let rows_are_tiles = tiles.count < tuning::MIN_TILES_AS_COLUMNS && tiles.count < results;
        let kernel = |shader| {
            Kernel::linked(shader)?
                .constant("TILE", tiles.side as u32)?
                .constant("ROWS_ARE_TILES", rows_are_tiles)
        };
        let matrices = |channels: usize| {
            let [rows, columns] =
                if rows_are_tiles { [tiles.count, channels] } else { [channels, tiles.count] };
            [tiles.points(), rows, columns.next_multiple_of(4)]
        };
        let source = cheap_to_read(&self.source, 2, encoder)?;
        let patches = Patches::new(&source, &self.windows, sources, false)?.with_zeros_outside();
        let params = |[_, rows, columns]: [usize; 3]| {
            let counts = [self.images(), results].map(|own| own as u32);
            [
                &[rows as u32, columns as u32],
                tiles.counts.map(divisor).as_flattened(),
                &patches.params,
                &counts,
            ]
            .concat()
        };

        let weights = self.weights.clone().index(0, 0)?;
        let of_weights = transformed_weights(
            &weights,
            (kernel(&OF_WEIGHTS)?, tiles.side, rows_are_tiles),
            encoder,
        )?;
        let (of_source, products) = (
            encoder.temporary(matrices(sources), F32)?,
            encoder.temporary(matrices(results), F32)?,
        );
        let launch = Launch::along(AxisSet::all(3))
            .read_flat(patches.source.clone(), F32)
            .write_rows(&of_source, F32);
        let launch = launch
            .params(&params(matrices(sources)))
            .invocations_per_line((of_source.layout().len() / tiles.points() / 4) as u32);
        encoder
            .launch(&patches.fitted(kernel(&OF_SOURCE)?)?.costing(TRANSFORM_COST as u32), launch)?;

        let (factors, filled) = match rows_are_tiles {
            true => (
                [of_source.slice(2, span(0..sources))?, of_weights],
                products.slice(2, span(0..results))?,
            ),
            false => ([of_weights, of_source], products.clone()),
        };
        encoder.apply("vkarray::matmul", factors, &Options::default(), &[filled])?;

        let launch = Launch::along(AxisSet::all(4))
            .read_flat(patches.source.clone(), F32)
            .read_flat(products.clone(), F32)
            .read_flat(weights, F32);
        let output = self.destination()?;
        let launch = if tiles.side == 4 {
            launch.write_rows(&output, F32)
        } else {
            launch.write(&output, F32)
        };
        let launch = launch
            .params(&params(matrices(results)))
            .invocations_per_line((products.layout().len() / tiles.points()) as u32);
        encoder.launch(
            &patches
                .fitted(kernel(&OF_PRODUCTS)?)?
                .costing((TRANSFORM_COST + TERM_COST * 9 * sources) as u32),
            launch,
        )
    }
}

/// A matrix for each point of a tile of this `side`, with a row for each channel of the result; or if it `is_on_the_right`, a column.
fn transformed_weights(
    weights: &Input,
    (kernel, side, is_on_the_right): (Kernel, usize, bool),
    encoder: &mut Encoder<'_>,
) -> Result<Operand> {
    const FORMS: [[&str; 2]; 2] = [
        ["left of tiles of 2", "right of tiles of 2"],
        ["left of tiles of 4", "right of tiles of 4"],
    ];
    let lines =
        if is_on_the_right { weights.clone().permute([1, 0, 2, 3])? } else { weights.clone() };
    let [rows, columns] = [lines.shape()[0], lines.shape()[1]];
    let form = Operand::pending(&[(side + 2).pow(2), rows, columns], F32)?;
    encoder.packed(
        weights,
        (FORMS[side / 4][usize::from(is_on_the_right)], form),
        |encoder, matrices| {
            let tiles =
                matrices.reshape([side + 2, side + 2, rows, columns])?.permute([2, 3, 0, 1])?;
            let launch = Launch::along(AxisSet::from_bits(0b1100))
                .read(lines.clone(), F32)
                .write(&tiles, F32);
            encoder.launch(&kernel.clone().costing(TRANSFORM_COST as u32), launch)
        },
    )
}
