//! The cotangent of one node, or its marks, while the shares come in.

use super::graph::{Derivative, embedded};
use crate::array::Array;
use crate::error::Result;
use crate::graph::View;

#[derive(Clone, Default)]
pub(super) struct Total {
    shares: Option<Derivative>,
    /// The shares that come from parts of the node, added into one array, so that each costs only its own size.
    parts: Option<Array>,
}

impl Total {
    pub(super) fn add(&mut self, share: Derivative) {
        share.add_to(&mut self.shares);
    }

    pub(super) fn mark(&mut self, marks: Derivative) {
        marks.mark(&mut self.shares);
    }

    /// Adds `part` to that view of the node, which has `shape`.
    pub(super) fn add_part(&mut self, part: &Array, shape: &[usize], view: &View) -> Result<()> {
        match &self.parts {
            // An outer differentiation cannot follow a write in place.
            _ if part.live_trace().is_some() => self.add(embedded(part, shape, view)?.into()),
            Some(parts) => parts.view(view.clone())?.add_in_place(part)?,
            None => self.parts = Some(embedded(part, shape, view)?),
        }
        Ok(())
    }

    /// The sum of all its shares, if it has any.
    pub(super) fn take(&mut self) -> Option<Derivative> {
        if let Some(parts) = self.parts.take() {
            self.add(parts.into());
        }
        self.shares.take()
    }
}
