//! Filters two axes in shared memory, with `glsl/neighbours/tiles.comp`.

use super::filtering::{Plan, Sharing};
use super::images::Images;
use super::tuning::TILES;
use crate::extend::{Call, Encoder, Input, Kernel, Launch, Reason, Shader};
use crate::link::built_in;
use crate::{DType, Result};

pub(super) static SHADER: Shader = built_in!("neighbours/tiles");
/// The floats that the shader has in shared memory.
const SHARED_FLOATS: usize = 4096;

/// The launches of a filter.
pub(super) struct Tiles<'a> {
    plan: Plan<'a>,
    /// The rows and the columns of a workgroup's results.
    tile: [usize; 2],
    sharing: Sharing,
    rows: usize,
}

impl<'a> Tiles<'a> {
    /// Plans a filter in the largest tiles that have room. One that is a mean is taken to be separable.
    pub(super) fn new(plan: Plan<'a>, call: &Call<'_>) -> Result<Self, Reason> {
        let (&[down, across], filtering) = (&plan.taps[..], plan.filtering) else {
            return Err(Reason::new("it takes two axes of several taps"));
        };
        call.validate()
            .require(filtering.dtype == DType::F32, "it computes only in f32")
            .require(filtering.source.loop_passes() == 0, "an invocation's loops would be too long")
            .can_launch(Kernel::linked(&SHADER))
            .verdict()?;
        let fits = |&[rows, columns]: &[usize; 2]| {
            let width = columns + across - 1 + if filtering.is_mean { columns } else { 0 };
            (rows + down - 1).saturating_mul(width) <= SHARED_FLOATS / plan.images.lanes()
        };
        let tile = TILES
            .into_iter()
            .find(fits)
            .ok_or(Reason::new("a tile with its rim would not fit shared memory"))?;
        let taps = if filtering.is_mean { 2 * (down + across) } else { down * across };
        let workgroups = plan.images.extents(1)[1].div_ceil(tile[1]) * plan.images.cells_of_pixel();
        let sharing = Sharing { workgroups, rows: tile[0], taps };
        let rows = plan.band_rows(&sharing, call.device())?;
        Ok(Self { plan, tile, sharing, rows })
    }

    /// The sources that a workgroup loads for each of its results.
    pub(super) fn loads_per_result(&self) -> f64 {
        [0, 1]
            .map(|at| (self.tile[at] + self.plan.taps[at] - 1) as f64 / self.tile[at] as f64)
            .iter()
            .product()
    }

    /// Records the filter. A separable one has `weights` for each of its axes.
    pub(super) fn record(self, weights: &[Input], encoder: &mut Encoder<'_>) -> Result<()> {
        let Self { plan, tile, sharing, rows } = self;
        let kernel = Kernel::linked(&SHADER)?
            .constant("ROWS", tile[0] as u32)?
            .constant("COLUMNS", tile[1] as u32)?
            .constant("ROW_TAPS", plan.taps[0] as u32)?
            .constant("COLUMN_TAPS", plan.taps[1] as u32)?
            .constant("IS_SEPARABLE", plan.filtering.is_mean)?;
        let complete = |launch: Launch, band: &Images| {
            let workgroups = band.extents(0)[1].div_ceil(tile[0]) * sharing.workgroups;
            weights
                .iter()
                .fold(launch, |launch, own| launch.read_flat(own.clone(), DType::F32))
                .workgroups_per_line(workgroups as u32)
        };
        plan.launch((kernel, &sharing, rows), ([0, 1, 2], 0), &complete, encoder)
    }
}
