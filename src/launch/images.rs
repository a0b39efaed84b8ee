//! Plans a write into an image that a call's own kernel cannot make. A kernel packs the texels into a buffer, which is then copied.

use super::{Commands, Input, Launcher, Operand, Walk};
use crate::device::{Image, ImageUse, Pixels};
use crate::dtype::DType::F32;
use crate::error::{Error, Result};
use crate::layout::Layout;

/// The workgroup size and the rounds of the kernel that stands in for a copy, which suit a GPU and a CPU driver alike.
const COPYING_GROUP: u32 = 64;
const COPYING_ROUNDS: usize = 16;

/// One step of a write that goes through a buffer.
#[allow(clippy::large_enum_variant, reason = "a write has at most four steps")]
pub(crate) enum Transfer {
    /// Computes the input into the operand, which is no image.
    Map(Input, Operand),
    Copy(Commands),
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
        let Some((pixels, shape)) = pixels_of(&output.layout, image) else {
            return self.rewrite_rows(input, output, image);
        };
        let (mut input, mut copy) =
            (input.viewed(|layout| layout.reshape(&shape))?, Commands::new());
        if image.allows(ImageUse::CopiedTo) {
            input = input.packed_as(image.texel())?;
        }
        let texels = self.allocate(Layout::dense(input.shape())?, input.dtype())?;
        if image.allows(ImageUse::CopiedTo) {
            copy.push(texels.copying_to_image(output, pixels)?);
        } else {
            let walk = Walk::new(COPYING_GROUP).rounds(COPYING_ROUNDS);
            self.map(&texels.clone().into(), &output.reshape(shape)?, walk, &mut copy)?;
        }
        Ok(vec![Transfer::Map(input, texels), Transfer::Copy(copy)])
    }

    /// Writes a view that is not a box of whole pixels, by reading the rows that it spans, changing them, and writing them back.
    fn rewrite_rows(&self, input: Input, output: &Operand, image: &Image) -> Result<Vec<Transfer>> {
        let (span, [_, height, width, channels]) = (output.layout.span(), image.full_shape());
        let row = width * channels;
        // The rows of several slices are a box only if those are whole.
        let is_in_one_slice = span.start / (height * row) == (span.end - 1) / (height * row);
        let rows_of_unit = if is_in_one_slice { 1 } else { height };
        let unit = rows_of_unit * row;
        let (first, end) = (span.start / unit, span.end.div_ceil(unit));
        let rows = Layout::dense(&[end - first, rows_of_unit, width, channels])?;
        let copy = self.allocate(rows.clone(), output.dtype)?;
        let rows = output.with_layout(rows.starting_at(first * unit));
        let in_copy = output.layout.clone().starting_at(output.layout.offset() - first * unit);
        // A depth of 32 bits may lie outside [0, 1] on a host's device, and packing would clamp it. So only the new depths are
        // packed, and the rows are copied back as they are.
        let is_depth = image.texel().is_depth && image.texel().bits == 32;
        let input = if is_depth { input.packed_as(image.texel())?.bitcast(F32)? } else { input };
        let mut steps = vec![
            Transfer::Map(rows.clone().into(), copy.clone()),
            Transfer::Map(input, copy.with_layout(in_copy)),
        ];
        match pixels_of(&rows.layout, image).filter(|_| is_depth) {
            Some((pixels, _)) => steps.push(Transfer::Copy(
                [copy.copying_to_image(&rows, pixels)?].into_iter().collect(),
            )),
            None => steps.extend(self.transfers(copy.into(), &rows)?),
        }
        Ok(steps)
    }
}

/// The box that `view` covers in `image`, if it has whole pixels in the image's own order; and the view's shape with all four axes.
fn pixels_of(view: &Layout, image: &Image) -> Option<(Pixels, [usize; 4])> {
    let whole = image.full_shape();
    let axes = view.shape().iter().zip(view.strides()).rev();
    let mut axes = axes.filter(|&(&extent, _)| extent > 1).peekable();
    let (mut start, mut shape, mut stride) = ([0; 4], [1; 4], 1);
    for axis in (0..4).rev().filter(|&axis| whole[axis] > 1) {
        start[axis] = view.offset() / stride % whole[axis];
        shape[axis] =
            axes.next_if(|&(_, &own)| own == stride as isize).map_or(1, |(&extent, _)| extent);
        stride *= whole[axis];
    }
    let is_inside = (0..4).all(|axis| start[axis] + shape[axis] <= whole[axis]);
    let [start, extent] = [start, shape].map(|each| [2, 1, 0].map(|axis| each[axis] as u32));
    (axes.next().is_none() && is_inside && shape[3] == whole[3])
        .then_some((Pixels { start, extent }, shape))
}
