//! The partial statistics of one chunk.

use super::{Partial, Settings, run};
use crate::array::{Context, Expr, Reduce};
use crate::dispatch::Reporting;
use crate::error::{Error, Result};
use crate::ops::reduce::Weighting;
use crate::ops::reduce::partial::OPEN;
use crate::registry::{Options, Registry};
use std::sync::Arc;

impl Settings {
    pub(super) fn of(chunk: &Expr, reduce: &Reduce) -> Result<Self> {
        let options = reduce.options(chunk.context()?, chunk.shape()?.len())?;
        let Options { axes, keepdims, skip_nan, ddof, accuracy, selection, .. } = options;
        Ok(Self {
            shape: reduced(chunk.shape()?, &options),
            axes,
            dtype: reduce.dtype.unwrap_or(chunk.dtype()?),
            converts: reduce.dtype.is_some(),
            weights: selection.weights,
            weighting: Weighting::of(selection.weights, reduce.weighting),
            is_grouped: selection.groups.is_some(),
            keepdims,
            skip_nan,
            ddof,
            accuracy,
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
        selection
            .weights
            .iter()
            .chain([chunk])
            .try_for_each(|source| source.refuse_watched(OPEN))?;
        let mut reduce =
            Reduce::over(self.axes.iter().map(|axis| axis as isize).collect::<Vec<_>>()).keepdims();
        (reduce.mask, reduce.by, reduce.weights) =
            (selection.mask.clone(), selection.by.clone(), selection.weights.clone());
        let (mut reduce, has_ambiguous_weights) =
            reduce.with_weights_in_line(chunk.shape()?).unwrap_or((reduce, false));
        // An integer cannot be NaN, so those are left out before they are converted.
        if self.skip_nan && self.converts && !self.dtype.is_float() && chunk.dtype()?.is_float() {
            reduce.mask =
                Some(reduce.mask.into_iter().fold(chunk.equal(chunk), |kept, mask| kept.and(mask)));
        }
        let chunk = if self.converts { chunk.cast(self.dtype) } else { chunk.clone() };
        let options = Options {
            axes: self.axes,
            skip_nan: self.skip_nan,
            selection: reduce.selection()?,
            drops_out_of_range: selection.drops_out_of_range,
            ..Options::default()
        };
        if (options.selection.weights, options.selection.groups.is_some())
            != (self.weights, self.is_grouped)
        {
            return Err(Error::invalid(
                OPEN,
                "every chunk needs keys, or weights of one dtype, if the first had them",
            ));
        }
        self.check("the chunk, once reduced,", reduced(chunk.shape()?, &options), chunk.dtype()?)?;
        let inputs =
            [chunk.clone()].into_iter().chain(reduce.selectors()).map(|input| input.lower_on(gpu));
        let ledgers = run(gpu, &registry, OPEN, inputs.collect::<Result<_>>()?, &options)?
            .reshape(self.ledger_shape())?;

        // That call has checked the indices and the keys.
        let _silence = Reporting::Off.enter();
        // Under a mask, the extreme of no elements is no error.
        let is_empty = self.axes.count(chunk.shape()?) == 0;
        (reduce.weights, reduce.mask) = (None, reduce.mask.or(is_empty.then(|| true.into())));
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

fn reduced(shape: &[usize], options: &Options) -> Vec<usize> {
    let groups = options.selection.groups.unwrap_or(1);
    (0..shape.len())
        .map(|axis| if options.axes.contains(axis) { groups } else { shape[axis] })
        .collect()
}
