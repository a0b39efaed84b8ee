//! What a request leaves open, and its outputs or its other operands settle.

use super::request::Storing;
use super::{Expr, Request};
use crate::dtype::DType::{self, F64, U32};
use crate::launch::Operand;
use crate::ops::reduce::ambiguous_weights;
use crate::registry::{Call, Entry, INDEX};
use std::borrow::Cow;

impl Request<'_> {
    /// The request as it runs into the outputs `given`, or into new arrays if there are none.
    pub(super) fn adapted(&self, entry: &Entry, given: &[Operand]) -> Cow<'_, Self> {
        let mut request = Cow::Borrowed(self);
        if self.asks_for_narrow_indices(entry, given) {
            request = Cow::Owned(self.clone().parameter(INDEX, "u32"));
        }
        if let Some(weights) = self.second_input_in_line(entry) {
            request.to_mut().operands[1] = weights;
        }
        if !entry.signature.is_elementwise() {
            return request.widened(entry, given).map_or(request, Cow::Owned);
        }
        if given.iter().any(|output| output.dtype == F64) {
            request.to_mut().writes_f64 = true;
        }
        request
    }

    /// A vector of weights that is an operand, along the axis that it is summed over, as for `sum`.
    fn second_input_in_line(&self, entry: &Entry) -> Option<Expr> {
        let weights = self.operands.get(1).filter(|_| entry.signature.weighs_by_second_input())?;
        let (in_line, is_ambiguous) =
            self.reduce.as_ref()?.in_line(weights, self.operands[0].shape().ok()?)?;
        Some(if is_ambiguous { Expr::failed(ambiguous_weights(entry.name())) } else { in_line })
    }

    /// Whether the outputs ask for u32 positions or counts, and the parameter `index` is not set.
    fn asks_for_narrow_indices(&self, entry: &Entry, given: &[Operand]) -> bool {
        let is_count = |name: &&str| ["counts", "count"].contains(name);
        let counts = || entry.signature.result_names().iter().position(is_count);
        entry.signature.takes_index()
            && counts()
                .map_or(given.last(), |at| given.get(at))
                .is_some_and(|output| output.dtype == U32)
            && self.parameters.iter().all(|(name, _)| name != INDEX)
    }

    /// With its floats that are made of integers computed in f64, if they meet an f64 array or output. A sort's keys
    /// do not meet its values, for instance, and that shows in the dtype of a result.
    fn widened(&self, entry: &Entry, given: &[Operand]) -> Option<Self> {
        let reduce = self.reduce.as_ref();
        let arrays = || {
            let weights = reduce.and_then(|reduce| reduce.weights.as_ref());
            self.operands.iter().chain(weights).filter(|operand| operand.as_number().is_none())
        };
        arrays().find(|operand| operand.can_widen())?;
        let mean = reduce.and_then(|reduce| Some(reduce.mean.as_ref()?.dtype()));
        let outputs = || given.iter().map(|output| output.dtype);
        let mut dtypes =
            arrays().filter_map(|array| array.dtype().ok()).chain(mean).chain(outputs());
        dtypes.find(|&dtype| dtype == F64)?;

        let mut wide = self.clone();
        let weights = wide.reduce.as_mut().and_then(|reduce| reduce.weights.as_mut());
        for operand in
            wide.operands.iter_mut().chain(weights).filter(|own| own.as_number().is_none())
        {
            *operand = Expr::meeting(operand, F64).into_owned();
        }
        let wanted =
            if given.is_empty() { self.result_dtypes(entry) } else { Some(outputs().collect()) };
        (wanted.is_none() || wanted == wide.result_dtypes(entry)).then_some(wide)
    }

    /// None if the operation refuses the request as it is.
    fn result_dtypes(&self, entry: &Entry) -> Option<Vec<DType>> {
        let (inputs, options) = self.lower(entry, Storing::Imagined).ok()?;
        let call = Call::new(entry, self.context.device(), inputs, &options, &[]).ok()?;
        Some(call.outputs().iter().map(Operand::dtype).collect())
    }
}
