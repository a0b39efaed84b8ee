//! A convolution as a `dot` of windows, which takes any call at any level. The source is stored first, with its padding.

use super::convolution::Convolution;
use crate::extend::{AxisSet, Encoder, Input, Operand, Options};
use crate::ops::common::{along_axis, number, span};
use crate::{Accuracy, MAX_RANK, Result, Slice};

impl Convolution {
    pub(super) fn record_by_windows(
        &self,
        level: Accuracy,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        if self.weights.shape().contains(&0) {
            return self.fill(encoder);
        }
        let (count, [sources, results]) = (self.windows.len(), self.channels());
        let padded = self.padded(encoder)?;
        let shape = [&[self.images(), self.groups(), sources], &padded.shape()[2..]].concat();
        let source = padded.viewed(|layout| layout.reshape(&shape))?;
        let sums = if self.bias.is_some() {
            encoder.temporary(self.output.shape(), self.dtype)?
        } else {
            self.output.clone()
        };
        let output = sums.reshape(
            [&[self.images(), self.groups(), results], &self.output.shape()[2..]].concat(),
        )?;
        // The terms have the axes of the results, and then those of the source's channels and of the taps.
        if 4 + 2 * count <= MAX_RANK {
            self.dot([source, self.weights.clone().unsqueeze(0)?], &output, level, encoder)?;
        } else {
            for (image, group) in span(0..self.images())
                .flat_map(|image| span(0..self.groups()).map(move |group| (image, group)))
            {
                let factors = [
                    source.clone().index(0, image)?.index(0, group)?,
                    self.weights.clone().index(0, group)?,
                ];
                self.dot(factors, &output.index(0, image)?.index(0, group)?, level, encoder)?;
            }
        }
        if self.bias.is_some() {
            encoder.map_into(self.with_bias(sums.into())?, &self.output)
        } else {
            Ok(())
        }
    }

    /// The source from the first tap of the first result to the last of the last.
    fn padded(&self, encoder: &mut Encoder<'_>) -> Result<Input> {
        let mut padded = self.source.clone();
        for (axis, window) in (2..).zip(&self.windows) {
            let (extent, length) = (padded.shape()[axis] as isize, window.end() - window.first);
            let [start, end] = [window.first, window.end()].map(|at| at.clamp(0, extent));
            let before = (start - window.first).clamp(0, length);
            padded = padded.slice(axis as isize, start..end)?;
            if start == end {
                let shape = crate::ops::common::resized(padded.shape(), axis, length as usize);
                padded = number(0, padded.dtype()).broadcast_to(&shape)?;
            } else if end - start < length {
                let options = along_axis(axis, padded.shape().len())?
                    .with_parameter("before", before as usize);
                let options =
                    options.with_parameter("after", (length - before - (end - start)) as usize);
                padded = encoder.call("vkarray::pad", padded, &options, None)?.into();
            }
        }
        Ok(padded)
    }

    /// Sums the products of `source`, whose last axes are [channels, spatial axes], and of `weights`.
    fn dot(
        &self,
        [mut source, mut weights]: [Input; 2],
        output: &Operand,
        level: Accuracy,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let count = self.windows.len() as isize;
        let channels = source.shape().len() as isize - 1 - count;
        let order = Vec::from_iter(
            (0..=channels + count).filter(|&axis| axis != channels).chain([channels]),
        );
        source = source.permute(order)?.unsqueeze(channels)?;
        for (axis, window) in (channels + 1..).zip(&self.windows) {
            let reach = (window.taps - 1) * window.dilation + 1;
            source = source
                .windows(axis, reach, window.step)?
                .slice(-1, Slice::from(..).step(window.dilation as isize))?;
            weights = weights.unsqueeze(channels + 1)?;
        }
        let rank = source.shape().len();
        let axes = AxisSet::within(output.shape().len()..rank);
        let options =
            Options { accuracy: level, dtype: Some(output.dtype()), ..Options::over(axes) };
        encoder
            .apply("vkarray::dot", [source, weights], &options, std::slice::from_ref(output))
            .map(drop)
    }
}
