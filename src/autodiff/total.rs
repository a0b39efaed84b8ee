//! The cotangent of one node, or its marks, while the shares come in.

use super::graph::{Derivative, padded, reshaped};
use crate::array::Array;
use crate::error::Result;
use crate::layout::Slice;

#[derive(Clone, Default)]
pub(super) struct Total {
    shares: Option<Derivative>,
    /// Those of its slices, added into one array, so that each costs only its own size.
    parts: Option<Array>,
}

impl Total {
    pub(super) fn add(&mut self, share: Derivative) {
        share.add_to(&mut self.shares);
    }

    pub(super) fn mark(&mut self, marks: Derivative) {
        marks.mark(&mut self.shares);
    }

    /// Adds `part` to that slice of a node of `shape`.
    pub(super) fn add_part(
        &mut self,
        part: &Array,
        shape: &[usize],
        axis: isize,
        slice: Slice,
    ) -> Result<()> {
        match &self.parts {
            // An outer differentiation cannot follow a write in place.
            _ if part.live_trace().is_some() => {
                self.add(Derivative { value: padded(part, shape, axis, slice)?.into(), steps: 0 });
            }
            Some(parts) => {
                let window = parts.slice(axis, slice)?;
                window.add_in_place(reshaped(part, window.shape())?)?;
            }
            None => self.parts = Some(padded(part, shape, axis, slice)?),
        }
        Ok(())
    }

    /// The sum of all its shares, if it has any.
    pub(super) fn take(&mut self) -> Option<Derivative> {
        if let Some(parts) = self.parts.take() {
            self.add(Derivative { value: parts.into(), steps: 0 });
        }
        self.shares.take()
    }
}
