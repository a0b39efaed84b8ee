//! A convolution as the product of its weights and its patches, in the tiles of `matmul`.

use super::convolution::Convolution;
use super::tuning::MIN_PIXELS_OF_LINE;
use crate::Result;
use crate::extend::{Call, Encoder, Input, Operand};
use crate::ops::common::span;
use crate::ops::products::patches::{Patches, Window};
use crate::ops::products::{Product, Sizes, Strategy, cheap_to_read};

impl Convolution {
    /// Records the product, with the strategy that `choose` gives for its sizes.
    pub(super) fn record_over_patches(
        &self,
        choose: &dyn Fn(Sizes) -> Strategy,
        call: &Call<'_>,
        encoder: &mut Encoder<'_>,
    ) -> Result<()> {
        let (Sizes { rows, inner, .. }, groups) = (self.sizes(), self.groups());
        let (output, aside) = match self.as_matrices(&self.destination()?) {
            Some(matrices) => (matrices, None),
            None => {
                let shape =
                    [&[self.output.shape()[1], self.images()], &self.output.shape()[2..]].concat();
                let sums = encoder.temporary(shape, self.dtype)?;
                (sums.reshape([1, groups, rows, self.images() * self.pixels()])?, Some(sums))
            }
        };
        let (lines, columns) = (output.shape()[0], output.shape()[3]);
        let strategy = choose(Sizes { batch: lines * groups, rows, columns, inner });
        let weights =
            cheap_to_read(&self.weights, strategy.computations(lines * columns), encoder)?;
        let (weights, has_channels_last) = weights_as_matrices(weights, encoder)?;
        let weights = weights.broadcast_to(&[lines, groups, rows, inner])?;
        let uses = strategy.computations(rows) * self.taps()
            / self.windows.iter().map(|own| own.step.min(own.taps)).product::<usize>();
        let source = cheap_to_read(&self.source, uses, encoder)?;

        let shape = [lines, groups, columns, inner];
        if let Some(matrices) = self.as_own_patches(&source, shape) {
            Product::new([weights, matrices], output, self.dtype)
                .record_over(None, strategy, call, encoder)?;
        } else {
            let patches =
                Patches::new(&source, &self.windows, self.channels()[0], has_channels_last)?;
            let product = Product::new([weights, Patches::places(shape)?], output, self.dtype);
            product.record_over(Some(patches), strategy, call, encoder)?;
        }
        let Some(sums) = aside else { return Ok(()) };
        let order = Vec::from_iter([1, 0].into_iter().chain(span(2..sums.shape().len())));
        encoder.map_into(self.with_bias(sums.permute(order)?.into())?, &self.output)
    }

    /// `output` in the shape [images, groups, channels of a group, pixels], with all images as one if that can be. It is `None` if no view has
    /// that shape, or if the images are too small to fill a tile each.
    fn as_matrices(&self, output: &Operand) -> Option<Operand> {
        let (images, groups, rows, pixels) =
            (self.images(), self.groups(), self.channels()[1], self.pixels());
        let view = |view: Result<Operand>| view.ok().filter(|own| own.epilogue().is_ok());
        let apart = view(output.reshape([images, groups, rows, pixels]))?;
        let joined = view(
            apart
                .permute([1, 2, 0, 3])
                .and_then(|own| own.reshape([1, groups, rows, images * pixels])),
        );
        joined.or((pixels >= MIN_PIXELS_OF_LINE).then_some(apart))
    }

    /// The patches as a view of `source` in this `shape`, if each is one whole pixel.
    fn as_own_patches(
        &self,
        source: &Input,
        shape @ [_, groups, _, inner]: [usize; 4],
    ) -> Option<Input> {
        let is_whole = |(window, &extent): (&Window, &usize)| {
            (window.taps, window.first, window.results) == (1, 0, extent)
                && (window.step == 1 || extent == 1)
        };
        let matrices = source.clone().viewed(|layout| {
            let apart = layout.reshape(&[self.images(), groups, inner, self.pixels()])?;
            if shape[0] == self.images() {
                apart.permute(&[0, 1, 3, 2])
            } else {
                apart.permute(&[1, 0, 3, 2])?.reshape(&shape)
            }
        });
        matrices.ok().filter(|_| self.windows.iter().zip(&source.shape()[2..]).all(is_whole))
    }
}

/// `weights` in the shape [groups, results' channels, terms], and whether the terms have the channels last. They are copied only if no view has that shape.
fn weights_as_matrices(weights: Input, encoder: &mut Encoder<'_>) -> Result<(Input, bool)> {
    let own = weights.shape();
    let shape = [own[0], own[1], own[2..].iter().product()];
    let channels_last = weights
        .clone()
        .permute(Vec::from_iter([0, 1].into_iter().chain(span(3..own.len())).chain([2])))?;
    for (ordered, has_channels_last) in [(&weights, false), (&channels_last, true)] {
        if let Ok(matrices) = ordered.clone().viewed(|layout| layout.reshape(&shape)) {
            return Ok((matrices, has_channels_last));
        }
    }
    let fill = |encoder: &mut Encoder<'_>, copy: &Operand| encoder.map_into(weights.clone(), copy);
    let copy =
        encoder.packed(&weights, ("row-major", Operand::pending(own, weights.dtype())?), fill)?;
    Ok((copy.reshape(shape)?.into(), false))
}
