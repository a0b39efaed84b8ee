//! `take` and `take_along_axis` as calls. In an expression they are nodes, with no call of their own.

use crate::extend::{
    Call, Class, Encoder, Estimate, Indexing, Input, Operation, Options, Param, Parameter,
    Signature, TestCall,
};
use crate::kinds::DROP_OUT_OF_RANGE;
use crate::launch::Bound;
use crate::ops::common::{axis, each_index, moving, position, resized};
use crate::registry::Bounded;
use crate::{DType, Registry, Result, Scalar};
use std::ops::RangeInclusive;

/// A source is stored first if its elements would be computed this many times each.
const REUSE_THAT_PAYS: usize = 4;

static FILL: Param<Option<Scalar>> =
    Param::new(|| Parameter::number("fill").optional().trying([1]));

struct Take(Indexing);

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    for indexing in [Indexing::Slices, Indexing::Elements] {
        let gather = moving("gather").record(move |call, encoder| gather(indexing, call, encoder));
        registry.add_operation(Take(indexing))?;
        registry.add_algorithm(indexing.name(), gather)?;
    }
    Ok(())
}

fn gather(indexing: Indexing, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (mut source, indices) = (call.input().clone(), call.inputs()[1].clone());
    let len: usize = source.shape().iter().product();
    if source.is_computed() && call.output().layout().len() / REUSE_THAT_PAYS >= len {
        source = encoder.dense_copy(source)?.into();
    }
    let (axis, fill) = (axis(call.options()), FILL.of(call.options()));
    encoder.map_into(source.take(indices, (indexing, axis), fill, call.device())?, call.output())
}

impl Operation for Take {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> Signature {
        Signature::new(["x", "indices"]).along_axis(0).parameter(&FILL).checking(bounded_indices)
    }

    fn results(&self, inputs: &[Input], options: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let dtype = inputs[0].dtype();
        FILL.of(options).map(|fill| fill.fit(dtype)).transpose()?;
        Ok(vec![(self.0.shape(inputs[0].shape(), &inputs[1], axis(options))?, dtype)])
    }

    fn test_call(&self, call: &mut TestCall) {
        draw_indices(self.0, call);
        if self.0 == Indexing::Slices && call.pick(0..3) == 0 {
            call.set_shape(1, [2, call.shape(1)[0] / 2]);
        }
    }

    fn valid_values(&self, call: &TestCall, input: usize) -> Option<RangeInclusive<f64>> {
        (input == 1).then(|| likely_indices(call))
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let len = call.input().shape().iter().product();
        Some(Class::of(call)?.sized(call.output().layout().len(), len, 1))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        let default = if call.input().dtype().is_float() { f64::NAN } else { 0.0 };
        let fill = FILL.of(call.options()).unwrap_or(Scalar::Float(default));
        let pick = |index| picked(self.0, call, &inputs[1], index);
        let element = |index| pick(index).map_or(Estimate::exact(fill), |at| inputs[0][at]);
        vec![each_index(call.output().shape()).map(element).collect()]
    }
}

/// Tells the dispatcher to check the second input, as indices along the call's axis of `shape`. A
/// take with a fill and a scatter that drops values need no check.
pub(super) fn bounded_indices(shape: &[usize], options: &Options) -> Option<Bounded> {
    let is_checked = FILL.of(options).is_none() && !DROP_OUT_OF_RANGE.of(options);
    is_checked.then_some(Bounded { input: 1, bound: Bound::Indices(*shape.get(axis(options))?) })
}

/// The position in the first input that the call's `indices` pick for the taken element at `index`.
pub(super) fn picked(
    indexing: Indexing,
    call: &Call<'_>,
    indices: &[Estimate],
    mut index: Vec<usize>,
) -> Option<usize> {
    let (axis, source, own) =
        (axis(call.options()), call.input().shape(), call.inputs()[1].shape());
    let is_sliced = indexing == Indexing::Slices;
    let replaced = axis..axis + if is_sliced { own.len() } else { 1 };
    let at = position(if is_sliced { &index[replaced.clone()] } else { &index }, own);
    let (value, extent) = (indices[at].value().to_integer(), source[axis] as i128);
    (-extent..extent).contains(&value).then(|| {
        index.splice(replaced, [value.rem_euclid(extent) as usize]);
        position(&index, source)
    })
}

/// Gives a test call's second input an integer dtype, and a shape that goes with the first.
pub(super) fn draw_indices(indexing: Indexing, call: &mut TestCall) {
    let integers: Vec<_> =
        DType::all().filter(|dtype| !dtype.is_float() && *dtype != DType::Bool).collect();
    let any = integers[call.pick(0..integers.len())];
    let dtype = if call.plain_shape.is_some() { DType::U32 } else { any };
    call.set_dtype(1, dtype);
    let (shape, axis) = (call.shape(0).to_vec(), axis(call.options()));
    let extent = test_extent(call);
    let count = call.pick(extent / 2..extent + extent / 2 + 3);
    let is_vector = indexing == Indexing::Slices || shape.is_empty();
    call.set_shape(1, if is_vector { vec![count] } else { resized(&shape, axis, count) });
}

/// The indices that tests draw: the whole axis from both ends, and one index beyond each end.
pub(super) fn likely_indices(call: &TestCall) -> RangeInclusive<f64> {
    let extent = test_extent(call) as f64;
    -extent - 1.0..=extent
}

/// The extent of a test call's first input along the call's axis.
pub(super) fn test_extent(call: &TestCall) -> usize {
    call.shape(0).get(axis(call.options())).copied().unwrap_or(0)
}
