//! An algorithm for `sub` of an f32 array and a number, which may stand on either side.

use vkarray::extend::{AlgorithmBuilder, Call, Kernel, Operand, Score, Shader, Usage};
use vkarray::{DType, Error, Registry, Result, include_shader};

// SAFETY: the predicate admits only contiguous f32 of one length, and index i touches element i.
static SHADER: Shader = unsafe { include_shader!("scalar_sub") };

struct Sides<'a> {
    array: &'a Operand,
    number: f32,
    number_comes_first: bool,
}

fn sides<'a>(call: &'a Call<'_>) -> Option<Sides<'a>> {
    let [left, right] = call.inputs() else { return None };
    let number_comes_first = left.as_number().is_some();
    let (array, number) = if number_comes_first { (right, left) } else { (left, right) };
    let array = array.as_operand().filter(|array| array.is_stored())?;
    Some(Sides { array, number: number.as_number()?.to_f64() as f32, number_comes_first })
}

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let kernel = Kernel::for_each_index(&SHADER, &[Usage::Read, Usage::Write])?.costing(4);
    let algorithm = AlgorithmBuilder::new("either-side")
        .suitability(|call| {
            call.validate()
                .require(sides(call).is_some(), "it takes one array and one number")
                .each_operand(|operand| operand.dtype() == DType::F32, "is not f32")
                .require(call.output().dtype() == DType::F32, "the result is not f32")
                .contiguous_except(|operand| operand.as_number().is_some())
                .unsplit()
                .score(Score::Excellent)
        })
        .digest(SHADER.digest())
        .may_rehearse()
        .record(move |call, encoder| {
            let Sides { array, number, number_comes_first } =
                sides(call).ok_or_else(|| Error::invalid("sub", "it has no number"))?;
            let (indices, params) =
                (0..array.layout().len() as u64, [number.to_bits(), number_comes_first.into()]);
            encoder.for_each_index(&kernel, indices, &[array, call.output()], &params)
        });
    registry.add_algorithm("sub", algorithm)
}
