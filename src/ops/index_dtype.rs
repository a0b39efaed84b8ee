//! The parameter `index`, by which positions and counts are u32 in place of i64.

use crate::extend::{Options, Param, Parameter, Signature};
use crate::registry::enum_words;
use crate::{DType, Error, Result};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum IndexDType {
    #[default]
    I64,
    U32,
}

enum_words!(IndexDType: I64 "i64", U32 "u32");

pub(super) static INDEX: Param<IndexDType> =
    Param::new(|| Parameter::word("index", IndexDType::WORDS).default(IndexDType::I64));

impl Signature {
    /// Adds the parameter `index`. If a call leaves it unset, it follows the dtype of the output
    /// for the counts, or else of the last output.
    pub(super) fn with_index_dtype(self) -> Self {
        self.parameter(&INDEX).settling(|order| {
            let names = order.entry.signature.result_names();
            let counts = names.iter().position(|name| ["counts", "count"].contains(name));
            let output = counts.map_or(order.outputs.last(), |at| order.outputs.get(at));
            let parameters = &mut order.options.parameters;
            if output.is_some_and(|output| output.dtype() == DType::U32)
                && parameters.get(INDEX.name()).is_none()
            {
                parameters.set(INDEX.name(), IndexDType::U32.into());
            }
            Ok(())
        })
    }

    /// Adds a last result, `count`, which says how much of the other results is filled along the call's axis, or else their first.
    pub(super) fn counted(mut self) -> Self {
        self.results.push("count");
        self.notes.is_counted = true;
        self.with_index_dtype()
    }
}

impl Options {
    /// The dtype of positions and counts up to `most`. It is an error if the call asks for u32 and they do not fit.
    pub(super) fn index_dtype(&self, most: usize) -> Result<DType> {
        if INDEX.of(self) == IndexDType::I64 {
            return Ok(DType::I64);
        }
        Error::check_limit("a count for a u32", most as u128, u32::MAX.into()).map(|()| DType::U32)
    }
}
