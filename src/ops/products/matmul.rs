//! `matmul`: its shapes, and how a call becomes sums or a product in tiles.

use super::multiply::{Product, cheap_to_read, last_two, lies_along, transposed};
use super::plan::Sizes;
use super::quantised::{self, is_quantised};
use super::reference::{sampled, sum_of_products};
use super::strategy::Strategy;
use super::sums::{self, Terms, arithmetic, tiles_would_spill};
use super::tuning::{
    FEW_RESULTS, MAX_MAPPED_INNER, MAX_SUMMED, MIN_MAPPED_RESULTS, MIN_RUN, MIN_SUMMED_MATRIX,
    MIN_TILED_MATRIX,
};
use crate::extend::{
    Call, Class, Encoder, Estimate, Input, Operand, Operation, Options, Score, Signature, TestCall,
};
use crate::layout::{Shape, broadcast};
use crate::ops::common::{each_index, is_cpu, position};
use crate::{Accuracy, DType, Error, Registry, Result};

/// The multiplications of the largest call that the conformance kit makes up.
const MAX_TRIED: usize = 60_000;

struct Matmul;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(Matmul)?;
    let score = |call: &Call<'_>| if sums_pay(call) { Score::Excellent } else { Score::NotGood };
    let terms =
        |call: &Call<'_>, encoder: &mut Encoder<'_>| readable(call, |side| side, encoder)?.terms();
    sums::register(registry, "matmul", terms, |call| sizes(call).multiplications(), score)?;
    Strategy::algorithms().into_iter().try_for_each(|(builder, of)| {
        let tiled = builder
            .suitability(move |call| of(call).suitability(call, sizes(call), arithmetic(call)))
            .guarantees_by(|call| sums::meeting(Accuracy::Fast, call).takes_epilogue())
            .record(move |call, encoder| in_tiles(of(call), call, encoder));
        registry.add_algorithm("matmul", tiled)
    })
}

/// Whether a sum of products is faster than tiles.
fn sums_pay(call: &Call<'_>) -> bool {
    let sizes @ Sizes { batch, rows, columns, inner } = sizes(call);
    let are_floats_on_a_cpu = is_cpu(call) && arithmetic(call).is_float();
    if tiles_would_spill(call, arithmetic(call)) {
        return true;
    }
    if rows.min(columns) == 1 {
        // With a vector, each element of the matrix is used once, so tiles save no memory traffic.
        let lines = rows.max(columns);
        let tiles_pay =
            lines.min(inner) >= MIN_TILED_MATRIX && lines.saturating_mul(inner) < MIN_SUMMED_MATRIX;
        return !(are_floats_on_a_cpu && tiles_pay);
    }
    let results = batch.saturating_mul(rows).saturating_mul(columns);
    let is_nearly_a_map = inner <= MAX_MAPPED_INNER && results >= MIN_MAPPED_RESULTS;
    let leaves_tiles_idle =
        results <= FEW_RESULTS && inner >= MIN_RUN && sizes.multiplications() <= MAX_SUMMED;
    are_floats_on_a_cpu && (is_nearly_a_map || leaves_tiles_idle)
}

/// The batch axes of the result, and the sizes of the product.
fn shapes(inputs: &[Input]) -> Result<(Shape, Sizes)> {
    let (a, b) = (inputs[0].shape(), inputs[1].shape());
    let refusal = |cause| crate::Error::incompatible("matmul", [a, b], cause);
    let inner = match (a.last(), b.get(b.len().saturating_sub(2))) {
        (Some(left), Some(right)) if left == right => *left,
        (Some(_), Some(_)) => return Err(refusal("their inner sizes differ")),
        _ => return Err(refusal("each needs an axis; scale with `mul`")),
    };
    let ((left, [rows, _]), (right, [_, columns])) = (last_two(a), last_two(b));
    let batches = match broadcast("matmul", left, right) {
        Err(Error::Broadcast { .. }) => return Err(refusal("their batches do not broadcast")),
        batches => batches?,
    };
    let batch = batches.iter().product();
    Ok((batches, Sizes { batch, rows, columns, inner }))
}

pub(super) fn sizes(call: &Call<'_>) -> Sizes {
    shapes(call.inputs()).unwrap_or_default().1
}

/// The product of `a` and `b`, with vectors made matrices, and both broadcast to all batches.
pub(super) fn product(call: &Call<'_>, [mut a, mut b]: [Input; 2]) -> Result<Product> {
    let ((batches, sizes), mut output) = (shapes(call.inputs())?, call.output().clone());
    if b.shape().len() == 1 {
        (b, output) = (b.unsqueeze(-1)?, output.unsqueeze(-1)?);
    }
    if a.shape().len() == 1 {
        (a, output) = (a.unsqueeze(0)?, output.unsqueeze(-2)?);
    }
    let inner = last_two(a.shape()).1[1];
    let in_batches = |across| [&batches[..], &[across, inner]].concat();
    let left = a.broadcast_to(&in_batches(sizes.rows))?;
    let right = transposed(b)?.broadcast_to(&in_batches(sizes.columns))?;
    Ok(Product::new([left, right], output, arithmetic(call)))
}

/// The factors and the output of `call`, each with all the axes of the batch and then those of a matrix.
pub(in crate::ops) fn as_matrices(call: &Call<'_>) -> Result<([Input; 2], Operand)> {
    let Product { left, right, output, .. } = product_of(call)?;
    Ok(([left, transposed(right)?], output))
}

/// The call's product. `computations` tells, from the rows of the other factor, how often it computes each element of one.
fn readable(
    call: &Call<'_>,
    computations: impl Fn(usize) -> usize,
    encoder: &mut Encoder<'_>,
) -> Result<Product> {
    let Sizes { batch, rows, columns, .. } = sizes(call);
    let mut factor = |x: &Input, other_side| {
        let own_batch: usize = last_two(x.shape()).0.iter().product();
        let times = computations(other_side).saturating_mul(batch / own_batch.max(1));
        if is_quantised(x) { Ok(x.clone()) } else { cheap_to_read(x, times, encoder) }
    };
    product(call, [factor(&call.inputs()[0], columns)?, factor(&call.inputs()[1], rows)?])
}

pub(super) fn in_tiles(
    strategy: Strategy,
    call: &Call<'_>,
    encoder: &mut Encoder<'_>,
) -> Result<()> {
    readable(call, |side| strategy.computations(side), encoder)?.record(strategy, call, encoder)
}

/// The result of a call of `matmul` or of `dot` whose sums are short, as an expression, with the view of the output that has its shape.
pub(in crate::ops) fn product_as_steps(
    call: &Call<'_>,
    is_dot: bool,
) -> Result<Option<(Input, Operand)>> {
    if is_dot {
        return Terms::of_dot(call).as_steps(call);
    }
    match &product_of(call)?.terms()?[..] {
        [only] => only.as_steps(call),
        _ => Ok(None),
    }
}

impl Encoder<'_> {
    /// Records calls of `matmul` that have one left factor, and right ones that are alike, as one kernel. It fails if the algorithm that
    /// is chosen for the first does not multiply in tiles, or needs several dispatches.
    pub(crate) fn multiply_together(&mut self, calls: &[Call<'_>]) -> Result<()> {
        let first = &calls[0];
        self.stand_in_for_chosen(first, |encoder, slot| {
            let strategy =
                Strategy::named(slot.algorithm.name(), first).filter(|_| !slot.is_foreign());
            let strategy =
                strategy.ok_or_else(|| Error::invalid("matmul", "its algorithm has no tiles"))?;
            let mut all =
                readable(first, |side| strategy.computations(side) * calls.len(), encoder)?;
            for call in &calls[1..] {
                let right = cheap_to_read(
                    &call.inputs()[1],
                    strategy.computations(sizes(call).rows),
                    encoder,
                )?;
                let other = product(call, [call.inputs()[0].clone(), right])?;
                all.others.push((other.right, other.output));
            }
            all.record(strategy, first, encoder)
        })
    }
}

/// The product of the call's own two inputs.
pub(super) fn product_of(call: &Call<'_>) -> Result<Product> {
    product(call, [0, 1].map(|at| call.inputs()[at].clone()))
}

impl Operation for Matmul {
    fn name(&self) -> &str {
        "matmul"
    }

    fn signature(&self) -> Signature {
        Signature::new(["a", "b"])
    }

    fn results(&self, inputs: &[Input], _: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (mut shape, Sizes { rows, columns, .. }) = shapes(inputs)?;
        // A vector adds no axis to the result.
        shape.extend((inputs[0].shape().len() > 1).then_some(rows));
        shape.extend((inputs[1].shape().len() > 1).then_some(columns));
        Ok(vec![(shape.to_vec(), sums::result_dtype(self.name(), inputs)?)])
    }

    fn test_call(&self, call: &mut TestCall) {
        if call.pick(0..8) == 7 {
            return quantised::test_call(call);
        }
        let a = call.shape(0).to_vec();
        let (Some(&inner), (batches, _)) = (a.last(), last_two(&a)) else { return };
        let most = (MAX_TRIED / a.iter().product::<usize>().max(1)).max(1);
        let columns = [1, 3, 4, 9, 31, 33, 65, 130][call.pick(0..8)].min(most);
        let columns = call.extent(columns);
        let mut b: Vec<_> = batches[call.pick(0..batches.len() + 1)..].to_vec();
        b.iter_mut().for_each(|extent| *extent = if call.pick(0..4) == 0 { 1 } else { *extent });
        b.extend([inner, columns]);
        let is_vector = call.pick(0..8) == 0;
        call.set_shape(1, if is_vector { vec![inner] } else { b });
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let (sizes, product) = (sizes(call), product_of(call).ok()?);
        let tags = [
            (sizes.batch > 1, "batches"),
            (lies_along(&product.right), "b-transposed"),
            (!lies_along(&product.left), "a-transposed"),
        ];
        let class = sizes.class(call)?;
        let held = tags.into_iter().filter_map(|(holds, tag)| holds.then_some(tag));
        Some(held.fold(class, Class::tagged))
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        vec![(0..call.output().layout().len()).map(expect(call, inputs)).collect()]
    }

    fn some_references(
        &self,
        call: &Call<'_>,
        inputs: &[Vec<Estimate>],
    ) -> Option<Vec<(usize, Estimate)>> {
        Some(sampled(call, sizes(call).inner, expect(call, inputs)))
    }
}

/// The function that gives the element of the result at a row-major index.
fn expect(call: &Call<'_>, inputs: &[Vec<Estimate>]) -> impl Fn(usize) -> Estimate {
    let (batches, Sizes { rows, columns, inner, .. }) = shapes(call.inputs()).unwrap_or_default();
    let own_batches = [0, 1].map(|input| last_two(call.inputs()[input].shape()).0);
    let matrices: Vec<_> =
        each_index(&batches).map(|batch| own_batches.map(|own| position(&batch, own))).collect();
    move |at| {
        let [a, b] = matrices[at / columns / rows];
        let row = inputs[0][(a * rows + at / columns % rows) * inner..][..inner].iter();
        let column =
            (0..inner).map(|row| inputs[1][(b * inner + row) * columns + at % columns].value());
        sum_of_products(call, [row.map(Estimate::value).collect(), column.collect()])
    }
}
