//! Views of a given form, in arrays that have room around them.

use super::Problem;
use super::case::Form;
use crate::array::{Array, Context};
use crate::dtype::{DType, Scalar};
use crate::error::Result;
use crate::layout::Slice;
use fastrand::Rng;

/// Elements after a view, and before a shifted one, that nothing may touch.
const GUARD: usize = 37;

/// A view, and all of the array behind it with the bytes that it started with.
pub(super) struct Placed {
    pub(super) view: Array,
    backing: Array,
    bytes: Vec<u8>,
}

impl Placed {
    /// A view of this form, in an array that `element(rng, index, count)` fills, gaps included.
    pub(super) fn new(
        gpu: &Context,
        rng: &mut Rng,
        shape: &[usize],
        dtype: DType,
        form: Form,
        element: impl Fn(&mut Rng, usize, usize) -> Scalar,
    ) -> Result<Self> {
        let mut order: Vec<_> = (0..shape.len()).collect();
        let mut steps = vec![1isize; shape.len()];
        if form == Form::Strided {
            rng.shuffle(&mut order);
            steps.iter_mut().take(3).for_each(|step| *step = [1, 1, -1, 2, -2, 3][rng.usize(..6)]);
            rng.shuffle(&mut steps);
        }
        let stored: Vec<_> =
            order.iter().map(|&axis| shape[axis] * steps[axis].unsigned_abs()).collect();
        let before = if form == Form::Dense { 0 } else { GUARD + rng.usize(..4) };
        let len: usize = stored.iter().product();
        let count = before + len + GUARD;
        let bytes_at = |at: usize| element(rng, at.wrapping_sub(before), len).to_bytes(dtype);
        let bytes: Vec<_> = (0..count).flat_map(bytes_at).collect();

        let backing = gpu.array_from_bytes(&bytes, [count], dtype)?;
        let mut undo: Vec<_> = (0..shape.len() as isize).collect();
        undo.sort_by_key(|&position| order[position as usize]);
        let inner = backing.slice(0, before as isize..(before + len) as isize)?;
        let mut view = inner.reshape(stored)?.permute(undo)?;
        for (axis, step) in (0..).zip(steps) {
            view = view.slice(axis, Slice::from(..).step(step))?;
        }
        Ok(Self { view, backing, bytes })
    }

    pub(super) fn is_unchanged(&self) -> Result<bool> {
        Ok(self.backing.to_bytes()? == self.bytes)
    }

    /// The view's elements, unless an element outside it has changed.
    pub(super) fn read_back(&self) -> Result<Vec<Scalar>, Problem> {
        let (mut after, dtype) = (self.backing.to_bytes()?, self.view.dtype());
        let mut elements = Vec::new();
        for place in self.view.layout().places() {
            let bytes = place * dtype.size()..(place + 1) * dtype.size();
            elements.push(Scalar::from_bytes(&after[bytes.clone()], dtype));
            after[bytes.clone()].copy_from_slice(&self.bytes[bytes]);
        }
        let changed = after.iter().zip(&self.bytes).position(|(now, before)| now != before);
        let Some(place) = changed.map(|byte| byte / dtype.size()) else { return Ok(elements) };
        let span = self.view.layout().span();
        let whereabouts = match place {
            _ if place < span.start => {
                format!("{} before its first element in memory", span.start - place)
            }
            _ if place >= span.end => {
                format!("{} past its last element in memory", place + 1 - span.end)
            }
            _ => "in a gap between its elements".to_owned(),
        };
        Err(format!("it wrote outside its output, {whereabouts}").into())
    }
}
