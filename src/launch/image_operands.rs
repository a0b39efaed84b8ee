//! Images as the operands of a dispatch. `glsl/operand/image/` is the other side.

use super::Operand;
use super::builder::{DispatchBuilder, divisor};
use crate::device::{Binding, Image, ImageKind, ImageUse};
use crate::dtype::Stack;
use crate::error::{Error, Result};
use crate::link::{ImageSpec, Store};

/// The most images that one kernel stores in: the smallest `maxPerStageDescriptorStorageImages` that Vulkan allows.
const MAX_STORED: u64 = 4;

impl Operand {
    /// Whether a kernel may be able to store in this view of an image. Launching it tells for certain.
    pub(crate) fn is_storable_image(&self) -> bool {
        self.image().is_some_and(|image| image.allows(ImageUse::Stored))
    }

    /// Whether a kernel that writes single elements can store in all the images among `outputs`, while it has `read` bound.
    pub(crate) fn are_stored_by_element<'a>(
        outputs: &[Self],
        read: impl Iterator<Item = &'a Self>,
    ) -> bool {
        let images = || outputs.iter().filter_map(Self::image);
        images().count() as u64 <= MAX_STORED
            && images().all(|image| image.allows(ImageUse::Stored) && image.texel().channels == 1)
            && read.filter_map(Self::image).all(|other| !images().any(|image| image.meets(other)))
    }
}

impl DispatchBuilder<'_> {
    /// If `operand` is an image, adds what a kernel finds a pixel's coordinates with. The operand's record must come next.
    pub(super) fn begin_image(&mut self, operand: &Operand) -> Option<ImageSpec> {
        let image = operand.image()?;
        let ([width, height, _], stack) = (image.extent(), image.kind.stack);
        for extent in (stack != Stack::Flat).then_some(height).into_iter().chain([width]) {
            self.params.extend(divisor(extent as usize));
            self.params.push(extent.next_power_of_two().ilog2());
        }
        Some(ImageSpec { texel: image.texel(), stack })
    }

    /// Binds `output`, which is an image at `position` in the space. It is an error unless each `store` is of whole pixels, as
    /// no kernel can write one channel alone.
    pub(super) fn bind_stored_image(
        &mut self,
        (output, position): (&Operand, usize),
        store: Store,
    ) -> Result<()> {
        let (Some(buffer), Some(image)) =
            (output.buffer(), output.image().filter(|own| own.allows(ImageUse::Stored)))
        else {
            return Err(refusal("it has no storage usage"));
        };
        let (roles, channels) = (self.roles, usize::from(image.texel().channels));
        let has_whole_pixels =
            || {
                roles.column_stride(position) == 1
                    && roles.columns().is_multiple_of(channels)
                    && (channels != 3 || roles.columns() == 3)
                    && roles.space.offsets[position].is_multiple_of(channels)
                    && roles.outer.iter().chain(roles.lines).all(|axis| {
                        axis.extent == 1 || axis.strides[position] % channels as isize == 0
                    })
            };
        match store {
            Store::Put | Store::Vector(_) | Store::Scatter(_) if channels == 1 => {}
            Store::Vector(_) | Store::Scatter(_) if has_whole_pixels() => {}
            _ => return Err(refusal("it would not store whole pixels")),
        }
        self.bindings.push(Binding {
            buffer: buffer.clone(),
            offset: 0,
            size: 0,
            written: true,
            changed: output.region(),
        });
        Ok(())
    }
}

/// The images among the `bindings` of a dispatch. It is an error if one dispatch cannot use them all.
pub(super) fn images_among(bindings: &[Binding]) -> Result<Vec<(u32, (ImageKind, ImageUse))>> {
    let images =
        || (0..).zip(bindings).filter_map(|(at, own)| Some((at, own.buffer.image()?, own.written)));
    let stored = images().filter(|&(_, _, is_written)| is_written);
    Error::check_limit(
        "a number of images that a kernel writes",
        stored.clone().count() as u128,
        MAX_STORED,
    )?;
    let is_read =
        |image: &Image| images().any(|(_, other, is_written)| !is_written && other.meets(image));
    if stored.clone().any(|(_, image, _)| is_read(image)) {
        return Err(refusal("it also reads that"));
    }
    let usage = |is_written| if is_written { ImageUse::Stored } else { ImageUse::Read };
    Ok(images().map(|(at, image, is_written)| (at, (image.kind, usage(is_written)))).collect())
}

fn refusal(cause: &str) -> Error {
    Error::invalid("dispatch", format!("a kernel cannot write this image, as {cause}"))
}
