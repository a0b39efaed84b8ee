//! The algorithms of `matmul` for f16 and for bytes that need optional hardware.

use super::matmul::{in_tiles, product, sizes};
use super::multiply::{Product, transposed};
use super::plan::Sizes;
use super::strategy::Strategy;
use super::sums::{arithmetic, meeting};
use super::tuning::MIN_BYTES_OF_DOT;
use crate::extend::{Call, Encoder, Feature, Input, Score};
use crate::ops::common::along_axis;
use crate::{Accuracy, DType, Error, Registry, Result};

pub(super) fn register(registry: &mut Registry) -> Result<()> {
    let named = |name| {
        Strategy::algorithm(name, false)
            .guarantees_by(|call| meeting(Accuracy::Fast, call).takes_epilogue())
    };
    let cooperative = named("cooperative")
        .suitability(|call| {
            Strategy::cooperative(call)?.suitability(call, sizes(call), arithmetic(call))
        })
        .record(|call, encoder| {
            let strategy = Strategy::cooperative(call)
                .map_err(|reason| Error::invalid("matmul", reason.to_string()))?;
            in_tiles(strategy, call, encoder)
        });
    registry.add_algorithm("matmul", cooperative)?;

    let dot_products = named("dot-products").suitability(|call| {
        call.validate()
            .require(
                call.inputs().iter().all(|own| matches!(own.dtype(), DType::I8 | DType::U8)),
                "it takes factors of i8 or u8",
            )
            .require(
                call.device().has(Feature::IntegerDotProduct),
                "the device has no integer dot products",
            )
            .require(sizes(call).inner > 0, "there is nothing to multiply")
            .score(if sizes(call).inner >= MIN_BYTES_OF_DOT {
                Score::VeryGood
            } else {
                Score::NotGood
            })
    });
    registry.add_algorithm("matmul", dot_products.record(by_dot_products))
}

/// Multiplies words of four bytes, in the usual tiles. The sums of one part of the inner axis fit 31 bits.
fn by_dot_products(call: &Call<'_>, encoder: &mut Encoder<'_>) -> Result<()> {
    let turned = |b: Input| if b.shape().len() > 1 { transposed(b) } else { Ok(b) };
    let a = in_words(call.input().clone(), encoder)?;
    let b = turned(in_words(turned(call.inputs()[1].clone())?, encoder)?)?;
    let product = Product { dtype: DType::I32, ..product(call, [a, b])? };
    let in_words = Sizes { inner: sizes(call).inner.div_ceil(4), ..sizes(call) };
    product.record(Strategy::best(call, in_words, DType::I32), call, encoder)
}

/// `bytes` with four neighbours of the last axis in each word, which is signed if they are. They are copied unless they lie so.
fn in_words(bytes: Input, encoder: &mut Encoder<'_>) -> Result<Input> {
    let (rank, dtype) =
        (bytes.shape().len(), if bytes.dtype() == DType::I8 { DType::I32 } else { DType::U32 });
    let words = match bytes.as_operand().and_then(|own| own.as_words()) {
        Some(words) => Some(words),
        None => {
            let options = along_axis(rank - 1, rank)?
                .with_parameter("before", 0)
                .with_parameter("after", bytes.shape()[rank - 1].wrapping_neg() % 4);
            let padded = encoder.call("vkarray::pad", bytes, &options, None)?;
            padded.as_words().map_or_else(
                || encoder.dense_copy(padded.clone().into()).map(|own| own.as_words()),
                |words| Ok(Some(words)),
            )?
        }
    };
    Ok(Input::from(
        words.ok_or_else(|| Error::invalid("matmul", "a copy of its bytes is not in words"))?,
    )
    .cast(dtype))
}
