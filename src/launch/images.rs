//! Plans a write into an image. Few formats can be written by a kernel, so a kernel packs the texels into a buffer, which is then copied.

use super::texels::rectangle_of;
use super::{Input, Launcher, Operand};
use crate::device::{Command, Image};
use crate::dtype::{DType::F32, Encoding};
use crate::error::{Error, Result};
use crate::layout::Layout;

/// One step of a write that goes through a buffer.
pub(crate) enum Transfer {
    /// Computes the input into the operand, which a kernel can write.
    Map(Input, Operand),
    Copy(Command),
}

impl Operand {
    /// Whether a write to this operand has to take the steps of [`Launcher::transfers`].
    pub(crate) fn needs_transfer(&self) -> bool {
        self.is_image()
    }
}

impl Launcher {
    /// The steps that compute `input` into `output`, which is any view of an image.
    pub(crate) fn transfers(&self, input: Input, output: &Operand) -> Result<Vec<Transfer>> {
        let image = output.image().ok_or(Error::NotWritable)?;
        image.check_writable()?;
        let mut input = input.broadcast_to(output.shape())?;
        if output.layout.is_empty() {
            return Ok(Vec::new());
        }
        if input.dtype() != output.dtype {
            input = input.cast(output.dtype);
        }
        let Some(rectangle) = rectangle_of(&output.layout, image.shape()) else {
            return self.rewrite_rows(input, output, image);
        };
        if input.shape().len() == 2 {
            input = input.unsqueeze(2)?;
        }
        let packed = input.packed_as(image.texel())?;
        let texels = self.allocate(Layout::dense(packed.shape())?, packed.dtype())?;
        let copy = texels.copying_to_image(output, rectangle)?;
        Ok(vec![Transfer::Map(packed, texels), Transfer::Copy(copy)])
    }

    /// Writes a view that is not a rectangle of whole pixels, by reading the rows that it spans, changing them, and
    /// writing them back.
    fn rewrite_rows(&self, input: Input, output: &Operand, image: &Image) -> Result<Vec<Transfer>> {
        let (span, [_, width, channels]) = (output.layout.span(), image.shape());
        let row = width * channels;
        let (first, end) = (span.start / row, span.end.div_ceil(row));
        let rows = Layout::dense(&[end - first, width, channels])?;
        let copy = self.allocate(rows.clone(), output.dtype)?;
        let rows = output.with_layout(rows.starting_at(first * row));
        let in_copy = output.layout.clone().starting_at(output.layout.offset() - first * row);
        // A depth of 32 bits may lie outside [0, 1] on a host's device, and packing would clamp it. So only the new depths are
        // packed, and the rows are copied back as they are.
        let is_depth = image.texel().encoding == Encoding::Depth32;
        let input = if is_depth { input.packed_as(image.texel())?.bitcast(F32)? } else { input };
        let mut steps = vec![
            Transfer::Map(rows.clone().into(), copy.clone()),
            Transfer::Map(input, copy.with_layout(in_copy)),
        ];
        match rectangle_of(&rows.layout, image.shape()).filter(|_| is_depth) {
            Some(rectangle) => steps.push(Transfer::Copy(copy.copying_to_image(&rows, rectangle)?)),
            None => steps.extend(self.transfers(copy.into(), &rows)?),
        }
        Ok(steps)
    }
}
