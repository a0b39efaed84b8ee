//! An algorithm for `sum` of f32, on a linked kernel with subgroup operations.

use vkarray::extend::{AlgorithmBuilder, Guarantees, Kernel, Launch, Score, Shader};
use vkarray::{DType, Registry, Result, include_shader};

// SAFETY: it has no buffer of its own, a subtotal for each subgroup, and no return before its barrier.
static SHADER: Shader = unsafe { include_shader!("subgroup_sum") };

/// An invocation then adds at most 512 elements, so the errors that it gathers stay tiny.
const MAX_PIECE: usize = 16_384;
/// One workgroup takes a line piece by piece, which is too slow for more elements than this.
const MAX_ELEMENTS: usize = u32::MAX as usize;

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let kernel = Kernel::linked(&SHADER)?;
    let needs = kernel.needs();
    let algorithm = AlgorithmBuilder::new("subgroup")
        .suitability(move |call| {
            let elements: usize = call.input().shape().iter().product();
            call.validate()
                .can_run(needs)
                .each_dtype(&[DType::F32])
                .require(call.output().dtype() == DType::F32, "the result is not f32")
                .require(elements <= MAX_ELEMENTS, "there are too many elements")
                .score(Score::NotGood)
        })
        .top_score(Score::NotGood)
        .guarantees(Guarantees::default().takes_expressions())
        .digest(SHADER.digest())
        .record(move |call, encoder| {
            let launch = Launch::along(call.options().axes)
                .read(call.input().clone(), DType::F32)
                .write(call.output(), DType::F32)
                .carry(1)
                .params(&[call.options().skip_nan.into()])
                .workgroups_per_line(1)
                .pieces(MAX_PIECE);
            encoder.launch(&kernel, launch)
        });
    registry.add_algorithm("sum", algorithm)
}
