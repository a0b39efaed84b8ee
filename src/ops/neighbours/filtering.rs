//! A filter as its kernels take it, and the bands that it is cut into if one dispatch cannot take it all.

use super::images::{Images, rows_of_dispatch};
use super::tuning::MIN_RIM_ROWS;
use crate::extend::{Encoder, Input, Kernel, Launch, Operand, Reason};
use crate::launch::Stretch;
use crate::ops::common::{ranges, words};
use crate::program::Float64Slowness;
use crate::{Capabilities, DType, Padding, Result};

/// The most axes of a kernel's filter.
const MAX_AXES: usize = 3;
/// The simple operations of a tap, beside those of computing its source.
const TAP_COST: usize = 4;
const INTEGER_TAP_COST: usize = 12;

/// A correlation of `source` with `weights`, along one of `axes` for each of theirs.
#[derive(Clone)]
pub(super) struct Filtering {
    pub(super) source: Input,
    pub(super) weights: Input,
    pub(super) result: Operand,
    pub(super) axes: Vec<usize>,
    pub(super) padding: Padding,
    /// The dtype of the arithmetic: f32, f64, i64 or u64.
    pub(super) dtype: DType,
    /// Whether the weights add up to 1, so that flat data must stay as they are.
    pub(super) is_mean: bool,
}

/// A filter on images, which are not empty.
pub(super) struct Plan<'a> {
    pub(super) filtering: &'a Filtering,
    pub(super) images: Images,
    /// The taps along each axis of the images.
    pub(super) taps: Vec<usize>,
}

/// How a kernel shares out the results of a [`Plan`].
pub(super) struct Sharing {
    /// The workgroups that take `rows` indices of the slowest axis.
    pub(super) workgroups: usize,
    pub(super) rows: usize,
    /// The taps that a result takes.
    pub(super) taps: usize,
}

impl Filtering {
    /// The filter for a kernel, along those of its axes that have several taps.
    pub(super) fn plan(&self) -> Result<Plan<'_>, Reason> {
        let all = || self.axes.iter().copied().zip(self.weights.shape().iter().copied());
        self.plan_along(all().filter(|&(_, taps)| taps > 1).collect())
    }

    /// The filter for a kernel, with these axes and their taps.
    pub(super) fn plan_along(&self, along: Vec<(usize, usize)>) -> Result<Plan<'_>, Reason> {
        if self.result.layout().is_empty() || self.weights.shape().contains(&0) {
            return Err(Reason::new("there is nothing to multiply"));
        }
        if !(1..=MAX_AXES).contains(&along.len()) {
            return Err(Reason::new("it takes one to three axes of several taps"));
        }
        let is_near = |&(axis, taps): &(usize, usize)| {
            let (first, extent) = (-(taps as isize / 2), self.source.shape()[axis]);
            self.padding.is_near(first..first + (extent + taps - 1) as isize, extent)
        };
        if !along.iter().all(is_near) {
            return Err(Reason::new("the taps reach round an axis more than once"));
        }
        let (axes, taps) = along.into_iter().unzip();
        Ok(Plan { filtering: self, images: Images::new(&self.source, &self.result, axes), taps })
    }
}

impl Plan<'_> {
    fn tap_cost(&self) -> usize {
        if self.filtering.dtype.is_float() { TAP_COST } else { INTEGER_TAP_COST }
    }

    /// The most rows of results that one dispatch takes.
    pub(super) fn band_rows(
        &self,
        sharing: &Sharing,
        device: &Capabilities,
    ) -> Result<usize, Reason> {
        let (images, slowness) = (&self.images, Float64Slowness::of(device));
        let of_tap =
            slowness.time_of((self.tap_cost() as u32, 0), self.filtering.dtype == DType::F64);
        let of_result =
            sharing.taps.saturating_mul(of_tap as usize + images.source.work() as usize);
        let rows = rows_of_dispatch(
            (sharing.workgroups, sharing.rows),
            of_result.saturating_mul(images.row_length()),
            device,
        );
        let ([extent, _], [sources, results]) = (images.extents(0), images.room(device));
        if extent <= rows.min(sources).min(results) {
            return Ok(extent);
        }
        // The sources of a band at either end are copied, in the dtype of the arithmetic.
        let copied = crate::ops::common::binding_room(device, self.filtering.dtype)
            / images.source.shape()[images.axes[0] + 1..].iter().product::<usize>();
        let rows = rows.min(results).min(sources.min(copied).saturating_sub(self.taps[0] - 1));
        if rows >= self.taps[0] / 2 && rows > 0 {
            Ok(rows)
        } else {
            Err(Reason::new("one dispatch cannot take enough rows"))
        }
    }

    /// Launches `kernel` on bands of up to `rows` results. `order` has the position among the images' axes of each of the kernel's, and `complete` adds
    /// its further parameters, its weights and its crew.
    pub(super) fn launch(
        &self,
        (kernel, sharing, rows): (Kernel, &Sharing, usize),
        (order, last_parameter): ([usize; MAX_AXES], usize),
        complete: &dyn Fn(Launch, &Images) -> Launch,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let Filtering { padding, dtype, .. } = *self.filtering;
        let kernel = self
            .images
            .fitted(kernel.constant("BORDER", padding.number())?, sharing.taps * self.tap_cost())?;
        let beyond = if let Padding::Constant(value) = padding {
            value.cast(self.images.source.dtype()).to_bits(dtype)
        } else {
            0
        };
        let ([extent, _], before) = (self.images.extents(0), self.taps[0] / 2);
        let [top, bottom] =
            [before, self.taps[0] - 1 - before].map(|reach| reach.max(rows.min(MIN_RIM_ROWS)));
        // The bands that reach beyond an end are thin, as their sources have to be gathered.
        let inner = if rows == extent {
            0..extent
        } else {
            top.min(extent)..extent.saturating_sub(bottom).max(top.min(extent))
        };
        let even = inner.len().div_ceil(inner.len().div_ceil(rows).max(1)).max(1);
        let bands =
            ranges(inner.len(), even).map(|band| inner.start + band.start..inner.start + band.end);
        for results in
            bands.chain([0..inner.start, inner.end..extent]).filter(|band| !band.is_empty())
        {
            let (first, length) =
                (results.start as isize - before as isize, results.len() + self.taps[0] - 1);
            let band = if rows == extent {
                self.images.clone()
            } else if inner.contains(&results.start) {
                self.images.band(first as usize..first as usize + length, results)?
            } else {
                let stretch = Stretch { axis: self.images.axes[0], first, length };
                let sources =
                    self.images.source.stretched(&[stretch], padding, encoder.device())?;
                let mut band = self.images.band(0..0, results)?;
                band.source = encoder.dense_copy(sources)?.into();
                band
            };
            let of_axis = |position: usize| {
                let Some(&taps) = self.taps.get(position) else { return [1, 1, 1, 0, 0, 0, 0] };
                let ([sources, results], strides) =
                    (band.extents(position), band.strides(position));
                let first = if sources == results { (taps / 2).wrapping_neg() } else { 0 };
                [
                    results,
                    sources,
                    taps,
                    first,
                    strides[1],
                    strides[0],
                    self.taps[position + 1..].iter().product(),
                ]
            };
            let own =
                order.into_iter().flat_map(of_axis).chain([last_parameter]).map(|word| word as u32);
            let launch = band.launch(dtype, words(beyond).into_iter().chain(own));
            encoder.launch(&kernel, complete(launch, &band))?;
        }
        Ok(())
    }
}
