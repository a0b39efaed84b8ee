//! `unique`: a sort, and a compaction of the first element of each run.

use super::keys::{Keys, in_order};
use crate::DType::{U32, U64};
use crate::extend::functions::{AND, EQUAL, NOT_EQUAL, OR, SUB};
use crate::extend::{Call, Encoder, Estimate, Input, KernelShape, Operand, Options, Signature};
use crate::ops::common::{along_axis, flattened, moving, number, of};
use crate::ops::definition::{Definition, Results};
use crate::ops::scan::long_line;
use crate::{Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let signature = Signature::new(["x"]).results(["values", "counts"]).counted();
    registry.add_operation(Definition::new("unique", signature, results, references))?;
    registry.add_algorithm("unique", moving("sorting").record(by_sorting))
}

fn by_sorting(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (x, len) = (call.input().clone(), call.output().layout().len());
    let [values, counts, count] = [0, 1, 2].map(|at| &call.outputs()[at]);
    if len == 0 {
        return encoder.map_into(number(0, U32), count);
    }
    let x = flattened(encoder, x)?;
    // One more element, so that the first has one before it.
    let padded = encoder.zeros([len + 1], x.dtype())?;
    let (sorted, before) = (padded.slice(0, 1..)?, Input::from(padded.slice(0, ..-1)?));
    encoder.apply("vkarray::sort", [x], &along_axis(0, 1)?, std::slice::from_ref(&sorted))?;

    let (sorted, index) = (Input::from(sorted), Input::from(Operand::counting([len])?));
    // An element starts a run if it is the first, or differs from one before it that is no NaN.
    let is_new =
        of(&AND, [&of(&NOT_EQUAL, [&sorted, &before])?, &of(&EQUAL, [&before, &before])?])?;
    let is_first = of(&EQUAL, [&index, &number(0, U64)])?;
    let starts = Input::from(encoder.dense_copy(of(&OR, [&is_new, &is_first])?)?);
    let walk = long_line(KernelShape::usual(call.device()), len);
    encoder.compact(sorted, starts.clone(), values, count, walk)?;

    // A run's length is the number of elements from its start on, less that of the next run. Past the last, that is 0.
    let left = encoder.zeros([len + 1], U32)?;
    let from_here = Input::combined(&SUB, [number(len as u64, U32), index.cast(U32)])?;
    encoder.compact(from_here, starts, &left.slice(0, ..-1)?, count, walk)?;
    encoder.map_into(Input::from(left.slice(0, ..-1)?).apply(&SUB, &[left.slice(0, 1..)?])?, counts)
}

fn results(inputs: &[Input], options: &Options) -> Results {
    let len = inputs[0].shape().iter().product();
    super::sort::check_length(len)?;
    let index = options.index_dtype(len)?;
    Ok(vec![(vec![len], inputs[0].dtype()), (vec![len], index), (vec![], index)])
}

fn references(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
    let (x, all) = (&inputs[0], (0..inputs[0].len()).collect::<Vec<_>>());
    let order = Keys::rising(call.input().dtype()).stable_order(x, &all);
    let runs = order.chunk_by(|&a, &b| in_order(x[a].value(), x[b].value()).is_eq());
    let (mut values, mut counts): (Vec<_>, Vec<_>) =
        runs.map(|run| (x[run[0]], Estimate::exact(run.len() as u64))).unzip();
    let count = vec![Estimate::exact(values.len() as u64)];
    values.resize(x.len(), Estimate::exact(0));
    counts.resize(x.len(), Estimate::exact(0));
    vec![values, counts, count]
}
