//! Filters by a `dot` of windows, which takes any filter at any level. The source is stored first, with its border.

use super::filtering::Filtering;
use super::means::keep_flat;
use crate::extend::functions::ADD;
use crate::extend::{AxisSet, Encoder, Indexing, Input, Operand, Options};
use crate::layout::Layout;
use crate::ops::common::{along_axis, flattened, number, of};
use crate::{Accuracy, MAX_RANK, Result};

impl Filtering {
    pub(super) fn record_by_windows(
        &self,
        level: Accuracy,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (taps, shape) = (self.weights.shape(), self.result.shape());
        if taps.contains(&0) {
            return encoder.map_into(number(0, self.dtype), &self.result);
        }
        let mut padded = self.source.clone();
        for (&axis, &taps) in self.axes.iter().zip(taps).filter(|&(_, &taps)| taps > 1) {
            let options = self.padding.set_in(along_axis(axis, shape.len())?);
            let options =
                options.with_parameter("before", taps / 2).with_parameter("after", (taps - 1) / 2);
            padded = encoder.call("vkarray::pad", padded, &options, None)?.into();
        }
        let fits = shape.len() + taps.len() <= MAX_RANK;
        let (windows, weights) = if fits {
            let mut along = self.axes.iter().zip(taps);
            (
                along
                    .try_fold(padded, |all, (&axis, &taps)| all.windows(axis as isize, taps, 1))?,
                self.weights.clone(),
            )
        } else {
            (
                self.flat_windows(encoder.dense_copy(padded)?, encoder)?,
                flattened(encoder, self.weights.clone())?,
            )
        };
        let rank = windows.shape().len();
        let axes = AxisSet::within(rank - weights.shape().len()..rank);
        let direct = (fits && !self.is_mean).then(|| self.result.clone());
        let dtype = if self.is_mean { self.dtype } else { self.result.dtype() };
        let options = Options { accuracy: level, dtype: Some(dtype), ..Options::over(axes) };
        let sums = encoder
            .apply("vkarray::dot", [windows.clone(), weights], &options, direct.as_slice())?
            .swap_remove(0);
        if direct.is_some() {
            return Ok(());
        }
        let results = if self.is_mean { keep_flat(sums, windows, encoder)? } else { sums.into() };
        encoder.map_into(results.reshaped(shape, encoder.device())?, &self.result)
    }

    /// The windows of the dense `padded` as a matrix, with a row for each result. It is for when their own axes would be too many.
    fn flat_windows(&self, padded: Operand, encoder: &mut Encoder<'_>) -> Result<Input> {
        let strides = padded.layout().strides();
        let of_taps = Vec::from_iter(self.axes.iter().map(|&axis| strides[axis]));
        let mut places = |shape, strides| {
            flattened(encoder, Operand::indices(Layout::strided(shape, strides)?.0).into())
        };
        let firsts = places(self.result.shape(), strides)?.unsqueeze(-1)?;
        let places = of(&ADD, [&firsts, &places(self.weights.shape(), &of_taps)?])?;
        Input::from(padded.reshape([padded.layout().len()])?).take(
            places,
            (Indexing::Slices, 0),
            None,
            encoder.device(),
        )
    }
}
