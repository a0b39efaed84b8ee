//! `matmul`.

use super::multiply::{Product, cheap_to_read, lies_along, transposing};
use super::plan::Sizes;
use super::reference::{sample, sum_of_products};
use super::strategy::Strategy;
use super::sums::{self, Terms, arithmetic};
use super::tuning::MIN_TILED_MATRIX;
use crate::extend::{
    Call, Class, Encoder, Estimate, Input, Operation, Options, Score, Signature, TestCall,
};
use crate::ops::common::{each_index, is_cpu, position};
use crate::{Accuracy, Axes, DType, Error, Registry, Result};

/// The multiplications of a call that the kit makes up.
const MAX_TRIED: usize = 60_000;

struct Matmul;

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    registry.add_operation(Matmul)?;
    // With a vector, each element of the matrix is used once, so tiles save no memory traffic.
    let score = |call: &Call<'_>| {
        let Sizes { rows, columns, inner, .. } = sizes(call);
        let tiles_pay = is_cpu(call)
            && arithmetic(call).is_float()
            && rows.max(columns).min(inner) >= MIN_TILED_MATRIX;
        if rows.min(columns) == 1 && !tiles_pay { Score::Excellent } else { Score::NotGood }
    };
    sums::register(registry, "matmul", terms, sizes, score)?;
    Strategy::register(registry, "matmul", |builder, strategy| {
        builder
            .suitability(move |call| {
                strategy(call).suitability(call, sizes(call), arithmetic(call))
            })
            .guarantees_by(|call| sums::meeting(Accuracy::Fast, call))
            .record(move |call, encoder| in_tiles(strategy(call), call, encoder))
    })
}

/// An operand's axes of batches, the extent of its other axis if it is no vector, and that of its inner axis.
struct Side<'a> {
    batches: &'a [usize],
    across: Option<usize>,
    inner: usize,
}

fn sides<'a>(a: &'a [usize], b: &'a [usize]) -> Option<[Side<'a>; 2]> {
    let side = |shape: &'a [usize], inner_is_last: bool| match *shape {
        [] => None,
        [inner] => Some(Side { batches: &[], across: None, inner }),
        [ref batches @ .., first, last] => {
            let (across, inner) = if inner_is_last { (first, last) } else { (last, first) };
            Some(Side { batches, across: Some(across), inner })
        }
    };
    Some([side(a, true)?, side(b, false)?])
}

/// The result's axes of batches, and the sizes.
fn shapes(inputs: &[Input]) -> Result<(Vec<usize>, Sizes)> {
    let (a, b) = (inputs[0].shape(), inputs[1].shape());
    let refusal = |cause| Error::Incompatible {
        operation: "matmul".to_owned(),
        left: a.to_vec(),
        right: b.to_vec(),
        cause,
    };
    let [left, right] =
        sides(a, b).ok_or_else(|| refusal("each needs an axis; scale with `mul`"))?;
    if left.inner != right.inner {
        return Err(refusal("their inner sizes differ"));
    }
    let extent =
        |side: &Side<'_>, back: usize| side.batches.iter().nth_back(back).copied().unwrap_or(1);
    let common = |back| match (extent(&left, back), extent(&right, back)) {
        (1, extent) | (extent, 1) => Ok(extent),
        (first, second) if first == second => Ok(first),
        _ => Err(refusal("their batches do not broadcast")),
    };
    let batches = (0..left.batches.len().max(right.batches.len()))
        .rev()
        .map(common)
        .collect::<Result<Vec<_>>>()?;
    let batch = batches.iter().fold(1usize, |all, &extent| all.saturating_mul(extent));
    Ok((
        batches,
        Sizes {
            batch,
            rows: left.across.unwrap_or(1),
            columns: right.across.unwrap_or(1),
            inner: left.inner,
        },
    ))
}

fn sizes(call: &Call<'_>) -> Sizes {
    shapes(call.inputs())
        .map_or(Sizes { batch: 0, rows: 0, columns: 0, inner: 0 }, |(_, sizes)| sizes)
}

/// With vectors as matrices, and all batches spelt out.
fn product(call: &Call<'_>, [mut a, mut b]: [Input; 2]) -> Result<Product> {
    let ((batches, sizes), mut output) = (shapes(call.inputs())?, call.output().clone());
    if b.shape().len() == 1 {
        (b, output) = (b.unsqueeze(-1)?, output.unsqueeze(-1)?);
    }
    if a.shape().len() == 1 {
        (a, output) = (a.unsqueeze(0)?, output.unsqueeze(-2)?);
    }
    let order = transposing(b.shape().len());
    let left = a.broadcast_to(&[&batches, &[sizes.rows, sizes.inner][..]].concat())?;
    let right =
        b.permute(order)?.broadcast_to(&[&batches, &[sizes.columns, sizes.inner][..]].concat())?;
    Ok(Product { left, right, output, dtype: arithmetic(call), is_symmetric: false })
}

fn as_given(call: &Call<'_>) -> Result<Product> {
    product(call, [0, 1].map(|input| call.inputs()[input].clone()))
}

fn terms(call: &Call<'_>) -> Result<Vec<Terms>> {
    let of_product = |product: Product| {
        let shape = [product.output.shape(), &[product.sizes().inner]].concat();
        let factors = [
            product.left.unsqueeze(-2)?.broadcast_to(&shape)?,
            product.right.unsqueeze(-3)?.broadcast_to(&shape)?,
        ];
        Ok(Terms { factors, axes: Axes::from(-1).resolve(shape.len())?, output: product.output })
    };
    as_given(call)?.with_spare_axis()?.into_iter().map(of_product).collect()
}

fn in_tiles(strategy: Strategy, call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let (Sizes { rows, columns, .. }, inputs) = (sizes(call), call.inputs());
    let factors =
        [cheap_to_read(encoder, &inputs[0], columns)?, cheap_to_read(encoder, &inputs[1], rows)?];
    product(call, factors)?.record(strategy, call, encoder)
}

impl Operation for Matmul {
    fn name(&self) -> &str {
        "matmul"
    }

    fn signature(&self) -> Signature {
        Signature::new(["a", "b"])
    }

    fn results(&self, inputs: &[Input], _: &Options) -> Result<Vec<(Vec<usize>, DType)>> {
        let (mut shape, _) = shapes(inputs)?;
        shape.extend(
            sides(inputs[0].shape(), inputs[1].shape())
                .into_iter()
                .flatten()
                .filter_map(|side| side.across),
        );
        Ok(vec![(shape, sums::result_dtype(self.name(), inputs)?)])
    }

    fn test_call(&self, call: &mut TestCall) {
        let a = call.shape(0).to_vec();
        let Some([left, _]) = sides(&a, &a) else { return };
        let most = (MAX_TRIED / a.iter().product::<usize>().max(1)).max(1);
        let columns = [1, 3, 4, 9, 31, 33, 65, 130][call.pick(0..8)].min(most);
        let mut b: Vec<_> = left.batches[call.pick(0..left.batches.len() + 1)..].to_vec();
        b.iter_mut().for_each(|extent| *extent = if call.pick(0..4) == 0 { 1 } else { *extent });
        b.extend([left.inner, columns]);
        let is_vector = call.pick(0..8) == 0;
        call.set_shape(1, if is_vector { vec![left.inner] } else { b });
    }

    fn class(&self, call: &Call<'_>) -> Option<Class> {
        let (Sizes { batch, rows, columns, inner }, product) = (sizes(call), as_given(call).ok()?);
        let tags = [
            (batch > 1, "batches"),
            (lies_along(&product.right), "b-transposed"),
            (!lies_along(&product.left), "a-transposed"),
        ];
        let class = Class::of(call)?.sized(rows, inner, columns);
        Some(
            tags.into_iter()
                .filter(|&(holds, _)| holds)
                .fold(class, |class, (_, tag)| class.tagged(tag)),
        )
    }

    fn references(&self, call: &Call<'_>, inputs: &[Vec<Estimate>]) -> Vec<Vec<Estimate>> {
        vec![expect(call, inputs, 0..call.output().layout().len())]
    }

    fn some_references(
        &self,
        call: &Call<'_>,
        inputs: &[Vec<Estimate>],
    ) -> Option<Vec<(usize, Estimate)>> {
        let places = sample(call, sizes(call).inner);
        Some(places.iter().copied().zip(expect(call, inputs, places.iter().copied())).collect())
    }
}

/// The elements of the result at these row-major places.
fn expect(
    call: &Call<'_>,
    inputs: &[Vec<Estimate>],
    places: impl Iterator<Item = usize>,
) -> Vec<Estimate> {
    let (a, b) = (call.inputs()[0].shape(), call.inputs()[1].shape());
    let (Ok((batches, Sizes { rows, columns, inner, .. })), Some([left, right])) =
        (shapes(call.inputs()), sides(a, b))
    else {
        return Vec::new();
    };
    let batches: Vec<_> = each_index(&batches)
        .map(|batch| [left.batches, right.batches].map(|own| position(&batch, own)))
        .collect();
    let element = |at: usize| {
        let ([first, second], row, column) =
            (batches[at / columns / rows], at / columns % rows, at % columns);
        let row = (0..inner).map(|place| inputs[0][(first * rows + row) * inner + place].value());
        let column =
            (0..inner).map(|place| inputs[1][(second * inner + place) * columns + column].value());
        sum_of_products(call, [row.collect(), column.collect()])
    };
    places.map(element).collect()
}
