//! Writes into an image. Few formats can be written by a kernel, so it packs the texels, and they are copied.

use super::Encoder;
use crate::device::Image;
use crate::error::{Error, Result};
use crate::launch::{Input, Operand, rectangle_of};
use crate::layout::Layout;

impl Encoder<'_> {
    /// Computes `input` into `output`, which is any view of an image.
    pub(super) fn write_image(&mut self, input: Input, output: &Operand) -> Result<()> {
        let image = output.image().ok_or(Error::NotWritable)?;
        image.check_writable()?;
        let mut input = input.broadcast_to(output.shape())?;
        if output.layout.is_empty() {
            return Ok(());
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
        let texels = self.allocate(packed.shape(), packed.dtype())?;
        self.map_into(packed, &texels)?;
        self.commands.push(texels.copying_to_image(output, rectangle)?);
        Ok(())
    }

    /// For a view that is no rectangle of whole pixels: reads the rows that it spans, changes them, and writes them back.
    fn rewrite_rows(&mut self, input: Input, output: &Operand, image: &Image) -> Result<()> {
        let (span, [_, width, channels]) = (output.layout.span(), image.shape());
        let row = width * channels;
        let (first, end) = (span.start / row, span.end.div_ceil(row));
        let rows = Layout::dense(&[end - first, width, channels])?;
        let copy = self.allocate(rows.shape(), output.dtype)?;
        let rows = output.with_layout(rows.starting_at(first * row));
        self.map_into(rows.clone().into(), &copy)?;
        let in_copy = output.layout.clone().starting_at(output.layout.offset() - first * row);
        self.map_into(input, &copy.with_layout(in_copy))?;
        self.write_image(copy.into(), &rows)
    }
}
