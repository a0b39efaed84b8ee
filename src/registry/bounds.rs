//! Which input of a call has indices or keys that must stay within a bound.

use super::{Call, Options, Signature};
use crate::launch::Bound;

/// The flag by which a scatter, `bincount` or a call with groups drops what is out of range, and reports nothing.
pub(crate) const DROP_OUT_OF_RANGE: &str = "drop_out_of_range";

/// An input whose integers the dispatcher checks, whatever the algorithm.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounded {
    /// Its position among the call's inputs, of which those of the selection are the last.
    pub(crate) input: usize,
    pub(crate) bound: Bound,
}

/// Finds the bounded input of a call, from the shape of its first input and its options.
pub(crate) type FindBounded = fn(&[usize], &Options) -> Option<Bounded>;

impl Signature {
    /// The declared input that is checked in a call whose first input has `shape`.
    pub(crate) fn bounded(&self, shape: &[usize], options: &Options) -> Option<Bounded> {
        self.find_bounded?(shape, options)
    }
}

impl Call<'_> {
    /// The input that is checked: the keys, or one that the operation declares.
    pub(crate) fn bounded(&self) -> Option<Bounded> {
        let options = self.options();
        match options.selection.groups {
            Some(_) if options.drops_out_of_range => None,
            Some(groups) => {
                Some(Bounded { input: self.inputs.len() - 1, bound: Bound::Keys(groups) })
            }
            None => self.signature().bounded(self.inputs.first()?.shape(), options),
        }
    }
}
