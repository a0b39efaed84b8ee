//! The partial statistics of one chunk.

use super::{Partial, Settings, run};
use crate::array::{Context, Expr, Reduce, weights_in_line};
use crate::dispatch::Reporting;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::kinds::{DROP_OUT_OF_RANGE, GROUPS, KEYS, MASK, WEIGHTS};
use crate::layout::AxisSet;
use crate::ops::reduce::partial::OPEN;
use crate::ops::reduce::{DDOF, STATED_WEIGHTING, Weighting};
use crate::registry::{Options, Registry};
use std::sync::Arc;

impl Settings {
    pub(super) fn of(chunk: &Expr, reduce: &Reduce) -> Result<Self> {
        let (gpu, shape) = (chunk.context()?, chunk.shape()?);
        let (axes, weights) = (reduce.axes.resolve(shape.len())?, weights_dtype(reduce)?);
        let is_grouped = reduce.inputs.get(KEYS).is_some();
        Ok(Self {
            shape: reduced(shape, axes, reduce),
            axes,
            dtype: reduce.dtype.unwrap_or(chunk.dtype()?),
            converts: reduce.dtype.is_some(),
            weights,
            weighting: Weighting::of(weights, STATED_WEIGHTING.among(&reduce.parameters)),
            is_grouped,
            keepdims: reduce.keepdims || is_grouped,
            skip_nan: reduce.skip_nan,
            ddof: DDOF.among(&reduce.parameters),
            accuracy: reduce.accuracy.unwrap_or(gpu.accuracy()),
        })
    }

    /// With the keys, the mask and the weights of `selection`.
    pub(super) fn open(
        self,
        gpu: &Context,
        registry: Arc<Registry>,
        chunk: &Expr,
        selection: &Reduce,
    ) -> Result<Partial> {
        let (shape, weights) = (chunk.shape()?, selection.inputs.get(WEIGHTS));
        weights.into_iter().chain([chunk]).try_for_each(|source| source.refuse_watched(OPEN))?;
        if (weights_dtype(selection)?, selection.inputs.get(KEYS).is_some())
            != (self.weights, self.is_grouped)
        {
            return Err(Error::invalid(
                OPEN,
                "every chunk needs keys, or weights of one dtype, if the first had them",
            ));
        }
        let mut reduce =
            Reduce::over(self.axes.iter().map(|axis| axis as isize).collect::<Vec<_>>()).keepdims();
        if let Some((keys, groups)) =
            selection.inputs.get(KEYS).zip(GROUPS.among(&selection.parameters))
        {
            reduce = reduce
                .by(keys, groups)
                .offering(DROP_OUT_OF_RANGE.name(), DROP_OUT_OF_RANGE.among(&selection.parameters));
        }
        let mut mask = selection.inputs.get(MASK).cloned();
        // An integer cannot be NaN, so those are left out before they are converted.
        if self.skip_nan && self.converts && !self.dtype.is_float() && chunk.dtype()?.is_float() {
            mask = Some(mask.into_iter().fold(chunk.equal(chunk), |kept, mask| kept.and(mask)));
        }
        let chunk = if self.converts { chunk.cast(self.dtype) } else { chunk.clone() };
        self.check(
            "the chunk, once reduced,",
            reduced(shape, self.axes, selection),
            chunk.dtype()?,
        )?;

        let in_line = weights.and_then(|weights| weights_in_line(weights, shape, self.axes));
        let (weights, has_ambiguous_weights) = in_line
            .map_or((weights.cloned(), false), |(own, is_ambiguous)| (Some(own), is_ambiguous));
        let selectors =
            [(WEIGHTS, weights), (MASK, mask.clone()), (KEYS, reduce.inputs.get(KEYS).cloned())];
        let selectors =
            selectors.into_iter().filter_map(|(name, input)| Some((name, input?.stop_gradient())));
        let options = Options {
            skip_nan: self.skip_nan,
            parameters: reduce.parameters.clone(),
            ..Options::over(self.axes)
        };
        let ledgers =
            run(gpu, &registry, OPEN, &chunk, selectors, &options)?.reshape(self.ledger_shape())?;

        // That call has checked the indices and the keys.
        let _silence = Reporting::Off.enter();
        // Under a mask, the extreme of no elements is no error.
        if let Some(mask) = mask.or((self.axes.count(shape) == 0).then(|| true.into())) {
            reduce = reduce.mask(mask);
        }
        let (reduce, outputs) = (reduce.skip_nan(), [ledgers.shape()[0]]);
        let rows =
            [chunk.min(reduce.clone())?.reshape(outputs)?, chunk.max(reduce)?.reshape(outputs)?];
        Ok(Partial {
            settings: self,
            ledgers,
            extremes: Some(gpu.stack(0, rows)?),
            registry,
            has_ambiguous_weights,
        })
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
