//! Computes the partial statistics of one chunk.

use super::summing::{Summing, refuse_unkept};
use super::{Partial, Settings, run};
use crate::array::{Context, Expr, Reduce, weights_in_line};
use crate::dispatch::Reporting;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::kinds::{DROP_OUT_OF_RANGE, GROUPS, KEYS, MASK, WEIGHTS};
use crate::layout::AxisSet;
use crate::ops::reduce::partial::OPEN;
use crate::registry::{Options, Registry};
use std::sync::Arc;

impl Settings {
    /// The settings that the first chunk and its options fix.
    pub(super) fn of(chunk: &Expr, reduce: &Reduce) -> Result<Self> {
        let (gpu, shape) = (chunk.context()?, chunk.shape()?);
        let (axes, weights) = (reduce.axes.resolve(shape.len())?, weights_dtype(reduce)?);
        let is_grouped = reduce.inputs.get(KEYS).is_some();
        Ok(Self {
            summing: Summing::new(reduce.dtype.unwrap_or(chunk.dtype()?), weights, reduce),
            shape: reduced(shape, axes, reduce),
            axes,
            is_grouped,
            keepdims: reduce.keepdims || is_grouped,
            accuracy: reduce.accuracy.unwrap_or(gpu.accuracy()),
        })
    }

    /// The partial statistics of `chunk` alone, with the keys, the mask and the weights of `selection`.
    pub(super) fn open(
        self,
        gpu: &Context,
        registry: Arc<Registry>,
        chunk: &Expr,
        selection: &Reduce,
    ) -> Result<Partial> {
        let Summing { dtype, converts, skip_nan, .. } = self.summing;
        let (shape, keys) = (chunk.shape()?, selection.inputs.get(KEYS));
        refuse_unkept(OPEN, chunk, selection)?;
        if weights_dtype(selection)? != self.summing.weights || keys.is_some() != self.is_grouped {
            let cause = "every chunk needs keys, or weights of one dtype, if the first had them";
            return Err(Error::invalid(OPEN, cause));
        }

        let mut reduce = Reduce::over(Vec::from_iter(self.axes.iter().map(|axis| axis as isize)));
        if let Some((keys, groups)) = keys.zip(GROUPS.among(&selection.parameters)) {
            let drops = DROP_OUT_OF_RANGE.among(&selection.parameters);
            reduce = reduce.by(keys, groups).offering(DROP_OUT_OF_RANGE.name(), drops);
        }
        let mut mask = selection.inputs.get(MASK).cloned();
        // An integer cannot be NaN, so NaNs are masked out before the conversion hides them.
        if skip_nan && converts && !dtype.is_float() && chunk.dtype()?.is_float() {
            mask = Some(mask.into_iter().fold(chunk.equal(chunk), |kept, mask| kept.and(mask)));
        }
        let chunk = if converts { chunk.cast(dtype) } else { chunk.clone() };
        let what = "the chunk, once reduced,";
        Error::check_shape(what, &self.shape, &reduced(shape, self.axes, selection))?;
        Error::check_dtype(what, dtype, chunk.dtype()?)?;

        let weights = selection.inputs.get(WEIGHTS);
        let in_line = weights.and_then(|weights| weights_in_line(weights, shape, self.axes));
        let has_ambiguous_weights = matches!(in_line, Some((_, true)));
        let weights = in_line.as_ref().map(|(aligned, _)| aligned).or(weights);
        let selectors = [(WEIGHTS, weights), (MASK, mask.as_ref()), (KEYS, keys)].into_iter();
        let selectors = selectors.filter_map(|(name, input)| Some((name, input?.stop_gradient())));
        let parameters = reduce.parameters.clone();
        let options = Options { skip_nan, parameters, ..Options::over(self.axes) };
        let ledgers = run(gpu, &registry, OPEN, &chunk, selectors, &options)?;
        let ledgers = ledgers.reshape(self.ledger_shape())?;

        // The call above has reported any index or key out of range already.
        let _silence = Reporting::Off.enter();
        // An empty chunk gets a mask too, since under a mask the extreme of no elements is not an error.
        if let Some(mask) = mask.or((self.axes.count(shape) == 0).then(|| true.into())) {
            reduce = reduce.mask(mask);
        }
        let (reduce, outputs) = (reduce.keepdims().skip_nan(), [ledgers.shape()[0]]);
        let least = chunk.min(reduce.clone())?.reshape(outputs)?;
        let extremes = Some(gpu.stack(0, [least, chunk.max(reduce)?.reshape(outputs)?])?);
        Ok(Partial { settings: self, ledgers, extremes, registry, has_ambiguous_weights })
    }
}

fn weights_dtype(reduce: &Reduce) -> Result<Option<DType>> {
    reduce.inputs.get(WEIGHTS).map(Expr::dtype).transpose()
}

/// A chunk's shape with 1 on each reduced axis, or with the number of groups that `selection` has.
fn reduced(shape: &[usize], axes: AxisSet, selection: &Reduce) -> Vec<usize> {
    let groups = GROUPS.among(&selection.parameters).unwrap_or(1);
    (0..shape.len()).map(|axis| if axes.contains(axis) { groups } else { shape[axis] }).collect()
}
