//! The ways to resize by weighted means: in a kernel of up to two axes, or one axis by a sum of gathered elements.

use super::Interpolation;
use super::footprint::Footprint;
use super::images::{Images, rows_of_dispatch};
use super::means::keep_flat;
use super::tuning::{self, MAX_RESIZING_TAPS, MAX_UNROLLED_RESIZING};
use crate::extend::functions::{DIV, GREATER, MUL, SELECT};
use crate::extend::{Call, Encoder, Indexing, Input, Kernel, Operand, Options, Reason, Shader};
use crate::link::built_in;
use crate::ops::common::{along_axis, around, number, of, ranges};
use crate::program::Float64Slowness;
use crate::{DType, Result};

/// The kernels for f32 and for f64.
pub(super) static SHADERS: [Shader; 2] =
    [built_in!("neighbours/resize_f32"), built_in!("neighbours/resize_f64")];
/// The invocations of a workgroup, and the most weights that one holds, as the shader has them.
const GROUP: usize = 64;
const MAX_HELD_TAPS: usize = 8;
/// The simple operations of a tap, beside those of computing its source.
const TAP_COST: usize = 8;

/// An axis, and how it is resized.
pub(super) type Change = (usize, Footprint);

/// The launches of the kernel.
pub(super) struct Resizing {
    images: Images,
    /// The footprints down and across.
    footprints: [Footprint; 2],
    real: DType,
    /// The rows of results that an invocation takes, and the most that a dispatch does.
    run: usize,
    rows: usize,
}

impl Resizing {
    pub(super) fn new(
        source: &Input,
        changes: &[Change],
        result: &Operand,
        call: &Call<'_>,
    ) -> Result<Self, Reason> {
        let footprints = match *changes {
            [(_, down)] => [down, Footprint::new(1, 1, Interpolation::Area)],
            [(_, down), (_, across)] => [down, across],
            _ => return Err(Reason::new("it takes one or two axes that change")),
        };
        let fits_words = |own: &Footprint| {
            (2 * own.results as u64 + 4) * own.result_length + 2 * own.reach < 1 << 30
        };
        let taps = footprints[0].taps() * footprints[1].taps();
        call.validate()
            .require(!result.layout().is_empty(), "there is nothing to compute")
            .require(footprints.iter().all(fits_words), "its weights need more than 32 bits")
            .require(
                taps <= MAX_RESIZING_TAPS && source.loop_passes() == 0,
                "an invocation's loops would be too long",
            )
            .verdict()?;
        let images = Images::new(source, result, changes.iter().map(|&(axis, _)| axis).collect());
        let (real, device) = (super::means::real(call), call.device());
        let run = tuning::resizing_run(call, result.layout().len());
        let of_tap = Float64Slowness::of(device).time_of((TAP_COST as u32, 0), real == DType::F64)
            + source.work();
        let workgroups = (footprints[1].results * images.cells_of_pixel()).div_ceil(GROUP);
        let rows = rows_of_dispatch(
            (workgroups, run),
            images.row_length().saturating_mul(taps * of_tap as usize),
            device,
        );
        let ([sources, results], down) = (images.room(device), footprints[0]);
        let within_sources = match sources.checked_sub(down.taps() + 1) {
            _ if sources >= down.sources => down.results,
            spare => spare.map_or(0, |spare| {
                (spare as u64 * down.source_length / down.result_length) as usize + 1
            }),
        };
        match rows.min(results).min(within_sources) {
            0 => Err(Reason::new("one dispatch cannot take a row")),
            rows => Ok(Self { images, footprints, real, run, rows }),
        }
    }

    pub(super) fn record(self, encoder: &mut Encoder<'_>) -> Result<()> {
        let Self { images, footprints: [down, across], real, run, rows } = self;
        let taps = down.taps() * across.taps();
        let holds = across.taps() <= MAX_HELD_TAPS && real == DType::F32;
        let kernel = Kernel::linked(&SHADERS[usize::from(real == DType::F64)])?
            .constant("COLUMN_TAPS", if holds { across.taps() as u32 } else { 0 })?
            .constant(
                "ROW_TAPS",
                if holds && taps <= MAX_UNROLLED_RESIZING { down.taps() as u32 } else { 0 },
            )?;
        let kernel = images.fitted(kernel, taps * TAP_COST)?;
        for results in ranges(down.results, rows) {
            let sources =
                down.sources_of(results.start).start..down.sources_of(results.end - 1).end;
            let of_axis = |own: Footprint, results: usize| {
                [
                    results as u64,
                    own.sources as u64,
                    own.taps() as u64,
                    own.result_length,
                    own.source_length,
                    own.reach,
                    own.cap,
                ]
            };
            let own = [results.start, sources.start, run].map(|word| word as u64);
            let params = of_axis(down, results.len())
                .into_iter()
                .chain(of_axis(across, across.results))
                .chain(own);
            let invocations =
                results.len().div_ceil(run) * across.results * images.cells_of_pixel();
            let launch =
                images.band(sources, results)?.launch(real, params.map(|word| word as u32));
            encoder.launch(&kernel, launch.invocations_per_line(invocations as u32))?;
        }
        Ok(())
    }
}

/// Resizes one axis by sums of what its tables pick, which takes any sizes.
pub(super) fn by_tables(
    source: Input,
    (axis, footprint): Change,
    result: &Operand,
    encoder: &mut Encoder<'_>,
) -> Result<()> {
    let (real, device) = (source.dtype().arithmetic(), encoder.device());
    let [sources, heights] = footprint.tables(real)?;
    let (sources, heights) =
        (encoder.dense_copy(sources)?, Input::from(encoder.dense_copy(heights)?));
    let totals = encoder.call(
        "vkarray::sum",
        heights.clone(),
        &Options { keepdims: true, ..along_axis(1, 2)? },
        None,
    )?;
    let weights =
        Input::from(encoder.dense_copy(of(&DIV, [&heights, &totals.into()])?)?).unsqueeze(1)?;

    let lines = source.clone().reshaped(&around(source.shape(), axis), device)?;
    let windows = lines
        .take(sources.into(), (Indexing::Slices, 1), None, device)?
        .permute([0, 1, 3, 2])?
        .cast(real);
    let zero = number(0, real);
    let terms =
        of(&SELECT, [&of(&GREATER, [&weights, &zero])?, &of(&MUL, [&windows, &weights])?, &zero])?;
    let sums = encoder.call("vkarray::sum", terms, &along_axis(3, 4)?, None)?;
    let means = keep_flat(sums, windows, encoder)?;
    encoder.map_into(means.reshaped(result.shape(), device)?, result)
}
